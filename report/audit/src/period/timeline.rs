//! When a log's receipts were written, so that a `seq` can be told as a time.

use std::ops::Range;

use chrono::TimeDelta;
use tallygate_core::Time;

/// A clock that is set back by less was only out of step, or in another zone.
const CLOCK_STEP: TimeDelta = TimeDelta::days(1);

/// Receipts that follow each other, all of one UTC day.
#[derive(Debug)]
struct Run {
    seqs: Range<u64>,
    times: Range<Time>,
}

/// It is exact where receipts are missing, and otherwise good to a day.
#[derive(Debug, Default)]
pub struct Timeline(Vec<Run>);

impl Timeline {
    pub fn add(&mut self, seq: u64, at: Time) {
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

    /// A warning, if the clock went back so that receipts of `period` may bear another's times.
    pub fn wrong_clock(&self, machine: &str, period: &Range<Time>) -> Option<String> {
        let meets = |from: Time, to: Time| from < period.end && period.start < to;
        let is_suspect = |place: &usize| {
            let (earlier, later) = self.0.split_at(*place);
            let (left, reached) = (earlier[place - 1].times.end, later[0].times.start);
            // Either it had been ahead since it last showed such a time, or it is behind until it does.
            let ahead_since = || earlier.iter().map(|run| run.times.end).rfind(|at| *at <= reached);
            let behind_until = || later.iter().map(|run| run.times.start).find(|at| *at >= left);
            left - reached > CLOCK_STEP
                && (ahead_since().is_some_and(|since| meets(since, reached))
                    || behind_until().is_some_and(|until| meets(left, until)))
        };
        let run = &self.0[(1..self.0.len()).find(is_suspect)?];
        Some(format!(
            "The clock of {machine} went back to {} at receipt {}, so some of its calls may be in the wrong period.",
            run.times.start.date_naive(),
            run.seqs.start
        ))
    }

    pub(super) fn last_time(&self) -> Option<Time> {
        self.0.last().map(|run| run.times.end)
    }
}
