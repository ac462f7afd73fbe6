//! When the gate itself fails: a proper answer all the same, and a receipt if at all possible.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use tallygate_core::{Call, Finding, GateEffect, Layer, Mode, ReceiptRef, Ruling, Verdict, text};

use super::{Check, MAX_NAME_BYTES, is_too_deep, wording};
use crate::gate::identity_of;
use crate::policy::Posture;
use crate::redact::redact;
use crate::{ActivePolicy, Entry, Error, Gate};

/// Short, because the call may already have used up its deadline.
const LAST_LOCK_WAIT: Duration = Duration::from_secs(3);
const WAY_OUT: &str = "The person can run `tallygate doctor` in their own terminal, \
                       or `tallygate mode observe` to carry on without enforcement";

impl Gate {
    /// Rules on a call that could not be decided, for `cause`. Where even the call is unknown,
    /// pass one that holds only the time.
    pub fn fail(&self, call: &Call, cause: &str, can_ask: bool) -> Ruling {
        self.fail_with(call, cause, can_ask, |_| {})
    }

    /// Like [`Gate::fail`], for a caller that cannot run the call in any mode: always a BLOCK.
    pub fn refuse(&self, call: &Call, cause: &str) -> Ruling {
        self.fail_with(call, cause, false, |posture| {
            (posture.failures, posture.on_error) = (Mode::Enforce, Verdict::Block);
        })
    }

    fn fail_with(
        &self,
        call: &Call,
        cause: &str,
        can_ask: bool,
        amend: fn(&mut Posture),
    ) -> Ruling {
        let load = || {
            if call.cwd.is_empty() { self.own_policy() } else { self.policy_for(call) }
        };
        let policy = catch_unwind(AssertUnwindSafe(load)).ok().and_then(Result::ok);
        let mut posture = policy
            .as_deref()
            .map_or_else(|| Posture::without_policy(&self.home), |p| Posture::of(p));
        if !self.acts {
            posture.failures = Mode::Observe;
        }
        amend(&mut posture);

        let mut ruling =
            failed(&posture, posture.on_error, &format!("could not decide: {cause}"), can_ask);
        let record = || self.record_failure(call, cause, policy.as_deref(), &ruling);
        match catch_unwind(AssertUnwindSafe(record))
            .unwrap_or_else(|panic| Err(Error::Other(panic_text(panic))))
        {
            Ok(receipt) => ruling.receipt = Some(receipt),
            Err(error) => {
                self.store.missed(&format!("a call: {error}"));
                let both = format!("could not decide ({cause}), nor write a receipt: {error}");
                ruling = failed(&posture, Verdict::Block, &both, false);
            }
        }
        ruling
    }

    fn record_failure(
        &self,
        call: &Call,
        cause: &str,
        policy: Option<&ActivePolicy>,
        ruling: &Ruling,
    ) -> Result<ReceiptRef, Error> {
        let mut record = self.blank_record(call.clone());
        for name in
            [&mut record.call.tool, &mut record.call.session].into_iter().chain(&mut record.call.id)
        {
            name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        }
        record.project.clone_from(&call.cwd);
        record.failure = Some(cause.to_owned());
        record.decision.findings.clone_from(&ruling.findings);
        if !ruling.proceed() {
            record.enforced = record.decision.rules().into_iter().map(str::to_owned).collect();
        }
        let too_deep = is_too_deep(call);
        if too_deep {
            record.call.platform.clear();
        }
        // Without the policy its own patterns are out of reach, so nothing they might cover is kept.
        if policy.is_none() || too_deep {
            let input = record.call.input.take();
            record.call.withheld =
                input.as_object().into_iter().flat_map(|o| o.keys().cloned()).collect();
        }
        redact(&mut record, policy.map_or(&[], |policy| &policy.settings().receipts.redact));
        let turn = self.store.begin(Instant::now() + LAST_LOCK_WAIT)?;
        self.commit(turn, Entry::of_call(record, ruling, policy), Some(&identity_of(call)), true)
    }
}

impl Check<'_> {
    /// The ruling on a call that was decided but whose receipt could not be written.
    pub(super) fn unrecorded(
        &self,
        policy: &ActivePolicy,
        findings: Vec<Finding>,
        error: &Error,
    ) -> Ruling {
        self.gate.store.missed(&format!("a call: {error}"));
        let what = format!("could not write its receipt: {error}");
        let mut ruling = failed(&Posture::of(policy), Verdict::Block, &what, false);
        ruling
            .findings
            .extend(findings.into_iter().filter(|finding| finding.rule != Finding::SUSPENDED));
        ruling
    }
}

fn failed(posture: &Posture, verdict: Verdict, what: &str, can_ask: bool) -> Ruling {
    let what = text::one_line(what, 500);
    let mut error = Finding::new(Finding::ERROR, verdict, Layer::User, format!("Tallygate {what}"));
    WAY_OUT.clone_into(&mut error.remedy);
    let mut findings = vec![error];
    if posture.suspended {
        let reason = "The agent's mandate is suspended".to_owned();
        findings.push(Finding::new(Finding::SUSPENDED, Verdict::Block, Layer::User, reason));
    }
    let verdict = if posture.suspended { Verdict::Block } else { verdict };
    let effect = match (posture.failures, verdict) {
        (Mode::Observe, _) if !posture.suspended => GateEffect::Passed,
        (_, Verdict::Escalate) if can_ask => GateEffect::Asked,
        _ => GateEffect::Stopped,
    };
    let mut ruling =
        Ruling::new(verdict, posture.failures, effect, wording::list(&findings).join("\n"));
    if ruling.proceed() {
        ruling.warnings.push(format!("Tallygate {what}. It is only observing, so the call runs."));
    }
    ruling.findings = findings;
    ruling
}

pub(super) fn panic_text(panic: Box<dyn Any + Send>) -> String {
    let message = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| panic.downcast_ref().copied());
    format!("it panicked: {}", message.unwrap_or("no message"))
}
