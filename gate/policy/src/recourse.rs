//! What may be done about a rule's findings once the call is decided.

use serde::{Deserialize, Serialize};
use tallygate_core::{Finding, Verdict};

use crate::Policy;
use crate::document::Item;
use crate::problem::Flaw;

const MAX_APPROVERS: i64 = 9;

/// What a rule's keys `settled_by`, `approvers`, `offer_by_hand` and `tier` say. The default allows nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recourse {
    pub decider_may_settle: bool,
    pub override_lifts: bool,
    /// Whether the agent is told that the person can run a blocked command by hand.
    pub offer_by_hand: bool,
    pub tier: Option<HeldTier>,
    /// How many people must approve besides the first.
    pub further_approvers: u8,
}

tallygate_core::words! {
    /// A tier whose calls wait for a person. Ordered by severity.
    pub enum HeldTier { External => "external", Irreversible => "irreversible" }
}

impl Recourse {
    /// Reads the keys of `rule`, whose findings have this `verdict`.
    pub(crate) fn read(rule: &Item, verdict: Verdict, flaws: &mut Vec<Flaw>) -> Self {
        let settler = |name| rule.list("settled_by").iter().find(|it| it.as_text() == Some(name));
        if let Some(decider) = settler("decider").filter(|_| verdict == Verdict::Block) {
            let flaw = Flaw::error(decider.span, "a decider cannot settle a BLOCK");
            flaws.push(flaw.help("give the rule `otherwise = \"ESCALATE\"`"));
        }
        let approvers = rule.int("approvers").unwrap_or(1);
        if let Some(written) = rule.get("approvers") {
            let flaw = if !(1..=MAX_APPROVERS).contains(&approvers) {
                Some(format!("`approvers` must be from 1 to {MAX_APPROVERS}"))
            } else if verdict == Verdict::Block {
                Some(
                    "nobody can approve a BLOCK, so give the rule `otherwise = \"ESCALATE\"`"
                        .into(),
                )
            } else {
                let is_settled_otherwise = approvers > 1 && rule.get("settled_by").is_some();
                is_settled_otherwise.then(|| "`settled_by` would get round these approvers".into())
            };
            flaws.extend(flaw.map(|message| Flaw::error(written.span, message)));
        }
        Self {
            further_approvers: (approvers - 1).try_into().unwrap_or_default(),
            decider_may_settle: settler("decider").is_some(),
            override_lifts: settler("override").is_some(),
            offer_by_hand: rule.flag("offer_by_hand").unwrap_or(true),
            tier: rule.parsed("tier"),
        }
    }

    /// Release 0.1 had none of these keys and went by a rule's id, so its snapshots still do.
    pub(crate) fn of_first_release(id: &str) -> Self {
        let is_local_git = id.starts_with("guard.git.") && !id.contains("push");
        let is_about_secrets = id.contains("secret") || id.ends_with("key");
        Self {
            decider_may_settle: id.starts_with("guard.delete.") || is_local_git,
            override_lifts: id.starts_with("evidence."),
            offer_by_hand: !is_about_secrets && !id.starts_with("gate."),
            tier: id.strip_prefix("tiers.").and_then(|tier| tier.parse().ok()),
            further_approvers: 0,
        }
    }

    /// What two rules both allow.
    fn and(self, other: Self) -> Self {
        Self {
            decider_may_settle: self.decider_may_settle && other.decider_may_settle,
            override_lifts: self.override_lifts && other.override_lifts,
            offer_by_hand: self.offer_by_hand && other.offer_by_hand,
            tier: self.tier.max(other.tier),
            further_approvers: self.further_approvers.max(other.further_approvers),
        }
    }
}

#[doc(hidden)]
impl Policy {
    /// Only the finding's own layer has a say, so that no other can loosen it. Two managed policies
    /// may each have a rule with its id, and then both must agree.
    pub fn recourse_for(&self, finding: &Finding) -> Recourse {
        let active = self.rules_behind(finding).filter(|about| about.mode.is_some());
        active.map(|about| about.recourse).reduce(Recourse::and).unwrap_or_default()
    }
}
