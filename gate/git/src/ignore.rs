//! The patterns of gitignore. A rare form of one is left to git, if a name gets as far as it.

use crate::files::without_bom;
use crate::sure;

/// More `**` than this in one pattern would take long to try.
const MAX_ANY_DEPTHS: usize = 3;

/// Whether the last line of `rules` that fits `name` ignores it. `name` starts at their folder.
pub(crate) fn verdict(rules: &[u8], name: &[u8], is_folder: bool) -> Option<Option<bool>> {
    sure(!rules.contains(&0))?;
    let parts: Vec<_> = parts_of(name).collect();
    for line in without_bom(rules).rsplit(|byte| *byte == b'\n') {
        let line = trimmed(line.strip_suffix(b"\r").unwrap_or(line));
        let (pattern, ignores) = match line {
            [] | [b'#', ..] => continue,
            [b'!', pattern @ ..] => (pattern, false),
            pattern => (pattern, true),
        };
        let pattern = match pattern.strip_suffix(b"/") {
            Some(_) if !is_folder => continue,
            bare => bare.unwrap_or(pattern),
        };
        let fits = if pattern.contains(&b'/') {
            fits_from_top(pattern.strip_prefix(b"/").unwrap_or(pattern), &parts)?
        } else {
            fits_part(pattern, parts.last()?)?
        };
        if fits {
            return Some(Some(ignores));
        }
    }
    Some(None)
}

fn parts_of(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    name.split(|byte| *byte == b'/')
}

/// Without the spaces at its end, but for one that a backslash quotes.
fn trimmed(line: &[u8]) -> &[u8] {
    let count_last = |text: &[u8], byte| text.iter().rev().take_while(|it| **it == byte).count();
    let end = line.len() - count_last(line, b' ');
    &line[..line.len().min(end + count_last(&line[..end], b'\\') % 2)]
}

fn fits_from_top(pattern: &[u8], parts: &[&[u8]]) -> Option<bool> {
    let patterns: Vec<_> = parts_of(pattern).collect();
    sure(patterns.iter().filter(|pattern| **pattern == b"**").count() <= MAX_ANY_DEPTHS)?;
    fits_parts(&patterns, parts)
}

fn fits_parts(patterns: &[&[u8]], parts: &[&[u8]]) -> Option<bool> {
    match (patterns, parts) {
        ([], _) | (_, []) => Some(patterns.is_empty() && parts.is_empty()),
        ([b"**"], _) => Some(true),
        ([b"**", rest @ ..], [_, inner @ ..]) => {
            Some(fits_parts(rest, parts)? || fits_parts(patterns, inner)?)
        }
        ([pattern, rest @ ..], [part, inner @ ..]) => {
            // Versions of git differ on whether the stars of `a**/b` or `***/b` cross folders.
            sure(!pattern.ends_with(b"**"))?;
            Some(fits_part(pattern, part)? && fits_parts(rest, inner)?)
        }
    }
}

fn fits_part(mut pattern: &[u8], mut name: &[u8]) -> Option<bool> {
    // Where to go on if the last star has to take one more byte.
    let mut retry: Option<(&[u8], &[u8])> = None;
    loop {
        let rest = match (pattern, name.first()) {
            ([b'*', rest @ ..], _) => {
                (pattern, retry) = (rest, Some((rest, name)));
                continue;
            }
            // It may quote a slash.
            ([b'\\'], _) => return None,
            (_, None) => return Some(pattern.is_empty()),
            ([], _) => None,
            ([b'?', rest @ ..], _) => Some(rest),
            ([b'[', class @ ..], Some(byte)) => after_class(class, *byte)?,
            ([b'\\', wanted, rest @ ..] | [wanted, rest @ ..], Some(byte)) => {
                (wanted == byte).then_some(rest)
            }
        };
        (pattern, name) = match (rest, retry) {
            (Some(rest), _) => (rest, &name[1..]),
            (None, Some((after_star, [_, later @ ..]))) => *retry.insert((after_star, later)),
            (None, _) => return Some(false),
        };
    }
}

/// What follows the class that `pattern` is inside, if `byte` is in the class.
fn after_class(pattern: &[u8], byte: u8) -> Option<Option<&[u8]>> {
    let is_negated = matches!(pattern, [b'!' | b'^', ..]);
    let (mut members, mut is_member) = (&pattern[usize::from(is_negated)..], false);
    let rest = &members[members.iter().position(|it| *it == b']')? + 1..];
    members = &members[..members.len() - rest.len() - 1];
    sure(!members.is_empty() && !members.iter().any(|it| matches!(it, b'\\' | b'[')))?;
    loop {
        let (low, high);
        (low, high, members) = match members {
            [low, b'-', high, more @ ..] => (low, high, more),
            [only, more @ ..] => (only, only, more),
            [] => return Some((is_member != is_negated).then_some(rest)),
        };
        sure(low <= high)?;
        is_member |= (low..=high).contains(&&byte);
    }
}
