//! The session and the totals as a decision saw them, so that they can be compared under the lock.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use serde_json::Value;
use tallygate_core::disk::Familiarity;
use tallygate_core::keyed::{KeyedTotal, Lookup, Totals};
use tallygate_core::record::CallRecord;
use tallygate_core::session::{CallDigests, Seen};
use tallygate_core::{Answer, Call, NoAnswer, Question};

use super::world::World;
use crate::disk::Fingerprint;
use crate::keyed::{self, Track};
use crate::{Error, Gate, Session, Transaction};

/// Most calls never look.
pub(super) struct StateView<'a> {
    gate: &'a Gate,
    call: &'a Call,
    source: Source,
    read: Option<Result<State, Error>>,
    /// The keys that any decision of this call has read or added to.
    keys: BTreeSet<(Track, String)>,
    /// What the latest decision asked, and was told.
    told: Vec<(Track, String, String, Answer<Value>)>,
    has_asked_about_files: bool,
    has_wanted_more: bool,
}

/// Where state that is not yet at hand comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Store,
    /// It is taken to be empty, which spares a trip to a database. The lock shows what it is.
    Guess,
    /// The lock is held, so the decision must be made again once it is free.
    Locked,
    /// The shared state is out of reach, and the call goes on without it.
    Nowhere,
}

#[derive(Default)]
struct State {
    store_key: [u8; 32],
    session: Session,
    totals: Totals,
    digests: OnceCell<CallDigests>,
}

impl State {
    fn digests(&self, call: &Call) -> &CallDigests {
        self.digests.get_or_init(|| CallDigests::of(&self.store_key, call))
    }

    fn seen_by(&self, call: &Call, track: Track) -> Seen<'_> {
        let state = if track == Track::Shadow { &self.session.shadow } else { &self.session.state };
        let may_be_retry = call.id.as_ref().is_some_and(|id| state.has_open_call(id));
        state.as_seen_by(may_be_retry.then(|| self.digests(call)), call.at)
    }

    fn answer(&self, call: &Call, track: Track, name: &str, subject: &str) -> Answer<Value> {
        let seen = self.seen_by(call, track);
        let Some(lookup) = Lookup::asked_by(name, subject) else {
            return seen.session.answer(name, subject, call.at);
        };
        let key = &keyed::pseudonym(&self.store_key, track, lookup.key);
        seen.sum(&self.totals, Lookup { key, ..lookup }, call.at)
    }
}

impl<'a> StateView<'a> {
    pub(super) fn on_demand(gate: &'a Gate, call: &'a Call) -> Self {
        let (read, keys, told, has_asked_about_files, has_wanted_more) = Default::default();
        let source = Source::Store;
        Self { gate, call, source, read, keys, told, has_asked_about_files, has_wanted_more }
    }

    /// Starts a decision. What an earlier one has read stays.
    pub(super) fn start(&mut self, source: Source) {
        self.told.clear();
        (self.source, self.has_asked_about_files, self.has_wanted_more) = (source, false, false);
    }

    pub(super) fn answer(&mut self, track: Track, name: &str, subject: &str) -> Answer<Value> {
        if name == KeyedTotal::NAME || self.source == Source::Nowhere {
            return Err(NoAnswer::unknown(name, subject));
        }
        if let Some(lookup) = Lookup::asked_by(name, subject)
            && self.keys.insert((track, lookup.key.to_owned()))
        {
            match self.source {
                Source::Locked => self.has_wanted_more = true,
                _ => self.read = None,
            }
        }
        let call = self.call;
        let answer = self.state().and_then(|state| state.answer(call, track, name, subject));
        self.told.push((track, name.to_owned(), subject.to_owned(), answer.clone()));
        answer
    }

