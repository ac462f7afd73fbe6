//! The policy's own patterns. One is compiled only once some text might match it.

use std::cell::OnceCell;

use regex_lite::Regex;

use super::find::{Found, Kind};

pub(super) struct Pattern<'a> {
    source: &'a str,
    /// The plain text with which every match starts, which may be empty.
    literal: &'a str,
    regex: OnceCell<Option<Regex>>,
}

impl<'a> Pattern<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self { source, literal: leading_literal(source), regex: OnceCell::new() }
    }

    pub(super) fn find(&self, text: &str, found: &mut Vec<Found>) {
        if text.is_empty() || !text.contains(self.literal) {
            return;
        }
        let secret = |span| Found { span, kind: Kind::Pattern };
        match self.regex.get_or_init(|| Regex::new(self.source).ok()) {
            Some(regex) => {
                found.extend(
                    regex.find_iter(text).filter(|m| !m.is_empty()).map(|m| secret(m.range())),
                );
            }
            // The pattern does not compile, so the whole text is treated as a secret.
            None => found.push(secret(0..text.len())),
        }
    }
}

fn leading_literal(pattern: &str) -> &str {
    if pattern.contains('|') {
        return "";
    }
    let pattern = pattern.strip_prefix(r"\b").unwrap_or(pattern);
    let plain =
        pattern.bytes().take_while(|b| b.is_ascii_alphanumeric() || b"-_".contains(b)).count();
    let last_is_optional = pattern[plain..].starts_with(['?', '*', '{']);
    &pattern[..plain.saturating_sub(last_is_optional.into())]
}
