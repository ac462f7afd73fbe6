//! Whether a rule has been watched long enough, and was quiet enough, to be enforced.

use serde::Serialize;
use tallygate_view::page::{Cell, Tone, count, counted, shell_word};

use crate::summary::per_100;

/// Fewer hits than this say nothing about whom a rule falls on.
const ENOUGH_TO_COMPARE: u64 = 5;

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
    /// Hits in a week for any one person above which a rule is too noisy
    #[arg(long, value_name = "HITS", default_value_t = 5)]
    max_per_week: u64,
    /// One person's share of a rule's hits above which it falls on that person
    #[arg(long, value_name = "PERCENT", default_value_t = 80.0, value_parser = rate)]
    max_share: f64,
}

fn rate(text: &str) -> Result<f64, &'static str> {
    let rate = text.trim().parse().ok().filter(|rate| (0.0..=100.0).contains(rate));
    rate.ok_or("expected a number from 0 to 100, such as 0.5")
}

/// What was seen of one rule.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Observed {
    pub(crate) days: u64,
    pub(crate) calls: u64,
    pub(crate) hits: u64,
    /// Imported calls that the rule may have hit, depending on the work tree of the time.
    pub(crate) possible_hits: u64,
    pub(crate) people: u64,
    /// The people who made any call, with a hit or not.
    pub(crate) people_observed: u64,
    /// The person with the most hits.
    pub(crate) most_hit: Option<Bearer>,
    /// The person with the most hits in a week.
    pub(crate) most_often_hit: Option<Bearer>,
    /// The logs whose latest policy observes it.
    pub(crate) observing_logs: u64,
    pub(crate) enforcing_logs: u64,
    /// The logs whose latest policy has it switched off.
    pub(crate) disabled_logs: u64,
}

/// One person's part of a rule's hits.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Bearer {
    pub(crate) person: String,
    pub(crate) hits: u64,
    pub(crate) per_week: f64,
}

#[derive(Debug, Serialize)]
pub(crate) struct Readiness {
    pub(crate) rule: String,
    pub(crate) description: String,
    pub(crate) status: Status,
    /// Why a rule that is too noisy, or falls on one person, has that status. Otherwise it is empty.
    pub(crate) because: String,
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
    /// Nearly all its hits are one person's.
    OnePerson,
    /// It may have hit imported calls that depend on the work tree.
    #[serde(rename = "unknown")]
    Undecided,
    /// It has objected to nothing, so nothing shows that its stops are right.
    NeverExercised,
    TooEarly,
    Enforced,
    Off,
}

impl Status {
    const ALL: [Self; 8] = [
        Self::Ready,
        Self::TooNoisy,
        Self::OnePerson,
        Self::Undecided,
        Self::NeverExercised,
        Self::TooEarly,
        Self::Enforced,
        Self::Off,
    ];

    /// How many of the rules have each status: `2 ready, 40 never exercised`.
    pub(crate) fn count_among<'a>(rules: impl Iterator<Item = &'a Readiness> + Clone) -> String {
        let parts = Self::ALL.into_iter().filter_map(|status| {
            let with_it = rules.clone().filter(|rule| rule.status == status).count();
            let on = if status == Self::OnePerson { "on " } else { "" };
            (with_it > 0).then(|| format!("{with_it} {on}{}", status.words()))
        });
        parts.collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::TooNoisy => "too noisy",
            Self::TooEarly => "too early",
            Self::OnePerson => "one person",
            Self::Undecided => "undecided",
            Self::NeverExercised => "never exercised",
            Self::Enforced => "enforced",
            Self::Off => "off",
        }
    }

    pub(crate) fn tone(self) -> Tone {
        match self {
            Self::Ready => Tone::Good,
            Self::TooNoisy | Self::OnePerson => Tone::Warn,
            _ => Tone::Plain,
        }
    }
}

impl Readiness {
    /// Whether it objected to a call, or may have.
    pub(crate) fn was_exercised(&self) -> bool {
        self.observed.hits + self.observed.possible_hits > 0
    }
}

impl Thresholds {
    pub(crate) fn judge(&self, rule: &str, description: String, observed: Observed) -> Readiness {
        let (status, because) = self.status(&observed);
        Readiness {
            rule: rule.to_owned(),
            description,
            status,
            because,
            hits_per_100: per_100(observed.hits, observed.calls),
            observed,
            promote: format!("tallygate mode enforce {}", shell_word(rule)),
        }
    }

