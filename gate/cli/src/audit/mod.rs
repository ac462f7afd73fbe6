//! The commands that check, sign, thin out and hand over the receipts.

mod bundle;
mod checkpoint;
mod forget_bucket;
mod imports;
mod removal;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use tallygate_analysis::moment;
use tallygate_engine::Gate;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Verify(verify::Args),
    Checkpoint(checkpoint::Args),
    Erase(removal::EraseArgs),
    Prune(removal::PruneArgs),
    ForgetBucket(forget_bucket::Args),
    Bundle(bundle::Args),
}

pub(crate) fn run(command: Command, gate: &Gate) -> Result<ExitCode> {
    match command {
        Command::Verify(args) => verify::run(&args, gate.home()),
        Command::Checkpoint(args) => checkpoint::run(&args, gate.home()),
        Command::Erase(args) => removal::erase(&args, gate),
        Command::Prune(args) => removal::prune(&args, gate),
        Command::ForgetBucket(args) => forget_bucket::run(&args, gate),
        Command::Bundle(args) => bundle::run(&args, gate.home()),
    }
}

/// `1 body`, `2 bodies`.
fn counted(count: u64, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}
