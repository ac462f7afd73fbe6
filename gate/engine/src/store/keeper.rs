//! The gate's part in erasing and pruning: neither may give a session back what it has spent.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use tallygate_core::Time;
use tallygate_core::record::CarryRecord;
use tallygate_core::session::Carried;
use tallygate_receipts::{Carry, Error as LogError, Head, Keeper, MAX_BODY_BYTES, Upkeep};

use super::FileStore;
use super::catch_up::read_or_rebuild;
use crate::{Error, Gate, Home, policy};

/// Upkeep is no call, so it can wait for a long rebuild of the cache.
const REBUILD_WAIT: Duration = Duration::from_secs(3600);

struct SessionKeeper<'a> {
    home: &'a Home,
    store: FileStore,
    now: Time,
}

#[doc(hidden)]
impl Gate {
    /// Has `work` erase from or prune the log of the gate's home.
    pub fn upkeep<T>(
        &self,
        work: impl FnOnce(Upkeep<'_>) -> Result<T, LogError>,
    ) -> Result<T, Error> {
        let (log, now) = (self.home.log(), self.now());
        let mut keeper = SessionKeeper { home: &self.home, store: FileStore::new(&self.home), now };
        let done = work(log.upkeep(now, Some(&mut keeper)))?;
        if log.dir().exists() {
            // The session cache is gone. Rebuilding it now spares the agent's next call.
            let _ = self.store.begin(Instant::now() + REBUILD_WAIT);
            keeper.store.reserve.hold();
        }
        Ok(done)
    }
}

impl SessionKeeper<'_> {
    fn read_carries(
        &self,
        head: Option<&Head>,
        sessions: &BTreeSet<String>,
    ) -> Result<Vec<Carry>, Error> {
        let (mut cache, deadline) = (self.store.cache(), Instant::now() + REBUILD_WAIT);
        self.store.bring_up_to(&mut cache, head, deadline)?;
        let mut carries = Vec::new();
        for session in sessions {
            let record = read_or_rebuild(&mut cache, &self.home.log(), head, deadline, |cache| {
                cache.carry_of(session, self.now)
            })?;
            if let Some(record) = record {
                carries.push(Carry { session: session.clone(), body: body_of(record)? });
            }
            cache.trim();
        }
        Ok(carries)
    }
}

impl Keeper for SessionKeeper<'_> {
    fn carries(
        &mut self,
        head: Option<&Head>,
        sessions: &BTreeSet<String>,
    ) -> Result<Vec<Carry>, LogError> {
        self.read_carries(head, sessions).map_err(|error| LogError::NotCarried(error.to_string()))
    }

    fn give_up_room(&mut self) {
        self.store.reserve.release();
        policy::cache::clear(self.home);
    }
}

fn body_of(mut record: CarryRecord) -> Result<Option<Vec<u8>>, Error> {
    if record.is_empty() {
        return Ok(None);
    }
    if serde_json::to_vec(&record)?.len() > MAX_BODY_BYTES {
        (record.state, record.shadow) = (Carried::unknown(), Carried::unknown());
    }
    Ok(Some(serde_json::to_vec(&record)?))
}
