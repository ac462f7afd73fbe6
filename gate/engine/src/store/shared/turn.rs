//! One turn of a replica, and the order in which it writes to the server and to its log.

use std::sync::atomic::Ordering;
use std::time::Instant;

use tallygate_core::keyed::Totals;
use tallygate_core::record::CallRecord;
use tallygate_core::release::Standing;
use tallygate_core::session::Permits;
use tallygate_core::{Call, GateAction, ReceiptRef, Time};

use super::held::Held;
use super::{Identity, Server, SharedStore};
use crate::store::records::Records;
use crate::{Approval, Body, Entry, Error, Flush, Session, Store, Transaction};

pub(super) struct Turn<'a> {
    store: &'a SharedStore,
    identity: Identity,
    held: Held<'a>,
    /// The turn of the log, if the last receipt may not be on disk yet. It is never held while
    /// waiting for the server.
    unflushed: Option<Box<dyn Transaction + 'a>>,
    deadline: Instant,
}

impl<'a> Turn<'a> {
    pub(super) fn new(
        store: &'a SharedStore,
        identity: Identity,
        server: Option<&'a dyn Server>,
        deadline: Instant,
    ) -> Self {
        let held = Held::new(server, identity.key, deadline);
        Self { store, identity, held, unflushed: None, deadline }
    }

    /// The log has a wait of its own, since the server may have used up the turn's.
    fn log(&self) -> Result<Box<dyn Transaction + 'a>, Error> {
        self.store.log.begin(self.deadline.max(Instant::now() + crate::check::LAST_LOCK_WAIT))
    }

    fn write(&mut self, entry: &Entry<'_>) -> Result<ReceiptRef, Error> {
        let log = self.log()?;
        self.unflushed.insert(log).append(entry)
    }

    fn write_to_disk(&mut self, entry: &Entry<'_>) -> Result<ReceiptRef, Error> {
        let mut log = self.log()?;
        let receipt = log.append(entry)?;
        log.sync().map(|()| receipt)
    }

    /// A call that runs, or that the host asks about, takes its share before it has its receipt.
    fn reserve_and_write(
        &mut self,
        session: &str,
        entry: &Entry<'_>,
        record: &CallRecord,
    ) -> Result<ReceiptRef, Error> {
        if self.store.is_log_failing.load(Ordering::SeqCst) {
            self.store.record_gap(self.deadline)?;
        }
        let at = entry.line.at;
        let permits = self.held.with(|held| {
            let state = &held.filed_to_change(session)?.session.state;
            let permits = match entry.line.effect {
                Some(GateAction::Passed) => {
                    state.permits_of(&record.decision.advance, record.retry, at)
                }
                _ => Permits::default(),
            };
            held.file(session, entry)?;
            let withheld = held.filed_to_change(session)?.session.state.withhold(&permits);
            held.move_totals(&withheld, at).map(|()| permits)
        })?;
        self.held.commit(at)?;
        if permits.is_empty() {
            return self.write(entry);
        }
        let receipt = self.write_to_disk(entry)?;
        // Without this the marks stay unknown and nothing is freed, so the call may still run.
        let _ = self.confirm(session, permits, at);
        Ok(receipt)
    }

    fn confirm(&mut self, session: &str, permits: Permits, at: Time) -> Result<(), Error> {
        self.held.lease(session, &Vec::from_iter(permits.keys().map(str::to_owned)))?;
        self.held.with(|held| {
            let movements = held.filed_to_change(session)?.session.state.confirm(permits);
            held.move_totals(&movements, at)
        })?;
        self.held.commit(at)
    }

    /// Answers, outcomes and staged calls may let something through, so their receipts come first.
    fn write_and_commit(&mut self, session: &str, entry: &Entry<'_>) -> Result<ReceiptRef, Error> {
        self.held.lease(session, &[])?;
        while let Some(keys) = self.keys_moved_by(session, &entry.body)?
            && self.held.lease(session, &keys)?
        {}
        self.held.with(|held| held.file(session, entry))?;
        let receipt = self.write_to_disk(entry)?;
        self.held.commit(entry.line.at).map(|()| receipt)
    }

    /// Only the session tells which totals an outcome or a turn of it may move.
    fn keys_moved_by(&mut self, session: &str, body: &Body) -> Result<Option<Vec<String>>, Error> {
        let call_id = match body {
            Body::Outcome(record) => Some(record.call_id.as_deref().unwrap_or_default()),
            Body::Session(_) => None,
            _ => return Ok(None),
        };
        self.held.with(|held| {
            let Session { state, shadow, .. } = &held.filed_to_change(session)?.session;
            let keys = state.open_keys(call_id).chain(shadow.open_keys(call_id));
            Ok(Some(keys.map(str::to_owned).collect()))
        })
    }
}

