//! `list`, `approve` and `deny`.

use std::process::ExitCode;

use anyhow::Result;
use chrono::Utc;
use serde_json::json;
use tallygate_core::text;
use tallygate_engine::internal::{Answering, ApprovalStatus};
use tallygate_engine::{Approval, Error, Gate};
use tallygate_view::console::complain;
use tallygate_view::page::listing;

use crate::output::{FINDING, FormatFlag, brief, say, say_json};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show the calls that wait for a person
    #[command(after_help = "Example:\n  tallygate list --all")]
    List {
        /// Also those that are spent, denied or expired
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        format: FormatFlag,
    },
    /// Let one staged call through, once
    #[command(after_help = "Example:\n  tallygate approve 3f9a1c07")]
    Approve(Answer),
    /// Refuse a staged call, or take back an approval that is not yet spent
    #[command(after_help = "Example:\n  tallygate deny 3f9a1c07 --comment \"Refunded already\"")]
    Deny(Answer),
}

#[derive(clap::Args)]
pub(crate) struct Answer {
    /// The id that `tallygate list` shows, or the call's tool_use_id
    id: String,
    /// Why, for the receipt and for whoever answers next
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    comment: Option<String>,
    #[command(flatten)]
    format: FormatFlag,
}

pub(crate) fn run(command: Command, gate: &Gate) -> Result<ExitCode> {
    match command {
        Command::List { all, format } => list(gate, all, format),
        Command::Approve(args) => answer(gate, &args, true),
        Command::Deny(args) => answer(gate, &args, false),
    }
}

fn list(gate: &Gate, all: bool, format: FormatFlag) -> Result<ExitCode> {
    let (now, store) = (Utc::now(), gate.home().store_dir());
    let listed = if all { Gate::approvals } else { Gate::open_approvals };
    let approvals = if store.exists() { listed(gate)? } else { Vec::new() };
    if format.is_json() {
        let approvals: Vec<_> = approvals.iter().map(|approval| approval.to_json(now)).collect();
        say_json(&json!({ "store": store, "approvals": approvals }));
        return Ok(ExitCode::SUCCESS);
    }
    let row = |approval: &Approval| {
        let tier = approval.tier.clone().unwrap_or_else(|| "-".into());
        let status = match approval.status(now) {
            status @ ApprovalStatus::Pending if approval.approvers > 1 => {
                format!("{status} ({})", progress(approval))
            }
            status => status.to_string(),
        };
        let caller = approval.caller.clone().unwrap_or_else(|| "-".into());
        let target = format!("{} {}", approval.tool, approval.target);
        [status, tier, approval.id.clone(), brief(now - approval.staged), caller, target]
    };
    if approvals.is_empty() {
        say("Nothing waits for approval.");
    } else {
        let (header, rows) =
            (["STATUS", "TIER", "ID", "AGE", "CALLER", "TARGET"], approvals.iter().map(row));
        say(if approvals.iter().any(|approval| approval.caller.is_some()) {
            listing(header, &rows.collect::<Vec<_>>())
        } else {
            listing(without_caller(header), &rows.map(without_caller).collect::<Vec<_>>())
        });
        say("\n`tallygate why ID` shows a call in full.");
    }
    say(format_args!("Store: {}", store.display()));
    Ok(ExitCode::SUCCESS)
}

fn without_caller<T>([status, tier, id, age, _, target]: [T; 6]) -> [T; 5] {
    [status, tier, id, age, target]
}

/// How many people have approved a pending call, such as `1 of 2`.
fn progress(approval: &Approval) -> String {
    format!("{} of {}", approval.approvers - approval.awaits(), approval.approvers)
}

fn answer(gate: &Gate, args: &Answer, approve: bool) -> Result<ExitCode> {
    let comment = args.comment.as_deref().unwrap_or_default();
    let answering = Answering { approve, by: gate.person(), key: None, comment };
    let approval = match gate.answer_with(&args.id, answering) {
        Err(Error::Refused(why)) => {
            if args.format.is_json() {
                say_json(&json!({ "error": why }));
            } else {
                complain(why);
            }
            return Ok(FINDING.into());
        }
        answered => answered?,
    };
    let now = Utc::now();
    if args.format.is_json() {
        say_json(&approval.to_json(now));
        return Ok(ExitCode::SUCCESS);
    }
    let verb = match (approve, approval.awaits()) {
        (false, _) => "Denied",
        (true, 0) => "Approved",
        (true, _) => "Recorded your approval of",
    };
    say(format_args!(
        "{verb} {}: {} {}",
        approval.id,
        approval.tool,
        text::one_line(&approval.target, 200)
    ));
    if approval.awaits() > 0 {
        say(format_args!(
            "It has {} approvals, and still needs another approver by {}.",
            progress(&approval),
            approval.expires.format("%F %R UTC")
        ));
    } else if approve {
        say(format_args!(
            "The agent can make this exact call once, until {}.",
            approval.expires.format("%F %R UTC")
        ));
    }
    Ok(ExitCode::SUCCESS)
}
