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
use tallygate_view::body;
use tallygate_view::spanning::{Aside, Spanning, Thread};

use crate::Stores;

/// How many of a log's calls may wait for an outcome. Some callers never report one, so the oldest
/// must make way.
const MAX_WAITING: usize = 250_000;

type Pseudonym = u128;

/// The number of a call's log, and its `seq`.
type Place = (usize, u64);

/// The outcomes of the calls of every log.
#[derive(Default)]
pub(super) struct Outcomes {
    numbers: BTreeMap<String, usize>,
    logs: Vec<Settled>,
}

/// The `seq` of each call of one log that has an outcome.
#[derive(Default)]
struct Settled {
    succeeded: RoaringTreemap,
    failed: RoaringTreemap,
}

impl Outcomes {
    pub(super) fn of(stores: &Stores) -> Result<Self> {
        let mut spanning = Spanning::default();
        let outcomes = Self::knowing(stores, &mut spanning)?;
        if spanning.end_pass() { Self::knowing(stores, &mut spanning) } else { Ok(outcomes) }
    }

    fn knowing(stores: &Stores, spanning: &mut Spanning) -> Result<Self> {
        let (mut all, mut waiting, mut aside) =
            (Self::default(), Waiting::default(), Aside::default());
        stores.scan(&EventReader, |_, step| {
            match step {
                Step::Segment(Events { log: Some(log), events }) => {
                    let number = *all.numbers.entry(log.clone()).or_insert(all.logs.len());
                    all.logs.resize_with(all.numbers.len(), Settled::default);
                    for (thread, call, event) in events {
                        match thread
                            .filter(|it| stores.are_several() && spanning.sets_aside(&log, *it))
                        {
                            Some(thread) => aside.push(thread, (number, call, event)),
                            None => waiting.note((number, call, event), &mut all.logs),
                        }
                    }
                }
                Step::Segment(_) => {}
                Step::End => waiting = Waiting::default(),
            }
            Ok(())
        })?;
        aside.in_order().for_each(|event| waiting.note(event, &mut all.logs));
        Ok(all)
    }

    pub(super) fn word_for(&self, call: &Receipt<'_>) -> Option<&'static str> {
        self.logs[*self.numbers.get(&*call.log)?].word_for(call.seq)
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
        is_retry: bool,
    },
    Outcome(Reported),
}

/// What one segment says of calls.
#[derive(Default)]
struct Events {
    log: Option<String>,
    events: Vec<(Option<Thread>, Pseudonym, Event)>,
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
            let event = call.zip(Event::of(receipt, body.bytes()));
            segment.events.extend(event.map(|(call, event)| (Thread::of(receipt), call, event)));
        }
        Ok(())
    }
}

impl Event {
    fn of(receipt: &Receipt<'_>, body: Option<&[u8]>) -> Option<Self> {
        match (receipt.kind, receipt.effect) {
            (Kind::Call, Some(effect)) if effect != GateAction::Stopped => Some(Self::Call {
                seq: receipt.seq,
                effect,
                is_retry: body.is_some_and(body::is_retry),
            }),
            (Kind::Outcome, _) => Some(Self::Outcome(Reported::of(body))),
            _ => None,
        }
    }
}

/// The calls that an outcome may yet belong to.
#[derive(Default)]
struct Waiting {
    /// With the number of the latest call under each pseudonym, in the order in which they came.
    calls: BTreeMap<Pseudonym, (u64, Attempts<Place>)>,
    by_age: BTreeMap<u64, Pseudonym>,
    count: u64,
}

impl Waiting {
    fn note(&mut self, (log, call, event): (usize, Pseudonym, Event), logs: &mut [Settled]) {
        let earlier = self.calls.remove(&call).inspect(|(age, _)| _ = self.by_age.remove(age));
        let (mut latest, mut attempts) = earlier.unwrap_or_default();
        match event {
            // The attempt that was charged has the outcome, so that a sum may leave out retries.
            Event::Call { is_retry: true, .. } if !attempts.is_empty() => {}
            Event::Call { seq, effect, .. } => {
                attempts.add((log, seq), effect);
                self.count += 1;
                latest = self.count;
            }
            Event::Outcome(reported) => match (attempts.settle(reported), reported.outcome) {
                (Some((log, seq)), Outcome::Succeeded) => _ = logs[log].succeeded.insert(seq),
                (Some((log, seq)), Outcome::Failed) => _ = logs[log].failed.insert(seq),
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
        let (mut waiting, mut settled) = (Waiting::default(), [Settled::default()]);
        for seq in 0..=MAX_WAITING as u64 {
            let call = Event::Call { seq, effect: GateAction::Passed, is_retry: false };
            waiting.note((0, seq.into(), call), &mut settled);
        }
        assert_eq!([waiting.calls.len(), waiting.by_age.len()], [MAX_WAITING; 2]);
        for call in [0, 1] {
            let success = Reported::of(Some(br#"{"succeeded":true}"#));
            waiting.note((0, call, Event::Outcome(success)), &mut settled);
        }
        assert_eq!([0, 1].map(|seq| settled[0].word_for(seq)), [None, Some("succeeded")]);
    }
}
