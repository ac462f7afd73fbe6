//! `log` and `why`: the newest receipts, for a person.

use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use tallygate_core::record::{CallRecord, Settlement};
use tallygate_core::{GateAction, Time, Verdict};
use tallygate_engine::Gate;
use tallygate_receipts::{Kind, Receipt};

use crate::output::{FINDING, Format, complain, say, say_json, say_table};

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
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Explain the last call that was, or would have been, stopped
    #[command(after_help = "Example:\n  tallygate why\n  tallygate why 412")]
    Why {
        /// Another call: its number in `tallygate log`, its approval id or its tool_use_id
        call: Option<String>,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
}

/// A receipt with its body, kept past the reading of the log.
struct Row {
    seq: u64,
    at: Time,
    kind: Kind,
    verdict: Option<Verdict>,
    effect: Option<GateAction>,
    /// The chain line's fields, and `body` if it has not been erased.
    json: Value,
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
            match (&row, &call, format) {
                (_, _, Format::Json) => {
                    say_json(&json!({ "receipt": row.as_ref().map(|row| &row.json) }))
                }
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

fn is_named(receipt: &Receipt<'_>, body: Option<&[u8]>, name: &str) -> bool {
    let has_id = |body: Value| body["call"]["id"] == name || body["settlement"]["approval"] == name;
    name == receipt.seq.to_string()
        || body.and_then(|body| serde_json::from_slice(body).ok()).is_some_and(has_id)
}

/// The newest `limit` receipts that are wanted, oldest first.
fn newest(
    gate: &Gate,
    limit: usize,
    wanted: impl Fn(&Receipt<'_>, Option<&[u8]>) -> bool,
) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    if gate.home().store_dir().exists() {
        gate.home().log().read_back(|receipt, body| {
            if rows.len() < limit && wanted(receipt, body) {
                rows.push(Row::of(receipt, body));
            }
            if rows.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
    }
    rows.reverse();
    Ok(rows)
}

impl Row {
    fn of(receipt: &Receipt<'_>, body: Option<&[u8]>) -> Self {
        let Receipt { seq, at, kind, verdict, effect, .. } = *receipt;
        let json = json!({
            "seq": seq, "hash": receipt.hash, "at": at, "kind": kind.as_str(), "tool": receipt.tool,
            "mode": receipt.mode, "verdict": verdict, "effect": effect, "rules": receipt.rules,
            "policy": receipt.policy, "body": body.and_then(|body| serde_json::from_slice::<Value>(body).ok()),
        });
        Self { seq, at, kind, verdict, effect, json }
    }

    fn record(&self) -> Option<CallRecord> {
        CallRecord::deserialize(&self.json["body"]).ok().filter(|_| self.kind == Kind::Call)
    }

    fn summary(&self) -> String {
        let body = &self.json["body"];
        let field = |name: &str| body[name].as_str().unwrap_or_default();
        match (self.kind, self.record()) {
            (_, Some(record)) => {
                let what = record.failure.unwrap_or_else(|| record.call.target());
                format!("{} {what}", record.call.tool)
            }
            (Kind::Call, None) => {
                format!("{} (erased)", self.json["tool"].as_str().unwrap_or_default())
            }
            (Kind::Config | Kind::Approval, _) if body.is_null() => "(erased)".into(),
            (Kind::Config, _) => format!("{}: {}", field("change"), field("detail")),
            (Kind::Approval, _) => {
                let verb = if body["approved"] == true { "approved" } else { "denied" };
                format!("{} {verb} {}", field("by"), field("approval"))
            }
            _ => [field("tool"), field("event"), field("cause")].concat(),
        }
    }
}

fn show_log(rows: &[Row], format: Format) {
    if format == Format::Json {
        return say_json(
            &json!({ "receipts": rows.iter().map(|row| &row.json).collect::<Vec<_>>() }),
        );
    }
    if rows.is_empty() {
        return say("No such receipts yet. `tallygate doctor` checks that the hook is wired.");
    }
    let cells = |row: &Row| {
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
    say_table(
        ["NO", "UTC", "VERDICT", "EFFECT", "WHAT"],
        &rows.iter().map(cells).collect::<Vec<_>>(),
    );
}

fn show_why(row: &Row) {
    let verdict = row.verdict.unwrap_or(Verdict::Allow);
    let record = row.record();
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
