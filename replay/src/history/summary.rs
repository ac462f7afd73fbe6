//! What an import read, and what it did not.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;
use tallygate_hosts::transcripts::History;
use tallygate_view::page::{Cell, Page, Table, counted, shell_word};

/// Serialised, it is part of the JSON, so no field is renamed or removed.
#[derive(Serialize)]
pub(super) struct Import {
    store: String,
    transcripts: usize,
    /// The calls read, by host.
    hosts: BTreeMap<&'static str, u64>,
    skipped: u64,
    skipped_rows: Vec<Skipped>,
    unreadable_files: Vec<Unreadable>,
}

#[derive(Serialize)]
struct Skipped {
    reason: &'static str,
    rows: u64,
    explanation: String,
    may_hide_calls: bool,
}

#[derive(Serialize)]
struct Unreadable {
    path: String,
    cause: String,
}

impl Import {
    pub(super) fn new(history: &History, hosts: BTreeMap<&'static str, u64>, store: &Path) -> Self {
        let skipped = history.skipped().iter().map(|(reason, &rows)| Skipped {
            reason: reason.name(),
            rows,
            explanation: reason.to_string(),
            may_hide_calls: reason.is_damage(),
        });
        let unreadable = history.unreadable().iter().map(|file| Unreadable {
            path: file.path.display().to_string(),
            cause: file.cause.clone(),
        });
        Self {
            store: store.display().to_string(),
            transcripts: history.files(),
            hosts,
            skipped: history.skipped().values().sum(),
            skipped_rows: skipped.collect(),
            unreadable_files: unreadable.collect(),
        }
    }

    /// `is_usual` says whether the store lies where `suggest` looks for it.
    pub(super) fn next_step(&self, is_usual: bool) -> String {
        let store = if is_usual { String::new() } else { format!(" {}", shell_word(&self.store)) };
        format!(
            "Next: `tallygate replay suggest{store}` proposes exceptions for the noisiest rules, and \
             `tallygate init` observes live calls, which leave nothing undecided."
        )
    }

    pub(super) fn describe(&self, page: &mut Page) {
        let mut skipped = Table::new("Skipped rows", &["Rows", "Because", "Calls lost"]);
        for Skipped { rows, explanation, may_hide_calls, .. } in &self.skipped_rows {
            let lost = if *may_hide_calls { "maybe" } else { "no" };
            skipped.row([Cell::count(*rows), Cell::text(explanation), Cell::name(lost)]);
        }
        page.table(skipped);
        let mut unreadable = Table::new("Files not read", &["File", "Because"]);
        for Unreadable { path, cause } in &self.unreadable_files {
            unreadable.row([Cell::path(path), Cell::text(cause)]);
        }
        unreadable.limit(10);
        page.table(unreadable);

        let hosts = self
            .hosts
            .iter()
            .map(|(host, calls)| format!("{} from {host}", counted(*calls, "call")));
        let found = hosts
            .reduce(|some, more| format!("{some}, {more}"))
            .unwrap_or_else(|| "no calls".into());
        page.sentence(format!(
            "Read {}: {found}. The receipts are in {}, marked as imported.",
            counted(self.transcripts as u64, "transcript"),
            self.store,
        ));
    }
}
