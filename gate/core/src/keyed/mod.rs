//! Totals and rates that are kept for each key, such as a customer, apart from any session.
//!
//! A rate is a total to which each call adds one.

mod window;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use window::Window;

use crate::{Answer, Facts, NoAnswer, Question, Time};

/// What a rule read of a total. The subject names the total and never the key, which may be a secret.
pub struct KeyedTotal;

impl Question for KeyedTotal {
    const NAME: &'static str = "keyed";
    type Answer = f64;
}

/// The sum under one key, from which a [`KeyedTotal`] is derived. It is never recorded.
#[derive(Clone, Copy, Debug)]
pub struct Lookup<'a> {
    pub key: &'a str,
    /// The length of the total's window.
    pub seconds: u32,
}

impl Question for Lookup<'_> {
    const NAME: &'static str = "keyed.lookup";
    type Answer = f64;
}

impl<'a> Lookup<'a> {
    /// The lookup that a question is, if it is one.
    pub fn asked_by(name: &str, subject: &'a str) -> Option<Self> {
        let (key, seconds) = subject.split_once(' ').filter(|_| name == Self::NAME)?;
        Some(Self { key, seconds: seconds.parse().ok()? })
    }

    /// The answer from `window`, which is unknown while a call that was lost at `lost_at` could count.
    pub(crate) fn answer(self, window: &Window, lost_at: Option<Time>, now: Time) -> Answer<Value> {
        match lost_at.is_some_and(|lost| end_of(lost, self.seconds) > now.timestamp_micros()) {
            true => Err(NoAnswer::unknown(Self::NAME, "")),
            false => Self::reply(Ok(window.sum(now))),
        }
    }
}

/// Names one key of the total called `name`. It is no secret from someone who can guess the parts,
/// so the gate stores only a pseudonym of it.
pub fn key_of(name: &str, parts: &[String]) -> String {
    let exact = serde_json::json!([name, parts]).to_string();
    blake3::hash(exact.as_bytes()).to_hex()[..32].to_owned()
}

/// Reads totals for one decision.
#[derive(Default)]
pub struct Reader {
    /// The keys under which each total has been read.
    keys: BTreeMap<String, Vec<String>>,
}

impl Reader {
    /// The sum of the earlier calls. A second key of one total is recorded as `NAME#2`.
    pub fn read(&mut self, facts: &mut dyn Facts, name: &str, lookup: Lookup<'_>) -> Answer<f64> {
        let keys = self.keys.entry(name.to_owned()).or_default();
        let index = keys.iter().position(|key| key == lookup.key).unwrap_or_else(|| {
            keys.push(lookup.key.to_owned());
            keys.len() - 1
        });
        let subject = if index == 0 { name.to_owned() } else { format!("{name}#{}", index + 1) };
        let mut look_up = |facts: &mut dyn Facts| {
            facts.answer(Lookup::NAME, &format!("{} {}", lookup.key, lookup.seconds))
        };
        match facts.derive(KeyedTotal::NAME, &subject, &mut look_up) {
            Err(NoAnswer::Unknown(_)) => Err(NoAnswer::unknown(KeyedTotal::NAME, &subject)),
            found => KeyedTotal::ask(&mut |_: &str, _: &str| found.clone(), &subject),
        }
    }
}

/// What one call adds to one total under one key. This is stored, so a field may only be added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Share {
    pub name: String,
    /// From [`key_of`] in a fresh decision, and a pseudonym of that in a receipt.
    pub key: String,
    pub amount: f64,
    /// For how long it counts.
    pub seconds: u32,
    /// Whether it is given back if the call is reported as failed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub returnable: bool,
}

impl Share {
    /// The share of a call that is made at `at`.
    pub fn charged(&self, at: Time) -> Movement {
        let (key, amount, seconds) = (self.key.clone(), self.amount, self.seconds);
        Movement { key, amount, end: end_of(at, seconds), seconds }
    }
}

/// A change to the sum under one key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Movement {
    pub key: String,
    pub amount: f64,
    /// When it stops counting, in microseconds since the epoch.
    end: i64,
    seconds: u32,
}

impl Movement {
    pub(crate) fn start_at(&mut self, start: Time) {
        self.end = end_of(start, self.seconds);
    }

    /// The movement that cancels this one.
    #[must_use]
    pub fn undone(&self) -> Self {
        Self { amount: -self.amount, ..self.clone() }
    }
}

/// The sums under many keys, all in memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    pub windows: BTreeMap<String, Window>,
    /// The time of the latest call that may have counted, and whose key is no longer on record.
    pub lost_at: Option<Time>,
}

impl Totals {
    pub fn apply(&mut self, movements: &[Movement], now: Time) {
        for movement in movements {
            self.windows.entry(movement.key.clone()).or_default().apply(movement, now);
        }
    }
}

pub(crate) fn end_of(start: Time, seconds: u32) -> i64 {
    start.timestamp_micros().saturating_add(i64::from(seconds) * 1_000_000)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Recorder;

    #[test]
    fn a_receipt_holds_each_sum_that_was_read_and_no_key() {
        let mut live = |name: &str, subject: &str| match Lookup::asked_by(name, subject) {
            Some(Lookup { key: "ada", .. }) => Ok(json!(5.0)),
            Some(Lookup { key: "bo", .. }) => Ok(json!(7.0)),
            _ => Err(NoAnswer::unknown(name, subject)),
        };
        let read_all = |facts: &mut dyn Facts| {
            let mut reader = Reader::default();
            ["ada", "bo", "ada", "cy"]
                .map(|key| reader.read(facts, "refunded", Lookup { key, seconds: 60 }))
        };
        let mut recorder = Recorder::new(&mut live);
        let first = read_all(&mut recorder);
        let mut stored = recorder.finish();

        let unknown = Err(NoAnswer::Unknown("keyed:refunded#3".into()));
        assert_eq!(first, [Ok(5.0), Ok(7.0), Ok(5.0), unknown]);
        assert_eq!(json!(stored), json!({ "keyed:refunded": 5.0, "keyed:refunded#2": 7.0 }));
        assert_eq!(read_all(&mut stored), first);
    }
}
