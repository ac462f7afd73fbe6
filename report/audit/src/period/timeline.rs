//! When a log's receipts were written, so that a `seq` can be told as a time.

use std::ops::Range;

use tallygate_core::Time;

/// Receipts that follow each other, all of one UTC day.
#[derive(Debug)]
struct Run {
    seqs: Range<u64>,
    times: Range<Time>,
}

/// It is exact where receipts are missing, and otherwise good to a day.
#[derive(Debug, Default)]
pub(super) struct Timeline(Vec<Run>);

impl Timeline {
    pub(super) fn add(&mut self, seq: u64, at: Time) {
        match self.0.last_mut() {
            Some(Run { seqs, times })
                if seqs.end == seq && times.end.date_naive() == at.date_naive() =>
            {
                (seqs.end, *times) = (seq + 1, times.start.min(at)..times.end.max(at));
            }
            _ => self.0.push(Run { seqs: seq..seq + 1, times: at..at }),
        }
    }

    /// The `seq` and the time of its first receipt.
    pub(super) fn start(&self) -> Option<(u64, Time)> {
        self.0.first().map(|run| (run.seqs.start, run.times.start))
    }

    /// The first receipt that is there, from `seq` on.
    pub(super) fn next_held(&self, seq: u64) -> Option<u64> {
        self.0.iter().find(|run| seq < run.seqs.end).map(|run| run.seqs.start.max(seq))
    }

    /// The stretch in which these receipts were written, whether or not they are there.
    pub(super) fn during(&self, seqs: Range<u64>) -> Range<Time> {
        let before = self.0.iter().rfind(|run| run.seqs.start <= seqs.start);
        let from = before.map_or(Time::MIN_UTC, |run| {
            if run.seqs.contains(&seqs.start) { run.times.start } else { run.times.end }
        });
        let after = self.0.iter().find(|run| seqs.end <= run.seqs.end);
        let to = after.map_or(Time::MAX_UTC, |run| {
            if run.seqs.start < seqs.end { run.times.end } else { run.times.start }
        });
        from..to
    }

    /// The earliest time that a receipt from `seq` on is known to bear.
    pub(super) fn earliest_from(&self, seq: u64) -> Option<Time> {
        let later = self.0.iter().filter(|run| seq < run.seqs.end);
        later.map(|run| if seq <= run.seqs.start { run.times.start } else { run.times.end }).min()
    }

    /// The stretches from one receipt to the next, where the day changes.
    pub(super) fn pauses(&self) -> impl Iterator<Item = Range<Time>> {
        let joined = self.0.windows(2).filter(|pair| pair[0].seqs.end == pair[1].seqs.start);
        joined.map(|pair| pair[0].times.end..pair[1].times.start)
    }

    pub(super) fn last_time(&self) -> Option<Time> {
        self.0.last().map(|run| run.times.end)
    }
}
