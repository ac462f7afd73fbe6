//! Where replayed sessions are kept. One can be resumed with its totals at any time, so those that
//! are not in use leave memory for a temporary file, and only their places there are kept.

use std::collections::hash_map::Entry;
use std::fs::File;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::event::Short;
use super::sessions::ReplayedSession;

const CANNOT_SPILL: &str = "cannot keep sessions in the temporary folder";
/// A service is seldom told that a session has ended.
const MOST_IN_MEMORY: usize = 50_000;

#[derive(Default)]
pub(super) struct Shelf {
    in_use: HashMap<Short, Box<ReplayedSession>>,
    put_away: PutAway,
}

impl Shelf {
    /// The session, which is new if it was never met.
    pub(super) fn get(&mut self, key: Short) -> Result<&mut ReplayedSession> {
        Ok(match self.in_use.entry(key) {
            Entry::Occupied(in_use) => in_use.into_mut(),
            Entry::Vacant(slot) => {
                slot.insert(self.put_away.take(key).context(CANNOT_SPILL)?.unwrap_or_default())
            }
        })
    }

    /// Brings a session that was put away back into memory.
    pub(super) fn load(&mut self, key: Short) -> Result<()> {
        if self.put_away.places.contains_key(&key) { self.get(key).map(drop) } else { Ok(()) }
    }

    pub(super) fn has_all_in_memory(&self) -> bool {
        self.put_away.places.is_empty()
    }

    pub(super) fn loaded(&self, key: Short) -> Option<&ReplayedSession> {
        self.in_use.get(&key).map(Box::as_ref)
    }

    pub(super) fn put_away(&mut self, key: Short) -> Result<()> {
        let Some(session) = self.in_use.remove(&key) else { return Ok(()) };
        self.put_away.put(key, &session).context(CANNOT_SPILL)
    }

    pub(super) fn make_room(&mut self) -> Result<()> {
        if self.in_use.len() > MOST_IN_MEMORY {
            for (key, session) in self.in_use.drain() {
                self.put_away.put(key, &session).context(CANNOT_SPILL)?;
            }
        }
        Ok(())
    }

    pub(super) fn forget(&mut self, key: Short) {
        self.in_use.remove(&key);
        self.put_away.places.remove(&key);
    }
}

#[derive(Default)]
struct PutAway {
    /// The file has no name, so it disappears when the process ends.
    file: Option<File>,
    length: u64,
    places: HashMap<Short, (u64, usize)>,
}

impl PutAway {
    fn put(&mut self, key: Short, session: &ReplayedSession) -> Result<()> {
        if self.places.is_empty() {
            self.length = 0;
        }
        let bytes = serde_json::to_vec(session)?;
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        self.file.insert(file).write_all_at(&bytes, self.length)?;
        self.places.insert(key, (self.length, bytes.len()));
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn take(&mut self, key: Short) -> Result<Option<Box<ReplayedSession>>> {
        let (Some((offset, length)), Some(file)) = (self.places.remove(&key), &self.file) else {
            return Ok(None);
        };
        let mut bytes = vec![0; length];
        file.read_exact_at(&mut bytes, offset)?;
        Ok(Some(serde_json::from_slice(&bytes)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_that_is_put_away_leaves_memory_and_comes_back_as_it_was() {
        let mut shelf = Shelf::default();
        for key in 0..100 {
            shelf.get(key).unwrap().shared_state = Some(key + 1);
            shelf.put_away(key).unwrap();
        }
        assert!(shelf.in_use.is_empty());
        assert_eq!(shelf.get(42).unwrap().shared_state, Some(43));
    }
}
