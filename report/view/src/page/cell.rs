//! One value in a table, and how numbers are written.

use tallygate_core::text::one_line;
use tallygate_core::{Time, Verdict};

/// Every format cuts a value to this many characters.
const LONGEST: usize = 400;

/// One value in a table. Its text is on one line and holds no control codes.
#[derive(Clone, Debug)]
pub struct Cell {
    pub value: Value,
    pub tone: Tone,
}

#[derive(Clone, Debug)]
pub enum Value {
    Text(String),
    Name(String),
    Code(String),
    Path(String),
    Count(u64),
    Rate(f64),
}

tallygate_core::words! {
    /// What a colour says, where there is colour.
    #[derive(Default)]
    pub enum Tone {
        #[default]
        Plain => "plain",
        Good => "good",
        Warn => "warn",
        Bad => "bad",
    }
}

impl Cell {
    /// Ordinary words, which are cut after code and before names.
    pub fn text(text: &str) -> Self {
        Self::of(Value::Text(one_line(text, LONGEST)))
    }

    /// An id, such as a rule's. It is the last thing to be cut.
    pub fn name(text: &str) -> Self {
        Self::of(Value::Name(one_line(text, LONGEST)))
    }

    /// A command or the like. It is the first thing to be cut.
    pub fn code(text: &str) -> Self {
        Self::of(Value::Code(one_line(text, LONGEST)))
    }

    /// A path, which loses its start when it is cut.
    pub fn path(text: &str) -> Self {
        Self::of(Value::Path(one_line(text, LONGEST)))
    }

    pub fn count(number: u64) -> Self {
        Self::of(Value::Count(number))
    }

    /// A rate or a percentage.
    pub fn rate(number: f64) -> Self {
        Self::of(Value::Rate(number))
    }

    /// A moment in UTC, to the minute.
    pub fn time(at: Time) -> Self {
        Self::name(&format!("{:.16}", at.naive_utc().to_string()))
    }

    pub fn verdict(verdict: Verdict) -> Self {
        Self::name(verdict.as_str()).toned(match verdict {
            Verdict::Allow => Tone::Good,
            Verdict::Escalate => Tone::Warn,
            Verdict::Block => Tone::Bad,
        })
    }

    pub fn blank() -> Self {
        Self::of(Value::Text(String::new()))
    }

    #[must_use]
    pub fn toned(self, tone: Tone) -> Self {
        Self { tone, ..self }
    }

    fn of(value: Value) -> Self {
        Self { value, tone: Tone::Plain }
    }

    pub(super) fn is_number(&self) -> bool {
        matches!(self.value, Value::Count(_) | Value::Rate(_))
    }

    /// The value as a person reads it.
    pub fn shown(&self) -> String {
        match &self.value {
            Value::Text(text) | Value::Name(text) | Value::Code(text) | Value::Path(text) => {
                text.clone()
            }
            Value::Count(number) => count(*number),
            // A rare thing must not read as none at all.
            Value::Rate(rate) if *rate > 0.0 && *rate < 0.05 => "<0.1".to_owned(),
            Value::Rate(rate) => format!("{rate:.1}"),
        }
    }
}

/// `1234567` as `1,234,567`.
pub fn count(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", count(thousands), number % 1000),
    }
}

/// `1 call`, `2,000 calls`.
pub fn counted(number: u64, noun: &str) -> String {
    match (number, noun) {
        (1, _) => format!("1 {noun}"),
        (_, "person") => format!("{} people", count(number)),
        _ => format!("{} {noun}s", count(number)),
    }
}

/// `text` as one word of a command to paste. A rule's id may come from a stranger's project policy.
pub fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c)) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_rule_id_is_one_word_to_a_shell() {
        assert_eq!(shell_word("it's; odd"), r"'it'\''s; odd'");
    }

    #[test]
    fn numbers_are_grouped_and_a_small_rate_is_not_zero() {
        assert_eq!([0, 999, 1000, 1_020_003].map(count), ["0", "999", "1,000", "1,020,003"]);
        assert_eq!([0.0, 0.01, 2.46].map(|rate| Cell::rate(rate).shown()), ["0.0", "<0.1", "2.5"]);
    }
}
