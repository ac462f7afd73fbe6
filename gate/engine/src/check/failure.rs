//! When the gate itself fails: a proper answer all the same, and a receipt if at all possible.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use tallygate_core::{Call, Finding, Layer, Mode, ReceiptRef, Ruling, Verdict, text};
use tallygate_policy::Policy;

use super::remedies::{keep_away_from_terminal, keep_within_managed_policy};
use super::{Audience, Check, FailureTerms, MAX_NAME_BYTES, is_too_deep, wording};
use crate::approval::identity_of;
use crate::policy::{Posture, last_loaded};
use crate::redact::redact;
use crate::{ActivePolicy, Entry, Error, Gate};

/// The wait for the lock is short here, because the call may already have used up its deadline.
pub(crate) const LAST_LOCK_WAIT: Duration = Duration::from_secs(3);

/// What the caller could do with a failed call.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Caller {
    CanAsk,
    CannotAsk,
    CannotRun,
}

impl Caller {
    fn who(can_ask: bool) -> Self {
        if can_ask { Self::CanAsk } else { Self::CannotAsk }
    }
}

/// What is recorded of a call that could not be read.
pub fn unread_call(session: &str) -> Call {
    Call::new("", serde_json::Value::Null, session, "", chrono::Utc::now())
}

#[doc(hidden)]
impl Gate {
    /// Rules on a call that could not be decided, for `cause`. Where even the call is unknown,
    /// pass an [`unread_call`].
    pub fn fail(&self, call: &Call, cause: &str, can_ask: bool) -> Ruling {
        self.fail_with(call, cause, cause, Caller::who(can_ask))
    }

    /// Like [`Gate::fail`], for a cause of which the audience may be told only a part.
    pub fn fail_by(&self, call: &Call, error: &Error, can_ask: bool) -> Ruling {
        self.fail_with(call, &error.summary(), &self.audience.error(error), Caller::who(can_ask))
    }

    /// Like [`Gate::fail_by`], for a call whose receipt did not reach the disk.
    pub fn fail_unflushed(&self, call: &Call, error: &Error, can_ask: bool) -> Ruling {
        let [cause, told] = [error.summary(), self.audience.error(error)]
            .map(|cause| format!("its receipt could not be written: {cause}"));
        self.fail_with(call, &cause, &told, Caller::who(can_ask))
    }

    /// Like [`Gate::fail`], for a caller that cannot run the call in any mode: always a BLOCK.
    pub fn refuse(&self, call: &Call, cause: &str) -> Ruling {
        self.fail_with(call, cause, cause, Caller::CannotRun)
    }

    /// The receipt gets `cause`, and the caller `told`.
    fn fail_with(&self, call: &Call, cause: &str, told: &str, caller: Caller) -> Ruling {
        let load = || {
            if call.cwd.is_empty() { self.own_policy() } else { self.policy_for(call) }
        };
        let policy = catch_unwind(AssertUnwindSafe(load)).ok().and_then(Result::ok);
        let mut terms = match policy.as_deref() {
            Some(policy) => FailureTerms::of(policy),
            None => Posture::without_policy(&self.home),
        };
        if !self.acts {
            terms.mode = Mode::Observe;
        }
        if caller == Caller::CannotRun {
            terms = terms.refusing();
        }

        let maker = self.maker_of_failure(terms, policy.as_deref().map(|active| &**active));
        let worded = |cause: &str, audience: &Audience| {
            let what = format!("could not decide: {cause}");
            failed(terms, &what, caller == Caller::CanAsk, &maker, audience)
        };
        let (stored, mut ruling) = (worded(cause, &Audience::Local), worded(told, &self.audience));
        let record = || self.record_failure(call, cause, caller, policy.as_deref(), &stored);
        match catch_unwind(AssertUnwindSafe(record))
            .unwrap_or_else(|panic| Err(Error::Other(panic_text(panic))))
        {
            Ok(receipt) => wording::add_receipt(&mut ruling, receipt, &self.audience),
            Err(error) => {
                self.store.missed_call(&error.to_string());
                let error = self.audience.error(&error);
                let both = format!("could not decide ({told}), nor write a receipt: {error}");
                ruling = without_receipt(terms, &both, &maker, &self.audience);
            }
        }
        ruling.known_tool = policy.and_then(|policy| self.known_tool(&policy, call));
        ruling
    }

