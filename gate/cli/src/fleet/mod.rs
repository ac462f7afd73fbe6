//! `fleet`: one policy for many machines. What needs the network or a release key is handed over.

mod setup;
mod timers;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use tallygate_view::sibling;

use crate::sibling::ForwardedArgs;

/// Release a signed policy to many machines, and set each of them up
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Setup(setup::Args),
    /// Make a key that signs releases or digests, and print its public half
    Keygen(ForwardedArgs),
    /// Sign a policy and publish it, to every machine or to a share of them
    Release(ForwardedArgs),
    /// Withdraw the candidate, or else go back to the policy before
    Rollback(ForwardedArgs),
    /// Give the candidate to all machines
    Promote(ForwardedArgs),
    /// List what has been released
    Releases(ForwardedArgs),
    /// Verify the newest release, and install it as this machine's managed policy
    Sync(ForwardedArgs),
}

pub(crate) fn run(args: Args, home: Option<PathBuf>) -> Result<ExitCode> {
    let (name, rest) = match args.command {
        Command::Setup(args) => return setup::run(&args),
        Command::Keygen(rest) => ("keygen", rest),
        Command::Release(rest) => ("release", rest),
        Command::Rollback(rest) => ("rollback", rest),
        Command::Promote(rest) => ("promote", rest),
        Command::Releases(rest) => ("releases", rest),
        Command::Sync(rest) => ("sync", rest),
    };
    Err(rest.hand_to(sibling::command("tallygate-report").arg0(sibling::FLEET).arg(name), home))
}
