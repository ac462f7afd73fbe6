//! A sample that anyone can draw again: the calls whose receipts rank lowest under a seed.
//!
//! A rank depends on nothing but the seed and the receipt, so the order of reading cannot matter.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use tallygate_receipts::Receipt;

pub(crate) type Rank = [u8; blake3::OUT_LEN];

pub(crate) struct Seed(String);

impl Seed {
    pub(crate) fn given_or_random(given: Option<&str>) -> Result<Self> {
        Ok(Self(match given {
            Some(text) => text.to_owned(),
            None => format!("{:016x}", getrandom::u64().context("cannot pick a seed")?),
        }))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// docs/search.md promises this formula to auditors.
    pub(crate) fn rank(&self, receipt: &Receipt<'_>) -> Rank {
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.0.as_bytes()).update(b"\n").update(receipt.hash.as_bytes());
        hasher.finalize().into()
    }
}

/// The items of the lowest ranks so far.
pub(crate) struct Lowest<T>(BTreeMap<Rank, T>);

impl<T> Default for Lowest<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Lowest<T> {
    /// Whether `rank` is among the lowest `size`.
    pub(crate) fn admits(&self, rank: Rank, size: usize) -> bool {
        self.0.len() < size || self.0.keys().next_back().is_some_and(|highest| rank < *highest)
    }

    /// Adds an item, and gives the one that it pushes out of the lowest `size`.
    pub(crate) fn insert(&mut self, rank: Rank, item: T, size: usize) -> Option<T> {
        self.0.insert(rank, item);
        (self.0.len() > size).then(|| self.0.pop_last()).flatten().map(|(_, item)| item)
    }

    pub(crate) fn take_all(&mut self) -> Vec<T> {
        std::mem::take(&mut self.0).into_values().collect()
    }
}
