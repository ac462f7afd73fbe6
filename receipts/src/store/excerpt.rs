//! A period cut out of a log, as a fleet's bundle holds it.

use std::cmp::Ordering;
use std::ops::Range;

use tallygate_core::Time;

use crate::key::PublicKey;
use crate::receipt::Receipt;

/// What a store says of itself. A scan holds it to that.
#[derive(Clone, Debug)]
pub struct Excerpt {
    pub period: Range<Time>,
    /// The receipts that the store holds.
    pub held: Range<u64>,
    /// The hash of the last of those.
    pub hash: Option<String>,
    /// The period's own receipts. The others only prove that none of these is missing.
    pub own: Range<u64>,
    pub without_bodies: Vec<Range<u64>>,
    /// Chain lines from before and after those that it holds.
    pub outside: Vec<String>,
    /// The key that came with it, for a scan that is given none.
    pub key: Option<PublicKey>,
}

impl Excerpt {
    pub fn outside(&self) -> impl Iterator<Item = Receipt<'_>> {
        self.outside.iter().filter_map(|line| Receipt::parse(line.as_bytes()))
    }

    pub(crate) fn omits_body(&self, seq: u64) -> bool {
        self.without_bodies.iter().any(|range| range.contains(&seq))
    }

    /// Whether the receipt shows that the period starts earlier or ends later than `own` says.
    pub(crate) fn is_belied_by(&self, receipt: &Receipt<'_>) -> bool {
        let (seq, at) = (receipt.seq, receipt.at);
        match ((seq + 1).cmp(&self.own.start), seq.cmp(&self.own.end)) {
            (Ordering::Equal, _) => at >= self.period.start,
            (_, Ordering::Equal) => at < self.period.end,
            _ => !self.own.contains(&seq) && self.period.contains(&at),
        }
    }
}
