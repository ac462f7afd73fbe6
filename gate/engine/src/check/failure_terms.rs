//! The decision on a call that the gate could not decide. Replay calls this too, so it does no I/O.

use serde::{Deserialize, Serialize};
use tallygate_core::{Decision, Finding, GateAction, Layer, Mode, Verdict};
use tallygate_policy::Policy;

const WAY_OUT: &str = "The person can run `tallygate doctor` in their own terminal, \
                       or `tallygate mode observe` to carry on without enforcement";
const MANAGED_WAY_OUT: &str = "The person can run `tallygate doctor` in their own terminal. \
                               The managed policy stops calls until the cause is mended";

/// What a failed call is judged by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailureTerms {
    /// Whether failures are acted on, which they are if any rule is enforced.
    /// The plugin's script looks for the stored name in `last-loaded.json`.
    #[serde(rename = "failures")]
    pub mode: Mode,
    pub on_error: Verdict,
    pub suspended: bool,
    /// Whether a managed policy stops calls, so that observing is no way out.
    #[serde(skip)]
    pub is_managed: bool,
}

impl FailureTerms {
    pub fn of(policy: &Policy) -> Self {
        Self {
            mode: if policy.enforces_anything() { Mode::Enforce } else { Mode::Observe },
            on_error: policy.settings().on_error,
            suspended: policy.settings().suspended,
            is_managed: policy.stops_calls_in(Layer::Managed),
        }
    }

    pub fn stops_calls(self) -> bool {
        self.mode == Mode::Enforce || self.suspended
    }

    /// The terms for a caller that cannot run the call in any mode.
    #[must_use]
    pub fn refusing(self) -> Self {
        Self { mode: Mode::Enforce, on_error: Verdict::Block, ..self }
    }

    /// The findings on the call, the first of which gives `reason`, and what the gate does.
    pub fn decide(self, reason: String, can_ask: bool) -> (Decision, GateAction) {
        let layer = if self.is_managed { Layer::Managed } else { Layer::User };
        let mut error = Finding::new(Finding::ERROR, self.on_error, layer, reason);
        error.remedy = if self.is_managed { MANAGED_WAY_OUT } else { WAY_OUT }.to_owned();
        let mut decision = Decision::default();
        decision.findings.push(error);
        if self.suspended {
            let reason = "The agent's mandate is suspended".to_owned();
            let finding = Finding::new(Finding::SUSPENDED, Verdict::Block, Layer::User, reason);
            decision.findings.push(finding);
        }
        let effect = match (self.mode, decision.verdict()) {
            (Mode::Observe, _) if !self.suspended => GateAction::Passed,
            (_, Verdict::Escalate) if can_ask => GateAction::Asked,
            _ => GateAction::Stopped,
        };
        (decision, effect)
    }
}
