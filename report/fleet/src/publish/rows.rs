//! The rows that a bucket's new receipts make, by the day on which they arrived.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use chrono::NaiveDate;
use tallygate_analysis::export::receipts::{FINDINGS, RECEIPTS, push_findings, push_receipt};
use tallygate_analysis::export::table::{Layout, Rows, Type, Value};
use tallygate_parquet::{Columns, RecordBatch};
use tallygate_receipts::{Body, Head, Kind, Reader, Receipt, Status, Store};

use crate::shipped::Shipped;

const COVERAGE: Layout = Layout {
    name: "coverage",
    mode: 0o666,
    columns: &[
        ("log", Type::Word),
        ("first_seq", Type::Seq),
        ("last_seq", Type::Seq),
        ("receipts", Type::Seq),
        ("anchored", Type::Seq),
        ("gaps", Type::Seq),
    ],
};

pub(super) const TABLES: [&Layout; 3] = [&RECEIPTS, &FINDINGS, &COVERAGE];

/// What verifying found of one log.
pub(super) struct Verified {
    pub(super) integrity: String,
    pub(super) anchored: u64,
}

pub(super) struct Converter<'a> {
    pub(super) shipped: &'a BTreeMap<String, Arc<Shipped>>,
    pub(super) logs: &'a BTreeMap<String, Verified>,
}

/// Receipts of one log that arrived on one day, one after another.
pub(super) struct Run {
    pub(super) day: NaiveDate,
    pub(super) first: u64,
    pub(super) head: Head,
    /// In the order of [`TABLES`].
    pub(super) batches: Vec<RecordBatch>,
}

struct OpenRun {
    run: Run,
    receipts: Columns,
    findings: Columns,
    count: u64,
    anchored: u64,
    gaps: u64,
}

pub(super) struct Runs {
    store: String,
    open: Option<OpenRun>,
    pub(super) closed: Vec<Run>,
}

impl Reader for Converter<'_> {
    type Segment = Runs;
    type Error = anyhow::Error;

    fn begin(&self, store: &Store) -> Runs {
        Runs { store: store.name().to_owned(), open: None, closed: Vec::new() }
    }

    fn visit(&self, runs: &mut Runs, receipt: &Receipt<'_>, _: Body<'_>) -> Result<()> {
        let shipped = self.shipped.get(&*receipt.log).filter(|log| log.listed.name == runs.store);
        // A line that lies in another log's folder, or beyond every object's name, was put there.
        let (Some(received), Some(verified)) =
            (shipped.and_then(|log| log.received(receipt.seq)), self.logs.get(&*receipt.log))
        else {
            return Ok(());
        };
        let day = received.date_naive();
        if runs
            .open
            .as_ref()
            .is_some_and(|open| open.run.day != day || open.run.head.log != receipt.log)
        {
            runs.close()?;
        }
        let open = runs.open.get_or_insert_with(|| OpenRun {
            run: Run { day, first: receipt.seq, head: receipt.head(), batches: Vec::new() },
            receipts: Columns::new(&RECEIPTS),
            findings: Columns::new(&FINDINGS),
            count: 0,
            anchored: 0,
            gaps: 0,
        });
        open.run.head.count = receipt.seq + 1;
        open.run.head.hash.replace_range(.., &receipt.hash);
        open.count += 1;
        open.anchored += u64::from(receipt.seq < verified.anchored);
        open.gaps += u64::from(receipt.kind == Kind::Gap);
        if receipt.kind == Kind::Call {
            push_findings(&mut open.findings, receipt, None)?;
        }
        push_receipt(&mut open.receipts, receipt, Some(received), &verified.integrity)
    }

    fn end(&self, runs: &mut Runs, _: Status) -> Result<()> {
        runs.close()
    }
}

impl Runs {
    fn close(&mut self) -> Result<()> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        let mut coverage = Columns::new(&COVERAGE);
        coverage.push(&[
            Value::Text(Some(&open.run.head.log)),
            Value::Seq(open.run.first),
            Value::Seq(open.run.head.count - 1),
            Value::Seq(open.count),
            Value::Seq(open.anchored),
            Value::Seq(open.gaps),
        ])?;
        let batches = vec![open.receipts.take()?, open.findings.take()?, coverage.take()?];
        self.closed.push(Run { batches, ..open.run });
        Ok(())
    }
}
