//! What is wrong with a policy, where, and what to do about it.

use std::fmt;
use std::ops::Range;

use serde::Serialize;
use tallygate_core::text::{one_line, printable};

use crate::document::Span;

/// How much of a long line is shown on either side of a problem, in characters.
const CONTEXT: usize = 60;

/// Why a policy did not load.
#[derive(Clone, Debug)]
pub struct LoadError {
    pub(crate) problems: Vec<Problem>,
    pub(crate) suspends: bool,
}

#[doc(hidden)]
impl LoadError {
    pub(crate) fn of_snapshot(cause: impl fmt::Display) -> Self {
        let message = format!("it does not open: {cause}");
        let problem = Problem { path: "policy snapshot".into(), message, ..Problem::default() };
        Self { problems: vec![problem], suspends: false }
    }

    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// The first problem, on one line.
    pub fn summary(&self) -> String {
        self.problems.first().map(Problem::summary).unwrap_or_default()
    }

    /// Whether a layer says `status = "suspended"`, which holds however broken the rest is.
    pub fn suspends(&self) -> bool {
        self.suspends
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problems: Vec<String> = self.problems.iter().map(Problem::to_string).collect();
        f.write_str(&problems.join("\n\n"))
    }
}

impl std::error::Error for LoadError {}

/// One fault in a policy file. It prints as a compiler's message does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    pub severity: Severity,
    pub path: String,
    /// Counted from 1, or 0 if there is no text to point at.
    pub line: usize,
    /// In characters, counted from 1.
    pub column: usize,
    pub message: String,
    pub help: Option<String>,
    /// The line, and the marks that go under it.
    #[serde(skip)]
    excerpt: Option<(String, String)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// The file does not load.
    #[default]
    Error,
    /// It loads, but probably does not do what was meant.
    Warning,
}

impl Problem {
    pub(crate) fn summary(&self) -> String {
        let help = self.help.as_ref().map(|help| format!(" ({help})")).unwrap_or_default();
        one_line(&format!("{}: {}{help}", self.place(), self.message), 500)
    }

    fn place(&self) -> String {
        match self.line {
            0 => self.path.clone(),
            line => format!("{}:{line}:{}", self.path, self.column),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if self.severity == Severity::Error { "error" } else { "warning" };
        let gutter = " ".repeat(self.line.to_string().len());
        let mut text = format!("{label}: {}\n{gutter}--> {}", self.message, self.place());
        if let Some((line, marks)) = &self.excerpt {
            text += &format!("\n{gutter} |\n{} | {line}\n{gutter} | {marks}", self.line);
        }
        if let Some(help) = &self.help {
            text += &format!("\n{gutter} = help: {help}");
        }
        f.write_str(&printable(&text))
    }
}

/// A problem whose place is not yet a line and a column.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Flaw {
    pub(crate) severity: Severity,
    pub(crate) span: Span,
    /// Whether it keeps the file from being read at all.
    pub(crate) is_syntax: bool,
    /// The part of the string at `span` that is meant, in bytes of its value.
    within: Option<Range<usize>>,
    message: String,
    help: Option<String>,
}

impl Flaw {
    pub(crate) fn error(span: Span, message: impl Into<String>) -> Self {
        let (severity, message) = (Severity::Error, message.into());
        Self { severity, span, is_syntax: false, within: None, message, help: None }
    }

    pub(crate) fn syntax(span: Span, message: String) -> Self {
        Self { is_syntax: true, ..Self::error(span, message) }
    }

