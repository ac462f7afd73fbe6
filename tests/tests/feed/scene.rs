//! A machine on which one of everything has happened. Whatever is private in it says `canary`.

use std::time::{Duration, Instant};

use chrono::Utc;
use serde_json::{Value, json};
use tallygate_core::release::Standing;
use tallygate_receipts::{Draft, Kind, Log, Unwritten};
use tallygate_tests::{Ran, Sandbox};

const READS_SECRET: &str = "cat canary/.env";
const IS_BLOCKED: &str = "sudo ls canary";
const IS_ESCALATED: &str = "rm canary-notes.md";

/// The calls, as a store with bodies tells them.
pub(crate) const CALLS: [&str; 10] = [
    "call.allowed",
    "call.observed",
    "call.observed",
    "call.observed",
    "call.stopped",
    "call.asked",
    "call.queued",
    "call.approved",
    "call.queued",
    "call.stopped",
];

pub(crate) fn eventful() -> Sandbox {
    let sandbox = Sandbox::new();
    let run = |args: &[&str], stdin: &str| {
        let mut command = sandbox.command("tallygate");
        Ran::of(command.env("USER", "canary-person").args(args), stdin.as_bytes())
    };
    let call = |tool: &str, input: Value| {
        let mut event = sandbox.event(tool, input);
        let id = format!("canary-{}", event["tool_use_id"].as_str().unwrap());
        (event["session_id"], event["tool_use_id"]) = (json!("canary-session"), json!(id));
        (run(&["hook"], &event.to_string()), id)
    };
    let bash = |command: &str| call("Bash", json!({ "command": command }));
    sandbox.write("project/canary-notes.md", "not committed");
    sandbox.write("project/canary/.env", "KEY=1");

    run(&["init", "--host", "claude"], "").exits(0);
    call("Read", json!({ "file_path": "canary-notes.md" })).0.host("runs");
    call("canary_tool", json!({ "text": "canary" })).0.host("runs");
    bash(READS_SECRET).0.host("runs");
    bash(IS_BLOCKED).0.host("runs");
    run(&["mode", "enforce"], "").exits(0);
    bash(READS_SECRET).0.host("stops");
    bash(IS_ESCALATED).0.host("asks");

    sandbox.set_policy("mode = \"enforce\"\nescalation = \"queue\"\n");
    run(&["approve", &bash(IS_ESCALATED).1], "").exits(0);
    bash(IS_ESCALATED).0.host("runs");
    run(&["deny", &bash(IS_ESCALATED).1], "").exits(0);
    run(&["hook"], "canary, and no JSON").host("stops");
    run(&["suspend"], "").exits(0);
    run(&["resume"], "").exits(0);
    run(&["mode", "observe"], "").exits(0);
    run(&["uninstall"], "").exits(0);

    let mut writer = log_of(&sandbox).lock(Instant::now() + Duration::from_secs(30)).unwrap();
    let unwritten = Unwritten { cause: "/canary is full".into(), calls: 3, ..Unwritten::default() };
    writer.append_gap(Utc::now(), &unwritten).unwrap();
    let mut release = Draft::new(Kind::Config, Utc::now());
    release.set_release(Standing { serial: 7, name: "canary".into(), ..Standing::default() });
    writer.append(&release, None).unwrap();
    writer.unlock().sync().unwrap();
    sandbox
}

pub(crate) fn log_of(sandbox: &Sandbox) -> Log {
    Log::at(sandbox.store()).signed_by(sandbox.home.join(".tallygate/keys/signing.key"))
}
