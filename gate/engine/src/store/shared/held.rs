//! The server's records, as one turn has read and changed them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use chrono::TimeDelta;
use serde::de::DeserializeOwned;
use tallygate_core::{Call, Time};

use super::{Cause, Change, Lease, Name, Server};
use crate::Error;
use crate::store::records::{Record, Records, running_name, session_name, total_name};
use crate::store::running::RunningCalls;
use crate::store::tree::{Rank, Stale};

/// For how long an approval, which holds its call's input, is kept after its time is up.
const KEEP_APPROVALS: TimeDelta = TimeDelta::days(30);
/// Totals and running calls outlast their use by this much, for replicas whose clocks are behind.
const CLOCK_MARGIN: TimeDelta = TimeDelta::hours(1);

pub(super) struct Held<'a> {
    /// Without one, there are no records.
    server: Option<&'a dyn Server>,
    key: [u8; 32],
    deadline: Instant,
    focus: Option<Focus>,
    /// The running calls in focus, as they were read.
    running: RunningCalls,
    lease: Option<Box<dyn Lease + 'a>>,
    leased: BTreeSet<Name>,
    records: BTreeMap<Name, Option<Record>>,
    changed: BTreeSet<Name>,
    /// Why the latest method of [`Records`] failed.
    failure: Cause,
}

/// The names of a call's session, and of the running calls with its id.
#[derive(Clone, Copy)]
struct Focus {
    session: Name,
    running: Name,
}

impl<'a> Held<'a> {
    pub(super) fn new(server: Option<&'a dyn Server>, key: [u8; 32], deadline: Instant) -> Self {
        let (focus, running, lease, leased, records, changed, failure) = Default::default();
        Self { server, key, deadline, focus, running, lease, leased, records, changed, failure }
    }

    pub(super) fn has_server(&self) -> bool {
        self.server.is_some()
    }

    pub(super) fn focus_on(&mut self, call: &Call) {
        let (session, id) = (self.keyed_pseudonym(&call.session), call.id.as_deref());
        let running = running_name(&session, id.unwrap_or_default());
        self.focus = Some(Focus { session: session_name(&session), running });
    }

    pub(super) fn with<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Stale>,
    ) -> Result<T, Error> {
        work(self).map_err(|Stale| Error::SharedState(std::mem::take(&mut self.failure)))
    }

    /// Leases a session and some totals. Returns whether that took a new lease, before which any
    /// earlier one was given up and all that had been read was forgotten.
    pub(super) fn lease(&mut self, session: &str, keys: &[String]) -> Result<bool, Error> {
        let mut names: BTreeSet<Name> = keys.iter().map(|key| total_name(key)).collect();
        names.insert(session_name(session));
        names.extend(self.focus.map(|focus| focus.running));
        let Some(server) = self.server.filter(|_| !names.is_subset(&self.leased)) else {
            return Ok(false);
        };
        self.release();
        let lease = server.lease(&Vec::from_iter(names.iter().copied()), self.deadline);
        (self.lease, self.leased) = (Some(lease.map_err(Error::SharedState)?), names);
        Ok(true)
    }

    pub(super) fn release(&mut self) {
        *self = Self { focus: self.focus, ..Self::new(self.server, self.key, self.deadline) };
    }

    pub(super) fn commit(&mut self, now: Time) -> Result<(), Error> {
        let (mut changes, mut records) = (Vec::new(), std::mem::take(&mut self.records));
        // The pointers to an approval must not go before it does.
        let approvals_end = records.values().flatten().filter_map(|record| match record {
            Record::Approval { approval, .. } => {
                Some(approval.expires + (approval.expires - approval.staged))
            }
            _ => None,
        });
        let approvals_end = approvals_end.fold(now, Time::max) + KEEP_APPROVALS;
        for name in &self.changed {
            let Some(mut record) = records.remove(name).flatten() else { continue };
            let (expires, needs_lease) = match &mut record {
                Record::Session(filed) => {
                    // The server keeps sessions for good, and so none of their names.
                    filed.session.id.clear();
                    let running = RunningCalls::default().swap_into(&mut filed.session);
                    changes.extend(self.change_to(&running, now)?);
                    (None, true)
                }
                Record::Total { window, .. } => {
                    (Some(window.end().unwrap_or(now) + CLOCK_MARGIN), true)
                }
                Record::Approval { .. } | Record::Pointer(_) | Record::Pin { .. } => {
                    (Some(approvals_end), false)
                }
            };
            if needs_lease && !self.leased.contains(name) {
                return Err(not_locked());
            }
            let bytes = serde_json::to_vec(&record)?;
            changes.push(Change { name: *name, rank: record.rank(), expires, bytes });
        }
        let committed = self.lease.take().map_or(Ok(()), |lease| lease.commit(changes));
        self.release();
        committed.map_err(Error::SharedState)
    }

    fn change_to(&self, running: &RunningCalls, now: Time) -> Result<Option<Change>, Error> {
        if *running == self.running {
            return Ok(None);
        }
        let name = self.focus.ok_or_else(not_locked)?.running;
        let expires = Some(running.end().map_or(now, |end| end + CLOCK_MARGIN));
        Ok(Some(Change { name, rank: 0, expires, bytes: serde_json::to_vec(running)? }))
    }

    fn fetch<T: DeserializeOwned>(&mut self, name: &Name) -> Result<Option<T>, Cause> {
        let bytes = match (&mut self.lease, self.server) {
            (Some(lease), _) => lease.get(name)?,
            (None, Some(server)) => server.read(name, self.deadline)?,
            (None, None) => None,
        };
        bytes.as_deref().map(decode).transpose()
    }

    fn load(&mut self, name: &Name) -> Result<Option<Record>, Cause> {
        let mut record = self.fetch(name)?;
        if let Some(focus) = self.focus.filter(|focus| focus.session == *name)
            && let Some(Record::Session(filed)) = &mut record
        {
            self.running = self.fetch(&focus.running)?.unwrap_or_default();
            self.running.clone().swap_into(&mut filed.session);
        }
        Ok(record)
    }
}

fn not_locked() -> Error {
    Error::SharedState("a record that was not locked would change".into())
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Cause> {
    serde_json::from_slice(bytes)
        .map_err(|_| "it holds a record that this release cannot read".into())
}

impl Records for Held<'_> {
    fn key(&self) -> &[u8; 32] {
        &self.key
    }

    fn get(&mut self, name: &Name) -> Result<Option<&mut Record>, Stale> {
        if !self.records.contains_key(name) {
            let record = self.load(name).map_err(|cause| {
                self.failure = cause;
                Stale
            })?;
            self.records.insert(*name, record);
        }
        Ok(self.records.get_mut(name).and_then(Option::as_mut))
    }

    fn mark_changed(&mut self, name: &Name) {
        self.changed.insert(*name);
    }

    fn put(&mut self, name: Name, record: Record) {
        self.records.insert(name, Some(record));
        self.changed.insert(name);
    }

    fn visit(&mut self, rank: Rank, mut visit: impl FnMut(Record)) -> Result<(), Stale> {
        let found = self.server.map_or(Ok(Vec::new()), |server| server.ranked(rank, self.deadline));
        let visited =
            found.and_then(|all| all.iter().try_for_each(|it| decode(it).map(&mut visit)));
        visited.map_err(|cause| {
            self.failure = cause;
            Stale
        })
    }

    fn breaks(&self) -> u32 {
        0
    }
}
