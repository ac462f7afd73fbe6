//! Taking entries one by one, in the order in which the gate is taken to have met them.

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use tallygate_analysis::export::{Replayed, ReplaysPart};
use tallygate_core::Time;
use tallygate_core::record::SessionEvent;
use tallygate_receipts::Body;
use tallygate_recheck::stored::StoredCall;

use super::book::{Book, Booking};
use super::event::{Counting, Entry, Event, Judged, Keeper, PastCall, Short};
use super::judge::Comparison;
use super::sessions::ReplayedSession;
use super::shelf::Shelf;
use super::summary::Tally;
use super::witness::{Place, Reading, RecordedSums, is_same};
use super::{Logs, Scope};

pub(super) struct Fold<'a> {
    scope: Scope,
    /// The id of each log.
    pub(super) logs: Vec<String>,
    pub(super) sessions: Shelf,
    books: HashMap<Owner, Book>,
    /// What each group of replicas kept.
    recorded: HashMap<Short, RecordedSums>,
    /// The logs and groups of replicas whose calls have met a total by key.
    owners_of_keys: HashSet<Owner>,
    pub(super) tally: Tally,
    pub(super) rows: Option<ReplaysPart<'a>>,
}

/// Whose calls count together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    All,
    Log(usize),
    Replicas(Short),
}

impl Owner {
    fn of(entry: &Entry, session: &ReplayedSession) -> Self {
        session.shared_state.map_or(Self::Log(entry.log), Self::Replicas)
    }

    fn among(self, logs: Logs) -> Self {
        if logs == Logs::Merged { Self::All } else { self }
    }
}

impl<'a> Fold<'a> {
    pub(super) fn new(scope: Scope, rows: Option<ReplaysPart<'a>>) -> Self {
        let (logs, sessions, books, recorded, owners_of_keys, tally) = Default::default();
        Self { scope, logs, sessions, books, recorded, owners_of_keys, tally, rows }
    }

    pub(super) fn book_of(&mut self, owner: Owner) -> &mut Book {
        self.books.entry(owner.among(self.scope.logs)).or_default()
    }

    /// Takes away the totals that a log has for itself.
    pub(super) fn take_book_of(&mut self, log: usize) -> Option<Book> {
        self.books.remove(&Owner::Log(log))
    }

    /// How logs were counted, if the other way could have given another result.
    pub(super) fn counted_logs(&self) -> Option<Logs> {
        (self.owners_of_keys.len() > 1).then_some(self.scope.logs)
    }

    pub(super) fn take(&mut self, entry: Entry) -> Result<()> {
        self.sessions.make_room()?;
        let session = self.sessions.get(entry.session)?;
        if let Some(Counting { keeper: Keeper::Replicas(state), .. }) = entry.counting() {
            session.shared_state = Some(*state);
        }
        let (owner, at, counterfactual) =
            (Owner::of(&entry, session), entry.at, session.has_diverged);
        let book = self.books.entry(owner.among(self.scope.logs)).or_default();
        let mut recorded = session.shared_state.map(|it| self.recorded.entry(it).or_default());
        let (has_ended, mut counted) =
            (matches!(&entry.event, Event::Turn(turn) if turn.event == SessionEvent::Ended), None);
        let movements = match entry.event {
            Event::Call(call) => {
                let PastCall { judged, maker, counting } = *call;
                if !counting.keys.is_empty() {
                    self.owners_of_keys.insert(owner);
                }
                if let Some(recorded) = &mut recorded {
                    note_missing_calls(recorded, session, &counting, at, book);
                }
                let (tried, other) = match judged {
                    Judged::Already(comparison) => (comparison, None),
                    Judged::NotYet { line, body, trial } => {
                        let stored =
                            StoredCall::of(Body::Present(body.as_bytes())).unwrap_or_default();
                        let trial = trial.context("a call has lost its policy")?;
                        session.judge((line, &stored, &trial), &counting, book)
                    }
                };
                let both = [&tried, other.as_ref().unwrap_or(&tried)];
                let movements = session.note_call(both, (entry.call, &counting), book);
                counted = Some((tried, maker));
                movements
            }
            Event::Outcome(outcome) => session.note_outcome((entry.call, &outcome), at, book),
            Event::Turn(turn) => session.note_turn(&turn, at, book),
            Event::LostStep | Event::LostCalls => {
                if matches!(entry.event, Event::LostStep) && session.awaited.has_keys() {
                    book.lose(None, at, at);
                }
                session.is_lost = true;
                Vec::new()
            }
        };
        if let Some(recorded) = recorded {
            recorded.apply(&movements, at);
        }
        if has_ended {
            self.sessions.put_away(entry.session)?;
        }
        match counted.filter(|(comparison, _)| self.scope.counts(&comparison.line)) {
            Some((mut comparison, maker)) => {
                if let Some((maker, grounds)) = maker.zip(comparison.grounds.take()) {
                    self.tally.actions.add(*maker, *grounds);
                }
                self.count(entry.log, comparison, counterfactual)
            }
            None => Ok(()),
        }
    }

