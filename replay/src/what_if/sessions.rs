//! Each session's state as the candidate would have built it, and what it does to totals by key.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tallygate_core::evidence::Held;
use tallygate_core::keyed::{Lookup, Movement, Share};
use tallygate_core::record::{OutcomeRecord, SessionEvent, SessionRecord};
use tallygate_core::session::{Mark, Rate, Seen, SessionState, ToolCounts, Total};
use tallygate_core::{Answer, GateAction, NoAnswer, Question, SessionStep, Time};
use tallygate_recheck::stored::StoredCall;

use super::attempt::{Attempt, Awaited};
use super::book::{Book, Booking, Way};
use super::candidate::Trial;
use super::event::{Counting, Short};
use super::judge::{CallLine, Comparison, SessionChange};
use super::keys::CallKey;

/// Which policy read a call's outcome for evidence. If both did, the shadow policy is preferred,
/// because it is likelier to resemble the candidate.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum EvidenceReader {
    Policy,
    Shadow,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ReplayedSession {
    /// The state of the replicas that kept it, if they did.
    pub(super) shared_state: Option<Short>,
    /// The state that the gate kept, as far as the receipts at hand show.
    recorded: SessionState,
    /// The state that the candidate would have kept.
    tried: Track,
    /// The candidate's state if it had held back only the calls that the gate did. It is `None`
    /// while that is the same.
    without_new_stops: Option<Track>,
    pub(super) awaited: Awaited,
    /// Whether the gate would have treated an earlier call of this session otherwise.
    pub(super) has_diverged: bool,
    /// Whether part of the session is no longer on record, which makes its whole state unknown.
    pub(super) is_lost: bool,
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

/// A call as one track takes it.
struct Taken<'a> {
    change: &'a SessionChange,
    missing: &'a [String],
    effect: GateAction,
    in_doubt: bool,
}

impl Taken<'_> {
    /// Whether it is unknown what the call adds under this key.
    fn hides_share_of(&self, key: &CallKey) -> bool {
        let is_unknown = |fact: &String| !SessionState::covers(fact) || self.missing.contains(fact);
        key.missing.iter().any(is_unknown)
            || (key.reads_redacted_text && !self.change.adds_as_recorded)
    }
}

impl Track {
    fn take_call(
        &mut self,
        call: &Taken<'_>,
        counting: &Counting,
        at: Time,
        book: &mut Book,
    ) -> Booking {
        let SessionChange { tool, call_id, advance, spends_approval, .. } = call.change;
        let attempt = counting.attempt.as_deref();
        let is_ambiguous = attempt.is_some_and(|it| it.is_ambiguous_in(&self.state, at));
        let runs = call.effect != GateAction::Stopped;
        let in_doubt = call.in_doubt || (is_ambiguous && runs);
        let digests = attempt.map(|attempt| match is_ambiguous || *spends_approval {
            true => attempt.without_retries(),
            false => attempt.digests().clone(),
        });

        let mut doubts = Vec::new();
        for key in counting.keys.iter().filter(|_| runs || in_doubt) {
            let (adds, is_hidden) =
                (advance.keyed.iter().any(|it| key.is_of(it)), call.hides_share_of(key));
            if adds || is_hidden {
                book.note_writer(key, at);
            }
            if is_hidden || (adds && in_doubt) {
                doubts.extend(key.filed_under().map(|it| (it.clone(), key.seconds)));
            }
        }
        let refiled = (!advance.keyed.is_empty()).then(|| {
            let mut refiled = advance.clone();
            refiled.keyed = advance.keyed.iter().flat_map(|it| filed(it, &counting.keys)).collect();
            refiled
        });
        let (call_id, digests, effect) = (call_id.as_deref(), digests.as_ref(), call.effect);
        let advance = refiled.as_ref().unwrap_or(advance);
        let movements =
            self.state.apply(SessionStep::Call { tool, call_id, digests, advance, effect }, at);
        if in_doubt {
            let about =
                |name: &'static str| move |subject: &String| (name.to_owned(), subject.clone());
            self.in_doubt.insert((ToolCounts::NAME.to_owned(), String::new()));
            self.in_doubt.extend(advance.totals.keys().map(about(Total::NAME)));
            self.in_doubt.extend(advance.marks.iter().map(about(Mark::NAME)));
            self.in_doubt.extend(advance.rates.keys().map(about(Rate::NAME)));
        }
        Booking { movements, doubts }
    }
}

/// The share under each key by which a later call may look for it.
fn filed<'a>(share: &'a Share, keys: &'a [CallKey]) -> impl Iterator<Item = Share> {
    let key = keys.iter().find(|key| key.is_of(share));
    key.into_iter()
        .flat_map(CallKey::filed_under)
        .map(|key| Share { key: key.clone(), ..share.clone() })
}

