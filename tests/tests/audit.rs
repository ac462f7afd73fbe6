//! Receipts that an auditor can rely on, and that keep no secrets.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use tallygate_datasets::Generator;
use tallygate_tests::{Ran, Sandbox, files_ending, files_under};

fn with_calls(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    (0..count).for_each(|n| drop(sandbox.bash(&format!("echo {n}")).exits(0)));
    sandbox
}

/// Calls spread over the last thirty days.
fn with_a_month() -> Sandbox {
    let sandbox = Sandbox::new();
    let made = Generator::new(600).period(30, Utc::now()).write(&sandbox.home.join(".tallygate"));
    made.unwrap();
    sandbox
}

fn verify(sandbox: &Sandbox, args: &[&str], code: i32) -> Value {
    sandbox.tallygate(&[&["verify", "--format", "json"], args].concat()).exits(code).json()
}

fn replay(sandbox: &Sandbox, args: &[&str]) -> Value {
    sandbox.run("tallygate-replay", &[args, &["--format", "json"]].concat()).exits(0).json()
}

fn newest_segment(sandbox: &Sandbox) -> PathBuf {
    files_ending(&sandbox.store(), ".receipts.jsonl").pop().unwrap()
}

fn edit_chain(sandbox: &Sandbox, edit: impl FnOnce(&str) -> String) {
    let file = newest_segment(sandbox);
    fs::write(&file, edit(&fs::read_to_string(&file).unwrap())).unwrap();
}

fn in_session(sandbox: &Sandbox, session: &str, command: &str) -> Ran {
    let mut event = sandbox.event("Bash", json!({ "command": command }));
    event["session_id"] = session.into();
    sandbox.hook(&event)
}

#[test]
fn thirty_two_processes_with_fifty_calls_each_give_one_chain() {
    let sandbox = Sandbox::enforcing();
    thread::scope(|scope| {
        for writer in 0..32 {
            let (sandbox, session) = (&sandbox, format!("session-{}", writer % 8));
            scope.spawn(move || {
                (0..50).for_each(|_| drop(in_session(sandbox, &session, "ls").host("runs")));
            });
        }
    });
    let calls = sandbox.receipts("call");
    let distinct: BTreeSet<_> = calls.iter().map(|receipt| receipt["call"].as_str()).collect();
    assert_eq!((calls.len(), distinct.len()), (1600, 1600));
    let result = verify(&sandbox, &[], 0);
    assert_eq!((&result["status"], &result["stores"][0]["gaps"]), (&json!("intact"), &json!([])));
}

#[test]
fn a_process_that_is_killed_while_it_holds_the_lock_stops_nobody() {
    let sandbox = Sandbox::enforcing();
    sandbox.bash("ls").host("runs");
    // The lock goes with the open file, which the child alone still has.
    let lock = File::open(sandbox.store().join("lock")).unwrap();
    lock.lock().unwrap();
    let mut holder = sandbox.program(Path::new("sleep")).arg("600").stdin(lock).spawn().unwrap();
    assert!(File::open(sandbox.store().join("lock")).unwrap().try_lock().is_err());

    thread::scope(|scope| {
        scope.spawn(|| sandbox.bash("ls").host("runs"));
        thread::sleep(Duration::from_millis(100));
        holder.kill().unwrap();
        holder.wait().unwrap();
    });
    assert_eq!(sandbox.receipts("call").len(), 2);
    verify(&sandbox, &[], 0);
}

#[test]
fn hooks_that_are_killed_at_any_moment_lose_no_answered_call() {
    let sandbox = Sandbox::enforcing();
    sandbox.bash("ls").host("runs");
    let started = Instant::now();
    sandbox.bash("ls").host("runs");
    let (usual, mut answered) = (started.elapsed(), Vec::new());

    for step in 0..100 {
        let event = sandbox.event("Bash", json!({ "command": "ls" }));
        let input = File::open(sandbox.write("event.json", event.to_string())).unwrap();
        let mut hook = sandbox.command("tallygate");
        let mut child = hook.arg("hook").stdin(input).stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(usual * step / 80);
        child.kill().unwrap();
        answered.extend(child.wait().unwrap().success().then(|| event["tool_use_id"].clone()));
    }
    sandbox.bash("ls").host("runs");
    verify(&sandbox, &[], 0);
    let bodies = sandbox.bodies();
    assert!(answered.iter().all(|id| bodies.iter().any(|body| body["call"]["id"] == *id)));
    assert!(sandbox.receipts("call").len() >= answered.len() + 3);
}