    fn count(&mut self, log: usize, comparison: Comparison, counterfactual: bool) -> Result<()> {
        let (log, line) = (&self.logs[log], comparison.line);
        if let Some(rows) = &mut self.rows {
            let mut row = Replayed::new(log, line.seq, line.at, comparison.change.as_str());
            (row.recorded, row.counterfactual) = (Some(line.verdict), counterfactual);
            (row.at_least, row.at_most) =
                (Some(comparison.now.at_least), Some(comparison.now.at_most));
            (row.policy, row.missing_facts) = (comparison.policy.as_deref(), &comparison.missing);
            rows.push(&row)?;
        }
        self.tally.add(log, comparison, counterfactual);
        Ok(())
    }
}

/// What the lock order asks. The sessions that it asks about must have been loaded.
impl Fold<'_> {
    pub(super) fn load_sessions(&mut self, mut keys: impl Iterator<Item = Short>) -> Result<()> {
        if self.sessions.has_all_in_memory() {
            return Ok(());
        }
        keys.try_for_each(|key| self.sessions.load(key))
    }

    /// Whether the entries so far lead to all that a call read.
    pub(super) fn is_borne_out(&self, call: &Entry) -> bool {
        let (Some(counting), Some(witness)) = (call.counting(), call.witness()) else {
            return true;
        };
        let is_as_read = |it| self.excess(call, it).is_none_or(|excess| is_same(excess, 0.0));
        let session = self.sessions.loaded(call.session);
        let is_retry = || session.is_some_and(|it| it.as_recorded(counting, call.at).is_retry);
        witness.readings.iter().all(is_as_read)
            && witness.was_retry.is_none_or(|it| it == is_retry())
    }

    /// By how much one of a call's readings exceeds what the entries so far lead to.
    pub(super) fn excess(&self, call: &Entry, reading: &Reading) -> Option<f64> {
        let counting = call.counting()?;
        let Keeper::Replicas(state) = counting.keeper else { return None };
        let (no_session, no_sums) = (ReplayedSession::default(), RecordedSums::default());
        let session = self.sessions.loaded(call.session).unwrap_or(&no_session);
        if session.is_lost && matches!(reading.place, Place::Session { .. }) {
            return None;
        }
        let sums = self.recorded.get(&state).unwrap_or(&no_sums);
        sums.excess(reading, &session.as_recorded(counting, call.at), call.at)
    }

    /// Whether an outcome has no call so far, as when its replica's clock is behind that of `call`.
    pub(super) fn lacks_call_of(&self, outcome: &Entry, call: &Entry) -> bool {
        let Event::Outcome(record) = &outcome.event else { return false };
        let session = self.sessions.loaded(outcome.session);
        let counts = |it: &Counting| it.witness.is_some() || !it.keys.is_empty();
        call.counting().is_some_and(|it| it.keeper != Keeper::Log && counts(it))
            && !session.is_some_and(|it| it.awaited.has_call_of(outcome.call, record))
    }
}

/// A sum that the receipts do not bear out shows calls that are not at hand. They may have been of
/// any key, unless the gate kept a total like the candidate's: then each key has its own witness.
fn note_missing_calls(
    recorded: &mut RecordedSums,
    session: &ReplayedSession,
    counting: &Counting,
    at: Time,
    book: &mut Book,
) {
    let seen = session.as_recorded(counting, at);
    let readings = counting.witness.iter().flat_map(|witness| &witness.readings);
    let missed = readings.filter(|reading| recorded.shows_loss(reading, &seen, at)).count();
    if missed == 0 {
        return;
    }
    let mut booking = Booking::default();
    for key in &counting.keys {
        match key.alias.as_ref().is_some_and(|alias| alias.spans_window) {
            true => booking.doubts.extend(key.filed_under().map(|it| (it.clone(), key.seconds))),
            false => book.lose(Some(&key.name), at, at),
        }
    }
    if counting.keys.is_empty() {
        book.lose(None, at, at);
    }
    book.apply(&booking, &booking, at);
}