impl Transaction for Turn<'_> {
    fn key(&mut self) -> Result<[u8; 32], Error> {
        Ok(self.identity.key)
    }

    fn session(&mut self, id: &str) -> Result<Session, Error> {
        Ok(named(self.held.with(|held| held.session(id))?, id))
    }

    fn sessions(&mut self) -> Result<Vec<Session>, Error> {
        Err(Error::Refused("the shared state keeps no names of sessions".into()))
    }

    fn focus_on(&mut self, call: &Call) {
        self.held.focus_on(call);
    }

    fn lock_state(&mut self, session: &str, keys: &[String]) -> Result<(), Error> {
        self.held.lease(&self.held.keyed_pseudonym(session), keys).map(drop)
    }

    fn shared_state(&self) -> Option<String> {
        Some(self.identity.id.clone())
    }

    fn totals(&mut self, keys: &[String]) -> Result<Totals, Error> {
        self.held.with(|held| held.windows(keys))
    }

    fn approval(&mut self, id: &str) -> Result<Option<Approval>, Error> {
        self.held.with(|held| held.approval(id))
    }

    fn session_without_approvals(&mut self, id: &str) -> Result<Session, Error> {
        Ok(named(self.held.with(|held| held.session_without_approvals(id))?, id))
    }

    fn approvals_for(&mut self, call: &Call, digest: &str) -> Result<Vec<Approval>, Error> {
        self.held.with(|held| held.approvals_for(call, digest))
    }

    fn approvals(&mut self, open_at: Option<Time>) -> Result<Vec<Approval>, Error> {
        self.held.with(|held| held.approvals(open_at))
    }

    fn pseudonym_for(&mut self, id: &str) -> Result<String, Error> {
        self.held.with(|held| held.pseudonym_for(id))
    }

    fn has_recorded(&mut self, release: &Standing) -> Result<bool, Error> {
        if self.store.recorded_release.lock().as_ref() == Some(release) {
            return Ok(true);
        }
        let is_recorded = self.log()?.has_recorded(release)?;
        *self.store.recorded_release.lock() = is_recorded.then(|| release.clone());
        Ok(is_recorded)
    }

    fn append(&mut self, entry: &Entry<'_>) -> Result<ReceiptRef, Error> {
        let Some(session) = entry.line.session.as_deref() else { return self.write_to_disk(entry) };
        match &entry.body {
            _ if !self.held.has_server() => self.write(entry),
            Body::Call(record) if entry.line.effect != Some(GateAction::Stopped) => {
                self.reserve_and_write(session, entry, record)
            }
            Body::Call(record) if record.settlement.is_none() && record.warnings.is_empty() => {
                // A plain stop changes nothing, but it must not rest on sums that may yet be lost.
                self.held.commit(entry.line.at)?;
                self.write(entry)
            }
            _ => self.write_and_commit(session, entry),
        }
    }

    fn follows_unflushed(&self) -> bool {
        self.unflushed.as_ref().is_some_and(|log| log.follows_unflushed())
    }

    fn sync(self: Box<Self>) -> Result<(), Error> {
        self.unflushed.map_or(Ok(()), |log| log.sync())
    }

    fn sync_later(self: Box<Self>, deadline: Instant) -> Result<Option<Flush>, Error> {
        self.unflushed.map_or(Ok(None), |log| log.sync_later(deadline))
    }
}

/// Gives a session that the server knows its id back.
fn named(mut session: Session, id: &str) -> Session {
    if session.pseudonym.is_some() {
        id.clone_into(&mut session.id);
    }
    session
}
