//! Parquet tables, partitioned by day: `DIR/<table>/day=YYYY-MM-DD/part-*.parquet`.
//!
//! A file's name follows from its log and first receipt, so exporting again replaces it.

mod effects;
mod outcomes;
mod payloads;
mod reader;
pub mod receipts;
mod replays;
pub mod table;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use chrono::{NaiveDate, Utc};

use crate::Backend;
pub(crate) use reader::{Alone, Exporting};
pub use replays::{Replayed, Replays, ReplaysPart};
use table::{Layout, TableFile};
pub(crate) use writer::Export;

/// The start of the name of the file that stands in for a table with no rows.
const EMPTY: &str = "part-empty";

/// The start of the names of the files that hold one series of rows. It is a hash because a log's
/// id is whatever the log says it is.
fn prefix(series: &[&str]) -> String {
    format!("part-{:.16}", blake3::hash(series.join("\n").as_bytes()).to_hex().as_str())
}

/// Where one unbroken run of a day's rows goes.
struct Place {
    log: String,
    day: NaiveDate,
    prefix: String,
    first: u64,
    last: u64,
}

impl Place {
    fn new(log: &str, day: NaiveDate, prefix: String, seq: u64) -> Self {
        Self { log: log.to_owned(), day, prefix, first: seq, last: seq }
    }

    fn holds(&self, log: &str, day: NaiveDate) -> bool {
        self.day == day && self.log == log
    }

    fn path(&self, dir: &Path, layout: &Layout) -> PathBuf {
        let file = format!("day={}/{}-{:012}.parquet", self.day, self.prefix, self.first);
        dir.join(layout.name).join(file)
    }
}

/// The folder that one export writes to.
struct Folder {
    dir: PathBuf,
    backend: &'static dyn Backend,
    /// What this export has written. An earlier one may have cut the same rows into other files.
    written: Mutex<BTreeMap<String, Series>>,
}

struct Series {
    seqs: RangeInclusive<u64>,
    files: BTreeSet<PathBuf>,
}

impl Folder {
    /// Makes each table's folder, so that a bad destination is refused before any work is done.
    fn prepare(dir: &Path, tables: &[&Layout], backend: &'static dyn Backend) -> Result<Self> {
        ensure!(
            !dir.to_string_lossy().contains("://"),
            "--parquet takes a folder; `tallygate-report publish URL` writes tables to a bucket"
        );
        for folder in tables.iter().map(|layout| dir.join(layout.name)) {
            fs::create_dir_all(&folder)
                .with_context(|| format!("cannot create {}", folder.display()))?;
        }
        Ok(Self { dir: dir.to_owned(), backend, written: Mutex::default() })
    }

    fn new_file(&self, layout: &'static Layout) -> TableFile {
        TableFile::new(layout, self.backend)
    }

    /// An empty file is not saved, so an earlier one of its name is swept.
    fn save(&self, file: TableFile, place: &Place) -> Result<()> {
        let path = (!file.is_empty).then(|| place.path(&self.dir, file.layout));
        path.as_ref().map_or(Ok(()), |path| file.save(path))?;
        let mut all = self.written.lock().unwrap_or_else(PoisonError::into_inner);
        let new = || Series { seqs: place.first..=place.last, files: BTreeSet::new() };
        let series = all.entry(place.prefix.clone()).or_insert_with(new);
        series.seqs = place.first.min(*series.seqs.start())..=place.last.max(*series.seqs.end());
        series.files.extend(path);
        Ok(())
    }

    /// Removes the files of earlier exports whose rows have been written again.
    fn sweep(&self, layout: &'static Layout) -> Result<()> {
        let all = self.written.lock().unwrap_or_else(PoisonError::into_inner);
        let is_stale = |path: &PathBuf| {
            let (prefix, first) = path.file_stem()?.to_str()?.rsplit_once('-')?;
            // An earlier release wrote it with fewer columns.
            if prefix == EMPTY {
                return Some(true);
            }
            let series = all.get(prefix)?;
            Some(series.seqs.contains(&first.parse().ok()?) && !series.files.contains(path))
        };
        let mut stale =
            files(&self.dir, layout).into_iter().filter(|path| is_stale(path) == Some(true));
        stale.try_for_each(|path| remove(&path))?;
        self.keep_queryable(layout)
    }

    /// Gives a table that has no files an empty one, since a query on no files at all is an error.
    fn keep_queryable(&self, layout: &'static Layout) -> Result<()> {
        if !files(&self.dir, layout).is_empty() {
            return Ok(());
        }
        let place = Place::new("", Utc::now().date_naive(), EMPTY.into(), 0);
        self.new_file(layout).save(&place.path(&self.dir, layout))
    }
}

fn files(dir: &Path, layout: &Layout) -> Vec<PathBuf> {
    let inside = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
    let files = inside(dir.join(layout.name)).flat_map(|day| inside(day.path()));
    files
        .map(|file| file.path())
        .filter(|path| path.extension() == Some("parquet".as_ref()))
        .collect()
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        removed => removed.with_context(|| format!("cannot remove {}", path.display())),
    }
}
