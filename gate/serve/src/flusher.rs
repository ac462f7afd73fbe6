//! Sending rulings once their receipts are on disk. A flush costs more than a check does, so the
//! checks that arrive together share one.

use std::mem;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tallygate_core::Ruling;
use tallygate_engine::Error;
use tallygate_engine::internal::Flush;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;

/// The longest that a flush is put off so that more checks can share it.
const LINGER: Duration = Duration::from_millis(2);

/// A ruling that is not sent until its receipt is on disk.
pub(crate) struct Unflushed {
    pub(crate) flush: Flush,
    pub(crate) ruling: Ruling,
    pub(crate) answer: oneshot::Sender<Result<Ruling, Error>>,
}

#[derive(Clone)]
pub(crate) struct Flusher {
    state: Arc<Mutex<State>>,
    /// Sent while `state` is locked, so that no signal outlives the rulings that it is about.
    signals: mpsc::Sender<Due>,
}

#[derive(Default)]
struct State {
    waiting: Vec<Unflushed>,
    being_flushed: usize,
    /// The most checks that were under way at once, since a flush last waited for them in vain.
    crowd: usize,
}

#[derive(PartialEq)]
enum Due {
    Soon,
    Now,
}

impl Flusher {
    /// Call it within the runtime.
    pub(crate) fn start() -> Self {
        let (signals, received) = mpsc::channel();
        let flusher = Self { state: Arc::default(), signals };
        let state = flusher.state.clone();
        spawn_blocking(move || {
            for due in &received {
                let was_in_vain = due == Due::Soon && received.recv_timeout(LINGER).is_err();
                let mut locked = state.lock();
                received.try_iter().for_each(drop);
                let round = mem::take(&mut locked.waiting);
                locked.being_flushed = round.len();
                if was_in_vain {
                    locked.crowd = 0;
                }
                drop(locked);
                flush_and_answer(round);
                state.lock().being_flushed = 0;
            }
        });
        flusher
    }

    /// `queued` checks have yet to start. Once half of the crowd is ready it is flushed, and the
    /// cores work on the other half while the disk is busy. A lone check is thus flushed at once.
    pub(crate) fn add(&self, unflushed: Unflushed, queued: usize) {
        let mut state = self.state.lock();
        state.waiting.push(unflushed);
        let ready = state.waiting.len();
        state.crowd = state.crowd.max(queued + ready + state.being_flushed);
        let due = match ready {
            _ if 2 * ready >= state.crowd => Due::Now,
            1 => Due::Soon,
            _ => return,
        };
        let _ = self.signals.send(due);
    }
}

/// What an earlier flush has covered is answered first, since the next may hang.
fn flush_and_answer(mut round: Vec<Unflushed>) {
    loop {
        let ended: Vec<_> = round.extract_if(.., |it| it.flush.has_ended()).collect();
        if !ended.is_empty() {
            // From this thread, each answer would wake the runtime anew.
            tokio::spawn(async {
                for Unflushed { flush, ruling, answer } in ended {
                    let _ = answer.send(flush.wait().map(|()| ruling));
                }
            });
        }
        let Some(next) = round.first() else { return };
        let _ = next.flush.wait();
    }
}
