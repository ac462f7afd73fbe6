//! Recognising secrets in text, in one pass over its words.
//!
//! A secret is told by its own shape, by the name that it is given, or by the program that takes it.

mod cards;
pub(super) mod labels;
mod names;
mod programs;
mod random;
mod shapes;
mod statements;
mod substitutions;
mod usage;
mod values;

use std::ops::Range;

use tallygate_catalogue::Catalogue;

pub(super) use self::cards::passes_luhn;
use self::names::Name;
pub(super) use self::values::offset_in;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Found {
    pub(super) span: Range<usize>,
    pub(super) kind: Kind,
}

/// Where two kinds fit, the earlier is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    PrivateKey,
    /// A token with its issuer's prefix.
    Issued(&'static str),
    Password,
    Token,
    Card,
    /// Text that is too random to be anything else.
    Key,
    Personal(&'static str),
    Pattern,
    /// No secret: it looks like a card or a key, but what stands before it says that it is an id.
    Identifier,
}

impl Kind {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::PrivateKey => "PRIVATE_KEY",
            Self::Issued(label) | Self::Personal(label) => label,
            Self::Password => "PASSWORD",
            Self::Token => "TOKEN",
            Self::Card => "CARD",
            Self::Key | Self::Identifier => "KEY",
            Self::Pattern => "PATTERN",
        }
    }

    /// Whether nothing but its look tells it from an id.
    pub(super) fn is_guess(self) -> bool {
        matches!(self, Self::Card | Self::Key)
    }
}

/// The secrets in `text`. They may overlap. `taught` are the policy's own programs.
pub(super) fn in_text(text: &str, taught: &[Catalogue]) -> Vec<Found> {
    let bytes = text.as_bytes();
    let mut found = Vec::new();
    let mut commands = programs::Commands::new(text, taught);
    let (mut at, mut previous) = (0, "");
    while at < bytes.len() {
        if bytes[at] == b' ' {
            at += 1;
            continue;
        }
        if !in_word(bytes[at]) {
            match bytes[at] {
                // An escape, such as `\n`, is no part of the word after it.
                b'\\' if matches!(bytes.get(at + 1), Some(b'n' | b't' | b'\n')) => at += 1,
                b'\\' if bytes[at + 1..].starts_with(b"\r\n") => at += 2,
                b'\n' | b';' | b'|' | b'&' => commands.end_at(at),
                b'<' if bytes.get(at + 1) == Some(&b'<') => {
                    commands.take_in_redirect(at, &mut found);
                    at += 1;
                }
                _ => {}
            }
            at += 1;
            continue;
        }
        let word = Word::at(text, at, previous);
        at = word.span.end;
        let known = found.len();
        shapes::find(&word, &mut found);
        if let Some(secret) = guessed(&word) {
            found.push(secret);
        }
        if let Some(secret) = named(&word) {
            found.push(secret);
        }
        statements::find(&word, &mut found);
        commands.take_in(&word, &mut found);
        at = substitutions::find(&word, &mut found).unwrap_or(at);
        previous = word.as_str();
        // Going on after a secret keeps the pass linear. One that lies further ahead is met again.
        if found.len() > known {
            let near = found[known..].iter().filter(|found| found.span.start <= at + 8);
            at = near.map(|found| found.span.end).fold(at, usize::max);
        }
    }
    found
}

/// What `word` starts, going by nothing but its look.
fn guessed(word: &Word<'_>) -> Option<Found> {
    let card = cards::at(word).map(|span| (span, Kind::Card));
    let (span, kind) = card.or_else(|| Some((random::at(word)?, Kind::Key)))?;
    let kind = if names::is_of_identifier(word.previous) { Kind::Identifier } else { kind };
    Some(Found { span, kind })
}

/// The secret that `value` is, going by the name of its field.
pub(super) fn in_field(name: &str, value: &str) -> Vec<Found> {
    if names::is_of_identifier(name) {
        let guesses = in_text(value, &[]).into_iter().filter(|found| found.kind.is_guess());
        return guesses.map(|found| Found { kind: Kind::Identifier, ..found }).collect();
    }
    let found = Name::of(name).and_then(|name| {
        let span = name.without_scheme(value, 0..value.len());
        name.accepts(&value[span.clone()]).then_some(Found { span, kind: name.kind() })
    });
    found.into_iter().collect()
}

