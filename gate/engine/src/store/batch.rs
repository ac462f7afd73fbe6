//! Group commit: the turns that come while one flush is under way share the log's lock, and then
//! the next flush.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;
use tallygate_receipts::{Unsynced, Writer};

use super::cache::Cache;
use crate::Error;

/// The threads of one process that write to one log.
pub(super) struct Group {
    pub(super) shared: Mutex<Shared>,
    /// Held during each flush. Meanwhile the next batch grows.
    flushing: Mutex<()>,
}

/// What one turn at a time may use.
pub(super) struct Shared {
    pub(super) cache: Cache,
    pub(super) key: Option<[u8; 32]>,
    pub(super) batch: Option<Batch>,
}

/// The log, for as long as this process holds its lock.
pub(super) struct Batch {
    pub(super) writer: Writer,
    /// The policies whose snapshots are known to be in the store.
    pub(super) policies: Vec<String>,
    /// When it began, or last took a `config` receipt.
    pub(super) undisturbed_since: Instant,
    /// Set once a turn wants a flush, which is then what ends the batch.
    flushed: Option<Arc<Flushed>>,
}

type Flushed = OnceLock<Result<(), String>>;

/// Receipts that are written but may not be on disk yet. Wait for it soon: until someone does,
/// other processes cannot write. Dropping it waits too.
#[must_use]
pub struct Flush {
    group: Arc<Group>,
    flushed: Arc<Flushed>,
}

impl Group {
    pub(super) fn new(cache: Cache) -> Self {
        Self {
            shared: Mutex::new(Shared { cache, key: None, batch: None }),
            flushing: Mutex::new(()),
        }
    }
}

impl Batch {
    pub(super) fn new(writer: Writer) -> Self {
        Self { writer, policies: Vec::new(), undisturbed_since: Instant::now(), flushed: None }
    }

    pub(super) fn flush(&mut self, group: &Arc<Group>) -> Flush {
        Flush { group: group.clone(), flushed: self.flushed.get_or_insert_default().clone() }
    }
}

impl Shared {
    /// Ends a turn. That lets other processes in, unless a flush is about to.
    pub(super) fn leave(&mut self) {
        self.end_batch(None);
    }

    fn end_batch(&mut self, flushed: Option<&Arc<Flushed>>) -> Option<Unsynced> {
        let is_meant =
            |batch: &mut Batch| batch.flushed.as_ref().map(Arc::as_ptr) == flushed.map(Arc::as_ptr);
        let batch = self.batch.take_if(is_meant)?;
        self.cache.save_if_due();
        Some(batch.writer.unlock())
    }
}

impl Flush {
    /// Returns once the receipts would survive a power cut. The first to wait flushes for all.
    pub fn wait(&self) -> Result<(), Error> {
        let flush = || {
            let _flushing = self.group.flushing.lock();
            let unsynced = self.group.shared.lock().end_batch(Some(&self.flushed));
            let unsynced = unsynced.ok_or("the flush of the log was cut short")?;
            unsynced.sync().map_err(|error| error.to_string())
        };
        self.flushed.get_or_init(flush).clone().map_err(Error::Other)
    }
}

impl Drop for Flush {
    fn drop(&mut self) {
        let _ = self.wait();
    }
}
