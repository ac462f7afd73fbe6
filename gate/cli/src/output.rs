//! How the commands print.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use chrono::TimeDelta;
use comfy_table::{Table, presets};
use serde_json::{Value, json};
use tallygate_core::text;

/// The exit code of a command that ran and found something wrong.
pub(crate) const FINDING: u8 = 1;
const COULD_NOT_RUN: u8 = 2;
const TERMINAL_WIDTH: usize = 80;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    #[value(alias = "table")]
    Text,
    Json,
}

/// Prints a line with its escape codes disarmed. A reader that has left is no error.
pub(crate) fn say(line: impl Display) {
    let line = text::printable(&line.to_string());
    if gather(|told| told.messages.push(line.clone())).is_none() {
        let _ = writeln!(io::stdout(), "{line}");
    }
}

/// What a command that only acts has said.
#[derive(Default)]
struct Told {
    messages: Vec<String>,
    warnings: Vec<String>,
}

thread_local! {
    static TOLD: RefCell<Option<Told>> = const { RefCell::new(None) };
}

fn gather(add: impl FnOnce(&mut Told)) -> Option<()> {
    TOLD.with_borrow_mut(|told| told.as_mut().map(add))
}

/// Runs a command, and prints all that it says as one JSON object.
pub(crate) fn told_as_json(command: impl FnOnce() -> Result<ExitCode>) -> Result<ExitCode> {
    TOLD.set(Some(Told::default()));
    let result = command();
    let Told { messages, warnings } = TOLD.take().unwrap_or_default();
    let ok = result.as_ref().is_ok_and(|code| *code == ExitCode::SUCCESS);
    say_json(&json!({ "ok": ok, "messages": messages, "warnings": warnings }));
    result
}

pub(crate) fn say_json(value: &Value) {
    let _ = writeln!(io::stdout(), "{value:#}");
}

/// Says something beside the output, which may be going to a file.
pub(crate) fn inform(message: impl Display) {
    let _ = writeln!(io::stderr(), "{}", text::printable(&message.to_string()));
}

pub(crate) fn warn(message: impl Display) {
    if gather(|told| told.warnings.push(message.to_string())).is_none() {
        inform(format_args!("warning: {message}"));
    }
}

pub(crate) fn complain(message: impl Display) {
    let message = text::printable(&message.to_string());
    let _ =
        writeln!(io::stderr(), "error: {}", message.strip_prefix("error: ").unwrap_or(&message));
}

pub(crate) fn report_error(error: &anyhow::Error) -> ExitCode {
    complain(format_args!("{error:#}"));
    COULD_NOT_RUN.into()
}

/// Prints rows in aligned columns. The last column is cut to fit the terminal.
pub(crate) fn say_table<const N: usize>(header: [&str; N], rows: &[[String; N]]) {
    let widest = |column: usize| {
        let cells = rows.iter().map(|row| row[column].as_str()).chain([header[column]]);
        cells.map(|cell| cell.chars().count() + 2).max().unwrap_or(0)
    };
    let mut table = Table::new();
    let width = table.width().map_or(TERMINAL_WIDTH, usize::from);
    let room = width.saturating_sub((0..N - 1).map(widest).sum()).max(20);
    table.load_style(presets::NOTHING).set_header(header);
    for row in rows {
        table.add_row(row.iter().enumerate().map(|(column, cell)| {
            text::one_line(cell, if column == N - 1 { room } else { usize::MAX })
        }));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    say(table.trim_fmt());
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
