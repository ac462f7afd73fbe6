//! What each log's own receipts say is lacking, and when its machine only observed.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use anyhow::Result;
use chrono::TimeDelta;
use tallygate_analysis::{Integrity, Stores};
use tallygate_core::{Mode, Time};
use tallygate_policy::Policy;
use tallygate_receipts::{Step, Store};
use tallygate_view::page::count;

use super::hooks::Hooks;
use super::lack::{Cause, Lack};
use super::reader::{BodyState, Entry, Event, Outline, Outlining};
use super::timeline::Timeline;

/// Receipts with the same trait make one stretch, as long as they are no further apart.
const ONE_STRETCH: TimeDelta = TimeDelta::days(1);

#[derive(Default)]
pub(super) struct History {
    pub(super) timeline: Timeline,
    /// Whether any of the period's receipts has its body.
    pub(super) has_bodies: bool,
    /// Whether it took the place of a log that was lost.
    pub(super) follows_a_loss: bool,
    /// The receipts at which the machine has cut off its log's start.
    pub(super) prunings: BTreeSet<u64>,
    /// The calls under a policy that enforces nothing.
    pub(super) observed: Stretches,
    bodies: Vec<(BodyState, Stretches)>,
    bad_policies: BTreeMap<String, (&'static str, Range<Time>)>,
    lacking: Vec<(Range<Time>, Lack)>,
    pub(super) hooks: Hooks,
    /// From the period's first call to its last.
    pub(super) calls: Option<Range<Time>>,
    /// The time of the last receipt that a gap cannot have come before.
    last_written: Option<Time>,
}

/// Stretches of time, each with the number of its receipts.
#[derive(Default)]
pub(super) struct Stretches {
    pub(super) all: Vec<(Range<Time>, u64)>,
    /// Whether a receipt without the trait has come since the last.
    is_broken: bool,
}

impl Stretches {
    fn note(&mut self, at: Time, has_trait: bool) {
        let is_broken = std::mem::replace(&mut self.is_broken, !has_trait);
        match self.all.last_mut() {
            _ if !has_trait => {}
            Some((times, receipts)) if !is_broken || (at - times.end).abs() <= ONE_STRETCH => {
                (*times, *receipts) = (times.start.min(at)..times.end.max(at), *receipts + 1);
            }
            _ => self.all.push((at..at, 1)),
        }
    }
}

/// What a stored policy turns out to be.
#[derive(Clone, Copy)]
enum Snapshot {
    /// Whether it enforces any rule, unless a later release wrote it.
    Sound(Option<bool>),
    Bad(&'static str),
}

/// Verifies `stores`, and gives each log's history by its id.
pub(super) fn read(
    stores: &Stores,
    period: &Range<Time>,
) -> Result<(Integrity, BTreeMap<String, History>)> {
    let (mut histories, mut snapshots) = (BTreeMap::<_, History>::new(), BTreeMap::new());
    let integrity = stores.scan(&Outlining, |store, step| {
        let Step::Segment(Outline { log, policies, entries, .. }) = step else { return Ok(()) };
        let mut known = |hash: &String| {
            *snapshots.entry(hash.clone()).or_insert_with(|| Snapshot::of(store, hash))
        };
        let policies = Vec::from_iter(policies.iter().map(|hash| (hash, known(hash))));
        let history = histories.entry(log).or_default();
        let outside = store.excerpt().into_iter().flat_map(|excerpt| excerpt.outside());
        history.prunings.extend(outside.filter_map(|receipt| receipt.details().first_kept));
        for entry in entries {
            if period.contains(&entry.at) {
                history.count(&entry, entry.policy.map(|place| policies[place]));
            }
            history.follow(entry);
        }
        Ok(())
    })?;
    Ok((integrity, histories))
}

impl Snapshot {
    fn of(store: &Store, hash: &str) -> Self {
        match store.policy(hash) {
            Ok(bytes) => {
                Self::Sound(Policy::from_snapshot(&bytes).ok().map(|it| it.enforces_anything()))
            }
            Err(error) if error.is_not_found() => Self::Bad("is gone"),
            Err(_) => Self::Bad("does not match its hash"),
        }
    }
}

impl History {
    /// Takes in a receipt of the period.
    fn count(&mut self, entry: &Entry, policy: Option<(&String, Snapshot)>) {
        let at = entry.at;
        if let Some(state) = entry.body {
            self.has_bodies |= state == BodyState::Present;
            if state != BodyState::Present && self.bodies.iter().all(|(known, _)| *known != state) {
                self.bodies.push((state, Stretches::default()));
            }
            self.bodies
                .iter_mut()
                .for_each(|(known, stretches)| stretches.note(at, *known == state));
        }
        if let Some((hash, Snapshot::Bad(what))) = policy {
            let (_, times) = self.bad_policies.entry(hash.clone()).or_insert((what, at..at));
            *times = times.start.min(at)..times.end.max(at);
        }
        if let Event::Call(mode, has_passed) = entry.event {
            self.calls =
                Some(self.calls.take().map_or(at..at, |it| it.start.min(at)..it.end.max(at)));
            self.observed.note(
                at,
                has_passed
                    && match policy {
                        Some((_, Snapshot::Sound(Some(enforces)))) => !enforces,
                        _ => mode == Some(Mode::Observe),
                    },
            );
        }
    }

