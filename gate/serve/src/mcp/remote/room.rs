//! The bounds on what is under way at one time.

use std::sync::atomic::{AtomicUsize, Ordering};

use rustix::process::{Resource, getrlimit};

use crate::mcp::message::MAX_MESSAGE_BYTES;

const MAX_REQUESTS: u64 = 256;
const MAX_HELD_BYTES: usize = 256 << 20;

static HELD_BYTES: AtomicUsize = AtomicUsize::new(0);

/// How many requests may be open. Each takes up to three sockets, and the log must still open.
pub(super) fn places() -> usize {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    MAX_REQUESTS.min(files / 5) as usize
}

/// The memory that one message holds.
#[derive(Default)]
pub(super) struct Share(usize);

#[derive(Clone, Copy)]
pub(super) enum NoRoom {
    TooLarge,
    Busy,
}

impl Share {
    pub(super) fn resize(&mut self, bytes: usize) -> Result<(), NoRoom> {
        if bytes > MAX_MESSAGE_BYTES {
            return Err(NoRoom::TooLarge);
        }
        let resized = |held| Some(held - self.0 + bytes).filter(|held| *held <= MAX_HELD_BYTES);
        HELD_BYTES
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, resized)
            .or(Err(NoRoom::Busy))?;
        self.0 = bytes;
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        HELD_BYTES.fetch_sub(self.0, Ordering::SeqCst);
    }
}

impl NoRoom {
    pub(super) fn cause(self) -> String {
        match self {
            Self::TooLarge => format!("a message is over {} MiB", MAX_MESSAGE_BYTES >> 20),
            Self::Busy => format!("over {} MiB of messages are under way", MAX_HELD_BYTES >> 20),
        }
    }
}
