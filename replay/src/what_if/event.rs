//! What the what-if keeps of a receipt until its turn comes.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tallygate_core::Time;
use tallygate_core::record::{OutcomeRecord, SessionRecord};

use super::actions::Maker;
use super::attempt::Attempt;
use super::candidate::Trial;
use super::judge::{CallLine, Comparison};
use super::keys::CallKey;
use super::witness::Witness;

/// A name or a pseudonym, hashed to a number so that many take little memory.
pub(super) type Short = u64;

pub(super) fn short(name: impl Hash) -> Short {
    foldhash::quality::FixedState::default().hash_one(name)
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    /// The log's place among those that were read.
    pub(super) log: usize,
    pub(super) at: Time,
    pub(super) session: Short,
    /// What a call's line has in common with those of its retries and its outcome.
    pub(super) call: Short,
    pub(super) event: Event,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Event {
    Call(Box<PastCall>),
    Outcome(Box<OutcomeRecord>),
    Turn(Box<SessionRecord>),
    /// An outcome or a turn of the session, whose body is gone.
    LostStep,
    /// Calls of the session are no longer on record.
    LostCalls,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PastCall {
    pub(super) judged: Judged,
    /// It is left out where it is known that the gate would have acted as it did.
    pub(super) maker: Option<Box<Maker>>,
    pub(super) counting: Counting,
}

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "it is boxed whole, and is mostly the larger")]
pub(super) enum Judged {
    Already(Comparison),
    /// It needs state.
    NotYet {
        line: CallLine,
        body: Box<str>,
        #[serde(skip)]
        trial: Option<Arc<Trial>>,
    },
}

/// What places a call among the others that count. Most calls need none of it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Counting {
    pub(super) keeper: Keeper,
    pub(super) attempt: Option<Box<Attempt>>,
    pub(super) keys: Vec<CallKey>,
    pub(super) witness: Option<Box<Witness>>,
    /// The totals by key to which a call that cannot be judged may have added.
    pub(super) lost_totals: Vec<String>,
}

/// Who kept the state with which a call was judged.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Keeper {
    /// Its body is gone, or the gate failed on it.
    #[default]
    Unknown,
    Log,
    Replicas(Short),
}

impl Entry {
    pub(super) fn counting(&self) -> Option<&Counting> {
        match &self.event {
            Event::Call(call) => Some(&call.counting),
            _ => None,
        }
    }

    pub(super) fn witness(&self) -> Option<&Witness> {
        self.counting()?.witness.as_deref()
    }

    pub(super) fn trial(&mut self) -> Option<&mut Option<Arc<Trial>>> {
        match &mut self.event {
            Event::Call(call) => match &mut call.judged {
                Judged::NotYet { trial, .. } => Some(trial),
                Judged::Already(_) => None,
            },
            _ => None,
        }
    }
}
