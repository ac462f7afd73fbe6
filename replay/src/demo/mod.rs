//! The demo: a scripted week through the real gate, then verified, replayed and reported.

mod laptop;
mod project;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use chrono::{Datelike, NaiveTime, TimeDelta, Utc};
use serde::Serialize;
use tallygate_analysis::{Backend, Report, ReportArgs, StoreArgs};
use tallygate_core::Time;
use tallygate_datasets::week::{self, Happening};
use tallygate_view::page::{Format, Page, Table, counted};

use crate::recheck::{self, Tally};
use laptop::Laptop;

const EXAMPLES: &str = "\
Examples:
  tallygate-replay demo
  tallygate-replay demo --html week.html
  tallygate-replay demo --keep week && tallygate-replay suggest week/*";

/// Play a week of agent work through the gate, in a scratch folder, and report on it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Keep each person's store in this new folder, to try the other commands on
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) report: ReportArgs,
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    report: &'a Report,
    replay: &'a Tally,
}

/// What the week left behind.
struct Played {
    stores: Vec<PathBuf>,
    /// The public key of each store.
    keys: Vec<String>,
    sessions: u64,
    enforced: Vec<&'static str>,
}

pub(crate) fn run(args: &Args, backend: Option<&'static dyn Backend>) -> Result<ExitCode> {
    let scratch =
        tempfile::TempDir::with_prefix("demo-").context("cannot make a scratch folder")?;
    let root = scratch.path().canonicalize()?;
    let gates = args.keep.clone().unwrap_or_else(|| root.join(".gates"));
    fs::create_dir(&gates)
        .with_context(|| format!("cannot make the new folder {}", gates.display()))?;

    let played = play(&root, &gates.canonicalize()?)?;
    let stores = StoreArgs {
        stores: played.stores.clone(),
        keys: vec![root.join("keys")],
        ..StoreArgs::default()
    };
    fs::write(root.join("keys"), played.keys.join("\n"))?;
    let options =
        recheck::Options { parquet: args.report.parquet.as_deref(), ..Default::default() };
    let replayed = recheck::run(stores.open(backend)?, options)?.tally;
    let report = args.report.make(stores.open(backend)?)?;

    let format = args.report.format;
    let mut page = report.page();
    if matches!(format, Format::Table | Format::Markdown) {
        let tables = std::mem::replace(&mut page, introduction(&played, &replayed, &report));
        page.append(tables);
        page.table(next_steps(args.keep.as_deref()));
    }
    page.print(format, &Summary { report: &report, replay: &replayed })?;
    let verified = report.integrity().conclude();
    Ok(if replayed.has_findings() { ExitCode::FAILURE } else { verified })
}

/// Plays the week with the people's homes in `homes` and their gates' in `gates`. It ends by
/// deleting the projects, so that the replay has nothing but the receipts.
fn play(homes: &Path, gates: &Path) -> Result<Played> {
    let monday = last_whole_week(Utc::now());
    let mut laptops: BTreeMap<&str, Laptop> = BTreeMap::new();
    let (mut sessions, mut enforced) = (0, Vec::new());
    for scene in week::scenes().map_err(anyhow::Error::msg)? {
        let start = monday + scene.start;
        match scene.what {
            Happening::Session(session) => {
                let laptop = match laptops.entry(session.person) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(Laptop::new(session.person, homes, gates)?),
                };
                laptop.play(&session, start)?;
                sessions += 1;
            }
            Happening::Enforce(pattern) => {
                laptops.values_mut().try_for_each(|laptop| laptop.enforce(pattern, start))?;
                enforced.push(pattern);
            }
            _ => {}
        }
    }
    let (stores, keys) = laptops.into_values().map(Laptop::retire).collect::<Result<_>>()?;
    Ok(Played { stores, keys, sessions, enforced })
}

/// The start of the latest Monday whose Friday is over.
fn last_whole_week(now: Time) -> Time {
    let five_days_ago = now.date_naive() - TimeDelta::days(5);
    let monday =
        five_days_ago - TimeDelta::days(five_days_ago.weekday().num_days_from_monday().into());
    monday.and_time(NaiveTime::MIN).and_utc()
}

fn introduction(played: &Played, replayed: &Tally, report: &Report) -> Page {
    let mut page = Page::new();
    page.headline("Tallygate demo: one week at an online shop");
    page.sentence(format!(
        "{} work with coding agents. The gate only observes until Thursday, when they enforce {}.",
        counted(played.stores.len() as u64, "person"),
        played.enforced.join(", "),
    ));
    page.sentence(format!(
        "1. Judged {} of {} in scratch git projects, and ran none.",
        counted(replayed.calls, "call"),
        counted(played.sessions, "session"),
    ));
    page.sentence(format!(
        "2. Checked each hash chain and its signatures: {}.",
        report.integrity().describe()
    ));
    page.sentence(format!("3. Deleted the projects, and replayed {}.", replayed.in_words()));
    page
}

fn next_steps(kept: Option<&Path>) -> Table {
    let mut next = Table::new("Next", &[]);
    match kept.map(Path::display) {
        Some(dir) => {
            next.note("The stores are kept. Ask for exceptions, or edit a policy and try it:");
            next.command(format!("tallygate-replay suggest {dir}/*"));
            next.command(format!("tallygate-replay {dir}/* --policy {dir}/backend/policy.toml"));
        }
        None => {
            next.note("Judge your own agents' past work, then start observing:");
            next.command("tallygate-replay history");
            next.command("tallygate init");
        }
    }
    next
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_week_is_over_before_the_demo_runs() {
        let monday_for = |now: &str| last_whole_week(now.parse().unwrap()).to_string();
        assert_eq!(monday_for("2026-03-13T23:00:00Z"), "2026-03-02 00:00:00 UTC");
        assert_eq!(monday_for("2026-03-14T00:00:00Z"), "2026-03-09 00:00:00 UTC");
    }
}
