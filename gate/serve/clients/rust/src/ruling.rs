//! The service's answers.

use std::error::Error;
use std::fmt;

use serde::Deserialize;
use tallygate_core::{Finding, Mode, ReceiptRef, Verdict};

/// The gate's answer. Go by `proceed`: observe mode and approvals make it differ from the verdict.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Ruling {
    pub verdict: Verdict,
    pub proceed: bool,
    /// The findings, worded for the model.
    pub reason: String,
    pub mode: Mode,
    pub receipt: Option<ReceiptRef>,
    /// The id of the approval that the call waits for.
    pub approval: Option<String>,
    pub findings: Vec<Finding>,
    /// Whether it repeats a call that was already counted.
    #[serde(default)]
    pub retry: bool,
    /// The `tool_use_id` under which the call was sent.
    #[serde(skip)]
    pub call_id: String,
}

/// A call that was staged for a person.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Approval {
    pub id: String,
    /// `pending`, `approved`, `denied`, `spent` or `expired`.
    pub status: String,
    /// How many more people must approve.
    pub awaits: u8,
    pub answers: Vec<Answer>,
}

/// What one person said to an [`Approval`].
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    pub approved: bool,
    pub by: String,
    pub comment: String,
}

/// A guarded tool was not run.
#[derive(Clone, Debug, PartialEq)]
pub struct Stopped(pub Box<Ruling>);

impl Ruling {
    pub(crate) fn closed(cause: &dyn fmt::Display) -> Self {
        Self {
            verdict: Verdict::Block,
            proceed: false,
            reason: format!("[gate.error] Tallygate gave no ruling: {cause}"),
            mode: Mode::Enforce,
            receipt: None,
            approval: None,
            findings: Vec::new(),
            retry: false,
            call_id: String::new(),
        }
    }
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.reason)
    }
}

impl Error for Stopped {}