impl ReplayedSession {
    /// The session as the gate showed it to a call.
    pub(super) fn as_recorded(&self, counting: &Counting, at: Time) -> Seen<'_> {
        self.recorded.as_seen_by(counting.attempt.as_deref().map(Attempt::digests), at)
    }

    /// Judges the session's next call, and also without new stops where that may differ.
    pub(super) fn judge(
        &mut self,
        (line, stored, trial): (CallLine, &StoredCall<'_>, &Trial),
        counting: &Counting,
        book: &Book,
    ) -> (Comparison, Option<Comparison>) {
        let at = stored.call.at;
        // If the gate knew more than the receipts show, the session began before they do.
        let shown = self.as_recorded(counting, at).session;
        let is_whole =
            stored.had_session(&mut |name: &str, subject: &str| shown.answer(name, subject, at));
        self.is_lost |= !is_whole;

        let on = |way: Way, track: &Track| {
            let attempt = counting.attempt.as_deref();
            let seen = track.state.as_seen_by(attempt.map(Attempt::digests), at);
            let is_ambiguous = attempt.is_some_and(|it| it.is_ambiguous_in(&track.state, at));
            let mut state = |name: &str, subject: &str| match Lookup::asked_by(name, subject) {
                _ if is_ambiguous => Err(NoAnswer::unknown(name, subject)),
                Some(lookup) => {
                    let key =
                        counting.keys.iter().find(|it| it.given.as_deref() == Some(lookup.key));
                    book.sum(way, key.ok_or_else(|| NoAnswer::unknown(name, subject))?, &seen, at)
                }
                None => self.answer(track, &seen.session, (name, subject), at),
            };
            Comparison::new(line, stored, trial, &mut state)
        };
        let mut comparison = on(Way::Tried, &self.tried);
        let forked = || book.has_forked(&counting.keys).then_some(&self.tried);
        let without_new_stops = self.without_new_stops.as_ref().or_else(forked);
        let without_new_stops = without_new_stops.map(|track| on(Way::WithoutNewStops, track));
        if let Some(other) = &without_new_stops {
            comparison.discount_new_stops(other);
        }
        (comparison, without_new_stops)
    }

    fn answer(
        &self,
        track: &Track,
        seen: &SessionState,
        (name, subject): (&str, &str),
        now: Time,
    ) -> Answer<Value> {
        let unknown = self.is_lost
            || (self.evidence_unwatched && name == Held::NAME)
            || track.in_doubt.iter().any(|doubt| doubt.0 == name && doubt.1 == subject);
        if unknown {
            Err(NoAnswer::unknown(name, subject))
        } else {
            seen.answer(name, subject, now)
        }
    }

    /// Moves on past a call, as it was judged on each of the two tracks. Like the other steps, it
    /// returns what the call did to the sums that the gate kept.
    pub(super) fn note_call(
        &mut self,
        [tried, without_new_stops]: [&Comparison; 2],
        (call, counting): (Short, &Counting),
        book: &mut Book,
    ) -> Vec<Movement> {
        let CallLine { at, effect, evidence_reader, .. } = tried.line;
        self.has_diverged |= tried.effect != effect;
        self.evidence_reader = evidence_reader;
        self.evidence_unwatched |= evidence_reader.is_none();
        let (Some(change), Some(other)) =
            (&tried.session_change, &without_new_stops.session_change)
        else {
            self.is_lost = true;
            return Vec::new();
        };
        let first = Taken {
            change,
            missing: &tried.missing,
            effect: tried.effect,
            in_doubt: change.in_doubt,
        };
        let second = Taken {
            change: other,
            missing: &without_new_stops.missing,
            effect: without_new_stops.effect.min(effect),
            in_doubt: other.in_doubt && effect == GateAction::Stopped,
        };
        if (first.effect, first.in_doubt, &change.advance)
            != (second.effect, second.in_doubt, &other.advance)
        {
            self.without_new_stops.get_or_insert_with(|| self.tried.clone());
        }
        let booking = self.tried.take_call(&first, counting, at, book);
        let other =
            self.without_new_stops.as_mut().map(|it| it.take_call(&second, counting, at, book));
        book.apply(&booking, other.as_ref().unwrap_or(&booking), at);

        let digests = counting.attempt.as_ref().and_then(|attempt| attempt.as_recorded());
        let counts = digests.is_some() || !change.advance.is_empty();
        if let Some(attempt) = counting.attempt.as_ref().filter(|_| counts) {
            self.awaited.add(call, attempt, !change.advance.keyed.is_empty());
        }
        let (tool, call_id) = (&*change.tool, change.call_id.as_deref());
        let (digests, advance) = (digests.as_ref(), &change.recorded);
        self.recorded.apply(SessionStep::Call { tool, call_id, digests, advance, effect }, at)
    }

    /// The call did run, so a person who would have been asked is taken to say yes.
    pub(super) fn note_outcome(
        &mut self,
        (call, outcome): (Short, &OutcomeRecord),
        at: Time,
        book: &mut Book,
    ) -> Vec<Movement> {
        let (call_id, succeeded) = (outcome.call_id.as_deref(), outcome.may_have_acted());
        let step = |digest, advance| SessionStep::Outcome { call_id, digest, succeeded, advance };
        let by_shadow = matches!(self.evidence_reader, Some(EvidenceReader::Shadow));
        let advance = if by_shadow { &outcome.shadow } else { &outcome.advance };
        let digest = self.awaited.settle(call, outcome);
        self.on_each_track(step(digest.as_deref(), advance), at, book);
        self.recorded.apply(step(outcome.digest.as_deref(), &outcome.advance), at)
    }

    pub(super) fn note_turn(
        &mut self,
        turn: &SessionRecord,
        at: Time,
        book: &mut Book,
    ) -> Vec<Movement> {
        self.on_each_track(SessionStep::Turn(turn), at, book);
        self.evidence_unwatched &= turn.event != SessionEvent::Cleared;
        self.recorded.apply(SessionStep::Turn(turn), at)
    }

    fn on_each_track(&mut self, step: SessionStep<'_>, at: Time, book: &mut Book) {
        let take = |track: &mut Track| Booking {
            movements: track.state.apply(step, at),
            doubts: Vec::new(),
        };
        let (tried, other) = (take(&mut self.tried), self.without_new_stops.as_mut().map(take));
        book.apply(&tried, other.as_ref().unwrap_or(&tried), at);
    }
}
