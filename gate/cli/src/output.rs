//! How the commands print.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use chrono::TimeDelta;
use serde_json::{Value, json};
use tallygate_core::text;
pub(crate) use tallygate_search::{FormatFlag, text_or_json};
use tallygate_view::console::inform;

/// The exit code of a command that ran and found something wrong.
pub(crate) const FINDING: u8 = 1;

/// Prints a line with its escape codes disarmed. A reader that has left is no error.
pub(crate) fn say(line: impl Display) {
    let line = text::printable(&line.to_string());
    if capture(|captured| captured.messages.push(line.clone())).is_none() {
        let _ = writeln!(io::stdout(), "{line}");
    }
}

/// The lines that a command would have printed, held back for [`capture_as_json`].
#[derive(Default)]
struct CapturedOutput {
    messages: Vec<String>,
    warnings: Vec<String>,
}

thread_local! {
    static CAPTURED: RefCell<Option<CapturedOutput>> = const { RefCell::new(None) };
}

/// Gives `None` if output is not being captured.
fn capture(add: impl FnOnce(&mut CapturedOutput)) -> Option<()> {
    CAPTURED.with_borrow_mut(|captured| captured.as_mut().map(add))
}

/// Runs a command, and prints all that it says as one JSON object.
pub(crate) fn capture_as_json(command: impl FnOnce() -> Result<ExitCode>) -> Result<ExitCode> {
    CAPTURED.set(Some(CapturedOutput::default()));
    let result = command();
    let CapturedOutput { messages, warnings } = CAPTURED.take().unwrap_or_default();
    let ok = result.as_ref().is_ok_and(|code| *code == ExitCode::SUCCESS);
    say_json(&json!({ "ok": ok, "messages": messages, "warnings": warnings }));
    result
}

pub(crate) fn say_json(value: &Value) {
    let _ = writeln!(io::stdout(), "{value:#}");
}

pub(crate) fn warn(message: impl Display) {
    if capture(|captured| captured.warnings.push(message.to_string())).is_none() {
        inform(format_args!("warning: {message}"));
    }
}

/// A length of time in its largest unit, such as `5m`.
pub(crate) fn brief(span: TimeDelta) -> String {
    match span.num_seconds().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m", span.num_minutes()),
        3600..86_400 => format!("{}h", span.num_hours()),
        _ => format!("{}d", span.num_days()),
    }
}

/// The folder that the command was started in.
pub(crate) fn current_folder() -> Result<String> {
    let folder = std::env::current_dir().context("the current folder cannot be read")?;
    Ok(folder.to_string_lossy().into_owned())
}
