//! Erasing bodies. The chain keeps their hashes, which without the salts confirm no guess.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use serde::Serialize;
use serde_json::json;

use crate::draft::Draft;
use crate::error::Result;
use crate::log::Log;
use crate::receipt::{Details, Kind, Receipt};
use crate::scan::Removed;
use crate::upkeep::{Doomed, Upkeep};

/// This many ranges fit on one chain line, however large their numbers are.
const RANGES_PER_RECEIPT: usize = 200;

/// What an erasure did, or would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Erasure {
    /// The number of bodies that are erased.
    pub erased: u64,
    /// The `seq` of the first receipt that records it.
    pub receipt: Option<u64>,
}

/// The receipts picked so far.
struct Selection<F> {
    picks: F,
    removed: Removed,
    ranges: Vec<(u64, u64)>,
    count: u64,
    sessions: BTreeSet<String>,
    /// The segments in which a body is picked, and those in which one stays.
    touched: BTreeSet<u64>,
    spared: BTreeSet<u64>,
    next: u64,
}

impl Upkeep<'_> {
    /// Erases the body of each receipt that `picks`, and records that `by` did so. A `carry` holds
    /// no text, and is never erased.
    ///
    /// It also finishes an erasure that was interrupted. Calls go on meanwhile.
    pub fn erase(
        mut self,
        by: &str,
        picks: impl FnMut(&Receipt<'_>, Option<&[u8]>) -> bool,
    ) -> Result<Erasure> {
        let (log, now) = (self.log, self.now);
        let Some(live) = log.segments()?.pop() else { return Ok(Erasure::default()) };
        let upkeep = self.lock()?;
        let mut selection = log.select(picks)?;
        // A call whose receipt could not be written may have left its body.
        let has_strays = log.body_lines(live, &selection.removed)?.iter().any(|line| !line.stays);

        let mut writer = log.lock_patiently()?;
        selection.read_on(log)?;
        let mut erasure = Erasure { erased: selection.count, receipt: None };
        if selection.count > 0 || has_strays {
            let emptied = selection.touched.difference(&selection.spared);
            let files = emptied.map(|first| log.bodies_file(*first)).collect();
            // Only closed segments are rewritten, so that no writer is kept waiting.
            self.prepare(&mut writer, &Doomed { sessions: selection.sessions, files }, true)?;
        }
        let body = json!({ "by": by }).to_string();
        for ranges in selection.ranges.chunks(RANGES_PER_RECEIPT) {
            let details = Details { erased: ranges.to_vec(), ..Details::default() };
            let draft = Draft::with(Kind::Erasure, now, details);
            erasure.receipt.get_or_insert(writer.append(&draft, Some(body.as_bytes()))?.seq);
        }
        writer.unlock().sync()?;
        // The erasure is signed before any body goes, so that no auditor finds one gone unsigned.
        if erasure.receipt.is_some() {
            log.checkpoint_if_signed(now)?;
        }

        let removed = Removed::of(&log.store())?;
        if let Some((_, closed)) = log.segments()?.split_last() {
            closed.iter().try_for_each(|first| log.sweep(*first, &removed))?;
        }
        self.forget(&upkeep)?;
        Ok(erasure)
    }
}

impl Log {
    /// What [`Upkeep::erase`] would do.
    pub fn would_erase(
        &self,
        picks: impl FnMut(&Receipt<'_>, Option<&[u8]>) -> bool,
    ) -> Result<Erasure> {
        Ok(Erasure { erased: self.select(picks)?.count, receipt: None })
    }

    fn select<F>(&self, picks: F) -> Result<Selection<F>>
    where
        F: FnMut(&Receipt<'_>, Option<&[u8]>) -> bool,
    {
        let mut selection = Selection {
            picks,
            removed: Removed::of(&self.store())?,
            ranges: Vec::new(),
            count: 0,
            sessions: BTreeSet::new(),
            touched: BTreeSet::new(),
            spared: BTreeSet::new(),
            next: 0,
        };
        selection.read_on(self)?;
        Ok(selection)
    }
}

impl<F: FnMut(&Receipt<'_>, Option<&[u8]>) -> bool> Selection<F> {
    fn read_on(&mut self, log: &Log) -> Result<()> {
        let mut segments = log.segments()?;
        log.read_from(self.next, |receipt, body| {
            let seq = receipt.seq;
            self.next = seq + 1;
            // A writer may have started a segment since they were listed.
            if receipt.kind == Kind::Open && segments.last().is_some_and(|last| *last < seq) {
                segments.push(seq);
            }
            if receipt.body.is_some() && self.removed.excuse(seq).is_none() {
                let segment = segments[..segments.partition_point(|first| *first <= seq)].last();
                if receipt.kind != Kind::Carry && (self.picks)(receipt, body) {
                    self.touched.extend(segment);
                    self.add(receipt);
                } else {
                    self.spared.extend(segment);
                }
            }
            ControlFlow::Continue(())
        })
    }

    fn add(&mut self, receipt: &Receipt<'_>) {
        self.count += 1;
        self.sessions.extend(receipt.session.as_deref().map(str::to_owned));
        match self.ranges.last_mut() {
            Some((_, last)) if *last + 1 == receipt.seq => *last = receipt.seq,
            _ => self.ranges.push((receipt.seq, receipt.seq)),
        }
    }
}
