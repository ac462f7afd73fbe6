//! Text that is only partly known.
//!
//! An expanded word is an ordinary string in which Unicode's noncharacters mark active wildcards
//! and unknown parts. It can so be cut, joined, stored in a variable and parsed again as code
//! without losing what is known about it. A command that holds a mark itself is not read.

use std::borrow::Cow;

const STAR: char = '\u{fdd0}';
const QUESTION: char = '\u{fdd1}';
const BRACKET: char = '\u{fdd2}';
/// Opens a part that could be anything. The variable's name and `END` follow.
const ANYTHING: char = '\u{fdd3}';
/// Opens a part that cannot leave a folder or be code: a number, a date.
const PLAIN: char = '\u{fdd4}';
/// Opens a part that comes from the network.
const DOWNLOAD: char = '\u{fdd5}';
const END: char = '\u{fdd6}';
/// Opens the name of a pipe from `<(…)`. Its number and `END` follow.
const PIPE: char = '\u{fdd7}';
/// Inside an unknown part, it stands before each thing that the part is made from.
const SOURCE: char = '\u{fdd8}';
/// A part keeps no more sources than this. The others count as shown.
const MAX_SOURCES: usize = 512;
/// Stands for each entry that `find` hands to a command.
pub(crate) const FOUND: &str = "\u{fdd3}·\u{fdd6}";

pub(crate) fn is_mark(c: char) -> bool {
    (STAR..=SOURCE).contains(&c)
}

/// Text from outside the reader, in which no character can pass for a mark.
pub(crate) fn inert(text: &str) -> String {
    if has_marks(text) { text.replace(is_mark, "\u{fffd}") } else { text.to_owned() }
}

/// Each mark in `text`, with where it starts. All marks start with one byte, so no other character is
/// decoded.
fn marks_in(text: &str) -> impl Iterator<Item = (usize, char)> {
    const FIRST_BYTE: u8 = FOUND.as_bytes()[0];
    let bytes = if text.is_ascii() { &[] } else { text.as_bytes() };
    let starts = bytes.iter().enumerate().filter(|(_, byte)| **byte == FIRST_BYTE);
    starts.filter_map(|(at, _)| Some((at, text[at..].chars().next().filter(|c| is_mark(*c))?)))
}

pub(crate) fn has_marks(text: &str) -> bool {
    marks_in(text).next().is_some()
}

fn has(text: &str, marks: &[char]) -> bool {
    marks_in(text).any(|(_, mark)| marks.contains(&mark))
}

/// The unknown value of the variable `name`, or of a substitution if that is empty.
pub(crate) fn unknown(name: &str) -> String {
    opened(ANYTHING, name)
}

pub(crate) fn plain(name: &str) -> String {
    opened(PLAIN, name)
}

pub(crate) fn download() -> String {
    opened(DOWNLOAD, "")
}

pub(crate) fn pipe(number: usize) -> String {
    format!("{PIPE}{number}{END}")
}

pub(crate) fn pipe_number(text: &str) -> Option<usize> {
    text.strip_prefix(PIPE)?.strip_suffix(END)?.parse().ok()
}

fn opened(opener: char, name: &str) -> String {
    // `$*` and `$?` would be taken for wildcards later.
    let name = if name.contains(['*', '?', '$', '#']) { "" } else { name };
    let mut text = String::with_capacity(name.len() + 2 * END.len_utf8());
    text.push(opener);
    text.push_str(name);
    text.push(END);
    text
}

/// Something made from `text` in a way that is not followed.
pub(crate) fn derived(text: &str) -> String {
    made_from(text, sources(text))
}

/// The output with this number, which is a download if `text` is one.
pub(crate) fn output(number: usize, text: &str) -> String {
    made_from(text, [number.to_string().as_str()].into_iter())
}

fn made_from<'s>(text: &str, sources: impl Iterator<Item = &'s str>) -> String {
    const USUAL_BYTES: usize = 32;
    let mut part = String::with_capacity(USUAL_BYTES);
    part.push(if is_download(text) { DOWNLOAD } else { ANYTHING });
    for source in sources.take(MAX_SOURCES) {
        part.push(SOURCE);
        part.push_str(source);
    }
    part.push(END);
    part
}

