//! The newest matches, in order. Past a few megabytes their text waits in a file that has no name.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use tallygate_core::Time;
use tallygate_view::attempts::Outcome;

use crate::sequels::Answer;

const BYTES_IN_MEMORY: usize = 16 << 20;

/// Where a receipt stands among the matches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) time: Time,
    /// The number of its log, in the order of reading.
    pub(crate) log: u32,
    pub(crate) seq: u64,
}

pub(crate) struct Entry {
    text: Text,
    pub(crate) outcome: Option<Outcome>,
    pub(crate) answers: Vec<Answer>,
}

enum Text {
    Held(Box<[u8]>),
    Filed { start: u64, length: usize },
}

pub(crate) struct Kept {
    pub(crate) entries: BTreeMap<Place, Entry>,
    limit: usize,
    bytes_held: usize,
    /// The file, and its length.
    overflow: Option<(File, u64)>,
}

impl Kept {
    pub(crate) fn newest(limit: usize) -> Self {
        Self { entries: BTreeMap::new(), limit, bytes_held: 0, overflow: None }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// Keeps a receipt, unless enough newer ones are kept already. Says whether it did.
    pub(crate) fn offer(&mut self, place: Place, bytes: Vec<u8>) -> io::Result<bool> {
        if self.entries.len() >= self.limit {
            match self.entries.keys().next().copied() {
                Some(oldest) if oldest < place => self.remove(oldest),
                _ => return Ok(false),
            }
        }
        let text = self.store(bytes)?;
        self.entries.insert(place, Entry { text, outcome: None, answers: Vec::new() });
        Ok(true)
    }

    pub(crate) fn remove(&mut self, place: Place) {
        if let Some(Entry { text: Text::Held(bytes), .. }) = self.entries.remove(&place) {
            self.bytes_held -= bytes.len();
        }
    }

    pub(crate) fn at(&mut self, place: Option<Place>) -> Option<&mut Entry> {
        self.entries.get_mut(&place?)
    }

    fn store(&mut self, bytes: Vec<u8>) -> io::Result<Text> {
        if self.bytes_held + bytes.len() <= BYTES_IN_MEMORY {
            self.bytes_held += bytes.len();
            return Ok(Text::Held(bytes.into()));
        }
        let (file, end) = match &mut self.overflow {
            Some(overflow) => overflow,
            none => none.insert((tempfile::tempfile()?, 0)),
        };
        file.write_all_at(&bytes, *end)?;
        let start = std::mem::replace(end, *end + bytes.len() as u64);
        Ok(Text::Filed { start, length: bytes.len() })
    }

    pub(crate) fn bytes(&self, entry: &Entry) -> io::Result<Vec<u8>> {
        match (&entry.text, &self.overflow) {
            (Text::Held(bytes), _) => Ok(bytes.to_vec()),
            (&Text::Filed { start, length }, Some((file, _))) => {
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, start).map(|()| bytes)
            }
            (Text::Filed { .. }, None) => Err(io::ErrorKind::NotFound.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_are_kept_whole_whether_or_not_they_fit_in_memory() {
        let mut kept = Kept::newest(3);
        let text = |seq: u64| vec![seq as u8; BYTES_IN_MEMORY / 2];
        for seq in [4, 1, 5, 2, 3, 0] {
            kept.offer(Place { time: Time::MIN_UTC, log: 0, seq }, text(seq)).unwrap();
        }
        assert!(kept.overflow.is_some());
        assert!(kept.entries.values().map(|it| kept.bytes(it).unwrap()).eq([3, 4, 5].map(text)));
    }
}
