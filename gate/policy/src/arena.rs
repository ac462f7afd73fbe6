//! The flat store of a compiled policy. Records are decoded where they lie and only when they are
//! needed, so opening a cached policy costs the same however many rules it has.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Some hundred times what 500 rules offer.
const MAX_OFFERED: usize = 64 << 20;

/// Where a record starts. Positions have a fixed width, which decodes without a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct At(#[serde(with = "postcard::fixint::le")] u32);

impl At {
    pub(crate) fn offset(self) -> usize {
        self.0 as usize
    }
}

/// A list of records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Seq {
    #[serde(with = "postcard::fixint::le")]
    start: u32,
    #[serde(with = "postcard::fixint::le")]
    len: u32,
}

impl Seq {
    pub(crate) fn len(self) -> usize {
        self.len as usize
    }

    pub(crate) fn is_empty(self) -> bool {
        self.len == 0
    }
}

/// Equal records are stored once.
#[derive(Default)]
pub(crate) struct ArenaWriter {
    arena: Arena,
    written: HashMap<Vec<u8>, u32>,
    /// The bytes that have been offered, whether or not they were new.
    offered: usize,
}

impl ArenaWriter {
    pub(crate) fn add(&mut self, record: &impl Serialize) -> At {
        At(self.intern(postcard::to_stdvec(record).unwrap_or_default()))
    }

    pub(crate) fn seq(&mut self, records: &[At]) -> Seq {
        let start = self.intern(records.iter().flat_map(|at| at.0.to_le_bytes()).collect());
        Seq { start, len: records.len() as u32 }
    }

    pub(crate) fn so_far(&self) -> &Arena {
        &self.arena
    }

    /// Whether compiling has gone on for so long that it should be given up.
    pub(crate) fn is_full(&self) -> bool {
        self.offered > MAX_OFFERED
    }

    /// Ends with the record from which all others are reached.
    pub(crate) fn finish(mut self, root: &impl Serialize) -> Arena {
        let At(root) = self.add(root);
        self.arena.0.extend(root.to_le_bytes());
        self.arena
    }

    fn intern(&mut self, record: Vec<u8>) -> u32 {
        self.offered += record.len() + 16;
        *self.written.entry(record).or_insert_with_key(|record| {
            self.arena.0.extend(record);
            (self.arena.0.len() - record.len()) as u32
        })
    }
}

#[derive(Clone, Default)]
pub(crate) struct Arena(pub(crate) Vec<u8>);

/// A record does not decode.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Damaged;

/// Keeps the records of a list that every call goes through.
pub(crate) type DecodedList<T> = OnceLock<Result<Box<[T]>, Damaged>>;

impl Arena {
    pub(crate) fn root<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Damaged> {
        self.get(At(u32::from_le_bytes(*self.0.last_chunk().ok_or(Damaged)?)))
    }

    #[inline]
    pub(crate) fn get<'a, T: Deserialize<'a>>(&'a self, at: At) -> Result<T, Damaged> {
        postcard::from_bytes(self.0.get(at.0 as usize..).ok_or(Damaged)?).map_err(|_| Damaged)
    }

    /// The record, and how many bytes it takes.
    pub(crate) fn get_with_size<'a, T: Deserialize<'a>>(
        &'a self,
        at: At,
    ) -> Result<(T, usize), Damaged> {
        let bytes = self.0.get(at.offset()..).ok_or(Damaged)?;
        let (record, rest) = postcard::take_from_bytes(bytes).map_err(|_| Damaged)?;
        Ok((record, bytes.len() - rest.len()))
    }

    /// A position that lies outside the arena is given as one that does not decode.
    #[inline]
    pub(crate) fn positions(&self, seq: Seq) -> impl Iterator<Item = At> + Clone + '_ {
        (0..seq.len()).map(move |index| {
            let bytes = self.0.get(seq.start as usize + 4 * index..).and_then(<[u8]>::first_chunk);
            At(bytes.map_or(u32::MAX, |bytes| u32::from_le_bytes(*bytes)))
        })
    }

    pub(crate) fn list<'k, T: DeserializeOwned>(
        &self,
        seq: Seq,
        kept: &'k DecodedList<T>,
    ) -> Result<&'k [T], Damaged> {
        kept.get_or_init(|| self.each(seq).collect()).as_deref().map_err(|_| Damaged)
    }

    pub(crate) fn each<'a, T: Deserialize<'a>>(
        &'a self,
        seq: Seq,
    ) -> impl Iterator<Item = Result<T, Damaged>> {
        self.positions(seq).map(|at| self.get(at))
    }
}
