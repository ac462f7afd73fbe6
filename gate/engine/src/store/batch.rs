//! Group commit: the turns that come while one flush is under way share the log's lock, and then
//! the next flush.
//!
//! The lock is held until the flush has ended. So if it fails, its receipts are still the last in
//! the log and can be taken back, and the log never says that a stopped call passed.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::{Mutex, MutexGuard};
use tallygate_receipts::{Position, Unsynced, Writer};

use super::cache::Cache;
use super::syncer::Syncer;
use crate::Error;

/// After so many flushes a busy process lets go of the lock, so that other processes get a turn.
const FLUSHES_PER_BATCH: u32 = 16;

/// The threads of one process that write to one log.
pub(super) struct Group {
    pub(super) shared: Mutex<Shared>,
    /// Held during each flush. Meanwhile the next round grows.
    flushing: Mutex<Syncer>,
}

/// The state that the threads share. Only the thread whose turn it is may use it.
pub(super) struct Shared {
    pub(super) cache: Cache,
    pub(super) batch: Option<Batch>,
}

/// The log, for as long as this process holds its lock.
pub(super) struct Batch {
    pub(super) writer: Writer,
    /// The policies whose snapshots are known to be in the store.
    pub(super) policies: Vec<String>,
    /// When the batch began, or when a `config` receipt was last appended to it.
    pub(super) undisturbed_since: Instant,
    /// Whether the log has been told of what it missed before this batch.
    pub(super) has_noted_gap: bool,
    /// The round that is being flushed.
    running: Option<Round>,
    /// The round that is flushed next.
    growing: Option<Round>,
    flushes: u32,
}

/// The turns that share one flush.
struct Round {
    /// Where the log goes back to if the flush fails.
    start: Option<Position>,
    deadline: Instant,
    outcome: Arc<Outcome>,
}

type Outcome = OnceLock<Result<(), String>>;

/// Receipts that are written but may not be on disk yet. Wait for it soon: until someone does,
/// other processes cannot write. Dropping it waits too.
#[must_use]
pub struct Flush {
    group: Arc<Group>,
    outcome: Arc<Outcome>,
}

impl Group {
    pub(super) fn new(cache: Cache) -> Self {
        Self { shared: Mutex::new(Shared { cache, batch: None }), flushing: Mutex::default() }
    }

    fn flush(&self, outcome: &Arc<Outcome>) -> Result<(), String> {
        let mut syncer = self.flushing.lock();
        let mut shared = self.shared.lock();
        let Some((unsynced, deadline, is_last)) =
            shared.batch.as_mut().and_then(|batch| batch.start_flush(outcome))
        else {
            return Err("the receipts before it could not be flushed to disk".into());
        };
        let sync = || syncer.sync_by(unsynced, deadline);
        let synced = if is_last { sync() } else { MutexGuard::unlocked(&mut shared, sync) };
        shared.end_flush(synced)
    }
}

impl Batch {
    pub(super) fn new(writer: Writer) -> Self {
        Self {
            writer,
            policies: Vec::new(),
            undisturbed_since: Instant::now(),
            has_noted_gap: false,
            running: None,
            growing: None,
            flushes: 0,
        }
    }

    /// Whether it ends in receipts that may yet be taken back.
    pub(super) fn awaits_flush(&self) -> bool {
        self.running.is_some() || self.growing.is_some()
    }

    /// Has the next flush cover a turn whose receipts begin at `start`.
    pub(super) fn join(
        &mut self,
        group: &Arc<Group>,
        start: Option<Position>,
        deadline: Instant,
    ) -> Flush {
        let round =
            self.growing.get_or_insert_with(|| Round { start, deadline, outcome: Arc::default() });
        (round.start, round.deadline) = (round.start.or(start), round.deadline.min(deadline));
        Flush { group: group.clone(), outcome: round.outcome.clone() }
    }

    /// Keeps all that is written so far, whatever becomes of the flushes.
    pub(super) fn keep_written(&mut self) {
        self.running.iter_mut().chain(&mut self.growing).for_each(|round| round.start = None);
    }

    /// What is to be flushed and by when, and whether the batch must then end. `None` if the round
    /// was taken back with the one before it.
    fn start_flush(&mut self, outcome: &Arc<Outcome>) -> Option<(Unsynced, Instant, bool)> {
        let round = self.growing.take_if(|round| Arc::ptr_eq(&round.outcome, outcome))?;
        let deadline = self.running.insert(round).deadline;
        self.flushes += 1;
        Some((self.writer.unsynced(), deadline, self.flushes >= FLUSHES_PER_BATCH))
    }
}

impl Shared {
    /// Ends a turn. That lets other processes in, unless a flush is about to.
    pub(super) fn leave(&mut self) {
        if let Some(batch) = self.batch.take_if(|batch| !batch.awaits_flush()) {
            self.cache.save_if_due();
            batch.writer.unlock();
        }
    }

    fn end_flush(&mut self, synced: Result<(), String>) -> Result<(), String> {
        let Err(cause) = synced else {
            if let Some(batch) = &mut self.batch {
                batch.running = None;
            }
            self.leave();
            return Ok(());
        };
        let Some(Batch { writer, running, growing, .. }) = self.batch.take() else {
            return Err(cause);
        };
        self.cache.forget();
        let start = running.into_iter().chain(growing).find_map(|round| round.start);
        match start.map(|start| writer.take_back(start)) {
            Some(Err(error)) => Err(format!("{cause}, and its receipt may stand: {error}")),
            _ => Err(cause),
        }
    }
}

impl Flush {
    /// Whether [`Flush::wait`] would return at once.
    pub fn has_ended(&self) -> bool {
        self.outcome.get().is_some()
    }

    /// Returns once the receipts would survive a power cut. The first to wait flushes for all.
    /// After an error they are no longer in the log.
    pub fn wait(&self) -> Result<(), Error> {
        self.outcome.get_or_init(|| self.group.flush(&self.outcome)).clone().map_err(Error::Other)
    }
}

impl Drop for Flush {
    fn drop(&mut self) {
        let _ = self.wait();
    }
}
