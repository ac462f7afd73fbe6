//! One call, from the policy to the ruling.

mod audience;
mod course;
mod decider;
mod failure;
mod failure_terms;
mod judge;
mod look;
mod overriding;
mod recording;
mod remedies;
mod settle;
mod state_view;
mod wording;
mod world;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

pub(crate) use audience::Audience;
pub use course::{Circumstances, Course, can_be_overridden};
pub(crate) use failure::LAST_LOCK_WAIT;
pub use failure::unread_call;
pub use failure_terms::FailureTerms;
use judge::DecidedCall;
pub(crate) use look::Looks;
use look::{Look, Place};
use serde_json::Value;
use settle::Settled;
use state_view::{Source, StateView};
use tallygate_core::keyed::Lookup;
use tallygate_core::record::Settlement;
use tallygate_core::session::SessionState;
use tallygate_core::spelling::rival_keys;
use tallygate_core::{
    Answer, Call, Decision, Facts, Finding, GateAction, Mode, Question, RecordedFacts, Recorder,
    Ruling, Verdict,
};
use tallygate_policy::{STACK_BYTES, decide};
use world::{FactSource, World};

use crate::disk::Disk;
use crate::evidence::{Typed, with_source};
use crate::keyed::Track;
use crate::{ActivePolicy, Error, Flush, Gate, known_files};

/// Each new attempt starts with more facts, so a few are enough unless the policy keeps changing.
const MAX_ATTEMPTS: usize = 16;
/// Tool names and ids are never cut when they are stored, so their length is limited.
const MAX_NAME_BYTES: usize = 1024;
/// JSON readers give up at 128 levels, and a receipt's body puts some around the call.
const MAX_NESTING: usize = 100;
const TIME_TO_TAKE_BACK: Duration = Duration::from_millis(200);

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
    /// When the call had arrived. Any reading of the policy that began later is fresh enough for it.
    pub arrived: Instant,
}

impl Default for Options<'_> {
    fn default() -> Self {
        let arrived = Instant::now();
        Self {
            can_ask: true,
            facts: None,
            abandoned: None,
            typed: None,
            flush: None,
            deadline: arrived + Gate::DEADLINE,
            arrived,
        }
    }
}

/// A decision with everything that went into it.
#[non_exhaustive]
pub struct Explanation {
    pub decision: Decision,
    pub facts: RecordedFacts,
    pub policy: Arc<ActivePolicy>,
}

