//! Keys with no name and no prefix, which are told by being long and unlike any words.
//!
//! Hexadecimal text never counts, since commit ids, digests and UUIDs cannot be told from such keys.

use std::ops::Range;

use super::Word;

const SHORTEST: usize = 24;
/// Ids and the names of branches often end in a random part, which is shorter than this.
const SHORTEST_AFTER_WORDS: usize = 30;
/// Ids in one letter case, such as ULIDs, are shorter than this.
const SHORTEST_IN_ONE_CASE: usize = 32;

/// For each letter from `a` to `z`, those that often follow it in English words and in code.
const FOLLOWERS: [&str; 26] = [
    "bcdgiklmnprstuvxy",
    "aeilorsuy",
    "aehiklortu",
    "adeiorsu",
    "acdeflmnpqrstvwx",
    "aefilortu",
    "aeghilnoru",
    "aeiot",
    "abcdefglmnoprstvxz",
    "aeosu",
    "eis",
    "adeilostuy",
    "abeilmopsu",
    "acdefgiknostuv",
    "abcdfgiklmnoprstuvw",
    "aehiloprstu",
    "lu",
    "acdegikmnorstuvy",
    "acehiklopstuy",
    "acehiloprstuy",
    "abcdegilmnprst",
    "aeio",
    "aehinor",
    "eipt",
    "nps",
    "aeio",
];

/// The key that starts with `word`, or is the end of it.
pub(super) fn at(word: &Word<'_>) -> Option<Range<usize>> {
    if word.span.len() < SHORTEST && !matches!(word.after().as_bytes(), [b'+' | b'/', ..]) {
        return None;
    }
    let is_digest =
        ["sha1-", "sha256-", "sha384-", "sha512-"].iter().any(|it| word.as_str().starts_with(it));
    if is_digest {
        return None;
    }
    in_base64(word).or_else(|| in_word(word))
}

/// A key in which `+` or `/` stands, so that it is more than one word.
fn in_base64(word: &Word<'_>) -> Option<Range<usize>> {
    let is_sign = |c: char| c == '+' || c == '/';
    let lead = word.before().strip_suffix(is_sign).unwrap_or(word.before());
    if lead.ends_with(|c: char| c.is_alphanumeric() || is_sign(c) || "._-~}".contains(c)) {
        return None;
    }
    let rest = &word.text[lead.len()..];
    let after = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || is_sign(c));
    let letters = &rest[..rest.len() - after.len()];
    let size = rest.len() - after.trim_start_matches('=').len();
    let first = letters.split('/').find(|part| !part.is_empty())?;
    let is_path = (first.len() > 2 && is_plain(first))
        || has_extension(after)
        || after.starts_with(['-', '_']);
    let is_key = size >= SHORTEST_IN_ONE_CASE
        && size.is_multiple_of(4)
        && letters.contains(is_sign)
        && !is_path
        && has_both_cases(letters)
        && is_random(letters);
    is_key.then_some(lead.len()..lead.len() + size)
}

fn in_word(word: &Word<'_>) -> Option<Range<usize>> {
    if word.span.len() < SHORTEST || is_in_a_path(word) {
        return None;
    }
    let parts = word.as_str().split_inclusive(['-', '_']);
    let lead: usize = parts.take_while(|part| is_plain(part)).map(str::len).sum();
    let key = &word.as_str()[lead..];
    let shortest = match has_both_cases(key) {
        true if lead == 0 => SHORTEST,
        true => SHORTEST_AFTER_WORDS,
        false if key.contains(['-', '_']) || !key.contains(char::is_numeric) => return None,
        false => SHORTEST_IN_ONE_CASE,
    };
    let is_hexadecimal = |part: &str| {
        part.len() >= 8 && part.trim_start_matches("0x").bytes().all(|it| it.is_ascii_hexdigit())
    };
    let is_key =
        key.len() >= shortest && !key.split(['-', '_']).any(is_hexadecimal) && is_random(key);
    is_key.then_some(word.span.start + lead..word.span.end)
}

/// Whether `word` names a file or a folder. In an address, a part of the path may well be a key.
fn is_in_a_path(word: &Word<'_>) -> bool {
    const LONGEST_ADDRESS: usize = 512;
    let before = word.before();
    let near = &before[before.ceil_char_boundary(before.len().saturating_sub(LONGEST_ADDRESS))..];
    let is_in_address =
        near.rsplit([' ', '\n', '"', '\'']).next().is_some_and(|it| it.contains("://"));
    let touches_slash = before.ends_with('/') || word.after().starts_with('/');
    has_extension(word.after()) || (touches_slash && !is_in_address)
}

fn has_extension(after: &str) -> bool {
    const LONGEST: usize = 5;
    let size =
        |rest: &str| rest.bytes().take_while(u8::is_ascii_alphanumeric).take(LONGEST + 1).count();
    after.strip_prefix('.').is_some_and(|rest| (1..=LONGEST).contains(&size(rest)))
}

/// Whether `part` is a word in small letters, or a number.
fn is_plain(part: &str) -> bool {
    let part = part.trim_end_matches(['-', '_']);
    part.bytes().all(|byte| byte.is_ascii_lowercase())
        || part.bytes().all(|byte| byte.is_ascii_digit())
}

fn has_both_cases(text: &str) -> bool {
    text.contains(char::is_uppercase) && text.contains(char::is_lowercase)
}

/// About three in four pairs of random characters are odd ones, and under a third of those in names.
fn is_random(text: &str) -> bool {
    let pairs =
        text.as_bytes().windows(2).filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric));
    let (all, odd) =
        pairs.fold((0, 0), |(all, odd), it| (all + 1, odd + usize::from(is_odd(it[0], it[1]))));
    odd * 2 > all
}

fn is_odd(first: u8, second: u8) -> bool {
    if first.is_ascii_digit() || second.is_ascii_digit() {
        return first.is_ascii_digit() != second.is_ascii_digit();
    }
    let followers = FOLLOWERS[usize::from(first.to_ascii_lowercase() - b'a')];
    (first.is_ascii_lowercase() && second.is_ascii_uppercase())
        || !followers.as_bytes().contains(&second.to_ascii_lowercase())
}
