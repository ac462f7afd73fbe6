//! `bundle`: one period of a whole fleet, as one archive for an auditor.
//!
//! Logs are listed, read and packed a few at a time, so memory does not grow with the fleet.

mod checkpoints;
mod log;
mod survey;

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::Serialize;
use tallygate_analysis::{Extent, is_fleet_bundle, moment, progress_bar};
use tallygate_audit::bundle::{BundledLog, Packer, names as bundled};
use tallygate_audit::{Account, Asked, Digests};
use tallygate_core::Time;
use tallygate_receipts::KeyFile;
use tallygate_view::page::{Format, Page, counted};

use self::log::Copying;
use crate::bucket::{Bucket, names};
use crate::filed_digests;
use crate::origin::{Origin, for_each_log};
use crate::shipped::Shipped;

/// Each holds a segment's lines in memory.
const MOST_THREADS: usize = 4;
const LARGEST_RELEASE: u64 = 1 << 20;

/// The flags of `tallygate-report bundle`.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct BundleArgs {
    /// The URL that machines ship to
    url: PathBuf,
    /// The machines that there should be, and the collector: a key file, or a folder of them
    #[arg(long, value_name = "FILE", alias = "key", required = true)]
    keys: Vec<PathBuf>,
    /// The period's first day (UTC), or a time
    #[arg(long, value_name = "DAY", value_parser = moment)]
    since: Time,
    /// The period's end, which is left out of it
    #[arg(long, value_name = "DAY", value_parser = moment)]
    until: Time,
    /// The zip archive to write [default: tallygate-SINCE-UNTIL.zip]
    #[arg(short, long, alias = "out", value_name = "FILE")]
    output: Option<PathBuf>,
    /// Sign the bundle with the collector's private key
    #[arg(long, value_name = "FILE")]
    sign: Option<PathBuf>,
    /// Where the fleet's bodies were shipped to [default: beside its receipts]
    #[arg(long, value_name = "URL")]
    bodies: Option<String>,
    /// Leave out commands, paths and names. It then verifies, but cannot be replayed
    #[arg(long, conflicts_with = "bodies")]
    no_bodies: bool,
    /// How to print the result: table, json, csv or markdown
    #[arg(long, default_value = "table")]
    format: Format,
}

#[derive(Serialize)]
struct Json<'a> {
    file: &'a Path,
    #[serde(flatten)]
    account: Account<'a>,
}

impl BundleArgs {
    /// Writes the bundle, whatever it finds. The exit code is 1 if the evidence does not verify.
    pub fn run(&self) -> Result<ExitCode> {
        let period = self.since..self.until;
        let asked = Asked::of_flags(Some(self.since), Some(self.until))?;
        ensure!(
            !is_fleet_bundle(&self.url),
            "{} is a bundle already: give the URL that machines ship to",
            self.url.display()
        );
        let keys = KeyFile::read(&self.keys)?;
        let signer = self.sign.as_deref().map(|file| keys.collector(file)).transpose()?;
        let dated = || {
            format!("tallygate-{}-{}.zip", self.since.format("%Y%m%d"), self.until.format("%Y%m%d"))
        };
        let file = self.output.clone().unwrap_or_else(|| dated().into());
        let origin = Origin::open(&self.url, self.bodies.as_deref())?;

        let ids = origin.logs()?;
        if let Some(place) = origin.bodies.as_ref().filter(|_| self.bodies.is_some()) {
            let is_empty = place.list(names::BODIES)?.1.is_empty();
            ensure!(
                !is_empty,
                "{} holds no bodies; to bundle without them, give --no-bodies",
                place.address
            );
        }
        let packer = Packer::new(&file, asked.now)?;
        // They are read first, so that none names receipts which came after a log was listed.
        let digests = copy_digests(&origin.evidence, &packer, &keys, &asked)?;
        let copying = Copying {
            packer: &packer,
            period: period.clone(),
            digests: &digests,
            with_bodies: !self.no_bodies,
        };
        let (logs, remarks) = copy_logs(&origin, &ids, &keys, &copying)?;
        copy_releases(&origin.evidence, &packer)?;
        let review = packer.finish(period, keys, logs, remarks, signer.as_ref())?;

        let mut page = Page::new();
        page.sentence(format!("Wrote {}", file.display()));
        page.append(review.page(false));
        page.print(self.format, &Json { file: &file, account: review.account() })?;
        Ok(review.integrity.conclude())
    }
}

fn copy_digests(
    bucket: &Bucket,
    packer: &Packer,
    keys: &KeyFile,
    asked: &Asked,
) -> Result<Digests> {
    let copied = filed_digests::read(bucket, asked)?.map(|filed| {
        let filed = filed?;
        for (name, bytes) in filed.files() {
            packer.add(&format!("{}{name}", bundled::DIGESTS), bytes)?;
        }
        Ok(filed)
    });
    Digests::check(copied, keys, asked, None)
}

/// Copies the logs with their policies, and gives their entries and what is to be remarked.
fn copy_logs(
    origin: &Arc<Origin>,
    ids: &[String],
    keys: &KeyFile,
    copying: &Copying<'_>,
) -> Result<(Vec<BundledLog>, Vec<String>)> {
    let progress = progress_bar("Bundling", ids.len() as u64);
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
    let copied = for_each_log(ids, threads, |id| {
        let log = Shipped::list(origin, id, &Extent::Whole, &keys.machines)?;
        let copied = log.listed.signer.as_ref().map(|signer| {
            let is_due = signer.service_in(&copying.period).is_some()
                || log.listed.heard >= Some(copying.period.start)
                || copying.digests.counts_of(id).next().is_some();
            is_due.then(|| copying.copy(&log, signer)).transpose()
        });
        progress.inc(1);
        copied.transpose()
    })?;
    let mut remarks = Vec::new();
    let unknown = Vec::from_iter(ids.iter().zip(&copied).filter(|(_, copied)| copied.is_none()));
    if let Some((first, _)) = unknown.first() {
        let logs = counted(unknown.len() as u64, "log");
        remarks.push(format!(
            "The bucket also holds {logs} that no enrolled key has signed. One is log={first}."
        ));
    }
    let (mut logs, mut policies) = (Vec::new(), BTreeSet::new());
    for copied in copied.into_iter().flatten().flatten() {
        logs.push(copied.entry);
        policies.extend(copied.policies.iter().map(ToString::to_string));
        remarks.extend(copied.remarks);
    }
    for hash in policies {
        if let Some(snapshot) =
            origin.evidence.get_if_present(&format!("{}/{hash}", names::POLICIES))?
        {
            copying.packer.add(&format!("{}{hash}", bundled::POLICIES), &snapshot)?;
        }
    }
    Ok((logs, remarks))
}

fn copy_releases(bucket: &Bucket, packer: &Packer) -> Result<()> {
    let mut releases = bucket.objects(names::RELEASES)?;
    releases.retain(|object| object.size <= LARGEST_RELEASE && names::number_of(object).is_some());
    for (object, note) in releases.iter().zip(bucket.get_all(&releases)?) {
        packer.add(&format!("{}{}", bundled::RELEASES, object.name()), &note)?;
    }
    Ok(())
}
