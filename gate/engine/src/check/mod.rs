//! One call, from the policy to the ruling.

mod course;
mod decider;
mod failure;
mod failure_terms;
mod judge;
mod overriding;
mod remedies;
mod settle;
mod wording;
mod world;

use std::cell::{Cell, OnceCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

pub use course::{Circumstances, Course, can_be_overridden};
pub use failure::unread_call;
pub use failure_terms::FailureTerms;
use judge::DecidedCall;
use serde_json::Value;
use settle::Settled;
use tallygate_core::record::Settlement;
use tallygate_core::session::SessionState;
use tallygate_core::spelling::rival_keys;
use tallygate_core::{
    Call, Decision, Facts, GateAction, Mode, RecordedFacts, Recorder, Ruling, Verdict,
};
use tallygate_policy::{STACK_BYTES, decide};
use world::{FactSource, SessionView, World};

use crate::approval::identity_of;
use crate::disk::Disk;
use crate::evidence::{Typed, with_source};
use crate::{ActivePolicy, Approval, Entry, Error, Flush, Gate, Transaction, known_files, program};

/// Each new attempt starts with more facts, so a few are enough unless the policy keeps changing.
const MAX_ATTEMPTS: usize = 16;
/// Tool names and ids are never cut when they are stored, so their length is limited.
const MAX_NAME_BYTES: usize = 1024;
/// JSON readers give up at 128 levels, and a receipt's body puts some around the call.
const MAX_NESTING: usize = 100;
const TIME_TO_TAKE_BACK: Duration = Duration::from_millis(200);
const NOTIFY_LIMIT: Duration = Duration::from_secs(5);

/// How one call is checked.
#[non_exhaustive]
pub struct Options<'a> {
    /// Whether the caller can put a question to a person. If not, an ESCALATE is staged.
    pub can_ask: bool,
    /// Answers in the place of this machine's files and git. No project policy is read then.
    pub facts: Option<&'a mut dyn Facts>,
    /// To be set by a caller that gives up and calls [`Gate::fail`]. The check then records nothing,
    /// and so spends no budget and no approval.
    pub abandoned: Option<&'a AtomicBool>,
    /// Given a prompt's id, its text if the host's records show that a person wrote it. Without
    /// this, no prompt can override the evidence pack.
    pub typed: Option<Typed<'a>>,
    /// Lets the check leave its [`Flush`] here, so that the thread is free for the next. The ruling
    /// then holds only once that has succeeded.
    pub flush: Option<&'a Cell<Option<Flush>>>,
    /// When the caller gives up. A receipt that is not on disk a little before then is taken back.
    pub deadline: Instant,
}

impl Default for Options<'_> {
    fn default() -> Self {
        let deadline = Instant::now() + Gate::DEADLINE;
        Self { can_ask: true, facts: None, abandoned: None, typed: None, flush: None, deadline }
    }
}

/// A decision with everything that went into it.
#[non_exhaustive]
pub struct Explanation {
    pub decision: Decision,
    pub facts: RecordedFacts,
    pub policy: Arc<ActivePolicy>,
}

/// What one call needs at each step of its check.
struct Check<'a> {
    gate: &'a Gate,
    call: &'a Call,
    can_ask: bool,
    abandoned: Option<&'a AtomicBool>,
    typed: Option<Typed<'a>>,
    flush: Option<&'a Cell<Option<Flush>>>,
    flush_by: Instant,
    /// The project whose policy applies.
    project: Option<String>,
    /// The first policy that was loaded, by whose routes the facts about edits are read.
    routed_by: &'a OnceCell<Arc<ActivePolicy>>,
    /// The decider's answer, kept because it is asked only once.
    decider: Option<Settlement>,
}

impl Gate {
    /// Judges a call and records it. Every failure ends in a ruling too.
    pub fn check(&self, call: &Call) -> Ruling {
        let checked = thread::scope(|scope| {
            let deep = thread::Builder::new().stack_size(STACK_BYTES);
            let worker = deep.spawn_scoped(scope, || self.check_with(call, Options::default()));
            worker
                .map_err(|error| format!("cannot start a thread: {error}"))?
                .join()
                .map_err(failure::panic_text)
        });
        checked.unwrap_or_else(|cause| self.fail(call, &cause, true))
    }
}

#[doc(hidden)]
impl Gate {
    /// How long a check may take before its caller should give up and call [`Gate::fail`].
    pub const DEADLINE: Duration = Duration::from_secs(20);

