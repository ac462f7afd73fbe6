//! The feed through the real programs, to stdout or to a mock receiver on loopback.

#![allow(clippy::unwrap_used)]

mod chains;
mod cursor;
mod delivery;
mod events;
mod receiver;
mod scene;
mod standards;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox, files_ending};

/// The feed in one standard, with the cursor `cursor` in the project.
fn feed_command(sandbox: &Sandbox, standard: &str, args: &[&str]) -> Command {
    let mut command = sandbox.command("tallygate");
    command.args(["report", "feed", "--as", standard, "--cursor", "cursor"]).args(args);
    command
}

fn feed(sandbox: &Sandbox, standard: &str, args: &[&str]) -> Ran {
    Ran::of(&mut feed_command(sandbox, standard, args), b"")
}

/// A run for which everything is new.
fn feed_afresh(sandbox: &Sandbox, standard: &str, args: &[&str]) -> Ran {
    let _ = fs::remove_file(sandbox.project.join("cursor"));
    feed(sandbox, standard, args)
}

/// The OCSF events of a run that exits with `code`.
#[track_caller]
fn fed(sandbox: &Sandbox, args: &[&str], code: i32) -> Vec<Value> {
    lines(&feed(sandbox, "ocsf", args).exits(code).stdout)
}

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| line.parse().unwrap()).collect()
}

fn name(event: &Value) -> &str {
    event["metadata"]["event_code"].as_str().unwrap()
}

/// The names of the events of one family, such as `call.`.
fn names<'a>(events: &'a [Value], family: &str) -> Vec<&'a str> {
    events.iter().map(name).filter(|name| name.starts_with(family)).collect()
}

/// Has the hook judge some calls that no rule objects to.
fn calls(sandbox: &Sandbox, count: usize) {
    for _ in 0..count {
        sandbox.call("Read", json!({ "file_path": "README.md" })).host("runs");
    }
}

fn with_calls(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    calls(&sandbox, count);
    sandbox
}

/// The hashes of the calls in the store.
fn recorded(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.receipts("call").iter().map(|receipt| receipt["hash"].clone()).collect()
}

/// The hashes of the calls among OCSF events.
fn sent(events: &[Value]) -> Vec<Value> {
    let calls = events.iter().filter(|event| name(event).starts_with("call."));
    calls.map(|event| event["unmapped"]["hash"].clone()).collect()
}

/// Ships the chain without bodies to the folder `bucket`, and enrols the machine in `keys`.
fn ship(sandbox: &Sandbox) {
    sandbox.tallygate(&["report", "ship", "bucket"]).exits(0);
    let key = sandbox.tallygate(&["checkpoint", "--public-key"]).stdout;
    sandbox.write("project/keys", format!("{}, canary-laptop, canary-owner", key.trim()));
}

const BUCKET: &[&str] = &["bucket", "--keys", "keys"];

/// The shipped pieces of the sandbox's log.
fn pieces(sandbox: &Sandbox) -> Vec<PathBuf> {
    let log = sandbox.receipts("open")[0]["log"].as_str().unwrap().to_owned();
    files_ending(
        &sandbox.project.join(format!("bucket/evidence/v1/log={log}")),
        ".receipts.jsonl.zst",
    )
}
