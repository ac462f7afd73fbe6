//! Backslash escapes, as `$'…'`, `printf` and the scripting languages share them.

use std::iter::Peekable;
use std::str::Chars;

pub(crate) fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let escaped = match (c, chars.peek()) {
            ('\\', Some('0'..='7')) => number(&mut chars, 8, 3),
            ('\\', Some(_)) => named(&mut chars),
            _ => None,
        };
        plain.push(escaped.unwrap_or(c));
    }
    plain
}

/// The text before the first `closer` without a backslash, and its length with that closer.
pub(crate) fn closed_by<'c>(code: &'c str, closer: &str, spans_lines: bool) -> (&'c str, usize) {
    let mut chars = code.char_indices();
    while let Some((at, c)) = chars.next() {
        if code[at..].starts_with(closer) {
            return (&code[..at], at + closer.len());
        } else if c == '\n' && !spans_lines {
            return (&code[..at], at);
        } else if c == '\\' {
            chars.next();
        }
    }
    (code, code.len())
}

fn named(chars: &mut Peekable<Chars>) -> Option<char> {
    match chars.next_if(|c| "abefnrtvEuUx\\'\"?".contains(*c))? {
        'a' => Some('\x07'),
        'b' => Some('\x08'),
        'e' | 'E' => Some('\x1b'),
        'f' => Some('\x0c'),
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        'v' => Some('\x0b'),
        'x' => number(chars, 16, 2),
        'u' => number(chars, 16, 4),
        'U' => number(chars, 16, 8),
        itself => Some(itself),
    }
}

fn number(chars: &mut Peekable<Chars>, radix: u32, most: usize) -> Option<char> {
    let digits: String = (0..most).map_while(|_| chars.next_if(|c| c.is_digit(radix))).collect();
    let code = char::from_u32(u32::from_str_radix(&digits, radix).ok()?)?;
    Some(if crate::marks::is_mark(code) { char::REPLACEMENT_CHARACTER } else { code })
}
