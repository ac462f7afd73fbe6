//! The store on disk: the hash-chained log, with sessions cached beside it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::MutexGuard;
use tallygate_core::record::ConfigRecord;
use tallygate_core::{ReceiptRef, Time};
use tallygate_receipts::Log;

use super::batch::{Batch, Flush, Group, Shared};
use super::cache::Cache;
use super::catch_up::{catch_up, changed_meanwhile, rebuild};
use super::tree::Stale;
use super::unrecorded::Unrecorded;
use super::{Body, Entry, Store, Transaction};
use crate::files::{self, Worth};
use crate::{ActivePolicy, Error, Home, Session};

/// The receipts of one home. Any number of threads and processes may use it at once, and threads
/// that share one share their flushes.
pub struct FileStore {
    log: Log,
    key_file: PathBuf,
    unrecorded: Unrecorded,
    group: Arc<Group>,
}

impl FileStore {
    pub fn new(home: &Home) -> Self {
        Self::with_log(home, home.log())
    }

    /// Writes to `log` in the place of the home's own.
    pub fn with_log(home: &Home, log: Log) -> Self {
        let cache = Cache::at(log.dir().join("sessions"));
        Self {
            log,
            key_file: home.dir().join("keys/digest.key"),
            unrecorded: Unrecorded(home.dir().join("unrecorded")),
            group: Arc::new(Group::new(cache)),
        }
    }

    /// Takes the log's lock, and learns what other processes wrote while it was free.
    fn start_batch(&self, cache: &mut Cache, deadline: Instant) -> Result<Batch, Error> {
        let mut writer = self.log.lock(deadline)?;
        if let Some((cause, count)) = self.unrecorded.read() {
            writer.append_gap(chrono::Utc::now(), &cause, count)?;
            self.unrecorded.clear();
        }
        catch_up(cache, &self.log, writer.head().as_ref(), deadline)?;
        Ok(Batch::new(writer))
    }

    /// A lost key is replaced. That only voids the approvals that are open.
    fn read_or_make_key(&self) -> Result<[u8; 32], Error> {
        let stored = files::read(&self.key_file, 32).ok().flatten();
        if let Some(key) = stored.and_then(|bytes| bytes.try_into().ok()) {
            return Ok(key);
        }
        let key = crate::gate::random()?;
        files::replace(&self.key_file, &key, Worth::Durable)
            .map_err(Error::file("write", &self.key_file))?;
        Ok(key)
    }
}

impl Store for FileStore {
    fn begin(&self, deadline: Instant) -> Result<Box<dyn Transaction + '_>, Error> {
        let busy = || {
            Error::Other(format!(
                "the log in {} stayed locked for too long",
                self.log.dir().display()
            ))
        };
        let mut shared = self.group.shared.try_lock_until(deadline).ok_or_else(busy)?;
        if shared.batch.is_none() {
            shared.batch = Some(self.start_batch(&mut shared.cache, deadline)?);
        }
        Ok(Box::new(Turn { store: self, shared, deadline }))
    }

    fn missed(&self, what: &str) {
        self.unrecorded.add(what);
    }

    fn checkpoint(&self, now: Time) -> Result<(), Error> {
        Ok(self.log.checkpoint(now).map(drop)?)
    }
}

struct Turn<'a> {
    store: &'a FileStore,
    shared: MutexGuard<'a, Shared>,
    deadline: Instant,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.shared.leave();
    }
}

