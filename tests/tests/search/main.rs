//! `log` and `why` through the real programs.
#![allow(clippy::unwrap_used)]

mod filters;
mod fleet;
mod following;
mod replaying;
mod sampling;
mod stories;
mod tampering;

use serde_json::{Value, json};
use tallygate_tests::Sandbox;

/// The receipts that `log` finds with these arguments.
#[track_caller]
fn found(sandbox: &Sandbox, args: &[&str]) -> Vec<Value> {
    log(sandbox, args, 0)["receipts"].as_array().unwrap().clone()
}

#[track_caller]
fn log(sandbox: &Sandbox, args: &[&str], code: i32) -> Value {
    sandbox.tallygate(&[&["log", "--format", "json"], args].concat()).exits(code).json()
}

/// The command, or else the file, of each call that `log` finds.
#[track_caller]
fn targets(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    targets_among(&found(sandbox, args))
}

fn targets_among(receipts: &[Value]) -> Vec<String> {
    let inputs = receipts.iter().map(|receipt| &receipt["body"]["call"]["input"]);
    let target =
        |input: &Value| input["command"].as_str().or(input["file_path"].as_str()).map(Into::into);
    inputs.filter_map(target).collect()
}

fn bash_in(sandbox: &Sandbox, session: &str, command: &str) -> Value {
    let mut event = sandbox.event("Bash", json!({ "command": command }));
    event["session_id"] = json!(session);
    sandbox.hook(&event);
    event
}

/// Has the host report how the call of `event` turned out.
fn finish(sandbox: &Sandbox, event: &Value, succeeded: bool) {
    let mut event = event.clone();
    event["hook_event_name"] = json!(if succeeded { "PostToolUse" } else { "PostToolUseFailure" });
    event["tool_response"] = json!({});
    sandbox.hook(&event).exits(0);
}
