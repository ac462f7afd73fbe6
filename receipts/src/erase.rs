//! Erasing bodies. The chain keeps their hashes, which without the salts confirm no guess.

use std::collections::HashMap;
use std::ops::ControlFlow;

use serde::Serialize;
use serde_json::json;
use tallygate_core::Time;

use crate::draft::Draft;
use crate::error::{Result, if_found};
use crate::files::Pending;
use crate::log::Log;
use crate::receipt::{Details, Kind, Receipt};
use crate::scan::{Body, Removed};
use crate::{body, layout, parse};

/// So many still fit on a line, however large their numbers.
const RANGES_PER_RECEIPT: usize = 200;
const WRITE_BYTES: usize = 1 << 20;

/// What an erasure did, or would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Erasure {
    /// How many bodies.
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
    next: u64,
}

impl Log {
    /// Erases the body of each receipt that `picks`, and records that `by` did so.
    ///
    /// It also finishes an erasure that was interrupted. Calls go on meanwhile.
    pub fn erase(
        &self,
        now: Time,
        by: &str,
        picks: impl FnMut(&Receipt<'_>, Option<&[u8]>) -> bool,
    ) -> Result<Erasure> {
        if self.segments()?.is_empty() {
            return Ok(Erasure::default());
        }
        let upkeep = self.lock_for_upkeep()?;
        let mut selection = self.select(picks)?;

        let mut writer = self.lock_patiently()?;
        selection.read_on(self)?;
        let mut erasure = Erasure { erased: selection.count, receipt: None };
        if selection.count > 0 {
            // So that only closed segments are rewritten, with no writer kept waiting.
            writer.close_segment(now)?;
        }
        let body = json!({ "by": by }).to_string();
        for ranges in selection.ranges.chunks(RANGES_PER_RECEIPT) {
            let details = Details { erased: ranges.to_vec(), ..Details::default() };
            let draft = Draft::with(Kind::Erasure, now, details);
            erasure.receipt.get_or_insert(writer.append(&draft, Some(body.as_bytes()))?.seq);
        }
        writer.unlock().sync()?;

        let removed = Removed::of(&self.store())?;
        for closed in self.segments()?.iter().rev().skip(1) {
            self.sweep(*closed, &removed)?;
        }
        self.forget(&upkeep)?;
        if erasure.receipt.is_some() {
            self.checkpoint_if_signed(now)?;
        }
        Ok(erasure)
    }

    /// What [`erase`](Self::erase) would do.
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
        let removed = Removed::of(&self.store())?;
        let mut selection = Selection { picks, removed, ranges: Vec::new(), count: 0, next: 0 };
        selection.read_on(self)?;
        Ok(selection)
    }

    /// Rewrites a closed segment's bodies without the erased ones, and without those that crashes
    /// left with no receipt. Where there is damage, only the erased go: the rest is evidence.
    fn sweep(&self, first: u64, removed: &Removed) -> Result<()> {
        let store = self.store();
        let (mut named, mut damaged) = (HashMap::new(), false);
        let mut chain = store.lines(&layout::chain(first))?;
        while let Some(line) = chain.next_line()? {
            match parse::receipt(line) {
                Ok(Receipt { seq, body: Some(hash), .. }) if removed.excuse(seq).is_none() => {
                    named.insert(hash.into_owned(), false);
                }
                Ok(_) => {}
                Err(_) => damaged |= line.ends_with(b"\n"),
            }
        }

        let name = layout::bodies(first);
        let Some(mut bodies) = if_found(store.lines(&name))? else { return Ok(()) };
        // For each line, whether it is erased, and whether a receipt names it.
        let mut standing = Vec::new();
        while let Some(line) = bodies.next_line()? {
            let excuse = body::seq_of(line).and_then(|seq| removed.excuse(seq));
            let found =
                named.get_mut(blake3::hash(line).to_hex().as_str()).map(|seen| *seen = true);
            standing.push((excuse == Some(Body::Erased), found.is_some()));
        }
        damaged |= named.values().any(|seen| !seen);
        let stays = |&(erased, named): &(bool, bool)| named || (damaged && !erased);
        if standing.iter().all(stays) {
            return Ok(());
        }

        let mut rewritten = Pending::new(self.bodies_file(first))?;
        let (mut bodies, mut kept) = (store.lines(&name)?, Vec::new());
        for line_standing in &standing {
            kept.extend(bodies.next_line()?.filter(|_| stays(line_standing)).unwrap_or_default());
            if kept.len() >= WRITE_BYTES {
                rewritten.append(&kept)?;
                kept.clear();
            }
        }
        rewritten.append(&kept)?;
        rewritten.replace()
    }
}

impl<F: FnMut(&Receipt<'_>, Option<&[u8]>) -> bool> Selection<F> {
    fn read_on(&mut self, log: &Log) -> Result<()> {
        log.read_from(self.next, |receipt, body| {
            let seq = receipt.seq;
            self.next = seq + 1;
            if receipt.body.is_some()
                && self.removed.excuse(seq).is_none()
                && (self.picks)(receipt, body)
            {
                self.count += 1;
                match self.ranges.last_mut() {
                    Some((_, last)) if *last + 1 == seq => *last = seq,
                    _ => self.ranges.push((seq, seq)),
                }
            }
            ControlFlow::Continue(())
        })
    }
}
