//! What followed a call: the answers to its approval, and its outcome. They are later receipts that
//! bear the call's pseudonym.

use foldhash::HashMap;
use serde::Serialize;
use tallygate_core::record::ApprovalRecord;
use tallygate_core::{GateAction, Time};
use tallygate_receipts::{Kind, Receipt};
use tallygate_view::attempts::{Attempts, Reported};
use tallygate_view::body;
use tallygate_view::spanning::Thread;

use crate::kept::{Kept, Place};

/// A call, or something that followed one.
pub(crate) struct Turn {
    pub(crate) seq: u64,
    pub(crate) thread: Thread,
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
    pub(crate) log: String,
    pub(crate) seq: u64,
    pub(crate) at: Time,
    #[serde(flatten)]
    pub(crate) record: Option<ApprovalRecord>,
}

impl Turn {
    pub(crate) fn of(receipt: &Receipt<'_>, body: Option<&[u8]>) -> Option<Self> {
        let Receipt { seq, at, .. } = *receipt;
        let thread = Thread::of(receipt).filter(|_| receipt.call.is_some())?;
        let what = match receipt.kind {
            Kind::Call => What::Call(receipt.effect?),
            Kind::Outcome => What::Outcome(Reported::of(body)),
            Kind::Approval => {
                let (log, record) = (receipt.log.to_string(), body::parse(body));
                What::Answer(Box::new(Answer { log, seq, at, record }))
            }
            _ => return None,
        };
        Some(Self { seq, thread, what })
    }
}

/// The answers that have a body, by their session and the id of their approval.
#[derive(Default)]
pub(crate) struct Answers(HashMap<(u64, String), Vec<Answer>>);

impl Answers {
    pub(crate) fn note(&mut self, turn: &Turn) {
        if let What::Answer(answer) = &turn.what
            && let Some(record) = &answer.record
        {
            let given = self.0.entry((turn.thread.session, record.approval.clone())).or_default();
            given.insert(given.partition_point(|it| it.at <= answer.at), *answer.clone());
        }
    }

    pub(crate) fn to(&self, call: &Receipt<'_>, approval: &str) -> &[Answer] {
        let given = Thread::of(call).and_then(|it| self.0.get(&(it.session, approval.to_owned())));
        given.map_or(&[], Vec::as_slice)
    }
}

/// The calls that may yet have a sequel. Only pseudonyms that a kept call bears are followed.
#[derive(Default)]
pub(crate) struct OpenCalls(HashMap<u64, Attempts<Option<Place>>>);

impl OpenCalls {
    /// Takes in the next turn, which is kept at `place` if it matched. Says whether it is an outcome
    /// that has found its call.
    pub(crate) fn take(&mut self, turn: Turn, place: Option<Place>, kept: &mut Kept) -> bool {
        if let (What::Call(_), Some(_)) = (&turn.what, place) {
            self.0.entry(turn.thread.call).or_default();
        }
        let Some(calls) = self.0.get_mut(&turn.thread.call) else { return false };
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
                    self.0.remove(&turn.thread.call);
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
