//! `tallygate-replay`: decides past calls again.

mod demo;
mod history;
mod policies;
mod recheck;
mod stored;
mod suggest;
mod what_if;

use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};
use tallygate_policy::STACK_BYTES;
use tallygate_report::StoreArgs;
use tallygate_view::console::exit_code;
use tallygate_view::page::Format;

#[global_allocator]
static ALLOCATOR: jemallocator::Jemalloc = jemallocator::Jemalloc;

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

fn main() -> ExitCode {
    tallygate_receipts::survive_file_size_limit();
    let cli = Cli::parse();
    let deciding = thread::Builder::new().stack_size(STACK_BYTES).spawn(|| run(cli));
    // A panic has printed its own message.
    let panicked = |_| Ok(ExitCode::from(2));
    exit_code(
        deciding.context("cannot start a thread").and_then(|t| t.join().unwrap_or_else(panicked)),
    )
}

fn run(cli: Cli) -> Result<ExitCode> {
    match cli.command {
        Some(Command::History(args)) => return history::run(&args),
        Some(Command::Suggest(args)) => return suggest::run(&args),
        Some(Command::Demo(args)) => return demo::run(&args),
        None => {}
    }
    let parquet = cli.parquet.as_deref();
    if let Some(candidate) = cli.what_if.candidate()? {
        let summary = what_if::run(cli.stores.open()?, &candidate, &cli.what_if, parquet)?;
        summary.page().print(cli.format, &summary)?;
        return Ok(summary.exit_code());
    }
    let service = cli.against.as_deref().map(recheck::Service::at).transpose()?;
    let options = recheck::Options { service: service.as_ref(), parquet, lists_all: cli.all };
    let summary = recheck::run(cli.stores.open()?, options)?;
    summary.page().print(cli.format, &summary)?;
    Ok(summary.exit_code())
}
