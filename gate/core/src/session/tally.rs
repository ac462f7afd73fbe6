//! What some calls add up to within one session.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Advance;
use crate::Time;
use crate::keyed::end_of;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Tally {
    pub(super) tools: BTreeMap<String, u64>,
    pub(super) totals: BTreeMap<String, f64>,
    pub(super) marks: BTreeSet<String>,
    /// When each call stops counting, in microseconds since the epoch.
    pub(super) rates: BTreeMap<String, Vec<i64>>,
}

impl Tally {
    pub(super) fn of(tool: &str, advance: &Advance, at: Time) -> Self {
        Self { tools: BTreeMap::from([(tool.to_owned(), 1)]), ..Self::added_by(advance, at) }
    }

    /// Without the count of the call's tool.
    pub(super) fn added_by(advance: &Advance, at: Time) -> Self {
        let rates =
            advance.rates.iter().map(|(name, time)| (name.clone(), vec![end_of(at, *time)]));
        Self {
            tools: BTreeMap::new(),
            totals: advance.totals.clone(),
            marks: advance.marks.clone(),
            rates: rates.collect(),
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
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

    /// Takes out what it has absorbed.
    pub(super) fn remove(&mut self, part: &Self) {
        for (tool, count) in &part.tools {
            self.tools.entry(tool.clone()).and_modify(|all| *all = all.saturating_sub(*count));
        }
        self.tools.retain(|_, count| *count > 0);
        for (name, amount) in &part.totals {
            self.totals.entry(name.clone()).and_modify(|total| *total = add(*total, -amount));
        }
        self.marks.retain(|mark| !part.marks.contains(mark));
        for (name, ends) in &mut self.rates {
            for end in part.rates.get(name).into_iter().flatten() {
                ends.iter().rposition(|other| other == end).map(|index| ends.remove(index));
            }
        }
    }

    pub(super) fn forget_lapsed(&mut self, now: Time) {
        for ends in self.rates.values_mut() {
            ends.retain(|end| *end > now.timestamp_micros());
        }
    }
}

/// Adds to nine decimals, so that cents sum exactly, and stays finite, so that JSON can hold it.
pub(crate) fn add(total: f64, amount: f64) -> f64 {
    let sum = (total + amount).clamp(f64::MIN, f64::MAX);
    if sum.abs() < 1e6 { (sum * 1e9).round() / 1e9 } else { sum }
}
