//! A store for writing many receipts at once, as an import does.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use tallygate_core::keyed::Totals;
use tallygate_core::record::SessionEvent;
use tallygate_core::{ReceiptRef, Time};
use tallygate_receipts::{Log, Unwritten, Writer};

use super::{Body, Entry, Store, Transaction};
use crate::{Error, Session};

const LOCK_WAIT: Duration = Duration::from_secs(10);

/// Holds a log's lock and writes in large batches, so nothing is safe before [`BulkStore::finish`].
/// It is not for calls that wait for an answer.
///
/// It knows only the sessions written through it, and forgets each at its end. Clones share the log.
#[derive(Clone)]
pub struct BulkStore(Arc<Mutex<Batch>>);

struct Batch {
    log: Log,
    writer: Option<Writer>,
    key: [u8; 32],
    sessions: HashMap<String, Session>,
    totals: Totals,
    stored_policies: HashSet<String>,
    unwritten: Unwritten,
}

impl BulkStore {
    pub fn open(log: Log) -> Result<Self, Error> {
        Ok(Self(Arc::new(Mutex::new(Batch {
            writer: Some(log.lock(Instant::now() + LOCK_WAIT)?),
            log,
            key: crate::gate::random()?,
            sessions: HashMap::new(),
            totals: Totals::default(),
            stored_policies: HashSet::new(),
            unwritten: Unwritten { is_exact: true, ..Unwritten::default() },
        }))))
    }

    /// Flushes to disk and unlocks the log.
    pub fn finish(self, now: Time) -> Result<(), Error> {
        let mut batch = self.0.lock();
        let mut writer = batch.writer.take().ok_or_else(finished)?;
        let Unwritten { cause, calls, other_events, .. } = &batch.unwritten;
        if calls + other_events > 0 {
            let gap = writer.append_gap(now, &batch.unwritten);
            gap.map_err(|_| Error::Other(format!("cannot record {cause}")))?;
        }
        Ok(writer.unlock().sync()?)
    }
}

impl Batch {
    /// After a failed write the writer refuses all others, so only the first cause is kept.
    fn unwritten_for(&mut self, cause: &str) -> &mut Unwritten {
        if self.unwritten.cause.is_empty() {
            cause.clone_into(&mut self.unwritten.cause);
        }
        &mut self.unwritten
    }
}

fn finished() -> Error {
    Error::Other("the bulk store is already finished".into())
}

impl Store for BulkStore {
    fn begin(&self, _deadline: Instant) -> Result<Box<dyn Transaction + '_>, Error> {
        Ok(Box::new(self.0.lock()))
    }

    fn missed_call(&self, cause: &str) {
        self.0.lock().unwritten_for(cause).calls += 1;
    }

    fn missed(&self, what: &str) {
        self.0.lock().unwritten_for(what).other_events += 1;
    }
}

impl Transaction for MutexGuard<'_, Batch> {
    fn key(&mut self) -> Result<[u8; 32], Error> {
        Ok(self.key)
    }

    fn session(&mut self, id: &str) -> Result<Session, Error> {
        Ok(self.sessions.get(id).cloned().unwrap_or_default())
    }

    fn sessions(&mut self) -> Result<Vec<Session>, Error> {
        Ok(self.sessions.values().cloned().collect())
    }

    fn totals(&mut self, keys: &[String]) -> Result<Totals, Error> {
        let known = keys
            .iter()
            .filter_map(|key| Some((key.clone(), self.totals.windows.get(key)?.clone())));
        Ok(Totals { windows: known.collect(), lost_at: None })
    }

    fn append(&mut self, entry: &Entry<'_>) -> Result<ReceiptRef, Error> {
        for policy in entry.policy.into_iter().chain(entry.shadow) {
            if !self.stored_policies.contains(policy.hash()) {
                let hash = self.log.put_policy(&policy.snapshot())?;
                self.stored_policies.insert(hash);
            }
        }
        let body = serde_json::to_vec(&entry.body)?;
        let receipt = self.writer.as_mut().ok_or_else(finished)?.stage(&entry.line, Some(&body))?;
        if let Some(id) = entry.body.session() {
            let movements = self.sessions.entry(id.to_owned()).or_default().take(entry);
            self.totals.apply(&movements, entry.line.at);
            if matches!(&entry.body, Body::Session(record) if record.event == SessionEvent::Ended) {
                self.sessions.remove(id);
            }
        }
        Ok(receipt)
    }

    fn sync(self: Box<Self>) -> Result<(), Error> {
        Ok(())
    }
}
