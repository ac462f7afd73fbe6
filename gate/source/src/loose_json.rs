//! Reading JSON that has comments, is broken, or is written as JavaScript.

use crate::imports::javascript::Token::{self, Sign, Text, Word};

/// Each token, with the number of brackets that are open after it.
fn nested<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = (usize, i32)> + 't {
    tokens.iter().enumerate().scan(0, |depth, (at, token)| {
        *depth += i32::from(matches!(token, Sign(b'{' | b'[')))
            - i32::from(matches!(token, Sign(b'}' | b']')));
        Some((at, *depth))
    })
}

/// The tokens of the first value that has `key`, at any depth.
pub(crate) fn value_of<'t, 'a>(tokens: &'t [Token<'a>], key: &str) -> &'t [Token<'a>] {
    let is_key =
        |pair: &[Token<'_>]| matches!(*pair, [Text(name) | Word(name), Sign(b':')] if name == key);
    let rest = tokens.windows(2).position(is_key).map_or(&[][..], |at| &tokens[at + 2..]);
    nested(rest).find(|(_, depth)| *depth <= 0).map_or(rest, |(end, _)| &rest[..=end])
}

pub(crate) fn keys<'a>(object: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    nested(object).filter_map(|(at, depth)| match object[at..] {
        [Text(key) | Word(key), Sign(b':'), ..] if depth == 1 => Some(key),
        _ => None,
    })
}

pub(crate) fn texts<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    tokens.iter().filter_map(|token| if let Text(text) = token { Some(*text) } else { None })
}

/// The keys of an object whose values are texts, with those. An object that is broken off ends with the file.
pub(crate) fn pairs<'a>(object: &[Token<'a>]) -> impl Iterator<Item = (&'a str, &'a str)> {
    nested(object).filter_map(|(at, depth)| match object[at..] {
        [Text(key), Sign(b':'), Text(value), ..] if depth == 1 => Some((key, value)),
        _ => None,
    })
}

/// The tokens of the value that `key` has in the outermost object.
pub(crate) fn member<'t, 'a>(tokens: &'t [Token<'a>], key: &str) -> &'t [Token<'a>] {
    let is_key = |at: usize| tokens[at..].starts_with(&[Text(key), Sign(b':')]);
    let found = nested(tokens).find(|(at, depth)| *depth <= 1 && is_key(*at));
    found.map_or(&[], |(at, _)| value_of(&tokens[at..], key))
}
