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
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::GRACE;
use super::conversation::Conversation;
use super::folders::Folders;
use super::gating::{Gating, Screened};
use super::message::{CANCELLED, Message, no_answer, response};
use super::requests::Request;
use super::stdio::{Input, Output, Read};
use crate::signals::Stop;
use crate::state::State;
use crate::tell;

struct Proxy {
    gating: Gating,
    conversation: Conversation,
    client: Output,
    /// Whether the client has closed stdin. It is locked while a line is screened.
    has_left: Mutex<bool>,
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

    *gating.folders.lock() = Folders::among(arguments);
    let (conversation, has_left) = Default::default();
    let proxy = Arc::new(Proxy { gating, conversation, client: Output::new(), has_left });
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
    // A call that is being judged is let in first, and none after it.
    let has_left = proxy.has_left.lock().await;
    proxy.give_up_all(status, *has_left && status.success()).await;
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
            let screened = self.screen(read).await;
            if let Some(refusal) = screened.refusal {
                self.client.send(format!("{refusal}\n").as_bytes()).await?;
            }
            server.write_all(&screened.forward).await?;
        }
        *self.has_left.lock().await = true;
        Ok(())
    }

    async fn screen(&self, read: Read) -> Screened {
        let _screening = self.has_left.lock().await;
        let line = match read {
            Read::Line(line) => line,
            Read::Overlong(outline) => return self.gating.refuse_overlong(&outline).await,
        };
        Message::all_in(&line).iter().for_each(|it| self.gating.folders.lock().hear(it));
        let screened = self.gating.screen(&self.conversation, line).await;
        // A server need not answer what is cancelled.
        let forwarded = Message::all_in(&screened.forward);
        let cancelled = forwarded.iter().filter_map(|it| self.conversation.cancel(&it.cancels()?));
        self.gating.give_up(cancelled.collect(), &no_answer(CANCELLED)).await;
        screened
    }

    /// Ends the requests that the server has left open. After an orderly end nobody waits for them.
    async fn give_up_all(&self, status: ExitStatus, is_orderly: bool) {
        let cause = format!("the server has ended ({status})");
        let error = no_answer(&cause);
        let (ids, requests) = self.conversation.withdraw(None);
        let awaited = ids.iter().zip(&requests).filter(|(_, it)| !matches!(it, Request::Cancelled));
        let errors: String = awaited
            .map(|(id, _)| response(Some(&id.to_string()), "error", &error) + "\n")
            .collect();
        self.gating.give_up(requests, &error).await;
        if !is_orderly && !errors.is_empty() {
            tell(format_args!("{cause} before it had answered"));
            let _ = timeout(GRACE, self.client.send(errors.as_bytes())).await;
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
