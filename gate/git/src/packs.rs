//! Objects in packs, as gitformat-pack describes them.

use std::cmp::Ordering;
use std::fs::{self, File};
use std::io::{Seek, SeekFrom};
use std::path::{Path, PathBuf};

use crate::files::{self, Allowance, bytes_at, take, take_offset};
use crate::objects::{Kind, MAX_OBJECT, inflate};
use crate::{Id, sure};

/// Git itself repacks at 50 packs, and makes chains of up to 50 deltas.
const MAX_PACKS: usize = 256;
const MAX_DELTAS: usize = 256;

pub(crate) fn indexes(objects: &Path) -> Option<Vec<PathBuf>> {
    let paths = fs::read_dir(objects.join("pack")).ok()?.flatten().map(|entry| entry.path());
    let indexes = paths.filter(|path| path.extension().is_some_and(|ending| ending == "idx"));
    Some(indexes.take(MAX_PACKS).collect())
}

/// The object, if the pack that has this index holds it.
pub(crate) fn read(index_path: &Path, id: &Id, allowance: &Allowance) -> Option<(Kind, Vec<u8>)> {
    let (index, _) = files::open(index_path)?;
    let mut offset = offset_of(&index, id)?;
    let (mut pack, _) = files::open(&index_path.with_extension("pack"))?;
    let (mut deltas, mut room) = (Vec::new(), MAX_OBJECT);
    let (kind, base) = loop {
        // A pack ends in a checksum, so even its last object has this much after its start.
        let header = bytes_at::<28>(&pack, offset)?;
        let mut rest = header.as_slice();
        let [first] = take(&mut rest)?;
        let high = if first < 0x80 { 0 } else { take_size(&mut rest)? };
        let size = high.checked_mul(16)? | u64::from(first & 15);
        let stored = match first >> 4 & 7 {
            1 => Stored::Whole(Kind::Commit),
            2 => Stored::Whole(Kind::Tree),
            3 => Stored::Whole(Kind::Blob),
            6 => Stored::DeltaOn(offset.checked_sub(take_offset(&mut rest)?)?),
            7 => Stored::DeltaOn(offset_of(&index, &take(&mut rest)?)?),
            _ => return None,
        };
        room = room.checked_sub(size)?;
        pack.seek(SeekFrom::Start(offset + (header.len() - rest.len()) as u64)).ok()?;
        let bytes = inflate(&pack, size, allowance).filter(|bytes| bytes.len() as u64 == size)?;
        match stored {
            Stored::Whole(kind) => break (kind, bytes),
            Stored::DeltaOn(base) => offset = base,
        }
        sure(deltas.len() < MAX_DELTAS)?;
        deltas.push(bytes);
    };
    let object = deltas.iter().rev().try_fold(base, |base, delta| {
        patched(&base, delta).filter(|bytes| allowance.spend(bytes.len() as u64).is_some())
    })?;
    Some((kind, object))
}

enum Stored {
    Whole(Kind),
    /// With the offset of its base.
    DeltaOn(u64),
}

/// Looks an object up in a pack's index of version 2.
fn offset_of(index: &File, id: &Id) -> Option<u64> {
    const COUNTS_AT: u64 = 8;
    const IDS_AT: u64 = COUNTS_AT + 4 * 256;
    const IS_LARGE: u64 = 1 << 31;
    let number_at = |offset| bytes_at(index, offset).map(u32::from_be_bytes).map(u64::from);
    let count_up_to = |byte: u8| number_at(COUNTS_AT + 4 * u64::from(byte));
    sure(bytes_at(index, 0)? == *b"\xfftOc\0\0\0\x02")?;
    let (mut low, mut high) =
        (id[0].checked_sub(1).map_or(Some(0), count_up_to)?, count_up_to(id[0])?);
    let position = loop {
        sure(low < high)?;
        let middle = low.midpoint(high);
        match bytes_at(index, IDS_AT + 20 * middle)?.cmp(id) {
            Ordering::Less => low = middle + 1,
            Ordering::Greater => high = middle,
            Ordering::Equal => break middle,
        }
    };
    // The ids are followed by their checksums, their offsets, and the offsets that need more bits.
    let count = count_up_to(u8::MAX)?;
    let offset = number_at(IDS_AT + 24 * count + 4 * position)?;
    match offset.checked_sub(IS_LARGE) {
        Some(large) => bytes_at(index, IDS_AT + 28 * count + 8 * large).map(u64::from_be_bytes),
        None => Some(offset),
    }
}

/// Takes a number in the size encoding: seven bits to a byte, the lowest first.
fn take_size(bytes: &mut &[u8]) -> Option<u64> {
    let mut size = 0;
    for shift in (0..56).step_by(7) {
        let [byte] = take(bytes)?;
        size |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(size);
        }
    }
    None
}

fn patched(base: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    sure(take_size(&mut delta)? == base.len() as u64)?;
    let size = take_size(&mut delta).filter(|size| *size <= MAX_OBJECT)? as usize;
    let mut result = Vec::with_capacity(size);
    while let Some([order]) = take(&mut delta) {
        let piece = if order < 0x80 {
            delta.split_off(..usize::from(order)).filter(|piece| !piece.is_empty())?
        } else {
            // Each of the lower bits says whether one byte of the start or the length follows.
            let mut fields = [0; 8];
            for bit in (0..7).filter(|bit| order >> bit & 1 == 1) {
                [fields[bit]] = take(&mut delta)?;
            }
            let fields = u64::from_le_bytes(fields);
            let (start, length) = (fields as u32 as usize, (fields >> 32) as usize);
            base.get(start..)?.get(..if length == 0 { 1 << 16 } else { length })?
        };
        sure(result.len() + piece.len() <= size)?;
        result.extend_from_slice(piece);
    }
    (result.len() == size).then_some(result)
}
