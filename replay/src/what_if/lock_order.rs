//! Putting the calls of replicas into the order in which they held their locks.
//!
//! A receipt's time is from before its call waited for a lock. So times give the order only roughly,
//! and the sums that calls read give the rest: a call waits here until the earlier ones bear them out.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use chrono::TimeDelta;
use foldhash::HashMap;
use tallygate_core::Time;

use super::event::{Entry, Event, Short, short};
use super::fold::Fold;
use super::spool::Merged;
use super::sums::{ByKey, Lapsing};
use super::witness::{Place, is_same};

/// Longer than a check may take, with room for clocks that differ.
const LONGEST_WAIT: TimeDelta = TimeDelta::seconds(60);
/// For how long a failure gives a share back.
const LONGEST_RUN: TimeDelta = TimeDelta::hours(24);
const READ_AHEAD: usize = 1024;
const MOST_PENDING: usize = 16_384;
/// How many entries of one lane may have raced with each other.
const MOST_RACING: usize = 256;
/// A failure is taken to have come first only on the word of a call that is this near.
const NEAR: usize = 8;

/// An entry's place in the order of time.
type Position = u64;
/// A session, or one number of the state. Entries without a common lane cannot have raced.
type Lane = Short;

#[derive(Default)]
struct LockOrder {
    pending: BTreeMap<Position, Pending>,
    /// The pending entries that have not been found to wait since their lanes last moved.
    untried: BTreeSet<Position>,
    lanes: HashMap<Lane, BTreeSet<Position>>,
    returnable: ByKey<Returnable>,
    count: Position,
}

struct Pending {
    entry: Entry,
    /// What it adds in each lane. For a call, these match its witness's readings one to one.
    moves: Vec<(Lane, f64)>,
}

/// What the failure of a call would add.
#[derive(Default)]
struct Returnable(Option<Time>, Vec<(Lane, f64)>);

impl Lapsing for Returnable {
    fn end(&self) -> Option<Time> {
        self.0
    }
}

impl Pending {
    fn lanes(&self) -> impl Iterator<Item = Lane> {
        self.moves.iter().map(|(lane, _)| *lane).chain([self.entry.session])
    }

    fn adds_in(&self, lane: Lane) -> f64 {
        self.moves.iter().filter(|(own, _)| *own == lane).map(|(_, amount)| amount).sum()
    }

    /// By how much what a call read in the lane exceeds what the receipts so far lead to.
    fn excess_in(&self, lane: Lane, fold: &Fold<'_>) -> Option<f64> {
        let index = self.moves.iter().position(|(own, _)| *own == lane)?;
        fold.excess(&self.entry, self.entry.witness()?.readings.get(index)?)
    }
}

/// Hands every entry of `merged` to `fold`.
pub(super) fn follow(mut merged: Merged, fold: &mut Fold<'_>) -> Result<()> {
    let mut order = LockOrder::default();
    loop {
        while order.untried.len() < READ_AHEAD
            && order.pending.len() < MOST_PENDING
            && let Some(entry) = merged.next()?
        {
            order.admit(entry);
        }
        let Some((&oldest, Pending { entry: first, .. })) = order.pending.first_key_value() else {
            return Ok(());
        };
        let is_in_time = |it: &Position| order.pending[it].entry.at - first.at <= LONGEST_WAIT;
        let next = match order.untried.first().copied().filter(is_in_time) {
            Some(position) => {
                order.bring_sessions_near(position, fold)?;
                let Some(next) = order.next_for(position, fold) else {
                    order.untried.remove(&position);
                    continue;
                };
                next
            }
            // Nothing that is on record bears it out, and the fold will find that too.
            None => oldest,
        };
        order.take(next).map_or(Ok(()), |entry| fold.take(entry))?;
    }
}

impl LockOrder {
    fn admit(&mut self, entry: Entry) {
        let lane = |place: &Place| match place {
            Place::Key { .. } => short(place),
            Place::Session { .. } => short((entry.session, place)),
        };
        let mut moves = Vec::new();
        if let Some(witness) = entry.witness() {
            moves.extend(witness.readings.iter().map(|it| (lane(&it.place), it.added)));
            let returns = witness.readings.iter().filter(|it| it.returnable != 0.0);
            let returns: Vec<_> = returns.map(|it| (lane(&it.place), -it.returnable)).collect();
            if let Some(digest) = witness.outcome_digest.as_ref().filter(|_| !returns.is_empty()) {
                let end = entry.at.checked_add_signed(LONGEST_RUN);
                *self.returnable.change(short(digest), entry.at) = Returnable(end, returns);
            }
        } else if let Event::Outcome(outcome) = &entry.event
            && let Some(digest) = outcome.digest.as_ref().map(short)
            && self.returnable.get(digest).is_some()
        {
            let Returnable(_, returns) = std::mem::take(self.returnable.change(digest, entry.at));
            moves.extend(returns.into_iter().filter(|_| !outcome.succeeded));
        }
        let (position, pending) = (self.count, Pending { entry, moves });
        self.count += 1;
        for lane in pending.lanes() {
            self.lanes.entry(lane).or_default().insert(position);
        }
        self.untried.insert(position);
        self.pending.insert(position, pending);
    }

