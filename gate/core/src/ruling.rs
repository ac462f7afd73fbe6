//! The gate's answer to a call, after the mode.

use serde::{Deserialize, Serialize};

use crate::{Finding, GateAction, Mode, Verdict};

/// What the gate tells whoever asked.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ruling {
    pub verdict: Verdict,
    pub mode: Mode,
    pub effect: GateAction,
    /// The findings as text for the model: rule, cause and remedy. Empty when there are none.
    /// Unless the call passes, it ends with the layer, its contact and the receipt's number.
    pub reason: String,
    pub findings: Vec<Finding>,
    /// Messages for the person, to be shown whether or not the call runs.
    pub warnings: Vec<String>,
    /// Absent for a quiet tool, and when the log could not be written.
    pub receipt: Option<ReceiptRef>,
    /// The id of the approval that the call waits for.
    pub approval: Option<String>,
    /// Whether this very call has passed just before. It is charged once, so run it once.
    pub retry: bool,
    /// Whether the policy stops any call at all. It is true where that is not known.
    #[doc(hidden)]
    pub enforcing: bool,
    /// The rules among the findings that are enforced.
    #[doc(hidden)]
    pub enforced: Vec<String>,
    /// For a service's log: the tool's name, if a route has it. Any other may be text that a model chose.
    #[doc(hidden)]
    pub known_tool: Option<String>,
    /// For a service's log: the id of the approval that has let the call through.
    #[doc(hidden)]
    pub spent_approval: Option<String>,
    #[doc(hidden)]
    pub handover: Option<Handover>,
}

impl Ruling {
    #[doc(hidden)]
    pub fn new(verdict: Verdict, mode: Mode, effect: GateAction, reason: String) -> Self {
        Self {
            verdict,
            mode,
            effect,
            reason,
            findings: Vec::new(),
            warnings: Vec::new(),
            receipt: None,
            approval: None,
            retry: false,
            enforcing: true,
            enforced: Vec::new(),
            known_tool: None,
            spent_approval: None,
            handover: None,
        }
    }

    /// Whether the call may run now, with nobody asked.
    pub fn proceed(&self) -> bool {
        self.effect == GateAction::Passed
    }
}

/// An answer that the policy opted into. A host that lacks it goes by the effect alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Handover {
    /// With `passed`: the call is allowlisted, so the host need not prompt.
    SkipPrompt,
    /// With `stopped`: the call is staged, and an unattended host may pause on it.
    Defer,
}

/// Names one receipt. Whoever keeps it is a witness to the chain up to there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReceiptRef {
    pub log: String,
    pub seq: u64,
    pub hash: String,
}
