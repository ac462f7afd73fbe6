//! The store of a replica: its own chain, with sessions, totals and approvals on a server.
//!
//! What a call spends is committed on the server before its receipt is written. Whatever could let
//! another call through is committed after its receipt is on disk.

mod held;
mod in_memory;
mod remembered;
mod turn;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

pub use in_memory::InMemory;
use parking_lot::Mutex;
pub use remembered::Remembered;
use tallygate_core::Time;
use tallygate_core::release::Standing;
use tallygate_receipts::Unreached;
use turn::Turn;

use super::{FileStore, Store, Transaction};
use crate::gate::random;
use crate::{Error, Home};

/// The variable that names the server. It may hold a password, so no program inherits it.
pub const URL_VARIABLE: &str = "TALLYGATE_STATE";

/// A record's name. It is a hash, and tells nothing.
pub type Name = super::tree::Name;

/// Why the server could not be used. Callers see it, so it names no address, user or path.
pub type Cause = String;

/// A server that keeps named records for replicas. It need not know what they mean.
pub trait Server: Send + Sync {
    /// It must answer without I/O once it has succeeded.
    fn identity(&self) -> Result<Identity, Cause>;

    /// Waits until no other lease, of any replica, has one of the names. They need not exist.
    fn lease(&self, names: &[Name], deadline: Instant) -> Result<Box<dyn Lease + '_>, Cause>;

    /// A record as it was last committed.
    fn read(&self, name: &Name, deadline: Instant) -> Result<Option<Vec<u8>>, Cause>;

    /// The records of at least `rank`, which is above zero, as they were last committed.
    fn ranked(&self, rank: u64, deadline: Instant) -> Result<Vec<Vec<u8>>, Cause>;
}

/// The right to some names, and to the records that only their holder ever changes. Dropping it
/// gives that up, and changes nothing.
pub trait Lease {
    /// Any record, with all that earlier holders of the leased names have changed.
    fn get(&mut self, name: &Name) -> Result<Option<Vec<u8>>, Cause>;

    /// Makes all of the changes or none, and ends the lease. It returns once they, and what the
    /// lease has read, would survive a crash of the server. After an error they may have been made.
    fn commit(self: Box<Self>, changes: Vec<Change>) -> Result<(), Cause>;
}

/// What is drawn once, when the first replica meets an empty server.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    /// Receipts name the state by this.
    pub id: String,
    /// The secret for pseudonyms and digests, which replicas must agree on.
    pub key: [u8; 32],
}

impl Identity {
    pub fn draw() -> Result<Self, Error> {
        let id = blake3::Hash::from_bytes(random()?).to_hex()[..16].to_owned();
        Ok(Self { id, key: random()? })
    }
}

/// The new contents of one record.
#[derive(Clone, Debug)]
pub struct Change {
    pub name: Name,
    /// Below 2^63, and zero for all but a few records.
    pub rank: u64,
    /// From when the server may delete it.
    pub expires: Option<Time>,
    pub bytes: Vec<u8>,
}

pub struct SharedStore {
    log: FileStore,
    server: Arc<dyn Server>,
    /// While receipts cannot be written, calls must not use up budgets and approvals in vain.
    is_log_failing: AtomicBool,
    /// The release of which the log is known to have the receipt.
    recorded_release: Mutex<Option<Standing>>,
}

impl SharedStore {
    pub fn new(home: &Home, server: Arc<dyn Server>) -> Self {
        let (is_log_failing, recorded_release) = Default::default();
        Self { log: FileStore::new(home), server, is_log_failing, recorded_release }
    }
}

impl Store for SharedStore {
    fn begin(&self, deadline: Instant) -> Result<Box<dyn Transaction + '_>, Error> {
        let identity = self.server.identity().map_err(Error::SharedState)?;
        Ok(Box::new(Turn::new(self, identity, Some(&*self.server), deadline)))
    }

    fn begin_unshared(&self, deadline: Instant) -> Result<Box<dyn Transaction + '_>, Error> {
        match self.server.identity() {
            Ok(identity) => Ok(Box::new(Turn::new(self, identity, None, deadline))),
            Err(_) => self.log.begin(deadline),
        }
    }

    fn begin_in_log(&self, deadline: Instant) -> Result<Box<dyn Transaction + '_>, Error> {
        self.log.begin(deadline)
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn missed_call(&self, cause: &str) {
        self.log.missed_call(cause);
        self.is_log_failing.store(true, Ordering::SeqCst);
    }

    fn missed(&self, what: &str) {
        self.log.missed(what);
    }

    fn record_gap(&self, deadline: Instant) -> Result<(), Error> {
        let recorded = self.log.record_gap(deadline);
        self.is_log_failing.store(recorded.is_err(), Ordering::SeqCst);
        recorded
    }

    fn record_unreached(&self, calls: &Unreached, deadline: Instant) -> Result<(), Error> {
        self.log.record_unreached(calls, deadline)
    }

    fn checkpoint(&self, now: Time) -> Result<(), Error> {
        self.log.checkpoint(now)
    }
}
