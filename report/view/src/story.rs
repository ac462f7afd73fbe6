//! What became of a call, in words.

use std::fmt;

use tallygate_core::record::Settlement;
use tallygate_core::{GateAction, Mode, Verdict};
use tallygate_receipts::Receipt;

use crate::body::CallBody;

/// What the gate did with a call, and on whose word.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    Passed,
    /// The same call had passed just before, so this one added nothing.
    Retried,
    /// Rules objected, but none of them was enforced.
    OnlyObserved,
    /// The host put the question to the person.
    Asked,
    Stopped,
    /// It waits for the approval with this id.
    Staged(String),
    /// The approval with this id is pending, denied or spent.
    Held(String),
    ApprovedBy(String),
    Decider,
    Overridden,
}

impl Fate {
    /// Without its body, a call that passed against an enforced rule does not say why.
    pub fn of<Facts>(receipt: &Receipt<'_>, body: Option<&CallBody<'_, Facts>>) -> Self {
        let objected = receipt.verdict.is_some_and(|verdict| verdict != Verdict::Allow);
        let effect = receipt.effect.unwrap_or(GateAction::Passed);
        match (effect, body.and_then(|body| body.settlement.as_ref())) {
            (_, Some(Settlement::Staged { approval, .. })) => Self::Staged(approval.clone()),
            (_, Some(Settlement::Held { approval })) => Self::Held(approval.clone()),
            (GateAction::Asked, _) => Self::Asked,
            (GateAction::Stopped, _) => Self::Stopped,
            (_, Some(Settlement::Approved { by, .. })) => Self::ApprovedBy(by.clone()),
            (_, Some(Settlement::Decider { .. })) => Self::Decider,
            (_, Some(Settlement::Overridden { .. })) => Self::Overridden,
            _ if objected && (body.is_some() || receipt.mode == Some(Mode::Observe)) => {
                Self::OnlyObserved
            }
            _ if body.is_some_and(|body| body.retry) => Self::Retried,
            _ => Self::Passed,
        }
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Passed => f.write_str("passed"),
            Self::Retried => f.write_str("passed as a retry"),
            Self::OnlyObserved => f.write_str("passed, since it was only observed"),
            Self::Asked => f.write_str("asked"),
            Self::Stopped => f.write_str("stopped"),
            Self::Staged(approval) => write!(f, "staged as approval {approval}"),
            Self::Held(approval) => write!(f, "held back by approval {approval}"),
            Self::ApprovedBy(person) => write!(f, "passed, approved by {person}"),
            Self::Decider => f.write_str("passed by the decider"),
            Self::Overridden => f.write_str("passed under an override"),
        }
    }
}
