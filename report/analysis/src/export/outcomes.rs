//! How each call turned out.
//!
//! An outcome may lie in any later segment than its call, and segments are exported side by side.
//! So a pass of its own pairs them first, and keeps two bits for each receipt.

use std::collections::BTreeMap;

use anyhow::Result;
use roaring::RoaringTreemap;
use tallygate_core::GateAction;
use tallygate_receipts::{Body, Kind, Reader, Receipt, Step, Store};
use tallygate_view::attempts::{Attempts, Outcome, Reported};

use crate::Stores;

/// How many of a log's calls may wait for an outcome. Some callers never report one, so the oldest
/// must make way.
const MAX_WAITING: usize = 250_000;

type Pseudonym = u128;

/// The outcomes of the calls of every log.
#[derive(Default)]
pub(super) struct Outcomes(BTreeMap<String, Settled>);

/// The `seq` of each call of one log that has an outcome.
#[derive(Default)]
struct Settled {
    succeeded: RoaringTreemap,
    failed: RoaringTreemap,
}

impl Outcomes {
    pub(super) fn of(stores: &Stores) -> Result<Self> {
        let (mut outcomes, mut waiting) = (Self::default(), Waiting::default());
        stores.scan(&EventReader, |_, step| {
            match step {
                Step::Segment(Events { log: Some(log), events }) => {
                    let settled = outcomes.0.entry(log).or_default();
                    events.into_iter().for_each(|(call, event)| waiting.note(call, event, settled));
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

impl Settled {
    /// A call that is reported both ways has done its work.
    fn word_for(&self, seq: u64) -> Option<&'static str> {
        let failed = || self.failed.contains(seq).then_some(Outcome::Failed);
        self.succeeded
            .contains(seq)
            .then_some(Outcome::Succeeded)
            .or_else(failed)
            .map(Outcome::as_str)
    }
}

#[derive(Clone, Copy)]
enum Event {
    /// A call that the gate did not stop.
    Call {
        seq: u64,
        effect: GateAction,
    },
    Outcome(Reported),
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
        match (receipt.kind, receipt.effect) {
            (Kind::Call, Some(effect)) if effect != GateAction::Stopped => {
                Some(Self::Call { seq: receipt.seq, effect })
            }
            (Kind::Outcome, _) => Some(Self::Outcome(Reported::of(body))),
            _ => None,
        }
    }
}

/// The calls of one log that an outcome may yet belong to.
#[derive(Default)]
struct Waiting {
    /// With the `seq` of the latest call under each pseudonym.
    calls: BTreeMap<Pseudonym, (u64, Attempts<u64>)>,
    by_age: BTreeMap<u64, Pseudonym>,
}

impl Waiting {
    fn note(&mut self, call: Pseudonym, event: Event, settled: &mut Settled) {
        let earlier = self.calls.remove(&call).inspect(|(seq, _)| _ = self.by_age.remove(seq));
        let (mut latest, mut attempts) = earlier.unwrap_or_default();
        match event {
            Event::Call { seq, effect } => {
                attempts.add(seq, effect);
                latest = seq;
            }
            Event::Outcome(reported) => match (attempts.settle(reported), reported.outcome) {
                (Some(seq), Outcome::Succeeded) => _ = settled.succeeded.insert(seq),
                (Some(seq), Outcome::Failed) => _ = settled.failed.insert(seq),
                _ => {}
            },
        }
        if !attempts.is_empty() {
            self.calls.insert(call, (latest, attempts));
            self.by_age.insert(latest, call);
        }
        if self.by_age.len() > MAX_WAITING
            && let Some((_, oldest)) = self.by_age.pop_first()
        {
            self.calls.remove(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_oldest_call_makes_way_when_too_many_wait() {
        let (mut waiting, mut settled) = (Waiting::default(), Settled::default());
        for seq in 0..=MAX_WAITING as u64 {
            waiting.note(seq.into(), Event::Call { seq, effect: GateAction::Passed }, &mut settled);
        }
        assert_eq!([waiting.calls.len(), waiting.by_age.len()], [MAX_WAITING; 2]);
        for call in [0, 1] {
            let success = Reported::of(Some(br#"{"succeeded":true}"#));
            waiting.note(call, Event::Outcome(success), &mut settled);
        }
        assert_eq!([settled.word_for(0), settled.word_for(1)], [None, Some("succeeded")]);
    }
}
