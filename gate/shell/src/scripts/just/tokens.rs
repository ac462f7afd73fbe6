//! The words of a justfile outside its recipes' bodies. A string or a bracketed part is one word.

use crate::syntax::closed_by;

const QUOTES: [char; 3] = ['"', '\'', '`'];

/// Takes the words of one line off `text`. A backslash, an open string and an open bracket continue it.
pub(super) fn take_line<'t>(text: &mut &'t str) -> Vec<&'t str> {
    std::iter::from_fn(|| take_word(text).filter(|word| *word != "\n")).collect()
}

pub(super) fn words_of(mut text: &str) -> Vec<&str> {
    std::iter::from_fn(|| take_word(&mut text)).filter(|word| *word != "\n").collect()
}

/// The words within a bracketed one.
pub(super) fn words_within(group: &str) -> Vec<&str> {
    let inner = group.strip_prefix(['(', '[']).unwrap_or(group);
    words_of(inner.strip_suffix([')', ']']).unwrap_or(inner))
}

pub(super) fn is_name(word: &str) -> bool {
    !word.is_empty() && name_length(word) == word.len()
}

/// The letter before a string, its quote, and what stands between its quotes.
pub(super) fn string_parts(word: &str) -> Option<(&str, &str, &str)> {
    let string = word.strip_prefix(['x', 'f']).unwrap_or(word);
    let (quote, inner) = string.split_at(quote_length(string)?);
    Some((&word[..word.len() - string.len()], quote, inner.strip_suffix(quote).unwrap_or(inner)))
}

/// The expressions that stand side by side in `words`, as the arguments of a dependency do.
pub(super) fn expressions(words: &[&str]) -> Vec<String> {
    let is_sign = |word: &str| matches!(word, "+" | "/");
    let belong_together = |one: &&str, next: &&str| {
        is_sign(one) || is_sign(next) || is_name(one) && next.starts_with('(')
    };
    words.chunk_by(belong_together).map(|expression| expression.join(" ")).collect()
}

fn take_word<'t>(text: &mut &'t str) -> Option<&'t str> {
    loop {
        let mut length = piece_length(text)?;
        let mut open = usize::from(text.starts_with(['(', '[', '{']));
        while open > 0
            && let Some(piece) = piece_length(&text[length..])
        {
            open += usize::from(text[length..].starts_with(['(', '[', '{']));
            open -= usize::from(text[length..].starts_with([')', ']', '}']));
            length += piece;
        }
        let word;
        (word, *text) = text.split_at(length);
        if !word.starts_with([' ', '\t', '#', '\\']) {
            return Some(word);
        }
    }
}

/// The length of the comment, string, name or sign that `text` starts with.
fn piece_length(text: &str) -> Option<usize> {
    let first = text.chars().next()?;
    let string = text.strip_prefix(['x', 'f']).unwrap_or(text);
    Some(if let Some(length) = quote_length(string) {
        let (quote, inner) = string.split_at(length);
        let rest = match quote.starts_with('"') {
            true => closed_by(inner, quote, true).1,
            false => inner.find(quote).map_or(inner.len(), |at| at + quote.len()),
        };
        text.len() - inner.len() + rest
    } else if first == '#' {
        text.find('\n').unwrap_or(text.len())
    } else if [":=", "&&", "\\\n"].iter().any(|sign| text.starts_with(sign)) {
        2
    } else {
        name_length(text).max(first.len_utf8())
    })
}

fn quote_length(text: &str) -> Option<usize> {
    let quote = text.chars().next().filter(|first| QUOTES.contains(first))?;
    Some(if text.chars().take(3).eq([quote; 3]) { 3 } else { 1 })
}

/// A name may lead through modules, as `db::reset` does.
fn name_length(text: &str) -> usize {
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_alphanumeric() || matches!(c, '_' | '-'));
        match rest.strip_prefix("::") {
            Some(inner) => rest = inner,
            None => return text.len() - rest.len(),
        }
    }
}
