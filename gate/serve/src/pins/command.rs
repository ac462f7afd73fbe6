//! `tallygate-serve pins`: listing the pins, showing what has changed, and accepting it.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use chrono::SecondsFormat;
use serde_json::{Value, json};
use tallygate_core::definition::PinStatus;
use tallygate_core::pins::Pin;
use tallygate_core::text::revealed;
use tallygate_engine::Gate;

use super::difference::Difference;
use super::{name, shown};
use crate::keys::command::Format;
use crate::tell;

const AFTER_HELP: &str = "\
Example:
  tallygate-serve pins diff billing
  tallygate-serve pins accept billing refund

It exits with 1 if a change waits for a person, and with 2 if it could not run.";

/// List the pinned definitions of MCP tools, see how they have changed, and accept that
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// How to print the result
    #[arg(long, global = true, default_value = "table", ignore_case = true)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show how tools differ from their pins
    Diff {
        /// The server, as `pins` lists it, with or without its @mark [default: all]
        server: Option<String>,
        /// The tool's own name [default: all]
        tool: Option<String>,
    },
    /// Pin the definitions that `diff` last showed
    Accept {
        /// The server, as `pins` lists it, with or without its @mark
        server: String,
        /// The tool's own name [default: all that have changed]
        tool: Option<String>,
    },
}

pub(crate) fn run(args: Args, gate: &Gate) -> Result<ExitCode> {
    let command = Command { gate, format: args.format };
    let pins = gate.pins().context("the pins cannot be read")?;
    let is_settled = match args.action {
        None => command.list(&pins)?,
        Some(Action::Diff { server, tool }) => command.diff(&unsettled(pins, server, tool)?)?,
        Some(Action::Accept { server, tool }) => {
            command.accept(&unsettled(pins, Some(server), tool)?)?
        }
    };
    Ok(if is_settled { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Those of the named pins that give their calls a finding. A mistyped name must not pass for none.
fn unsettled(mut pins: Vec<Pin>, server: Option<String>, tool: Option<String>) -> Result<Vec<Pin>> {
    if let Some(server) = &server {
        let server = name::meant(&pins, server)?;
        pins.retain(|pin| pin.server == server);
    }
    if let Some(tool) = &tool {
        pins.retain(|pin| pin.tool == *tool || revealed(&pin.tool) == *tool);
        ensure!(
            !pins.is_empty(),
            "that server has no tool called {tool}; `tallygate-serve pins` lists them"
        );
    }
    pins.retain(|pin| pin.status() != PinStatus::Pinned);
    Ok(pins)
}

/// Each method returns whether nothing is left for a person.
struct Command<'a> {
    gate: &'a Gate,
    format: Format,
}

impl Command<'_> {
    fn list(&self, pins: &[Pin]) -> Result<bool> {
        let mut table = comfy_table::Table::new();
        table.load_style(comfy_table::presets::NOTHING);
        table.set_header(["SERVER", "TOOL", "STATUS", "SINCE"]);
        table.add_rows(pins.iter().map(|pin| {
            [revealed(&pin.server), revealed(&pin.tool), pin.status().to_string(), since(pin)]
        }));
        table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
        let text = match pins {
            [] => "No tool is pinned. The proxy pins each when a client first lists it.".into(),
            _ => table.trim_fmt(),
        };
        self.print(&json!({ "pins": Value::from_iter(pins.iter().map(to_json)) }), &text)?;
        Ok(pins.iter().all(|pin| pin.status() == PinStatus::Pinned))
    }

    fn diff(&self, pins: &[Pin]) -> Result<bool> {
        let mut texts = self.gate.pinned_texts();
        let changes = Vec::from_iter(pins.iter().map(|pin| Difference::of(pin, &mut texts)));
        let text = match pins {
            [] => "Nothing has changed.".into(),
            _ => Vec::from_iter(changes.iter().map(|it| it.lines().join("\n"))).join("\n\n"),
        };
        if self.print(&json!({ "changes": changes }), &text)? {
            let mut seen = pins.iter().zip(&changes).filter(|(_, change)| change.is_shown());
            seen.try_for_each(|(pin, _)| shown::note(self.gate.home(), pin))?;
        }
        Ok(pins.is_empty())
    }

    fn accept(&self, pins: &[Pin]) -> Result<bool> {
        let home = self.gate.home();
        let (seen, unseen): (Vec<Pin>, Vec<Pin>) =
            pins.iter().cloned().partition(|pin| shown::has_been(home, pin));
        if !seen.is_empty() {
            self.gate.accept_pins(&seen).context("nothing was accepted")?;
            seen.iter().for_each(|pin| shown::forget(home, pin));
        }
        let names = |pins: &[Pin]| Vec::from_iter(pins.iter().map(|pin| pin.tool.clone()));
        let words = |pins: &[Pin]| revealed(&names(pins).join(", "));
        let text = match (&seen[..], pins) {
            (_, []) => "Nothing has changed.".into(),
            ([], _) => "Nothing was accepted.".into(),
            _ => format!(
                "Accepted {}. A client sees that when it next lists the tools.",
                words(&seen)
            ),
        };
        self.print(&json!({ "accepted": names(&seen), "not_shown": names(&unseen) }), &text)?;
        if !unseen.is_empty() {
            tell(format_args!(
                "you have not been shown the latest change of {}: run `tallygate-serve pins diff` first",
                words(&unseen)
            ));
        }
        Ok(unseen.is_empty())
    }

    /// Returns false if the reader left before the end.
    fn print(&self, json: &Value, text: &str) -> Result<bool> {
        let printed = match self.format {
            Format::Json => Vec::from_iter(format!("{json:#}").lines().map(revealed)).join("\n"),
            Format::Table => text.to_owned(),
        };
        match writeln!(io::stdout(), "{printed}") {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| true).context("cannot print the pins"),
        }
    }
}

fn since(pin: &Pin) -> String {
    pin.at.to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn to_json(pin: &Pin) -> Value {
    json!({
        "server": pin.server, "tool": pin.tool, "status": pin.status(), "since": since(pin),
        "annotations": pin.pinned.as_ref().map(|pinned| &pinned.hints),
    })
}
