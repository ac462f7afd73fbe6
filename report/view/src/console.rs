//! Writing to stdout and stderr, and ending a command.

use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use tallygate_core::text::printable;

/// The exit code of a command that could not do its work.
pub const COULD_NOT_RUN: u8 = 2;

/// Writes `text` to stdout as it is. A closed pipe is no error.
pub fn print(text: &str) -> Result<()> {
    stream(|out| out.write_all(text.as_bytes())).map(drop)
}

pub type Out = BufWriter<StdoutLock<'static>>;

/// Lets `write` print piece by piece, and says whether anybody still reads.
pub fn stream(write: impl FnOnce(&mut Out) -> io::Result<()>) -> Result<bool> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true).context("cannot write the output"),
    }
}

/// Writes a line to stderr with its escape codes disarmed. If nobody listens, nothing is lost.
pub fn inform(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&message.to_string()));
}

/// Writes an error to stderr. A message that starts with `error:` does not get the word twice.
pub fn complain(message: impl Display) {
    let message = message.to_string();
    inform(format_args!("error: {}", message.strip_prefix("error: ").unwrap_or(&message)));
}

/// A command's own exit code, or [`COULD_NOT_RUN`] with its error on stderr.
pub fn exit_code(result: Result<ExitCode>) -> ExitCode {
    result.unwrap_or_else(|error| {
        complain(format_args!("{error:#}"));
        COULD_NOT_RUN.into()
    })
}
