//! `doctor`, against each way in which a hook can be off.

#![allow(clippy::unwrap_used)]

use std::fs;
use std::process::Command;

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox, binary};

const CLAUDE: &str = ".claude/settings.json";
const MANAGED: &str = "etc/claude-code/managed-settings.json";
const ENTRY: &str = "/hooks/PreToolUse/0/hooks/0";

fn wired(host: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.tallygate(&["init", "--host", host]).exits(0);
    sandbox
}

/// Sets `key` in the object at `pointer`.
fn edit(sandbox: &Sandbox, file: &str, pointer: &str, key: &str, value: Value) {
    let mut settings: Value = serde_json::from_str(&sandbox.read(file)).unwrap();
    settings.pointer_mut(pointer).unwrap()[key] = value;
    sandbox.write(file, settings.to_string());
}

/// The ids of the checks with `status`.
fn found_by(doctor: &mut Command, status: &str) -> Vec<String> {
    let ran = Ran::of(doctor.args(["doctor", "--format", "json"]), b"");
    let report = ran.json();
    assert_eq!(
        (ran.code, &report["ok"]),
        if report["problems"] == 0 { (0, &json!(true)) } else { (1, &json!(false)) }
    );
    let checks =
        report["checks"].as_array().unwrap().iter().filter(|check| check["status"] == status);
    checks.map(|check| check["id"].as_str().unwrap().to_owned()).collect()
}

fn problems(sandbox: &Sandbox) -> Vec<String> {
    found_by(&mut sandbox.command("tallygate"), "problem")
}

fn warnings(sandbox: &Sandbox) -> Vec<String> {
    found_by(&mut sandbox.command("tallygate"), "warning")
}

#[test]
fn a_sound_install_is_proven_without_adding_a_call() {
    let sandbox = wired("claude-code");
    assert_eq!(warnings(&sandbox), ["called"]);
    sandbox.bash("ls").host("runs");
    assert_eq!(
        found_by(&mut sandbox.command("tallygate"), "ok"),
        ["policy", "wired", "fires", "called"]
    );
    sandbox.tallygate(&["doctor"]).exits(0).says("wrote a receipt").says("No problem found");
    assert_eq!(sandbox.receipts("call").len(), 1);
}

#[test]
fn a_host_that_is_not_wired_is_named() {
    let sandbox = Sandbox::new();
    sandbox.tallygate(&["doctor"]).exits(1).says("tallygate init");
    sandbox.tallygate(&["init"]).exits(0);
    sandbox.write(".codex/config.toml", "");
    assert_eq!(warnings(&sandbox), ["called", "wired"]);
    sandbox.tallygate(&["doctor", "--host", "codex"]).exits(1).says("init --host codex");
}

#[test]
fn an_edited_entry_is_found_and_init_mends_it() {
    for (pointer, key, value, expected) in [
        ("/hooks/PreToolUse/0", "matcher", json!("Bash"), &["weakened-entry"][..]),
        (ENTRY, "async", json!(true), &["weakened-entry"]),
        (ENTRY, "timeout", json!(5), &["weakened-entry"]),
        (ENTRY, "timeout", json!("30"), &["invalid-entry"]),
        (ENTRY, "command", json!("/gone/tallygate hook"), &["fires"]),
        (ENTRY, "command", json!("tallygate hook --home /elsewhere"), &["other-home"]),
        ("/hooks", "ConfigChange", json!([]), &["missing-events"]),
        ("", "hooks", json!({}), &["wired", "hook-removed"]),
    ] {
        let sandbox = wired("claude-code");
        edit(&sandbox, CLAUDE, pointer, key, value);
        assert_eq!(problems(&sandbox), expected, "{key}");
        sandbox.tallygate(&["init"]).exits(0);
        sandbox.tallygate(&["doctor"]).exits(0);
    }
}

#[test]
fn anyones_invalid_entry_or_broken_json_voids_the_file() {
    let sandbox = wired("claude-code");
    edit(
        &sandbox,
        CLAUDE,
        "/hooks",
        "PermissionRequest",
        json!([{ "hooks": [{ "type": "comand", "command": "x" }] }]),
    );
    sandbox.tallygate(&["doctor"]).exits(1).says("PermissionRequest[0].hooks[0].type");
    edit(&sandbox, CLAUDE, "/hooks", "PermissionRequest", json!([]));
    edit(&sandbox, CLAUDE, "", "permissions", json!({ "allow": "Bash" }));
    sandbox.tallygate(&["doctor"]).exits(1).says("`permissions.allow` is text, not a list");
    sandbox.write(CLAUDE, "{");
    assert_eq!(problems(&sandbox), ["wired", "unreadable-settings"]);
}

