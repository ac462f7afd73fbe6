//! What ties a stored call to its retries and to its outcome, even if the gate did not count it.

use serde::{Deserialize, Serialize};
use tallygate_core::Time;
use tallygate_core::record::OutcomeRecord;
use tallygate_core::session::{CallDigests, MAX_RUNNING, SessionState};
use tallygate_recheck::stored::StoredCall;

use super::event::{Short, short};

#[derive(Serialize, Deserialize)]
pub(super) struct Attempt {
    /// They are worked out from the stored call, so that they are alike under any policy.
    digests: CallDigests,
    /// Whether equal digests show equal calls. Redaction can make two calls look like one.
    is_exact: bool,
    /// The gate's own, if it counted the call.
    recorded: Option<CallDigests>,
    caller_and_tool: Short,
}

impl Attempt {
    pub(super) fn of(stored: &StoredCall<'_>) -> Self {
        let mut is_exact = stored.is_whole();
        let mut digests = CallDigests::of(&[u8::from(is_exact); 32], &stored.call);
        if let Some(recorded) = stored.digests.as_ref().filter(|_| !is_exact) {
            digests.outcome += &recorded.outcome;
            if recorded.retry.is_some() {
                (is_exact, digests.retry) = (true, recorded.retry.clone());
            }
        }
        let caller_and_tool = short((&stored.call.caller, &stored.call.tool));
        Self { digests, is_exact, recorded: stored.digests.clone(), caller_and_tool }
    }

    /// The digests by which a state is asked.
    pub(super) fn digests(&self) -> &CallDigests {
        &self.digests
    }

    /// Whether nothing tells if the call is a retry or another call under the same id.
    pub(super) fn is_ambiguous_in(&self, state: &SessionState, at: Time) -> bool {
        !self.is_exact && state.as_seen_by(Some(&self.digests), at).is_retry
    }

    /// The digests with which the gate counted it.
    pub(super) fn as_recorded(&self) -> Option<CallDigests> {
        let recorded = self.recorded.clone()?;
        Some(CallDigests { retry: recorded.retry.and(self.digests.retry.clone()), ..recorded })
    }

    pub(super) fn without_retries(&self) -> CallDigests {
        CallDigests { retry: None, ..self.digests.clone() }
    }
}

/// A session's calls that count, and may yet have an outcome. An outcome's receipt holds no input.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Awaited(Vec<AwaitedCall>);

#[derive(Serialize, Deserialize)]
struct AwaitedCall {
    name: Short,
    digest: String,
    recorded_digest: Option<String>,
    has_keys: bool,
}

impl Awaited {
    /// `call` is its line's pseudonym.
    pub(super) fn add(&mut self, call: Short, attempt: &Attempt, has_keys: bool) {
        if self.0.len() == MAX_RUNNING {
            self.0.remove(0);
        }
        self.0.push(AwaitedCall {
            name: short((call, attempt.caller_and_tool)),
            digest: attempt.digests.outcome.clone(),
            recorded_digest: attempt.recorded.as_ref().map(|it| it.outcome.clone()),
            has_keys,
        });
    }

    pub(super) fn has_call_of(&self, call: Short, outcome: &OutcomeRecord) -> bool {
        self.position(call, outcome).is_some()
    }

    /// The digest of the call that has turned out so. A call that failed may yet succeed.
    pub(super) fn settle(&mut self, call: Short, outcome: &OutcomeRecord) -> Option<String> {
        let index = self.position(call, outcome)?;
        Some(match outcome.may_have_acted() {
            true => self.0.remove(index).digest,
            false => self.0[index].digest.clone(),
        })
    }

    pub(super) fn has_keys(&self) -> bool {
        self.0.iter().any(|awaited| awaited.has_keys)
    }

    /// The gate's digests decide where both have one. Otherwise it is the latest call of that name.
    fn position(&self, call: Short, outcome: &OutcomeRecord) -> Option<usize> {
        let name = short((call, short((&outcome.caller, &outcome.tool))));
        let is_it =
            |it: &AwaitedCall| outcome.digest.is_some() && it.recorded_digest == outcome.digest;
        let may_be = |it: &AwaitedCall| {
            it.name == name && (outcome.digest.is_none() || it.recorded_digest.is_none())
        };
        self.0.iter().rposition(is_it).or_else(|| self.0.iter().rposition(may_be))
    }
}
