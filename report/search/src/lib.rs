//! `tallygate log`, `why`, `policy show` and `policy diff`: finding calls and policies in stores.
//!
//! This crate is internal to Tallygate, and changes in any release.
//!
//! The hook's program links it, and hands a search of a bucket to `tallygate-report`.

mod effects;
mod follow;
mod format;
mod kept;
mod log;
mod paths;
mod policies;
mod query;
mod reader;
mod row;
mod sample;
mod search;
mod sequels;
mod story;
mod why;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tallygate_analysis::{Backend, StoreArgs};
use tallygate_view::sibling;

pub use format::{FormatFlag, text_or_json};
pub use policies::PolicyCommand;

const LOG_EXAMPLES: &str = "\
Examples:
  tallygate log -n 50 --stops
  tallygate log --session 8f2c41d0
  tallygate log s3://audit/agents --program terraform --since 7d
  tallygate log march.zip --sample 25 --seed 'audit 2026'
  tallygate log --path 'config/*.yml' --follow

Exits with 1 if the receipts do not verify.";

const WHY_EXAMPLES: &str = "\
Examples:
  tallygate why
  tallygate why 412
  tallygate why 91c4e07a:412 s3://audit/agents
  tallygate why s3://audit/agents --person dev-017

Exits with 1 if there is no such call, it does not replay to what its receipt
says, or the receipts do not verify.";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find calls, or tell a session's story
    #[command(after_help = LOG_EXAMPLES)]
    Log(log::LogArgs),
    /// Explain and replay the last call that was, or would have been, stopped
    #[command(after_help = WHY_EXAMPLES, mut_arg("stores", why::describe_words))]
    Why(why::WhyArgs),
}

impl Command {
    /// `home` is the gate's own folder, where a flag has named it.
    pub fn run_or_hand_over(mut self, home: Option<PathBuf>) -> Result<ExitCode> {
        hand_over_if_needed(self.stores())?;
        self.run(home, None)
    }

    fn stores(&mut self) -> &mut StoreArgs {
        match self {
            Self::Log(args) => &mut args.stores,
            Self::Why(args) => &mut args.stores,
        }
    }

    fn run(
        mut self,
        home: Option<PathBuf>,
        backend: Option<&'static dyn Backend>,
    ) -> Result<ExitCode> {
        self.stores().home = home;
        match self {
            Self::Log(args) => args.run(backend),
            Self::Why(args) => args.run(backend),
        }
    }
}

/// Becomes `tallygate-report` if only that can read the `stores`.
fn hand_over_if_needed(stores: &StoreArgs) -> Result<()> {
    if !stores.names_a_bucket() {
        return Ok(());
    }
    Err(sibling::hand_to_report(sibling::SEARCH))
}

#[derive(Parser)]
#[command(bin_name = "tallygate")]
struct HandedOver {
    #[command(subcommand)]
    command: AnyCommand,
    #[arg(long, global = true)]
    home: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum AnyCommand {
    #[command(flatten)]
    Search(Box<Command>),
    #[command(subcommand)]
    Policy(Box<PolicyCommand>),
}

/// Runs this process's command line, as `tallygate` handed it over.
pub fn run_handed_over(backend: &'static dyn Backend) -> Result<ExitCode> {
    let HandedOver { command, home } = HandedOver::parse();
    match command {
        AnyCommand::Search(command) => command.run(home, Some(backend)),
        AnyCommand::Policy(command) => command.run(home, Some(backend)),
    }
}
