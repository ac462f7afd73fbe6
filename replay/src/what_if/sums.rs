//! Sums by key, which forget what has lapsed.

use foldhash::HashMap;
use tallygate_core::Answer;
use tallygate_core::Time;
use tallygate_core::keyed::{Lookup, Totals, Window};
use tallygate_core::session::Seen;

use super::event::Short;

/// After fewer changes than this, forgetting is not worth a pass over all keys.
const FEW: usize = 1024;

pub(super) trait Lapsing {
    /// From when it no longer matters.
    fn end(&self) -> Option<Time>;
}

impl Lapsing for Window {
    fn end(&self) -> Option<Time> {
        Self::end(self)
    }
}

pub(super) struct ByKey<T> {
    entries: HashMap<Short, T>,
    /// How many changes remain until the next pass over them.
    until_pass: usize,
    /// The earliest time of a change since the last. One receipt with a wrong clock cannot advance it.
    earliest: Time,
}

impl<T> Default for ByKey<T> {
    fn default() -> Self {
        Self { entries: HashMap::default(), until_pass: FEW, earliest: Time::MAX_UTC }
    }
}

impl<T: Default + Lapsing> ByKey<T> {
    pub(super) fn get(&self, key: Short) -> Option<&T> {
        self.entries.get(&key)
    }

    pub(super) fn change(&mut self, key: Short, now: Time) -> &mut T {
        self.earliest = self.earliest.min(now);
        self.until_pass -= 1;
        if self.until_pass == 0 {
            self.entries.retain(|_, entry| entry.end() > Some(self.earliest));
            (self.until_pass, self.earliest) = (FEW.max(self.entries.capacity() / 4), now);
        }
        self.entries.entry(key).or_default()
    }
}

/// The sum of `window` as a call sees it, which is without its own earlier attempt.
pub(super) fn sum_seen(
    seen: &Seen<'_>,
    window: Option<&Window>,
    lookup: Lookup<'_>,
    now: Time,
) -> Answer<serde_json::Value> {
    let windows = window.map(|window| (lookup.key.to_owned(), window.clone()));
    seen.sum(&Totals { windows: windows.into_iter().collect(), lost_at: None }, lookup, now)
}

#[cfg(test)]
mod tests {
    use tallygate_core::keyed::Share;

    use super::*;

    #[test]
    fn keys_whose_amounts_have_lapsed_leave_memory_and_the_others_stay() {
        let mut sums = ByKey::<Window>::default();
        let at = |second: u64| Time::from_timestamp(second as i64, 0).unwrap();
        for key in 0..100_000 {
            let seconds = if key == 0 { 1_000_000 } else { 10 };
            let share = Share { amount: 1.0, seconds, ..Share::default() };
            sums.change(key, at(key)).apply(&share.charged(at(key)), at(key));
        }
        assert!(sums.entries.len() < 5000, "{}", sums.entries.len());
        assert!([0, 99_995].iter().all(|key| sums.get(*key).unwrap().sum(at(100_000)) == 1.0));
    }
}