    /// What the session knows of the file at `path`. Only the answer is recorded.
    pub(super) fn familiarity(&mut self, path: &str, world: &mut World<'_>) -> Answer<Value> {
        let mut disk = |name: &str, subject: &str| world.answer(name, subject);
        let found = Fingerprint::ask(&mut disk, path)?.filter(|_| self.source != Source::Nowhere);
        let Some(found) = found else { return Familiarity::reply(Ok(Familiarity::Unseen)) };
        self.has_asked_about_files = true;
        let State { store_key, session, .. } = self.state()?;
        Familiarity::reply(session.files.familiarity(store_key, path, &found, &mut disk))
    }

    /// Whether the policy, and not only its shadow, has read a total, a mark, a rate or evidence.
    pub(super) fn was_read_by_policy(&self) -> bool {
        self.told.iter().any(|(track, ..)| *track == Track::Policy)
    }

    /// Why the state could not be read, if it was wanted.
    pub(super) fn take_failure(&mut self) -> Option<Error> {
        self.read.take_if(|read| read.is_err())?.err()
    }

    /// Locks and reads all that `record` has read or adds to. Returns whether that has changed.
    pub(super) fn lock(
        &mut self,
        turn: &mut dyn Transaction,
        record: &CallRecord,
    ) -> Result<bool, Error> {
        self.note_keys_of(record);
        let now = self.read_in(turn, true)?;
        let differs = |(track, name, subject, told): &(Track, String, String, _)| {
            now.answer(self.call, *track, name, subject) != *told
        };
        let has_changed = self.told.iter().any(differs)
            || self.has_asked_about_files
                && matches!(&self.read, Some(Ok(old)) if old.session.files != now.session.files);
        self.read = Some(Ok(now));
        Ok(has_changed)
    }

    /// Whether a decision that was made under the lock has kept to the keys that are locked.
    pub(super) fn has_locked_all_of(&mut self, record: &CallRecord) -> bool {
        let is_all = !self.note_keys_of(record) && !self.has_wanted_more;
        if !is_all {
            self.read = None;
        }
        is_all
    }

    /// What the person was last warned of.
    pub(super) fn warned(&self) -> &[String] {
        self.at_hand().map_or(&[], |state| &state.session.warned)
    }

    pub(super) fn has_staged(&self) -> bool {
        self.at_hand().is_some_and(|state| state.session.has_staged)
    }

    /// The call's digests, and whether they make it a retry. Ask it under the lock.
    pub(super) fn digests(&self) -> Option<(CallDigests, bool)> {
        let state = self.at_hand()?;
        Some((state.digests(self.call).clone(), state.seen_by(self.call, Track::Policy).is_retry))
    }

    fn at_hand(&self) -> Option<&State> {
        self.read.as_ref()?.as_ref().ok()
    }

    /// Returns whether any is new.
    fn note_keys_of(&mut self, record: &CallRecord) -> bool {
        let before = self.keys.len();
        self.keys.extend(keyed::shares(record).map(|(track, share)| (track, share.key.clone())));
        self.keys.len() > before
    }

    fn state(&mut self) -> Answer<&State> {
        if self.read.is_none() {
            self.read = Some(match self.source {
                Source::Store => self.gate.begin().and_then(|mut it| self.read_in(&mut *it, false)),
                _ => Ok(State::default()),
            });
        }
        self.at_hand().ok_or_else(|| NoAnswer::Failed("the session's state cannot be read".into()))
    }

    fn read_in(&self, turn: &mut dyn Transaction, locks: bool) -> Result<State, Error> {
        let store_key = turn.key()?;
        let disguised = |(track, key): &(Track, String)| keyed::pseudonym(&store_key, *track, key);
        let keys: Vec<String> = self.keys.iter().map(disguised).collect();
        turn.focus_on(self.call);
        if locks {
            turn.lock_state(&self.call.session, &keys)?;
        }
        let session = turn.session_without_approvals(&self.call.session)?;
        let totals = if keys.is_empty() { Totals::default() } else { turn.totals(&keys)? };
        Ok(State { store_key, session, totals, digests: OnceCell::new() })
    }
}