    /// Like [`Gate::check`], but on this thread, which needs a stack of [`STACK_BYTES`].
    pub fn check_with(&self, call: &Call, options: Options<'_>) -> Ruling {
        let can_ask = options.can_ask;
        let cause = match catch_unwind(AssertUnwindSafe(|| self.try_check(call, options))) {
            Ok(Ok(ruling)) => return ruling,
            Ok(Err(error)) => error.summary(),
            Err(panic) => failure::panic_text(panic),
        };
        self.fail(call, &cause, can_ask)
    }

    /// Decides a call as if it opened a session, and records nothing. It runs on this thread, which
    /// needs a stack of [`STACK_BYTES`].
    pub fn explain(&self, call: &Call) -> Result<Explanation, Error> {
        let policy = self.policy_for(call)?;
        let routed_by = OnceCell::from(policy.clone());
        let mut disk = with_source(call, &routed_by, Disk::new(call, &self.home));
        let mut live = |name: &str, subject: &str| match SessionState::covers(name) {
            true => SessionState::default().answer(name, subject, call.at),
            false => disk.answer(name, subject),
        };
        let mut recorder = Recorder::new(&mut live);
        let decision = decide(&policy, call, &mut recorder);
        Ok(Explanation { decision, facts: recorder.finish(), policy })
    }

    fn try_check(&self, call: &Call, options: Options<'_>) -> Result<Ruling, Error> {
        if [&call.tool, &call.session]
            .into_iter()
            .chain(&call.id)
            .any(|name| name.len() > MAX_NAME_BYTES)
        {
            return Err(Error::Refused(format!(
                "a tool name or an id is over {MAX_NAME_BYTES} bytes"
            )));
        }
        if is_too_deep(call) {
            return Err(Error::Refused(format!("the call nests over {MAX_NESTING} levels deep")));
        }
        if let Some([one, other]) = rival_keys(&call.input) {
            return Err(Error::Refused(format!(
                "the input has both `{one}` and `{other}`, which a tool may take for one name"
            )));
        }
        let on_disk = options.facts.is_none();
        let project =
            on_disk.then(|| self.project_of(&call.cwd, call.started_in.as_deref())).flatten();
        let routed_by = OnceCell::new();
        let mut disk = with_source(call, &routed_by, Disk::new(call, &self.home));
        let mut world = World::new(match options.facts {
            Some(facts) => FactSource::Caller(facts),
            None => FactSource::ThisMachine(&mut disk),
        });
        let mut check = Check {
            gate: self,
            call,
            can_ask: options.can_ask,
            abandoned: options.abandoned,
            typed: options.typed,
            flush: options.flush,
            flush_by: options.deadline - TIME_TO_TAKE_BACK,
            project,
            routed_by: &routed_by,
            decider: None,
        };
        for _ in 0..MAX_ATTEMPTS {
            if let Some(ruling) = check.attempt(&mut world)? {
                return Ok(ruling);
            }
        }
        Err(Error::Other(
            "the policy or the session kept changing while the call was decided".into(),
        ))
    }
}

fn is_too_deep(call: &Call) -> bool {
    fn exceeds(value: &Value, levels: usize) -> bool {
        let deeper = |inner| levels == 0 || exceeds(inner, levels - 1);
        match value {
            Value::Array(items) => items.iter().any(deeper),
            Value::Object(fields) => fields.values().any(deeper),
            _ => false,
        }
    }
    call.platform.values().chain([&call.input]).any(|value| exceeds(value, MAX_NESTING))
}

