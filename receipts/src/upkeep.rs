//! What erasing and pruning share: one at a time, and nothing left behind in a cache.

use std::time::Instant;

use crate::error::Result;
use crate::files::{self, Pending};
use crate::layout;
use crate::lock::Lock;
use crate::log::{Log, PATIENCE};

impl Log {
    /// The right to change closed segments. Writers never wait for it.
    pub(crate) fn lock_for_upkeep(&self) -> Result<Lock> {
        Lock::take(self.dir(), layout::UPKEEP_LOCK, Instant::now() + PATIENCE)
    }

    /// Removes what may still hold the text of bodies that are gone: the cache, which is rebuilt
    /// from the log, and the temporary files of processes that died.
    pub(crate) fn forget(&self, _upkeep: &Lock) -> Result<()> {
        let writer = self.lock_patiently()?;
        files::remove_folder(&self.dir().join(layout::SESSIONS))?;
        for name in files::list(self.dir())?.iter().filter(|name| name.ends_with(Pending::SUFFIX)) {
            files::remove(&self.dir().join(name))?;
        }
        drop(writer);
        files::sync_folder(self.dir())
    }
}
