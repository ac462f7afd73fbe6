//! A server on stdio, which the proxy starts.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};
use tallygate_engine::internal::shared::URL_VARIABLE;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::GRACE;
use super::conversation::Conversation;
use super::gating::Gating;
use super::stdio::{Input, Output, Read};
use crate::signals::Stop;
use crate::state::State;

struct Proxy {
    gating: Gating,
    conversation: Conversation,
    client: Output,
}

/// Ends when the server does, and with its exit code.
pub(super) async fn run(gating: Gating, server: &[OsString], mut stop: Stop) -> Result<ExitCode> {
    let password = gating.checker.state.as_ref().and_then(State::secret_variable);
    let (program, arguments) = server.split_first().context("no server is named")?;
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

    let proxy =
        Arc::new(Proxy { gating, conversation: Conversation::default(), client: Output::new() });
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
        let mut client = Input::new();
        while let Some(read) = client.next().await? {
            let screened = match read {
                Read::Line(line) => self.gating.screen(&self.conversation, line).await,
                Read::Overlong(outline) => self.gating.refuse_overlong(&outline).await,
            };
            if let Some(refusal) = screened.refusal {
                self.client.send(format!("{refusal}\n").as_bytes()).await?;
            }
            server.write_all(&screened.forward).await?;
        }
        Ok(())
    }

    async fn relay_to_client(self: Arc<Self>, server: ChildStdout) -> io::Result<()> {
        let mut server = BufReader::new(server);
        loop {
            let mut line = Vec::new();
            if server.read_until(b'\n', &mut line).await? == 0 {
                return Ok(());
            }
            // Recorded first, so that the client's next call is judged in the light of it.
            let line = self.gating.observe(&self.conversation, line).await;
            self.client.send(&line).await?;
        }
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