impl Check<'_> {
    /// Decides without the lock, then confirms and records under it. `None` asks for another try.
    fn attempt(&mut self, world: &mut World<'_>) -> Result<Option<Ruling>, Error> {
        let (gate, project) = (self.gate, self.project.clone());
        let loaded_at = Instant::now();
        let policy = gate.load_policy(project.as_deref())?;
        self.routed_by.get_or_init(|| policy.clone());
        let shadow = gate.shadow_of(&policy, project.as_deref());

        let mut view = SessionView::on_demand(gate, &self.call.session);
        let mut decided = self.judge(&policy, shadow.as_ref(), world, &mut view);
        if decided.needs_no_receipt(&policy) {
            return Ok(Some(self.ruling(&policy, &decided, &Settled::plain(GateAction::Passed))));
        }
        if let Some(Err(error)) = &view.seen {
            return Ok(Some(self.unrecorded(&policy, decided.findings, error)));
        }
        let overridden = self.override_of(&policy, &decided)?;
        decided.apply_override(&policy, overridden);
        if self.decider.is_none() {
            self.decider = self.consult_decider(&policy, &decided, world);
        }

        let is_on_this_disk = gate.acts && world.is_this_machine();
        let files = if is_on_this_disk { known_files::before(&decided.record) } else { Vec::new() };

        let opened = gate
            .begin()
            .and_then(|mut turn| Ok((turn.session_without_approvals(&self.call.session)?, turn)));
        if self.abandoned.is_some_and(|abandoned| abandoned.load(Ordering::SeqCst)) {
            let reason = "The check was abandoned".to_owned();
            return Ok(Some(Ruling::new(
                Verdict::Block,
                policy.settings().mode,
                GateAction::Stopped,
                reason,
            )));
        }
        let (session, mut turn) = match opened {
            Ok(opened) => opened,
            Err(error) => return Ok(Some(self.unrecorded(&policy, decided.findings, &error))),
        };
        if !turn.is_undisturbed_since(loaded_at) && !gate.is_current(&policy, project.as_deref()) {
            return Ok(None);
        }
        if view.differs_from(&session) {
            view.seen = Some(Ok(session.clone()));
            let again = world
                .without_fetching(|world| self.judge(&policy, shadow.as_ref(), world, &mut view));
            let Some(again) = again else { return Ok(None) };
            decided = again;
            decided.apply_override(&policy, overridden);
        }
        if decided.record.warnings == session.warned {
            decided.record.warnings.clear();
        }
        if !files.is_empty() {
            let key = turn.key()?;
            let states =
                files.iter().map(|(path, found)| known_files::state_of(&key, path, found.as_ref()));
            decided.record.files = states.collect();
        }
        let findings = decided.findings.clone();
        let recorded = self.record(turn, &policy, decided, world);
        Ok(Some(recorded.unwrap_or_else(|error| self.unrecorded(&policy, findings, &error))))
    }

    fn record(
        &self,
        mut turn: Box<dyn Transaction + '_>,
        policy: &ActivePolicy,
        mut decided: DecidedCall,
        world: &World<'_>,
    ) -> Result<Ruling, Error> {
        let settled = self.settle(policy, &decided, world, &mut *turn)?;
        let mut ruling = self.ruling(policy, &decided, &settled);
        decided.record.settlement = settled.settlement.or(decided.record.settlement);
        let staged = Approval::staged_by(&decided.record, None);

        // A power cut must not give back what was spent, or clear a mark.
        let advance = &decided.record.decision.advance;
        let needs_flush = ruling.verdict != Verdict::Allow
            || !advance.totals.is_empty()
            || !advance.marks.is_empty();
        let mut entry = Entry::of_call(decided.record, &ruling, Some(policy));
        (entry.shadow, entry.line.replay) = (decided.shadow.as_deref(), Some(decided.replay));
        let identity = identity_of(self.call);
        let (receipt, flush) =
            self.gate.commit_unflushed(turn, entry, Some(&identity), needs_flush, self.flush_by)?;
        wording::add_receipt(&mut ruling, receipt);

        let notify = &policy.settings().approvals.notify;
        let announced = staged.filter(|_| !notify.is_empty());
        match self.flush.filter(|_| announced.is_none()) {
            Some(left) => left.set(flush),
            None => flush.map_or(Ok(()), |flush| flush.wait())?,
        }
        if let Some(approval) = announced
            && let Err(cause) = program::run(notify, &approval.to_json(self.call.at), NOTIFY_LIMIT)
        {
            ruling
                .warnings
                .push(format!("Nobody was notified of approval {}: {cause}", approval.id));
        }
        Ok(ruling)
    }

    fn ruling(&self, policy: &ActivePolicy, decided: &DecidedCall, settled: &Settled) -> Ruling {
        let reason = wording::reason(policy, decided, settled);
        let mut ruling = Ruling::new(
            decided.record.decision.verdict(),
            if self.gate.acts { policy.settings().mode } else { Mode::Observe },
            settled.effect,
            reason,
        );
        ruling.findings = wording::as_told(policy, &decided.findings, decided, settled);
        ruling.warnings.clone_from(&decided.record.warnings);
        ruling.approval = settled.waits_for().map(str::to_owned);
        ruling.handover = settled.handover;
        ruling
    }
}
