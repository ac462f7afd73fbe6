//! The report's flags, and running it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use tallygate_receipts::Step;
use tallygate_view::Filter;
use tallygate_view::console::inform;
use tallygate_view::page::{Format, Page};

use crate::filter_args::FilterArgs;
use crate::fleet::standing::{Fleet, Latest};
use crate::fleet::watch::{Watch, WatchArgs};
use crate::readiness::Thresholds;
use crate::snapshots::Snapshots;
use crate::summary::Summary;
use crate::tables::{self, Length};
use crate::tally::{Excerpts, Tally};
use crate::{Extent, Integrity, Stores, html, output};

/// The flags of every command that prints the report.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct ReportArgs {
    /// How to print the result: table, json, csv or markdown
    #[arg(long, default_value = "table")]
    pub format: Format,
    /// Show every row of every table, the rules that had no hits, and with --rule every hit
    #[arg(long)]
    pub all: bool,
    /// Also write the report as one self-contained web page
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Also export every receipt and finding, whatever the filters say
    #[arg(long, value_name = "DIR")]
    pub parquet: Option<PathBuf>,
    /// Export commands, paths, names and outcomes too, as the tables `payloads` and `effects`
    #[arg(long, requires = "parquet")]
    pub payloads: bool,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    thresholds: Thresholds,
    #[command(flatten)]
    watch: WatchArgs,
}

/// A finished report. Serialised, it is the object that `--format json` prints.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct Report {
    summary: Summary,
    #[serde(skip)]
    length: Length,
}

impl Report {
    /// Its tables, which a caller may add to before printing them.
    pub fn page(&self) -> Page {
        tables::page(&self.summary, self.length)
    }

    pub fn integrity(&self) -> &Integrity {
        &self.summary.integrity
    }
}

impl ReportArgs {
    /// How much of each log the report needs.
    pub fn extent(&self) -> Extent {
        let since = Filter::from(self.filter.clone()).since.filter(|_| self.parquet.is_none());
        since.map_or(Extent::Whole, Extent::Since)
    }

    /// Makes the report and prints it. The exit code is 1 if the input does not verify, or a
    /// machine is not as expected.
    pub fn run(&self, stores: Stores) -> Result<ExitCode> {
        let report = self.make(stores)?;
        report.page().print(self.format, &report)?;
        let code = report.integrity().conclude();
        let falls_short = report.summary.fleet.as_ref().is_some_and(|fleet| fleet.falls_short);
        Ok(if falls_short { ExitCode::FAILURE } else { code })
    }

    /// Reads the stores and writes the files that were asked for, but prints no report.
    pub fn make(&self, mut stores: Stores) -> Result<Report> {
        let mut watch = Watch::new(&self.watch)?;
        if let Some(dir) = &self.parquet {
            stores = stores.exporting(dir, self.payloads)?;
        }
        let mut tally = Tally::new(self.filter.clone().into(), self.all);
        tally.excerpts = self.html.is_some().then(Excerpts::default);
        let (mut integrity, mut latest) = self.count(&stores, &mut tally, &mut watch)?;
        // The call of such an outcome may lie in the part that was skipped.
        let has_skipped_too_much = stores.read_whole(&tally.logs_with_lone_outcomes);
        if tally.has_learned_too_late(&stores.roster) || has_skipped_too_much {
            tally = tally.again();
            (integrity, latest) = self.count(&stores.without_export(), &mut tally, &mut watch)?;
        }
        let fleet = Fleet::of(&integrity, &latest, &watch);
        let excerpts = tally.excerpts.take();
        let summary = tally.finish(self.thresholds, integrity, fleet);

        if let Some((file, excerpts)) = self.html.as_ref().zip(excerpts) {
            output::save(file, html::render(&summary, excerpts)?.as_bytes(), output::PRIVATE)?;
        }
        for path in self.html.iter().chain(&self.parquet) {
            inform(format_args!("Wrote {}", path.display()));
        }
        let length =
            if self.all || self.format == Format::Csv { Length::Full } else { Length::Short };
        Ok(Report { summary, length })
    }

    /// Reads the stores into `tally`, and gives how each log ended.
    fn count(
        &self,
        stores: &Stores,
        tally: &mut Tally,
        watch: &mut Watch,
    ) -> Result<(Integrity, BTreeMap<String, Latest>)> {
        let (mut latest, snapshots) = (BTreeMap::new(), Snapshots::default());
        let integrity =
            stores.scan_and_export(&tally.reader(stores.are_several()), |store, step| {
                let snapshot = |hash: &str| snapshots.get(store, hash);
                if let Step::Segment(digest) = step {
                    tally.add(digest, &stores.roster, snapshot);
                } else {
                    let (log, mut last) = tally.close_log(snapshot);
                    for hash in &last.policies {
                        last.posture = watch.posture(hash, || snapshot(hash));
                        last.was_managed |= last.posture.is_some_and(|posture| posture.is_managed);
                    }
                    latest.insert(log, last);
                }
                Ok(())
            })?;
        tally.close();
        Ok((integrity, latest))
    }
}
