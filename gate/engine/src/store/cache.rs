//! Sessions, cached beside the log and used only under its lock. The files can be deleted at any
//! time, and are then rebuilt.
//!
//! `head` holds the root of the tree of sessions and says how far into the log it reaches, so a new
//! session costs no scan. The files may lag behind the log, which spares a busy process most writes.

use std::collections::{BTreeMap, HashMap, hash_map};
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tallygate_core::release::Standing;
use tallygate_core::{RELEASE, Time};

use super::pins::PinMark;
use super::records::{Record, Records};
use super::tree::{self, Folder, Item, MAX_FILE_BYTES, Name, Node, Rank, Stale, name_of};
use crate::files;

/// Raise it whenever a [`Record`] changes its shape: the encoding does not describe itself.
const LAYOUT: u32 = 11;
const SAVE_EVERY: Duration = Duration::from_millis(250);
const MAX_OPEN_RECORDS: usize = 2048;
const MAX_LOADED_BYTES: usize = 4 << 20;

/// How much of the log the cache reflects.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) count: u64,
    /// The hash of the last receipt taken in.
    pub(super) hash: String,
    /// The log's length when the cache was started. Erasures before it are already reflected.
    pub(super) started_at: u64,
    /// How often the chain was found to lack receipts.
    pub(super) breaks: u32,
    pub(super) losses: Losses,
    /// Whether any total by key has been filed.
    pub(super) has_totals: bool,
    /// The checksum of the key under which sessions are filed.
    key: Name,
    /// The policy last seen in each project that has one, and under "" elsewhere.
    pub(super) policies: BTreeMap<String, String>,
    /// The release last seen.
    pub(super) release: Option<Name>,
    pub(super) pins: PinMark,
}

/// When calls were last made that may count towards some key, and that are no longer on record.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Losses {
    pub(super) in_chain: Option<Time>,
    /// The first receipt, if the log starts late and no `prune` receipt says why.
    pub(super) at_start: Option<(u64, Time)>,
    pub(super) in_sessions: Option<Time>,
    /// Whether a carry has since cleared up one of the sessions.
    pub(super) is_overstated: bool,
}

impl Losses {
    /// The latest time before which whole receipts are missing.
    pub(super) fn of_receipts(&self) -> Option<Time> {
        self.in_chain.max(self.at_start.map(|(_, at)| at))
    }
}

impl Mark {
    pub(super) fn of_release(release: &Standing) -> Option<Name> {
        let is_in_a_fleet = *release != Standing::default();
        is_in_a_fleet.then(|| name_of(&serde_json::to_vec(release).unwrap_or_default()))
    }
}

pub(super) struct Cache {
    folder: Folder,
    key: [u8; 32],
    key_checksum: Name,
    pub(super) mark: Mark,
    root: Node,
    /// Decoded records. They come before the tree's copies.
    open: HashMap<Name, Open>,
    /// The `head` file as it was last read or written, and the count in it.
    head: (Vec<u8>, u64),
    saved_at: Option<Instant>,
}

struct Open {
    record: Option<Record>,
    changed: bool,
}

impl Cache {
    /// An empty cache. Nothing is read yet.
    pub(super) fn at(dir: PathBuf) -> Self {
        Self {
            folder: Folder { dir, loaded_bytes: 0 },
            key: [0; 32],
            key_checksum: name_of(&[0; 32]),
            mark: Mark::default(),
            root: Node::default(),
            open: HashMap::new(),
            head: (Vec::new(), 0),
            saved_at: None,
        }
    }

    /// Keeps what is in memory unless another process has saved since. A missing or damaged head
    /// reads as a mark that fits no log.
    pub(super) fn refresh(&mut self) {
        let bytes =
            files::read(&self.head_file(), MAX_FILE_BYTES).ok().flatten().unwrap_or_default();
        let (known, _) = &self.head;
        if bytes.starts_with(known) && bytes.is_empty() == known.is_empty() {
            return;
        }
        self.forget();
        (self.mark, self.root) = decode_head(&bytes).unwrap_or_default();
        self.head = (bytes, self.mark.count);
    }

    /// Drops what is in memory.
    pub(super) fn forget(&mut self) {
        let (key, key_checksum) = (self.key, self.key_checksum);
        *self = Self { key, key_checksum, ..Self::at(self.folder.dir.clone()) };
    }