#[test]
fn a_bom_voids_the_file_for_every_host_but_claude_code() {
    for (host, file) in [
        ("claude-code", CLAUDE),
        ("codex", ".codex/hooks.json"),
        ("gemini", ".gemini/settings.json"),
        ("copilot", ".copilot/hooks/tallygate.json"),
    ] {
        let sandbox = wired(host);
        sandbox.write(file, format!("\u{feff}{}", sandbox.read(file)));
        assert_eq!(
            problems(&sandbox).contains(&"unreadable-settings".into()),
            host != "claude-code"
        );
    }
}

#[test]
fn copilot_must_trust_a_project_to_run_its_hooks() {
    let sandbox = Sandbox::new();
    sandbox.tallygate(&["init", "--host", "copilot", "--project"]).exits(0);
    assert_eq!(warnings(&sandbox), ["untrusted", "called"]);
    sandbox
        .write(".copilot/config.json", json!({ "trustedFolders": [sandbox.project] }).to_string());
    assert_eq!(warnings(&sandbox), ["called"]);
}

#[test]
fn every_switch_that_turns_hooks_off_is_found() {
    let off = r#"{"disableAllHooks": true}"#;
    for (host, file, text) in [
        ("claude-code", "project/.claude/settings.local.json", off),
        ("claude-code", "project/.claude/settings.json", r#"{"env": {"CLAUDE_CODE_SIMPLE": "1"}}"#),
        ("claude-code", MANAGED, r#"{"allowManagedHooksOnly": true}"#),
        ("claude-code", "etc/claude-code/managed-settings.d/10.json", off),
        ("codex", "project/.codex/config.toml", "[features]\nhooks = false\n"),
        ("codex", "etc/codex/requirements.toml", "allow_managed_hooks_only = true\n"),
        ("gemini", "project/.gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#),
        (
            "gemini",
            "etc/gemini-cli/settings.json",
            r#"{"hooksConfig": {"disabled": ["tallygate"]}}"#,
        ),
        ("copilot", "project/.github/copilot/settings.local.json", off),
    ] {
        let sandbox = wired(host);
        sandbox.write(file, text);
        assert_eq!(problems(&sandbox)[0], "hooks-disabled", "{file}");
        sandbox.tallygate(&["doctor"]).exits(1).says(file);
    }
    let sandbox = wired("claude-code");
    sandbox.write("project/.claude/settings.local.json", r#"{"disableAllHooks": false}"#);
    sandbox.tallygate(&["doctor"]).exits(0);
    let mut doctor = sandbox.command("tallygate");
    assert_eq!(found_by(doctor.env("CLAUDE_CODE_SAFE_MODE", "1"), "problem"), ["hooks-disabled"]);
}

#[test]
fn a_managed_hook_is_sound_and_survives_the_users_switches() {
    let sandbox = Sandbox::enforcing();
    sandbox.tallygate(&["init"]).exits(0);
    sandbox.write(MANAGED, sandbox.read(CLAUDE));
    sandbox.tallygate(&["uninstall"]).exits(0).says("administrator");
    sandbox.write(CLAUDE, r#"{"disableAllHooks": true}"#);
    sandbox.tallygate(&["doctor"]).exits(0).says("(managed)");
}

#[test]
fn on_failure_must_follow_a_policy_that_was_edited_by_hand() {
    let sandbox = wired("claude-code");
    sandbox.set_policy("mode = \"enforce\"\n");
    assert_eq!(problems(&sandbox), ["on-failure"]);
    sandbox.tallygate(&["init"]).exits(0);
    sandbox.set_policy("mode = \"observe\"\n");
    assert_eq!(warnings(&sandbox), ["on-failure", "called"]);
}

#[test]
fn a_policy_from_a_later_release_and_a_store_that_takes_nothing_are_problems() {
    let sandbox = wired("claude-code");
    sandbox.set_policy("version = 99\n");
    assert_eq!(problems(&sandbox), ["policy"]);
    sandbox.tallygate(&["doctor"]).says("version");
    sandbox.set_policy("version = 1\n");
    fs::remove_dir_all(sandbox.store()).unwrap();
    sandbox.write(".tallygate/receipts", "not a folder");
    assert_eq!(problems(&sandbox), ["writes"]);
}

#[test]
fn a_program_that_a_project_chose_is_not_run() {
    let sandbox = Sandbox::new();
    let planted = sandbox.write("project/bin/tallygate", "#!/bin/sh\ntouch ran\n");
    Ran::of(sandbox.program("chmod".as_ref()).arg("+x").arg(&planted), b"").exits(0);
    sandbox.tallygate(&["init", "--project"]).exits(0);
    edit(&sandbox, "project/.claude/settings.json", ENTRY, "command", json!("bin/tallygate hook"));
    sandbox.tallygate(&["doctor"]).says("was not tried");
    assert!(!sandbox.project.join("ran").exists());
}

#[test]
fn codex_must_trust_the_hook_as_it_stands() {
    let sandbox = wired("codex");
    sandbox.tallygate(&["doctor"]).exits(1).says("until you trust it");
    let entry =
        json!({ "type": "command", "command": "tallygate hook --host codex", "timeout": 30 });
    edit(&sandbox, ".codex/hooks.json", "/hooks/PreToolUse/0", "hooks", json!([entry]));
    // As Codex 0.177.3 lists it for that entry.
    let hash = "sha256:b79e002b94608ba76c95a498fe13a601f5e592c1290e242c18b29471b1047c46";
    let key = format!("{}/.codex/hooks.json:pre_tool_use:0:0", sandbox.home.display());
    sandbox
        .write(".codex/config.toml", format!("[hooks.state.'{key}']\ntrusted_hash = '{hash}'\n"));
    let problems = || {
        let mut doctor = sandbox.command("tallygate");
        found_by(doctor.env("PATH", binary("tallygate").parent().unwrap()), "problem")
    };
    assert_eq!(problems(), [""; 0]);
    sandbox.tallygate(&["mode", "enforce"]).exits(0);
    assert_eq!(problems(), ["untrusted"]);
}

#[test]
fn gemini_must_trust_the_folder() {
    let sandbox = wired("gemini");
    assert_eq!(warnings(&sandbox), ["untrusted", "called"]);
    let (home, project) = (sandbox.home.to_str().unwrap(), sandbox.project.to_str().unwrap());
    sandbox.write(".gemini/trustedFolders.json", json!({ home: "TRUST_FOLDER" }).to_string());
    assert_eq!(warnings(&sandbox), ["called"]);
    edit(&sandbox, ".gemini/trustedFolders.json", "", project, json!("DO_NOT_TRUST"));
    assert_eq!(problems(&sandbox), ["untrusted"]);
}

#[test]
fn the_plugin_counts_as_wired_and_twice_beside_init() {
    let sandbox = wired("claude-code");
    edit(&sandbox, CLAUDE, "", "enabledPlugins", json!({ "tallygate@tallygate": true }));
    assert!(warnings(&sandbox).contains(&"wired-twice".to_owned()));
    sandbox.tallygate(&["uninstall"]).exits(0).says("claude plugin uninstall");
    sandbox.tallygate(&["status"]).says("(plugin)");
}

#[test]
fn a_session_that_ran_calls_past_the_hook_shows_in_its_transcript() {
    let sandbox = wired("claude-code");
    let row = |kind: &str, block: Value| {
        let at = Utc::now() + TimeDelta::seconds(5);
        json!({ "type": kind, "sessionId": "session-1", "cwd": sandbox.project, "timestamp": at,
                "message": { "content": [block] } })
    };
    let call = row(
        "assistant",
        json!({ "type": "tool_use", "id": "t", "name": "Bash", "input": { "command": "ls" } }),
    );
    let result = row("user", json!({ "type": "tool_result", "tool_use_id": "t", "content": "" }));
    sandbox.write(".claude/projects/demo/session-1.jsonl", format!("{call}\n{result}\n"));
    sandbox.tallygate(&["doctor"]).exits(0).says("--bare");
    sandbox.bash("ls").host("runs");
    assert_eq!(warnings(&sandbox), [""; 0]);
    sandbox.tallygate(&["erase", "--session", "session-1"]).exits(0);
    assert!(!warnings(&sandbox).iter().any(|id| id == "ungated-sessions"));
}
