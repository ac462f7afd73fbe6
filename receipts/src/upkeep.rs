//! What erasing and pruning share. They run one at a time, write down first what sessions still
//! need, work on a full disk, and leave nothing behind in a cache.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use tallygate_core::Time;

use crate::draft::Draft;
use crate::error::{Result, if_found};
use crate::files::{self, Handle, Pending};
use crate::layout;
use crate::lock::Lock;
use crate::log::{Log, PATIENCE};
use crate::receipt::{Head, Kind};
use crate::writer::Writer;

/// Enough for a new segment, the receipts of a removal and two checkpoints.
const ROOM_FOR_RECEIPTS: usize = 64 << 10;
const ROOM_FOR_A_LINE: usize = 512;

/// Whoever derives state from a log's bodies, and so has a say before they go.
pub trait Keeper {
    /// What has to outlive the bodies of the sessions with these pseudonyms. The log is locked, and
    /// ends at `head`.
    fn carries(&mut self, head: Option<&Head>, sessions: &BTreeSet<String>) -> Result<Vec<Carry>>;

    /// Deletes whatever of its own can be made again, because the disk is full.
    fn give_up_room(&mut self);
}

/// A `carry` receipt. With no body it says that nothing of the session counts any more.
pub struct Carry {
    pub session: String,
    pub body: Option<Vec<u8>>,
}

/// Erasing and pruning on behalf of a [`Keeper`].
pub struct Upkeep<'a> {
    pub(crate) log: &'a Log,
    pub(crate) now: Time,
    keeper: Option<&'a mut dyn Keeper>,
}

/// What a removal is about to take.
#[derive(Default)]
pub(crate) struct Doomed {
    /// The pseudonyms of the sessions that lose a body.
    pub(crate) sessions: BTreeSet<String>,
    /// The body files of which nothing stays.
    pub(crate) files: Vec<PathBuf>,
}

impl Log {
    /// A log that no gate writes to any more, such as an import, needs no keeper.
    pub fn upkeep<'a>(&'a self, now: Time, keeper: Option<&'a mut dyn Keeper>) -> Upkeep<'a> {
        Upkeep { log: self, now, keeper }
    }
}

impl Upkeep<'_> {
    /// The right to change closed segments. Writers never wait for it.
    pub(crate) fn lock(&self) -> Result<Lock> {
        Lock::take(self.log.dir(), layout::UPKEEP_LOCK, Instant::now() + PATIENCE)
    }

    /// Makes room for the removal's receipts, and writes the carries that come before them. If
    /// `closes`, they start a new segment.
    pub(crate) fn prepare(
        &mut self,
        writer: &mut Writer,
        doomed: &Doomed,
        closes: bool,
    ) -> Result<()> {
        if writer.has_found_loss() {
            self.make_room(ROOM_FOR_RECEIPTS, &[])?;
            writer.admit_loss(self.now)?;
        }
        let carries = match &mut self.keeper {
            Some(keeper) => keeper.carries(writer.head().as_ref(), &doomed.sessions)?,
            None => Vec::new(),
        };
        let bytes = |carry: &Carry| ROOM_FOR_A_LINE + carry.body.as_ref().map_or(0, Vec::len);
        let needed = ROOM_FOR_RECEIPTS + carries.iter().map(bytes).sum::<usize>();
        self.make_room(needed, &doomed.files)?;
        if closes {
            writer.close_segment(self.now)?;
        }
        for Carry { session, body } in carries {
            let draft = Draft { session: Some(session), ..Draft::new(Kind::Carry, self.now) };
            writer.stage(&draft, body.as_deref())?;
        }
        Ok(())
    }

    /// Gives up caches and then, only if it must, empties doomed files before their receipt is
    /// written. `verify` then misses their bodies until the removal has run to its end.
    fn make_room(&mut self, bytes: usize, doomed: &[PathBuf]) -> Result<()> {
        if self.has_room(bytes)? {
            return Ok(());
        }
        self.keeper.iter_mut().for_each(|keeper| keeper.give_up_room());
        self.remove_caches()?;
        for file in doomed {
            if self.has_room(bytes)? {
                break;
            }
            empty(file.clone())?;
        }
        Ok(())
    }

    /// Only writing tells, since quotas and reserved blocks do not show in the free space.
    fn has_room(&self, bytes: usize) -> Result<bool> {
        let probe = Pending::new(self.log.dir().join(layout::LOCK));
        match probe.and_then(|mut probe| probe.append(&vec![0; bytes])) {
            Err(error) if error.is_full_disk() => Ok(false),
            written => written.map(|()| true),
        }
    }

    /// Removes what may still hold the text of bodies that are gone.
    pub(crate) fn forget(&self, _upkeep: &Lock) -> Result<()> {
        let writer = self.log.lock_patiently()?;
        self.remove_caches()?;
        drop(writer);
        files::sync_folder(self.log.dir())
    }

    /// The cache is rebuilt from the log, and temporary files are those of processes that died.
    fn remove_caches(&self) -> Result<()> {
        let dir = self.log.dir();
        files::remove_folder(&dir.join(layout::SESSIONS))?;
        let names = files::list(dir)?;
        let mut temporary = names.iter().filter(|name| name.ends_with(Pending::SUFFIX));
        temporary.try_for_each(|name| files::remove(&dir.join(name)))
    }
}

/// Empties a file, which takes no room.
pub(crate) fn empty(file: PathBuf) -> Result<()> {
    let Some(file) = if_found(Handle::appending(file, false))? else { return Ok(()) };
    file.cut(0)?;
    file.sync()
}
