//! The totals by key that the candidate would have kept, and what is unknown of them.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use foldhash::HashMap;
use serde_json::Value;
use tallygate_core::keyed::{Lookup, Movement, Window};
use tallygate_core::session::Seen;
use tallygate_core::{Answer, NoAnswer, Question, Time};

use super::event::{Short, short};
use super::keys::CallKey;
use super::sums::{ByKey, Lapsing, sum_seen};

/// Losses that follow each other this closely are kept as one.
const CLOSE: TimeDelta = TimeDelta::seconds(1);

/// One way in which things could have gone.
#[derive(Clone, Copy)]
pub(super) enum Way {
    Tried,
    /// As if the candidate had held back only the calls that the gate did.
    WithoutNewStops,
}

/// What one step does to the totals, on one of the ways.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Booking {
    pub(super) movements: Vec<Movement>,
    /// The keys whose sums it leaves unknown, with the seconds for which it does.
    pub(super) doubts: Vec<(String, u32)>,
}

#[derive(Default)]
pub(super) struct Book {
    sums: ByKey<Sums>,
    /// When calls that are not on record may have added to each total, or with `None` to any.
    losses: BTreeMap<Option<String>, Stretches>,
    writers: HashMap<String, Writers>,
}

#[derive(Default)]
struct Sums {
    tried: Sum,
    /// It is `None` while it is the same.
    without_new_stops: Option<Box<Sum>>,
}

#[derive(Clone, Default)]
struct Sum {
    window: Window,
    in_doubt_until: Option<Time>,
}

/// When a total was last added to by each kind of key.
#[derive(Default)]
struct Writers {
    unreadable: Option<Time>,
    /// By the space of their aliases, if they had any.
    by_space: BTreeMap<Option<Short>, Time>,
}

/// The end of each stretch of time, by its start. They do not overlap.
#[derive(Clone, Default)]
struct Stretches(BTreeMap<Time, Time>);

impl Stretches {
    fn add(&mut self, mut start: Time, mut end: Time) {
        while let Some((&other_start, &other_end)) = self.0.range(..=end).next_back()
            && start - other_end <= CLOSE
        {
            self.0.remove(&other_start);
            (start, end) = (start.min(other_start), end.max(other_end));
        }
        self.0.insert(start, end);
    }

    fn latest_until(&self, now: Time) -> Option<Time> {
        self.0.range(..=now).next_back().map(|(_, end)| *end)
    }
}

impl Lapsing for Sums {
    fn end(&self) -> Option<Time> {
        let both = self.without_new_stops.as_deref().into_iter().chain([&self.tried]);
        both.map(|sum| sum.window.end().max(sum.in_doubt_until)).max().flatten()
    }
}

impl Sums {
    fn on(&self, way: Way) -> &Sum {
        match (way, &self.without_new_stops) {
            (Way::WithoutNewStops, Some(sum)) => sum,
            _ => &self.tried,
        }
    }
}

impl Booking {
    fn keys(&self) -> impl Iterator<Item = &String> {
        self.movements.iter().map(|it| &it.key).chain(self.doubts.iter().map(|(key, _)| key))
    }

    fn apply_to(&self, sum: &mut Sum, key: &str, now: Time) {
        for movement in self.movements.iter().filter(|it| it.key == key) {
            sum.window.apply(movement, now);
        }
        for (_, seconds) in self.doubts.iter().filter(|(other, _)| other == key) {
            let until = now.checked_add_signed(TimeDelta::seconds((*seconds).into()));
            sum.in_doubt_until = sum.in_doubt_until.max(until.or(Some(Time::MAX_UTC)));
        }
    }
}

impl Book {
    /// Notes that calls between two times may have added to the `total`, or to any.
    pub(super) fn lose(&mut self, total: Option<&str>, from: Time, until: Time) {
        self.losses.entry(total.map(str::to_owned)).or_default().add(from.min(until), until);
    }

    pub(super) fn take_losses_of(&mut self, other: &Self) {
        for (total, stretches) in &other.losses {
            stretches.0.iter().for_each(|(from, until)| self.lose(total.as_deref(), *from, *until));
        }
    }

    /// Notes that a call has added something under this key, or may have.
    pub(super) fn note_writer(&mut self, key: &CallKey, at: Time) {
        let writers = self.writers.entry(key.name.clone()).or_default();
        writers.unreadable = writers.unreadable.max((!key.is_readable).then_some(at));
        let latest = writers.by_space.entry(key.alias.as_ref().map(|it| it.space)).or_insert(at);
        *latest = at.max(*latest);
    }

    pub(super) fn apply(&mut self, tried: &Booking, without_new_stops: &Booking, now: Time) {
        let mut keys: Vec<&String> = tried.keys().chain(without_new_stops.keys()).collect();
        keys.sort_unstable();
        keys.dedup();
        for key in keys {
            let sums = self.sums.change(short(key), now);
            if tried != without_new_stops && sums.without_new_stops.is_none() {
                sums.without_new_stops = Some(Box::new(sums.tried.clone()));
            }
            tried.apply_to(&mut sums.tried, key, now);
            if let Some(sum) = &mut sums.without_new_stops {
                without_new_stops.apply_to(sum, key, now);
            }
        }
    }

    /// Whether the two ways may differ under one of these keys.
    pub(super) fn has_forked(&self, keys: &[CallKey]) -> bool {
        let mut sums =
            keys.iter().flat_map(CallKey::filed_under).filter_map(|it| self.sums.get(short(it)));
        sums.any(|sums| sums.without_new_stops.is_some())
    }

    pub(super) fn sum(&self, way: Way, key: &CallKey, seen: &Seen<'_>, now: Time) -> Answer<Value> {
        let unknown = || NoAnswer::unknown(Lookup::NAME, "");
        let filed_under = self.complete_under(key, now).ok_or_else(unknown)?;
        let sum = self.sums.get(short(filed_under)).map(|sums| sums.on(way));
        if sum.is_some_and(|sum| sum.in_doubt_until > Some(now)) {
            return Err(unknown());
        }
        let lookup = Lookup { key: filed_under, seconds: key.seconds };
        sum_seen(seen, sum.map(|sum| &sum.window), lookup, now)
    }

    /// The key or its alias, if every call that still counts is sure to be filed under that.
    fn complete_under<'k>(&self, key: &'k CallKey, now: Time) -> Option<&'k String> {
        let counts = |then: Time| now - then < TimeDelta::seconds(key.seconds.into());
        let mut losses =
            self.losses.iter().filter(|(total, _)| total.as_ref().is_none_or(|it| *it == key.name));
        if losses.any(|(_, stretches)| stretches.latest_until(now).is_some_and(counts)) {
            return None;
        }
        let writers = self.writers.get(&key.name);
        if key.is_readable && !writers.and_then(|it| it.unreadable).is_some_and(counts) {
            return key.given.as_ref();
        }
        let mut spaces = writers.into_iter().flat_map(|it| &it.by_space);
        let alias = key.alias.as_ref()?;
        spaces.all(|(space, at)| *space == Some(alias.space) || !counts(*at)).then_some(&alias.key)
    }
}
