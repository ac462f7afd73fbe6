//! `package.json`.

use serde_json::Value;
use tallygate_core::evidence::Ecosystem;
use tallygate_core::text::among;

use super::Declared;
use crate::imports::javascript::{Token, tokens};
use crate::package_in;

const SECTIONS: &str = "/dependencies /devDependencies /peerDependencies /optionalDependencies \
    /overrides /resolutions /pnpm/overrides /catalog /workspaces/catalog";

/// `None` if the text is not JSON.
pub(super) fn declared(text: &str) -> Option<Vec<Declared>> {
    let root: Value = serde_json::from_str(text).ok()?;
    let sections = SECTIONS.split(' ').filter_map(|section| root.pointer(section)?.as_object());
    let pairs = sections.flatten();
    Some(pairs.filter_map(|(name, range)| Some(declare(name, range.as_str()?))).collect())
}

/// Whatever looks like a name and a range, in text that is not JSON.
pub(super) fn pairs(text: &str) -> Vec<Declared> {
    let is_range = |range: &str| {
        let rest = range.trim_start_matches(['^', '~', '>', '<', '=', ' ', 'v']);
        rest.starts_with(|c: char| c.is_ascii_digit())
            || range.starts_with("npm:")
            || among("* latest next beta canary", range)
    };
    let pair = |window: &[Token<'_>]| match *window {
        [Token::Text(name), Token::Sign(b':'), Token::Text(range)] if is_range(range) => {
            (!among("version name node npm pnpm yarn bun", name)).then(|| declare(name, range))
        }
        _ => None,
    };
    tokens(text).windows(3).filter_map(pair).collect()
}

fn declare(name: &str, range: &str) -> Declared {
    // An override may repeat the range of a dependency (`$name`), or remove it (`-`).
    let is_own = !range.starts_with(['$', '-']);
    let package = package_in(Ecosystem::Npm, &[name, "@", range].concat()).filter(|_| is_own);
    Declared::new(name, package, range)
}
