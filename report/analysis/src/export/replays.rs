//! The table `replays`.

use std::borrow::Cow;
use std::path::Path;

use anyhow::Result;
use tallygate_core::{Time, Verdict};

use super::table::{Layout, Rows, TableFile, Type, Value};
use super::{Folder, Place, prefix};
use crate::Backend;

const REPLAYS: Layout = Layout {
    name: "replays",
    // A missing fact is named with its subject, which may be a path.
    mode: crate::output::PRIVATE,
    columns: &[
        ("run", Type::Word),
        ("log", Type::Word),
        ("seq", Type::Seq),
        ("policy", Type::Word),
        ("recorded", Type::Word),
        ("at_least", Type::Word),
        ("at_most", Type::Word),
        ("status", Type::Word),
        ("missing_facts", Type::Words),
        ("counterfactual", Type::Flag),
    ],
};

/// What came of deciding one call again.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Replayed<'a> {
    pub log: &'a str,
    pub seq: u64,
    /// The receipt's time, which chooses the partition.
    pub at: Time,
    pub status: &'a str,
    /// The hash of the policy that it was decided under this time.
    pub policy: Option<&'a str>,
    pub recorded: Option<Verdict>,
    pub at_least: Option<Verdict>,
    pub at_most: Option<Verdict>,
    pub missing_facts: &'a [String],
    pub counterfactual: bool,
}

impl<'a> Replayed<'a> {
    pub fn new(log: &'a str, seq: u64, at: Time, status: &'a str) -> Self {
        Self { log, seq, at, status, ..Self::default() }
    }
}

/// One run's rows. For each log that it covers, they replace those of an earlier run of that name.
pub struct Replays {
    folder: Folder,
    run: String,
}

impl Replays {
    /// `run` names what was asked, not when: the same question must get the same name.
    pub fn new(dir: &Path, run: &str, backend: &'static dyn Backend) -> Result<Self> {
        Ok(Self { folder: Folder::prepare(dir, &[&REPLAYS], backend)?, run: run.into() })
    }

    /// A writer for one thread, to be given each log's rows in order.
    pub fn part(&self) -> ReplaysPart<'_> {
        ReplaysPart { replays: self, open: None }
    }

    /// Removes what the earlier run left. Every part must have been finished.
    pub fn finish(self) -> Result<()> {
        self.folder.sweep(&REPLAYS)
    }
}

/// Rows on their way to [`Replays`].
#[must_use = "rows are only written by `finish`"]
pub struct ReplaysPart<'a> {
    replays: &'a Replays,
    open: Option<(Place, TableFile)>,
}

impl ReplaysPart<'_> {
    pub fn push(&mut self, row: &Replayed<'_>) -> Result<()> {
        let (run, day) = (self.replays.run.as_str(), row.at.date_naive());
        if self.open.as_ref().is_some_and(|(place, _)| !place.holds(row.log, day)) {
            self.save()?;
        }
        let (place, file) = self.open.get_or_insert_with(|| {
            let place = Place::new(row.log, day, prefix(&[run, row.log]), row.seq);
            (place, self.replays.folder.new_file(&REPLAYS))
        });
        place.last = row.seq;
        file.push(&[
            Value::Text(Some(run)),
            Value::Text(Some(row.log)),
            Value::Seq(row.seq),
            Value::Text(row.policy),
            Value::Text(row.recorded.map(Verdict::as_str)),
            Value::Text(row.at_least.map(Verdict::as_str)),
            Value::Text(row.at_most.map(Verdict::as_str)),
            Value::Text(Some(row.status)),
            Value::Words(&row.missing_facts.iter().map(Cow::from).collect::<Vec<_>>()),
            Value::Flag(Some(row.counterfactual)),
        ])
    }

    pub fn finish(mut self) -> Result<()> {
        self.save()
    }

    fn save(&mut self) -> Result<()> {
        let Some((place, file)) = self.open.take() else { return Ok(()) };
        self.replays.folder.save(file, &place)
    }
}