    /// Names the highest layer that has a failure stop its call.
    fn maker_of_failure(&self, terms: FailureTerms, policy: Option<&Policy>) -> String {
        let stops_calls = |layer: &Layer| policy.is_some_and(|it| it.stops_calls_in(*layer));
        let layer = match terms.is_managed {
            true => Layer::Managed,
            false => Layer::ALL.iter().copied().find(stops_calls).unwrap_or(Layer::User),
        };
        // While the policy does not load, the contact is the one that last did.
        let recall = || {
            let files: Vec<PathBuf> = match layer {
                Layer::Managed => self.home.managed_policies().collect(),
                _ => vec![self.home.policy_file()],
            };
            let copies =
                files.iter().filter_map(|file| last_loaded::recall(&self.home, layer, file));
            Policy::load(&copies.collect::<Vec<_>>()).ok()
        };
        let needs_recall = policy.is_none() && terms.stops_calls();
        let last = needs_recall.then(|| catch_unwind(AssertUnwindSafe(recall)).ok()?).flatten();
        let error = Finding::new(Finding::ERROR, terms.on_error, layer, String::new());
        let contact = policy.or(last.as_ref()).and_then(|policy| policy.contact_for(&error));
        wording::decided_by(vec![(layer, contact)])
    }

    fn record_failure(
        &self,
        call: &Call,
        cause: &str,
        caller: Caller,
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
        record.refused = caller == Caller::CannotRun;
        record.cannot_ask = caller != Caller::CanAsk;
        record.decision.findings.clone_from(&ruling.findings);
        record.enforced.clone_from(&ruling.enforced);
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
        let forms = policy.filter(|_| !too_deep).map(|policy| policy.trusted_forms(call));
        redact(&mut record, &forms.unwrap_or_default(), policy.map(|active| &**active));
        let mut turn = self.store.begin_unshared(Instant::now() + LAST_LOCK_WAIT)?;
        self.note_release(&mut *turn, call.at)?;
        self.commit(turn, Entry::of_call(record, ruling, policy), Some(&identity_of(call)), true)
    }
}

impl Check<'_> {
    /// The ruling on a call that was decided but whose receipt could not be written.
    pub(super) fn unrecorded(
        &self,
        policy: &ActivePolicy,
        mut findings: Vec<Finding>,
        error: &Error,
    ) -> Ruling {
        self.gate.store.missed_call(&error.to_string());
        let (gate, terms) = (self.gate, FailureTerms::of(policy));
        let what = format!("could not write its receipt: {}", gate.audience.error(error));
        let maker = gate.maker_of_failure(terms, Some(policy));
        let mut ruling = without_receipt(terms, &what, &maker, &gate.audience);
        ruling.known_tool = gate.known_tool(policy, self.call);
        let enforced =
            findings.iter().filter(|it| gate.acts && policy.mode_of(it) == Mode::Enforce);
        ruling.enforced.extend(enforced.map(|finding| finding.rule.clone()));
        if terms.is_managed {
            keep_within_managed_policy(policy, &mut findings);
        }
        gate.reword(&mut findings, self.call);
        ruling
            .findings
            .extend(findings.into_iter().filter(|finding| finding.rule != Finding::SUSPENDED));
        ruling
    }
}

/// A person's yes would not be on record either, so `on_error` cannot soften this.
fn without_receipt(terms: FailureTerms, what: &str, maker: &str, audience: &Audience) -> Ruling {
    failed(FailureTerms { on_error: Verdict::Block, ..terms }, what, false, maker, audience)
}

fn failed(
    terms: FailureTerms,
    what: &str,
    can_ask: bool,
    maker: &str,
    audience: &Audience,
) -> Ruling {
    let what = text::one_line(what, 500);
    let (mut decision, effect) = terms.decide(format!("Tallygate {what}"), can_ask);
    if !audience.is_local() {
        decision.findings.iter_mut().for_each(keep_away_from_terminal);
    }
    let reason = wording::list(&decision.findings, audience).join("\n");
    let mut ruling = Ruling::new(decision.verdict(), terms.mode, effect, reason);
    ruling.enforcing = terms.stops_calls();
    if ruling.proceed() {
        ruling.warnings.push(format!("Tallygate {what}. It is only observing, so the call runs."));
    } else {
        ruling.reason += &format!("\n{maker}");
        ruling.enforced = decision.rules().into_iter().map(str::to_owned).collect();
    }
    ruling.findings = decision.findings;
    ruling
}

pub(super) fn panic_text(panic: Box<dyn Any + Send>) -> String {
    let message = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| panic.downcast_ref().copied());
    format!("it panicked: {}", message.unwrap_or("no message"))
}
