//! A session's next state. The gate and replay both move a session on through this one function.

use super::{Advance, SessionState};
use crate::evidence::Ledger;
use crate::record::SessionEvent;
use crate::{GateAction, Time};

/// One thing that happened in a session, as one policy counts it.
#[derive(Clone, Copy, Debug)]
pub enum SessionStep<'a> {
    /// A call was judged. `advance` is what it adds if it runs.
    Call { tool: &'a str, call_id: Option<&'a str>, advance: &'a Advance, effect: GateAction },
    /// A call has run. `advance` is what its result has shown.
    Outcome { call_id: Option<&'a str>, advance: &'a Advance },
    /// The session was cleared or ended, or its waiting calls were refused.
    Turn(&'a SessionEvent),
}

impl SessionState {
    /// Moves on to the state after `step`, which happened at `at`.
    pub fn apply(&mut self, step: SessionStep<'_>, at: Time) {
        match step {
            SessionStep::Call { tool, call_id, advance, effect } => match effect {
                GateAction::Passed => self.advance(tool, advance, at),
                GateAction::Asked => self.reserve(call_id.unwrap_or_default(), tool, advance, at),
                GateAction::Stopped => {}
            },
            SessionStep::Outcome { call_id, advance } => {
                self.commit(call_id.unwrap_or_default());
                advance.evidence.iter().for_each(|evidence| self.ledger.add(evidence, at));
            }
            SessionStep::Turn(SessionEvent::Released | SessionEvent::Ended) => self.release(),
            SessionStep::Turn(SessionEvent::Cleared) => {
                self.release();
                // The model no longer has before it what it looked up.
                self.ledger = Ledger::default();
            }
        }
    }
}
