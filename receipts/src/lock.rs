//! The store's lock, and the hint that its file holds.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Doing, Error, Result, if_found};
use crate::files::{self, Handle};

/// A thread that waits for the lock cannot be called back, so their number is capped.
const MAX_WAITING_THREADS: usize = 256;
static WAITING_THREADS: AtomicUsize = AtomicUsize::new(0);

/// The right to write to a store. The system releases it if the process dies.
pub(crate) struct Lock(Handle);

impl Lock {
    pub(crate) fn take(store: &Path, name: &str, deadline: Instant) -> Result<Self> {
        let path = store.join(name);
        loop {
            let Some(handle) = if_found(Handle::in_place(path.clone()))? else {
                files::make_folder(store)?;
                Handle::in_place(path.clone())?;
                continue;
            };
            match handle.file.try_lock() {
                Ok(()) => return Ok(Self(handle)),
                Err(TryLockError::Error(error)) => return Err(error).doing("lock", &path),
                Err(TryLockError::WouldBlock) => {}
            }
            // The lock of a store that was deleted meanwhile keeps nobody out.
            if wait(&handle.file, deadline).doing("lock", &path)? && !handle.is_deleted()? {
                return Ok(Self(handle));
            }
            if Instant::now() >= deadline {
                return Err(Error::Locked(path));
            }
        }
    }

    pub(crate) fn hint(&self) -> Result<Option<Hint>> {
        Hint::read(&self.0)
    }

    pub(crate) fn leave(&self, hint: Hint) -> Result<()> {
        self.0.overwrite(format!("{:020} {:020}\n", hint.live, hint.signed_at).as_bytes(), 0)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread is starting shares the file.
        let _ = self.0.file.unlock();
    }
}

/// Returns whether the lock was taken in time. The system call cannot time out, so a thread makes it.
fn wait(file: &File, deadline: Instant) -> io::Result<bool> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() || WAITING_THREADS.load(Ordering::Relaxed) >= MAX_WAITING_THREADS {
        thread::sleep(left.min(Duration::from_millis(2)));
        return Ok(false);
    }
    // The copy shares the lock with `file`. If we give up, closing both releases it.
    let copy = file.try_clone()?;
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::Builder::new().stack_size(64 << 10).spawn(move || {
        WAITING_THREADS.fetch_add(1, Ordering::Relaxed);
        let locked = copy.lock();
        drop(copy);
        WAITING_THREADS.fetch_sub(1, Ordering::Relaxed);
        let _ = sender.send(locked);
    })?;
    match receiver.recv_timeout(left) {
        Ok(Err(error)) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        outcome => Ok(matches!(outcome, Ok(Ok(())))),
    }
}

/// What spares a writer from listing the store. It may be absent or stale; the tail decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hint {
    /// The first `seq` of the newest segment.
    pub(crate) live: u64,
    /// When a checkpoint was last due, in seconds since the epoch.
    pub(crate) signed_at: i64,
}

impl Hint {
    pub(crate) fn read(lock_file: &Handle) -> Result<Option<Self>> {
        let mut bytes = [0; 41];
        let size = lock_file.read_some(&mut bytes, 0)?;
        Ok(Self::parse(&bytes[..size]))
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (live, signed_at) = str::from_utf8(bytes).ok()?.split_once(' ')?;
        Some(Self { live: live.parse().ok()?, signed_at: signed_at.parse().ok()? })
    }
}