#[test]
fn a_store_that_cannot_be_written_stops_calls_and_the_gap_is_recorded() {
    let sandbox = Sandbox::enforcing();
    sandbox.bash("ls").host("runs");
    let mend = sandbox.jam_log();
    sandbox.bash("ls").host("stops").says("receipt");
    verify(&sandbox, &[], 0);

    mend();
    sandbox.bash("ls").host("runs");
    sandbox.tallygate(&["verify"]).exits(0).says("1 call could not be recorded");
}

#[test]
fn a_deleted_store_is_a_finding_and_the_next_log_says_so() {
    assert_eq!(verify(&Sandbox::new(), &[], 0)["receipts"], 0);
    let sandbox = with_calls(1);
    fs::remove_dir_all(sandbox.store()).unwrap();
    sandbox.tallygate(&["verify"]).exits(1).says("is gone");
    sandbox.bash("ls").exits(0);
    sandbox.tallygate(&["verify"]).exits(0).says("was lost");
}

#[test]
fn verify_report_and_replay_all_say_when_a_receipt_was_altered() {
    let sandbox = with_calls(3);
    let seq = sandbox.receipts("call")[0]["seq"].clone();
    edit_chain(&sandbox, |chain| chain.replacen("ALLOW", "BLOCK", 1));

    let result = verify(&sandbox, &[], 1);
    assert_eq!((&result["intact"], &result["status"]), (&json!(false), &json!("damaged")));
    sandbox.tallygate(&["verify"]).exits(1).says(&format!("damaged at receipt {seq}"));
    for program in ["tallygate-report", "tallygate-replay"] {
        sandbox.run(program, &[]).exits(1).says("DOES NOT VERIFY");
    }
}

#[test]
fn a_checkpoint_kept_elsewhere_catches_a_cut_tail_and_a_rewritten_log() {
    let sandbox = with_calls(3);
    sandbox.write("project/kept.note", sandbox.tallygate(&["checkpoint"]).exits(0).stdout);
    let against = ["--checkpoint", "kept.note"];
    let held = verify(&sandbox, &against, 0);
    assert_eq!(held["stores"][0]["anchored_outside"], held["receipts"]);

    fs::remove_dir_all(sandbox.store().join("checkpoints")).unwrap();
    edit_chain(&sandbox, |chain| chain.split_inclusive('\n').take(3).collect());
    verify(&sandbox, &[], 0);
    assert_eq!(verify(&sandbox, &against, 1)["status"], "shorter");

    fs::remove_dir_all(sandbox.store()).unwrap();
    (0..5).for_each(|_| drop(sandbox.bash("echo innocent")));
    verify(&sandbox, &[], 0);
    assert_eq!(verify(&sandbox, &against, 1)["status"], "forked");
}

#[test]
fn the_exported_key_checks_a_store_on_another_machine() {
    let (sandbox, auditor) = (with_calls(2), Sandbox::new());
    let end = json!({ "hook_event_name": "SessionEnd", "session_id": "session-1", "cwd": "/" });
    sandbox.hook(&end).exits(0);
    let store = sandbox.store();
    let store = store.to_str().unwrap();
    auditor.tallygate(&["verify", store]).exits(0).says("not anchored").says("give --key");

    let key_of = |owner: &Sandbox| owner.tallygate(&["checkpoint", "--public-key"]).stdout;
    auditor.write("project/right.pub", format!("\u{feff}# laptop\r\n{}\r\n", key_of(&sandbox)));
    auditor.write("project/wrong.pub", key_of(&auditor));
    let result = verify(&auditor, &[store, "--key", "right.pub"], 0);
    assert_eq!(result["stores"][0]["anchored"], result["receipts"]);
    assert_eq!(verify(&auditor, &[store, "--key", "wrong.pub"], 1)["status"], "bad_checkpoint");
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    let sandbox = with_calls(1);
    for (args, named) in [
        (&["verify", "nowhere"][..], "nowhere"),
        (&["verify", "src"], "neither a folder of receipts"),
        (&["verify", "README.md"], "neither a folder of receipts"),
        (&["verify", "--key", "src/main.py"], "not a Tallygate key"),
        (&["verify", "--checkpoint", "README.md"], "not a Tallygate checkpoint"),
        (&["erase"], "--session"),
        (&["erase", "--older-than", "6m"], "months"),
        (&["bundle", "-o", "README.md"], "exists"),
        (&["bundle", "--until", "2001-01-01"], "no receipts"),
    ] {
        sandbox.tallygate(args).exits(2).says(named);
    }
}

