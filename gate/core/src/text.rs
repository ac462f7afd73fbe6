//! Reading text that a person saved, and showing and comparing text that an agent chose.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

/// The text of a file in UTF-8, or in UTF-16 with its mark, and whether it has stray bytes. Each of
/// those becomes U+FFFD. The mark is kept, so that an edit can write it back.
pub fn decode(bytes: &[u8]) -> (String, bool) {
    let encoding = Encoding::for_bom(bytes).map_or(UTF_8, |(encoding, _)| encoding);
    let (text, has_strays) = encoding.decode_without_bom_handling(bytes);
    (text.into_owned(), has_strays)
}

/// `text` without a byte order mark, and with one kind of line ending. Its lines keep their numbers.
pub fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// Whether `word` is one of `words`, which are parted by white space. Lists are kept like this
/// because an array of texts would cost the hook a relocation for each.
pub fn among(words: &str, word: &str) -> bool {
    words.split_ascii_whitespace().any(|listed| listed == word)
}

/// `text` on one line of at most `width` characters, with nothing in it that a terminal would obey.
pub fn one_line(text: &str, width: usize) -> String {
    let spaced = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut line: Vec<char> =
        spaced.flat_map(str::chars).map(inert).take(width.saturating_add(1)).collect();
    if line.len() > width {
        line.truncate(width.saturating_sub(1));
        line.push('…');
    }
    line.into_iter().collect()
}

/// `text` with its line breaks and tabs kept, and nothing else that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if matches!(c, '\n' | '\t') { c } else { inert(c) }).collect()
}

/// `text` with JSON's escape in the place of each character that a reader would not see, or that a
/// terminal would obey. Line breaks are among those.
pub fn revealed(text: &str) -> String {
    const BLANK_LETTERS: [char; 5] = ['\u{115f}', '\u{1160}', '\u{2800}', '\u{3164}', '\u{ffa0}'];
    let mut shown = String::new();
    for c in text.chars() {
        if c.is_ascii_graphic() || c.escape_debug().len() == 1 && !BLANK_LETTERS.contains(&c) {
            shown.push(c);
        } else {
            shown.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    shown
}

/// `text` in small letters. It is copied only if that could change it.
pub fn lowercase(text: &str) -> Cow<'_, str> {
    let may_change = |byte: u8| byte.is_ascii_uppercase() | !byte.is_ascii();
    // Without an early exit, the loop is vectorised.
    if text.bytes().fold(false, |any, byte| any | may_change(byte)) {
        text.to_lowercase().into()
    } else {
        text.into()
    }
}

/// Parts the `json` behind an opening quote into the string and what follows its closing quote, unless
/// the string has an escape.
#[inline(always)]
pub fn split_plain_string(json: &str) -> Option<(&str, &str)> {
    let (text, rest) = json.split_at_checked(plain_length(json.as_bytes()))?;
    Some((text, rest.strip_prefix('"')?))
}

/// How many bytes come before a quote, a backslash or a control character. Most strings are too
/// short to repay a call of `memchr`, so this tests eight bytes as one number.
#[inline(always)]
fn plain_length(bytes: &[u8]) -> usize {
    let each = |byte: u8| u64::from_le_bytes([byte; 8]);
    // The top bit of the first byte that is below `limit` is set, and that of no earlier byte.
    let below = |word: u64, limit: u8| word.wrapping_sub(each(limit)) & !word & each(0x80);
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().copied().map(u64::from_le_bytes).enumerate() {
        let found = below(word, b' ') | below(word ^ each(b'"'), 1) | below(word ^ each(b'\\'), 1);
        if found != 0 {
            return 8 * index + found.trailing_zeros() as usize / 8;
        }
    }
    let is_plain = |byte: &&u8| !matches!(**byte, ..b' ' | b'"' | b'\\');
    8 * words.len() + rest.iter().take_while(is_plain).count()
}

fn inert(c: char) -> char {
    let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if c.is_control() || reorders { char::REPLACEMENT_CHARACTER } else { c }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_are_disarmed_and_long_text_is_cut() {
        assert_eq!(one_line("a\n  b\x1b[2J", 20), "a b\u{fffd}[2J");
        assert_eq!(one_line("ééééé", 5), "ééééé");
        assert_eq!(one_line("éééééé", 5), "éééé…");
        assert_eq!(printable("a\n\u{202e}b\r"), "a\n\u{fffd}b\u{fffd}");
    }
}
