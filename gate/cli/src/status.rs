//! `status`: the gate's state at a glance.

use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::Result;
use chrono::Utc;
use serde_json::{Value, json};
use tallygate_core::text::one_line;
use tallygate_core::{Mode, Time};
use tallygate_engine::Gate;
use tallygate_engine::internal::{ActivePolicy, ApprovalStatus};
use tallygate_receipts::Kind;

use crate::output::{FINDING, FormatFlag, brief, current_folder, say, say_json, warn};
use crate::{evidence, wiring};

/// Show the mode, the policy, the hooks and the log
#[derive(clap::Args)]
#[command(after_help = "Example:\n  tallygate status --format json")]
pub(crate) struct Args {
    #[command(flatten)]
    format: FormatFlag,
}

/// Each line of the text, and the JSON fields that say the same.
#[derive(Default)]
struct Status {
    lines: Vec<(&'static str, String)>,
    fields: serde_json::Map<String, Value>,
    warnings: Vec<String>,
    problems: Vec<String>,
}

pub(crate) fn run(args: &Args, gate: &Gate) -> Result<ExitCode> {
    let (folder, now) = (current_folder()?, Utc::now());
    let mut status = Status::default();
    match gate.policy(&folder) {
        Ok(policy) => status.add_policy(&policy, now),
        Err(error) => {
            let calls =
                if gate.failure_terms().stops_calls() { "stopped" } else { "passed undecided" };
            status.add("Mode", format!("unknown: every call is {calls}"), json!({ "mode": null }));
            status.problems.push(error.summary());
        }
    }
    let files: Vec<String> =
        gate.sources(&folder).into_iter().flatten().map(|source| source.path).collect();
    status.add("Policy", listed(&files, "the built-in default"), json!({ "policy_files": files }));
    status.add_release(gate, now);
    let hooks = wiring::wired(gate);
    status.add("Hooks", listed(&hooks, "none; run `tallygate init`"), json!({ "hooks": hooks }));
    if let Err(error) = status.add_log(gate, now) {
        status.problems.push(format!("{error:#}"));
    }
    if gate.policy(&folder).is_ok_and(|policy| policy.gathers_evidence()) {
        match evidence::ledgers(gate, now) {
            Ok((text, fields)) => status.add("Evidence", text, fields),
            Err(error) => status.problems.push(format!("{error:#}")),
        }
    }
    Ok(status.print(args.format))
}

impl Status {
    fn add(&mut self, label: &'static str, text: String, fields: Value) {
        self.lines.push((label, text));
        self.fields.extend(fields.as_object().cloned().unwrap_or_default());
    }

    fn add_policy(&mut self, policy: &ActivePolicy, now: Time) {
        let (settings, rules) = (policy.settings(), policy.rules());
        let count = |mode| rules.iter().filter(|rule| rule.mode == Some(mode)).count();
        let (enforced, observed) = (count(Mode::Enforce), count(Mode::Observe));
        let text = format!("{} ({enforced} rules enforced, {observed} observed)", settings.mode);
        let rules = json!({ "enforced": enforced, "observed": observed });
        self.add(
            "Mode",
            text,
            json!({ "mode": settings.mode, "rules": rules, "policy": policy.hash() }),
        );
        let mandate =
            if settings.suspended { "suspended: every call is stopped" } else { "active" };
        self.add("Mandate", mandate.into(), json!({ "suspended": settings.suspended }));
        self.warnings = policy.warnings(now);
    }

    fn add_release(&mut self, gate: &Gate, now: Time) {
        let Some((sync, standing)) = gate.release() else {
            self.fields.insert("release".into(), Value::Null);
            return;
        };
        let mut release = json!(standing);
        release["candidate"] = standing.runs_candidate().into();
        release["stale"] = standing.is_stale(now).into();
        release["checked"] = json!(sync.checked);
        let checked = sync.checked.map(|at| format!("\nlast checked {} ago", brief(now - at)));
        let text = one_line(&standing.to_string(), 300) + &checked.unwrap_or_default();
        self.add("Release", text, json!({ "release": release }));
        self.warnings.extend(sync.warnings(&standing, now));
    }

    fn add_log(&mut self, gate: &Gate, now: Time) -> Result<()> {
        let store = gate.home().store_dir();
        let (mut receipts, mut last_call, mut waiting) = (0, None, 0);
        if store.exists() {
            gate.home().log().read_back(|receipt, _| {
                receipts = receipts.max(receipt.seq + 1);
                last_call = (receipt.kind == Kind::Call).then_some(receipt.at);
                if last_call.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            waiting = gate
                .open_approvals()?
                .iter()
                .filter(|a| a.status(now) == ApprovalStatus::Pending)
                .count();
        }
        self.add("Store", store.display().to_string(), json!({ "store": store }));
        let last = last_call
            .map_or("no call yet".into(), |at| format!("the last call {} ago", brief(now - at)));
        self.add(
            "Receipts",
            format!("{receipts}, {last}"),
            json!({ "receipts": receipts, "last_call": last_call }),
        );
        let text = if waiting == 0 {
            "none waits".into()
        } else {
            format!("{waiting} waiting; see `tallygate list`")
        };
        self.add("Approvals", text, json!({ "waiting": waiting }));
        let changed = gate.pins()?.iter().filter(|pin| pin.pending.is_some()).count();
        self.fields.insert("changed_tools".into(), changed.into());
        if changed > 0 {
            self.lines
                .push(("MCP tools", format!("{changed} changed; see `tallygate-serve pins`")));
        }
        Ok(())
    }

    fn print(mut self, format: FormatFlag) -> ExitCode {
        if format.is_json() {
            self.fields.extend([
                ("warnings".into(), json!(self.warnings)),
                ("problems".into(), json!(self.problems)),
            ]);
            say_json(&self.fields.into());
        } else {
            for (label, text) in &self.lines {
                say(format_args!("{label:<11}{}", text.replace('\n', &format!("\n{:11}", ""))));
            }
            self.problems.iter().chain(&self.warnings).for_each(warn);
        }
        if self.problems.is_empty() { ExitCode::SUCCESS } else { FINDING.into() }
    }
}

fn listed(items: &[String], otherwise: &str) -> String {
    if items.is_empty() { otherwise.to_owned() } else { items.join("\n") }
}
