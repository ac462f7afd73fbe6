//! The part of a call's share that could let other calls through.
//!
//! Replicas count a call before its receipt is written. This part must wait for the receipt.

use std::collections::BTreeMap;

use super::{Advance, SessionState, Tally};
use crate::Time;
use crate::keyed::Movement;

/// A call's new marks and negative amounts.
#[derive(Debug, Default, PartialEq)]
pub struct Permits {
    in_session: Tally,
    keyed: Vec<Movement>,
}

impl Permits {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.keyed.iter().map(|movement| movement.key.as_str())
    }
}

impl SessionState {
    /// Ask this before the call is applied. A retry adds no amounts.
    pub fn permits_of(&self, advance: &Advance, is_retry: bool, at: Time) -> Permits {
        let frees = |amount: f64| amount < 0.0 && !is_retry;
        let mut totals: BTreeMap<_, _> = advance.totals.clone();
        totals.retain(|_, amount| frees(*amount));
        let marks = advance.marks.difference(&self.ran.marks).cloned().collect();
        let keyed = advance.keyed.iter().filter(|share| frees(share.amount));
        Permits {
            in_session: Tally { totals, marks, ..Tally::default() },
            keyed: keyed.map(|share| share.charged(at)).collect(),
        }
    }

    /// Takes them out of a call that has been applied. The marks are then unknown.
    pub fn withhold(&mut self, permits: &Permits) -> Vec<Movement> {
        self.ran.remove(&permits.in_session);
        self.unconfirmed.extend(permits.in_session.marks.iter().cloned());
        permits.keyed.iter().map(Movement::undone).collect()
    }

    pub fn confirm(&mut self, permits: Permits) -> Vec<Movement> {
        self.unconfirmed.retain(|mark| !permits.in_session.marks.contains(mark));
        self.ran.absorb(permits.in_session);
        permits.keyed
    }
}
