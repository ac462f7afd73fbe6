//! The sums that a replica's receipt says it read. They show in which order calls held their locks,
//! and whether calls are missing. They never answer for the candidate.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tallygate_core::keyed::{KeyedTotal, Lookup, Movement, Window};
use tallygate_core::session::{Mark, Rate, Seen, ToolCounts, Total};
use tallygate_core::{GateAction, Question, Time};
use tallygate_recheck::stored::StoredCall;

use super::event::short;
use super::sums::{ByKey, sum_seen};

#[derive(Serialize, Deserialize)]
pub(super) struct Witness {
    pub(super) readings: Vec<Reading>,
    /// Whether the gate took the call for a retry, if it could have.
    pub(super) was_retry: Option<bool>,
    pub(super) outcome_digest: Option<String>,
}

/// One number of the shared state that a call read or moved.
#[derive(Serialize, Deserialize)]
pub(super) struct Reading {
    pub(super) place: Place,
    pub(super) read: Option<f64>,
    pub(super) added: f64,
    /// The part that a failure gives back.
    pub(super) returnable: f64,
    /// For how long what was added counts.
    pub(super) seconds: u32,
}

#[derive(Hash, Serialize, Deserialize)]
pub(super) enum Place {
    Key { pseudonym: String },
    Session { question: String, subject: String },
}

impl Witness {
    pub(super) fn of(stored: &StoredCall<'_>, effect: GateAction) -> Option<Self> {
        let (advance, mut readings) = (stored.advance(), Vec::new());
        let counts = f64::from(u8::from(effect != GateAction::Stopped && !stored.retry));
        let read = |name, subject: &str| number(&stored.facts.get(name, subject).ok()?);
        for share in &advance.keyed {
            // Of a total with several keys, a receipt does not say which sum was whose.
            let is_alone =
                advance.keyed.iter().all(|it| it.name != share.name || it.key == share.key)
                    && read(KeyedTotal::NAME, &format!("{}#2", share.name)).is_none();
            readings.push(Reading {
                place: Place::Key { pseudonym: share.key.clone() },
                read: read(KeyedTotal::NAME, &share.name).filter(|_| is_alone),
                added: counts * share.amount,
                returnable: if share.returnable { counts * share.amount } else { 0.0 },
                seconds: share.seconds,
            });
        }
        let returnable = advance.returnable.as_deref().cloned().unwrap_or_default();
        for fact in stored.facts.0.keys() {
            let (question, subject) = fact.split_once(':').unwrap_or((fact, ""));
            let one_if = |is_so: bool| f64::from(u8::from(is_so));
            let [added, returnable] = [advance, &returnable].map(|part| match question {
                Total::NAME => part.totals.get(subject).copied().unwrap_or_default(),
                Rate::NAME => one_if(part.rates.contains_key(subject)),
                Mark::NAME => one_if(part.marks.contains(subject)),
                _ => one_if(std::ptr::eq(part, advance)),
            });
            if [Total::NAME, Rate::NAME, Mark::NAME, ToolCounts::NAME].contains(&question) {
                readings.push(Reading {
                    place: Place::Session { question: question.into(), subject: subject.into() },
                    read: read(question, subject),
                    added: counts * added,
                    returnable: counts * returnable,
                    seconds: advance.rates.get(subject).copied().unwrap_or(u32::MAX),
                });
            }
        }
        let digests = stored.digests.as_ref();
        (!readings.is_empty()).then(|| Self {
            readings,
            was_retry: digests.and_then(|it| it.retry.as_ref()).map(|_| stored.retry),
            outcome_digest: digests.map(|it| it.outcome.clone()),
        })
    }

    pub(super) fn moves_nothing(&self) -> bool {
        self.readings.iter().all(|reading| reading.added == 0.0)
    }
}

/// A fact about state as one number: a mark as 0 or 1, and the counts of tools as their sum.
fn number(fact: &Value) -> Option<f64> {
    match fact {
        Value::Bool(is_set) => Some(f64::from(u8::from(*is_set))),
        Value::Object(counts) => counts.values().map(Value::as_f64).sum(),
        other => other.as_f64(),
    }
}

/// Sums are kept to nine decimals, and large ones depend on the order in which they were added.
pub(super) fn is_same(one: f64, other: f64) -> bool {
    (one - other).abs() < 1e-6
}

/// The sums that replicas kept under their pseudonyms, as far as the receipts at hand show.
#[derive(Default)]
pub(super) struct RecordedSums {
    windows: ByKey<Window>,
    /// By how much a key's sum was last found to exceed what the receipts show.
    unexplained: HashMap<String, f64>,
}

impl RecordedSums {
    pub(super) fn apply(&mut self, movements: &[Movement], now: Time) {
        for movement in movements {
            self.windows.change(short(&movement.key), now).apply(movement, now);
        }
    }

    /// By how much the reading exceeds what the receipts so far lead to. `None` if either is unknown.
    pub(super) fn excess(&self, reading: &Reading, seen: &Seen<'_>, now: Time) -> Option<f64> {
        let excess = self.whole_excess(reading, seen, now)?;
        let known = match &reading.place {
            Place::Key { pseudonym } if !is_same(excess, 0.0) => self.unexplained.get(pseudonym),
            _ => None,
        };
        Some(excess - known.unwrap_or(&0.0))
    }

    /// Takes in the reading of a key. Returns whether it shows calls that were not yet missed.
    pub(super) fn shows_loss(&mut self, reading: &Reading, seen: &Seen<'_>, now: Time) -> bool {
        let Place::Key { pseudonym } = &reading.place else { return false };
        let Some(excess) = self.whole_excess(reading, seen, now) else { return false };
        if is_same(excess, 0.0) {
            self.unexplained.remove(pseudonym);
            return false;
        }
        self.unexplained
            .insert(pseudonym.clone(), excess)
            .is_none_or(|known| !is_same(known, excess))
    }

    fn whole_excess(&self, reading: &Reading, seen: &Seen<'_>, now: Time) -> Option<f64> {
        let read = reading.read?;
        let rebuilt = match &reading.place {
            Place::Key { pseudonym: key } => {
                let lookup = Lookup { key, seconds: reading.seconds };
                sum_seen(seen, self.windows.get(short(key)), lookup, now)
            }
            Place::Session { question, subject } => seen.session.answer(question, subject, now),
        };
        Some(read - number(&rebuilt.ok()?)?)
    }
}
