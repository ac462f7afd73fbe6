//! Shipping bodies, and erasing them where they were shipped.
//!
//! Erasures are carried out before any later body goes up. So only the receipts after the last
//! shipped body need to be searched for them.

use std::ops::{ControlFlow, Range, RangeInclusive};

use anyhow::{Context, Result};
use tallygate_view::files::read_if_there;

use super::Shipment;
use super::machine::Machine;
use crate::bucket::lines::{bodies_where, pack, unpack};
use crate::bucket::names::{self, BODIES_SUFFIX, Piece};
use crate::bucket::{Address, Bucket};

/// The bodies that the log says are erased or expired.
#[derive(Default)]
struct Gone(Vec<RangeInclusive<u64>>);

impl Gone {
    fn since(machine: &Machine, seq: u64) -> Result<Self> {
        let mut gone = Vec::new();
        machine.log.read_from(seq, |receipt, _| {
            let details = receipt.details();
            gone.extend(details.erased.iter().map(|&(first, last)| first..=last));
            let kept_from = details.bodies_kept_from();
            gone.extend(kept_from.and_then(|first| first.checked_sub(1)).map(|last| 0..=last));
            ControlFlow::Continue(())
        })?;
        Ok(Self(gone))
    }

    fn holds(&self, seq: u64) -> bool {
        self.0.iter().any(|range| range.contains(&seq))
    }
}

impl Shipment {
    /// Carries out new erasures in `bucket`, then uploads the bodies of `segments` that it lacks.
    pub(super) fn bodies(
        &mut self,
        machine: &Machine,
        log: &str,
        segments: &[Range<u64>],
        bucket: &Bucket,
    ) -> Result<()> {
        let folder = names::of_log(names::BODIES, log);
        // No erasure would find the bodies in an upload that was cut off.
        bucket.remove_unfinished(&folder)?;
        let held = Piece::among(&bucket.objects(&folder)?, BODIES_SUFFIX);
        let gone = Gone::since(machine, names::end_of(&held))?;
        for piece in held.iter().filter(|piece| gone.0.iter().any(|range| piece.meets(range))) {
            self.erase(bucket, &piece.object.path, &gone)?;
        }
        for segment in segments {
            let gaps = names::gaps(&held, segment.start, segment.end);
            if gaps.is_empty() {
                continue;
            }
            // Expired bodies go up as an empty piece, so that readers look for the reason.
            let expired = || gone.holds(segment.end - 1).then(Vec::new);
            let bytes = read_if_there(&machine.log.bodies_file(segment.start))?;
            let Some(bytes) = bytes.or_else(expired) else { continue };
            for gap in gaps {
                let lines = bodies_where(&bytes, |seq| gap.contains(&seq) && !gone.holds(seq));
                let name = format!("{folder}/{}", Piece::name(&gap, BODIES_SUFFIX));
                self.upload(bucket, &name, pack(&lines)?)?;
            }
        }
        Ok(())
    }

    /// Carries new erasures to the places that get no bodies in this run. One that cannot be
    /// reached does not keep them from the others.
    pub(super) fn erasures_only(
        &mut self,
        machine: &Machine,
        log: &str,
        places: &[&String],
    ) -> Result<()> {
        let erase_at = |place: &&String| {
            let bucket = Address::parse(place).and_then(Bucket::open);
            bucket.and_then(|bucket| self.bodies(machine, log, &[], &bucket)).with_context(|| {
                format!(
                    "erasures cannot reach {place} (if it is retired, run `tallygate forget-bucket`)"
                )
            })
        };
        let results: Vec<Result<()>> = places.iter().map(erase_at).collect();
        results.into_iter().collect()
    }

    /// An emptied piece stays, so that an older copy of the store cannot bring its bodies back.
    fn erase(&mut self, bucket: &Bucket, name: &str, gone: &Gone) -> Result<()> {
        let before = unpack(&bucket.get(name)?);
        let kept = bodies_where(before.as_deref().unwrap_or_default(), |seq| !gone.holds(seq));
        if before.as_ref() != Some(&kept) {
            let lines = |bytes: &[u8]| memchr::memchr_iter(b'\n', bytes).count() as u64;
            self.bodies_erased += lines(&before.unwrap_or_default()) - lines(&kept);
            bucket.replace(name, pack(&kept)?)?;
        }
        Ok(())
    }
}
