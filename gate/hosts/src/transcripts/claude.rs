//! Claude Code's transcripts: `tool_use` blocks in assistant rows, `tool_result` blocks in user rows.

use std::path::Path;

use serde_json::Value;
use tallygate_core::Call;

use super::reading::Reading;
use super::rows::{take, take_list, text, text_in};
use super::{Fate, Skip};
use crate::payload::joined;

/// How versions that do not mark a refusal begin to tell the model of one.
const REFUSALS: [&str; 5] = [
    "The user doesn't want to",
    "Permission to use ",
    "Permission for this ",
    "Claude requested permissions to",
    "PreToolUse:",
];

pub(super) fn read(mut row: Value, reading: &mut Reading) {
    if let Some(session) = row.get("sessionId").or(row.get("session_id")).and_then(Value::as_str) {
        session.clone_into(&mut reading.session);
    }
    reading.enter(text(&row, "cwd"));
    reading.note("permission_mode", text(&row, "permissionMode"));
    let mut in_subagent = row["isSidechain"] == true;
    match text(&row, "type") {
        "call-started" => return reading.skip(Skip::Repeated),
        // Some versions wrap a subagent's rows in the main transcript.
        "progress" => (row, in_subagent) = (take(&mut take(&mut row, "data"), "message"), true),
        _ => {}
    }
    reading.note("model", text(&row["message"], "model"));
    for mut block in take_list(&mut take(&mut row, "message"), "content") {
        match text(&block, "type") {
            "tool_use" => {
                let input = take(&mut block, "input");
                let call = reading.begin(text(&block, "id"), text(&block, "name"), input);
                if let Some(call) = call.filter(|_| in_subagent) {
                    let kind = row["attributionAgent"].as_str().unwrap_or("subagent");
                    call.platform.insert("subagent".into(), kind.into());
                }
            }
            "tool_result" => settle(&mut row, block, reading),
            _ => {}
        }
    }
}

fn settle(row: &mut Value, mut result: Value, reading: &mut Reading) {
    let told = take(&mut result, "content");
    let id = text(&result, "tool_use_id");
    let error = (result["is_error"] == true).then(|| text_in(&told));
    let decision = text(&row["permissionDecision"], "decision");
    let fate = match error {
        _ if decision == "reject" || row.get("toolDenialKind").is_some() => Fate::Refused,
        None => Fate::Succeeded,
        Some(_) if decision == "accept" => Fate::Failed,
        Some(error) if error.starts_with("<tool_use_error>") => return reading.withdraw(id),
        Some(error) if REFUSALS.iter().any(|start| error.starts_with(start)) => Fate::Refused,
        Some(_) => Fate::Failed,
    };
    let response = take(row, "toolUseResult");
    reading.settle(id, fate, if response.is_null() { told } else { response });
}

/// The transcript has paths as the model wrote them. The hook gets them absolute.
pub(super) fn resolve_paths(call: &mut Call, home: &str) {
    if call.tool.starts_with("mcp__") {
        return;
    }
    for name in ["file_path", "notebook_path"] {
        if let Some(Value::String(path)) = call.input.get_mut(name) {
            *path = match path.strip_prefix("~/").or((path == "~").then_some("")) {
                Some(in_home) => joined(Path::new(home), in_home.trim_start_matches('/')),
                None => joined(Path::new(&call.cwd), path),
            };
        }
    }
}
