//! The exported tables.

use std::fs::File;
use std::path::Path;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use tallygate_analysis::export::{Replayed, Replays};
use tallygate_fleet::Storage;
use tempfile::TempDir;

use crate::counting::two_days;
use crate::store::{Store, files_under};

fn batches(table: &Path) -> impl Iterator<Item = RecordBatch> {
    let open = |file| ParquetRecordBatchReaderBuilder::try_new(File::open(file).unwrap()).unwrap();
    files_under(table)
        .into_iter()
        .flat_map(move |file| open(file).build().unwrap().map(Result::unwrap))
}

/// Every value of a text column, sorted.
pub(crate) fn column(table: &Path, name: &str) -> Vec<String> {
    let mut values = Vec::new();
    for batch in batches(table) {
        values.extend(batch[name].as_string::<i32>().iter().flatten().map(str::to_owned));
    }
    values.sort();
    values
}

/// Each row's log and `seq`, in the order of the files.
pub(crate) fn identities(table: &Path) -> Vec<(String, i64)> {
    let mut rows = Vec::new();
    for batch in batches(table) {
        let logs = batch["log"].as_string::<i32>().iter().flatten().map(str::to_owned);
        rows.extend(logs.zip(batch["seq"].as_primitive::<Int64Type>().iter().flatten()));
    }
    rows
}

#[test]
fn exporting_again_adds_new_rows_and_doubles_none() {
    let mut store = two_days();
    store.copy_to("older");
    store.text(&["--parquet", "out"]);
    store.block("wipe d", "team.wipe");
    store.text(&["--parquet", "out", "older", ".tallygate/receipts"]);
    store.text(&["--parquet", "out"]);

    assert_eq!(column(&store.path("out/receipts"), "verdict").len(), 11);
    assert_eq!(column(&store.path("out/findings"), "rule").len(), 5);
    assert!(store.path("out/receipts/day=2026-03-03").is_dir());
}

#[test]
fn commands_and_names_are_exported_only_on_request() {
    let store = two_days();
    store.text(&["--parquet", "out"]);
    assert!(!store.path("out/payloads").exists() && !store.path("out/effects").exists());

    store.text(&["--parquet", "out", "--payloads"]);
    assert!(column(&store.path("out/payloads"), "target").contains(&"wipe a".to_owned()));
}

#[test]
fn an_outcome_of_a_later_day_reaches_its_call_at_the_next_export() {
    let mut store = Store::new();
    let export = |store: &Store| {
        store.text(&["--parquet", "out", "--payloads"]);
        column(&store.path("out/payloads/day=2026-03-02"), "outcome")
    };
    store.allow("make");
    assert!(export(&store).is_empty());

    store.next_day();
    store.outcome("make");
    assert_eq!(export(&store), ["failed"]);
    assert_eq!(identities(&store.path("out/payloads")).len(), 1);
}

#[test]
fn the_stand_in_for_an_empty_table_goes_once_there_are_rows() {
    let mut store = Store::new();
    store.outcome("make");
    store.text(&["--parquet", "out", "--payloads"]);
    let stand_in = files_under(&store.path("out/payloads")).pop().unwrap();

    store.allow("make");
    store.text(&["--parquet", "out", "--payloads"]);
    assert!(!stand_in.exists());
}

#[test]
fn every_row_of_a_log_that_does_not_verify_says_so() {
    let store = two_days();
    store.text(&["--parquet", "out"]);
    assert!(column(&store.path("out/receipts"), "integrity").iter().all(|word| word == "intact"));

    store.tamper("receipts", "ESCALATE", "ALLOW");
    assert_eq!(store.run(&["--parquet", "out"]).status.code(), Some(1));
    assert!(column(&store.path("out/receipts"), "integrity").iter().all(|word| word == "damaged"));
    assert_eq!(column(&store.path("out/receipts"), "verdict").len(), 9);
}

#[test]
fn a_replay_replaces_its_own_earlier_run_and_no_other() {
    let folder = TempDir::new().unwrap();
    for (run, status, rows_per_part) in
        [("same", "old", 1), ("what-if", "other", 4), ("same", "new", 2)]
    {
        let replays = Replays::new(folder.path(), run, &Storage).unwrap();
        for seqs in [0, 1, 2, 3].chunks(rows_per_part) {
            let mut part = replays.part();
            for &seq in seqs {
                part.push(&Replayed::new("log", seq, Default::default(), status)).unwrap();
            }
            part.finish().unwrap();
        }
        replays.finish().unwrap();
    }
    assert_eq!(
        column(&folder.path().join("replays"), "status"),
        [["new"; 4], ["other"; 4]].concat()
    );
}
