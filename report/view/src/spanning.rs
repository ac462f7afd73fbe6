//! Sessions that go on in several logs, as those of replicas do.
//!
//! Replicas share the key for pseudonyms, so chain lines alone show such a session. A first pass over
//! the logs finds them. A second sets their events aside, and takes those in the order of time.

use std::hash::{BuildHasher, Hash};

use foldhash::{HashMap, HashSet};
use tallygate_core::{GateAction, Time};
use tallygate_receipts::{Kind, Receipt};

/// By this many seconds the clocks of replicas may differ.
const MOST_SKEW: i64 = 5;

/// What a line tells of the session and the call that a receipt is part of.
#[derive(Clone, Copy)]
pub struct Thread {
    pub session: u64,
    pub call: u64,
    at: Time,
    role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    LetThrough,
    Other,
    Outcome,
}

impl Thread {
    /// `None` for a receipt that is no session's.
    pub fn of(receipt: &Receipt<'_>) -> Option<Self> {
        let role = match receipt.kind {
            Kind::Call if receipt.effect != Some(GateAction::Stopped) => Role::LetThrough,
            Kind::Outcome => Role::Outcome,
            _ => Role::Other,
        };
        let session = short(receipt.session.as_deref()?);
        Some(Self { session, call: short(&receipt.call), at: receipt.at, role })
    }
}

fn short(name: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(name)
}

/// Which sessions span logs, as far as that has been found.
#[derive(Clone, Default)]
pub struct Spanning {
    /// The log in which each session was first met.
    first_logs: HashMap<u64, u64>,
    known: HashSet<u64>,
    /// Those that this pass has found, too late for their earlier events.
    found: HashSet<u64>,
}

impl Spanning {
    /// Takes note of an event in `log`, and says whether it is to be set aside.
    pub fn sets_aside(&mut self, log: &str, thread: Thread) -> bool {
        let (is_known, log) = (self.known.contains(&thread.session), short(log));
        if !is_known && *self.first_logs.entry(thread.session).or_insert(log) != log {
            self.found.insert(thread.session);
        }
        is_known
    }

    /// Ends a pass, and says whether another is needed.
    pub fn end_pass(&mut self) -> bool {
        let found = std::mem::take(&mut self.found);
        self.first_logs = HashMap::default();
        self.known.extend(&found);
        !found.is_empty()
    }
}

/// The events that were set aside.
pub struct Aside<E>(Vec<(Thread, E)>);

impl<E> Default for Aside<E> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<E> Aside<E> {
    pub fn push(&mut self, thread: Thread, event: E) {
        self.0.push((thread, event));
    }

    /// An outcome that seems to come just before its call comes after it.
    pub fn in_order(mut self) -> impl Iterator<Item = E> {
        self.0.sort_by_key(|(thread, _)| (thread.call, thread.at));
        for of_call in self.0.chunk_by_mut(|one, next| one.0.call == next.0.call) {
            let Some(first) = of_call.iter().position(|it| it.0.role == Role::LetThrough) else {
                continue;
            };
            let start = of_call[first].0.at;
            for (early, _) in &mut of_call[..first] {
                if early.role == Role::Outcome && (start - early.at).num_seconds() < MOST_SKEW {
                    early.at = start;
                }
            }
        }
        self.0.sort_by_key(|(thread, _)| (thread.at, thread.role == Role::Outcome));
        self.0.into_iter().map(|(_, event)| event)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_small_difference_of_clocks_puts_an_outcome_behind_its_call() {
        let mut aside = Aside::default();
        for (call, second, role, name) in [
            (1, 10, Role::LetThrough, "call 1"),
            (1, 9, Role::Outcome, "outcome 1"),
            (2, 30, Role::LetThrough, "call 2"),
            (2, 20, Role::Outcome, "outcome 2"),
        ] {
            let at = Time::from_timestamp_secs(second).unwrap();
            aside.push(Thread { session: 0, call, at, role }, name);
        }
        assert!(aside.in_order().eq(["call 1", "outcome 1", "outcome 2", "call 2"]));
    }
}
