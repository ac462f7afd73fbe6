//! What a session has done so far, and the questions that rules ask about it.
//!
//! The names of totals, marks and rates are the policy's, which keeps each layer's apart.

mod carried;
mod step;

use std::collections::{BTreeMap, BTreeSet};

pub use carried::Carried;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use step::SessionStep;

use crate::evidence::{Evidence, Held, Ledger};
use crate::{Answer, NoAnswer, Question, Time};

/// How many calls of each tool the session has made. It has no subject.
pub struct ToolCounts;

impl Question for ToolCounts {
    const NAME: &'static str = "session.tools";
    type Answer = BTreeMap<String, u64>;
}

/// The total that the subject names; 0 before anything is added.
pub struct Total;

impl Question for Total {
    const NAME: &'static str = "session.total";
    type Answer = f64;
}

/// Whether the mark that the subject names is set.
pub struct Mark;

impl Question for Mark {
    const NAME: &'static str = "session.mark";
    type Answer = bool;
}

/// How many calls count towards the rate that the subject names, at the time of this call.
pub struct Rate;

impl Question for Rate {
    const NAME: &'static str = "session.rate";
    type Answer = u64;
}

/// What one call adds to its session, besides being counted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Advance {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub totals: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub marks: BTreeSet<String>,
    /// Each rate that the call counts towards, with the seconds for which it does.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rates: BTreeMap<String, u32>,
    /// The evidence that a call's result showed. A call that has not yet run has none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
}

impl Advance {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The calls of a session that were not stopped. Its size does not grow with their number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SessionState {
    ran: Tally,
    /// Calls that wait for a person, by call id.
    waiting: Vec<(String, Tally)>,
    ledger: Ledger,
    lost: Lost,
}

/// What is unknown of a session because some of its receipts cannot be read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lost {
    #[default]
    Nothing,
    ToolCounts,
    /// The totals, marks and rates are unknown too. Lost evidence counts as absent, which is safe.
    Everything,
}

impl SessionState {
    /// Whether the question called `name` is about a session.
    pub fn covers(name: &str) -> bool {
        name.starts_with("session.")
    }

    /// Counts a call that runs.
    pub fn advance(&mut self, tool: &str, advance: &Advance, at: Time) {
        self.ran.forget_lapsed(at);
        self.ran.absorb(Tally::of(tool, advance, at));
    }

    /// Holds the share of a call that waits for a person.
    fn reserve(&mut self, call_id: &str, tool: &str, advance: &Advance, at: Time) {
        // A call that fires again under its id has one share, but calls without an id cannot be told apart.
        self.waiting.retain(|(id, _)| id.is_empty() || id != call_id);
        self.waiting.push((call_id.to_owned(), Tally::of(tool, advance, at)));
    }

    /// Makes a reservation final because its call ran.
    fn commit(&mut self, call_id: &str) {
        if let Some(index) = self.waiting.iter().position(|(id, _)| id == call_id) {
            self.ran.absorb(self.waiting.remove(index).1);
        }
    }

    /// Drops every reservation: those calls were refused.
    fn release(&mut self) {
        self.waiting.clear();
    }

    pub fn lose(&mut self, lost: Lost) {
        self.lost = self.lost.max(lost);
    }

