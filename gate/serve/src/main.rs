//! `tallygate-serve`: the gate over HTTP, and as a proxy in front of an MCP server.

mod checker;
mod facts;
mod flusher;
mod http;
mod keys;
mod mcp;
mod operator;
mod outlet;
mod pins;
mod pool;
mod signals;
mod state;
mod wrap;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use checker::Checker;
use clap::{Parser, Subcommand};
use operator::tell;
use state::State;
use tallygate_engine::internal::shared::URL_VARIABLE;
use tallygate_engine::{Gate, Home};
use tallygate_hosts::Folders;
use wrap::Direction;

#[global_allocator]
static ALLOCATOR: jemallocator::Jemalloc = jemallocator::Jemalloc;

const AFTER_HELP: &str = "\
Example:
  tallygate-serve --listen 127.0.0.1:8787
  tallygate-serve key add support-bot --role caller --platform tenant=acme
  tallygate-serve mcp --name billing -- ./billing-server
  tallygate-serve wrap ~/.cursor/mcp.json

Environment:
  TALLYGATE_API_KEY       a shared key for checks; beyond loopback, it or a named key is required
  TALLYGATE_APPROVER_KEY  a shared key for listing and deciding approvals";

/// Runs the Tallygate gate over HTTP, or in front of an MCP server.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    http: http::Args,
    /// How long a check may take before it is answered as a failure
    #[arg(long, global = true, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=3600))]
    #[arg(default_value_t = Gate::DEADLINE.as_secs())]
    timeout: u64,
    /// The gate's own folder [default: $TALLYGATE_HOME, or ~/.tallygate]
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,
    /// The file of named keys [default: $TALLYGATE_KEYS, or keys.toml in the gate's folder]
    #[arg(long, global = true, value_name = "FILE")]
    keys: Option<PathBuf>,
    /// Share sessions, totals and approvals with other replicas, in the database at postgres://…
    #[arg(long, global = true, value_name = "URL", env = URL_VARIABLE, hide_env_values = true)]
    state: Option<String>,
    /// A note that `wrap` leaves among the proxy's arguments, and that only `unwrap` reads
    #[arg(long = "was", global = true, hide = true)]
    _was: Vec<String>,
}

#[derive(Subcommand)]
enum Command {
    Key(keys::command::Args),
    Mcp(mcp::Args),
    Pins(pins::command::Args),
    /// Put the proxy before every server in an MCP client's settings
    Wrap(wrap::Args),
    /// Take the proxy out of an MCP client's settings again
    Unwrap(wrap::Args),
}

fn main() -> ExitCode {
    tallygate_receipts::survive_file_size_limit();
    let code = run(Cli::parse()).unwrap_or_else(|error| {
        tell(format_args!("error: {error:#}"));
        ExitCode::from(2)
    });
    operator::drain();
    code
}

fn run(cli: Cli) -> Result<ExitCode> {
    let has_home = cli.home.is_some();
    let home = Home::from_env_or(cli.home)?;
    let moved = Folders::from_env(home.dir(), home.user_home()).moved();
    let key_file = keys::Location::of(cli.keys, &home);
    // The other commands work on files, also while the database is down.
    let url = cli.state.filter(|_| matches!(cli.command, None | Some(Command::Mcp(_))));
    let state = url.map(|url| State::open(&url, &home)).transpose()?;
    let gate = Gate::open(home.with_moved_settings(moved));
    let timeout = Duration::from_secs(cli.timeout);
    let runtime = Checker::runtime()?;
    let ended = runtime.block_on(async {
        match cli.command {
            Some(Command::Key(args)) => {
                keys::command::run(args, &gate, &key_file).map(|()| ExitCode::SUCCESS)
            }
            Some(Command::Mcp(args)) => mcp::run(args, Checker::new(gate, timeout, state)).await,
            Some(Command::Pins(args)) => pins::command::run(args, &gate),
            Some(Command::Wrap(args)) => wrap::run(Direction::Wrap, &args, &gate, has_home),
            Some(Command::Unwrap(args)) => wrap::run(Direction::Unwrap, &args, &gate, has_home),
            None => http::run(cli.http, gate, timeout, state, key_file).await,
        }
    });
    // What still runs has hung, and has been answered.
    runtime.shutdown_background();
    ended
}
