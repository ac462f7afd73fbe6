//! What must be remembered of each session.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use tallygate_core::GateAction;

use super::digest::ShortPseudonym;
use crate::summary::{Counts, SessionRow};

/// How many ended sessions are held on to, in case they are resumed or an outcome arrives late.
const RECENTLY_ENDED: usize = 512;
/// How many sessions the report lists.
const LISTED: usize = 100;

/// The numbers of the rules that a person was asked about.
pub(super) type AskedRules = Vec<usize>;

#[derive(Default)]
pub(super) struct OpenSession {
    pub(super) counts: Counts,
    /// Whether the session has been interrupted, even by a call that the filters leave out.
    pub(super) interrupted: bool,
    /// The session's row in the report, which it gets at its first interruption.
    pub(super) row: Option<Box<SessionRow>>,
    /// The origin of its latest call.
    pub(super) origin: Option<usize>,
    pub(super) asked: HashMap<ShortPseudonym, AskedRules>,
    pub(super) staged: HashMap<String, AskedRules>,
    /// How many calls with each pseudonym may yet have an outcome.
    running: HashMap<ShortPseudonym, u32>,
    stopped: HashSet<ShortPseudonym>,
    /// The session's number in the order of endings. It is `None` while the session goes on.
    ending: Option<u64>,
    /// The hash of the host's id for the session, once a body has shown that id.
    id: Option<ShortPseudonym>,
    /// Whether the session was already counted before it was resumed.
    counted: bool,
}

/// The little that is kept of a session that ended long ago, so that it never counts twice.
struct ClosedSession {
    counted: bool,
    interrupted: bool,
}

/// What the gate had done with the call that an outcome belongs to.
pub(super) enum OutcomeOf {
    Passed,
    Approved(AskedRules),
    Stopped,
    Nothing,
}

impl OpenSession {
    pub(super) fn expect_outcome(&mut self, call: ShortPseudonym, effect: GateAction) {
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

    pub(super) fn cause_of_outcome(&mut self, call: ShortPseudonym) -> OutcomeOf {
        match self.running.entry(call) {
            Entry::Occupied(mut running) if *running.get() > 1 => *running.get_mut() -= 1,
            Entry::Occupied(running) => _ = running.remove(),
            Entry::Vacant(_) if self.stopped.contains(&call) => return OutcomeOf::Stopped,
            Entry::Vacant(_) => return OutcomeOf::Nothing,
        }
        self.asked.remove(&call).map_or(OutcomeOf::Passed, OutcomeOf::Approved)
    }
}

#[derive(Default)]
pub(super) struct Sessions {
    ongoing: HashMap<ShortPseudonym, OpenSession>,
    /// The pseudonym under which each ongoing session's id was first seen.
    by_id: HashMap<ShortPseudonym, ShortPseudonym>,
    /// The first pseudonym of a session that got another when the digest key was lost.
    renamed: HashMap<ShortPseudonym, ShortPseudonym>,
    ended: VecDeque<(ShortPseudonym, u64)>,
    endings: u64,
    closed: HashMap<ShortPseudonym, ClosedSession>,
    count: u64,
    rows: Vec<(ShortPseudonym, SessionRow)>,
}

impl Sessions {
    pub(super) fn get(&mut self, session: ShortPseudonym) -> &mut OpenSession {
        self.ongoing.entry(session).or_insert_with(|| {
            let Some(ClosedSession { counted, interrupted }) = self.closed.remove(&session) else {
                return OpenSession::default();
            };
            let place = self.rows.iter().rposition(|(key, _)| *key == session);
            let row = place.map(|place| Box::new(self.rows.swap_remove(place).1));
            let counts = row.as_ref().map(|row| row.counts).unwrap_or_default();
            OpenSession { counts, interrupted, row, counted, ..OpenSession::default() }
        })
    }

    /// Notes that a body gives this id to the session with this pseudonym.
    pub(super) fn identify(&mut self, pseudonym: ShortPseudonym, id: ShortPseudonym) {
        match *self.by_id.entry(id).or_insert(pseudonym) {
            first if first == pseudonym => self.get(pseudonym).id = Some(id),
            first => _ = self.renamed.insert(pseudonym, first),
        }
    }

    pub(super) fn first_pseudonym(&self, pseudonym: ShortPseudonym) -> ShortPseudonym {
        self.renamed.get(&pseudonym).copied().unwrap_or(pseudonym)
    }

    pub(super) fn end(&mut self, session: ShortPseudonym) {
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

    /// Closes every session at the end of a log. Those that continue in another are followed later.
    pub(super) fn close_all(&mut self) {
        self.ended.clear();
        self.renamed.clear();
        std::mem::take(&mut self.ongoing).into_iter().for_each(|(key, rest)| self.close(key, rest));
        self.closed.clear();
    }

    /// How many sessions had calls, and the most interrupted of them.
    pub(super) fn finish(mut self) -> (u64, Vec<SessionRow>) {
        self.close_all();
        self.keep_top();
        (self.count, self.rows.into_iter().map(|(_, row)| row).collect())
    }

    fn close(&mut self, key: ShortPseudonym, session: OpenSession) {
        session.id.iter().for_each(|id| _ = self.by_id.remove(id));
        let counted = session.counted || session.counts.calls() > 0;
        self.count += u64::from(counted && !session.counted);
        self.closed.insert(key, ClosedSession { counted, interrupted: session.interrupted });
        self.rows
            .extend(session.row.map(|row| (key, SessionRow { counts: session.counts, ..*row })));
        if self.rows.len() >= 4 * LISTED {
            self.keep_top();
        }
    }

    fn keep_top(&mut self) {
        let rank = |row: &SessionRow| (row.counts.stops.total(), row.first_stop.at);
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
        assert!(matches!(sessions.get(0).cause_of_outcome(7), OutcomeOf::Passed));
    }
}
