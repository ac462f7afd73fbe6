//! The commands of `tallygate-replay`, which decide past calls again.
//!
//! This crate is internal to Tallygate, and changes in any release.

mod demo;
mod hand_over;
mod history;
mod recheck;
mod suggest;
mod what_if;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tallygate_analysis::{Backend, StoreArgs};
use tallygate_view::console::exit_code;
use tallygate_view::page::Format;

pub use hand_over::was_handed_over;
pub use recheck::{Listed, Tally, recheck_all};
pub use tallygate_recheck::stored::Example;
pub use tallygate_recheck::with_stack_to_decide;
pub use what_if::{WhatIf, managed_what_if};

const EXAMPLES: &str = "\
Examples:
  tallygate-replay                           is every verdict still the same?
  tallygate-replay --policy next.toml        what would this policy have changed?
  tallygate-replay --against http://127.0.0.1:8787
  tallygate-replay laptops/* --parquet out

Exits with 1 if a receipt does not hold, a call is loosened or the input does
not verify, and with 2 if it could not run.";

/// Decide past calls again, from the facts that their receipts hold
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// How to print the result: table, json, csv or markdown
    #[arg(long, default_value = "table")]
    format: Format,
    /// Also export receipts, findings and one row for each call decided again
    #[arg(long, value_name = "DIR")]
    parquet: Option<PathBuf>,
    /// Have the service at this address decide, with the key in TALLYGATE_API_KEY
    #[arg(long, value_name = "URL", conflicts_with = "policy")]
    against: Option<String>,
    /// List every call that is different, lossy or judged otherwise today, not only the first
    #[arg(long, conflicts_with = "policy")]
    all: bool,
    #[command(flatten)]
    stores: StoreArgs,
    #[command(flatten)]
    what_if: what_if::Args,
}

#[derive(Subcommand)]
enum Command {
    History(history::Args),
    Suggest(suggest::Args),
    Demo(demo::Args),
}

impl Cli {
    fn needs_backend(&self) -> bool {
        match &self.command {
            Some(Command::History(args)) => args.report.parquet.is_some(),
            Some(Command::Suggest(args)) => args.stores.names_a_bucket(),
            Some(Command::Demo(args)) => args.report.parquet.is_some(),
            None => self.parquet.is_some() || self.stores.names_a_bucket(),
        }
    }
}

/// Runs this process's command line. A command that needs a `backend` and has none is handed over.
pub fn main(backend: Option<&'static dyn Backend>) -> ExitCode {
    exit_code(hand_over::arguments().map(Cli::parse_from).and_then(|cli| {
        if backend.is_none() && cli.needs_backend() {
            return Err(hand_over::to_report());
        }
        tallygate_receipts::survive_file_size_limit();
        with_stack_to_decide(|| run(cli, backend))
    }))
}

fn run(cli: Cli, backend: Option<&'static dyn Backend>) -> Result<ExitCode> {
    match cli.command {
        Some(Command::History(args)) => return history::run(&args, backend),
        Some(Command::Suggest(args)) => return suggest::run(&args, backend),
        Some(Command::Demo(args)) => return demo::run(&args, backend),
        None => {}
    }
    let parquet = cli.parquet.as_deref();
    if let Some(candidate) = cli.what_if.candidate()? {
        let summary = what_if::run(cli.stores.open(backend)?, &candidate, &cli.what_if, parquet)?;
        summary.page().print(cli.format, &summary)?;
        return Ok(summary.exit_code());
    }
    let service = cli.against.as_deref().map(recheck::Service::at).transpose()?;
    let options = recheck::Options { service: service.as_ref(), parquet, lists_all: cli.all };
    let summary = recheck::run(cli.stores.open(backend)?, options)?;
    summary.page().print(cli.format, &summary)?;
    Ok(summary.exit_code())
}