impl Explanation {
    /// The findings that would be acted on.
    pub fn enforced(&self) -> impl Iterator<Item = &Finding> {
        self.decision.findings.iter().filter(|it| self.policy.mode_of(it) == Mode::Enforce)
    }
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
    /// The decider's answer, kept because it is asked only once.
    decider: Option<Settlement>,
    /// Whether the shared state is out of reach, and the call was found not to need it.
    is_cut_off: bool,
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
        let error = match catch_unwind(AssertUnwindSafe(|| self.try_check(call, options))) {
            Ok(Ok(ruling)) => return ruling,
            Ok(Err(error)) => error,
            Err(panic) => Error::Other(failure::panic_text(panic)),
        };
        self.fail_by(call, &error, can_ask)
    }

    /// Decides a call as if it opened a session, with the totals by key as they stand, and records
    /// nothing. It runs on this thread, which needs a stack of [`STACK_BYTES`].
    pub fn explain(&self, call: &Call) -> Result<Explanation, Error> {
        self.rehearse(call, |name, subject, world, view| match name {
            Lookup::NAME => view.answer(Track::Policy, name, subject),
            _ if SessionState::covers(name) => {
                SessionState::default().answer(name, subject, call.at)
            }
            _ => world.answer(name, subject),
        })
    }

    /// Like [`Gate::explain`], but in the call's session as it stands.
    pub fn foresee(&self, call: &Call) -> Result<Explanation, Error> {
        self.rehearse(call, judge::answer_in_session)
    }

    fn rehearse(
        &self,
        call: &Call,
        answer: impl Fn(&str, &str, &mut World<'_>, &mut StateView<'_>) -> Answer<Value>,
    ) -> Result<Explanation, Error> {
        let policy = self.policy_for(call)?;
        let mut disk = with_source(call, policy.clone(), Disk::new(call, &self.home));
        let mut view = StateView::on_demand(self, call);
        let has_state = self.store.is_shared() || self.home.store_dir().exists();
        view.start(if has_state { Source::Store } else { Source::Guess });
        let mut world = World::new(FactSource::ThisMachine(&mut disk));
        let mut live = |name: &str, subject: &str| answer(name, subject, &mut world, &mut view);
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
        let place = options.facts.is_none().then(|| Place::of(call));
        let first = self.look_since(options.arrived, place)?;
        let mut disk = with_source(call, first.policy.clone(), Disk::new(call, &self.home));
        let mut disk = |name: &str, subject: &str| first.answer(&mut disk, name, subject);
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
            decider: None,
            is_cut_off: false,
        };
        let mut view = StateView::on_demand(self, call);
        let mut look = first.clone();
        for _ in 0..MAX_ATTEMPTS {
            if let Some(ruling) = check.attempt(&look, &mut world, &mut view)? {
                return Ok(ruling);
            }
            look = self.look_since(Instant::now(), place)?;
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
    fn attempt(
        &mut self,
        look: &Look,
        world: &mut World<'_>,
        view: &mut StateView<'_>,
    ) -> Result<Option<Ruling>, Error> {
        let (gate, policy, shadow) = (self.gate, &*look.policy, look.shadow.as_ref());
        view.start(self.source_of_state(policy));
        let mut decided = self.judge(policy, shadow, world, view);
        if let Some(error) = view.take_failure() {
            return self.after_store_failed(error, policy, &decided, view);
        }
        if decided.needs_no_receipt(policy) {
            return Ok(Some(self.ruling(policy, &decided, &Settled::plain(GateAction::Passed))));
        }
        let overridden = self.override_of(policy, &decided)?;
        decided.apply_override(policy, overridden);
        if self.decider.is_none() {
            self.decider = self.consult_decider(policy, &decided, world);
        }

        let is_on_this_disk = gate.acts && world.is_this_machine();
        let files = if is_on_this_disk { known_files::before(&decided.record) } else { Vec::new() };
        let release = look.release(gate);

        let opened = if self.is_cut_off { gate.begin_unshared() } else { gate.begin() }
            .and_then(|mut turn| Ok((view.lock(&mut *turn, &decided.record)?, turn)));
        if self.abandoned.is_some_and(|abandoned| abandoned.load(Ordering::SeqCst)) {
            let reason = "The check was abandoned".to_owned();
            return Ok(Some(Ruling::new(
                Verdict::Block,
                policy.settings().mode,
                GateAction::Stopped,
                reason,
            )));
        }
        let (has_moved, mut turn) = match opened {
            Ok(opened) => opened,
            Err(error) => return self.after_store_failed(error, policy, &decided, view),
        };
        if !look.is_current(gate, &*turn) {
            return Ok(None);
        }
        if has_moved {
            view.start(Source::Locked);
            let again = world.without_fetching(|world| self.judge(policy, shadow, world, view));
            let is_locked = view.has_locked_all_of(&again.as_ref().unwrap_or(&decided).record);
            let Some(again) = again.filter(|_| is_locked) else { return Ok(None) };
            decided = again;
            decided.apply_override(policy, overridden);
        }
        if decided.record.warnings == view.warned() {
            decided.record.warnings.clear();
        }
        if !files.is_empty() {
            let key = turn.key()?;
            let states =
                files.iter().map(|(path, found)| known_files::state_of(&key, path, found.as_ref()));
            decided.record.files = states.collect();
        }
        let (findings, needs_state) =
            (decided.findings.clone(), needs_state(policy, &decided, view));
        match self.record(turn, policy, release, decided, world, view) {
            Ok(ruling) => Ok(Some(ruling)),
            Err(error) => self.go_on_without_store(error, policy, findings, needs_state),
        }
    }

    /// A guess must not end a check, nor be put before the decider.
    fn source_of_state(&self, policy: &ActivePolicy) -> Source {
        let is_confirmed =
            || !policy.is_quiet(&self.call.tool) && policy.settings().decider.is_empty();
        match self.is_cut_off {
            true => Source::Nowhere,
            false if self.gate.store.is_shared() && is_confirmed() => Source::Guess,
            false => Source::Store,
        }
    }

    fn after_store_failed(
        &mut self,
        error: Error,
        policy: &ActivePolicy,
        decided: &DecidedCall,
        view: &StateView<'_>,
    ) -> Result<Option<Ruling>, Error> {
        let needs_state = needs_state(policy, decided, view);
        self.go_on_without_store(error, policy, decided.findings.clone(), needs_state)
    }

    /// Without the log there can be no receipt. Without the shared state there can, and a call
    /// that does not need that is decided again.
    fn go_on_without_store(
        &mut self,
        error: Error,
        policy: &ActivePolicy,
        findings: Vec<Finding>,
        needs_state: bool,
    ) -> Result<Option<Ruling>, Error> {
        match error {
            Error::SharedState(_) if needs_state || self.is_cut_off => Err(error),
            Error::SharedState(_) => {
                self.is_cut_off = true;
                Ok(None)
            }
            _ => Ok(Some(self.unrecorded(policy, findings, &error))),
        }
    }
}

/// Whether the call reads state, adds to it, or may meet an approval.
fn needs_state(policy: &ActivePolicy, decided: &DecidedCall, view: &StateView<'_>) -> bool {
    view.was_read_by_policy()
        || !decided.record.decision.advance.is_empty()
        || policy.settings().reads_call_counts
        || decided.enforced_verdict() == Verdict::Escalate
}
