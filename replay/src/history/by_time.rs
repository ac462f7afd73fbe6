//! Putting the calls of all sessions into the order of time, which totals by key need.

use std::fs::File;
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tallygate_core::Time;

const CANNOT_SORT: &str = "cannot sort the calls in the temporary folder";

/// Items that wait in a file which has no name. Only their times and places are in memory.
pub(super) struct ByTime<T> {
    file: File,
    places: Vec<(Time, u64, usize)>,
    length: u64,
    items: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> ByTime<T> {
    pub(super) fn new() -> Result<Self> {
        let file = tempfile::tempfile().context(CANNOT_SORT)?;
        Ok(Self { file, places: Vec::new(), length: 0, items: PhantomData })
    }

    pub(super) fn push(&mut self, at: Time, item: &T) -> Result<()> {
        let bytes = serde_json::to_vec(item)?;
        self.file.write_all_at(&bytes, self.length).context(CANNOT_SORT)?;
        self.places.push((at, self.length, bytes.len()));
        self.length += bytes.len() as u64;
        Ok(())
    }

    /// Items of one time keep their order.
    pub(super) fn sorted(mut self) -> impl Iterator<Item = Result<T>> {
        self.places.sort_unstable();
        self.places.into_iter().map(move |(_, start, length)| {
            let mut bytes = vec![0; length];
            self.file.read_exact_at(&mut bytes, start).context(CANNOT_SORT)?;
            Ok(serde_json::from_slice(&bytes)?)
        })
    }
}
