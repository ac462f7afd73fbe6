//! The server's records, as one turn has read and changed them.

use std::collections::{BTreeMap, BTreeSet, btree_map};
use std::time::Instant;

use chrono::TimeDelta;
use tallygate_core::Time;

use super::{Cause, Change, Lease, Name, Server};
use crate::Error;
use crate::store::records::{Record, Records, session_name, total_name};
use crate::store::tree::{Rank, Stale};

/// For how long an approval, which holds its call's input, is kept after its time is up.
const KEEP_APPROVALS: TimeDelta = TimeDelta::days(30);
/// A total outlasts its last amount by this much, for the sake of replicas whose clocks are behind.
const KEEP_TOTALS: TimeDelta = TimeDelta::hours(1);

pub(super) struct Held<'a> {
    /// Without one, there are no records.
    server: Option<&'a dyn Server>,
    key: [u8; 32],
    deadline: Instant,
    lease: Option<Box<dyn Lease + 'a>>,
    leased: BTreeSet<Name>,
    records: BTreeMap<Name, Option<Record>>,
    changed: BTreeSet<Name>,
    /// Why the latest method of [`Records`] failed.
    failure: Cause,
}

impl<'a> Held<'a> {
    pub(super) fn new(server: Option<&'a dyn Server>, key: [u8; 32], deadline: Instant) -> Self {
        let (lease, leased, records, changed, failure) = Default::default();
        Self { server, key, deadline, lease, leased, records, changed, failure }
    }

    pub(super) fn has_server(&self) -> bool {
        self.server.is_some()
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
        let Some(server) = self.server.filter(|_| !names.is_subset(&self.leased)) else {
            return Ok(false);
        };
        self.release();
        let lease = server.lease(&Vec::from_iter(names.iter().copied()), self.deadline);
        (self.lease, self.leased) = (Some(lease.map_err(Error::SharedState)?), names);
        Ok(true)
    }

    pub(super) fn release(&mut self) {
        *self = Self::new(self.server, self.key, self.deadline);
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
                    (None, true)
                }
                Record::Total { window, .. } => {
                    (Some(window.end().unwrap_or(now) + KEEP_TOTALS), true)
                }
                Record::Approval { .. } | Record::Pointer(_) => (Some(approvals_end), false),
            };
            if needs_lease && !self.leased.contains(name) {
                return Err(Error::SharedState("a record that was not locked would change".into()));
            }
            let bytes = serde_json::to_vec(&record)?;
            changes.push(Change { name: *name, rank: record.rank(), expires, bytes });
        }
        let committed = self.lease.take().map_or(Ok(()), |lease| lease.commit(changes));
        self.release();
        committed.map_err(Error::SharedState)
    }
}

fn decode(bytes: &[u8]) -> Result<Record, Cause> {
    serde_json::from_slice(bytes)
        .map_err(|_| "it holds a record that this release cannot read".into())
}

impl Records for Held<'_> {
    fn key(&self) -> &[u8; 32] {
        &self.key
    }

    fn get(&mut self, name: &Name) -> Result<Option<&mut Record>, Stale> {
        let slot = match self.records.entry(*name) {
            btree_map::Entry::Occupied(known) => return Ok(known.into_mut().as_mut()),
            btree_map::Entry::Vacant(slot) => slot,
        };
        let bytes = match (&mut self.lease, self.server) {
            (Some(lease), _) => lease.get(name),
            (None, Some(server)) => server.read(name, self.deadline),
            (None, None) => Ok(None),
        };
        match bytes.and_then(|bytes| bytes.as_deref().map(decode).transpose()) {
            Ok(record) => Ok(slot.insert(record).as_mut()),
            Err(cause) => {
                self.failure = cause;
                Err(Stale)
            }
        }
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
