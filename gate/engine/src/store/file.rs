//! The store on disk: the hash-chained log, with sessions cached beside it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::MutexGuard;
use tallygate_core::keyed::Totals;
use tallygate_core::pins::Pin;
use tallygate_core::record::ConfigRecord;
use tallygate_core::release::Standing;
use tallygate_core::{Call, ReceiptRef, Time};
use tallygate_receipts::{Head, Log, Position, Unreached, Writer};

use super::batch::{Batch, Flush, Group, Shared};
use super::cache::{Cache, Mark};
use super::catch_up::{catch_up, read_or_rebuild};
use super::records::{Records, session_pseudonym};
use super::reserve::Reserve;
use super::tree::Stale;
use super::unrecorded::{CALLS, OTHER_EVENTS, Unrecorded};
use super::{Body, Entry, Store, Transaction};
use crate::files::{self, Worth};
use crate::gate::FLUSH_WAIT;
use crate::{ActivePolicy, Approval, Error, Home, Session};

/// The receipts of one home. Any number of threads and processes may use it at once, and threads
/// that share one share their flushes.
pub struct FileStore {
    log: Log,
    key_file: PathBuf,
    unrecorded: Unrecorded,
    pub(super) reserve: Reserve,
    group: Arc<Group>,
}

impl FileStore {
    pub fn new(home: &Home) -> Self {
        let log = home.log();
        Self {
            group: Arc::new(Group::new(cache_of(&log))),
            log,
            key_file: home.dir().join("keys/digest.key"),
            unrecorded: Unrecorded::of(home.dir()),
            reserve: Reserve::of(home.dir()),
        }
    }

    /// What the chain calls the session with this id, even if all its bodies are gone. It takes no
    /// lock and writes nothing, so it is `None` while the store has no key.
    #[doc(hidden)]
    pub fn pseudonym_of(&self, session: &str) -> Option<String> {
        Some(session_pseudonym(&self.read_key()?, session))
    }

    /// The cache as another process would see it.
    pub(super) fn cache(&self) -> Cache {
        cache_of(&self.log)
    }

    fn turn(&self, deadline: Instant) -> Result<Turn<'_>, Error> {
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
        Ok(Turn { store: self, shared, deadline, start: None, stages: false, focus: None })
    }

    /// Takes the log's lock, and learns what other processes wrote while it was free.
    fn start_batch(&self, cache: &mut Cache, deadline: Instant) -> Result<Batch, Error> {
        let mut writer = self.log.lock(deadline)?;
        writer.admit_loss(chrono::Utc::now())?;
        self.bring_up_to(cache, writer.head().as_ref(), deadline)?;
        Ok(Batch::new(writer))
    }

    /// The caller holds the log's lock.
    pub(super) fn bring_up_to(
        &self,
        cache: &mut Cache,
        head: Option<&Head>,
        deadline: Instant,
    ) -> Result<(), Error> {
        cache.set_key(self.read_or_make_key()?);
        catch_up(cache, &self.log, head, deadline)
    }

    fn read_key(&self) -> Option<[u8; 32]> {
        files::read(&self.key_file, 32).ok()??.try_into().ok()
    }

    /// A lost key is replaced. That voids the open approvals, and unties erased sessions from their ids.
    fn read_or_make_key(&self) -> Result<[u8; 32], Error> {
        if let Some(key) = self.read_key() {
            return Ok(key);
        }
        let key = crate::gate::random()?;
        files::replace(&self.key_file, &key, Worth::Durable)
            .map_err(Error::file("write", &self.key_file))?;
        self.reserve.hold();
        Ok(key)
    }
}

fn cache_of(log: &Log) -> Cache {
    Cache::at(log.dir().join("sessions"))
}

impl Store for FileStore {
    fn begin(&self, deadline: Instant) -> Result<Box<dyn Transaction + '_>, Error> {
        Ok(Box::new(self.turn(deadline)?))
    }

    fn missed_call(&self, cause: &str) {
        self.unrecorded.add(CALLS, &format!("a call: {cause}"));
    }

    fn missed(&self, what: &str) {
        self.unrecorded.add(OTHER_EVENTS, what);
    }

    fn record_gap(&self, deadline: Instant) -> Result<(), Error> {
        let mut turn = Box::new(self.turn(deadline)?);
        turn.note_gap()?;
        turn.sync()
    }

    fn record_unreached(&self, calls: &Unreached, deadline: Instant) -> Result<(), Error> {
        let mut turn = Box::new(self.turn(deadline)?);
        turn.note_gap()?;
        let writer = &mut turn.parts()?.0.writer;
        writer.append_unreached(chrono::Utc::now(), calls)?;
        turn.start = writer.before_last();
        turn.sync()
    }

    fn checkpoint(&self, now: Time) -> Result<(), Error> {
        self.reserve.hold();
        Ok(self.log.checkpoint(now).map(drop)?)
    }
}

