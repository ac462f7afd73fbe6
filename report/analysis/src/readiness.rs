//! Whether a rule has been watched long enough, and was quiet enough, to be enforced.

use serde::Serialize;
use tallygate_view::page::{Tone, counted};

use crate::summary::per_100;

/// What a rule must show to be called ready.
#[derive(Clone, Copy, Debug, Serialize, clap::Args)]
#[command(next_help_heading = "Readiness", about = None, long_about = None)]
pub(crate) struct Thresholds {
    /// Days with calls that a rule must have been observed on
    #[arg(long, value_name = "DAYS", default_value_t = 5)]
    min_days: u64,
    /// Calls that a rule must have been observed on
    #[arg(long, value_name = "CALLS", default_value_t = 500)]
    min_calls: u64,
    /// Hits per 100 calls above which a rule is too noisy
    #[arg(long, value_name = "RATE", default_value_t = 0.5, value_parser = rate)]
    max_rate: f64,
    /// People affected above which a rule is too noisy [default: no limit]
    #[arg(long, value_name = "PEOPLE")]
    max_people: Option<u64>,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.trim().parse().ok().filter(|rate| (0.0..=100.0).contains(rate));
    rate.ok_or("expected a number from 0 to 100, such as 0.5")
}

/// What was seen of one rule.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct Observed {
    pub(crate) days: u64,
    pub(crate) calls: u64,
    pub(crate) hits: u64,
    /// Imported calls that the rule may have hit, depending on the work tree of the time.
    pub(crate) possible_hits: u64,
    pub(crate) people: u64,
    /// The logs whose latest policy observes it.
    pub(crate) observing_logs: u64,
    pub(crate) enforcing_logs: u64,
    /// The logs whose latest policy has it switched off.
    pub(crate) disabled_logs: u64,
}

#[derive(Debug, Serialize)]
pub(crate) struct Readiness {
    pub(crate) rule: String,
    pub(crate) description: String,
    pub(crate) status: Status,
    #[serde(flatten)]
    pub(crate) observed: Observed,
    pub(crate) hits_per_100: f64,
    /// The command that enforces it.
    pub(crate) promote: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Status {
    Ready,
    TooNoisy,
    TooEarly,
    /// The rule is too noisy only if the unknowns of imported history turned out badly.
    Unknown,
    Enforced,
    Off,
}

impl Status {
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::TooNoisy => "too noisy",
            Self::TooEarly => "too early",
            Self::Unknown => "unknown",
            Self::Enforced => "enforced",
            Self::Off => "off",
        }
    }

    pub(crate) fn tone(self) -> Tone {
        match self {
            Self::Ready => Tone::Good,
            Self::TooNoisy => Tone::Warn,
            _ => Tone::Plain,
        }
    }
}

impl Thresholds {
    pub(crate) fn judge(&self, rule: &str, description: String, observed: Observed) -> Readiness {
        Readiness {
            rule: rule.to_owned(),
            description,
            status: self.status(&observed),
            observed,
            hits_per_100: per_100(observed.hits, observed.calls),
            promote: format!("tallygate mode enforce {}", shell_word(rule)),
        }
    }

    fn status(&self, seen: &Observed) -> Status {
        let too_many = |hits| per_100(hits, seen.calls) > self.max_rate;
        if seen.observing_logs == 0 && seen.enforcing_logs > 0 {
            Status::Enforced
        } else if seen.observing_logs == 0 && seen.disabled_logs > 0 {
            Status::Off
        } else if seen.days < self.min_days || seen.calls < self.min_calls {
            Status::TooEarly
        } else if too_many(seen.hits) || self.max_people.is_some_and(|most| seen.people > most) {
            Status::TooNoisy
        } else if too_many(seen.hits + seen.possible_hits) {
            Status::Unknown
        } else {
            Status::Ready
        }
    }

    pub(crate) fn describe(&self) -> String {
        let people = self.max_people.map(|most| format!(" and {}", counted(most, "person")));
        format!(
            "Ready: observed on {} and {}, at most {} hits per 100 calls{}.",
            counted(self.min_days, "day"),
            counted(self.min_calls, "call"),
            self.max_rate,
            people.unwrap_or_default(),
        )
    }
}

/// People paste the command, and a rule's id may come from a stranger's project policy.
fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USUAL: Thresholds =
        Thresholds { min_days: 5, min_calls: 1000, max_rate: 0.5, max_people: Some(3) };

    fn status(change: impl FnOnce(&mut Observed)) -> Status {
        let mut seen = Observed { days: 5, calls: 1000, hits: 5, people: 3, ..Observed::default() };
        change(&mut seen);
        USUAL.status(&seen)
    }

    #[test]
    fn a_rule_is_ready_at_each_threshold_and_not_past_it() {
        assert_eq!(status(|_| ()), Status::Ready);
        assert_eq!(status(|seen| seen.days = 4), Status::TooEarly);
        assert_eq!(status(|seen| seen.calls = 999), Status::TooEarly);
        assert_eq!(status(|seen| seen.hits = 6), Status::TooNoisy);
        assert_eq!(status(|seen| seen.people = 4), Status::TooNoisy);
        assert_eq!(status(|seen| seen.possible_hits = 1), Status::Unknown);
    }

    #[test]
    fn a_rule_counts_as_enforced_only_when_no_log_still_observes_it() {
        assert_eq!(status(|seen| seen.enforcing_logs = 2), Status::Enforced);
        assert_eq!(status(|s| (s.enforcing_logs, s.observing_logs) = (2, 1)), Status::Ready);
    }

    #[test]
    fn an_odd_rule_id_is_one_word_to_a_shell() {
        assert_eq!(shell_word("it's; odd"), r"'it'\''s; odd'");
    }
}
