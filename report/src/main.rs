//! `tallygate-report`.

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tallygate_analysis::{ReportArgs, StoreArgs};
use tallygate_feed::FeedArgs;
use tallygate_fleet::{BundleArgs, PublishArgs, ShipArgs, Storage};
use tallygate_view::console::exit_code;
use tallygate_view::sibling;

#[global_allocator]
static ALLOCATOR: jemallocator::Jemalloc = jemallocator::Jemalloc;

const EXAMPLES: &str = "\
Examples:
  tallygate-report --since 7d
  tallygate-report laptops/* --html week.html
  tallygate-report --rule 'guard.git.*' --format json
  tallygate-report --parquet out
  tallygate-report s3://audit/agents --keys fleet.keys --expect-policy policy.toml

Exits with 0 if the input verifies, 1 if it does not or a machine is not as
expected, and 2 if there is no report.";

const SHIP_EXAMPLES: &str = "\
Examples:
  tallygate-report ship s3://audit/agents
  tallygate-report ship s3://audit/agents --bodies s3://audit-bodies/agents
  tallygate-report ship /mnt/fleet

S3 is reached with the usual AWS settings. Exits with 0 if all is shipped, 1 if a
store has lost or changed receipts, and 2 if it could not finish: run it again.";

const PUBLISH_EXAMPLES: &str = "\
Examples:
  tallygate-report publish s3://audit/agents --keys fleet.keys
  tallygate-report publish s3://audit/agents --keys fleet.keys \\
      --sign collector.key --stamp https://tsa.example.com

Exits with 0 if all that is new verifies, 1 if it does not or the bucket
contradicts its digests, and 2 if it could not finish: run it again.";

const BUNDLE_EXAMPLES: &str = "\
Example:
  tallygate-report bundle s3://audit/agents --keys fleet.keys \\
      --since 2026-03-01 --until 2026-04-01 --sign collector.key -o march.zip

The bundle is written whatever it finds, and says whether the period is complete.
Exits with 0 if its evidence verifies, 1 if it does not, and 2 if there is no bundle.";

const FEED_EXAMPLES: &str = "\
Examples:
  tallygate-report feed --as ocsf --cursor ~/.tallygate/siem.cursor >> events.jsonl
  tallygate-report feed s3://audit/agents --keys fleet.keys --as otlp \\
      --cursor siem.cursor --to https://collector.example.com:4318

Credentials go in OTEL_EXPORTER_OTLP_HEADERS. Exits with 0 if all that is new is
sent, 1 if there is a finding about a chain or the receiver rejected events, and
2 if it could not finish: run it again.";

/// Show what enforcement would have blocked, from verified receipts
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
#[command(disable_help_subcommand = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    stores: StoreArgs,
    #[command(flatten)]
    report: ReportArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Upload new receipts, checkpoints and policies to a bucket or a folder
    #[command(after_help = SHIP_EXAMPLES)]
    Ship(ShipArgs),
    /// Verify what has been shipped, and add it to the Parquet tables in that bucket
    #[command(after_help = PUBLISH_EXAMPLES)]
    Publish(PublishArgs),
    /// Write one archive of a fleet's period for an auditor, which verifies and replays offline
    #[command(after_help = BUNDLE_EXAMPLES)]
    Bundle(BundleArgs),
    /// Send what is new to a SIEM, as OCSF events or OpenTelemetry logs
    #[command(after_help = FEED_EXAMPLES)]
    Feed(FeedArgs),
}

fn main() -> ExitCode {
    if tallygate_replay::was_handed_over() {
        return tallygate_replay::main(Some(&Storage));
    }
    tallygate_receipts::survive_file_size_limit();
    match std::env::args_os().next().as_ref().and_then(|name| name.to_str()) {
        Some(sibling::FLEET) => return exit_code(tallygate_fleet::run_handed_over()),
        Some(sibling::SEARCH) => return exit_code(tallygate_search::run_handed_over(&Storage)),
        Some(sibling::VERIFY) => {
            return exit_code(tallygate_audit::run_handed_over(
                &Storage,
                tallygate_fleet::digests_at,
            ));
        }
        _ => {}
    }
    let cli = Cli::parse();
    exit_code(match cli.command {
        Some(Command::Ship(ship)) => ship.run(),
        Some(Command::Publish(publish)) => publish.run(),
        Some(Command::Bundle(bundle)) => bundle.run(),
        Some(Command::Feed(feed)) => feed.run(&Storage),
        None => {
            let stores = cli.stores.open_part(Some(&Storage), cli.report.extent());
            stores.and_then(|stores| cli.report.run(stores))
        }
    })
}
