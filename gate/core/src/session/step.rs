//! A session's next state. The gate and replay both move a session on through this one function.

use super::open::OpenCall;
use super::{Advance, CallDigests, SessionState};
use crate::evidence::Ledger;
use crate::keyed::Movement;
use crate::record::{SessionEvent, SessionRecord};
use crate::{GateAction, Time};

/// One thing that happened in a session, as one policy counts it.
#[derive(Clone, Copy, Debug)]
pub enum SessionStep<'a> {
    /// A call was judged. `advance` is what it adds if it runs. Without `digests` it has no
    /// retries, and gives nothing back.
    Call {
        tool: &'a str,
        call_id: Option<&'a str>,
        digests: Option<&'a CallDigests>,
        advance: &'a Advance,
        effect: GateAction,
    },
    /// A call has run. `digest` is that of [`CallDigests::outcome`], and `advance` what its result has shown.
    Outcome {
        call_id: Option<&'a str>,
        digest: Option<&'a str>,
        succeeded: bool,
        advance: &'a Advance,
    },
    /// The session was cleared or ended, or its waiting calls were refused.
    Turn(&'a SessionRecord),
}

impl SessionState {
    /// Moves on to the state after `step`, which happened at `at`. Totals by key lie outside the
    /// session, so it returns what the step does to them.
    pub fn apply(&mut self, step: SessionStep<'_>, at: Time) -> Vec<Movement> {
        match step {
            SessionStep::Call { tool, call_id, digests, advance, effect } => {
                let call = || OpenCall::new((tool, call_id), digests, advance, at);
                match effect {
                    GateAction::Passed if digests.is_none() && advance.is_empty() => {
                        self.count(tool, at);
                        Vec::new()
                    }
                    GateAction::Passed => self.run(call()),
                    GateAction::Asked => self.reserve(call()),
                    GateAction::Stopped => Vec::new(),
                }
            }
            SessionStep::Outcome { call_id, digest, succeeded, advance } => {
                advance.evidence.iter().for_each(|evidence| self.ledger.add(evidence, at));
                self.close((call_id.unwrap_or_default(), digest), succeeded, at)
            }
            SessionStep::Turn(record) => {
                if record.event == SessionEvent::Cleared {
                    // The model no longer has before it what it looked up.
                    self.ledger = Ledger::default();
                }
                self.refuse(&record.calls)
            }
        }
    }

    /// Counts a call that runs and that has no retries.
    pub fn advance(&mut self, tool: &str, advance: &Advance, at: Time) -> Vec<Movement> {
        self.run(OpenCall::new((tool, None), None, advance, at))
    }
}
