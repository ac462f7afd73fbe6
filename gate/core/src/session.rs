//! What a session has done so far, and the questions that rules ask about it.
//!
//! The names of totals, marks and rates are the policy's, which keeps each layer's apart.

mod carried;
mod digests;
mod open;
mod permits;
mod step;
mod tally;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use carried::Carried;
pub use digests::{CallDigests, digest_of};
use open::OpenCall;
pub use open::{MAX_RUNNING, RETURN_SECONDS, Running, Seen};
pub use permits::Permits;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use step::SessionStep;
use tally::Tally;
pub(crate) use tally::add;

use crate::evidence::{Evidence, Held, Ledger};
use crate::keyed::{KeyedTotal, Share};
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
    /// What it adds to the totals and rates that are kept by key.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keyed: Vec<Share>,
    /// The part of `totals` and `rates` that is given back if the call is reported as failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub returnable: Option<Box<Self>>,
    /// The evidence that a call's result showed. A call that has not yet run has none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Evidence>,
}

impl Advance {
    pub fn is_empty(&self) -> bool {
        let Self { totals, marks, rates, keyed, returnable, evidence } = self;
        totals.is_empty()
            && marks.is_empty()
            && rates.is_empty()
            && keyed.is_empty()
            && returnable.is_none()
            && evidence.is_empty()
    }
}

/// The calls of a session that were not stopped. Its size does not grow with their number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionState {
    ran: Tally,
    /// Calls that wait for a person.
    waiting: Vec<Arc<OpenCall>>,
    /// Calls that waited, and were taken to be refused.
    released: Vec<Arc<OpenCall>>,
    /// Calls that are counted in `ran`, and have no outcome yet.
    running: Vec<Arc<OpenCall>>,
    /// The marks of calls whose receipts may never have been written.
    unconfirmed: BTreeSet<String>,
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
    /// Whether the question called `name` is about earlier calls, of the session or under a key.
    pub fn covers(name: &str) -> bool {
        name.starts_with("session.") || name.starts_with(KeyedTotal::NAME)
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
        let waiting = || self.waiting.iter().map(|open| &open.share);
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
            Mark::NAME if self.unconfirmed.contains(subject) => {
                Err(NoAnswer::unknown(name, subject))
            }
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
