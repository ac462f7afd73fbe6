//! Which of the waiting leases go into the next round.
//!
//! A round first only tries its locks, so a name that another replica holds keeps no other lease
//! waiting. The leases that missed a name then wait for it in a round of their own, in the server's
//! queue. Within this process, a name is in one round at a time, and goes to the oldest lease first.

use std::collections::{BTreeSet, HashSet};
use std::mem;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tallygate_engine::internal::shared::{Cause, Name};

use crate::database::Database;
use crate::failure::LOCKED;
use crate::in_background;
use crate::round::{self, Granted, Request};

/// How many rounds of each kind may run at once. Each has a connection.
const MAX_TRYING: usize = 3;
const MAX_WAITING: usize = 4;
/// For so long, new leases gather behind a running round. Fewer and larger rounds cost less.
const GATHER: Duration = Duration::from_millis(10);

pub(crate) struct Queue {
    database: Arc<Database>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The oldest comes first.
    requests: Vec<Request>,
    in_rounds: HashSet<Name>,
    trying: usize,
    waiting: usize,
    gathers_until: Option<Instant>,
}

/// A round's place among the running ones. Dropping it gives that up, and queues its requests again.
struct Place {
    queue: Arc<Queue>,
    names: BTreeSet<Name>,
    waits: bool,
    requests: Vec<Request>,
}

impl Queue {
    pub(crate) fn new(database: Arc<Database>) -> Self {
        Self { database, state: Mutex::default(), changed: Condvar::new() }
    }

    pub(crate) fn lease(&self, names: &[Name], deadline: Instant) -> Result<Granted, Cause> {
        self.database.is_worth_trying().map_err(|failure| failure.cause)?;
        let (answer, answered) = mpsc::sync_channel(1);
        let mut state = self.state.lock();
        state.requests.push(Request { names: names.to_vec(), deadline, missed: None, answer });
        let is_news = state.requests.len() == 1 || state.has_room(false);
        drop(state);
        if is_news {
            self.changed.notify_one();
        }
        let granted = answered.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        granted.unwrap_or_else(|_| Err(LOCKED.into()))
    }

    pub(crate) fn start_rounds(self: Arc<Self>) {
        let mut state = self.state.lock();
        loop {
            if let Err(failure) = self.database.is_worth_trying() {
                state.requests.drain(..).for_each(|request| request.refuse(failure.cause));
            }
            if let Some((requests, waits)) = state.next_round() {
                let names = requests.iter().flat_map(|it| it.names.iter().copied()).collect();
                state.in_rounds.extend(&names);
                let place = Place { queue: self.clone(), names, waits, requests };
                MutexGuard::unlocked(&mut state, || {
                    if in_background(move || place.run()).is_err() {
                        std::thread::sleep(GATHER);
                    }
                });
            } else if state.requests.is_empty() {
                self.changed.wait(&mut state);
            } else {
                self.changed.wait_for(&mut state, GATHER);
            }
        }
    }
}

impl State {
    fn has_room(&self, waits: bool) -> bool {
        let has_gathered = || self.gathers_until.is_none_or(|until| until <= Instant::now());
        match waits {
            true => self.waiting < MAX_WAITING,
            false => self.trying == 0 || self.trying < MAX_TRYING && has_gathered(),
        }
    }

    /// The requests of a round that can start, and whether it waits for its locks.
    fn next_round(&mut self) -> Option<(Vec<Request>, bool)> {
        let (now, room) = (Instant::now(), [false, true].map(|waits| self.has_room(waits)));
        let (mut round, mut promised) = (Vec::<Request>::new(), HashSet::new());
        for request in mem::take(&mut self.requests).into_iter().filter(|it| it.deadline > now) {
            let fits = match round.first().map(|first| first.missed) {
                None => room[usize::from(request.missed.is_some())],
                Some(None) => request.missed.is_none(),
                Some(Some(awaited)) => request.names.contains(&awaited),
            };
            let is_taken = |name| self.in_rounds.contains(name) || promised.contains(name);
            if fits && !request.names.iter().any(is_taken) {
                round.push(request);
            } else {
                promised.extend(request.names.iter().copied());
                self.requests.push(request);
            }
        }
        let waits = round.first()?.missed.is_some();
        if waits {
            self.waiting += 1;
        } else {
            (self.trying, self.gathers_until) = (self.trying + 1, Some(now + GATHER));
        }
        Some((round, waits))
    }
}

impl Place {
    fn run(mut self) {
        let requests = mem::take(&mut self.requests);
        self.requests = round::run(&self.queue.database, &self.names, self.waits, requests);
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut state = self.queue.state.lock();
        state.in_rounds.retain(|name| !self.names.contains(name));
        *(if self.waits { &mut state.waiting } else { &mut state.trying }) -= 1;
        state.requests.splice(..0, self.requests.drain(..));
        drop(state);
        self.queue.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queued(requests: &[(&[u8], Option<u8>)]) -> State {
        let deadline = Instant::now() + Duration::from_secs(3600);
        let requests = requests.iter().map(|(names, missed)| Request {
            names: names.iter().map(|name| [*name; 16]).collect(),
            deadline,
            missed: missed.map(|name| [name; 16]),
            answer: mpsc::sync_channel(1).0,
        });
        State { requests: requests.collect(), ..State::default() }
    }

    /// The first name of each request in the next round, and whether that waits.
    fn next(state: &mut State) -> Option<(Vec<u8>, bool)> {
        let (round, waits) = state.next_round()?;
        state.in_rounds.extend(round.iter().flat_map(|request| &request.names));
        Some((round.iter().map(|request| request.names[0][0]).collect(), waits))
    }

    #[test]
    fn only_the_leases_that_need_a_missed_name_wait_for_it() {
        let mut state =
            queued(&[(&[1, 9], Some(9)), (&[2, 8], None), (&[3, 9], None), (&[4, 8], None)]);
        assert_eq!(next(&mut state), Some((vec![1, 3], true)));
        assert_eq!(next(&mut state), Some((vec![2, 4], false)));
        assert_eq!(next(&mut state), None);
    }

    #[test]
    fn no_lease_overtakes_an_older_one_that_needs_one_of_its_names() {
        let mut state = queued(&[(&[1, 9], None), (&[2, 1], None), (&[3], None)]);
        state.in_rounds.insert([9; 16]);
        assert_eq!(next(&mut state), Some((vec![3], false)));
        (state.in_rounds, state.trying) = Default::default();
        assert_eq!(next(&mut state), Some((vec![1, 2], false)));
    }
}
