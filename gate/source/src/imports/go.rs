//! Imports in Go.

use std::collections::BTreeSet;

use super::javascript::Token::{Sign, Text, Word};
use super::javascript::tokens;

/// Imports come before all other declarations, and up to there Go is written as JavaScript is.
pub(super) fn imports(code: &str) -> BTreeSet<String> {
    let (mut found, mut is_import, mut is_list) = (BTreeSet::new(), false, false);
    for token in tokens(code) {
        match token {
            Word("func" | "var" | "const" | "type") => break,
            Word("import") => is_import = true,
            Sign(b'(') => is_list = is_import,
            Sign(b')') => (is_import, is_list) = (false, false),
            Text(path) if is_import => {
                found.insert(path.to_owned());
                is_import = is_list;
            }
            _ => {}
        }
    }
    found
}
