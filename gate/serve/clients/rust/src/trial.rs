//! A trial in observe mode: calls that ran without a ruling, until the service has them on record.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::transport::Transport;

const PAUSE_BETWEEN_TRIES: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Trial {
    has_lapsed: AtomicBool,
    missed: Mutex<Option<Missed>>,
    /// Held while the count is on its way, so that it is not sent twice.
    sending: Mutex<()>,
}

#[derive(Clone)]
struct Missed {
    calls: u64,
    since: Instant,
    transport: Transport,
}

impl Trial {
    /// Counts a call for which the service could not be reached, and tells whether it may run.
    pub(crate) fn lets_run(self: &Arc<Self>, transport: &Transport) -> bool {
        if self.has_lapsed.load(Ordering::SeqCst) {
            return false;
        }
        let begin = || {
            let trial = Arc::downgrade(self);
            // Without the thread, the count still goes with the next answer.
            let _ = thread::Builder::new().spawn(move || keep_trying(&trial));
            Missed { calls: 0, since: Instant::now(), transport: transport.clone() }
        };
        self.missed().get_or_insert_with(begin).calls += 1;
        true
    }

    /// Takes in a reply of the service, which shows that it is back.
    pub(crate) fn hear(&self, reply: &str) {
        self.lapse_unless_observing(reply);
        self.deliver();
    }

    pub(crate) fn unrecorded(&self) -> u64 {
        self.missed().as_ref().map_or(0, |missed| missed.calls)
    }

    fn lapse_unless_observing(&self, reply: &str) {
        if serde_json::from_str::<Value>(reply).unwrap_or_default()["enforcing"] != false {
            self.has_lapsed.store(true, Ordering::SeqCst);
        }
    }

    fn deliver(&self) {
        let Ok(_sending) = self.sending.try_lock() else { return };
        let Some(Missed { calls, since, transport }) = self.missed().clone() else { return };
        let gap = json!({ "calls": calls, "seconds": since.elapsed().as_secs_f64() });
        let Ok(reply) = transport.post("/v1/gaps", &gap) else { return };
        self.lapse_unless_observing(&reply);
        self.missed().take_if(|missed| {
            missed.calls -= calls;
            missed.calls == 0
        });
    }

    fn missed(&self) -> MutexGuard<'_, Option<Missed>> {
        self.missed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        self.deliver();
    }
}

fn keep_trying(trial: &Weak<Trial>) {
    loop {
        thread::sleep(PAUSE_BETWEEN_TRIES);
        let Some(trial) = trial.upgrade().filter(|trial| trial.unrecorded() > 0) else { return };
        trial.deliver();
    }
}
