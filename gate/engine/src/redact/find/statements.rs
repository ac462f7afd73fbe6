//! Passwords that stand apart from their name: in SQL, and in the calls of a program.

use std::ops::Range;

use tallygate_core::text::among;

use super::names::Name;
use super::{Found, Kind, Word, in_word, values};

/// How far a statement is read to either side of its word.
const REACH: usize = 256;

pub(super) fn find(word: &Word<'_>, found: &mut Vec<Found>) {
    if word.as_str().eq_ignore_ascii_case("values") {
        in_rows(word, found);
    }
    let span = match (word.as_str(), word.after().as_bytes()) {
        ("BY" | "by", [b' ', ..]) => identified_by(word),
        ("key" | "rekey", _) if word.previous.eq_ignore_ascii_case("pragma") => assigned(word),
        ("FOR" | "for", _) if word.previous.eq_ignore_ascii_case("password") => assigned(word),
        (_, [b'(', b'"' | b'\'' | b'\\', ..] | [b'=', b'(', b'"' | b'\'', ..]) => in_call(word),
        (_, [b'"' | b'\'', b',', ..]) => after_quoted_name(word),
        _ => return,
    };
    let literal = span.filter(|span| Name::Password.accepts(&word.text[span.clone()]));
    found.extend(literal.map(|span| Found { span, kind: Kind::Password }));
}

/// The string with which `rest`, an end of the text, starts.
fn string_at(word: &Word<'_>, rest: &str) -> Option<Range<usize>> {
    let rest = rest.trim_start_matches(' ');
    values::at(word.text, word.offset_of(rest)).filter(|_| rest.starts_with(['"', '\'', '\\']))
}

/// `IDENTIFIED BY 'x'`, with or without `WITH plugin` between. Oracle needs no quotes.
fn identified_by(word: &Word<'_>) -> Option<Range<usize>> {
    let before = word.before();
    let near = &before[before.ceil_char_boundary(before.len().saturating_sub(REACH))..];
    near.rsplit(' ').take(4).find(|earlier| earlier.eq_ignore_ascii_case("identified"))?;
    let bare = || values::at(word.text, word.span.end + 1);
    let is_password = |span: &Range<usize>| {
        word.as_str() == "BY" || Name::Spoken.accepts(&word.text[span.clone()])
    };
    string_at(word, word.after())
        .or_else(|| bare().filter(|_| !word.after().starts_with(" PASSWORD")).filter(is_password))
}

/// `(name, password) VALUES ('ada', 'x'), …`, as far as the rows can be read.
fn in_rows(word: &Word<'_>, found: &mut Vec<Found>) -> Option<()> {
    let before = word.before().trim_end().strip_suffix(')')?;
    let near = &before[before.ceil_char_boundary(before.len().saturating_sub(4 * REACH))..];
    let columns = near.rsplit_once('(')?.1.split(',');
    let names: Vec<_> =
        columns.map(|it| Name::of(it.trim_matches(|c: char| !c.is_alphanumeric()))).collect();
    names.iter().flatten().next()?;
    let mut rest = word.after();
    loop {
        rest = rest.trim_start().strip_prefix('(')?;
        for name in &names {
            let (strings, after) = cell(word, rest)?;
            for (span, name) in strings.into_iter().filter_map(|span| Some((span, (*name)?))) {
                found.extend(
                    name.accepts(&word.text[span.clone()])
                        .then(|| Found { span, kind: name.kind() }),
                );
            }
            rest = after;
        }
        rest = rest.trim_start().strip_prefix(',')?;
    }
}

/// The strings in the cell that `rest` starts with, and what follows the cell. Those in inner brackets
/// are left out, such as the last in `crypt('x', gen_salt('bf'))`.
fn cell<'a>(word: &Word<'a>, mut rest: &'a str) -> Option<(Vec<Range<usize>>, &'a str)> {
    let (mut strings, mut depth, mut first_depth) = (Vec::new(), 0, None);
    for _ in 0..REACH {
        match rest.chars().next()? {
            ',' | ')' if depth == 0 => return Some((strings, &rest[1..])),
            '"' | '\'' | '\\' if let Some(span) = string_at(word, rest) => {
                let quote = &word.text[word.offset_of(rest)..span.start];
                rest = word.text[span.end..].strip_prefix(quote)?;
                strings.extend((depth <= *first_depth.get_or_insert(depth)).then_some(span));
            }
            other => {
                depth += i32::from("([".contains(other)) - i32::from(")]".contains(other));
                rest = &rest[other.len_utf8()..];
            }
        }
    }
    None
}

/// `SET PASSWORD FOR user = 'x'`, and SQLCipher's `PRAGMA key = 'x'`.
fn assigned(word: &Word<'_>) -> Option<Range<usize>> {
    let after = word.after();
    let sign = after[..after.floor_char_boundary(REACH)].find(['=', ';', '\n'])?;
    string_at(word, after[sign..].strip_prefix('=')?)
}

/// `PASSWORD('x')`, and the second string in `login("user", "x")` or `auth=("user", "x")`.
fn in_call(word: &Word<'_>) -> Option<Range<usize>> {
    let function = word.as_str().to_ascii_lowercase();
    let takes_user = ["auth", "login", "authenticate", "credential", "credentials"]
        .iter()
        .any(|it| function.ends_with(it));
    let hashes =
        among("crypt md5 sha1 sha2", &function) && Name::of(word.previous) == Some(Name::Password);
    let is_of_password = hashes || function.ends_with("password") && !function.starts_with("get");
    let arguments = word.after().split_once('(').filter(|_| takes_user || is_of_password)?.1;
    let first = string_at(word, arguments)?;
    let rest = word.text[first.end..].trim_start_matches(['"', '\'', '\\']);
    let second = rest.strip_prefix(',').and_then(|rest| string_at(word, rest));
    second.or(is_of_password.then_some(first))
}

/// `define('DB_PASSWORD', 'x')` and `fill("#password", "x")`.
fn after_quoted_name(word: &Word<'_>) -> Option<Range<usize>> {
    word.before().trim_end_matches('#').strip_suffix(['"', '\''])?.strip_suffix('(')?;
    let (name, span) = (Name::of(word.as_str())?, string_at(word, &word.after()[2..])?);
    let value = &word.text[span.clone()];
    // A list of names starts alike.
    let is_name = value.bytes().all(in_word) && Name::of(value).is_some();
    (name.accepts(value) && !is_name).then_some(span)
}