    /// Takes in any receipt, since what came before or after a period can bear on it.
    fn follow(&mut self, Entry { seq, at, event, .. }: Entry) {
        seq.into_iter().for_each(|seq| self.timeline.add(seq, at));
        match event {
            // A gap's receipt can come after a new segment's first.
            Event::Open => return,
            Event::Config(change) => self.hooks.note(at, &change.0, change.1.as_ref()),
            Event::Gap(gap) => {
                self.follows_a_loss |= gap.cause == "store-lost";
                let is_new = self.timeline.start().is_some_and(|(first, _)| first == 0);
                let from = self.last_written.unwrap_or(if is_new { at } else { Time::MIN_UTC });
                // Other clients may have reached the service while this one could not.
                let from = gap.since.map_or(from, |since| since.min(from));
                self.lacking.push((from..at, Lack::new(Cause::Gap, gap.lack())));
            }
            Event::Pruned(first_kept) => _ = self.prunings.insert(first_kept),
            Event::Call(..) | Event::Other => {}
        }
        self.last_written = seq.map(|_| at);
    }

    /// Bodies that were left out need not be due, since a fleet need not ship any.
    pub(super) fn lacking(&self, bodies_are_due: bool) -> Vec<(Range<Time>, Lack)> {
        let mut lacking = self.lacking.clone();
        for (hash, (what, times)) in &self.bad_policies {
            lacking.push((
                times.clone(),
                Lack::new(Cause::BadPolicy, format!("the policy {hash:.12} {what}")),
            ));
        }
        for (state, stretches) in &self.bodies {
            let (cause, what) = match *state {
                BodyState::LeftOut if bodies_are_due => {
                    (Cause::BodyMissing, "not shipped, or taken out of the bucket")
                }
                BodyState::LeftOut | BodyState::Present => continue,
                BodyState::Lacking(Cause::Erased) => (Cause::Erased, "erased"),
                BodyState::Lacking(Cause::Pruned) => {
                    (Cause::Pruned, "removed under the retention policy")
                }
                BodyState::Lacking(cause) => (cause, "gone or altered, and no receipt says why"),
            };
            lacking.extend(stretches.all.iter().map(|(times, bodies)| {
                let bodies = if *bodies == 1 {
                    "1 body".into()
                } else {
                    format!("{} bodies", count(*bodies))
                };
                (times.clone(), Lack::new(cause, format!("{bodies} {what}")))
            }));
        }
        lacking
    }
}