    /// Drops the files too, which is also what takes an erased session out of them.
    pub(super) fn reset(&mut self, started_at: u64) {
        self.forget();
        (self.mark.started_at, self.mark.key) = (started_at, self.key_checksum);
        // A cache that cannot be written is rebuilt in memory: slower, but with the same verdicts.
        let dir = &self.folder.dir;
        let _ = fs::remove_dir_all(dir).or_else(|_| fs::remove_file(dir));
        let _ = files::create_private_dir(dir);
    }

    pub(super) fn set_key(&mut self, key: [u8; 32]) {
        (self.key, self.key_checksum) = (key, name_of(&key));
    }

    pub(super) fn fits_key(&self) -> bool {
        self.mark.key == self.key_checksum
    }

    /// Notes that the receipt `seq` has been taken in.
    pub(super) fn advance(&mut self, seq: u64, hash: &str) {
        self.mark.count = seq + 1;
        hash.clone_into(&mut self.mark.hash);
    }

    /// Saves, unless this process has just done so.
    pub(super) fn save_if_due(&mut self) {
        self.trim();
        if self.saved_at.is_none_or(|at| at.elapsed() >= SAVE_EVERY) {
            self.save();
        }
    }

    /// Keeps memory within its bounds.
    pub(super) fn trim(&mut self) {
        let full =
            self.open.len() > MAX_OPEN_RECORDS || self.folder.loaded_bytes > MAX_LOADED_BYTES;
        if full && self.save() {
            self.open.clear();
            self.root.unload();
            self.folder.loaded_bytes = 0;
        }
    }

    /// Whether the files now match. If not, the next reader catches up from the log.
    pub(super) fn save(&mut self) -> bool {
        self.head.1 == self.mark.count || self.write_files().is_some()
    }

    fn write_files(&mut self) -> Option<()> {
        self.saved_at = Some(Instant::now());
        self.encode_changed().ok()?;
        self.root.save_children(&self.folder.dir, "").ok()?;
        let head =
            files::seal(&postcard::to_stdvec(&((LAYOUT, RELEASE), &self.mark, &self.root)).ok()?);
        tree::overwrite(&self.head_file(), &head).ok()?;
        self.head = (head, self.mark.count);
        Some(())
    }

    fn encode_changed(&mut self) -> Result<(), Stale> {
        for (name, open) in self.open.iter_mut().filter(|(_, open)| open.changed) {
            let Some(record) = &open.record else { continue };
            let bytes = postcard::to_stdvec(record).map_err(|_| Stale)?;
            let item = Item { name, rank: record.rank(), bytes: &bytes };
            let grown = self.root.leaf(&mut self.folder, name, true)?.insert(item);
            self.folder.loaded_bytes += grown;
            open.changed = false;
        }
        Ok(())
    }

    fn head_file(&self) -> PathBuf {
        self.folder.dir.join("head")
    }
}

impl Records for Cache {
    fn key(&self) -> &[u8; 32] {
        &self.key
    }

    fn get(&mut self, name: &Name) -> Result<Option<&mut Record>, Stale> {
        let open = match self.open.entry(*name) {
            hash_map::Entry::Occupied(open) => open.into_mut(),
            hash_map::Entry::Vacant(slot) => {
                let stored = self.root.leaf(&mut self.folder, name, false)?.get(name);
                slot.insert(Open { record: stored.map(decode).transpose()?, changed: false })
            }
        };
        Ok(open.record.as_mut())
    }

    fn mark_changed(&mut self, name: &Name) {
        self.open.entry(*name).and_modify(|open| open.changed = true);
    }

    fn put(&mut self, name: Name, record: Record) {
        self.mark.has_totals |= matches!(record, Record::Total { .. });
        self.open.insert(name, Open { record: Some(record), changed: true });
    }

    fn visit(&mut self, rank: Rank, mut visit: impl FnMut(Record)) -> Result<(), Stale> {
        self.encode_changed()?;
        self.root.visit(&self.folder.dir, "", rank, &mut |item| decode(item).map(&mut visit))
    }

    fn breaks(&self) -> u32 {
        self.mark.breaks
    }
}

fn decode(item: Item<'_>) -> Result<Record, Stale> {
    postcard::from_bytes(item.bytes).map_err(|_| Stale)
}

fn decode_head(bytes: &[u8]) -> Option<(Mark, Node)> {
    let (writer, rest) = postcard::take_from_bytes::<(u32, &str)>(files::unseal(bytes)?).ok()?;
    if writer == (LAYOUT, RELEASE) { postcard::from_bytes(rest).ok() } else { None }
}
