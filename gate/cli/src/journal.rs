//! `log` and `why`: the newest receipts, for a person.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use tallygate_core::record::Settlement;
use tallygate_core::{GateAction, Verdict};
use tallygate_engine::Gate;
use tallygate_receipts::{Kind, Receipt};
use tallygate_view::Found;
use tallygate_view::body::{self, CallBody};
use tallygate_view::console::complain;
use tallygate_view::page::listing;

use crate::output::{FINDING, FormatFlag, say, say_json};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the newest receipts
    #[command(after_help = "Example:\n  tallygate log -n 50 --stops")]
    Log {
        /// How many
        #[arg(short = 'n', long, default_value_t = 20)]
        limit: usize,
        /// Only calls that were, or would have been, stopped or asked about
        #[arg(long)]
        stops: bool,
        /// Outcomes and the log's own bookkeeping too
        #[arg(long, conflicts_with = "stops")]
        all: bool,
        #[command(flatten)]
        format: FormatFlag,
    },
    /// Explain the last call that was, or would have been, stopped
    #[command(after_help = "Example:\n  tallygate why\n  tallygate why 412")]
    Why {
        /// Another call: its number in `tallygate log`, its approval id or its tool_use_id
        call: Option<String>,
        #[command(flatten)]
        format: FormatFlag,
    },
}

pub(crate) fn run(command: Command, gate: &Gate) -> Result<ExitCode> {
    match command {
        Command::Log { limit, stops, all, format } => {
            let routine =
                |kind| matches!(kind, Kind::Open | Kind::Outcome | Kind::Session | Kind::Carry);
            let wanted = |receipt: &Receipt<'_>, _: Option<&[u8]>| match stops {
                true => is_stop(receipt),
                false => all || !routine(receipt.kind),
            };
            show_log(&newest(gate, limit, wanted)?, format);
        }
        Command::Why { call, format } => {
            let wanted = |receipt: &Receipt<'_>, body: Option<&[u8]>| match &call {
                Some(name) => receipt.kind == Kind::Call && is_named(receipt, body, name),
                None => is_stop(receipt),
            };
            let row = newest(gate, 1, wanted)?.pop();
            match (&row, &call, format.is_json()) {
                (_, _, true) => say_json(&json!({ "receipt": row.as_ref().map(|row| &row.json) })),
                (Some(row), ..) => show_why(row),
                (None, Some(name), _) => {
                    complain(format_args!("no call in the log goes by {name}"))
                }
                (None, None, _) => say("No call has been stopped, or would have been."),
            }
            if row.is_none() && call.is_some() {
                return Ok(FINDING.into());
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn is_stop(receipt: &Receipt<'_>) -> bool {
    receipt.verdict.is_some_and(|verdict| verdict != Verdict::Allow)
}

/// Whether `name` is the call's number, its id or the id of its approval.
fn is_named(receipt: &Receipt<'_>, body: Option<&[u8]>, name: &str) -> bool {
    let has_id =
        |body: CallBody<'_>| [body.call.id.as_deref(), body.approval()].contains(&Some(name));
    name == receipt.seq.to_string() || body::parse(body).is_some_and(has_id)
}

/// A gate that has not yet written a receipt has no store to read.
fn newest(
    gate: &Gate,
    limit: usize,
    wanted: impl Fn(&Receipt<'_>, Option<&[u8]>) -> bool,
) -> Result<Vec<Found>> {
    if !gate.home().store_dir().exists() {
        return Ok(Vec::new());
    }
    tallygate_view::newest(&gate.home().log(), limit, wanted)
}

fn show_log(rows: &[Found], format: FormatFlag) {
    if format.is_json() {
        return say_json(
            &json!({ "receipts": rows.iter().map(|row| &row.json).collect::<Vec<_>>() }),
        );
    }
    if rows.is_empty() {
        return say("No such receipts yet. `tallygate doctor` checks that the hook is wired.");
    }
    let cells = |row: &Found| {
        let what = row.verdict.map_or(row.kind.as_str(), Verdict::as_str);
        let effect = row.effect.map_or("", GateAction::as_str);
        [
            row.seq.to_string(),
            row.at.format("%m-%d %R").to_string(),
            what.into(),
            effect.into(),
            row.summary(),
        ]
    };
    say(listing(
        ["NO", "UTC", "VERDICT", "EFFECT", "WHAT"],
        &rows.iter().map(cells).collect::<Vec<_>>(),
    ));
}

fn show_why(row: &Found) {
    let verdict = row.verdict.unwrap_or(Verdict::Allow);
    let record = row.call();
    let fate = match (row.effect, record.as_ref().and_then(|record| record.settlement.as_ref())) {
        (_, Some(Settlement::Staged { approval, .. })) => format!("staged as approval {approval}"),
        (_, Some(Settlement::Held { approval })) => format!("held back by approval {approval}"),
        (_, Some(Settlement::Approved { by, .. })) => format!("passed, approved by {by}"),
        (Some(GateAction::Passed), Some(Settlement::Decider { .. })) => {
            "passed by the decider".into()
        }
        (Some(GateAction::Passed), Some(Settlement::Overridden { .. })) => {
            "passed under an override".into()
        }
        (Some(GateAction::Passed), _) if verdict != Verdict::Allow && record.is_some() => {
            "passed, since it was only observed".into()
        }
        (effect, _) => effect.map_or("", GateAction::as_str).into(),
    };
    say(format_args!("Receipt {}, {}: {verdict}, {fate}", row.seq, row.at.format("%F %T UTC")));
    let Some(record) = record else {
        return say(format_args!("Its body is no longer kept. Rules: {}", row.json["rules"]));
    };
    say(format_args!(
        "\n{} in {}\n  {}",
        record.call.tool,
        record.call.cwd,
        record.call.target().replace('\n', "\n  ")
    ));
    for finding in &record.decision.findings {
        say(format_args!(
            "\n{} {} ({} policy)\n  {}",
            finding.verdict,
            finding.rule,
            finding.layer.as_str(),
            finding.reason
        ));
        if !finding.is_certain() {
            say(format_args!("  Unknown: {}", finding.missing.join(", ")));
        }
        if !finding.remedy.is_empty() {
            say(format_args!("  Remedy: {}", finding.remedy));
        }
    }
    for excused in &record.decision.excused {
        say(format_args!(
            "\nExcused {} by {}: {}",
            excused.rule, excused.exception, excused.reason
        ));
    }
}
