//! `init` and `uninstall`, on settings files as people have them.

#![allow(clippy::unwrap_used)]

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox, binary};

const CLAUDE: &str = ".claude/settings.json";
const CODEX: &str = ".codex/hooks.json";
const GEMINI: &str = ".gemini/settings.json";
const COPILOT: &str = ".copilot/hooks/tallygate.json";
const ALL: &str = "claude-code,codex,gemini,copilot";

const THEIRS: &str = r#"{
    "model": "opus",
    "big": 12345678901234567890123, "note": "caf\u00e9",
    "permissions": {
        "deny": []
    },
    "hooks": {
        "PreToolUse": [
            { "matcher": "Bash", "hooks": [{ "type": "command", "command": "tallygate log | tee" }] }
        ],
        "Stop": []
    }
}
"#;

fn settings(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_str(sandbox.read(name).trim_start_matches('\u{feff}')).unwrap()
}

/// The last entry under `event`, which is where the hook is added.
fn entry(sandbox: &Sandbox, name: &str, event: &str) -> Value {
    let group = settings(sandbox, name)["hooks"][event].as_array().unwrap().last().unwrap().clone();
    group["hooks"].get(0).unwrap_or(&group).clone()
}

fn changes(sandbox: &Sandbox, kind: &str) -> usize {
    let body = format!(r#""change":"{kind}""#);
    sandbox.bodies().iter().filter(|stored| stored.to_string().contains(&body)).count()
}

#[test]
fn init_wires_every_event_and_starts_observing() {
    let sandbox = Sandbox::new();
    sandbox.tallygate(&["init"]).exits(0).says("Observing");
    let (program, home) = (binary("tallygate"), sandbox.home.join(".tallygate"));
    for event in [
        "PreToolUse",
        "PreSkillShellCommand",
        "ConfigChange",
        "PostToolUse",
        "PostToolUseFailure",
        "PostToolBatch",
        "UserPromptSubmit",
        "SessionStart",
        "SessionEnd",
    ] {
        let entry = entry(&sandbox, CLAUDE, event);
        let command = entry["command"].as_str().unwrap();
        assert_eq!(entry, json!({ "type": "command", "command": command, "timeout": 30 }));
        assert!([&program, &home].iter().all(|path| command.contains(path.to_str().unwrap())));
    }
    assert_eq!(sandbox.tallygate(&["mode"]).stdout, "observe\n");
    assert_eq!(fs::metadata(home).unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(changes(&sandbox, "init"), 1);
}

#[test]
fn each_host_gets_its_own_shape_and_unit_of_time() {
    let sandbox = Sandbox::new();
    sandbox.tallygate(&["init", "--host", ALL]).exits(0).says("until you trust it");
    assert_eq!(entry(&sandbox, CODEX, "PreToolUse")["timeout"], 30);
    assert_eq!(entry(&sandbox, GEMINI, "BeforeTool")["timeout"], 30_000);
    assert_eq!(settings(&sandbox, COPILOT)["version"], 1);
    assert_eq!(settings(&sandbox, COPILOT)["hooks"]["preToolUse"][0]["timeoutSec"], 30);

    sandbox.tallygate(&["uninstall", "--host", "gemini"]).exits(0);
    let is_there = |name: &str| sandbox.home.join(name).exists();
    assert_eq!(
        [".claude", ".codex", ".gemini", ".copilot"].map(is_there),
        [true, true, false, true]
    );
    sandbox.tallygate(&["uninstall"]).exits(0);
    assert_eq!(
        [".claude", ".codex", ".copilot", ".tallygate"].map(is_there),
        [false, false, false, true]
    );
    assert_eq!(changes(&sandbox, "uninstall"), 4);
}

#[test]
fn a_file_is_kept_as_it_was_saved_and_comes_back_byte_for_byte() {
    let windows = format!("\u{feff}{}", THEIRS.replace('\n', "\r\n"));
    for before in [THEIRS, &windows, &THEIRS.replace("    ", "\t"), THEIRS.trim_end()] {
        let sandbox = Sandbox::new();
        sandbox.write(CLAUDE, before);
        sandbox.tallygate(&["init", "--deny-list"]).exits(0);
        let wired = sandbox.read(CLAUDE);
        assert_eq!(settings(&sandbox, CLAUDE)["hooks"]["PreToolUse"].as_array().unwrap().len(), 2);
        assert_eq!(
            wired.contains('\r'),
            wired.matches('\n').count() == wired.matches("\r\n").count()
        );

        sandbox.tallygate(&["init", "--deny-list"]).exits(0).says("Already wired");
        assert_eq!((sandbox.read(CLAUDE), changes(&sandbox, "init")), (wired, 1));
        sandbox.tallygate(&["mode", "enforce"]).exits(0);
        sandbox.tallygate(&["uninstall"]).exits(0);
        assert_eq!(sandbox.read(CLAUDE), before);
    }
}

#[test]
fn geminis_comments_stay_and_a_blank_file_is_empty() {
    let sandbox = Sandbox::new();
    let before = "{\n  // ours\n  \"ui\": { \"theme\": \"dark\" } /* for now */\n}\n";
    sandbox.write(GEMINI, before);
    sandbox.write(CLAUDE, "\n");
    sandbox.tallygate(&["init", "--host", "gemini,claude-code"]).exits(0);
    assert!(
        ["// ours", "/* for now */", "BeforeTool"].iter().all(|s| sandbox.read(GEMINI).contains(s))
    );
    sandbox.tallygate(&["uninstall"]).exits(0);
    assert_eq!((sandbox.read(GEMINI).as_str(), settings(&sandbox, CLAUDE)), (before, json!({})));
}

#[test]
fn a_file_that_cannot_be_understood_is_never_rewritten() {
    for (before, cause) in [
        (&b"{\"model\": \"opus\",}"[..], "not valid JSON"),
        (b"{\"model\": ", "not valid JSON"),
        (b"// ours\n{}", "not valid JSON"),
        (b"[]", "not a JSON object"),
        (b"{\"hooks\": []}", "`hooks` is a list"),
        (b"{\"hooks\": {\"PreToolUse\": {}}}", "`PreToolUse` is an object"),
        (b"{\"hooks\": {}, \"hooks\": {\"Stop\": []}}", "twice"),
        (b"\xff\xfe{\0}\0", "UTF-8"),
    ] {
        let sandbox = Sandbox::new();
        let file = sandbox.write(CLAUDE, before);
        sandbox
            .tallygate(&["init", "--host", "codex,claude-code"])
            .exits(2)
            .says(CLAUDE)
            .says(cause);
        sandbox.tallygate(&["uninstall"]);
        assert_eq!(fs::read(file).unwrap(), before);
        assert!(!sandbox.home.join(CODEX).exists() && !sandbox.home.join(".tallygate").exists());
    }
}

#[test]
fn a_broken_policy_is_not_wired_and_a_good_one_is_kept() {
    let sandbox = Sandbox::with_policy("mode = \"enforc\"\n");
    sandbox.tallygate(&["init"]).exits(2).says("policy.toml");
    assert!(!sandbox.home.join(CLAUDE).exists());
    sandbox.set_policy("mode = \"enforce\" # ours\n");
    sandbox.tallygate(&["init"]).exits(0).says("enforced");
    assert_eq!(sandbox.read(".tallygate/policy.toml"), "mode = \"enforce\" # ours\n");
    assert_eq!(entry(&sandbox, CLAUDE, "PreToolUse")["onFailure"], "block");
}

#[test]
fn settings_in_another_encoding_are_refused_with_the_fix() {
    let sandbox = Sandbox::new();
    let saved = b"{\"note\": \"caf\xe9\"}";
    let path = sandbox.write(CLAUDE, saved);
    sandbox.tallygate(&["init"]).exits(2).says(CLAUDE).says("save it as UTF-8");
    assert_eq!(fs::read(path).unwrap(), saved);
}

#[test]
fn a_policy_that_breaks_after_init_still_only_observes() {
    let sandbox = Sandbox::new();
    sandbox.tallygate(&["init"]).exits(0);
    sandbox.set_policy("mode = ");
    sandbox.bash("ls").host("runs").says("only observing");
}

#[test]
fn a_dry_run_shows_the_file_and_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.tallygate(&["init", "--host", ALL, "--dry-run"]).exits(0).says("PreSkillShellCommand");
    assert_eq!(fs::read_dir(&sandbox.home).unwrap().count(), 1);
    sandbox.tallygate(&["init"]).exits(0);
    let wired = sandbox.read(CLAUDE);
    sandbox.tallygate(&["uninstall", "--dry-run"]).exits(0).says("Would remove");
    assert_eq!((sandbox.read(CLAUDE), changes(&sandbox, "uninstall")), (wired, 0));
}

#[test]
fn linked_settings_stay_linked_and_keep_their_mode() {
    let sandbox = Sandbox::new();
    let real = sandbox.write("dotfiles/claude.json", THEIRS);
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(sandbox.home.join(".claude")).unwrap();
    symlink("../dotfiles/claude.json", sandbox.home.join(CLAUDE)).unwrap();
    for (command, is_wired) in [("init", true), ("uninstall", false)] {
        sandbox.tallygate(&[command]).exits(0);
        assert_eq!(sandbox.read("dotfiles/claude.json").contains("ConfigChange"), is_wired);
        assert!(sandbox.home.join(CLAUDE).is_symlink());
        assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
    }
}

#[test]
fn the_command_works_from_any_path_and_replaces_an_older_one() {
    let sandbox = Sandbox::new();
    sandbox.tallygate(&["init"]).exits(0);
    let odd = sandbox.home.join("it's $HOME & \"more\"");
    fs::create_dir(&odd).unwrap();
    symlink(binary("tallygate"), odd.join("tallygate")).unwrap();
    let mut init = sandbox.program(&odd.join("tallygate"));
    Ran::of(init.arg("init").env("TALLYGATE_HOME", odd.join("gate")), b"").exits(0);
    assert_eq!(settings(&sandbox, CLAUDE)["hooks"]["PreToolUse"].as_array().unwrap().len(), 1);

    fs::write(odd.join("gate/policy.toml"), "[mandate]\nstatus = \"suspended\"\n").unwrap();
    let line = entry(&sandbox, CLAUDE, "PreToolUse")["command"].as_str().unwrap().to_owned();
    assert_eq!(line.matches("more").count(), 2, "{line}");
    let event = sandbox.event("Bash", json!({ "command": "ls" })).to_string();
    let mut shell = sandbox.program(Path::new("/bin/sh"));
    Ran::of(shell.args(["-c", &line]), event.as_bytes()).host("stops").says("suspended");
}

#[test]
fn mode_keeps_on_failure_in_step_in_every_project_from_any_folder() {
    let sandbox = Sandbox::new();
    sandbox.tallygate(&["init", "--host", ALL]).exits(0);
    let mut from_below = sandbox.command("tallygate");
    Ran::of(from_below.args(["init", "--project"]).current_dir(sandbox.project.join("src")), b"")
        .exits(0);
    let in_project = "project/.claude/settings.json";
    let mode = |args: &[&str]| {
        Ran::of(sandbox.command("tallygate").arg("mode").args(args).current_dir("/"), b"")
    };
    let closed = || {
        [CLAUDE, in_project, CODEX, GEMINI, COPILOT]
            .map(|file| sandbox.read(file).matches("onFailure").count())
    };

    mode(&["enforce", "guard.*"]).exits(0).says("until you trust it again");
    assert_eq!(closed(), [2, 2, 1, 0, 0]);
    assert_eq!(entry(&sandbox, in_project, "PreSkillShellCommand")["onFailure"], "block");
    mode(&["observe"]).exits(0);
    assert_eq!(closed(), [0; 5]);
    Ran::of(sandbox.command("tallygate").arg("uninstall").current_dir("/"), b"").exits(0);
    assert!(!sandbox.project.join(".claude").exists());
}

#[test]
fn the_deny_list_is_each_hosts_own_and_leaves_the_users_rules() {
    let sandbox = Sandbox::new();
    sandbox.write(CLAUDE, r#"{"permissions": {"deny": ["Bash(sudo:*)"]}}"#);
    sandbox.tallygate(&["init", "--host", "claude-code,codex,gemini", "--deny-list"]).exits(0);
    let denied = settings(&sandbox, CLAUDE)["permissions"]["deny"].to_string();
    assert_eq!((denied.matches("sudo").count(), denied.contains("Read(~/.ssh/**)")), (1, true));
    assert!(
        sandbox
            .read(".codex/rules/tallygate.rules")
            .contains(r#"["sudo"], decision = "forbidden""#)
    );
    assert!(sandbox.read(".gemini/policies/tallygate.toml").contains(r#"commandPrefix = "sudo""#));
    sandbox.tallygate(&["init", "--host", "copilot", "--deny-list"]).exits(2).says("no deny rules");

    sandbox.tallygate(&["uninstall"]).exits(0);
    assert_eq!(settings(&sandbox, CLAUDE), json!({ "permissions": { "deny": ["Bash(sudo:*)"] } }));
    assert!(!sandbox.home.join(".codex").exists() && !sandbox.home.join(".gemini").exists());
}

#[test]
fn the_hosts_own_variables_move_their_settings() {
    let sandbox = Sandbox::new();
    let mut init = sandbox.command("tallygate");
    for name in ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME"] {
        init.env(name, sandbox.home.join("moved"));
    }
    Ran::of(init.args(["init", "--host", ALL]), b"").exits(0);
    for file in ["settings.json", "hooks.json", GEMINI, "hooks/tallygate.json"] {
        assert!(sandbox.read(&format!("moved/{file}")).contains(" hook --host "));
    }
}

#[test]
fn uninstall_leaves_a_file_that_was_there_before_and_passes_over_an_unrelated_broken_one() {
    let sandbox = Sandbox::new();
    sandbox.write(".cursor/hooks.json", "{\"version\": 1}");
    sandbox.write(CODEX, "{\"hooks\": {},}");
    sandbox.tallygate(&["init", "--host", "cursor"]).exits(0);
    sandbox.tallygate(&["uninstall"]).exits(0).says("Unwired Cursor");
    assert_eq!(settings(&sandbox, ".cursor/hooks.json"), json!({ "version": 1 }));

    sandbox.write(CODEX, "{\"hooks\": {\"command\": \"tallygate hook\"},}");
    sandbox.tallygate(&["uninstall"]).exits(2).says(CODEX);
}

#[test]
fn uninstall_needs_neither_policy_nor_store() {
    let sandbox = Sandbox::enforcing();
    sandbox.write(CLAUDE, THEIRS);
    sandbox.tallygate(&["init"]).exits(0);
    fs::remove_dir_all(sandbox.home.join(".tallygate")).unwrap();
    sandbox.write(".tallygate", "not a folder");
    sandbox.tallygate(&["uninstall"]).exits(0).says("no receipt yet");
    assert_eq!(sandbox.read(CLAUDE), THEIRS);
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn the_ways_out_work_on_a_full_disk() {
    let sandbox = Sandbox::new();
    sandbox.write("theirs.json", THEIRS);
    let script = r#"
        set -e
        mkdir small && mount -t tmpfs -o size=4m tmpfs small && export HOME="$PWD/small"
        mkdir small/.claude && cp ../theirs.json small/.claude/settings.json
        "$0" init && "$0" mode enforce
        if cat /dev/zero > small/filler; then exit 9; fi
        "$0" mode observe
        if grep onFailure small/.claude/settings.json; then exit 8; fi
        cat /dev/zero >> small/filler || "$0" uninstall
        cmp ../theirs.json small/.claude/settings.json
    "#;
    let mut unshare = sandbox.program(Path::new("unshare"));
    unshare.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(binary("tallygate"));
    Ran::of(&mut unshare, b"").exits(0).says("Unwired");
}

#[test]
fn where_a_shell_runs_the_hook_a_missing_program_stops_calls_only_while_enforcing() {
    for (host, file, event) in [
        ("gemini", GEMINI, "BeforeTool"),
        ("copilot", COPILOT, "preToolUse"),
        ("qwen", ".qwen/settings.json", "PreToolUse"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.tallygate(&["init", "--host", host]).exits(0);
        let run = |program: &str| {
            let line = entry(&sandbox, file, event)["command"].as_str().unwrap().to_owned();
            let line = line.replace(binary("tallygate").to_str().unwrap(), program);
            let call = sandbox.event_from(host, "read_file", json!({ "file_path": "README.md" }));
            Ran::of(
                sandbox.program(Path::new("/bin/sh")).args(["-c", &line]),
                call.to_string().as_bytes(),
            )
        };
        run("/missing/tallygate").exits(0);
        sandbox.tallygate(&["mode", "enforce"]).exits(0);
        run("/missing/tallygate").exits(2);
        sandbox.tallygate(&["mode", "observe"]).exits(0);
        run("/missing/tallygate").exits(0);

        // The hook's own refusal gets through an entry that is out of step.
        sandbox.set_policy("[mandate]\nstatus = \"suspended\"\n");
        run(binary("tallygate").to_str().unwrap()).exits(2);
    }
}

#[test]
fn geminis_shell_refuses_for_a_hook_that_dies_while_rules_are_enforced() {
    let sandbox = Sandbox::new();
    let refuses = || sandbox.read(".gemini/settings.json").matches("|| exit 2").count();
    sandbox.tallygate(&["init", "--host", "gemini"]).exits(0);
    assert_eq!(refuses(), 0);
    sandbox.tallygate(&["mode", "enforce"]).exits(0);
    assert_eq!(refuses(), 1);
    sandbox.tallygate(&["init", "--host", "gemini"]).exits(0).says("Already wired");

    let settings = sandbox.read(".gemini/settings.json");
    sandbox.write(".gemini/settings.json", settings.replace(" || exit 2", ""));
    sandbox.tallygate(&["doctor"]).exits(1).says("|| exit 2");
    sandbox.write(".gemini/settings.json", settings);
    sandbox.tallygate(&["mode", "observe"]).exits(0);
    assert_eq!(refuses(), 0);
}
