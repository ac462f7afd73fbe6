//! From a call's findings to what the gate does with it. Replay calls this too, so it does no I/O.

use tallygate_core::{Finding, GateAction, Verdict};
use tallygate_policy::{Escalation, Policy};

use super::decider;

/// Everything besides the findings and the policy that has a say in a call's effect.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances {
    /// Whether the host can put a question to a person.
    pub can_ask: bool,
    /// Whether the override holds.
    pub overridden: bool,
    /// If an approval speaks for the call, whether it lets the call through.
    pub approved: Option<bool>,
    /// Whether the decider found the call safe.
    pub decider_agrees: bool,
}

/// What happens to a decided call, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Course {
    /// No enforced finding stands against it.
    Unopposed,
    Blocked,
    /// It passes by spending an approval.
    Approved,
    /// Its approval is still pending, was denied or is spent.
    Held,
    SettledByDecider,
    Asked,
    /// It is stopped until a person approves it.
    Staged,
}

impl Course {
    /// `enforced` holds the findings whose rules `policy` enforces.
    pub fn of(policy: &Policy, enforced: &[Finding], circumstances: Circumstances) -> Self {
        let Circumstances { can_ask, overridden, approved, decider_agrees } = circumstances;
        let standing = standing(policy, enforced, overridden);
        match (verdict_of(&standing), approved) {
            (Verdict::Allow, _) => Self::Unopposed,
            (Verdict::Block, _) => Self::Blocked,
            // What a person has said comes before the decider.
            (_, Some(true)) => Self::Approved,
            (_, Some(false)) => Self::Held,
            _ if decider_agrees && decider::may_settle(policy, &standing) => Self::SettledByDecider,
            // A host's own question is put to one person.
            _ if approvers_for(policy, &standing) > 1 => Self::Staged,
            _ if can_ask && policy.settings().escalation == Escalation::Ask => Self::Asked,
            _ => Self::Staged,
        }
    }

    pub fn effect(self) -> GateAction {
        match self {
            Self::Unopposed | Self::Approved | Self::SettledByDecider => GateAction::Passed,
            Self::Asked => GateAction::Asked,
            Self::Blocked | Self::Held | Self::Staged => GateAction::Stopped,
        }
    }
}

/// How many different people must approve a call with these findings.
pub(super) fn approvers_for(policy: &Policy, enforced: &[Finding]) -> u8 {
    let further = enforced.iter().map(|finding| policy.recourse_for(finding).further_approvers);
    1 + further.max().unwrap_or(0)
}

/// Whether the override would lift any of the findings.
pub fn can_be_overridden(policy: &Policy, enforced: &[Finding]) -> bool {
    enforced.iter().any(|finding| policy.recourse_for(finding).override_lifts)
}

/// The enforced findings that the override leaves standing.
pub(super) fn standing(policy: &Policy, enforced: &[Finding], overridden: bool) -> Vec<Finding> {
    let is_lifted = |finding: &Finding| overridden && policy.recourse_for(finding).override_lifts;
    enforced.iter().filter(|finding| !is_lifted(finding)).cloned().collect()
}

pub(super) fn verdict_of(findings: &[Finding]) -> Verdict {
    findings.iter().map(Finding::live_verdict).max().unwrap_or(Verdict::Allow)
}
