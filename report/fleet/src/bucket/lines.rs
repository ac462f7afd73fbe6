//! Cutting the lines of a segment into pieces, byte for byte, whatever state they are in.

use std::io::Read;
use std::ops::{Range, RangeInclusive};

use anyhow::Result;
use tallygate_receipts::{Receipt, body_seq};

/// No piece that a gate wrote unpacks to more, so a larger one is not unpacked further.
const LARGEST_PIECE: u64 = 1 << 30;

pub(crate) fn pack(lines: &[u8]) -> Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
    compressor.include_checksum(true)?;
    Ok(compressor.compress(lines)?)
}

/// None if the object is not what [`pack`] makes.
pub(crate) fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    let mut lines = Vec::new();
    let mut decoder = zstd::Decoder::with_buffer(packed).ok()?.take(LARGEST_PIECE);
    decoder.read_to_end(&mut lines).ok().filter(|_| decoder.limit() > 0).map(|_| lines)
}

/// Each line with its LF, if it has one.
pub(crate) fn lines(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1);
        bytes.split_off(..length).filter(|line| !line.is_empty())
    })
}

/// Chain lines, found by `seq`. A line that is damaged or out of place goes with the next sound one.
pub(crate) struct Chain<'a> {
    bytes: &'a [u8],
    /// Each sound line's `seq`, ascending, and where it ends.
    ends: Vec<(u64, usize)>,
}

impl<'a> Chain<'a> {
    /// `expected` is the part of the log that `bytes` should hold.
    pub(crate) fn new(bytes: &'a [u8], mut expected: Range<u64>) -> Self {
        let (mut ends, mut end) = (Vec::new(), 0);
        for line in lines(bytes) {
            end += line.len();
            if let Some(receipt) = Receipt::parse(line).filter(|r| expected.contains(&r.seq)) {
                expected.start = receipt.seq + 1;
                ends.push((receipt.seq, end));
            }
        }
        Self { bytes, ends }
    }

    /// The last sound line in `range`.
    pub(crate) fn last_in(&self, range: &RangeInclusive<u64>) -> Option<u64> {
        self.ends.iter().rev().map(|&(seq, _)| seq).find(|seq| range.contains(seq))
    }

    pub(crate) fn slice(&self, range: &RangeInclusive<u64>) -> &'a [u8] {
        let start = self.start_of(*range.start());
        &self.bytes[start..self.start_of(range.end() + 1).max(start)]
    }

    /// Everything from `seq` on, and whatever follows the last sound line.
    pub(crate) fn from(&self, seq: u64) -> &'a [u8] {
        &self.bytes[self.start_of(seq)..]
    }

    /// The first `seq` at which both have a sound line, but not the same one.
    pub(crate) fn first_difference(&self, other: &Chain<'_>) -> Option<u64> {
        let differs = |&seq: &u64| self.line(seq).zip(other.line(seq)).is_some_and(|(a, b)| a != b);
        self.ends.iter().map(|&(seq, _)| seq).find(differs)
    }

    fn line(&self, seq: u64) -> Option<&'a [u8]> {
        lines(self.slice(&(seq..=seq))).last()
    }

    fn start_of(&self, seq: u64) -> usize {
        let before = self.ends.partition_point(|&(other, _)| other < seq);
        before.checked_sub(1).map_or(0, |at| self.ends[at].1)
    }
}

/// The whole body lines whose `seq` is wanted.
pub(crate) fn bodies_where(bytes: &[u8], wanted: impl Fn(u64) -> bool) -> Vec<u8> {
    let whole = lines(bytes).filter(|line| line.ends_with(b"\n"));
    whole.filter(|line| body_seq(line).is_some_and(&wanted)).collect::<Vec<_>>().concat()
}
