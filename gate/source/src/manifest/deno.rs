//! `deno.json`, and the import map that it may name.

use super::Declared;
use crate::imports::javascript::tokens;
use crate::loose_json::{member, pairs};
use crate::package_with_scheme;

pub(super) fn declared(text: &str) -> Vec<Declared> {
    let declare = |(name, target)| Declared::new(name, package_with_scheme(target), target);
    pairs(member(&tokens(text), "imports")).map(declare).collect()
}
