//! A server within the process, with which tests run replicas without a database.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{Cause, Change, Identity, Lease, Name, Server};

#[derive(Default)]
pub struct InMemory {
    contents: Mutex<Contents>,
    released: Condvar,
}

#[derive(Default)]
struct Contents {
    records: BTreeMap<Name, Change>,
    leased: BTreeSet<Name>,
    /// After so many more commits it is down.
    commits_left: Option<usize>,
}

impl InMemory {
    /// Has the server go down after so many commits. `None` brings it back.
    pub fn fail_after(&self, commits: Option<usize>) {
        self.contents.lock().commits_left = commits;
    }

    /// The bytes of every record.
    pub fn records(&self) -> Vec<Vec<u8>> {
        self.contents.lock().records.values().map(|record| record.bytes.clone()).collect()
    }

    fn reach(&self) -> Result<MutexGuard<'_, Contents>, Cause> {
        Some(self.contents.lock())
            .filter(|it| it.commits_left != Some(0))
            .ok_or("it is down".into())
    }
}

impl Server for InMemory {
    fn identity(&self) -> Result<Identity, Cause> {
        Ok(Identity { id: "in-memory".into(), key: [7; 32] })
    }

    fn lease(&self, names: &[Name], deadline: Instant) -> Result<Box<dyn Lease + '_>, Cause> {
        let mut contents = self.reach()?;
        while names.iter().any(|name| contents.leased.contains(name)) {
            if self.released.wait_until(&mut contents, deadline).timed_out() {
                return Err("it stayed locked for too long".into());
            }
        }
        contents.leased.extend(names);
        Ok(Box::new(Leased { server: self, names: names.to_vec() }))
    }

    fn read(&self, name: &Name, _deadline: Instant) -> Result<Option<Vec<u8>>, Cause> {
        Ok(self.reach()?.records.get(name).map(|record| record.bytes.clone()))
    }

    fn ranked(&self, rank: u64, _deadline: Instant) -> Result<Vec<Vec<u8>>, Cause> {
        let contents = self.reach()?;
        let ranked = contents.records.values().filter(|record| record.rank >= rank);
        Ok(ranked.map(|record| record.bytes.clone()).collect())
    }
}

struct Leased<'a> {
    server: &'a InMemory,
    names: Vec<Name>,
}

impl Lease for Leased<'_> {
    fn get(&mut self, name: &Name) -> Result<Option<Vec<u8>>, Cause> {
        self.server.read(name, Instant::now())
    }

    fn commit(self: Box<Self>, changes: Vec<Change>) -> Result<(), Cause> {
        let mut contents = self.server.reach()?;
        contents.commits_left = contents.commits_left.map(|left| left - 1);
        contents.records.extend(changes.into_iter().map(|change| (change.name, change)));
        Ok(())
    }
}

impl Drop for Leased<'_> {
    fn drop(&mut self) {
        self.server.contents.lock().leased.retain(|name| !self.names.contains(name));
        self.server.released.notify_all();
    }
}