/// What the unknown parts are made from: the numbers of programs' outputs, and the names of
/// variables that could come from the environment.
pub(crate) fn sources(text: &str) -> impl Iterator<Item = &str> {
    let mut start = None;
    let parts = marks_in(text).filter_map(move |(at, mark)| match mark {
        ANYTHING | DOWNLOAD => {
            start = Some(at + mark.len_utf8());
            None
        }
        END => Some(&text[start.take()?..at]),
        _ => None,
    });
    let is_source = |name: &&str| {
        !name.is_empty() && name.bytes().all(|it| matches!(it, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
    };
    parts.flat_map(move |inside| {
        let mut names = inside.split([SOURCE]);
        // `$1` is no output.
        let variable = names.next().filter(|name| name.parse::<usize>().is_err());
        variable.into_iter().chain(names).filter(is_source)
    })
}

/// Whether some part could be anything at all.
pub(crate) fn is_open(text: &str) -> bool {
    has(text, &[ANYTHING, DOWNLOAD])
}

pub(crate) fn starts_open(text: &str) -> bool {
    text.starts_with([ANYTHING, DOWNLOAD])
}

pub(crate) fn is_known(text: &str) -> bool {
    !has(text, &[END])
}

pub(crate) fn is_download(text: &str) -> bool {
    has(text, &[DOWNLOAD])
}

/// Appends `text` with its wildcards active.
pub(crate) fn push_active(to: &mut String, text: &str) {
    if !text.bytes().any(|byte| matches!(byte, b'*' | b'?' | b'[')) {
        return to.push_str(text);
    }
    let last_bracket = text.rfind(']').unwrap_or(0);
    to.extend(text.char_indices().map(|(at, c)| match c {
        '*' => STAR,
        '?' => QUESTION,
        '[' if at < last_bracket => BRACKET,
        c => c,
    }));
}

pub(crate) fn active(text: &str) -> String {
    let mut marked = String::new();
    push_active(&mut marked, text);
    marked
}

/// As a person would write it, with `$NAME` or `$(…)` for what is unknown.
pub(crate) fn shown(text: &str) -> Cow<'_, str> {
    if !has_marks(text) {
        return Cow::Borrowed(text);
    }
    Cow::Owned(rewrite(text, String::push, |to, opener, name| match (opener, name) {
        (PIPE, _) => to.push_str("<(…)"),
        (_, "") => to.push_str("$(…)"),
        (_, "·") => to.push_str("{}"),
        _ => to.extend(["$", name]),
    }))
}

/// As a glob, with `**` for what could be anything.
pub(crate) fn as_glob(text: &str) -> String {
    let literal = |to: &mut String, c| {
        if matches!(c, '*' | '?' | '[' | '{' | '}' | '\\') {
            to.push('\\');
        }
        to.push(c);
    };
    rewrite(text, literal, |to, opener, _| to.push_str(if opener == PLAIN { "*" } else { "**" }))
}

fn rewrite(
    text: &str,
    literal: impl Fn(&mut String, char),
    unknown: impl Fn(&mut String, char, &str),
) -> String {
    let mut to = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            STAR => to.push('*'),
            QUESTION => to.push('?'),
            BRACKET => to.push('['),
            ANYTHING | PLAIN | DOWNLOAD | PIPE => {
                let inside: String = chars.by_ref().take_while(|c| *c != END).collect();
                let name = inside.split(SOURCE).next().unwrap_or_default();
                unknown(&mut to, c, &name.replace(is_mark, ""));
            }
            END | SOURCE => {}
            c => literal(&mut to, c),
        }
    }
    to
}

/// `text` with the unknown variables replaced whose values `known` gives.
pub(crate) fn fill(text: &str, known: impl Fn(&str) -> Option<String>) -> String {
    let mut parts = text.split(ANYTHING);
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |mut filled, part| {
        match part.split_once(END).and_then(|(name, rest)| Some((known(name)?, rest))) {
            Some((value, rest)) => filled.extend([&value, rest]),
            None => filled.extend([ANYTHING].into_iter().chain(part.chars())),
        }
        filled
    })
}