impl Turn<'_> {
    fn parts(&mut self) -> Result<(&mut Batch, &mut Cache), Error> {
        match &mut *self.shared {
            Shared { batch: Some(batch), cache, .. } => Ok((batch, cache)),
            _ => Err(Error::Other("the log is no longer locked".into())),
        }
    }

    fn read_cache<T>(&mut self, read: impl Fn(&mut Cache) -> Result<T, Stale>) -> Result<T, Error> {
        let (log, deadline) = (&self.store.log, self.deadline);
        let (batch, cache) = self.parts()?;
        let head = batch.writer.head();
        // An earlier turn of this batch may have failed half-way, or run out of time to rebuild.
        if head.as_ref().is_some_and(|head| head.count != cache.mark.count) {
            catch_up(cache, log, head.as_ref(), deadline)?;
        }
        if let Ok(found) = read(cache) {
            return Ok(found);
        }
        rebuild(cache, log, head.as_ref(), deadline)?;
        read(cache).map_err(changed_meanwhile)
    }

    fn write(&mut self, entry: &Entry<'_>) -> Result<ReceiptRef, Error> {
        let body = serde_json::to_vec(&entry.body)?;
        let (batch, cache) = self.parts()?;
        let receipt = batch.writer.append(&entry.line, Some(&body))?;
        if let Body::Config(_) = entry.body {
            batch.undisturbed_since = Instant::now();
        }
        // The receipt stands either way: a cache that is left behind catches up.
        let _ = cache.advance(receipt.seq, &receipt.hash, Some(entry));
        Ok(receipt)
    }

    fn keep_snapshot(&mut self, policy: &ActivePolicy) -> Result<(), Error> {
        let log = &self.store.log;
        let kept = &mut self.parts()?.0.policies;
        if !kept.iter().any(|hash| hash == policy.hash()) {
            if !log.has_policy(policy.hash()) {
                log.put_policy(&policy.snapshot())?;
            }
            kept.push(policy.hash().to_owned());
        }
        Ok(())
    }

    /// A call that is the first under its policy is preceded by a receipt for the change.
    fn note_policy_change(
        &mut self,
        entry: &Entry<'_>,
        policy: &ActivePolicy,
    ) -> Result<(), Error> {
        let before = self.parts()?.1.mark.policies.get(policy.project());
        let Body::Call(call) = &entry.body else { return Ok(()) };
        if before.is_some_and(|before| before == policy.hash()) {
            return Ok(());
        }
        let mut record = ConfigRecord::default();
        let what = if before.is_some() { "changed" } else { "first loaded" };
        record.detail = format!("the policy {what}; its mode is {}", policy.settings().mode);
        (record.change, record.project) = ("policy".into(), policy.project().to_owned());
        (record.by, record.machine) = (call.person.clone(), call.machine.clone());
        let mut change = Entry::new(Body::Config(record), entry.line.at, Some(policy));
        change.line.actor.clone_from(&entry.line.actor);
        self.write(&change).map(drop)
    }
}

impl Transaction for Turn<'_> {
    fn key(&mut self) -> Result<[u8; 32], Error> {
        let key = self.shared.key.map_or_else(|| self.store.read_or_make_key(), Ok)?;
        Ok(*self.shared.key.insert(key))
    }

    fn session(&mut self, id: &str) -> Result<Session, Error> {
        self.read_cache(|cache| cache.session(id).cloned())
    }

    fn sessions(&mut self) -> Result<Vec<Session>, Error> {
        self.read_cache(|cache| cache.sessions(false))
    }

    fn sessions_with_approvals(&mut self) -> Result<Vec<Session>, Error> {
        self.read_cache(|cache| cache.sessions(true))
    }

    fn is_undisturbed_since(&self, moment: Instant) -> bool {
        self.shared.batch.as_ref().is_some_and(|batch| batch.undisturbed_since < moment)
    }

    fn append(&mut self, entry: &Entry<'_>) -> Result<ReceiptRef, Error> {
        self.read_cache(|cache| {
            entry.body.session().map_or(Ok(()), |id| cache.session(id).map(drop))
        })?;
        for policy in entry.policy.into_iter().chain(entry.shadow) {
            self.keep_snapshot(policy)?;
        }
        if let Some(policy) = entry.policy {
            self.note_policy_change(entry, policy)?;
        }
        self.write(entry)
    }

    fn sync(self: Box<Self>) -> Result<(), Error> {
        self.sync_later()?.map_or(Ok(()), |flush| flush.wait())
    }

    fn sync_later(mut self: Box<Self>) -> Result<Option<Flush>, Error> {
        let group = &self.store.group;
        Ok(self.shared.batch.as_mut().map(|batch| batch.flush(group)))
    }
}
