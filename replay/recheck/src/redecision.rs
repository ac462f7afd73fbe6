//! A second decision on a stored call.

use serde::{Deserialize, Serialize};
use tallygate_core::{Decision, Verdict};

use crate::stored::Range;

/// What deciding a call again gave. This is also the service's answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Redecision {
    pub verdict: Verdict,
    pub rules: Vec<String>,
    #[serde(flatten)]
    pub range: Range,
    /// The hash of the policy that decided.
    pub policy: Option<String>,
    #[serde(default)]
    pub missing_facts: Vec<String>,
}

impl Redecision {
    pub(crate) fn of(decision: &Decision, policy: Option<&str>) -> Self {
        Self {
            verdict: decision.verdict(),
            rules: decision.rules().into_iter().map(str::to_owned).collect(),
            range: Range::of(decision),
            policy: policy.map(str::to_owned),
            missing_facts: decision.missing_facts(),
        }
    }
}
