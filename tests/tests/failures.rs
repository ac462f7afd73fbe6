//! The gate never fails open: whatever goes wrong ends in a proper answer and a receipt.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;
use tallygate_receipts::Log;
use tallygate_tests::{ONLY_GIT_ANSWERS, Ran, Sandbox};

const BROKEN: &str = "mode = \"enforce\"\n[[contract\n";

fn event(sandbox: &Sandbox, command: &str) -> Vec<u8> {
    sandbox.event("Bash", json!({ "command": command })).to_string().into_bytes()
}

fn make_fifo(sandbox: &Sandbox, path: &Path) {
    let _ = fs::remove_file(path);
    Ran::of(sandbox.program("mkfifo".as_ref()).arg(path), b"").exits(0);
}

/// Gives each input to an enforcing gate, which must not run it, and to an observing one, which must.
fn held_back_or_recorded(inputs: impl Fn(&Sandbox) -> Vec<Vec<u8>>) {
    for (sandbox, passes) in [(Sandbox::enforcing(), false), (Sandbox::new(), true)] {
        let inputs = inputs(&sandbox);
        for (index, input) in inputs.iter().enumerate() {
            let answer = sandbox.hook_bytes(input);
            let held = answer.code == 2 || answer.stdout.contains("permissionDecision");
            assert_eq!(held, !passes, "input {index}: {}{}", answer.stdout, answer.stderr);
            assert!(passes && answer.code == 0 || (answer.stdout + &answer.stderr).contains('['));
        }
        let receipts = sandbox.receipts("call");
        assert_eq!(receipts.len(), inputs.len());
        assert!(receipts.iter().all(|receipt| receipt["verdict"] != "ALLOW"));
        sandbox.tallygate(&["verify"]).exits(0);
    }
}

