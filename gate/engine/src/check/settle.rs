//! Taking a live call along its course: spending, awaiting or staging an approval.

use chrono::TimeDelta;
use tallygate_core::record::Settlement;
use tallygate_core::{GateAction, Handover, Layer, Mode, Time, Verdict};
use tallygate_policy::{HeldTier, RuleInfo};

use super::course::{Circumstances, Course, approvers_for};
use super::judge::DecidedCall;
use super::state_view::StateView;
use super::world::World;
use super::{Check, decider};
use crate::approval::{self, Approvals};
use crate::{ActivePolicy, ApprovalStatus, Error, Transaction, gate};

pub(super) struct Settled {
    pub(super) effect: GateAction,
    pub(super) settlement: Option<Settlement>,
    /// The status of the approval that holds the call back.
    pub(super) held_as: Option<ApprovalStatus>,
    pub(super) handover: Option<Handover>,
}

impl Settled {
    pub(super) fn plain(effect: GateAction) -> Self {
        Self { effect, settlement: None, held_as: None, handover: None }
    }

    fn by(effect: GateAction, settlement: Option<Settlement>) -> Self {
        Self { settlement, ..Self::plain(effect) }
    }

    fn held(settlement: Settlement, status: ApprovalStatus, policy: &ActivePolicy) -> Self {
        let defers = status == ApprovalStatus::Pending && policy.settings().approvals.defer;
        let handover = defers.then_some(Handover::Defer);
        Self {
            effect: GateAction::Stopped,
            settlement: Some(settlement),
            held_as: Some(status),
            handover,
        }
    }

    /// The approval that stopped the call, whatever its status.
    pub(super) fn approval(&self) -> Option<&str> {
        match &self.settlement {
            Some(Settlement::Staged { approval, .. } | Settlement::Held { approval }) => {
                Some(approval)
            }
            _ => None,
        }
    }

    pub(super) fn spends(&self) -> Option<&str> {
        match &self.settlement {
            Some(Settlement::Approved { approval, .. }) => Some(approval),
            _ => None,
        }
    }

    pub(super) fn waits_for(&self) -> Option<&str> {
        self.approval().filter(|_| self.held_as == Some(ApprovalStatus::Pending))
    }
}

impl Check<'_> {
    /// Runs under the lock, which is what lets only one retry spend an approval.
    pub(super) fn settle(
        &self,
        policy: &ActivePolicy,
        decided: &DecidedCall,
        world: &World<'_>,
        view: &StateView<'_>,
        turn: &mut dyn Transaction,
    ) -> Result<Settled, Error> {
        // Only these can meet an approval, so no other call pays for the digest.
        let may_meet_one = decided.enforced_verdict() == Verdict::Escalate
            || view.has_staged() && !decided.record.decision.advance.is_empty();
        let (key, supplied) = (turn.key()?, world.vouched_for(&decided.record.facts));
        let digest = may_meet_one.then(|| approval::digest(&key, self.call, supplied));
        let found = digest.as_ref().map(|digest| turn.approvals_for(self.call, digest));
        let found = Approvals(found.transpose()?.unwrap_or_default());
        let approvers = approvers_for(policy, &decided.enforced);
        let known = digest
            .as_ref()
            .and_then(|it| found.governing(self.call, it, (&decided.enforced, approvers)));
        let opinion =
            self.decider.clone().filter(|_| decider::may_settle(policy, &decided.enforced));
        let circumstances = Circumstances {
            can_ask: self.can_ask,
            overridden: decided.record.overridden,
            approved: known.map(|known| known.status(self.call.at) == ApprovalStatus::Approved),
            decider_agrees: matches!(opinion, Some(Settlement::Decider { settled: true, .. })),
        };
        let course = Course::of(policy, &decided.enforced, circumstances);
        Ok(match (course, known) {
            (Course::Approved, Some(known)) => {
                let (approval, by) = (known.id.clone(), known.by.clone().unwrap_or_default());
                Settled::by(course.effect(), Some(Settlement::Approved { approval, by }))
            }
            (Course::Unopposed, Some(known)) if known.status(self.call.at).is_open() => {
                let superseded = Settlement::Superseded { approval: known.id.clone() };
                Settled::by(course.effect(), Some(superseded))
            }
            (Course::Held, Some(known)) => {
                let held = Settlement::Held { approval: known.id.clone() };
                Settled::held(held, known.status(self.call.at), policy)
            }
            (Course::Staged, _) => {
                let staged = Settlement::Staged {
                    approval: unused_id(turn)?,
                    approvers,
                    digest: digest.unwrap_or_default(),
                    tier: tier_of(policy, decided),
                    expires: expiry(self.call.at, policy.settings().approvals.ttl_seconds),
                };
                Settled::held(staged, ApprovalStatus::Pending, policy)
            }
            _ => {
                let handover = skips_prompt(policy, decided).then_some(Handover::SkipPrompt);
                Settled { handover, ..Settled::by(course.effect(), opinion) }
            }
        })
    }
}

/// Ids are short enough to type, so a busy service would draw one twice. One without a letter
/// would be taken for the number of a receipt.
fn unused_id(turn: &mut dyn Transaction) -> Result<String, Error> {
    loop {
        let id = blake3::Hash::from_bytes(gate::random()?).to_hex()[..8].to_owned();
        if id.contains(char::is_alphabetic) && turn.approval(&id)?.is_none() {
            return Ok(id);
        }
    }
}

/// Even a finding that is only observed leaves the host's prompt in place.
fn skips_prompt(policy: &ActivePolicy, decided: &DecidedCall) -> bool {
    let enforces_tiers = |rule: &RuleInfo| {
        rule.recourse.tier == Some(HeldTier::External)
            && rule.mode == Some(Mode::Enforce)
            && rule.layer != Layer::Project
    };
    decided.record.decision.skips_prompt
        && decided.findings.is_empty()
        && policy.rules().iter().any(enforces_tiers)
}

/// The highest tier among the rules that object.
fn tier_of(policy: &ActivePolicy, decided: &DecidedCall) -> Option<String> {
    let tiers = decided.findings.iter().filter_map(|finding| policy.recourse_for(finding).tier);
    tiers.max().map(|tier| tier.as_str().to_owned())
}

fn expiry(from: Time, seconds: u64) -> Time {
    from + TimeDelta::seconds(u32::try_from(seconds).unwrap_or(u32::MAX).into())
}