#[test]
fn no_secret_and_no_file_content_reaches_the_disk() {
    let sandbox = Sandbox::with_policy(
        "mode = \"enforce\"\nescalation = \"queue\"\n[receipts]\nredact = ['CUST-\\d+']\n",
    );
    sandbox.write("project/draft.txt", "unsaved");
    sandbox.bash("DB_PASSWORD=first-s3cret rm draft.txt").host("stops");
    sandbox.bash("sudo mysql -psecond-s3cret");
    sandbox.bash("git push --force https://ada:third-s3cret@example.com/a.git main");
    sandbox.bash("curl -H 'Authorization: Bearer fourth-s3cret' example.com/CUST-58204917736104");
    sandbox.call("mcp__db__connect", json!({ "login": { "password": "fifth-s3cret" } }));
    sandbox.call("Write", json!({ "file_path": "notes.md", "content": "a private draft" }));
    let mut outcome = sandbox.event("Read", json!({ "file_path": "notes.md" }));
    outcome["hook_event_name"] = "PostToolUse".into();
    outcome["tool_response"] = json!({ "content": "a private draft" });
    sandbox.hook(&outcome).exits(0);

    for text in ["s3cret", "58204917736104", "private draft"] {
        assert_eq!(sandbox.files_holding(text), [] as [PathBuf; 0], "{text}");
    }
    sandbox.tallygate(&["list"]).says("REDACTED_PASSWORD_1 rm draft.txt");
    assert_eq!(replay(&sandbox, &[])["identical"], 6);
    for file in files_under(&sandbox.store()) {
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o077, 0, "{file:?}");
    }
}

#[test]
fn a_rule_decides_on_the_raw_call_and_the_receipt_says_if_that_is_lost() {
    let sandbox = Sandbox::with_policy(
        r#"
        mode = "enforce"
        [[contract]]
        id = "keys"
        families = ["file_write"]
        [[contract.constraint]]
        id = "none"
        holds = '!tool.input.content.contains("ghp_")'
        otherwise = "BLOCK"
        reason = "That is a token"
        "#,
    );
    let write = |content| sandbox.call("Write", json!({ "file_path": "a", "content": content }));
    write("text that a rule reads").host("runs");
    write("ghp_made0up0made0up").host("stops");

    assert_eq!(sandbox.files_holding("text that a rule reads").len(), 1);
    assert_eq!(sandbox.files_holding("made0up").len(), 0);
    let marks: Vec<_> = sandbox.receipts("call").iter().map(|r| r["replay"].clone()).collect();
    assert_eq!(marks, ["exact", "lossy"]);
    let replayed = replay(&sandbox, &[]);
    assert_eq!([&replayed["identical"], &replayed["lossy"], &replayed["different"]], [1, 1, 0]);
}

#[test]
fn an_erased_session_leaves_no_text_and_the_chain_still_verifies() {
    let sandbox = Sandbox::with_policy("mode = \"enforce\"\nescalation = \"queue\"\n");
    sandbox.write("project/diagnosis.txt", "unsaved");
    in_session(&sandbox, "leaving-user", "rm diagnosis.txt").host("stops");
    in_session(&sandbox, "other", "echo stays").host("runs");
    assert!(sandbox.files_holding("diagnosis").len() > 1, "the pending approval is cached too");

    let erase = ["erase", "--session", "leaving-user"];
    sandbox.tallygate(&[&erase[..], &["--dry-run"]].concat()).exits(0).says("would erase 1 body");
    sandbox.tallygate(&erase).exits(0).says("Erased 1 body");
    for text in ["diagnosis", "leaving-user"] {
        assert_eq!(sandbox.files_holding(text), [] as [PathBuf; 0], "{text}");
    }
    assert_eq!(sandbox.receipts("erasure").len(), 1);
    sandbox.tallygate(&erase).exits(1).says("erased already");

    in_session(&sandbox, "other", "echo stays").host("runs");
    assert_eq!(verify(&sandbox, &[], 0)["stores"][0]["erased"], 1);
    let replayed = replay(&sandbox, &[]);
    assert_eq!([&replayed["identical"], &replayed["erased"]], [2, 1]);
}

#[test]
fn erasing_by_age_takes_exactly_what_is_older() {
    let sandbox = with_a_month();
    let limit = Utc::now() - TimeDelta::days(10);
    let calls = sandbox.receipts("call");
    let at = |call: &Value| call["at"].as_str().unwrap().parse::<tallygate_core::Time>().unwrap();
    let old = calls.iter().filter(|call| at(call) < limit).count();
    assert!(0 < old && old < calls.len());

    sandbox.tallygate(&["erase", "--older-than", &limit.to_rfc3339()]).exits(0);
    verify(&sandbox, &[], 0);
    let replayed = replay(&sandbox, &[]);
    assert_eq!([&replayed["erased"], &replayed["identical"]], [old, calls.len() - old]);
}

