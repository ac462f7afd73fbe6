//! `mcp`: a proxy between MCP clients and a server, which it starts or reaches over HTTP.

mod calls;
mod child;
mod conversation;
mod folders;
mod gating;
mod message;
mod remote;
mod requests;
mod routing;
mod stdio;
mod tools;
mod variable;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use gating::Gating;
pub(crate) use remote::may_be_given;

use crate::checker::Checker;
use crate::signals::Stop;
use crate::state::State;

/// How long a server has to finish once the proxy is told to stop.
const GRACE: Duration = Duration::from_secs(2);

const AFTER_HELP: &str = "\
Example:
  tallygate-serve mcp --name billing -- ./billing-server --verbose
  tallygate-serve mcp --name billing --url https://billing.example/mcp --header-from Authorization=BILLING_AUTH
  tallygate-serve mcp --name billing --url-from BILLING_URL --listen 127.0.0.1:8788

Its tool `refund` is then judged as `mcp__billing__refund`.";

/// Gate the tool calls of an MCP server, on stdio or on HTTP
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    /// The server's name in rules and receipts
    #[arg(long, default_value = "server")]
    name: String,
    /// Keep the pins under this name, as for two servers with one --name [default: --name]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pin_as: Option<String>,
    /// The session that budgets and approvals belong to [default: a new one for each run]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The endpoint of a server on Streamable HTTP, in the place of a program
    #[arg(long, conflicts_with = "server")]
    url: Option<String>,
    /// Take the endpoint from this environment variable, which keeps it out of the process list
    #[arg(long, value_name = "VARIABLE", conflicts_with_all = ["server", "url"])]
    url_from: Option<String>,
    /// Send this header to the server, with the value of this environment variable
    #[arg(long, value_name = "NAME=VARIABLE", conflicts_with_all = ["server", "listen"])]
    header_from: Vec<String>,
    /// Send the token in this environment variable as `Authorization: Bearer`
    #[arg(long, value_name = "VARIABLE", conflicts_with_all = ["server", "listen"])]
    bearer_from: Option<String>,
    /// Serve clients over HTTP at this loopback address, and not on stdio
    #[arg(long, value_name = "ADDR", conflicts_with = "server")]
    listen: Option<String>,
    /// The server's program and its arguments
    #[arg(required_unless_present_any = ["url", "url_from"])]
    #[arg(trailing_var_arg = true, value_name = "SERVER")]
    server: Vec<OsString>,
}

pub(crate) async fn run(args: Args, checker: Checker) -> Result<ExitCode> {
    let stop = Stop::catch()?;
    checker.state.iter().for_each(State::start_telling);
    let url_from = args.url_from.map(|it| variable::read(&it, "the server's address"));
    let gating = Gating::new(checker, args.name, args.pin_as, args.session)?;
    match url_from.transpose()?.or(args.url) {
        Some(url) => {
            remote::run(
                gating,
                &url,
                &args.header_from,
                args.bearer_from.as_deref(),
                args.listen,
                stop,
            )
            .await
        }
        None => child::run(gating, &args.server, stop).await,
    }
}
