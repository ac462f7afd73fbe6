//! Finding the part of a log that a period's bundle needs, in one reading of its chain.

use std::collections::BTreeMap;
use std::ops::Range;

use tallygate_audit::Timeline;
use tallygate_core::Time;
use tallygate_receipts::{Kind, Receipt};

pub(super) struct Survey {
    period: Range<Time>,
    /// The receipts that the bucket holds, from the first sound one to the last.
    pub(super) held: Option<Range<u64>>,
    /// The last receipt from before the period that comes before all of its own.
    before: Option<u64>,
    has_met_the_period: bool,
    /// The first receipt from after the period that follows all of its own.
    after: Option<u64>,
    /// The first from there on that is no `open`. It may be a `gap` that tells of the period.
    past_open: Option<u64>,
    /// The hash with which the chain ends after each count that is of interest.
    pub(super) hashes: BTreeMap<u64, Option<String>>,
    last_hash: String,
    pub(super) timeline: Timeline,
    /// The receipts before which the chain is broken.
    pub(super) breaks: Vec<u64>,
    /// Each line that wires or unwires a host, or names a release, with what it is about.
    standings: Vec<(u64, Option<String>, Vec<u8>)>,
    removals: Vec<Vec<u8>>,
}

impl Survey {
    /// `counts` are those of the log's checkpoints.
    pub(super) fn new(period: Range<Time>, counts: impl Iterator<Item = u64>) -> Self {
        let (held, before, after, past_open, last_hash, breaks, standings, removals) =
            Default::default();
        let hashes = counts.map(|count| (count, None)).collect();
        let has_met_the_period = false;
        Self {
            period,
            held,
            before,
            has_met_the_period,
            after,
            past_open,
            hashes,
            last_hash,
            timeline: Timeline::default(),
            breaks,
            standings,
            removals,
        }
    }

    pub(super) fn add(&mut self, receipt: &Receipt<'_>) {
        let seq = receipt.seq;
        match &self.held {
            Some(held) if seq < held.end => return,
            Some(held) if seq > held.end || receipt.prev != self.last_hash => self.breaks.push(seq),
            _ => {}
        }
        self.held.get_or_insert(seq..seq).end = seq + 1;
        self.timeline.add(seq, receipt.at);
        receipt.hash.as_ref().clone_into(&mut self.last_hash);
        if let Some(hash) = self.hashes.get_mut(&(seq + 1)) {
            *hash = Some(self.last_hash.clone());
        }

        if receipt.at >= self.period.end {
            self.after.get_or_insert(seq);
        } else if receipt.at >= self.period.start {
            (self.has_met_the_period, self.after, self.past_open) = (true, None, None);
        } else if !self.has_met_the_period {
            (self.before, self.after, self.past_open) = (Some(seq), None, None);
        }
        if self.after.is_some() && receipt.kind != Kind::Open {
            self.past_open.get_or_insert(seq);
        }

        let details = receipt.details();
        let host = details.wired.as_ref().or(details.unwired.as_ref());
        if host.is_some() || details.release.is_some() {
            self.standings.push((seq, host.cloned(), receipt.line.to_vec()));
        } else if matches!(receipt.kind, Kind::Erasure | Kind::Prune) {
            self.removals.push(receipt.line.to_vec());
        }
    }

    /// The period's own receipts. One with a wrong time belongs to the period of its neighbours.
    pub(super) fn own(&self) -> Range<u64> {
        let held = self.held.clone().unwrap_or_default();
        self.before.map_or(held.start, |seq| seq + 1)..self.after.unwrap_or(held.end)
    }

    /// The same, with the receipts on either side that show where it starts and ends.
    pub(super) fn with_neighbours(&self) -> Range<u64> {
        let own = self.own();
        self.before.unwrap_or(own.start)
            ..self.past_open.or(self.after).map_or(own.end, |seq| seq + 1)
    }

    /// Whether the log's first receipts are gone, and no pruning says why.
    pub(super) fn has_lost_its_start(&self) -> bool {
        let removals = self.removals.iter().filter_map(|line| Receipt::parse(line));
        let pruned_to = removals.filter_map(|receipt| receipt.details().first_kept).max();
        self.held.as_ref().is_some_and(|held| held.start > pruned_to.unwrap_or(0))
    }

    /// The lines outside `part` that tell how the machine stood, and why bodies are gone.
    pub(super) fn outside(&self, part: &Range<u64>) -> Vec<u8> {
        let earlier = self.standings.iter().filter(|(seq, ..)| *seq < part.start);
        let latest: BTreeMap<_, _> =
            earlier.map(|(seq, about, line)| (about, (*seq, &line[..]))).collect();
        let mut lines: BTreeMap<u64, &[u8]> = latest.into_values().collect();

        let own = self.own();
        let later = self.removals.iter().filter_map(|line| Receipt::parse(line));
        let mut expired = own.start;
        for receipt in later.filter(|receipt| receipt.seq >= own.end) {
            let details = receipt.details();
            let first_body = details.bodies_kept_from().unwrap_or(0).min(own.end);
            if details.erased.iter().any(|&(first, last)| first < own.end && own.start <= last)
                || details.first_kept.is_some_and(|first| part.contains(&first))
                || first_body > expired
            {
                lines.insert(receipt.seq, receipt.line);
            }
            expired = expired.max(first_body);
        }
        lines.into_values().collect::<Vec<_>>().concat()
    }
}