    pub(crate) fn warning(span: Span, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(span, message) }
    }

    pub(crate) fn within(self, part: Range<usize>) -> Self {
        Self { within: Some(part), ..self }
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn is_at(&self, other: &Self) -> bool {
        (self.span, &self.within) == (other.span, &other.within)
            && (self.within.is_some() || self.message == other.message)
    }

    pub(crate) fn on_rule(self, rule: &str) -> Self {
        Self { message: format!("{}, in this exception to `{rule}`", self.message), ..self }
    }

    /// Helps with the closest of the `known` words, or with all of them if they are few.
    pub(crate) fn suggest(self, word: &str, known: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut known: Vec<String> = known.into_iter().map(|k| k.as_ref().to_owned()).collect();
        known.sort();
        known.dedup();
        match closest(word, &known) {
            Some(meant) => self.help(format!("did you mean `{meant}`?")),
            None if (1..=20).contains(&known.len()) => {
                self.help(format!("expected one of: {}", known.join(", ")))
            }
            None => self,
        }
    }

    pub(crate) fn locate(self, path: &str, text: &str) -> Problem {
        let Self { severity, span, within, message, help, .. } = self;
        let problem = Problem { severity, path: path.into(), message, help, ..Problem::default() };
        let Some(raw) = text.get(span.start..span.end).filter(|_| !text.is_empty()) else {
            return problem;
        };
        let part =
            within.map_or(0..raw.len(), |p| written_at(raw, p.start)..written_at(raw, p.end));
        let (before, after) = text.split_at(span.start + part.start);
        let lead: Vec<char> = before.rsplit('\n').next().unwrap_or_default().chars().collect();
        let rest = after.lines().next().unwrap_or_default();
        let marked = rest.get(..part.len()).unwrap_or(rest).chars().count().clamp(1, CONTEXT);
        let shown = &lead[lead.len().saturating_sub(CONTEXT)..];
        let line: String = shown.iter().copied().chain(rest.chars().take(2 * CONTEXT)).collect();
        let marks = " ".repeat(shown.len()) + &"^".repeat(marked);
        // The line may hold one of the service's keys.
        let whole = (String::from_iter(&lead) + rest).to_lowercase();
        let holds_key = ["_key", "-key", "apikey", "approverkey"].iter().any(|n| whole.contains(n));
        let excerpt = (!holds_key).then(|| (line.replace('\t', " "), marks));
        let line = before.matches('\n').count() + 1;
        Problem { line, column: lead.len() + 1, excerpt, ..problem }
    }
}

/// The word that `word` is most likely a slip for.
pub(crate) fn closest<'k>(word: &str, known: &'k [impl AsRef<str>]) -> Option<&'k str> {
    let word: String = word.to_lowercase().chars().take(100).collect();
    let scored = known.iter().map(|known| {
        (strsim::damerau_levenshtein(&word, &known.as_ref().to_lowercase()), known.as_ref())
    });
    scored.min().filter(|(distance, _)| *distance <= word.len().div_ceil(3)).map(|(_, known)| known)
}

/// Where byte `offset` of a TOML string's value stands in the string as it was written.
fn written_at(raw: &str, offset: usize) -> usize {
    let opening = ["'''\n", "\"\"\"\n", "'''", "\"\"\"", "'", "\""];
    let mut at = opening.iter().find(|quote| raw.starts_with(**quote)).map_or(0, |q| q.len());
    let mut seen = 0;
    while let Some(next) = raw[at..].chars().next().filter(|_| seen < offset) {
        let (written, meant) = match next {
            '\\' if raw.starts_with('"') => escape_lengths(&raw[at + 1..]),
            _ => (next.len_utf8(), next.len_utf8()),
        };
        (at, seen) = (raw.ceil_char_boundary(at + written), seen + meant);
    }
    at
}

/// How many bytes an escape takes as written and in the value, given what follows its backslash.
fn escape_lengths(rest: &str) -> (usize, usize) {
    let digits = match rest.chars().next() {
        Some('x') => 2,
        Some('u') => 4,
        Some('U') => 8,
        Some(' ' | '\t' | '\n') => return (1 + rest.len() - rest.trim_start().len(), 0),
        _ => return (2, 1),
    };
    let code = rest.get(1..=digits).and_then(|hex| u32::from_str_radix(hex, 16).ok());
    (2 + digits, code.and_then(char::from_u32).map_or(1, char::len_utf8))
}
