//! The amounts that count under one key. Its size does not grow with the number of calls.

use serde::{Deserialize, Serialize};

use super::Movement;
use crate::Time;
use crate::session::add;

/// With more amounts than this, neighbours are joined.
const MAX_EXACT: usize = 320;
/// A joined amount counts for at most this part of its window too long.
const STEPS_PER_WINDOW: i64 = 128;

/// Each amount behind the microsecond at which it stops counting, in that order. This is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Window(Vec<(i64, f64)>);

impl Window {
    pub fn sum(&self, now: Time) -> f64 {
        self.0[self.lapsed(now)..].iter().fold(0.0, |sum, (_, amount)| add(sum, *amount))
    }

    /// When the last amount stops counting.
    pub fn end(&self) -> Option<Time> {
        Time::from_timestamp_micros(self.0.last()?.0)
    }

    pub fn apply(&mut self, movement: &Movement, now: Time) {
        self.put(movement.end, movement.amount);
        self.forget_lapsed(now);
        if self.0.len() > MAX_EXACT {
            self.join_neighbours(movement.seconds);
        }
    }

    /// Takes out an amount, and all that came after it.
    pub(crate) fn go_back_before(&mut self, movement: &Movement) {
        self.0.retain(|(end, _)| *end <= movement.end);
        if self.0.last().is_some_and(|(end, _)| *end == movement.end) {
            self.put(movement.end, -movement.amount);
        }
    }

    /// Takes in the amounts of another window.
    pub fn absorb(&mut self, other: &Self) {
        other.0.iter().for_each(|(end, amount)| self.put(*end, *amount));
    }

    pub fn forget_lapsed(&mut self, now: Time) {
        self.0.drain(..self.lapsed(now));
    }

    fn lapsed(&self, now: Time) -> usize {
        self.0.partition_point(|(end, _)| *end <= now.timestamp_micros())
    }

    fn put(&mut self, end: i64, amount: f64) {
        let index = self.0.partition_point(|(other, _)| *other < end);
        if self.0.get(index).is_none_or(|(other, _)| *other != end) {
            self.0.insert(index, (end, 0.0));
        }
        self.0[index].1 = add(self.0[index].1, amount);
        if self.0[index].1 == 0.0 {
            self.0.remove(index);
        }
    }

    /// What is spent then counts longer and what is freed shorter, so that no limit is loosened.
    /// The step is a power of two, so an amount that has been moved is not moved again.
    fn join_neighbours(&mut self, seconds: u32) {
        let step = 1_i64 << (i64::from(seconds.max(1)) * 1_000_000 / STEPS_PER_WINDOW).ilog2();
        for (end, amount) in std::mem::take(&mut self.0) {
            let end = if amount > 0.0 { end.saturating_add(step - 1) } else { end };
            self.put(end.div_euclid(step) * step, amount);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keyed::Share;

    fn at(milliseconds: i64) -> Time {
        Time::from_timestamp_millis(milliseconds).unwrap()
    }

    fn charge(amount: f64, milliseconds: i64) -> Movement {
        Share { amount, seconds: 100, ..Share::default() }.charged(at(milliseconds))
    }

    #[test]
    fn an_amount_counts_until_the_end_of_its_window_or_until_it_is_undone() {
        let mut window = Window::default();
        window.apply(&charge(0.1, 0), at(0));
        window.apply(&charge(0.2, 50_000), at(50_000));
        assert_eq!([99_999, 100_000, 150_000].map(|ms| window.sum(at(ms))), [0.3, 0.2, 0.0]);
        window.apply(&charge(0.2, 50_000).undone(), at(60_000));
        assert_eq!((window.sum(at(60_000)), window.end()), (0.1, Some(at(100_000))));
    }

    #[test]
    fn a_busy_key_stays_small_and_is_never_undercounted() {
        let (mut window, mut charges) = (Window::default(), Vec::new());
        for call in 0..6000_i64 {
            let now = call * 37;
            window.apply(&charge(3.0, now), at(now));
            charges.push(now);
            if call % 7 == 6 {
                let failed = charges.remove(charges.len() - 1 - (call as usize % 500).min(5));
                window.apply(&charge(3.0, failed).undone(), at(now));
            }
            let since = |age| 3.0 * charges.iter().filter(|then| now - **then < age).count() as f64;
            let sum = window.sum(at(now));
            assert!(since(100_000) <= sum && sum <= since(101_000) + 12.0, "{call}: {sum}");
            assert!(window.0.len() <= MAX_EXACT);
        }
    }
}
