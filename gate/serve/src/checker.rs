//! The blocking gate, for async callers: bounded in threads and time, and never without an answer.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tallygate_core::{Call, Event, Facts, GateAction, Mode, Ruling, Verdict};
use tallygate_engine::Gate;
use tallygate_engine::internal::{Options, STACK_BYTES};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::facts::Supplied;
use crate::flusher::{Flusher, Unflushed};
use crate::pool::{MAX_THREADS, Pool};
use crate::state::State;

/// For recording a failure. With the default timeout it stays inside a host's 30 s.
const LAST_CHANCE: Duration = Duration::from_secs(5);

pub(crate) struct Checker {
    gate: Arc<Gate>,
    pub(crate) timeout: Duration,
    pub(crate) state: Option<State>,
    pool: Pool,
    flusher: Flusher,
}

impl Checker {
    /// A runtime whose threads can decide, with some left over when every check hangs.
    pub(crate) fn runtime() -> io::Result<Runtime> {
        let threads = 2 * MAX_THREADS;
        Builder::new_multi_thread()
            .enable_all()
            .thread_stack_size(STACK_BYTES)
            .max_blocking_threads(threads)
            .build()
    }

    /// Call it within the runtime.
    pub(crate) fn new(gate: Gate, timeout: Duration, state: Option<State>) -> Self {
        let (gate, pool) = match &state {
            Some(state) => (state.attach_to(gate), Pool::for_waiting()),
            None => (gate, Pool::new()),
        };
        Self { gate: Arc::new(gate), timeout, state, pool, flusher: Flusher::start() }
    }

    /// Judges and records a call. `facts` stand in for this machine's disk.
    pub(crate) async fn check(
        &self,
        call: Call,
        can_ask: bool,
        mut facts: Option<Supplied>,
    ) -> Ruling {
        let (call, abandoned) = (Arc::new(call), Arc::new(AtomicBool::new(false)));
        let (judged, flag) = (call.clone(), abandoned.clone());
        let (gate, flusher, pool) = (self.gate.clone(), self.flusher.clone(), self.pool.clone());
        let arrived = Instant::now();
        let deadline = arrived + self.timeout;
        let checked = self.within_time(move |answer| {
            let (mut options, flush) = (Options::default(), Cell::new(None));
            (options.can_ask, options.abandoned, options.flush) =
                (can_ask, Some(&*flag), Some(&flush));
            (options.arrived, options.deadline) = (arrived, deadline);
            options.facts = facts.as_mut().map(|facts| facts as &mut dyn Facts);
            let ruling = gate.check_with(&judged, options);
            match flush.take() {
                Some(flush) => flusher.add(Unflushed { flush, ruling, answer }, pool.queued()),
                None => drop(answer.send(Ok(ruling))),
            }
        });
        let failure = match checked.await {
            Ok(Ok(ruling)) => return ruling,
            Ok(Err(error)) => Ok(error),
            Err(cause) => Err(cause),
        };
        abandoned.store(true, Ordering::SeqCst);
        match failure {
            Ok(error) => {
                let fail = move |gate: &Gate, _: &str| gate.fail_unflushed(&call, &error, can_ask);
                self.rule_on_failure("its receipt could not be written".into(), fail).await
            }
            Err(cause) => self.fail(call, cause, can_ask).await,
        }
    }

    /// Rules on a call that could not be decided. In observe mode it passes.
    pub(crate) async fn fail(&self, call: Arc<Call>, cause: String, can_ask: bool) -> Ruling {
        self.rule_on_failure(cause, move |gate, cause| gate.fail(&call, cause, can_ask)).await
    }

    /// Records a request that is not served, as stopped in any mode.
    pub(crate) async fn refuse(&self, call: Call, cause: String) -> Ruling {
        self.rule_on_failure(cause, move |gate, cause| gate.refuse(&call, cause)).await
    }

    /// Records an event that needs no verdict, and returns warnings for the person.
    pub(crate) async fn note(&self, event: Event) -> Vec<String> {
        let noted = self.run(move |gate| gate.note(&event)).await;
        noted.unwrap_or_else(|cause| vec![format!("Tallygate could not record an event: {cause}")])
    }

    /// The result of `work`, or why there is none. Work that has started runs to its end.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Gate) -> T + Send + 'static,
    ) -> Result<T, String> {
        let gate = self.gate.clone();
        self.within_time(move |result| drop(result.send(work(&gate)))).await
    }

    /// Waits for work whose caller has gone, unless it hangs.
    pub(crate) async fn drain(&self) {
        let _ = timeout(self.timeout, self.pool.idle()).await;
    }

    /// The longest that [`Checker::check`] takes.
    pub(crate) fn longest_check(&self) -> Duration {
        self.timeout + LAST_CHANCE
    }

    async fn within_time<T: Send + 'static>(
        &self,
        work: impl FnOnce(oneshot::Sender<T>) + Send + 'static,
    ) -> Result<T, String> {
        match timeout(self.timeout, self.pool.run(work)).await {
            Ok(finished) => finished.ok_or_else(|| "it panicked".into()),
            Err(_) => Err(format!("it had no answer after {} s", self.timeout.as_secs())),
        }
    }

    /// Runs outside the pool, because the pool may be what hangs.
    async fn rule_on_failure(
        &self,
        cause: String,
        rule: impl FnOnce(&Gate, &str) -> Ruling + Send + 'static,
    ) -> Ruling {
        let (gate, named) = (self.gate.clone(), cause.clone());
        let ruled = timeout(LAST_CHANCE, spawn_blocking(move || rule(&gate, &named))).await;
        ruled.ok().and_then(Result::ok).unwrap_or_else(|| stopped(&cause))
    }
}

/// A stop that owes nothing to the policy or the log.
pub(crate) fn stopped(cause: &str) -> Ruling {
    let reason = format!("[gate.error] Tallygate could not decide: {cause}.");
    Ruling::new(Verdict::Block, Mode::Enforce, GateAction::Stopped, reason)
}