    pub fn lost(&self) -> Lost {
        self.lost
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn has_reservations(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Answers a question about the session for a call made at `now`.
    pub fn answer(&self, name: &str, subject: &str, now: Time) -> Answer<Value> {
        let waiting = || self.waiting.iter().map(|(_, tally)| tally);
        let all = || waiting().chain([&self.ran]);
        match name {
            ToolCounts::NAME if self.lost > Lost::Nothing => Err(NoAnswer::unknown(name, subject)),
            Total::NAME | Mark::NAME | Rate::NAME if self.lost == Lost::Everything => {
                Err(NoAnswer::unknown(name, subject))
            }
            ToolCounts::NAME => {
                let mut counts = BTreeMap::new();
                for (tool, count) in all().flat_map(|tally| &tally.tools) {
                    *counts.entry(tool.clone()).or_default() += count;
                }
                ToolCounts::reply(Ok(counts))
            }
            Total::NAME => {
                let share = |tally: &Tally| tally.totals.get(subject).copied().unwrap_or(0.0);
                // A refund that may yet be refused frees nothing.
                let reserved = waiting().map(|tally| share(tally).max(0.0));
                Total::reply(Ok(reserved.fold(share(&self.ran), add)))
            }
            Mark::NAME if self.ran.marks.contains(subject) => Mark::reply(Ok(true)),
            // A mark may forbid or permit, so one that only a waiting call would set is unknown.
            Mark::NAME if !waiting().any(|tally| tally.marks.contains(subject)) => {
                Mark::reply(Ok(false))
            }
            Rate::NAME => {
                let ends = all().filter_map(|tally| tally.rates.get(subject)).flatten();
                Rate::reply(Ok(ends.filter(|end| **end > now.timestamp_micros()).count() as u64))
            }
            Held::NAME => {
                let held = self.ledger.current(now).filter(|noted| noted.layer == subject);
                Held::reply(Ok(held.map(|noted| noted.key.to_owned()).collect()))
            }
            _ => Err(NoAnswer::unknown(name, subject)),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Tally {
    tools: BTreeMap<String, u64>,
    totals: BTreeMap<String, f64>,
    marks: BTreeSet<String>,
    /// When each call stops counting, in microseconds since the epoch.
    rates: BTreeMap<String, Vec<i64>>,
}

impl Tally {
    fn of(tool: &str, advance: &Advance, at: Time) -> Self {
        let end = |seconds: u32| at.timestamp_micros() + i64::from(seconds) * 1_000_000;
        let rates = advance.rates.iter().map(|(name, window)| (name.clone(), vec![end(*window)]));
        Self {
            tools: BTreeMap::from([(tool.to_owned(), 1)]),
            totals: advance.totals.clone(),
            marks: advance.marks.clone(),
            rates: rates.collect(),
        }
    }

    fn absorb(&mut self, other: Self) {
        for (tool, count) in other.tools {
            *self.tools.entry(tool).or_default() += count;
        }
        for (name, amount) in other.totals {
            let total = self.totals.entry(name).or_default();
            *total = add(*total, amount);
        }
        self.marks.extend(other.marks);
        for (name, ends) in other.rates {
            self.rates.entry(name).or_default().extend(ends);
        }
    }

    fn forget_lapsed(&mut self, now: Time) {
        for ends in self.rates.values_mut() {
            ends.retain(|end| *end > now.timestamp_micros());
        }
    }
}

/// Adds to nine decimals, so that cents sum exactly, and stays finite, so that JSON can hold it.
fn add(total: f64, amount: f64) -> f64 {
    let sum = (total + amount).clamp(f64::MIN, f64::MAX);
    if sum.abs() < 1e6 { (sum * 1e9).round() / 1e9 } else { sum }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(second: i64) -> Time {
        Time::from_timestamp(second, 0).unwrap()
    }

    fn spending(amount: f64) -> Advance {
        Advance { totals: [("spend".into(), amount)].into(), ..Advance::default() }
    }

    fn spent(state: &SessionState) -> Value {
        state.answer(Total::NAME, "spend", at(0)).unwrap()
    }

    #[test]
    fn cents_sum_exactly() {
        let mut state = SessionState::default();
        state.advance("pay", &spending(0.1), at(0));
        state.advance("pay", &spending(0.2), at(0));
        assert_eq!(spent(&state), json!(0.3));
    }

    #[test]
    fn a_waiting_call_holds_its_share_until_it_is_committed_or_released() {
        let mut state = SessionState::default();
        state.reserve("a", "pay", &spending(30.0), at(0));
        state.reserve("b", "pay", &spending(5.0), at(0));
        state.reserve("refund", "pay", &spending(-20.0), at(0));
        assert_eq!(spent(&state), json!(35.0));

        state.commit("a");
        state.release();
        assert_eq!(spent(&state), json!(30.0));
        assert_eq!(state.answer(ToolCounts::NAME, "", at(0)), Ok(json!({ "pay": 1 })));
    }

    #[test]
    fn a_mark_is_unknown_while_its_call_waits() {
        let marking = Advance { marks: ["seen".into()].into(), ..Advance::default() };
        let mut state = SessionState::default();
        assert_eq!(state.answer(Mark::NAME, "seen", at(0)), Ok(json!(false)));
        state.reserve("a", "Read", &marking, at(0));
        assert!(matches!(state.answer(Mark::NAME, "seen", at(0)), Err(NoAnswer::Unknown(_))));
        state.commit("a");
        assert_eq!(state.answer(Mark::NAME, "seen", at(0)), Ok(json!(true)));
    }

    #[test]
    fn a_call_counts_towards_a_rate_only_within_its_window() {
        let counted = Advance { rates: [("mail".into(), 60)].into(), ..Advance::default() };
        let mut state = SessionState::default();
        state.advance("send", &counted, at(0));
        state.advance("send", &counted, at(30));
        let rate = |second| state.answer(Rate::NAME, "mail", at(second)).unwrap();
        assert_eq!([rate(59), rate(60), rate(90)], [json!(2), json!(1), json!(0)]);
    }
}
