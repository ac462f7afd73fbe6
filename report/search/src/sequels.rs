//! What followed a call: the answers to its approval, and its outcome. They are later receipts that
//! bear the call's pseudonym.

use std::hash::BuildHasher;

use foldhash::HashMap;
use serde::Serialize;
use tallygate_core::record::ApprovalRecord;
use tallygate_core::{GateAction, Time};
use tallygate_receipts::{Kind, Receipt};
use tallygate_view::attempts::{Attempts, Reported};
use tallygate_view::body;

use crate::kept::{Kept, Place};

/// A call, or something that followed one.
pub(crate) struct Turn {
    pub(crate) seq: u64,
    /// The hash of the call's pseudonym.
    call: u64,
    what: What,
}

enum What {
    Call(GateAction),
    Outcome(Reported),
    Answer(Box<Answer>),
}

/// A person's answer to a held call. Without its body, only its number and time are known.
#[derive(Clone, Serialize)]
pub(crate) struct Answer {
    pub(crate) seq: u64,
    pub(crate) at: Time,
    #[serde(flatten)]
    pub(crate) record: Option<ApprovalRecord>,
}

impl Turn {
    pub(crate) fn of(receipt: &Receipt<'_>, body: Option<&[u8]>) -> Option<Self> {
        let Receipt { seq, at, .. } = *receipt;
        let call = foldhash::quality::FixedState::default().hash_one(receipt.call.as_deref()?);
        let what = match receipt.kind {
            Kind::Call => What::Call(receipt.effect?),
            Kind::Outcome => What::Outcome(Reported::of(body)),
            Kind::Approval => What::Answer(Box::new(Answer { seq, at, record: body::parse(body) })),
            _ => return None,
        };
        Some(Self { seq, call, what })
    }
}

/// The calls of one log that may yet have a sequel. Only pseudonyms that a kept call bears are followed.
#[derive(Default)]
pub(crate) struct OpenCalls(HashMap<u64, Attempts<Option<Place>>>);

impl OpenCalls {
    /// Takes in the next turn, which is kept at `place` if it matched. Says whether it is an outcome
    /// that has found its call.
    pub(crate) fn take(&mut self, turn: Turn, place: Option<Place>, kept: &mut Kept) -> bool {
        if let (What::Call(_), Some(_)) = (&turn.what, place) {
            self.0.entry(turn.call).or_default();
        }
        let Some(calls) = self.0.get_mut(&turn.call) else { return false };
        match turn.what {
            What::Call(effect) => calls.add(place, effect),
            What::Answer(answer) => {
                for &place in calls.stopped() {
                    kept.at(place).into_iter().for_each(|it| it.answers.push(*answer.clone()));
                }
            }
            What::Outcome(reported) => {
                let entry = kept.at(calls.settle(reported).flatten());
                entry.into_iter().for_each(|it| it.outcome = Some(reported.outcome));
                if calls.is_empty() {
                    self.0.remove(&turn.call);
                }
                return true;
            }
        }
        false
    }

    /// Forgets the calls that newer ones have pushed out.
    pub(crate) fn tidy(&mut self, kept: &mut Kept) {
        if self.0.len() > kept.limit().saturating_mul(2) {
            self.0.retain(|_, calls| calls.all().any(|place| kept.at(*place).is_some()));
        }
    }
}
