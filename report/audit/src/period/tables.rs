//! A period's completeness, for people to read.

use std::collections::BTreeSet;

use chrono::NaiveTime;
use tallygate_core::Time;
use tallygate_view::page::{Cell, Page, Table, Tone, count, counted};

use super::Period;
use super::lack::{Cause, Stretch};

/// How many rows a table has on a terminal, unless all are asked for.
const LACKS_SHOWN: usize = 50;
const OTHERS_SHOWN: usize = 10;

impl Period {
    /// A period of whole days is told by its last day, since its end reads as a day too many.
    fn in_words(&self) -> String {
        let is_midnight = |at: Time| at.time() == NaiveTime::MIN;
        let since = self.since.format(if is_midnight(self.since) { "%F" } else { "%F %R" });
        match self.until.date_naive().pred_opt().filter(|_| is_midnight(self.until)) {
            Some(last_day) => format!("from {since} to the end of {last_day} (UTC)"),
            None => format!("from {since} to {} (UTC)", self.until.format("%F %R")),
        }
    }

    /// The plain answer.
    pub(crate) fn answer(&self) -> String {
        let (period, machines) = (self.in_words(), counted(self.machines, "machine"));
        let of_machines = self
            .lacking
            .iter()
            .filter(|it| it.subject.log.is_some() || it.what.cause == Cause::Silent);
        match BTreeSet::from_iter(of_machines.map(|it| &it.subject.machine)).len() as u64 {
            _ if self.complete => format!(
                "The period {period} is complete: {machines}, each with an unbroken, signed chain"
            ),
            _ if self.machines == 0 => {
                format!("The period {period} is NOT complete: no machine was enrolled in it")
            }
            0 => format!(
                "The period {period} is NOT complete: the logs of its {machines} are there, but a digest or a file that vouches for them is missing or altered"
            ),
            lacking => format!(
                "The period {period} is NOT complete: something is lacking for {} of {}",
                count(lacking),
                counted(self.machines + self.others, "machine")
            ),
        }
    }

    /// The answer, and what is lacking.
    pub(crate) fn verdict_page(&self, all: bool) -> Page {
        let mut page = Page::new();
        if self.complete {
            page.headline(self.answer())
        } else {
            page.alarm(self.answer())
        }
        let table = stretches("Lacking", &["Why", "Detail"], &self.lacking, |lack| {
            let tone = if lack.cause < Cause::NoDigest { Tone::Bad } else { Tone::Warn };
            vec![
                Cell::name(&lack.cause.as_str().replace('_', " ")).toned(tone),
                Cell::text(&lack.detail),
            ]
        });
        page.table(shortened(table.with_lines_below(1), LACKS_SHOWN, all));
        page
    }

    /// What an auditor should know even of a complete period.
    pub(crate) fn caveats_page(&self, all: bool) -> Page {
        let mut page = Page::new();
        let mut observed = stretches("Only observed", &["Calls"], &self.observed, |it| {
            vec![Cell::count(it.calls)]
        });
        if !self.observed.is_empty() {
            let machines = BTreeSet::from_iter(self.observed.iter().map(|it| &it.subject.machine));
            let calls = counted(self.observed.iter().map(|it| it.what.calls).sum(), "call");
            observed.note(format!(
                "No rule was enforced on {calls} of {}.",
                counted(machines.len() as u64, "machine")
            ));
        }
        page.table(shortened(observed, OTHERS_SHOWN, all));
        let mut quiet = stretches("Quiet", &["Days"], &self.quiet, |it| vec![Cell::count(it.days)]);
        if !self.quiet.is_empty() {
            quiet.note("The chain is unbroken, and has no receipt. A holiday looks like this, and so does a hook that was removed by hand.");
        }
        page.table(shortened(quiet, OTHERS_SHOWN, all));
        let mut unproved = Table::new("Not proved", &[]);
        self.unproved.iter().for_each(|what| unproved.note(format!("• {what}")));
        page.table(unproved);
        page
    }
}

fn stretches<T>(
    title: &str,
    further: &[&str],
    all: &[Stretch<T>],
    cells: impl Fn(&T) -> Vec<Cell>,
) -> Table {
    let mut table = Table::new(title, &[&["Machine", "From (UTC)", "To"], further].concat());
    for Stretch { subject, from, to, what } in all {
        table.row(
            [Cell::name(&subject.machine), Cell::time(*from), Cell::time(*to)]
                .into_iter()
                .chain(cells(what)),
        );
    }
    table
}

fn shortened(mut table: Table, rows: usize, all: bool) -> Table {
    if !all && table.rows.len() > rows {
        table.limit_for_reading(rows);
        table.note("`--all` lists them.");
    }
    table
}
