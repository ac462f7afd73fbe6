//! Each session's state as the candidate would have built it.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::hash::BuildHasher;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tallygate_core::evidence::Held;
use tallygate_core::record::{OutcomeRecord, SessionEvent};
use tallygate_core::session::{Mark, Rate, SessionState, ToolCounts, Total};
use tallygate_core::{Answer, GateAction, NoAnswer, Question, SessionStep, Time};

use super::candidate::Trial;
use super::judge::{Judged, Line, Share};
use crate::stored::StoredCall;

/// A session's pseudonym, shortened.
pub(super) type Key = u64;

pub(super) fn key(pseudonym: &str) -> Key {
    foldhash::quality::FixedState::default().hash_one(pseudonym)
}

/// Who read a call's outcome for evidence. A shadow is the nearer to the candidate.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Watcher {
    Policy,
    Shadow,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Session {
    /// As the gate kept it, as far as the receipts at hand show.
    recorded: SessionState,
    /// As the candidate would have kept it.
    tried: Track,
    /// The same, had the candidate held back no call more than the gate did. `None` until it does.
    without_new_stops: Option<Track>,
    /// Whether the gate would already have done something else in it.
    pub(super) has_diverged: bool,
    /// Whether part of it is no longer on record, so that nothing about it is known.
    is_lost: bool,
    /// Whether an outcome may have held evidence that nobody looked for.
    evidence_unwatched: bool,
    /// That of its latest call.
    watcher: Option<Watcher>,
}

/// One way in which a session could have gone.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Track {
    state: SessionState,
    /// The questions, with their subjects, whose answers hang on a call that may not have run.
    in_doubt: BTreeSet<(String, String)>,
}

impl Track {
    fn take_call(&mut self, share: &Share, effect: GateAction, in_doubt: bool, at: Time) {
        let Share { tool, call_id, advance, .. } = share;
        let call_id = call_id.as_deref();
        self.state.apply(SessionStep::Call { tool, call_id, advance, effect }, at);
        if in_doubt {
            let about =
                |name: &'static str| move |subject: &String| (name.to_owned(), subject.clone());
            self.in_doubt.insert((ToolCounts::NAME.to_owned(), String::new()));
            self.in_doubt.extend(advance.totals.keys().map(about(Total::NAME)));
            self.in_doubt.extend(advance.marks.iter().map(about(Mark::NAME)));
            self.in_doubt.extend(advance.rates.keys().map(about(Rate::NAME)));
        }
    }
}

impl Session {
    /// Judges the session's next call, and moves on past it.
    pub(super) fn judge(&mut self, line: Line, stored: &StoredCall<'_>, trial: &Trial) -> Judged {
        let at = stored.call.at;
        // If the gate knew more than the receipts show, the session began before they do.
        let mut shown = |name: &str, subject: &str| self.recorded.answer(name, subject, at);
        let is_whole = stored.had_session(&mut shown);
        self.is_lost |= !is_whole;

        let on = |track: &Track| {
            let mut session = |name: &str, subject: &str| self.answer(track, name, subject, at);
            Judged::new(line, stored, trial, &mut session)
        };
        let mut judged = on(&self.tried);
        let without_new_stops = self.without_new_stops.as_ref().map(on);
        if let Some(other) = &without_new_stops {
            judged.discount_new_stops(other);
        }
        self.note_call(&judged, without_new_stops.as_ref().unwrap_or(&judged));
        judged
    }

    fn answer(&self, track: &Track, name: &str, subject: &str, now: Time) -> Answer<Value> {
        let unknown = self.is_lost
            || (self.evidence_unwatched && name == Held::NAME)
            || track.in_doubt.iter().any(|doubt| doubt.0 == name && doubt.1 == subject);
        if unknown {
            Err(NoAnswer::unknown(name, subject))
        } else {
            track.state.answer(name, subject, now)
        }
    }

