//! Putting the calls of replicas into the order in which they held their locks.
//!
//! A receipt's time is from before its call waited for a lock. So times give the order only roughly,
//! and the sums that calls read give the rest: a call waits here until the earlier ones bear them out.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use chrono::TimeDelta;
use foldhash::HashMap;
use tallygate_core::Time;
use tallygate_core::session::RETURN_SECONDS;

use super::event::{Entry, Event, Short, short};
use super::fold::Fold;
use super::spool::Merged;
use super::sums::{ByKey, Lapsing};
use super::witness::{Place, is_same};

/// Longer than a check may take, with room for clocks that differ.
const LONGEST_WAIT: TimeDelta = TimeDelta::seconds(60);
const READ_AHEAD: usize = 4096;
/// How many entries may have raced with each other.
const MOST_RACING: usize = 256;
/// Of how many calls and how many failures the possible orders are tried.
const NEAR: usize = 8;

/// An entry's place in the order of time.
type Position = u64;
/// A session, or one number of the state. Entries without a common lane cannot have raced.
type Lane = Short;

#[derive(Default)]
struct LockOrder {
    pending: BTreeMap<Position, Pending>,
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
        while order.pending.len() < READ_AHEAD
            && let Some(entry) = merged.next()?
        {
            order.admit(entry);
        }
        let Some(entry) = order.choose(fold)?.and_then(|next| order.take(next)) else {
            return Ok(());
        };
        fold.take(entry)?;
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
                let end = entry.at.checked_add_signed(TimeDelta::seconds(RETURN_SECONDS.into()));
                *self.returnable.change(short(digest), entry.at) = Returnable(end, returns);
            }
        } else if let Event::Outcome(outcome) = &entry.event
            && let Some(digest) = outcome.digest.as_ref().map(short)
            && self.returnable.get(digest).is_some()
        {
            let Returnable(_, returns) = std::mem::take(self.returnable.change(digest, entry.at));
            moves.extend(returns.into_iter().filter(|_| !outcome.may_have_acted()));
        }
        let (position, pending) = (self.count, Pending { entry, moves });
        self.count += 1;
        for lane in pending.lanes() {
            self.lanes.entry(lane).or_default().insert(position);
        }
        self.pending.insert(position, pending);
    }

    /// The oldest entry, or one that it has to wait for. If nothing on record bears it out, it comes
    /// next all the same, and the fold finds that.
    fn choose(&self, fold: &mut Fold<'_>) -> Result<Option<Position>> {
        let Some((&oldest, first)) = self.pending.first_key_value() else { return Ok(None) };
        let (mut untried, mut tried, mut lanes) =
            (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let mut next = Some(oldest);
        while let Some(position) = next.filter(|_| tried.len() < MOST_RACING) {
            self.bring_sessions_near(position, fold)?;
            if let Some(chosen) = self.next_for(position, fold) {
                return Ok(Some(chosen));
            }
            tried.insert(position);
            let rivals = self.pending[&position].lanes().filter(|lane| lanes.insert(*lane));
            let rivals = rivals.flat_map(|lane| self.lane(lane));
            let may_be_earlier = |(other, rival): &(Position, &Pending)| {
                !tried.contains(other) && rival.entry.at - first.entry.at <= LONGEST_WAIT
            };
            untried.extend(rivals.filter(may_be_earlier).map(|(other, _)| other));
            next = untried.pop_first();
        }
        Ok(Some(oldest))
    }

    fn take(&mut self, position: Position) -> Option<Entry> {
        let pending = self.pending.remove(&position)?;
        for lane in pending.lanes() {
            let Some(others) = self.lanes.get_mut(&lane) else { continue };
            others.remove(&position);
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
        let rivals = self.lanes_moved_by(position).flat_map(|lane| self.lane(lane));
        let all = rivals.map(|(_, rival)| rival).chain([&self.pending[&position]]);
        fold.load_sessions(all.map(|it| it.entry.session))
    }

    /// The entry at `position`, or one that must come before it. `None` if it has to wait.
    fn next_for(&self, position: Position, fold: &Fold<'_>) -> Option<Position> {
        if !self.is_ready(position, fold) {
            return None;
        }
        let is_outcome = matches!(self.pending[&position].entry.event, Event::Outcome(_));
        let rival = |lane| self.rival_of_failure(position, lane, fold);
        let next = self.lanes_moved_by(position).filter(|_| is_outcome).find_map(rival);
        let next = next.unwrap_or(position);
        Some(
            self.lanes_moved_by(next)
                .find_map(|it| self.reader_before(next, it, fold))
                .unwrap_or(next),
        )
    }

    fn lanes_moved_by(&self, position: Position) -> impl Iterator<Item = Lane> {
        let moves = self.pending[&position].moves.iter();
        moves.filter(|(_, amount)| *amount != 0.0).map(|(lane, _)| *lane)
    }

    fn is_ready(&self, position: Position, fold: &Fold<'_>) -> bool {
        let entry = &self.pending[&position].entry;
        let mut of_session = self.lane(entry.session);
        match &entry.event {
            Event::Call(_) => fold.is_borne_out(entry),
            Event::Turn(_) => of_session.all(|(other, _)| other >= position),
            Event::Outcome(_) => {
                let is_its_call = |it: &Entry| it.call == entry.call && it.counting().is_some();
                of_session.find(|(_, it)| is_its_call(&it.entry)).is_none_or(|(other, call)| {
                    let was_retry = call.entry.witness().and_then(|it| it.was_retry) == Some(true);
                    other > position && !was_retry && !fold.lacks_call_of(entry, &call.entry)
                })
            }
            Event::LostStep | Event::LostCalls => true,
        }
    }

    /// A later call that moved nothing, and read what the lane holds now and will not hold by then.
    fn reader_before(&self, position: Position, lane: Lane, fold: &Fold<'_>) -> Option<Position> {
        let (start, mut moved) = (self.pending[&position].entry.at, 0.0);
        let found = self.lane(lane).filter(|(other, _)| *other >= position).find(|(_, other)| {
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

    /// A failure reads nothing, so only the calls around it show whether another entry came first.
    fn rival_of_failure(
        &self,
        position: Position,
        lane: Lane,
        fold: &Fold<'_>,
    ) -> Option<Position> {
        let (mut failures, mut calls) =
            (vec![(position, self.pending[&position].adds_in(lane))], Vec::new());
        for (other, rival) in self.lane(lane).filter(|(other, _)| *other != position) {
            match rival.excess_in(lane, fold) {
                Some(excess) => calls.push((other, excess, failures.len())),
                None if failures.len() < NEAR && self.is_ready(other, fold) => {
                    failures.push((other, rival.adds_in(lane)))
                }
                None => {}
            }
            if calls.len() == NEAR {
                break;
            }
        }
        // A set of failures has one bit for each, and the first bit is this one's.
        let given_back = |set: u32| -> f64 {
            (0..).zip(&failures).filter(|(bit, _)| set >> bit & 1 == 1).map(|(_, it)| it.1).sum()
        };
        let &(first, excess, failures_before) = calls.first()?;
        if first > position && is_same(excess, given_back((1 << failures_before) - 1)) {
            return None;
        }
        // A call that saw just this failure may lead back to the sum that others read, so it goes first.
        let mut sets: Vec<u32> = (0..1 << failures.len()).collect();
        sets.sort_by_key(|set| (*set != 1, set.count_ones()));
        let (set, call) = sets.into_iter().find_map(|set| {
            let fits = |&&(call, excess, _): &&(Position, f64, usize)| {
                is_same(excess, given_back(set)) && (set != 0 || self.is_ready(call, fold))
            };
            Some((set, calls.iter().find(fits)?.0))
        })?;
        let earlier = if set == 0 { call } else { failures[set.trailing_zeros() as usize].0 };
        (earlier != position).then_some(earlier)
    }
}
