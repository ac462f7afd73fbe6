//! Reading what is new, twice. Every event says whether its log verifies, so the first pass only
//! verifies. The second hands on exactly the receipts that the first saw.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use blake3::Hasher;
use tallygate_analysis::{Integrity, Stores};
use tallygate_receipts::{Body, Head, Reader, Receipt, Step, Store, Verification};

use crate::event::{Event, Selection};

/// What the first pass found.
pub(crate) struct Survey {
    pub(crate) stores: Stores,
    pub(crate) integrity: Integrity,
    /// The head that the first new receipt of each log follows from.
    pub(crate) starts: BTreeMap<String, Head>,
    /// For each segment with new receipts: their number, and the digest of their hashes.
    segments: Vec<(usize, blake3::Hash)>,
}

/// Enough of a segment's new receipts to know them again.
#[derive(Default)]
struct Outline {
    start: Option<Head>,
    receipts: usize,
    hashes: Hasher,
}

/// A receipt, as the head that it makes and its event.
pub(crate) type Line = (Head, Option<Box<Event>>);

impl Survey {
    pub(crate) fn of(stores: Stores) -> Result<Self> {
        let (mut segments, mut starts) = (Vec::new(), BTreeMap::new());
        let integrity = stores.scan(&Outlining, |_, step| {
            if let Step::Segment(mut outline) = step
                && let Some(start) = outline.start.take()
            {
                starts.entry(start.log.clone()).or_insert(start);
                segments.push((outline.receipts, outline.hashes.finalize()));
            }
            Ok(())
        })?;
        Ok(Self { stores, integrity, starts, segments })
    }

    /// Gives `take` each new receipt in order, with the result for the store that holds it.
    pub(crate) fn read(
        &self,
        selection: Selection,
        mut take: impl FnMut(Line, &Verification) -> Result<()>,
    ) -> Result<()> {
        if self.segments.is_empty() {
            return Ok(());
        }
        let chains = self.integrity.chains().iter();
        let chains: BTreeMap<_, _> =
            chains.map(|chain| ((chain.store.clone(), chain.log.clone()), chain)).collect();
        let mut due = self.segments.iter().peekable();
        self.stores.scan(&selection, |store, step| {
            let Step::Segment(mut lines) = step else { return Ok(()) };
            // What has been written since the first pass is left for the next run.
            let Some(&(receipts, _)) = due.next_if(|due| starts_with(&lines, due)) else {
                return Ok(());
            };
            lines.truncate(receipts);
            lines.into_iter().try_for_each(|line| {
                // A line of another log was put here, and must not move that log's place.
                let chain = chains.get(&(store.name().to_owned(), Some(line.0.log.clone())));
                chain.map_or(Ok(()), |chain| take(line, chain))
            })
        })?;
        ensure!(due.next().is_none(), "receipts changed while they were read; run the feed again");
        Ok(())
    }
}

fn starts_with(lines: &[Line], (receipts, digest): &(usize, blake3::Hash)) -> bool {
    let mut hashes = Hasher::new();
    for (head, _) in lines.iter().take(*receipts) {
        hashes.update(head.hash.as_bytes());
    }
    hashes.finalize() == *digest
}

struct Outlining;

impl Reader for Outlining {
    type Segment = Outline;
    type Error = anyhow::Error;

    fn begin(&self, _: &Store) -> Outline {
        Outline::default()
    }

    fn visit(&self, outline: &mut Outline, receipt: &Receipt<'_>, _: Body<'_>) -> Result<()> {
        outline.start.get_or_insert_with(|| Head {
            log: receipt.log.to_string(),
            count: receipt.seq,
            hash: receipt.prev.to_string(),
        });
        outline.receipts += 1;
        outline.hashes.update(receipt.hash.as_bytes());
        Ok(())
    }
}

impl Reader for Selection {
    type Segment = Vec<Line>;
    type Error = anyhow::Error;

    fn begin(&self, _: &Store) -> Vec<Line> {
        Vec::new()
    }

    fn visit(&self, lines: &mut Vec<Line>, receipt: &Receipt<'_>, body: Body<'_>) -> Result<()> {
        lines.push((receipt.head(), self.event_of(receipt, body.bytes()).map(Box::new)));
        Ok(())
    }
}
