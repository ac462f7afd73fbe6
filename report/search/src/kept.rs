//! The newest matches, or a sample of them, in order. Past a few megabytes their text waits in a
//! file that has no name.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use tallygate_core::Time;
use tallygate_receipts::Body;
use tallygate_view::attempts::Outcome;

use crate::reader::{Match, Segment};
use crate::sample::Lowest;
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
    /// Why it has no body.
    pub(crate) lack: Option<Body<'static>>,
    pub(crate) segment: Arc<Segment>,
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
    /// The places of a sample's entries.
    drawn: Lowest<Place>,
    bytes_held: usize,
    /// The file, and its length.
    overflow: Option<(File, u64)>,
}

impl Kept {
    pub(crate) fn at_most(limit: usize) -> Self {
        Self {
            entries: BTreeMap::new(),
            limit,
            drawn: Lowest::default(),
            bytes_held: 0,
            overflow: None,
        }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// Keeps a receipt, unless enough newer or lower-ranking ones are kept. Says whether it did.
    pub(crate) fn offer(
        &mut self,
        place: Place,
        found: Match,
        segment: &Arc<Segment>,
    ) -> io::Result<bool> {
        if let Some(rank) = found.rank {
            if !self.drawn.admits(rank, self.limit) {
                return Ok(false);
            }
            self.drawn.insert(rank, place, self.limit).into_iter().for_each(|it| self.remove(it));
        } else if self.entries.len() >= self.limit {
            match self.entries.keys().next().copied() {
                Some(oldest) if oldest < place => self.remove(oldest),
                _ => return Ok(false),
            }
        }
        let (text, lack, segment) = (self.store(found.bytes)?, found.lack, segment.clone());
        self.entries
            .insert(place, Entry { text, lack, segment, outcome: None, answers: Vec::new() });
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
        let mut kept = Kept::at_most(3);
        let store = tallygate_receipts::Log::at("receipts").store();
        let segment = Arc::new(Segment { store, is_imported: false });
        let text = |seq: u64| vec![seq as u8; BYTES_IN_MEMORY / 2];
        for seq in [4, 1, 5, 2, 3, 0] {
            let found = Match { bytes: text(seq), ..Match::default() };
            kept.offer(Place { time: Time::MIN_UTC, log: 0, seq }, found, &segment).unwrap();
        }
        assert!(kept.overflow.is_some());
        assert!(kept.entries.values().map(|it| kept.bytes(it).unwrap()).eq([3, 4, 5].map(text)));
    }
}