struct Turn<'a> {
    store: &'a FileStore,
    shared: MutexGuard<'a, Shared>,
    deadline: Instant,
    /// Where this turn's entries begin in the log. It is `None` once a flush covers them.
    start: Option<Position>,
    /// Whether its entries are written only with the flush that they share with other turns.
    stages: bool,
    /// The id of the call that it is about.
    focus: Option<String>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        // Entries that wait for no flush are answered at once, so they may never be taken back.
        if let (Some(_), Some(batch)) = (self.start, &mut self.shared.batch) {
            batch.keep_written();
        }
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
        let lags =
            head.as_ref().is_some_and(|head| head.count != cache.mark.count) || !cache.fits_key();
        if !lags && let Ok(found) = read(cache) {
            return Ok(found);
        }
        // The cache is mended from the log, which must hold what is staged.
        batch.writer.flush()?;
        if lags {
            catch_up(cache, log, head.as_ref(), deadline)?;
        }
        read_or_rebuild(cache, log, head.as_ref(), deadline, read)
    }

    fn write(&mut self, entry: &Entry<'_>) -> Result<ReceiptRef, Error> {
        let body = serde_json::to_vec(&entry.body)?;
        let write = if self.stages { Writer::stage } else { Writer::append };
        let (batch, cache) = self.parts()?;
        let receipt = write(&mut batch.writer, &entry.line, Some(&body))?;
        if let Body::Config(record) = &entry.body {
            batch.undisturbed_since = Instant::now();
            record.pins.iter().for_each(|pins| cache.take_pins(pins, receipt.seq));
        }
        // The receipt stands either way: a cache that is left behind catches up.
        match cache.take_entry(entry) {
            Ok(()) => cache.advance(receipt.seq, &receipt.hash),
            Err(Stale) => cache.forget(),
        }
        Ok(receipt)
    }

    /// Only a turn that writes does this, so that reading needs no room on the disk.
    fn note_gap(&mut self) -> Result<(), Error> {
        let unrecorded = &self.store.unrecorded;
        let (batch, _) = self.parts()?;
        if std::mem::replace(&mut batch.has_noted_gap, true) {
            return Ok(());
        }
        unrecorded.settle(|unwritten| {
            Ok(batch.writer.append_gap(chrono::Utc::now(), unwritten).map(drop)?)
        })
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
        Ok(*self.shared.cache.key())
    }

    fn session(&mut self, id: &str) -> Result<Session, Error> {
        self.read_cache(|cache| cache.session(id))
    }

    fn sessions(&mut self) -> Result<Vec<Session>, Error> {
        self.read_cache(|cache| cache.sessions())
    }

    fn focus_on(&mut self, call: &Call) {
        self.focus = Some(call.id.clone().unwrap_or_default());
    }

    fn session_without_approvals(&mut self, id: &str) -> Result<Session, Error> {
        match self.focus.clone() {
            Some(call_id) => self.read_cache(|cache| cache.session_for_call(id, &call_id)),
            None => self.read_cache(|cache| cache.session_without_approvals(id)),
        }
    }

    fn totals(&mut self, keys: &[String]) -> Result<Totals, Error> {
        self.read_cache(|cache| cache.totals(keys))
    }

    fn approval(&mut self, id: &str) -> Result<Option<Approval>, Error> {
        self.read_cache(|cache| cache.approval(id))
    }

    fn approvals_for(&mut self, call: &Call, digest: &str) -> Result<Vec<Approval>, Error> {
        self.read_cache(|cache| cache.approvals_for(call, digest))
    }

    fn approvals(&mut self, open_at: Option<Time>) -> Result<Vec<Approval>, Error> {
        self.read_cache(|cache| cache.approvals(open_at))
    }

    fn pseudonym_for(&mut self, id: &str) -> Result<String, Error> {
        self.read_cache(|cache| cache.pseudonym_for(id))
    }

    fn is_undisturbed_since(&self, moment: Instant) -> bool {
        self.shared.batch.as_ref().is_some_and(|batch| batch.undisturbed_since < moment)
    }

    fn has_recorded(&mut self, release: &Standing) -> Result<bool, Error> {
        let now = Mark::of_release(release);
        self.read_cache(|cache| Ok(cache.mark.release == now))
    }

    fn pin(&mut self, server: &str, tool: &str) -> Result<Pin, Error> {
        self.read_cache(|cache| cache.pin(server, tool))
    }

    fn pins(&mut self) -> Result<Vec<Pin>, Error> {
        self.read_cache(Cache::pins)
    }

    fn append(&mut self, entry: &Entry<'_>) -> Result<ReceiptRef, Error> {
        self.note_gap()?;
        self.read_cache(|_| Ok(()))?;
        for policy in entry.policy.into_iter().chain(entry.shadow) {
            self.keep_snapshot(policy)?;
        }
        if let Some(policy) = entry.policy {
            self.note_policy_change(entry, policy)?;
        }
        let receipt = self.write(entry)?;
        self.start = self.start.or(self.parts()?.0.writer.before_last());
        Ok(receipt)
    }

    fn append_for_sync(&mut self, entry: &Entry<'_>) -> Result<ReceiptRef, Error> {
        self.stages = self.follows_unflushed();
        self.append(entry)
    }

    fn follows_unflushed(&self) -> bool {
        self.shared.batch.as_ref().is_some_and(Batch::awaits_flush)
    }

    fn sync(self: Box<Self>) -> Result<(), Error> {
        self.sync_later(Instant::now() + FLUSH_WAIT)?.map_or(Ok(()), |flush| flush.wait())
    }

    fn sync_later(mut self: Box<Self>, deadline: Instant) -> Result<Option<Flush>, Error> {
        let (group, start) = (&self.store.group, self.start.take());
        Ok(self.shared.batch.as_mut().map(|batch| batch.join(group, start, deadline)))
    }
}
