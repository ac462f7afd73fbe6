//! What has been published, and adding to it so that no row is ever lost or doubled.
//!
//! A batch stages its files out of the readers' sight. Then one write, only if absent, records it
//! under the next number: that is the commit. Then the files are moved into place. Whoever comes
//! next finishes those moves before anything else.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tallygate_parquet::merged;
use tallygate_receipts::Head;

use super::rows::{Run, TABLES};
use crate::bucket::Bucket;
use crate::bucket::lines::{pack, unpack};
use crate::bucket::names::{self, number_of};

/// Query engines skip folders that start with `_`.
const BATCHES: &str = "_batches";
const STAGED: &str = "_staged";

/// The state after a batch. It is stored, so a field is never renamed or removed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    heads: BTreeMap<String, Head>,
    /// What was found wrong with a log. It goes on all of the log's later rows too.
    faults: BTreeMap<String, String>,
    /// For each partition, the file that is still too small.
    growing: BTreeMap<String, String>,
    /// This batch's staged files, and their places.
    moves: BTreeMap<String, String>,
}

pub(super) struct Ledger<'a> {
    bucket: &'a Bucket,
    file_bytes: u64,
    number: u64,
    state: State,
    waiting: Vec<Run>,
}

impl<'a> Ledger<'a> {
    pub(super) fn open(bucket: &'a Bucket, file_bytes: u64) -> Result<Self> {
        let mut ledger =
            Self { bucket, file_bytes, number: 0, state: State::default(), waiting: Vec::new() };
        let batches = bucket.objects(&path(BATCHES))?;
        if let Some((number, last)) = batches.iter().rev().find_map(|o| Some((number_of(o)?, o))) {
            let json = unpack(&bucket.get(&last.path)?).unwrap_or_default();
            let again =
                || format!("{} is damaged: delete {} to publish afresh", last.path, names::TABLES);
            (ledger.number, ledger.state) =
                (number, serde_json::from_slice(&json).with_context(again)?);
            ledger.settle()?;
        }
        Ok(ledger)
    }

    /// How far each log has been converted.
    pub(super) fn heads(&self) -> &BTreeMap<String, Head> {
        &self.state.heads
    }

    /// The first fault that was ever found in a log, be it `found` or an earlier one.
    pub(super) fn fault(&mut self, log: &str, found: Option<&str>) -> Option<String> {
        if let Some(found) = found {
            self.state.faults.entry(log.to_owned()).or_insert_with(|| found.to_owned());
        }
        self.state.faults.get(log).cloned()
    }

    pub(super) fn add(&mut self, run: Run) {
        // Only a log that does not verify can go backwards.
        if self.heads().get(&run.head.log).is_none_or(|head| head.count <= run.first) {
            self.state.heads.insert(run.head.log.clone(), run.head.clone());
            self.waiting.push(run);
        }
    }

    /// The receipts that wait for the next commit.
    pub(super) fn waiting(&self) -> u64 {
        self.waiting.iter().map(|run| run.batches[0].num_rows() as u64).sum()
    }

    /// Publishes what waits, and gives the number of receipts.
    pub(super) fn commit(&mut self) -> Result<u64> {
        let receipts = self.waiting();
        let mut runs = std::mem::take(&mut self.waiting);
        if runs.is_empty() {
            return Ok(0);
        }
        runs.sort_by(|a, b| (&a.head.log, a.first).cmp(&(&b.head.log, b.first)));
        self.number += 1;
        for day in BTreeSet::from_iter(runs.iter().map(|run| run.day)) {
            for (table, layout) in TABLES.into_iter().enumerate() {
                let partition = format!("{}/day={day}", layout.name);
                let of_day = runs.iter().filter(|run| run.day == day);
                let mut new: Vec<_> =
                    of_day.map(|run| (&*run.head.log, &run.batches[table])).collect();
                new.retain(|(_, batch)| batch.num_rows() > 0);
                let growing = self.state.growing.get(&partition).cloned();
                if new.is_empty() && growing.is_some() {
                    continue;
                }
                // Old days may have been deleted under a retention rule.
                let old = growing.as_ref().map(|file| self.bucket.get_if_present(&path(file)));
                let file = merged(layout, old.transpose()?.flatten(), &new);
                let file = file.with_context(|| format!("cannot add to {}", path(&partition)))?;
                self.stage(partition, growing, file)?;
            }
        }
        let record = path(&format!("{BATCHES}/{:020}.json.zst", self.number));
        let committed = self.bucket.create(&record, pack(&serde_json::to_vec(&self.state)?)?)?;
        ensure!(
            committed,
            "another `publish` got there first; nothing is lost, so run this one again"
        );
        let places: Vec<String> = self.state.moves.values().map(|place| path(place)).collect();
        self.settle()?;
        for place in places {
            let afresh = format!("delete {} to publish afresh", names::TABLES);
            ensure!(self.bucket.has(&place)?, "the bucket has lost {place}: {afresh}");
        }
        Ok(receipts)
    }

    fn stage(&mut self, partition: String, growing: Option<String>, file: Vec<u8>) -> Result<()> {
        let hash =
            blake3::Hasher::new().update(partition.as_bytes()).update(&file).finalize().to_hex();
        let staged = format!("{STAGED}/{:020}-{}", self.number, &hash[..32]);
        let place = growing.unwrap_or_else(|| format!("{partition}/part-{}.parquet", &hash[..32]));
        if (file.len() as u64) < self.file_bytes {
            self.state.growing.insert(partition, place.clone());
        } else {
            self.state.growing.remove(&partition);
        }
        self.bucket.create(&path(&staged), file)?;
        self.state.moves.insert(staged, place);
        Ok(())
    }

    /// Moves the last batch's files into place, and removes those of batches that never committed.
    fn settle(&mut self) -> Result<()> {
        let moves = std::mem::take(&mut self.state.moves);
        for staged in self.bucket.objects(&path(STAGED))? {
            match moves.get(&format!("{STAGED}/{}", staged.name())) {
                Some(place) => self.bucket.rename(&staged.path, &path(place))?,
                None if number_of(&staged) <= Some(self.number) => {
                    self.bucket.delete(&staged.path)?
                }
                None => {}
            }
        }
        Ok(())
    }
}

fn path(name: &str) -> String {
    format!("{}/{name}", names::TABLES)
}
