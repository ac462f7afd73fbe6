//! Where a value ends. It never takes in a quote, so that the text around it reads as before.

use std::ops::Range;

use super::names::Name;
use super::{Word, in_word};
use crate::redact::data::WITHHELD;

/// No value is looked for beyond this, which keeps the search linear.
const LONGEST: usize = 2048;
const QUOTES: [&str; 3] = ["\\\"", "\"", "'"];
/// The ways to write a single quote in text that is itself quoted.
const INNER_QUOTES: [&str; 3] = [r"'\''", r#"'"'"'"#, r"\'"];

/// The value that starts at `start`, without its quotes.
pub(super) fn at(text: &str, start: usize) -> Option<Range<usize>> {
    // Bash and SQL mark some strings with a sign before the quote.
    let start =
        start + usize::from(matches!(text.as_bytes()[start..], [b'$' | b'N' | b'E', b'\'', ..]));
    let rest = ahead(text, start);
    let mut quotes = INNER_QUOTES.into_iter().chain(QUOTES);
    let Some(quote) = quotes.find(|quote| rest.starts_with(quote)) else {
        return bare(rest).map(|size| start..start + size);
    };
    let inside = &rest[quote.len()..];
    let value = &inside[..closing(inside, quote).or_else(|| bare(inside))?];
    // In `grep "password=" a; echo "b"`, the quote after the name is a closing one.
    let closes = value.starts_with([' ', ';', '|', '&', ')']) && value.contains(' ');
    let start = start + quote.len();
    (!closes).then_some(start..start + value.len())
}

/// As [`at`], without the marks that prose puts around a word.
pub(super) fn in_prose(text: &str, start: usize) -> Option<Range<usize>> {
    let span = at(text, start + usize::from(text[start..].starts_with('`')))?;
    Some(span.start..span.start + text[span].trim_end_matches(['.', ':']).len())
}

/// What follows the first of the `signs` in `span`, as the password does in `user:password`.
pub(super) fn after_sign(text: &str, span: Range<usize>, signs: &[char]) -> Option<Range<usize>> {
    let start = span.start + text[span.clone()].find(signs)? + 1;
    if start < span.end {
        return Some(start..span.end);
    }
    let opens =
        text[start..].starts_with(['"', '\'']) && !text[..span.start].ends_with(['"', '\'']);
    at(text, start).filter(|_| opens)
}

/// The value of a name that starts a line of YAML: a block below it, or a password of several words.
/// Neither takes in what a shell could read as a command of its own.
pub(super) fn of_yaml(word: &Word<'_>, start: usize, name: Name) -> Option<Range<usize>> {
    let line_start = word.before().trim_end_matches([' ', '-']);
    if !word.after().starts_with(": ") || !(line_start.is_empty() || line_start.ends_with('\n')) {
        return None;
    }
    let is_plain = |text: &str| !text.contains(|c| "\"'`;|&<>(){}$,".contains(c));
    let mut lines = ahead(word.text, start).lines();
    let first = lines.next()?.split(" #").next()?.trim_end();
    if !matches!(first, "|" | "|-" | "|+" | ">" | ">-" | ">+") {
        let is_phrase = name == Name::Password && first.contains(' ') && is_plain(first);
        return is_phrase.then_some(start..start + first.len());
    }
    let indent = word.before().len() - line_start.len();
    let inside = lines.take_while(|line| line.len() - line.trim_start().len() > indent);
    let mut block = inside.map(str::trim).take_while(|line| is_plain(line) && !line.contains(' '));
    let first = block.next()?;
    let last = block.last().unwrap_or(first);
    Some(offset_in(word.text, first)..offset_in(word.text, last) + last.len())
}

/// The span of `value`, which is one of the [`arguments`] in `text`, or the end of one.
pub(super) fn span_of(text: &str, value: &str) -> Option<Range<usize>> {
    let start = offset_in(text, value);
    let opening = QUOTES.into_iter().find(|quote| text[..start].ends_with(quote));
    at(text, opening.map_or(start + usize::from(value.starts_with('=')), |it| start - it.len()))
}

/// Where `part`, which is a slice of `text`, starts.
pub(in crate::redact) fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// The here-string, or each line of the heredoc, whose `<<` is at `start`. Also gives how many bytes
/// were read.
pub(super) fn redirected(text: &str, start: usize) -> (Vec<Range<usize>>, usize) {
    if let Some(value) = text[start..].strip_prefix("<<<") {
        return (at(text, offset_in(text, value.trim_start())).into_iter().collect(), 0);
    }
    let mut lines = text[start..].lines();
    let opening =
        lines.next().unwrap_or_default().trim_start_matches(['<', '-', ' ', '"', '\'', '\\']);
    let delimiter = opening.split(|c| " \"';|&)>".contains(c)).next().unwrap_or_default();
    // In a command that is itself quoted, the closing quote follows the delimiter.
    let is_end = |line: &&str| line.trim_end_matches(['"', '\'']) == delimiter;
    let body = lines.by_ref().map(str::trim).take_while(|line| !is_end(line));
    let span = |line: &str| offset_in(text, line)..offset_in(text, line) + line.len();
    let spans = body.filter(|line| !line.is_empty()).map(span).collect();
    (spans, lines.next().map_or(text.len(), |rest| offset_in(text, rest)) - start)
}

/// The words of `rest`, which follows a program's name, up to the end of that command. One that is
/// quoted whole comes without its quotes. Also gives how many bytes were read.
pub(super) fn arguments(rest: &str) -> (Vec<&str>, usize) {
    // The name may have had quotes of its own, as in `["mysql", "-u", …]`.
    let mut left = rest.trim_start_matches(['"', '\'']);
    let (mut words, mut unclosed) = (Vec::new(), 0);
    loop {
        left = left.trim_start_matches([' ', '\t', ',']);
        if let Some(continued) = left.strip_prefix("\\\n").or(left.strip_prefix("\\\r\n")) {
            left = continued;
            continue;
        }
        let (mut end, mut quoted_whole) = (0, None);
        while let Some(c) = left[end..].chars().next().filter(|c| !" \t\r\n;|&".contains(*c)) {
            let Some(quote) = QUOTES.into_iter().find(|quote| left[end..].starts_with(quote))
            else {
                let escaped =
                    left[end..].chars().nth(1).filter(|next| c == '\\' && !"\r\n".contains(*next));
                if c == '\\' && escaped.is_none() {
                    break;
                }
                end += c.len_utf8() + escaped.map_or(0, char::len_utf8);
                continue;
            };
            let inside = &left[end + quote.len()..];
            let size = closing(inside, quote);
            unclosed += size.map_or_else(|| inside.find('\n').unwrap_or(inside.len()), |_| 0);
            let is_first = end == 0;
            end += quote.len() + size.map_or(0, |size| size + quote.len());
            if is_first && left[end..].chars().next().is_none_or(|c| " \t\r\n;|&,])".contains(c)) {
                quoted_whole = size.map(|size| &inside[..size]);
                break;
            }
        }
        if end == 0 {
            return (words, rest.len() - left.len() + unclosed);
        }
        words.push(quoted_whole.unwrap_or(&left[..end]));
        left = &left[end..];
    }
}

/// The first of the [`arguments`] in `rest`, if it is a plain word after one space.
pub(super) fn plain_first_argument(rest: &str) -> Option<&str> {
    let rest = rest.strip_prefix(' ')?;
    let size = rest.bytes().position(|byte| !in_word(byte)).unwrap_or(rest.len());
    let (word, after) = rest.split_at(size);
    (size > 0 && matches!(after.as_bytes(), [] | [b' ' | b'\n', ..])).then_some(word)
}

/// The value in `"NAME=a;b"`, which the quotes around both let hold anything.
pub(super) fn within_quotes(word: &Word<'_>, start: usize) -> Option<Range<usize>> {
    let quote = ["\"", "'"].into_iter().find(|quote| word.before().ends_with(quote))?;
    let rest = ahead(word.text, start);
    let value = &rest[..closing(rest, quote)?];
    // With spaces it is prose, unless it is handed over as a variable.
    const OF_VARIABLES: &[&str] = &[
        "-e",
        "--env",
        "--build-arg",
        "-var",
        "--set",
        "--set-string",
        "-d",
        "--data",
        "--data-urlencode",
        "-F",
        "--form",
        "export",
        "env",
    ];
    let is_one = !value.contains(' ') || OF_VARIABLES.contains(&word.previous);
    let together = word.after().starts_with(['=', ':']) && is_one && !value.contains(['"', '\'']);
    (together && !value.is_empty()).then_some(start..start + value.len())
}

/// What follows the colon after a name, less the type in `password: str = "x"`.
pub(super) fn after_type(rest: &str) -> &str {
    let in_type = |c: char| c.is_ascii_alphanumeric() || "&_[]<>|? ".contains(c);
    let ahead = ahead(rest, 0);
    let (kind, after) = rest.split_at(ahead.find(|c| !in_type(c)).unwrap_or(0));
    after.strip_prefix("= ").filter(|_| kind.ends_with(' ')).unwrap_or(rest)
}

/// The value in a line of a `.env` file, where `(` and `&` mean nothing.
pub(super) fn of_line(word: &Word<'_>, start: usize) -> Option<Range<usize>> {
    if !word.before().ends_with('\n') {
        return None;
    }
    let value = ahead(word.text, start).lines().next()?;
    let one_word = !value.contains([' ', '\t', '"', '\'', ';', '|', '<', '>']);
    (one_word && value.contains(['(', ')', '&']) && !value.contains("&&"))
        .then_some(start..start + value.len())
}

/// The value of a header that holds several words.
pub(super) fn of_header(word: &Word<'_>, start: usize, name: Name) -> Option<Range<usize>> {
    let rest = ahead(word.text, start);
    if rest.starts_with(['"', '\'', '\\']) {
        return Some(name.without_scheme(word.text, at(word.text, start)?));
    }
    let line = start..start + rest.find(['"', '\'', '\n', '\r', '\\']).unwrap_or(rest.len());
    let line = name.without_scheme(word.text, line);
    let quoted = word.before().ends_with(['"', '\'']) || word.before().is_empty();
    if quoted { Some(line) } else { at(word.text, line.start) }
}

/// Whether `value` is the thing itself, and not a variable, a template or a command that gives it.
pub(super) fn is_literal(value: &str) -> bool {
    let variable = value.strip_prefix('$').is_some_and(|name| {
        // `$ecret123` is more likely a password than a variable.
        let mixed = name.bytes().any(|b| b.is_ascii_lowercase())
            && name.bytes().any(|b| b.is_ascii_digit());
        name.starts_with('{')
            || (!mixed && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_'))
    });
    let template = value.starts_with('{') && value.ends_with('}') && !value.contains("\":");
    let masked = value.bytes().all(|byte| byte == b'*') || value.starts_with(WITHHELD);
    let pattern = value.starts_with(".*") || value.starts_with(".+");
    !(masked
        || pattern
        || variable
        || template
        || value.contains("$(")
        || value.matches('`').count() > 1)
}

pub(super) fn ahead(text: &str, start: usize) -> &str {
    &text[start..text.floor_char_boundary(start + LONGEST)]
}

fn closing(inside: &str, quote: &str) -> Option<usize> {
    let mut escaped = false;
    for (at, byte) in inside.bytes().enumerate().take_while(|(_, byte)| *byte != b'\n') {
        if !escaped && inside.as_bytes()[at..].starts_with(quote.as_bytes()) {
            return Some(at);
        }
        escaped = !escaped && byte == b'\\' && quote == "\"";
    }
    None
}

/// The length of a value without quotes.
fn bare(rest: &str) -> Option<usize> {
    let bytes = rest.as_bytes();
    let mut size = 0;
    while let Some(byte) = bytes.get(size) {
        match (byte, bytes.get(size + 1)) {
            (b'\\', Some(next)) if b" !#$&()*;<>?|".contains(next) => size += 2,
            // Code that computes the value.
            (b'(', _) => return None,
            (b'\\' | b'"' | b'\'' | b'`' | b';' | b'&' | b'|' | b'<' | b'>' | b')', _) => break,
            _ if byte.is_ascii_whitespace() => break,
            _ => size += 1,
        }
    }
    let value = &rest[..size];
    let subscript = value.ends_with('[');
    (!subscript && !value.starts_with(['{', '['])).then(|| value.trim_end_matches([',', '}']).len())
}
