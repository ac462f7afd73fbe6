//! `publish`: the verified receipts of a bucket, as Parquet tables in that bucket, and its digest.

mod ledger;
mod rows;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::Serialize;
use tallygate_analysis::{Extent, Integrity, Stores};
use tallygate_receipts::{KeyFile, Status, Step};
use tallygate_view::console::{COULD_NOT_RUN, complain};
use tallygate_view::page::{Format, Page, counted};

use crate::bucket::{Address, Bucket, names};
use crate::digests::{DigestArgs, Outcome};
use crate::origin::Origin;
use ledger::Ledger;
use rows::{Converter, Verified};

/// How many receipts are held in memory before they are committed.
const ROWS_PER_BATCH: u64 = 500_000;

/// The flags of `tallygate-report publish`.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct PublishArgs {
    /// The URL that machines ship to
    url: String,
    /// Convert only the logs signed by the keys in this file, or folder of files
    #[arg(long, value_name = "FILE", alias = "key")]
    keys: Vec<PathBuf>,
    #[command(flatten)]
    digests: DigestArgs,
    /// Add to a day's file until it has this size, and then start another
    #[arg(long, value_name = "MIB", default_value_t = 128, value_parser = clap::value_parser!(u64).range(..=1024))]
    file_size: u64,
    /// How to print the result: table, json, csv or markdown
    #[arg(long, default_value = "table")]
    format: Format,
}

/// What a run did. Serialised, it is the object that `--format json` prints.
#[derive(Debug, Serialize)]
struct Publication {
    url: String,
    /// Absent if they could not be brought up to date.
    #[serde(flatten)]
    tables: Option<Tables>,
    digest: Option<Outcome>,
}

#[derive(Debug, Serialize)]
struct Tables {
    /// The rows that were added to the table `receipts`.
    rows: u64,
    /// Of what is new, and of nothing that an earlier run verified.
    #[serde(flatten)]
    integrity: Integrity,
}

impl PublishArgs {
    /// Signs the day's digest if that is due, and converts what has arrived since the last run.
    pub fn run(&self) -> Result<ExitCode> {
        let keys = KeyFile::read(&self.keys)?;
        let collector = self.digests.collector(&keys)?;
        let bucket = Bucket::open(Address::parse(&self.url)?)?;
        // The digest comes first, so that nothing under tables/ can stop it.
        let digest = collector.map(|collector| collector.run(&bucket));
        let tables = match self.add_to_tables(&bucket, keys) {
            Err(error) if digest.is_none() => return Err(error),
            tables => tables.map_err(|error| complain(format_args!("{error:#}"))).ok(),
        };
        let url = format!("{}/{}", bucket.address, names::TABLES);
        let done = Publication { url, tables, digest };
        done.page().print(self.format, &done)?;
        Ok(done.conclude())
    }

    fn add_to_tables(&self, bucket: &Bucket, keys: KeyFile) -> Result<Tables> {
        let stores = Stores::new(keys, None).showing_progress();
        let mut ledger = Ledger::open(bucket, self.file_size << 20)?;
        let origin = Origin::new(bucket.clone(), None);
        let mut stores = stores.limited_to(Extent::After(ledger.heads().clone()));
        let shipped = origin.add_to(&mut stores)?;

        // Each row says whether its log verifies, so that has to be known first.
        let integrity = stores.verify()?;
        let faults = integrity.faults();
        let mut logs = BTreeMap::new();
        for chain in integrity.chains().iter().filter(|chain| chain.receipts > 0) {
            let log = chain.log.clone().unwrap_or_default();
            let fault = ledger.fault(&log, faults.get(&log).map(|status| status.as_str()));
            let integrity = fault.unwrap_or_else(|| Status::Intact.as_str().to_owned());
            logs.insert(log, Verified { integrity, anchored: chain.anchored });
        }
        let mut rows = 0;
        let again = stores.scan(&Converter { shipped: &shipped, logs: &logs }, |_, step| {
            if let Step::Segment(runs) = step {
                runs.closed.into_iter().for_each(|run| ledger.add(run));
            }
            if ledger.waiting() >= ROWS_PER_BATCH {
                rows += ledger.commit()?;
            }
            Ok(())
        })?;
        ensure!(
            again.chains() == integrity.chains(),
            "{} was altered while it was read",
            bucket.address
        );
        rows += ledger.commit()?;
        Ok(Tables { rows, integrity })
    }
}

impl Publication {
    fn page(&self) -> Page {
        let mut page = Page::new();
        self.tables.iter().for_each(|tables| tables.integrity.warn_on(&mut page));
        page.headline(match self.tables.as_ref().map(|tables| tables.rows) {
            None => format!("{} could not be brought up to date", self.url),
            Some(0) => format!("{} is up to date", self.url),
            Some(rows) => format!("Added {} to {}", counted(rows, "receipt"), self.url),
        });
        self.digest.iter().for_each(|digest| digest.describe_on(&mut page));
        page
    }

    /// A finding outranks a failure, since only the failure is sure to show again in the next run.
    fn conclude(&self) -> ExitCode {
        let digest = self.digest.as_ref().inspect(|digest| digest.warn());
        let of_tables = self.tables.as_ref().map(|tables| tables.integrity.conclude());
        if of_tables == Some(ExitCode::FAILURE) || digest.is_some_and(Outcome::has_findings) {
            ExitCode::FAILURE
        } else if of_tables.is_none() || digest.is_some_and(Outcome::has_failed) {
            COULD_NOT_RUN.into()
        } else {
            ExitCode::SUCCESS
        }
    }
}
