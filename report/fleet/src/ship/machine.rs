//! The store that is being shipped.

use std::fs;
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use chrono::{TimeDelta, Utc};
use tallygate_analysis::{own_store, signing_key_of};
use tallygate_receipts::{Destinations, Head, Log, Note, Store};
use tallygate_view::files::{if_found, read_if_there};

/// How often an idle log says that it is still there.
const HEARTBEAT: TimeDelta = TimeDelta::hours(1);

pub(super) struct Machine {
    pub(super) log: Log,
    /// Whether this is a gate's own store, with its key beside it, and not a copy.
    signs: bool,
}

impl Machine {
    pub(super) fn all(stores: &[PathBuf]) -> Result<Vec<Self>> {
        if stores.is_empty() {
            return Ok(vec![Self::at(own_store()?, true)]);
        }
        let named = |path: &PathBuf| {
            Store::open(path)?;
            ensure!(path.is_dir(), "{} is a file: only a folder can be shipped", path.display());
            let inner = path.join("receipts");
            Ok(Self::at(if inner.is_dir() { inner } else { path.canonicalize()? }, false))
        };
        stores.iter().map(named).collect()
    }

    fn at(dir: PathBuf, own: bool) -> Self {
        let key = signing_key_of(&dir);
        let signs = own || dir.ends_with("receipts") && key.is_file();
        Self { log: if signs { Log::at(dir).signed_by(key) } else { Log::at(dir) }, signs }
    }

    pub(super) fn key(&self) -> Result<Option<String>> {
        Ok(self.signs.then(|| self.log.public_key()).transpose()?.map(|key| key.to_string()))
    }

    pub(super) fn head(&self) -> Result<Option<Head>> {
        let mut head = None;
        self.log.read_back(|last, _| {
            head = Some(last.head());
            ControlFlow::Break(())
        })?;
        Ok(head)
    }

    /// How far to ship, and a recent checkpoint of that. Signing flushes the log, so a power cut
    /// cannot take back what was shipped.
    pub(super) fn signed_head(&self, notes: &[Note]) -> Result<Option<(Head, Option<Note>)>> {
        let Some(head) = self.head()? else { return Ok(None) };
        if !self.signs {
            return Ok(Some((head, None)));
        }
        let now = Utc::now();
        let recent = notes.iter().rfind(|n| *n.head() == head && (now - n.at()).abs() < HEARTBEAT);
        let note = recent.cloned().map_or_else(|| self.log.checkpoint(now), Ok)?;
        Ok(Some((note.head().clone(), Some(note))))
    }

    /// Oldest first.
    pub(super) fn notes(&self) -> Result<Vec<Note>> {
        let mut notes = Vec::new();
        for name in self.names_in("checkpoints")?.iter().filter(|name| name.ends_with(".note")) {
            let text =
                read_if_there(&self.log.dir().join("checkpoints").join(name))?.unwrap_or_default();
            notes.extend(String::from_utf8_lossy(&text).parse::<Note>());
        }
        Ok(notes)
    }

    /// Every snapshot that matches its hash. A wrong one would take the name for the whole fleet.
    pub(super) fn policies(&self) -> Result<impl Iterator<Item = (String, Vec<u8>)>> {
        let hashes = self.names_in("policies")?.into_iter();
        Ok(hashes.filter_map(|hash| self.log.policy(&hash).ok().map(|snapshot| (hash, snapshot))))
    }

    /// The range of `seq` that each segment holds, as far as `head`.
    pub(super) fn segments(&self, head: &Head) -> Result<Vec<Range<u64>>> {
        let mut bounds = self.log.segments()?;
        bounds.retain(|&first| first < head.count);
        bounds.push(head.count);
        Ok(bounds.windows(2).map(|pair| pair[0]..pair[1]).collect())
    }

    /// Waits for any other run that is shipping this store. A copy keeps no record of where it went.
    pub(super) fn destinations(&self) -> Result<Option<Destinations>> {
        Ok(self.signs.then(|| self.log.destinations()).transpose()?)
    }

    fn names_in(&self, folder: &str) -> Result<Vec<String>> {
        let folder = self.log.dir().join(folder);
        let entries = if_found(fs::read_dir(&folder), &folder)?.into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.filter_map(|e| e.file_name().into_string().ok()).collect();
        names.sort();
        Ok(names)
    }
}
