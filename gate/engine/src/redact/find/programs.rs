//! Secrets that only the program gives away: in one of its options, or piped in.
//!
//! The text need not be a command line. It may be a script, a setting or a message that holds one, so
//! any word that names a program is taken for the start of a command.

use std::ops::Range;

use tallygate_catalogue::{BUILT_IN, Catalogue, Input, Meaning, Program};

use super::{Found, Kind, Word, values};

/// How many bytes may be read as arguments in one text. Names that stand in each other's arguments
/// would otherwise take quadratic time.
const MOST_READ: usize = 4 << 20;
/// How far the arguments of each program are read after that.
const LEAST_REACH: usize = 256;

pub(super) struct Commands<'a> {
    text: &'a str,
    taught: &'a [Catalogue<'a>],
    /// Up to here, every name has been looked up or has no options after it.
    examined: usize,
    bytes_left: usize,
    /// Where the text of an `echo` starts, in this command and in the one before.
    echo: Option<usize>,
    earlier_echo: Option<usize>,
}

impl<'a> Commands<'a> {
    pub(super) fn new(text: &'a str, taught: &'a [Catalogue<'a>]) -> Self {
        Self { text, taught, examined: 0, bytes_left: MOST_READ, echo: None, earlier_echo: None }
    }

    pub(super) fn end_at(&mut self, at: usize) {
        (self.examined, self.earlier_echo) = (self.examined.max(at), self.echo.take());
    }

    pub(super) fn take_in(&mut self, word: &Word<'_>, found: &mut Vec<Found>) {
        if matches!(word.as_str(), "echo" | "printf") {
            let text = word.after().trim_start_matches(' ');
            let text = match text.split_once(' ') {
                Some((first, rest)) if first == "-n" || first.contains("%s") => rest,
                _ => text,
            };
            self.echo = Some(word.offset_of(text));
        }
        // Most text has neither options nor a pipe, and so is spared the lookups.
        if word.as_str().starts_with('-') || self.earlier_echo.is_some() {
            self.examine_names_before(word.span.end, found);
        }
    }

    fn examine_names_before(&mut self, end: usize, found: &mut Vec<Found>) {
        let parts = |c: char| c.is_ascii_whitespace() || "\"'`()[]{}<>,:;|&=/\\".contains(c);
        while let Some(skipped) =
            self.text.get(self.examined..end).and_then(|it| it.find(|c| !parts(c)))
        {
            let rest = &self.text[self.examined + skipped..];
            let name = rest.split(parts).next().unwrap_or(rest);
            self.examined += skipped + name.len();
            if name.starts_with('-') || rest[name.len()..].starts_with('/') {
                continue;
            }
            for &catalogue in [BUILT_IN].iter().chain(self.taught) {
                let named =
                    catalogue.find(name.trim_end_matches(".exe")).map(|(_, program)| program);
                let programs = named.into_iter().chain(catalogue.get(&["* ", name].concat()));
                for program in programs.filter(|program| program.takes_secrets) {
                    let spans = self.secrets_of(catalogue, program).into_iter();
                    let literal = spans.filter(|span| values::is_literal(&self.text[span.clone()]));
                    found.extend(literal.map(|span| Found { span, kind: Kind::Password }));
                }
            }
        }
    }

    /// The secrets in the arguments that follow the name which was examined last.
    fn secrets_of(&mut self, catalogue: Catalogue, mut program: Program) -> Vec<Range<usize>> {
        let text = self.text;
        let reach = text.floor_char_boundary(self.examined + self.bytes_left.max(LEAST_REACH));
        let (words, read) = values::arguments(&text[self.examined..reach]);
        self.bytes_left = self.bytes_left.saturating_sub(read);
        // The value of an option that the entry lacks must not end the search.
        program.options_first &= program.has_subcommands || program.starts.is_some();

        let mut spans = Vec::new();
        for level in catalogue.levels(program, &words) {
            let given =
                |meaning| level.args.values_of(meaning).filter_map(|it| values::span_of(text, it));
            spans.extend(given(Meaning::Secret));
            spans.extend(given(Meaning::UserAndSecret).filter_map(|span| after_user(text, span)));
            spans.extend(given(Meaning::Cookies).filter(|span| text[span.clone()].contains('=')));
            let by_option = level.args.has_any(Meaning::SecretOnInput).then_some(Input::Secret);
            spans.extend(level.program.input.or(by_option).and_then(|input| {
                let span = self.piped_in().or_else(|| here_string(text, &words))?;
                if input == Input::UserAndSecret { after_user(text, span) } else { Some(span) }
            }));
        }
        spans
    }

    fn piped_in(&self) -> Option<Range<usize>> {
        let span = values::at(self.text, self.earlier_echo?)?;
        self.text[span.end..].trim_start_matches(['"', '\'', ' ']).starts_with('|').then_some(span)
    }
}

fn here_string(text: &str, words: &[&str]) -> Option<Range<usize>> {
    let at = words.iter().position(|word| word.starts_with("<<<"))?;
    let attached = Some(&words[at][3..]).filter(|value| !value.is_empty());
    values::span_of(text, attached.or(words.get(at + 1).copied())?)
}

fn after_user(text: &str, span: Range<usize>) -> Option<Range<usize>> {
    let password = span.start + text[span.clone()].find(':')? + 1;
    if password == span.end {
        let opens =
            text[password..].starts_with(['"', '\'']) && !text[..span.start].ends_with(['"', '\'']);
        if opens { values::at(text, password) } else { Some(span.start..password - 1) }
    } else {
        Some(password..span.end)
    }
}
