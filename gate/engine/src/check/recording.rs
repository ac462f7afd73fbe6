//! The end of a check, under the lock: from the decided call to its receipt and its ruling.

use std::time::Duration;

use tallygate_core::record::{CallRecord, Settlement};
use tallygate_core::release::Standing;
use tallygate_core::{GateAction, Mode, Ruling, Verdict};

use super::judge::DecidedCall;
use super::settle::Settled;
use super::state_view::StateView;
use super::world::World;
use super::{Check, FailureTerms, wording};
use crate::approval::identity_of;
use crate::session::is_counted;
use crate::{ActivePolicy, Approval, Entry, Error, Transaction, keyed, program};

const NOTIFY_LIMIT: Duration = Duration::from_secs(5);

impl Check<'_> {
    pub(super) fn record(
        &self,
        mut turn: Box<dyn Transaction + '_>,
        policy: &ActivePolicy,
        release: Option<&Standing>,
        mut decided: DecidedCall,
        world: &World<'_>,
        view: &StateView<'_>,
    ) -> Result<Ruling, Error> {
        let settled = self.settle(policy, &decided, world, view, &mut *turn)?;
        let mut ruling = self.ruling(policy, &decided, &settled);
        let record = &mut decided.record;
        record.settlement = settled.settlement.or(record.settlement.take());
        record.shared_state = turn.shared_state();
        keyed::disguise(&turn.key()?, record);
        let runs = ruling.effect != GateAction::Stopped;
        if is_counted(record, ruling.effect) || runs && policy.settings().reads_call_counts {
            tie_to_retries(record, view);
            ruling.retry = record.retry;
        }
        let staged = Approval::staged_by(record, None);

        // A power cut must not give back what was spent, or clear a mark.
        let advance = &record.decision.advance;
        let needs_flush = ruling.verdict != Verdict::Allow
            || !advance.totals.is_empty()
            || !advance.marks.is_empty()
            || !advance.keyed.is_empty();
        let mut entry = Entry::of_call(decided.record, &ruling, Some(policy));
        (entry.shadow, entry.line.replay) = (decided.shadow.as_deref(), Some(decided.replay));
        let identity = identity_of(self.call);
        // `release` was read before the lock was taken, so only a new reading may go on record.
        if let Some(release) = release
            && !turn.has_recorded(release)?
        {
            self.gate.note_release(&mut *turn, self.call.at)?;
        }
        let (receipt, flush) =
            self.gate.commit_unflushed(turn, entry, Some(&identity), needs_flush, self.flush_by)?;
        wording::add_receipt(&mut ruling, receipt, &self.gate.audience);

        let announced = staged.filter(|_| !policy.settings().approvals.notify.is_empty());
        match self.flush.filter(|_| announced.is_none()) {
            Some(left) => left.set(flush),
            None => flush.map_or(Ok(()), |flush| flush.wait())?,
        }
        ruling.warnings.extend(announced.and_then(|approval| self.notify(policy, &approval).err()));
        Ok(ruling)
    }

    /// The error is a warning for the person.
    fn notify(&self, policy: &ActivePolicy, approval: &Approval) -> Result<(), String> {
        let (settings, mut told) = (&policy.settings().approvals, approval.to_json(self.call.at));
        if let Some(url) = &settings.url {
            told["link"] = format!("{url}/approvals#{}", approval.id).into();
        }
        let unheard = |cause| {
            let warning = format!("Nobody was notified of approval {}", approval.id);
            self.gate.audience.either(format!("{warning}: {cause}"), warning)
        };
        program::run(&settings.notify, &told, NOTIFY_LIMIT).map(drop).map_err(unheard)
    }

    pub(super) fn ruling(
        &self,
        policy: &ActivePolicy,
        decided: &DecidedCall,
        settled: &Settled,
    ) -> Ruling {
        let reason = wording::reason(self, policy, decided, settled);
        let mut ruling = Ruling::new(
            decided.record.decision.verdict(),
            if self.gate.acts { policy.settings().mode } else { Mode::Observe },
            settled.effect,
            reason,
        );
        ruling.findings = wording::as_told(self, policy, &decided.findings, decided, settled);
        ruling.warnings =
            self.gate.audience.warnings(&decided.record.warnings, policy, self.call.at);
        ruling.enforcing = FailureTerms::of(policy).stops_calls();
        ruling.enforced.clone_from(&decided.record.enforced);
        ruling.known_tool = self.gate.known_tool(policy, self.call);
        ruling.approval = settled.waits_for().map(str::to_owned);
        ruling.spent_approval = settled.spends().map(str::to_owned);
        ruling.handover = settled.handover;
        ruling
    }
}

/// An approval lets a call through once, so a call that spends one has no retries.
fn tie_to_retries(record: &mut CallRecord, view: &StateView<'_>) {
    let Some((mut digests, is_retry)) = view.digests() else { return };
    if !is_retry && matches!(record.settlement, Some(Settlement::Approved { .. })) {
        digests.retry = None;
    }
    record.retry = is_retry;
    record.digests = Some(digests);
}
