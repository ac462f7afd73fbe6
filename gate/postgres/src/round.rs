//! One transaction, which many leases share.
//!
//! It locks and reads all their names in one trip to the server, and writes and commits all their
//! changes in a second. In between, the leases that have a name in common are granted one after
//! the other, and each sees the changes of those before it. None returns before the commit.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tallygate_engine::internal::shared::{Cause, Change, Lease, Name};

use crate::connection::IDLE;
use crate::database::Database;
use crate::failure::Kind;
use crate::records::{self, Locked};

/// After so long, the leases that have not been granted are left to a later round.
const GRANT_FOR: Duration = Duration::from_millis(100);

/// A lease that is not yet granted.
pub(crate) struct Request {
    pub(crate) names: Vec<Name>,
    pub(crate) deadline: Instant,
    /// A name that another replica held at the last try.
    pub(crate) missed: Option<Name>,
    pub(crate) answer: mpsc::SyncSender<Result<Granted, Cause>>,
}

impl Request {
    pub(crate) fn refuse(self, cause: &str) {
        let _ = self.answer.send(Err(cause.into()));
    }
}

struct Round {
    database: Arc<Database>,
    read: Locked,
    state: Mutex<State>,
    all_ended: Condvar,
    committed: OnceLock<Result<(), &'static str>>,
}

#[derive(Default)]
struct State {
    ungranted: Vec<Request>,
    /// The names of the leases that are granted and have not ended.
    in_use: HashSet<Name>,
    /// It is `None` once they are on their way to the server.
    changes: Option<BTreeMap<Name, Change>>,
}

pub(crate) struct Granted {
    round: Arc<Round>,
    names: Vec<Name>,
    deadline: Instant,
}

/// Serves `requests`, whose names are `names`. Returns those that need another round.
pub(crate) fn run(
    database: &Arc<Database>,
    names: &BTreeSet<Name>,
    waits: bool,
    mut requests: Vec<Request>,
) -> Vec<Request> {
    let started = Instant::now();
    let (connection, read) =
        match database.start(|it| records::lock(it, database.id(), names, waits)) {
            Ok(locked) => locked,
            Err(failure) if waits && failure.kind == Kind::Busy => {
                // The next try shows which of them still have to wait.
                requests.iter_mut().for_each(|request| request.missed = None);
                return requests;
            }
            Err(failure) => {
                database.note(&failure, started);
                requests.into_iter().for_each(|request| request.refuse(failure.cause));
                return Vec::new();
            }
        };
    for request in &mut requests {
        request.missed = request.names.iter().find(|name| !read.contains_key(*name)).copied();
    }
    let (ungranted, mut left): (Vec<_>, _) =
        requests.into_iter().partition(|it| it.missed.is_none());
    let state = Mutex::new(State { ungranted, changes: Some(BTreeMap::new()), ..State::default() });
    let (database, (all_ended, committed)) = (database.clone(), Default::default());
    let round = Arc::new(Round { database, read, state, all_ended, committed });
    let changes = round.serve(&mut left);

    let started = Instant::now();
    let committed = records::commit(&connection, &changes);
    match &committed {
        Ok(()) => round.database.keep(connection),
        Err(failure) => round.database.note(failure, started),
    }
    round.committed.get_or_init(|| committed.map_err(|failure| failure.cause));
    left
}

impl Round {
    /// Grants the leases and gathers their changes. One that does not end in time is left out.
    fn serve(self: &Arc<Self>, left: &mut Vec<Request>) -> Vec<Change> {
        self.grant(self.state.lock());
        let (mut state, is_in_use) = (self.state.lock(), |it: &mut State| !it.in_use.is_empty());
        self.all_ended.wait_while_for(&mut state, is_in_use, GRANT_FOR);
        left.append(&mut state.ungranted);
        self.all_ended.wait_while_for(&mut state, is_in_use, IDLE - GRANT_FOR);
        state.changes.take().unwrap_or_default().into_values().collect()
    }

    /// Grants every lease whose names are free.
    fn grant(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let State { ungranted, in_use, .. } = &mut *state;
        let take_names = |request: &mut Request| {
            let is_free = !request.names.iter().any(|name| in_use.contains(name));
            in_use.extend(request.names.iter().filter(|_| is_free));
            is_free
        };
        let granted: Vec<Request> = ungranted.extract_if(.., take_names).collect();
        let has_ended = in_use.is_empty();
        // A lease whose caller has given up ends within `send`, and takes the lock for that.
        drop(state);
        for Request { names, deadline, answer, .. } in granted {
            let _ = answer.send(Ok(Granted { round: self.clone(), names, deadline }));
        }
        if has_ended {
            self.all_ended.notify_one();
        }
    }
}

impl Lease for Granted {
    fn get(&mut self, name: &Name) -> Result<Option<Vec<u8>>, Cause> {
        let state = self.round.state.lock();
        if let Some(change) = state.changes.as_ref().ok_or(TOO_SLOW)?.get(name) {
            return Ok(Some(change.bytes.clone()));
        }
        drop(state);
        match self.round.read.get(name) {
            Some(record) => Ok(record.clone()),
            None => self.round.database.record(name, self.deadline),
        }
    }

    fn commit(self: Box<Self>, changes: Vec<Change>) -> Result<(), Cause> {
        let (round, named) = (self.round.clone(), changes.into_iter().map(|it| (it.name, it)));
        round.state.lock().changes.as_mut().ok_or(TOO_SLOW)?.extend(named);
        drop(self);
        Ok((*round.committed.wait())?)
    }
}

const TOO_SLOW: &str = "this replica took too long, and lost its lock";

impl Drop for Granted {
    fn drop(&mut self) {
        let mut state = self.round.state.lock();
        for name in mem::take(&mut self.names) {
            state.in_use.remove(&name);
        }
        self.round.grant(state);
    }
}
