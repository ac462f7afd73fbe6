//! `tallygate fleet`: policy comes down the way receipts go up.

mod channel;
mod keygen;
mod listing;
mod release;
mod signing;
mod site;
mod steering;
mod sync;
mod trial;
mod vetting;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use tallygate_audit::release_manifest as manifest;
use tallygate_replay::with_stack_to_decide;

const KEYGEN_EXAMPLES: &str = "\
Examples:
  tallygate fleet keygen fleet.key > fleet.pub
  tallygate fleet keygen collector.key --collector >> fleet.keys";

const RELEASE_EXAMPLES: &str = "\
Examples:
  tallygate fleet release s3://audit/agents --key fleet.key --policy base.toml
  tallygate fleet release s3://audit/agents --key fleet.key --policy new.toml --shadow
  tallygate fleet release s3://audit/agents --key fleet.key --policy new.toml --canary 10

Exits with 1 if the policy is unfit, or if a dry run finds that it is, or may
be, milder than the one that all machines have.";

const PROMOTE_EXAMPLES: &str = "\
Example:
  tallygate fleet promote s3://audit/agents --key fleet.key";

const ROLLBACK_EXAMPLES: &str = "\
Examples:
  tallygate fleet rollback s3://audit/agents --key fleet.key
  tallygate fleet rollback s3://audit/agents --key fleet.key --to baseline";

const RELEASES_EXAMPLES: &str = "\
Example:
  tallygate fleet releases s3://audit/agents --trust fleet.pub

Exits with 1 if machines would refuse what the bucket offers.";

const SYNC_EXAMPLES: &str = "\
Examples:
  tallygate fleet sync s3://audit/agents --trust fleet.pub
  tallygate fleet sync /mnt/fleet --trust fleet.pub --to trial/policy.toml

Exits with 1 if it refuses the release, and 2 if it could not get one. Either way
the policy stays as it was.";

#[derive(Parser)]
#[command(bin_name = "tallygate fleet", version, disable_help_subcommand = true)]
enum Command {
    /// Write a private key for signing releases or digests, and print its public key
    #[command(after_help = KEYGEN_EXAMPLES)]
    Keygen(keygen::KeygenArgs),
    /// Check a policy, show what it would do to the fleet, and sign it
    #[command(after_help = RELEASE_EXAMPLES)]
    Release(release::ReleaseArgs),
    /// Give the candidate to all machines
    #[command(after_help = PROMOTE_EXAMPLES)]
    Promote(steering::PromoteArgs),
    /// Withdraw the candidate, or else go back to the policy before
    #[command(after_help = ROLLBACK_EXAMPLES)]
    Rollback(steering::RollbackArgs),
    /// List what has been released
    #[command(after_help = RELEASES_EXAMPLES)]
    Releases(listing::ListingArgs),
    /// Verify the fleet's release, and install it as the managed policy
    #[command(after_help = SYNC_EXAMPLES)]
    Sync(sync::SyncArgs),
}

/// Runs this process's command line, as `tallygate fleet` handed it over.
pub fn run_handed_over() -> Result<ExitCode> {
    let command = Command::parse();
    with_stack_to_decide(|| match command {
        Command::Keygen(args) => args.run(),
        Command::Release(args) => args.run(),
        Command::Promote(args) => args.run(),
        Command::Rollback(args) => args.run(),
        Command::Releases(args) => args.run(),
        Command::Sync(args) => args.run(),
    })
}
