//! How each call turned out.
//!
//! An outcome may lie in any later segment than its call, and segments are exported side by side.
//! So a pass of its own pairs them first, and keeps two bits for each receipt.

use std::collections::BTreeMap;

use anyhow::Result;
use roaring::RoaringTreemap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tallygate_core::GateAction;
use tallygate_receipts::{Body, Kind, Reader, Receipt, Step, Store};
use tallygate_view::body;

use crate::Stores;

/// How many of a log's calls may wait for an outcome. Some callers never report one, so the oldest
/// must make way.
const MAX_WAITING: usize = 250_000;

type Pseudonym = u128;

/// The outcomes of the calls of every log.
#[derive(Default)]
pub(super) struct Outcomes(BTreeMap<String, Reported>);

/// The `seq` of each call of one log that has an outcome.
#[derive(Default)]
struct Reported {
    succeeded: RoaringTreemap,
    failed: RoaringTreemap,
}

impl Outcomes {
    pub(super) fn of(stores: &Stores) -> Result<Self> {
        let (mut outcomes, mut waiting) = (Self::default(), Waiting::default());
        stores.scan(&EventReader, |_, step| {
            match step {
                Step::Segment(Events { log: Some(log), events }) => {
                    let reported = outcomes.0.entry(log).or_default();
                    events
                        .into_iter()
                        .for_each(|(call, event)| waiting.note(call, event, reported));
                }
                Step::Segment(_) => {}
                Step::End => waiting = Waiting::default(),
            }
            Ok(())
        })?;
        Ok(outcomes)
    }

    pub(super) fn word_for(&self, call: &Receipt<'_>) -> Option<&'static str> {
        self.0.get(&*call.log)?.word_for(call.seq)
    }
}

impl Reported {
    /// A call that is reported both ways has done its work.
    fn word_for(&self, seq: u64) -> Option<&'static str> {
        let failed = || self.failed.contains(seq).then_some("failed");
        self.succeeded.contains(seq).then_some("succeeded").or_else(failed)
    }
}

#[derive(Clone, Copy)]
enum Event {
    /// A call that the gate did not stop.
    Call { seq: u64, was_asked: bool },
    /// Without the host's id, identical calls of a session share a pseudonym.
    Outcome { succeeded: bool, has_id: bool },
}

/// What one segment says of calls.
#[derive(Default)]
struct Events {
    log: Option<String>,
    events: Vec<(Pseudonym, Event)>,
}

struct EventReader;

impl Reader for EventReader {
    type Segment = Events;
    type Error = anyhow::Error;

    fn begin(&self, _: &Store) -> Events {
        Events::default()
    }

    fn visit(&self, segment: &mut Events, receipt: &Receipt<'_>, body: Body<'_>) -> Result<()> {
        // A line of another log was put there, and has no say in this one.
        if *segment.log.get_or_insert_with(|| receipt.log.to_string()) == receipt.log {
            let call =
                receipt.call.as_ref().and_then(|hex| Pseudonym::from_str_radix(hex, 16).ok());
            segment.events.extend(call.zip(Event::of(receipt, body.bytes())));
        }
        Ok(())
    }
}

impl Event {
    fn of(receipt: &Receipt<'_>, body: Option<&[u8]>) -> Option<Self> {
        #[derive(Deserialize)]
        struct Identity {
            call_id: Option<IgnoredAny>,
        }

        match (receipt.kind, receipt.effect) {
            (Kind::Call, Some(effect)) if effect != GateAction::Stopped => {
                Some(Self::Call { seq: receipt.seq, was_asked: effect == GateAction::Asked })
            }
            (Kind::Outcome, _) => Some(Self::Outcome {
                succeeded: body::succeeded(body)?,
                has_id: body::parse::<Identity>(body)?.call_id.is_some(),
            }),
            _ => None,
        }
    }
}

/// The calls of one log that an outcome may yet belong to.
#[derive(Default)]
struct Waiting {
    calls: BTreeMap<(Pseudonym, u64), Until>,
    by_age: BTreeMap<u64, Pseudonym>,
}

/// How long a call waits.
#[derive(Clone, Copy, PartialEq)]
enum Until {
    Reported,
    /// It was asked about, or it failed. If it is made again, this attempt is over.
    Repeated,
}

