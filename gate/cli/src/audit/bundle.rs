//! `bundle`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use chrono::Utc;
use serde_json::json;
use tallygate_core::Time;
use tallygate_engine::Home;
use tallygate_receipts::Contents;

use super::{moment, verify};
use crate::output::{FINDING, FormatFlag, say, say_json};

/// Write one archive for an auditor, which verifies and replays on any machine. For a fleet, see `report bundle`
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tallygate bundle --since 2026-03-01 --until 2026-04-01 -o march.tar"
)]
pub(crate) struct Args {
    /// The tar archive to write, never compressed [default: tallygate-TIME.tar]
    #[arg(short, long, alias = "out", value_name = "FILE")]
    output: Option<PathBuf>,
    /// From this time on: 30d, a date (UTC) or an RFC 3339 time. Days are bundled whole
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Time>,
    /// Up to this time, which is left out
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<Time>,
    /// Leave out commands, paths and names. It then verifies, but cannot be replayed
    #[arg(long)]
    no_bodies: bool,
    #[command(flatten)]
    format: FormatFlag,
}

pub(super) fn run(args: &Args, home: &Home) -> Result<ExitCode> {
    let now = Utc::now();
    let dated = || format!("tallygate-{}.tar", now.format("%Y%m%dT%H%M%SZ")).into();
    let file = args.output.clone().unwrap_or_else(dated);
    let mut contents = Contents::default();
    (contents.since, contents.until) = (args.since, args.until);
    contents.without_bodies = args.no_bodies;

    let bundled = home.log().bundle(&file, contents, now)?;
    let intact = bundled.bundle.intact && bundled.source.intact;
    let file = file.display().to_string();
    if args.format.is_json() {
        say_json(&json!({
            "file": file,
            "intact": intact,
            "receipts": bundled.bundle.receipts,
            "bundle": bundled.bundle,
            "source": bundled.source,
        }));
    } else {
        say(format_args!("Wrote {file}"));
        verify::describe("The bundle", &bundled.bundle);
        if !bundled.source.intact {
            verify::describe("The store that it came from", &bundled.source);
        }
    }
    Ok(if intact { ExitCode::SUCCESS } else { FINDING.into() })
}
