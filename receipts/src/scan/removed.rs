//! Which bodies are gone on purpose.
//!
//! The receipts that say so come after those that they excuse. So the chain is searched for them
//! ahead of the scan, but only once a body turns out to be absent.

use std::sync::{Arc, Mutex, PoisonError};

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

use super::Body;
use crate::error::Result;
use crate::receipt::{Kind, Receipt};
use crate::store::Store;
use crate::{layout, parse};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Removed {
    /// Inclusive ranges of `seq`, in order and apart.
    pub(crate) erased: Vec<(u64, u64)>,
    /// The bodies of earlier receipts have expired.
    pub(crate) first_body: u64,
}

impl Removed {
    pub(crate) fn of(store: &Store) -> Result<Self> {
        let mut removed = Self::default();
        removed.read(store, 0)?;
        Ok(removed)
    }

    /// What these chain lines say. A line whose hash is wrong says nothing.
    pub(crate) fn of_lines(lines: &[String]) -> Self {
        let mut removed = Self::default();
        let receipts = lines.iter().filter_map(|line| parse::receipt(line.as_bytes()).ok());
        receipts.for_each(|receipt| removed.add(&receipt));
        removed.merge_ranges();
        removed
    }

    /// The chain lines that erased or expired bodies, in the segments from `from` on.
    pub(crate) fn lines_in(store: &Store, from: u64) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        each_removal(store, from, |line, _| lines.push(String::from_utf8_lossy(line).into()))?;
        Ok(lines)
    }

    pub(crate) fn excuse(&self, seq: u64) -> Option<Body<'static>> {
        let next = self.erased.partition_point(|&(_, last)| last < seq);
        if self.erased.get(next).is_some_and(|&(first, _)| first <= seq) {
            return Some(Body::Erased);
        }
        (seq < self.first_body).then_some(Body::Expired)
    }

    /// Takes in the segments from `from` on, and returns the last.
    fn read(&mut self, store: &Store, from: u64) -> Result<u64> {
        let last = each_removal(store, from, |_, receipt| self.add(receipt))?;
        self.merge_ranges();
        Ok(last)
    }

    fn merge_ranges(&mut self) {
        self.erased.sort_unstable();
        self.erased.dedup_by(|next, kept| {
            let overlaps = next.0 <= kept.1;
            kept.1 = if overlaps { kept.1.max(next.1) } else { kept.1 };
            overlaps
        });
    }

    /// A receipt can excuse only what came before it.
    fn add(&mut self, receipt: &Receipt<'_>) {
        let details = receipt.details();
        match (receipt.kind, details.bodies_kept_from()) {
            (Kind::Erasure, _) => {
                let ranges = details.erased.iter();
                self.erased.extend(ranges.filter(|(a, b)| a <= b && *b < receipt.seq));
            }
            (Kind::Prune, Some(first)) if first <= receipt.seq => {
                self.first_body = self.first_body.max(first);
            }
            _ => {}
        }
    }
}

/// Visits the removals in the segments from `from` on, and returns the last segment.
fn each_removal(
    store: &Store,
    from: u64,
    mut visit: impl FnMut(&[u8], &Receipt<'_>),
) -> Result<u64> {
    let fields = [br#""erased":"#, &br#""first_"#[..]].map(Finder::new);
    let mut last = from;
    for first in store.segments()?.into_iter().filter(|first| *first >= from) {
        let mut lines = store.lines(&layout::chain(first))?;
        while let Some(line) = lines.next_line()? {
            if fields.iter().any(|field| field.find(line).is_some())
                && let Ok(receipt) = parse::receipt(line)
            {
                visit(line, &receipt);
            }
        }
        last = first;
    }
    Ok(last)
}

/// One store's [`Removed`], shared by the threads of a scan.
pub(super) struct Removals<'a> {
    store: &'a Store,
    /// The removals found so far, and the segment from which the search would go on.
    known: Mutex<(Arc<Removed>, Option<u64>)>,
}

impl<'a> Removals<'a> {
    /// With a signed bundle's `listed` removals, one that was added to its chain excuses nothing.
    pub(super) fn new(store: &'a Store, listed: Option<Removed>) -> Self {
        let from = listed.is_none().then_some(0);
        let listed = listed.or_else(|| Some(Removed::of_lines(&store.excerpt()?.outside)));
        Self { store, known: Mutex::new((Arc::new(listed.unwrap_or_default()), from)) }
    }

    /// Leaves out the segments before `first`, which can excuse nothing in it or after it.
    pub(super) fn search_from(&mut self, first: u64) {
        let (_, from) = self.known.get_mut().unwrap_or_else(PoisonError::into_inner);
        *from = from.map(|_| first);
    }

    /// What is known. If that does not excuse `seq`, the log is searched again: it may be live.
    pub(super) fn covering(&self, seq: u64) -> Result<Arc<Removed>> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let (removed, from) = &mut *known;
        if let Some(from) = from.as_mut().filter(|_| removed.excuse(seq).is_none()) {
            *from = Arc::make_mut(removed).read(self.store, *from)?;
        }
        Ok(removed.clone())
    }
}
