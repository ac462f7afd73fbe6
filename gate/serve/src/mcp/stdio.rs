//! The client on stdio: one message to a line.

use std::io;

use tallygate_hosts::Outline;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Stdin, Stdout};
use tokio::sync::Mutex;

use super::message::MAX_MESSAGE_BYTES;

pub(super) struct Input(BufReader<Stdin>);

pub(super) enum Read {
    Line(Vec<u8>),
    Overlong(Box<Outline>),
}

/// Locked for a whole line, since many tasks write to the client.
pub(super) struct Output(Mutex<Stdout>);

impl Input {
    pub(super) fn new() -> Self {
        Self(BufReader::new(tokio::io::stdin()))
    }

    /// The next line, until the client closes stdin.
    pub(super) async fn next(&mut self) -> io::Result<Option<Read>> {
        let mut overlong = None::<Box<Outline>>;
        loop {
            let (mut line, limit) = (Vec::new(), MAX_MESSAGE_BYTES as u64);
            let size = (&mut self.0).take(limit).read_until(b'\n', &mut line).await?;
            if size == 0 {
                return Ok(None);
            }
            let is_cut = size == MAX_MESSAGE_BYTES && !line.ends_with(b"\n");
            if !is_cut && overlong.is_none() {
                return Ok(Some(Read::Line(line)));
            }
            // It is read to its end, since its id may come last.
            overlong.get_or_insert_default().push(&line);
            if !is_cut {
                return Ok(overlong.map(Read::Overlong));
            }
        }
    }
}

impl Output {
    pub(super) fn new() -> Self {
        Self(Mutex::new(tokio::io::stdout()))
    }

    pub(super) async fn send(&self, line: &[u8]) -> io::Result<()> {
        let mut client = self.0.lock().await;
        client.write_all(line).await?;
        client.flush().await
    }
}
