//! The phrases under `contacts` and `publishes`, such as `submodule add REMOTE`.
//!
//! `docs/programs.md` explains their words.

use serde::Deserialize;
use serde_json::Value;

use crate::meaning::Meaning;

/// One word of a phrase. Its texts list choices, parted by `|`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term<'a> {
    /// `push`: the next operand.
    Operand(&'a str),
    /// `[GET|POST]`: the next operand, if it is one of these in any letter case.
    Optional(&'a str),
    /// `...`: any number of operands.
    Skip,
    /// `$`: no further operand.
    End,
    /// `ADDRESS`: the next operand, which names a host in this notation.
    Address(Meaning),
    /// `--push`: an option that is given.
    With(&'a str),
    /// `!--listen`: an option that is not.
    Without(&'a str),
    /// `--tag=IMAGE`: an option's values, which name hosts.
    AddressInOption(&'a str, Meaning),
    /// `$PGHOST=HOST`: a variable of the environment that the call sets.
    AddressInVariable(&'a str, Meaning),
}

impl<'a> Term<'a> {
    pub fn all_in(phrase: &'a str) -> impl Iterator<Item = Self> + Clone {
        phrase.split_ascii_whitespace().map(Self::of)
    }

    fn of(word: &'a str) -> Self {
        let assignment = word.starts_with(['$', '-']).then(|| word.rsplit_once('=')).flatten();
        let holding = assignment.and_then(|(names, it)| Some((names, notation(it)?)));
        match (word.as_bytes(), holding) {
            (b"...", _) => Self::Skip,
            (b"$", _) => Self::End,
            ([b'!', b'-', ..], _) => Self::Without(&word[1..]),
            ([b'[', .., b']'], _) => Self::Optional(&word[1..word.len() - 1]),
            ([b'$', ..], Some((names, notation))) => Self::AddressInVariable(&names[1..], notation),
            ([b'-', ..], Some((names, notation))) => Self::AddressInOption(names, notation),
            ([b'-', ..], None) => Self::With(word),
            _ => notation(word).map_or(Self::Operand(word), Self::Address),
        }
    }

    fn names_hosts(self) -> bool {
        matches!(self, Self::Address(_) | Self::AddressInOption(..) | Self::AddressInVariable(..))
    }
}

/// The notation that a word in capitals stands for.
fn notation(word: &str) -> Option<Meaning> {
    let is_in_capitals = word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'-');
    let word = is_in_capitals.then(|| Value::from(word.to_ascii_lowercase()))?;
    Meaning::deserialize(word).ok().filter(|meaning| Meaning::NOTATIONS.contains(meaning))
}

/// Says what is wrong with a phrase, which must name hosts or must not.
pub(crate) fn check(phrase: &str, must_name_hosts: bool) -> Result<(), String> {
    let terms = Term::all_in(phrase);
    let fault = match terms.clone().any(Term::names_hosts) {
        _ if terms.clone().next().is_none() => "is empty: write `...` for every use",
        _ if terms.filter(|term| *term == Term::Skip).count() > 1 => "may have `...` only once",
        false if must_name_hosts => "names no host: it needs a word such as ADDRESS, HOST or URL",
        true if !must_name_hosts => "names a host, which belongs under `contacts`",
        _ => return Ok(()),
    };
    Err(format!("`{phrase}` {fault}"))
}