impl Waiting {
    fn note(&mut self, call: Pseudonym, event: Event, reported: &mut Reported) {
        match event {
            Event::Call { seq, was_asked } => {
                if let Some((earlier, Until::Repeated)) = self.latest(call) {
                    self.remove(call, earlier);
                }
                self.add(call, seq, if was_asked { Until::Repeated } else { Until::Reported });
            }
            Event::Outcome { succeeded, has_id } => {
                let Some((seq, _)) = self.latest(call) else { return };
                self.remove(call, seq);
                // Under one id, the others are the same call, which was judged more than once.
                while has_id && let Some((earlier, _)) = self.latest(call) {
                    self.remove(call, earlier);
                }
                if succeeded {
                    reported.succeeded.insert(seq);
                } else {
                    reported.failed.insert(seq);
                    // Its caller may try again without asking the gate.
                    if self.latest(call).is_none() {
                        self.add(call, seq, Until::Repeated);
                    }
                }
            }
        }
    }

    fn latest(&self, call: Pseudonym) -> Option<(u64, Until)> {
        let (&(_, seq), &until) = self.calls.range((call, 0)..=(call, u64::MAX)).next_back()?;
        Some((seq, until))
    }

    fn add(&mut self, call: Pseudonym, seq: u64, until: Until) {
        self.calls.insert((call, seq), until);
        self.by_age.insert(seq, call);
        if self.by_age.len() > MAX_WAITING
            && let Some((&oldest, &call)) = self.by_age.first_key_value()
        {
            self.remove(call, oldest);
        }
    }

    fn remove(&mut self, call: Pseudonym, seq: u64) {
        self.calls.remove(&(call, seq));
        self.by_age.remove(&seq);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The outcome of each call in a story of events that share a pseudonym.
    fn outcomes(story: &str, has_id: bool) -> String {
        let (mut waiting, mut reported) = (Waiting::default(), Reported::default());
        let mut calls = Vec::new();
        for (seq, word) in (0..).zip(story.split(' ')) {
            let event = if matches!(word, "passed" | "asked") {
                calls.push(seq);
                Event::Call { seq, was_asked: word == "asked" }
            } else {
                Event::Outcome { succeeded: word == "succeeded", has_id }
            };
            waiting.note(1, event, &mut reported);
        }
        let words = calls.into_iter().map(|seq| reported.word_for(seq).unwrap_or("none"));
        words.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn an_outcome_goes_to_one_attempt_with_or_without_an_id() {
        for (story, expected) in [
            ("succeeded passed", "none"),
            ("passed succeeded succeeded", "succeeded"),
            ("passed succeeded failed", "succeeded"),
            ("passed failed succeeded", "succeeded"),
            ("passed passed succeeded", "none succeeded"),
            ("passed succeeded passed succeeded", "succeeded succeeded"),
            ("passed failed passed succeeded succeeded", "failed succeeded"),
            ("asked asked succeeded succeeded", "none succeeded"),
        ] {
            assert_eq!([outcomes(story, true), outcomes(story, false)], [expected; 2], "{story}");
        }
    }

    #[test]
    fn calls_that_overlap_are_one_only_if_they_share_an_id() {
        assert_eq!(outcomes("passed passed succeeded succeeded", true), "none succeeded");
        assert_eq!(outcomes("passed passed succeeded succeeded", false), "succeeded succeeded");
        assert_eq!(outcomes("passed passed failed succeeded", false), "succeeded failed");
    }

    #[test]
    fn only_the_oldest_call_makes_way_when_too_many_wait() {
        let (mut waiting, mut reported) = (Waiting::default(), Reported::default());
        for seq in 0..=MAX_WAITING as u64 {
            waiting.note(seq.into(), Event::Call { seq, was_asked: false }, &mut reported);
        }
        assert_eq!([waiting.calls.len(), waiting.by_age.len()], [MAX_WAITING; 2]);
        for call in [0, 1] {
            waiting.note(call, Event::Outcome { succeeded: true, has_id: true }, &mut reported);
        }
        assert_eq!([reported.word_for(0), reported.word_for(1)], [None, Some("succeeded")]);
    }
}
