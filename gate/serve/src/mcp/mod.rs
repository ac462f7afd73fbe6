//! `mcp`: a proxy on stdio between an MCP client and the server that it starts.

mod calls;
mod gating;
mod message;
mod requests;
mod tools;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use gating::Gating;
use rustix::process::{Pid, Signal, kill_process};
use tallygate_engine::internal::shared::URL_VARIABLE;
use tallygate_hosts::Outline;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Stdout};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::checker::Checker;
use crate::signals::Stop;
use crate::state::State;

const MAX_MESSAGE_BYTES: u64 = 32 << 20;
/// How long a server may take to obey SIGTERM.
const GRACE: Duration = Duration::from_secs(2);

/// Start an MCP server on stdio, and gate its tool calls
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  tallygate-serve mcp --name billing -- ./billing-server --verbose\n\n\
                        Its tool `refund` is then judged as `mcp__billing__refund`."
)]
pub(crate) struct Args {
    /// The server's name in rules and receipts
    #[arg(long, default_value = "server")]
    name: String,
    /// The session that budgets and approvals belong to [default: a new one for each run]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The server's program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "SERVER")]
    server: Vec<OsString>,
}

struct Proxy {
    gating: Gating,
    /// Locked for a whole line, since both directions write to the client.
    client: Mutex<Stdout>,
}

/// Ends when the server does, and with its exit code.
pub(crate) async fn run(args: Args, checker: Checker) -> Result<ExitCode> {
    let mut stop = Stop::catch()?;
    checker.state.iter().for_each(State::start_telling);
    let password = checker.state.as_ref().and_then(State::secret_variable);
    let gating = Gating::new(checker, args.name, args.session)?;
    let (program, arguments) = args.server.split_first().context("no server is named")?;
    let mut command = Command::new(program);
    for secret in ["TALLYGATE_APPROVER_KEY", URL_VARIABLE].into_iter().chain(password) {
        command.env_remove(secret);
    }
    let mut server = command
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot start the server {}", program.display()))?;
    let (input, output) =
        server.stdin.take().zip(server.stdout.take()).context("the server has no pipes")?;

    let proxy = Arc::new(Proxy { gating, client: Mutex::new(tokio::io::stdout()) });
    tokio::spawn(proxy.clone().relay_to_server(input));
    let answers = tokio::spawn(proxy.clone().relay_to_client(output));
    let status = tokio::select! {
        status = server.wait() => status?,
        () = stop.requested() => terminate(&mut server).await?,
    };
    // Its last answers are still to pass, but a process that it left behind may hold the pipe open.
    tokio::select! {
        _ = timeout(proxy.gating.checker.timeout, answers) => {}
        () = stop.requested() => {}
    }
    proxy.gating.end().await;
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| u8::try_from(code).ok()).unwrap_or(2).into())
}

impl Proxy {
    /// One message at a time, so that a cancellation cannot overtake its call. Returning closes the
    /// server's stdin, which asks it to exit.
    async fn relay_to_server(self: Arc<Self>, mut server: ChildStdin) -> io::Result<()> {
        let mut client = BufReader::new(tokio::io::stdin());
        let mut overlong = None::<Outline>;
        loop {
            let mut line = Vec::new();
            let size = (&mut client).take(MAX_MESSAGE_BYTES).read_until(b'\n', &mut line).await?;
            if size == 0 {
                return Ok(());
            }
            let cut = size as u64 == MAX_MESSAGE_BYTES && !line.ends_with(b"\n");
            let screened = if cut || overlong.is_some() {
                // It is read to its end, since its id may come last.
                let mut outline = overlong.take().unwrap_or_default();
                outline.push(&line);
                if cut {
                    overlong = Some(outline);
                    continue;
                }
                self.gating.refuse_overlong(&outline, MAX_MESSAGE_BYTES).await
            } else {
                self.gating.screen(line).await
            };
            if let Some(refusal) = screened.refusal {
                self.send(format!("{refusal}\n").as_bytes()).await?;
            }
            server.write_all(&screened.forward).await?;
        }
    }

    async fn relay_to_client(self: Arc<Self>, server: ChildStdout) -> io::Result<()> {
        let mut server = BufReader::new(server);
        loop {
            let mut line = Vec::new();
            if server.read_until(b'\n', &mut line).await? == 0 {
                return Ok(());
            }
            // Recorded first, so that the client's next call is judged in the light of it.
            let line = self.gating.observe(line).await;
            self.send(&line).await?;
        }
    }

    async fn send(&self, line: &[u8]) -> io::Result<()> {
        let mut client = self.client.lock().await;
        client.write_all(line).await?;
        client.flush().await
    }
}

async fn terminate(server: &mut Child) -> io::Result<ExitStatus> {
    if let Some(pid) = server.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        let _ = kill_process(pid, Signal::TERM);
    }
    if timeout(GRACE, server.wait()).await.is_err() {
        server.start_kill()?;
    }
    server.wait().await
}
