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
use tallygate_recheck::stored::StoredCall;

use super::candidate::Trial;
use super::judge::{CallLine, Comparison, SessionChange};

/// A session's pseudonym, hashed to a number so that many sessions take little memory.
pub(super) type ShortPseudonym = u64;

pub(super) fn key(pseudonym: &str) -> ShortPseudonym {
    foldhash::quality::FixedState::default().hash_one(pseudonym)
}

/// Which policy read a call's outcome for evidence. If both did, the shadow policy is preferred,
/// because it is likelier to resemble the candidate.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum EvidenceReader {
    Policy,
    Shadow,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ReplayedSession {
    /// The state that the gate kept, as far as the receipts at hand show.
    recorded: SessionState,
    /// The state that the candidate would have kept.
    tried: Track,
    /// The candidate's state if it had held back only the calls that the gate did. It is `None`
    /// until the candidate holds back another.
    without_new_stops: Option<Track>,
    /// Whether the gate would have treated an earlier call of this session otherwise.
    pub(super) has_diverged: bool,
    /// Whether part of the session is no longer on record, which makes its whole state unknown.
    is_lost: bool,
    /// Whether an outcome may have held evidence that nobody looked for.
    evidence_unwatched: bool,
    /// Which policy read the outcome of the session's latest call for evidence.
    evidence_reader: Option<EvidenceReader>,
}

/// One way in which a session could have gone.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Track {
    state: SessionState,
    /// The questions, with their subjects, whose answers hang on a call that may not have run.
    in_doubt: BTreeSet<(String, String)>,
}

impl Track {
    fn take_call(
        &mut self,
        session_change: &SessionChange,
        effect: GateAction,
        in_doubt: bool,
        at: Time,
    ) {
        let SessionChange { tool, call_id, advance, .. } = session_change;
        let call_id = call_id.as_deref();
        self.state.apply(SessionStep::Call { tool, call_id, digests: None, advance, effect }, at);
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

impl ReplayedSession {
    /// Judges the session's next call, and moves on past it.
    pub(super) fn judge(
        &mut self,
        line: CallLine,
        stored: &StoredCall<'_>,
        trial: &Trial,
    ) -> Comparison {
        let at = stored.call.at;
        // If the gate knew more than the receipts show, the session began before they do.
        let mut shown = |name: &str, subject: &str| self.recorded.answer(name, subject, at);
        let is_whole = stored.had_session(&mut shown);
        self.is_lost |= !is_whole;

        let on = |track: &Track| {
            let mut session = |name: &str, subject: &str| self.answer(track, name, subject, at);
            Comparison::new(line, stored, trial, &mut session)
        };
        let mut comparison = on(&self.tried);
        let without_new_stops = self.without_new_stops.as_ref().map(on);
        if let Some(other) = &without_new_stops {
            comparison.discount_new_stops(other);
        }
        self.note_call(&comparison, without_new_stops.as_ref().unwrap_or(&comparison));
        comparison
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
    pub(super) fn note_call(&mut self, tried: &Comparison, without_new_stops: &Comparison) {
        let CallLine { at, effect, evidence_reader, .. } = tried.line;
        self.has_diverged |= tried.effect != effect;
        self.evidence_reader = evidence_reader;
        self.evidence_unwatched |= evidence_reader.is_none();
        let (Some(session_change), Some(other)) =
            (&tried.session_change, &without_new_stops.session_change)
        else {
            return self.lose_track();
        };
        let (tool, call_id, advance) =
            (&*session_change.tool, session_change.call_id.as_deref(), &session_change.recorded);
        self.recorded
            .apply(SessionStep::Call { tool, call_id, digests: None, advance, effect }, at);

        let was_stopped = effect == GateAction::Stopped;
        if tried.effect > effect || (session_change.in_doubt && !was_stopped) {
            self.without_new_stops.get_or_insert_with(|| self.tried.clone());
        }
        self.tried.take_call(session_change, tried.effect, session_change.in_doubt, at);
        if let Some(track) = &mut self.without_new_stops {
            let effect = without_new_stops.effect.min(effect);
            track.take_call(other, effect, other.in_doubt && was_stopped, at);
        }
    }

    /// The call did run, so a person who would have been asked is taken to say yes.
    pub(super) fn note_outcome(&mut self, outcome: &OutcomeRecord, at: Time) {
        let (call_id, succeeded) = (outcome.call_id.as_deref(), outcome.succeeded);
        let step = |advance| SessionStep::Outcome { call_id, digest: None, succeeded, advance };
        let by_shadow = matches!(self.evidence_reader, Some(EvidenceReader::Shadow));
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
    ongoing: HashMap<ShortPseudonym, ReplayedSession>,
    ended: EndedSessions,
}

impl Sessions {
    pub(super) fn get(&mut self, key: ShortPseudonym) -> Result<&mut ReplayedSession> {
        Ok(match self.ongoing.entry(key) {
            Entry::Occupied(ongoing) => ongoing.into_mut(),
            Entry::Vacant(slot) => {
                slot.insert(self.ended.take(key).context(CANNOT_SPILL)?.unwrap_or_default())
            }
        })
    }

    pub(super) fn turn(
        &mut self,
        key: ShortPseudonym,
        event: &SessionEvent,
        at: Time,
    ) -> Result<()> {
        let session = self.get(key)?;
        session.recorded.apply(SessionStep::Turn(event), at);
        session.on_each_track(SessionStep::Turn(event), at);
        if *event == SessionEvent::Cleared {
            session.evidence_unwatched = false;
        }
        if *event == SessionEvent::Ended
            && let Some(session) = self.ongoing.remove(&key)
        {
            self.ended.put(key, &session).context(CANNOT_SPILL)?;
        }
        Ok(())
    }
}

const CANNOT_SPILL: &str = "cannot keep ended sessions in the temporary folder";

#[derive(Default)]
struct EndedSessions {
    /// The file has no name, so it disappears when the process ends.
    file: Option<File>,
    length: u64,
    places: HashMap<ShortPseudonym, (u64, usize)>,
}

impl EndedSessions {
    fn put(&mut self, key: ShortPseudonym, session: &ReplayedSession) -> Result<()> {
        let bytes = serde_json::to_vec(session)?;
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        self.file.insert(file).write_all_at(&bytes, self.length)?;
        self.places.insert(key, (self.length, bytes.len()));
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn take(&mut self, key: ShortPseudonym) -> Result<Option<ReplayedSession>> {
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
