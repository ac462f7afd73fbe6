//! What the feed remembers from one run to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tallygate_core::{Mode, text};
use tallygate_receipts::Head;
use tallygate_view::files::{if_found, read_if_there};

const VERSION: u64 = 1;

/// This is stored, so a field may be added but never renamed, retyped or removed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Cursor {
    v: u64,
    /// How far each log has been sent.
    pub(crate) sent: BTreeMap<String, Place>,
    /// The first fault of each log, which later runs no longer read far enough back to see.
    pub(crate) faults: BTreeMap<String, String>,
    /// The keys of the findings that were sent, and are not sent again until their log has been found sound.
    pub(crate) reported: BTreeSet<String>,
    /// The keys of those that are sent again if they end and come back.
    pub(crate) standing: BTreeSet<String>,
}

/// A place in a log.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Place {
    pub(crate) count: u64,
    pub(crate) hash: String,
    #[serde(flatten)]
    pub(crate) setting: Setting,
}

/// What the latest `config` receipt left in force. A line says only what holds after its change.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Setting {
    pub(crate) mode: Option<Mode>,
    pub(crate) policy: Option<String>,
}

impl Cursor {
    fn new() -> Self {
        let (sent, faults, reported, standing) = Default::default();
        Self { v: VERSION, sent, faults, reported, standing }
    }

    fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            v: u64,
        }
        const DAMAGED: &str = "it is damaged; restore it, or delete it to send everything again";

        let text = text::plain(&text::decode(bytes).0);
        let Versioned { v } = serde_json::from_str(&text).context(DAMAGED)?;
        ensure!(v <= VERSION, "a later Tallygate wrote it, in version {v}; upgrade this one");
        let cursor: Self = serde_json::from_str(&text).context(DAMAGED)?;
        let is_sound = |at: &Place| at.count > 0 && blake3::Hash::from_hex(&at.hash).is_ok();
        ensure!(v == VERSION && cursor.sent.values().all(is_sound), DAMAGED);
        Ok(cursor)
    }

    pub(crate) fn heads(&self) -> BTreeMap<String, Head> {
        let head = |(log, Place { count, hash, .. }): (&String, &Place)| {
            (log.clone(), Head { log: log.clone(), count: *count, hash: hash.clone() })
        };
        self.sent.iter().map(head).collect()
    }
}

/// A cursor that no other run can use meanwhile.
pub(crate) struct CursorFile {
    pub(crate) cursor: Cursor,
    path: PathBuf,
    /// What the file holds.
    saved: Vec<u8>,
    _lock: File,
}

impl CursorFile {
    pub(crate) fn lock(path: &Path) -> Result<Self> {
        Self::open(path).with_context(|| format!("cannot use the cursor {}", path.display()))
    }

    fn open(path: &Path) -> Result<Self> {
        // Two names for one cursor must lead to one lock.
        let real = if_found(fs::canonicalize(path), path)?;
        ensure!(real.as_ref().is_none_or(|real| real.is_file()), "it is not a regular file");
        let path = real.map_or_else(|| std::path::absolute(path), Ok)?;
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        let lock = private_file(&path.with_added_extension("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("another run of the feed is using it"),
            locked => locked?,
        }
        let saved = read_if_there(&path)?;
        let cursor = saved.as_deref().map_or_else(|| Ok(Cursor::new()), Cursor::parse)?;
        Ok(Self { cursor, path, saved: saved.unwrap_or_default(), _lock: lock })
    }

    pub(crate) fn size(&self) -> usize {
        self.saved.len()
    }

    pub(crate) fn save(&mut self) -> Result<()> {
        let mut bytes = serde_json::to_vec_pretty(&self.cursor)?;
        bytes.push(b'\n');
        if bytes != self.saved {
            let failure = || format!("cannot save the cursor {}", self.path.display());
            self.replace(&bytes).with_context(failure)?;
            self.saved = bytes;
        }
        Ok(())
    }

    /// The lock lets every run use the same draft, so kills leave no litter.
    fn replace(&self, bytes: &[u8]) -> io::Result<()> {
        let name = self.path.with_added_extension("tmp");
        let mut draft = private_file(&name)?;
        draft.write_all(bytes)?;
        draft.sync_all()?;
        fs::rename(&name, &self.path)?;
        File::open(self.path.parent().unwrap_or(&self.path))?.sync_all()
    }
}

fn private_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}
