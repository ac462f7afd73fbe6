//! What a session's limits need once its calls are no longer on record.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Lost, SessionState, Tally};
use crate::Time;

/// A session's sums, with none of its text. This is stored, so a field may only be added.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Carried {
    /// Whether the sums were already unknown.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unknown: bool,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub totals: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub marks: BTreeSet<String>,
    /// When each call stops counting towards a rate, in microseconds since the epoch.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rates: BTreeMap<String, Vec<i64>>,
    /// How many calls of each tool there were. Without it that is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<BTreeMap<String, u64>>,
}

impl Carried {
    pub fn unknown() -> Self {
        Self { unknown: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl SessionState {
    /// What must outlive the session's bodies. A call that still waits is taken to run, unless that
    /// would free something, since nothing will be left to match its outcome with.
    pub fn carried(&self, now: Time, with_tools: bool) -> Carried {
        let mut all = self.ran.clone();
        for waiting in self.waiting.iter().map(|open| &open.share) {
            if !waiting.marks.is_subset(&self.ran.marks) {
                return Carried::unknown();
            }
            let mut share = waiting.clone();
            share.totals.retain(|_, amount| *amount > 0.0);
            all.absorb(share);
        }
        if self.lost == Lost::Everything {
            return Carried::unknown();
        }
        all.forget_lapsed(now);
        all.rates.retain(|_, ends| !ends.is_empty());
        let Tally { tools, totals, marks, rates } = all;
        let tools = (with_tools && self.lost == Lost::Nothing).then_some(tools);
        Carried { unknown: false, totals, marks, rates, tools }
    }

    /// Goes on from what was carried, in the place of all that was counted so far.
    pub fn resume(&mut self, carried: Carried) {
        let Carried { unknown, totals, marks, rates, tools } = carried;
        self.lost = match (unknown, &tools) {
            (true, _) => Lost::Everything,
            (false, None) => Lost::ToolCounts,
            (false, Some(_)) => Lost::Nothing,
        };
        self.ran = Tally { tools: tools.unwrap_or_default(), totals, marks, rates };
        self.waiting.clear();
        self.running.clear();
        self.released.clear();
    }
}
