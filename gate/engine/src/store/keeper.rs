//! The gate's part in erasing and pruning: neither may give a session back what it has spent.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tallygate_core::Time;
use tallygate_core::record::{CallRecord, CarryRecord};
use tallygate_core::session::Carried;
use tallygate_receipts::{Carry, Error as LogError, Head, Keeper, Kind, MAX_BODY_BYTES, Upkeep};

use super::FileStore;
use super::cache::Cache;
use super::catch_up::read_or_rebuild;
use super::records::Records;
use crate::{Error, Gate, Home, keyed, policy};

/// Upkeep is no call, so it can wait for a long rebuild of the cache.
const REBUILD_WAIT: Duration = Duration::from_secs(3600);

const KEYS_PER_CARRY_BYTES: usize = 64 << 10;

const BREAKS: &str = "\0breaks";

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
        // Finding the keys reads the whole log while calls wait, and most logs have none.
        let keys = cache.mark.has_totals.then(|| self.keys_that_count(sessions)).transpose()?;
        let (mut carries, mut keys) = (Vec::new(), keys.unwrap_or_default());
        // The receipt that tells of a break may be about to go too, so a session of its own carries it.
        let broken = cache.mark.losses.of_receipts().map(|at| (cache.keyed_pseudonym(BREAKS), at));
        let mut sessions = sessions.clone();
        sessions.extend(broken.iter().map(|(session, _)| session.clone()));
        for session in &sessions {
            let keys = keys.remove(session).unwrap_or_default();
            let mut record =
                read_or_rebuild(&mut cache, &self.home.log(), head, deadline, |cache| {
                    cache.carry_of(session, &keys, self.now)
                })?;
            if let Some((_, at)) = broken.as_ref().filter(|(carrier, _)| carrier == session) {
                let lost_at = &mut record.get_or_insert_default().keyed.lost_at;
                *lost_at = (*lost_at).max(Some(*at));
            }
            for part in record.map(in_parts).unwrap_or_default() {
                carries.push(Carry { session: session.clone(), body: body_of(part)? });
            }
            cache.trim();
        }
        let log = self.home.log();
        carries.extend(read_or_rebuild(&mut cache, &log, head, deadline, Cache::carries_of_pins)?);
        Ok(carries)
    }

    /// The keys under which the sessions' bodies hold something that may still count. A key's whole
    /// sum is carried, so it is listed for only one of them.
    fn keys_that_count(
        &self,
        sessions: &BTreeSet<String>,
    ) -> Result<BTreeMap<String, BTreeSet<String>>, Error> {
        let mut keys: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        let mut met = BTreeSet::new();
        self.home.log().read_from(0, |receipt, body| {
            if let Some(session) = receipt.session.as_deref().filter(|it| sessions.contains(*it))
                && let Some(body) = body.filter(|_| receipt.counted || receipt.kind == Kind::Carry)
            {
                let counting = counting_keys(receipt.kind, body, self.now).unwrap_or_default();
                let new = counting.into_iter().filter(|key| met.insert(key.clone()));
                keys.entry(session.to_owned()).or_default().extend(new);
            }
            ControlFlow::Continue(())
        })?;
        Ok(keys)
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

fn counting_keys(kind: Kind, body: &[u8], now: Time) -> Option<Vec<String>> {
    if kind == Kind::Carry {
        let mut windows = serde_json::from_slice::<CarryRecord>(body).ok()?.keyed.windows;
        windows.retain(|_, window| window.end().is_some_and(|end| end > now));
        return Some(windows.into_keys().collect());
    }
    let record: CallRecord = serde_json::from_slice(body).ok()?;
    // A call that had to wait counts from a later time than its own.
    Some(keyed::shares(&record).map(|(_, share)| share.key.clone()).collect())
}

/// Each part repeats the session's own sums, and has some of the keys.
fn in_parts(mut record: CarryRecord) -> Vec<CarryRecord> {
    let windows = std::mem::take(&mut record.keyed.windows);
    let (mut parts, mut bytes) = (vec![record.clone()], 0);
    for (key, window) in windows {
        let size = serde_json::to_vec(&(&key, &window)).map_or(0, |json| json.len());
        if bytes + size > KEYS_PER_CARRY_BYTES {
            parts.push(record.clone());
            bytes = 0;
        }
        bytes += size;
        parts.last_mut().map(|part| part.keyed.windows.insert(key, window));
    }
    parts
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