    /// Moves on past a call, as it was judged on each of the two tracks.
    pub(super) fn note_call(&mut self, tried: &Judged, without_new_stops: &Judged) {
        let Line { at, effect, watcher, .. } = tried.line;
        self.has_diverged |= tried.effect != effect;
        self.watcher = watcher;
        self.evidence_unwatched |= watcher.is_none();
        let (Some(share), Some(other)) = (&tried.share, &without_new_stops.share) else {
            return self.lose_track();
        };
        let (tool, call_id, advance) = (&*share.tool, share.call_id.as_deref(), &share.recorded);
        self.recorded.apply(SessionStep::Call { tool, call_id, advance, effect }, at);

        let was_stopped = effect == GateAction::Stopped;
        if tried.effect > effect || (share.in_doubt && !was_stopped) {
            self.without_new_stops.get_or_insert_with(|| self.tried.clone());
        }
        self.tried.take_call(share, tried.effect, share.in_doubt, at);
        if let Some(track) = &mut self.without_new_stops {
            let effect = without_new_stops.effect.min(effect);
            track.take_call(other, effect, other.in_doubt && was_stopped, at);
        }
    }

    /// The call did run, so a person who would have been asked is taken to say yes.
    pub(super) fn note_outcome(&mut self, outcome: &OutcomeRecord, at: Time) {
        let step = |advance| SessionStep::Outcome { call_id: outcome.call_id.as_deref(), advance };
        let by_shadow = matches!(self.watcher, Some(Watcher::Shadow));
        let advance = if by_shadow { &outcome.shadow } else { &outcome.advance };
        self.recorded.apply(step(&outcome.advance), at);
        self.on_each_track(step(advance), at);
    }

    fn on_each_track(&mut self, step: SessionStep<'_>, at: Time) {
        for track in self.without_new_stops.iter_mut().chain([&mut self.tried]) {
            track.state.apply(step, at);
        }
    }

    pub(super) fn lose_track(&mut self) {
        self.is_lost = true;
    }
}

/// The sessions of one log. One that has ended can be resumed with its totals at any time, so it
/// leaves memory for a temporary file, and only its place there is kept.
#[derive(Default)]
pub(super) struct Sessions {
    ongoing: HashMap<Key, Session>,
    ended: Ended,
}

impl Sessions {
    pub(super) fn get(&mut self, key: Key) -> Result<&mut Session> {
        Ok(match self.ongoing.entry(key) {
            Entry::Occupied(ongoing) => ongoing.into_mut(),
            Entry::Vacant(slot) => {
                slot.insert(self.ended.take(key).context(SPILL)?.unwrap_or_default())
            }
        })
    }

    pub(super) fn turn(&mut self, key: Key, event: &SessionEvent, at: Time) -> Result<()> {
        let session = self.get(key)?;
        session.recorded.apply(SessionStep::Turn(event), at);
        session.on_each_track(SessionStep::Turn(event), at);
        if *event == SessionEvent::Cleared {
            session.evidence_unwatched = false;
        }
        if *event == SessionEvent::Ended
            && let Some(session) = self.ongoing.remove(&key)
        {
            self.ended.put(key, &session).context(SPILL)?;
        }
        Ok(())
    }
}

const SPILL: &str = "cannot keep ended sessions in the temporary folder";

#[derive(Default)]
struct Ended {
    /// Has no name, and goes with the process.
    file: Option<File>,
    length: u64,
    places: HashMap<Key, (u64, usize)>,
}

impl Ended {
    fn put(&mut self, key: Key, session: &Session) -> Result<()> {
        let bytes = serde_json::to_vec(session)?;
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        self.file.insert(file).write_all_at(&bytes, self.length)?;
        self.places.insert(key, (self.length, bytes.len()));
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn take(&mut self, key: Key) -> Result<Option<Session>> {
        let (Some((offset, length)), Some(file)) = (self.places.remove(&key), &self.file) else {
            return Ok(None);
        };
        let mut bytes = vec![0; length];
        file.read_exact_at(&mut bytes, offset)?;
        Ok(Some(serde_json::from_slice(&bytes)?))
    }
}

#[cfg(test)]
mod tests {
    use tallygate_core::session::Advance;

    use super::*;

    #[test]
    fn an_ended_session_leaves_memory_and_comes_back_whole_if_it_is_resumed() {
        let (mut sessions, at) = (Sessions::default(), Time::default());
        for key in 0..100 {
            let mut advance = Advance::default();
            advance.totals.insert("spend".into(), key as f64);
            sessions.get(key).unwrap().tried.state.advance("pay", &advance, at);
            sessions.turn(key, &SessionEvent::Ended, at).unwrap();
        }
        assert!(sessions.ongoing.is_empty());
        let resumed = &sessions.get(42).unwrap().tried.state;
        assert_eq!(resumed.answer(Total::NAME, "spend", at), Ok(42.0.into()));
    }
}