    fn take(&mut self, position: Position) -> Option<Entry> {
        let pending = self.pending.remove(&position)?;
        self.untried.remove(&position);
        let has_waiting = self.untried.len() < self.pending.len();
        for lane in pending.lanes() {
            let Some(others) = self.lanes.get_mut(&lane) else { continue };
            others.remove(&position);
            self.untried.extend(others.iter().take(if has_waiting { MOST_RACING } else { 0 }));
            if others.is_empty() {
                self.lanes.remove(&lane);
            }
        }
        Some(pending.entry)
    }

    fn lane(&self, lane: Lane) -> impl Iterator<Item = (Position, &Pending)> {
        let positions = self.lanes.get(&lane).into_iter().flatten().take(MOST_RACING);
        positions.map(|position| (*position, &self.pending[position]))
    }

    /// Loads the sessions that [`Self::next_for`] may ask about.
    fn bring_sessions_near(&self, position: Position, fold: &mut Fold<'_>) -> Result<()> {
        let pending = &self.pending[&position];
        let moved = pending.moves.iter().filter(|(_, amount)| *amount != 0.0);
        let rivals = moved.flat_map(|(lane, _)| self.lane(*lane)).map(|(_, rival)| rival);
        fold.load_sessions(rivals.chain([pending]).map(|it| it.entry.session))
    }

    /// The entry at `position`, or one that must come before it. `None` if it has to wait.
    fn next_for(&self, position: Position, fold: &Fold<'_>) -> Option<Position> {
        let Pending { entry, .. } = &self.pending[&position];
        let mut of_session = self.lane(entry.session);
        match &entry.event {
            Event::Call(_) if !fold.is_borne_out(entry) => return None,
            Event::Turn(_) if of_session.any(|(other, _)| other < position) => return None,
            Event::Outcome(_) => {
                let is_its_call = |it: &Entry| it.call == entry.call && it.counting().is_some();
                if let Some((other, call)) = of_session.find(|(_, it)| is_its_call(&it.entry)) {
                    let was_retry = call.entry.witness().and_then(|it| it.was_retry) == Some(true);
                    if other < position || was_retry || fold.lacks_call_of(entry, &call.entry) {
                        return None;
                    }
                }
            }
            _ => {}
        }
        let is_outcome = matches!(entry.event, Event::Outcome(_));
        let mut moved = self.pending[&position].moves.iter().filter(|(_, amount)| *amount != 0.0);
        let earlier = moved.find_map(|&(lane, amount)| {
            let charge = || self.charge_before(position, lane, amount, fold);
            self.reader_before(position, lane, fold).or_else(|| is_outcome.then(charge)?)
        });
        Some(earlier.unwrap_or(position))
    }

    /// A later call that moved nothing, and read what the lane holds now and will not hold by then.
    fn reader_before(&self, position: Position, lane: Lane, fold: &Fold<'_>) -> Option<Position> {
        let (start, mut moved) = (self.pending[&position].entry.at, 0.0);
        let mut later = self.lane(lane).filter(|(other, _)| *other >= position);
        let found = later.find(|(_, other)| {
            moved += other.adds_in(lane);
            other.entry.witness().is_some_and(|witness| {
                let window = witness.readings.iter().map(|it| it.seconds).min().unwrap_or(0);
                witness.moves_nothing()
                    && !is_same(moved, 0.0)
                    && other.entry.at - start < LONGEST_WAIT.min(TimeDelta::seconds(window.into()))
                    && other.excess_in(lane, fold).is_some()
                    && fold.is_borne_out(&other.entry)
            })
        });
        found.map(|(other, _)| other)
    }

    /// A call that did not yet see the `amount` which the failure at `position` gives back.
    fn charge_before(
        &self,
        position: Position,
        lane: Lane,
        amount: f64,
        fold: &Fold<'_>,
    ) -> Option<Position> {
        let mut moved = 0.0;
        for (_, other) in self.lane(lane).filter(|(other, _)| *other >= position) {
            match other.excess_in(lane, fold) {
                Some(excess) if is_same(excess, moved) => return None,
                Some(_) => break,
                None => moved += other.adds_in(lane),
            }
        }
        let calls = || {
            let with_excess = |(at, it): (_, &Pending)| Some((at, it.excess_in(lane, fold)?));
            self.lane(lane).filter_map(with_excess)
        };
        if calls().take(NEAR).any(|(_, excess)| is_same(excess, amount)) {
            return None;
        }
        let mut calls = calls().map(|(other, _)| other);
        let call = calls.find(|other| fold.is_borne_out(&self.pending[other].entry))?;
        self.next_for(call, fold)
    }
}
