//! What must be remembered of each session.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use tallygate_core::GateAction;

use super::digest::Key;
use crate::summary::{Counts, Session};

/// How many ended sessions are held on to, in case they are resumed or an outcome arrives late.
const RECENTLY_ENDED: usize = 512;
/// How many sessions the report lists.
const LISTED: usize = 100;

/// The numbers of the rules that a person was asked about.
pub(super) type Ask = Vec<usize>;

#[derive(Default)]
pub(super) struct Ongoing {
    pub(super) counts: Counts,
    /// Whether it has had its first interruption, be that among the filtered calls or not.
    pub(super) interrupted: bool,
    /// Its row, once it has earned one.
    pub(super) row: Option<Box<Session>>,
    /// The origin of its latest call.
    pub(super) origin: Option<usize>,
    pub(super) asked: HashMap<Key, Ask>,
    pub(super) staged: HashMap<String, Ask>,
    /// How many calls with each pseudonym may yet have an outcome.
    running: HashMap<Key, u32>,
    stopped: HashSet<Key>,
    /// Its place among the sessions that have ended.
    ending: Option<u64>,
    /// Its id, if a body has told it.
    id: Option<Key>,
    /// Whether it was counted before it was resumed.
    counted: bool,
}

/// The little that is kept of a session that ended long ago, so that it never counts twice.
struct Closed {
    counted: bool,
    interrupted: bool,
}

/// What an outcome turns out to be the outcome of.
pub(super) enum Cause {
    Passed,
    Approved(Ask),
    Stopped,
    Nothing,
}

impl Ongoing {
    pub(super) fn expect_outcome(&mut self, call: Key, effect: GateAction) {
        self.ending = None;
        // An earlier ask about the same call was refused, or there would have been an outcome.
        if !self.asked.is_empty() {
            self.asked.remove(&call);
        }
        if effect == GateAction::Stopped {
            self.stopped.insert(call);
        } else {
            *self.running.entry(call).or_default() += 1;
        }
    }

    pub(super) fn cause_of_outcome(&mut self, call: Key) -> Cause {
        match self.running.entry(call) {
            Entry::Occupied(mut running) if *running.get() > 1 => *running.get_mut() -= 1,
            Entry::Occupied(running) => _ = running.remove(),
            Entry::Vacant(_) if self.stopped.contains(&call) => return Cause::Stopped,
            Entry::Vacant(_) => return Cause::Nothing,
        }
        self.asked.remove(&call).map_or(Cause::Passed, Cause::Approved)
    }
}

#[derive(Default)]
pub(super) struct Sessions {
    ongoing: HashMap<Key, Ongoing>,
    /// The pseudonym under which each ongoing session's id was first seen.
    by_id: HashMap<Key, Key>,
    /// The first pseudonym of a session that got another when the digest key was lost.
    renamed: HashMap<Key, Key>,
    ended: VecDeque<(Key, u64)>,
    endings: u64,
    closed: HashMap<Key, Closed>,
    count: u64,
    rows: Vec<(Key, Session)>,
}

impl Sessions {
    pub(super) fn get(&mut self, session: Key) -> &mut Ongoing {
        self.ongoing.entry(session).or_insert_with(|| {
            let Some(Closed { counted, interrupted }) = self.closed.remove(&session) else {
                return Ongoing::default();
            };
            let place = self.rows.iter().rposition(|(key, _)| *key == session);
            let row = place.map(|place| Box::new(self.rows.swap_remove(place).1));
            let counts = row.as_ref().map(|row| row.counts).unwrap_or_default();
            Ongoing { counts, interrupted, row, counted, ..Ongoing::default() }
        })
    }

    /// Notes that a body gives this id to the session with this pseudonym.
    pub(super) fn identify(&mut self, pseudonym: Key, id: Key) {
        match *self.by_id.entry(id).or_insert(pseudonym) {
            first if first == pseudonym => self.get(pseudonym).id = Some(id),
            first => _ = self.renamed.insert(pseudonym, first),
        }
    }

    pub(super) fn first_pseudonym(&self, pseudonym: Key) -> Key {
        self.renamed.get(&pseudonym).copied().unwrap_or(pseudonym)
    }

    pub(super) fn end(&mut self, session: Key) {
        self.endings += 1;
        self.get(session).ending = Some(self.endings);
        self.ended.push_back((session, self.endings));
        if self.ended.len() > RECENTLY_ENDED
            && let Some((oldest, ending)) = self.ended.pop_front()
            && let Entry::Occupied(entry) = self.ongoing.entry(oldest)
            && entry.get().ending == Some(ending)
        {
            let session = entry.remove();
            self.close(oldest, session);
        }
    }

    /// No session goes on in another log.
    pub(super) fn close_all(&mut self) {
        self.ended.clear();
        self.renamed.clear();
        std::mem::take(&mut self.ongoing).into_iter().for_each(|(key, rest)| self.close(key, rest));
        self.closed.clear();
    }

    /// How many sessions had calls, and the most interrupted of them.
    pub(super) fn finish(mut self) -> (u64, Vec<Session>) {
        self.close_all();
        self.keep_top();
        (self.count, self.rows.into_iter().map(|(_, row)| row).collect())
    }

    fn close(&mut self, key: Key, session: Ongoing) {
        session.id.iter().for_each(|id| _ = self.by_id.remove(id));
        let counted = session.counted || session.counts.calls() > 0;
        self.count += u64::from(counted && !session.counted);
        self.closed.insert(key, Closed { counted, interrupted: session.interrupted });
        self.rows.extend(session.row.map(|row| (key, Session { counts: session.counts, ..*row })));
        if self.rows.len() >= 4 * LISTED {
            self.keep_top();
        }
    }

    fn keep_top(&mut self) {
        let rank = |row: &Session| (row.counts.stops.total(), row.first_stop.at);
        self.rows.sort_by(|(_, a), (_, b)| {
            rank(b).cmp(&rank(a)).then_with(|| a.session.cmp(&b.session))
        });
        self.rows.truncate(LISTED);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sessions_that_end_are_counted_and_forgotten() {
        let mut sessions = Sessions::default();
        for session in 0..10_000 {
            sessions.get(session).counts.allowed += 1;
            sessions.end(session);
        }
        assert_eq!(sessions.ongoing.len(), RECENTLY_ENDED);
        assert_eq!(sessions.finish().0, 10_000);
    }

    #[test]
    fn a_resumed_session_outlives_its_first_end() {
        let mut sessions = Sessions::default();
        sessions.end(0);
        sessions.get(0).expect_outcome(7, GateAction::Passed);
        (1..2000).for_each(|session| sessions.end(session));
        assert!(matches!(sessions.get(0).cause_of_outcome(7), Cause::Passed));
    }
}