#[test]
fn pruning_is_off_until_set_and_yields_to_a_legal_hold() {
    let sandbox = with_a_month();
    let before = verify(&sandbox, &[], 0);
    sandbox.tallygate(&["prune"]).exits(0).says("Pruning is off");
    let retention = "[receipts]\nkeep_receipts_days = 15\nkeep_bodies_days = 5\n";
    sandbox.set_policy(&format!("{retention}legal_hold = true\n"));
    sandbox.tallygate(&["prune"]).exits(2).says("legal_hold");
    sandbox.tallygate(&["erase", "--older-than", "1d"]).exits(2).says("legal_hold");
    sandbox.set_policy(retention);
    sandbox.tallygate(&["prune", "--dry-run"]).exits(0).says("would remove");
    assert_eq!(verify(&sandbox, &[], 0), before);

    let pruned = sandbox.tallygate(&["prune", "--format", "json"]).exits(0).json();
    let after = &verify(&sandbox, &[], 0)["stores"][0];
    assert!(pruned["pruned"].as_u64() > Some(0) && after["expired"].as_u64() > Some(0));
    assert_eq!(after["first"], pruned["pruned"]);
    sandbox.bash("ls").host("runs");
    assert_eq!(replay(&sandbox, &[])["different"], 0);
}

#[test]
fn a_bundle_verifies_and_replays_on_a_machine_that_never_saw_the_gate() {
    let (sandbox, auditor) = (with_a_month(), Sandbox::new());
    let bundle = |name: &str, args: &[&str]| {
        let file = auditor.project.join(name);
        sandbox.tallygate(&[&["bundle", "-o", file.to_str().unwrap()], args].concat()).exits(0);
    };
    bundle("all.tar", &[]);
    bundle("period.tar", &["--since", "20d", "--until", "10d"]);
    bundle("bare.tar", &["--no-bodies"]);
    drop(sandbox);

    for name in ["all.tar", "period.tar", "bare.tar"] {
        let result = &verify(&auditor, &[name], 0)["stores"][0];
        assert_eq!(result["anchored"], result["head"]["count"], "{name}");
    }
    assert_eq!(replay(&auditor, &["all.tar"])["identical"], 600);
    auditor.tallygate(&["replay", "bare.tar"]).says("None of 600 calls could be replayed");
    let period = replay(&auditor, &["period.tar"]);
    assert!(period["identical"] == period["calls"] && period["calls"].as_u64() < Some(600));

    Ran::of(auditor.program(Path::new("tar")).args(["-xf", "period.tar"]), b"").exits(0);
    verify(&auditor, &["tallygate-bundle", "--key", "tallygate-bundle/key.pub"], 0);
    let held: Value =
        serde_json::from_str(&auditor.read("project/tallygate-bundle/verification.json")).unwrap();
    assert_eq!(held["bundle"]["intact"], true);
    assert!(!auditor.home.join(".tallygate").exists());
}

#[test]
#[ignore = "needs python3 with blake3"]
fn the_script_in_the_manual_checks_a_real_log() {
    let sandbox = with_calls(3);
    edit_chain(&sandbox, |chain| chain[..chain.len() - 20].to_owned());
    sandbox.bash("ls").exits(0);
    let note = sandbox.tallygate(&["checkpoint"]).stdout;
    let script = sandbox.write("verify.py", include_str!("../../receipts/src/bundle/verify.py"));
    let run = || {
        let mut python = sandbox.program(Path::new("python3"));
        python.arg(&script).args([&"0".repeat(64), note.lines().nth(3).unwrap()]);
        Ran::of(python.args(files_ending(&sandbox.store(), ".receipts.jsonl")), b"")
    };
    run().exits(0).says("ok");

    let newest = fs::read_to_string(newest_segment(&sandbox)).unwrap();
    let lines: Vec<&str> = newest.split_inclusive('\n').collect();
    for (changed, complaint) in [
        (newest.replace("ALLOW", "BLOCK"), "altered"),
        (lines[1..].concat(), "missing or out of order"),
        (lines[..1].concat(), "head is not in this chain"),
    ] {
        edit_chain(&sandbox, |_| changed);
        run().exits(1).says(complaint);
    }
}