#[test]
fn unreadable_input_is_stopped_or_recorded() {
    held_back_or_recorded(|sandbox| {
        let whole = event(sandbox, "ls X");
        let not_utf8 = whole.iter().map(|byte| if *byte == b'X' { 0xff } else { *byte }).collect();
        vec![
            Vec::new(),
            whole[..whole.len() / 2].to_vec(),
            not_utf8,
            [&whole[..], b"\0trailing"].concat(),
            b"[]".to_vec(),
            br#"{"hook_event_name": "PreToolUse"}"#.to_vec(),
            [r#"{"tool_name": "Bash", "tool_input": "#, &"[".repeat(100_000)].concat().into_bytes(),
        ]
    });
}

#[test]
fn a_command_past_a_limit_is_held_back_or_recorded() {
    held_back_or_recorded(|sandbox| {
        let commands = [
            format!("echo {}", "a".repeat(10 << 20)),
            format!("echo {}x{}", "$(echo ".repeat(5000), ")".repeat(5000)),
            "a;b;".repeat(16 * 1024),
            format!("rm {}", "{a,b}".repeat(40)),
        ];
        commands.iter().map(|command| event(sandbox, command)).collect()
    });
}

#[test]
fn a_bom_a_deleted_folder_and_a_large_write_are_ordinary() {
    let sandbox = Sandbox::enforcing();
    sandbox
        .hook_bytes(&[b"\xef\xbb\xbf", &event(&sandbox, "ls")[..], b"\r\n"].concat())
        .host("runs");
    let content = "some text\n".repeat(512 * 1024);
    sandbox.call("Write", json!({ "file_path": "big.txt", "content": content })).host("runs");
    fs::remove_dir_all(&sandbox.project).unwrap();
    sandbox.bash("ls").host("runs");
    sandbox.bash("sudo id").host("stops");
    assert!(sandbox.bodies().iter().all(|body| body["failure"].is_null()));
}

#[test]
fn a_broken_policy_fails_as_the_last_good_one_would() {
    let observing = Sandbox::with_policy("mode = \"observe\"\n");
    observing.bash("ls").host("runs");
    observing.set_policy(BROKEN);
    observing.bash("ls").host("runs").says("policy.toml");

    let enforcing = Sandbox::enforcing();
    enforcing.bash("ls").host("runs");
    enforcing.set_policy("mode = \"observe\"\n[[contract\n");
    enforcing.bash("ls").host("stops").says("policy.toml").says("tallygate mode observe");
    assert_eq!(enforcing.receipts("call")[1]["rules"], json!(["gate.error"]));

    Sandbox::with_policy(BROKEN).bash("ls").host("stops");
}

#[test]
fn deleting_the_policy_does_not_end_enforcement() {
    let sandbox = Sandbox::enforcing();
    sandbox.bash("ls").host("runs");
    fs::remove_file(sandbox.home.join(".tallygate/policy.toml")).unwrap();
    sandbox.bash("ls").host("stops").says("vanished");
    sandbox.tallygate(&["mode", "observe"]).exits(0);
    sandbox.bash("sudo id").host("runs");
}

#[test]
fn a_command_that_writes_a_vanished_policy_anew_keeps_it_enforcing() {
    let sandbox = Sandbox::enforcing();
    sandbox.bash("ls").host("runs");
    fs::remove_file(sandbox.home.join(".tallygate/policy.toml")).unwrap();
    sandbox.tallygate(&["resume"]).exits(0);
    sandbox.bash("sudo id").host("stops").says("guard.");
}

#[test]
fn a_broken_managed_policy_stops_calls_only_if_it_would_enforce() {
    let sandbox = Sandbox::with_policy("mode = \"observe\"\n");
    sandbox.bash("ls").host("runs");
    for (text, answer) in [(BROKEN, "stops"), ("# enforce later\n[[contract\n", "runs")] {
        let mut hook = sandbox.command("tallygate");
        hook.arg("hook").env("TALLYGATE_MANAGED_POLICY", sandbox.write("managed.toml", text));
        Ran::of(&mut hook, &event(&sandbox, "ls")).host(answer);
    }
}

#[test]
fn a_managed_policy_that_is_named_must_exist() {
    let sandbox = Sandbox::with_policy("mode = \"enforce\"\n");
    let mut hook = sandbox.command("tallygate");
    hook.arg("hook").env("TALLYGATE_MANAGED_POLICY", sandbox.home.join("absent.toml"));
    Ran::of(&mut hook, &event(&sandbox, "ls")).host("stops").says("absent.toml");
}

#[test]
fn a_deleted_store_is_a_finding_for_all_who_read_it() {
    let sandbox = Sandbox::new();
    sandbox.bash("ls").host("runs");
    fs::remove_dir_all(sandbox.store()).unwrap();
    for command in ["verify", "report", "replay"] {
        sandbox.tallygate(&[command]).exits(1).says("gone");
    }
}

#[test]
fn leaving_the_projects_folder_does_not_leave_its_policy() {
    let sandbox = Sandbox::enforcing();
    sandbox.write("project/.tallygate/policy.toml", "[mandate]\nstatus = \"suspended\"\n");
    sandbox.tallygate(&["policy", "trust"]).exits(0);
    let mut event = sandbox.event("Bash", json!({ "command": "ls" }));
    event["cwd"] = json!(sandbox.home.join("elsewhere"));
    let mut hook = sandbox.command("tallygate");
    hook.arg("hook").env("CLAUDE_PROJECT_DIR", &sandbox.project);
    Ran::of(&mut hook, event.to_string().as_bytes()).host("stops").says("gate.suspended");
}

#[test]
fn on_error_can_leave_a_failure_to_the_person() {
    let sandbox = Sandbox::with_policy("mode = \"enforce\"\n[mandate]\non_error = \"ESCALATE\"\n");
    sandbox.hook_bytes(b"{").host("asks").says("gate.error");
}

#[test]
fn observing_is_a_way_out_of_a_broken_policy_and_a_broken_store() {
    let sandbox = Sandbox::with_policy(BROKEN);
    let obstacle = sandbox.write(".tallygate/receipts", "not a folder");
    sandbox.bash("ls").host("stops");
    sandbox.tallygate(&["mode", "observe"]).exits(0);
    sandbox.bash("ls").host("runs").says("receipt");
    assert_eq!(sandbox.read(".tallygate/policy.toml"), BROKEN);

    fs::remove_file(obstacle).unwrap();
    sandbox.bash("ls").host("runs");
    assert_eq!(sandbox.receipts("gap").len(), 1);
}

#[test]
fn a_fifo_in_the_place_of_the_policy_stops_the_call() {
    let sandbox = Sandbox::enforcing();
    sandbox.bash("ls").host("runs");
    make_fifo(&sandbox, &sandbox.home.join(".tallygate/policy.toml"));
    sandbox.bash("ls").host("stops").says("not a regular file");
    assert_eq!(sandbox.receipts("call").len(), 2);
}

#[test]
fn a_git_that_hangs_counts_as_unsaved_work() {
    let sandbox = Sandbox::enforcing();
    let git = sandbox.write("bin/git", "#!/bin/sh\nexec sleep 60\n");
    fs::set_permissions(&git, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}/bin:/usr/bin:/bin", sandbox.home.display());
    let mut hook = sandbox.command("tallygate");
    hook.envs([ONLY_GIT_ANSWERS]);
    Ran::of(hook.arg("hook").env("PATH", path), &event(&sandbox, "rm -r src")).host("asks");
    assert_eq!(sandbox.receipts("call").len(), 1);
}

#[test]
fn a_held_lock_stops_the_call_and_the_gap_is_recorded() {
    let sandbox = Sandbox::enforcing();
    sandbox.bash("ls").host("runs");
    let held = Log::at(sandbox.store()).lock(Instant::now() + Duration::from_secs(60)).unwrap();
    sandbox.bash("ls").host("stops").says("lock");
    drop(held);
    sandbox.bash("ls").host("runs");
    assert_eq!(sandbox.receipts("gap").len(), 1);
}

#[test]
fn corrupt_caches_are_rebuilt() {
    fn corrupt(path: &Path) -> usize {
        match fs::read_dir(path) {
            Ok(entries) => entries.map(|entry| corrupt(&entry.unwrap().path())).sum(),
            Err(_) => fs::write(path, "garbage").map_or(0, |()| 1),
        }
    }
    let sandbox = Sandbox::enforcing();
    sandbox.bash("ls").host("runs");
    for cache in [sandbox.home.join(".tallygate/cache"), sandbox.store().join("sessions")] {
        assert!(cache.exists() && corrupt(&cache) > 0);
    }
    sandbox.bash("ls").host("runs");
    sandbox.bash("sudo id").host("stops").says("guard.");
}
