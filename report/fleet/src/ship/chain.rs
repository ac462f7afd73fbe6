//! Shipping chain lines. Damage is shipped as it is, since it is evidence too.

use std::ops::{Range, RangeInclusive};

use anyhow::Result;
use tallygate_view::files::read_if_there;

use super::Shipment;
use super::machine::Machine;
use crate::bucket::lines::{Chain, pack, unpack};
use crate::bucket::names::{self, FORKS, INDEX, LEFTOVER_SUFFIX, Piece, RECEIPTS_SUFFIX};
use crate::bucket::{Bucket, index};

impl Shipment {
    /// Uploads the lines that `held` lacks. Gives the `seq` of a fork, if it meets one.
    pub(super) fn chain(
        &mut self,
        machine: &Machine,
        segments: &[Range<u64>],
        bucket: &Bucket,
        folder: &str,
        held: &[Piece],
    ) -> Result<Option<u64>> {
        let end = segments.last().map_or(0, |segment| segment.end);
        let mut fork = self.fork(machine, segments, bucket, folder, held)?;
        self.finish_index(bucket, folder, held)?;
        for segment in segments {
            let gaps = names::gaps(held, segment.start, segment.end);
            let next_is_new =
                segment.end < end && !names::gaps(held, segment.end, segment.end + 1).is_empty();
            if gaps.is_empty() && !next_is_new {
                continue;
            }
            let Some(bytes) = read_if_there(&machine.log.chain_file(segment.start))? else {
                continue;
            };
            let chain = Chain::new(&bytes, segment.clone());
            for gap in gaps {
                let Some(last) = chain.last_in(&gap) else { continue };
                let range = *gap.start()..=last;
                let lines = chain.slice(&range);
                if self.upload(bucket, &piece_name(folder, &range), pack(lines)?)? {
                    self.receipts += last + 1 - range.start();
                    self.index(bucket, folder, &range, lines)?;
                } else {
                    fork = fork.or(self.compare(&chain, bucket, folder, range)?);
                }
            }
            let leftover = chain.from(segment.end);
            if next_is_new && !leftover.is_empty() {
                let name = format!("{folder}/{:020}{LEFTOVER_SUFFIX}", segment.end);
                self.upload(bucket, &name, pack(leftover)?)?;
            }
        }
        Ok(fork)
    }

    fn index(
        &mut self,
        bucket: &Bucket,
        folder: &str,
        range: &RangeInclusive<u64>,
        lines: &[u8],
    ) -> Result<()> {
        let Some(entry) = index::entry_name(range, lines) else { return Ok(()) };
        self.upload(bucket, &format!("{folder}/{INDEX}/{entry}"), Vec::new()).map(drop)
    }

    /// Adds the entries that a run which was cut off has left out, while they are still in time.
    fn finish_index(&mut self, bucket: &Bucket, folder: &str, held: &[Piece]) -> Result<()> {
        let mut recent = Vec::from_iter(held.iter().filter(|piece| index::is_still_open(piece)));
        if !recent.is_empty() {
            let entries = index::entries(&bucket.objects(&format!("{folder}/{INDEX}"))?);
            recent.retain(|piece| !entries.contains_key(&(piece.first, piece.last)));
        }
        for piece in recent {
            let lines =
                bucket.get_if_present(&piece.object.path)?.and_then(|packed| unpack(&packed));
            self.index(bucket, folder, &(piece.first..=piece.last), &lines.unwrap_or_default())?;
        }
        Ok(())
    }

    /// Where the store parts from `held`, if it does. The bucket then gets the store's lines too.
    fn fork(
        &mut self,
        machine: &Machine,
        segments: &[Range<u64>],
        bucket: &Bucket,
        folder: &str,
        held: &[Piece],
    ) -> Result<Option<u64>> {
        let mut fork = None;
        for segment in segments.iter().rev() {
            let range = segment.start..=segment.end - 1;
            let mut pieces = held.iter().rev().filter(|piece| piece.meets(&range)).peekable();
            if pieces.peek().is_none() {
                continue;
            }
            let Some(bytes) = read_if_there(&machine.log.chain_file(segment.start))? else {
                continue;
            };
            let chain = Chain::new(&bytes, segment.clone());
            for piece in pieces {
                // A line's hash covers all before it, so the first piece that agrees ends the search.
                match self.compare(&chain, bucket, folder, piece.first..=piece.last)? {
                    None => return Ok(fork),
                    earlier => fork = earlier,
                }
            }
        }
        Ok(fork)
    }

    /// Compares a piece in the bucket with the store. If they differ, the bucket gets both.
    fn compare(
        &mut self,
        ours: &Chain<'_>,
        bucket: &Bucket,
        folder: &str,
        range: RangeInclusive<u64>,
    ) -> Result<Option<u64>> {
        let theirs = bucket.get_if_present(&piece_name(folder, &range))?;
        let theirs = theirs.and_then(|packed| unpack(&packed)).unwrap_or_default();
        let theirs = Chain::new(&theirs, *range.start()..range.end() + 1);
        let Some(seq) = theirs.first_difference(ours) else { return Ok(None) };
        let lines = ours.slice(&(seq..=*range.end()));
        let hash = blake3::hash(lines).to_hex();
        let name = format!("{folder}/{FORKS}/{seq:020}-{}.jsonl.zst", &hash[..16]);
        self.upload(bucket, &name, pack(lines)?)?;
        Ok(Some(seq))
    }
}

fn piece_name(folder: &str, range: &RangeInclusive<u64>) -> String {
    format!("{folder}/{}", Piece::name(range, RECEIPTS_SUFFIX))
}
