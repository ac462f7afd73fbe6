//! `checkpoint`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use chrono::Utc;
use serde_json::json;
use tallygate_engine::Home;

use crate::output::FormatFlag;

/// Sign the head of the log and print the note. Keep it where this account cannot change it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tallygate checkpoint > march.note\n  \
                        tallygate checkpoint --public-key > laptop.pub")]
pub(crate) struct Args {
    /// Print the key that checks this log's checkpoints, and sign nothing
    #[arg(long)]
    public_key: bool,
    #[command(flatten)]
    format: FormatFlag,
}

pub(super) fn run(args: &Args, home: &Home) -> Result<ExitCode> {
    let log = home.log();
    let key = log.public_key()?.to_string();
    let (text, object) = if args.public_key {
        (format!("{key}\n"), json!({ "key": key }))
    } else {
        let note = log.checkpoint(Utc::now())?;
        let text = note.to_string();
        let object = json!({ "head": note.head(), "at": note.at(), "key": key, "note": text });
        (text, object)
    };
    let text = if args.format.is_json() { format!("{object:#}\n") } else { text };
    // Unlike a report, a note that went nowhere must not pass for one that was kept.
    io::stdout().write_all(text.as_bytes()).context("cannot print it")?;
    Ok(ExitCode::SUCCESS)
}
