//! The arguments of `tallygate verify`, which `tallygate-report` takes over for a fleet.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use tallygate_core::{Time, text};
use tallygate_receipts::Note;

use crate::{is_bucket, moment};

const LARGEST_NOTE: u64 = 1 << 20;

#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct VerifyArgs {
    /// A `receipts` folder, a bundle, or a URL that a fleet ships to [default: your own receipts]
    #[arg(value_name = "STORE")]
    pub stores: Vec<PathBuf>,
    /// A checkpoint that was kept elsewhere, which the log must still hold. May be repeated
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Vec<PathBuf>,
    /// A file or folder of public keys, one of which must have signed each log [default: your own]
    #[arg(long, value_name = "FILE", alias = "keys")]
    pub key: Vec<PathBuf>,
    /// Say whether the period from this day (UTC) or time on is complete [default: all that is there]
    #[arg(long, value_name = "DAY", value_parser = moment, help_heading = "Fleet")]
    pub since: Option<Time>,
    /// The period's end, which is left out of it
    #[arg(long, value_name = "DAY", value_parser = moment, help_heading = "Fleet")]
    pub until: Option<Time>,
    /// Make a fleet bundle's page again from its evidence, and compare it with the bundle's copy
    #[arg(long, value_name = "FILE", conflicts_with_all = ["since", "until"], help_heading = "Fleet")]
    pub html: Option<PathBuf>,
    /// Have `openssl` check the digests' time stamps against this authority's root certificate
    #[arg(long, value_name = "FILE", help_heading = "Fleet")]
    pub authority: Option<PathBuf>,
    /// Where the fleet's bodies were shipped to [default: beside its receipts]
    #[arg(long, value_name = "URL", help_heading = "Fleet")]
    pub bodies: Option<String>,
    /// Show every row of every table
    #[arg(long, help_heading = "Fleet")]
    pub all: bool,
}

impl VerifyArgs {
    pub fn checkpoints(&self) -> Result<Vec<Note>> {
        let read = |file: &PathBuf| {
            let mut bytes = Vec::new();
            let read =
                File::open(file).and_then(|it| it.take(LARGEST_NOTE).read_to_end(&mut bytes));
            read.with_context(|| format!("cannot read {}", file.display()))?;
            let (note, has_strays) = text::decode(&bytes);
            ensure!(!has_strays, "{} is not UTF-8; save it as UTF-8", file.display());
            note.parse().with_context(|| file.display().to_string())
        };
        self.checkpoint.iter().map(read).collect()
    }

    /// Whether more is asked than whether some local stores are intact.
    pub fn reviews_a_period(&self) -> bool {
        self.stores.iter().any(|path| is_bucket(path))
            || self.since.or(self.until).is_some()
            || self.html.as_ref().or(self.authority.as_ref()).is_some()
    }
}