    fn status(&self, seen: &Observed) -> (Status, String) {
        let status = if seen.observing_logs == 0 && seen.enforcing_logs > 0 {
            Status::Enforced
        } else if seen.observing_logs == 0 && seen.disabled_logs > 0 {
            Status::Off
        } else if seen.days < self.min_days || seen.calls < self.min_calls {
            Status::TooEarly
        } else if let Some(noise) = self.noise(seen) {
            let because: Vec<String> = [noise].into_iter().chain(self.imbalance(seen)).collect();
            return (Status::TooNoisy, because.join("; "));
        } else if let Some(because) = self.imbalance(seen) {
            return (Status::OnePerson, because);
        } else if seen.possible_hits > 0 {
            Status::Undecided
        } else if seen.hits == 0 {
            Status::NeverExercised
        } else {
            Status::Ready
        };
        (status, String::new())
    }

    /// The first limit on noise that the rule is over, in words.
    fn noise(&self, seen: &Observed) -> Option<String> {
        let rate = per_100(seen.hits, seen.calls);
        let often = seen.most_often_hit.as_ref();
        if let Some(it) = often.filter(|it| it.per_week > self.max_per_week as f64) {
            Some(format!("{} hits a week for {}", Cell::rate(it.per_week).shown(), it.person))
        } else if rate > self.max_rate {
            Some(format!("{} hits per 100 calls", Cell::rate(rate).shown()))
        } else {
            let is_too_many = self.max_people.is_some_and(|most| seen.people > most);
            is_too_many.then(|| format!("it affects {}", counted(seen.people, "person")))
        }
    }

    /// Whom the rule falls on, in words, if that is one person among several.
    fn imbalance(&self, seen: &Observed) -> Option<String> {
        let Bearer { person, hits, .. } = seen.most_hit.as_ref()?;
        let can_compare = seen.people_observed > 1 && seen.hits >= ENOUGH_TO_COMPARE;
        (can_compare && per_100(*hits, seen.hits) > self.max_share).then(|| {
            format!("{} of its {} fall on {person}", count(*hits), counted(seen.hits, "hit"))
        })
    }

    pub(crate) fn describe(&self) -> String {
        let people = self.max_people.map(|most| format!(" and {}", counted(most, "person")));
        format!(
            "Ready: observed on {} and {}, with a hit and nothing undecided. At most {} hits per \
             100 calls{}. For one person at most {} a week, and {}% of them.",
            counted(self.min_days, "day"),
            counted(self.min_calls, "call"),
            self.max_rate,
            people.unwrap_or_default(),
            self.max_per_week,
            self.max_share,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USUAL: Thresholds = Thresholds {
        min_days: 5,
        min_calls: 1000,
        max_rate: 0.5,
        max_people: Some(3),
        max_per_week: 5,
        max_share: 80.0,
    };

    fn ada(hits: u64, per_week: f64) -> Option<Bearer> {
        Some(Bearer { person: "ada".into(), hits, per_week })
    }

    fn status(change: impl FnOnce(&mut Observed)) -> Status {
        let mut seen = Observed { days: 5, calls: 1000, hits: 5, people: 3, ..Observed::default() };
        (seen.people_observed, seen.most_hit, seen.most_often_hit) = (9, ada(4, 5.0), ada(4, 5.0));
        change(&mut seen);
        USUAL.status(&seen).0
    }

    #[test]
    fn a_rule_is_ready_at_each_threshold_and_not_past_it() {
        assert_eq!(status(|_| ()), Status::Ready);
        assert_eq!(status(|seen| seen.days = 4), Status::TooEarly);
        assert_eq!(status(|seen| seen.calls = 999), Status::TooEarly);
        assert_eq!(status(|seen| seen.hits = 6), Status::TooNoisy);
        assert_eq!(status(|seen| seen.people = 4), Status::TooNoisy);
        assert_eq!(status(|seen| seen.most_often_hit = ada(4, 5.1)), Status::TooNoisy);
        assert_eq!(status(|seen| seen.most_hit = ada(5, 5.0)), Status::OnePerson);
        assert_eq!(status(|seen| seen.possible_hits = 1), Status::Undecided);
        assert_eq!(status(|seen| seen.hits = 0), Status::NeverExercised);
    }

    #[test]
    fn a_person_who_works_alone_or_has_a_few_hits_is_not_singled_out() {
        assert_eq!(status(|s| (s.people_observed, s.most_hit) = (1, ada(5, 5.0))), Status::Ready);
        assert_eq!(status(|seen| seen.hits = 4), Status::Ready);
    }

    #[test]
    fn a_rule_counts_as_enforced_only_when_no_log_still_observes_it() {
        assert_eq!(status(|seen| seen.enforcing_logs = 2), Status::Enforced);
        assert_eq!(status(|s| (s.enforcing_logs, s.observing_logs) = (2, 1)), Status::Ready);
    }
}
