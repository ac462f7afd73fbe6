//! `composer.json`.

use tallygate_core::evidence::Ecosystem;

use super::Declared;
use crate::imports::javascript::tokens;
use crate::loose_json::{member, pairs};
use crate::package_in;

pub(super) fn declared(text: &str) -> Vec<Declared> {
    let tokens = tokens(text);
    let required =
        ["require", "require-dev"].into_iter().flat_map(|key| pairs(member(&tokens, key)));
    let declare = |(name, range)| Declared::new(name, package_in(Ecosystem::Composer, name), range);
    required.map(declare).collect()
}
