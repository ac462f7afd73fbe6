//! Secrets in `s/pattern/replacement/`, whose two sides are texts of their own.

use super::names::Name;
use super::{Found, Kind, Word, in_text, values};

const LONGEST: usize = 256;
/// What templates put where a secret is to be filled in.
const GAPS: &[&str] = &["changeme", "changeit", "replaceme"];

/// Reads the substitution that `word` starts, if its pattern names a secret, and gives its end. The
/// replacement may then be that secret, as in `s/__PASSWORD__/x/` and `s/\(token=\).*/\1x/`.
pub(super) fn find(word: &Word<'_>, found: &mut Vec<Found>) -> Option<usize> {
    let is_delimiter = |c: &char| matches!(c, '/' | '|' | '#' | '@' | ',' | '~');
    let delimiter =
        (word.as_str() == "s").then(|| word.after().chars().next())?.filter(is_delimiter)?;
    let rest = &word.after()[1..];
    let (pattern, rest) = rest[..rest.floor_char_boundary(LONGEST)].split_once(delimiter)?;
    let (replacement, _) = rest.split_once(delimiter)?;
    let marks_a_gap = |word: &str| GAPS.iter().any(|gap| word.eq_ignore_ascii_case(gap));
    let mut words = pattern.split(|c: char| !c.is_ascii_alphanumeric());
    words.find(|word| Name::of(word).is_some() || marks_a_gap(word))?;

    let mut add = |side: &str, Found { span, kind }| {
        let start = values::offset_in(word.text, side);
        found.push(Found { span: start + span.start..start + span.end, kind });
    };
    for side in [pattern, replacement] {
        in_text(side, &[]).into_iter().for_each(|it| add(side, it));
    }
    let value = replacement.trim_start_matches("\\1").trim_matches([' ', '"', '\'']);
    if Name::Spoken.accepts(value) && !value.contains([' ', ':']) && Name::of(value).is_none() {
        add(value, Found { span: 0..value.len(), kind: Kind::Password });
    }
    // After an escaped delimiter, the replacement goes on.
    let end = values::offset_in(word.text, replacement) + replacement.len();
    Some(end).filter(|_| !pattern.ends_with('\\') && !replacement.ends_with('\\'))
}