pub(super) fn is_telling(name: &str) -> bool {
    Name::of(name).is_some()
}

/// The name that goes for each value in an object called `name`: `secret` in `secrets`, and in
/// the `stringData` of Kubernetes.
pub(super) fn of_each(name: &str) -> Option<&str> {
    let one = if name == "stringData" { "secret" } else { name.strip_suffix(['s', 'S'])? };
    matches!(Name::of(one), Some(Name::Password | Name::Token | Name::Cookie)).then_some(one)
}

/// Whether the number in a field called `name` is worth a look as text.
pub(super) fn may_be_secret(name: &str, number: &serde_json::Number) -> bool {
    number.as_u64().is_some_and(|number| number >= cards::LEAST)
        || matches!(Name::of(name), Some(Name::Password | Name::Code))
}

pub(super) fn in_word(byte: u8) -> bool {
    const IN_WORD: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
            byte += 1;
        }
        table
    };
    IN_WORD[usize::from(byte)]
}

/// A run of letters, digits, `_` and `-`, in its text.
struct Word<'a> {
    text: &'a str,
    span: Range<usize>,
    previous: &'a str,
    /// The text before it, itself, and the text after it. Every finder looks at these.
    parts: [&'a str; 3],
}

impl<'a> Word<'a> {
    fn at(text: &'a str, start: usize, previous: &'a str) -> Self {
        let (before, rest) = text.split_at(start);
        let size = rest.bytes().position(|byte| !in_word(byte)).unwrap_or(rest.len());
        let (word, after) = rest.split_at(size);
        Self { text, span: start..start + size, previous, parts: [before, word, after] }
    }

    fn before(&self) -> &'a str {
        self.parts[0]
    }

    fn as_str(&self) -> &'a str {
        self.parts[1]
    }

    fn after(&self) -> &'a str {
        self.parts[2]
    }

    /// Where `rest`, which is an end of the text, starts.
    fn offset_of(&self, rest: &str) -> usize {
        self.text.len() - rest.len()
    }
}

fn without_blanks(text: &str) -> &str {
    &text[text.bytes().position(|byte| !matches!(byte, b' ' | b'\t')).unwrap_or(text.len())..]
}

/// The value that `word` names: `NAME=x`, `"name": "x"`, `--name x`, `set name x`, `PASSWORD 'x'`.
fn named(word: &Word<'_>) -> Option<Found> {
    let after = word.after();
    let closers = match after.as_bytes() {
        [b'\\', b'"', b']', ..] => 3,
        [b'\\', b'"', ..] | [b'"' | b'\'', b']', ..] => 2,
        [b'"' | b'\'' | b']', ..] => 1,
        [b' ' | b'\t' | b'=' | b':' | b'>', ..] => 0,
        _ => return None,
    };
    let rest = without_blanks(&after[closers..]);
    // `name: DB_PASSWORD` and then `value: x`, as Kubernetes has it.
    let is_value = matches!(word.as_str(), "value" | "Value" | "ParameterValue");
    let label = if is_value { word.previous } else { word.as_str() };
    let (name, value) = match rest.as_bytes() {
        [b'=', b'=', ..] | [b':', b':' | b'/', ..] => return None,
        [b'=', b'>', ..] | [b':', b'=' | b'-', ..] => (Name::of(label)?, &rest[2..]),
        // In a shell, `NAME= word` gives the name no value.
        [b'=', b' ', ..] if rest.len() == after.len() => return None,
        [b'=', ..] => (Name::of(label)?, &rest[1..]),
        [b':', ..] => (Name::of(label)?, values::after_type(&rest[1..])),
        [b'>', ..] if word.before().ends_with('<') => (Name::of(word.as_str())?, &rest[1..]),
        [b'-', ..] => return None,
        _ if after.starts_with(' ') => Name::before_a_space(word, rest)?,
        _ => return None,
    };
    let start = word.offset_of(without_blanks(value));
    let span = match name {
        Name::Authorization | Name::Cookie => values::of_header(word, start, name)?,
        Name::Spoken => values::in_prose(word.text, start)?,
        _ => values::of_yaml(word, start, name)
            .or_else(|| values::within_quotes(word, start))
            .or_else(|| values::of_line(word, start))
            .or_else(|| values::at(word.text, start))?,
    };
    name.accepts(&word.text[span.clone()]).then_some(Found { span, kind: name.kind() })
}
