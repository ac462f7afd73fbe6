//! A store in format 1, which every later release must open, verify and replay.

use std::path::Path;

use serde_json::json;
use tallygate_tests::{Ran, Sandbox};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1");

fn file(name: &str) -> String {
    format!("{FIXTURE}/{name}")
}

#[test]
fn it_verifies_against_its_key_and_checkpoint() {
    let (store, key, note) = (file("receipts"), file("key.pub"), file("head.note"));
    let args = ["verify", &store, "--key", &key, "--checkpoint", &note, "--format", "json"];
    let result = &Sandbox::new().tallygate(&args).exits(0).json()["stores"][0];
    let counts = ["first", "receipts", "anchored_outside", "erased", "torn_writes"];
    assert_eq!(json!(counts.map(|name| &result[name])), json!([1, 20, 21, 2, 1]));
}

#[test]
fn it_replays_and_reports_as_it_was_decided() {
    let (sandbox, args) = (Sandbox::new(), [&file("receipts"), "--format", "json"]);
    let replayed = sandbox.run("tallygate-replay", &args).exits(0).json();
    let counts = ["calls", "identical", "different", "lossy", "erased"];
    assert_eq!(json!(counts.map(|name| &replayed[name])), json!([10, 8, 0, 1, 1]));

    let report = sandbox.run("tallygate-report", &args).exits(0).json();
    assert_eq!(report["verdicts"], json!({ "ALLOW": 5, "ESCALATE": 1, "BLOCK": 4 }));
}

#[test]
fn the_gate_goes_on_with_its_chain_and_its_sessions() {
    let sandbox = Sandbox::with_policy(include_str!("../fixtures/format-1/policy.toml"));
    let mut copy = sandbox.program(Path::new("cp"));
    Ran::of(copy.args(["-R", &file("receipts")]).arg(sandbox.store()), b"").exits(0);

    let mut payment = sandbox.event("payment.send", json!({ "amount": 50 }));
    payment["session_id"] = "kept".into();
    sandbox.hook(&payment).host("stops").says("payments.budget");
    sandbox.tallygate(&["verify", "--format", "json"]).exits(0).says(r#""gaps": []"#);
}

#[test]
fn calls_that_this_release_would_judge_otherwise_replay_as_they_were_decided() {
    let (store, key) = (file("judged-otherwise/receipts"), file("judged-otherwise/key.pub"));
    let sandbox = Sandbox::new();
    sandbox.tallygate(&["verify", &store, "--key", &key]).exits(0);
    let replayed = sandbox.run("tallygate-replay", &[&store, "--format", "json"]).exits(0).json();
    assert_eq!([&replayed["calls"], &replayed["identical"]], [21, 21]);
}

#[test]
fn effects_that_hang_on_what_its_bodies_do_not_state_follow_all_the_same() {
    let (sandbox, store) = (Sandbox::new(), file("settled/receipts"));
    let replayed = sandbox.run("tallygate-replay", &[&store, "--format", "json"]).exits(0).json();
    assert_eq!([&replayed["calls"], &replayed["identical"]], [21, 21]);

    // Only the failures that it observed would have gone otherwise under its first policy.
    let args = [&store, "--policy", &file("settled/policy.toml"), "--format", "json"];
    let tried = sandbox.run("tallygate-replay", &args).json();
    let effects = ["newly_stopped", "newly_asked", "newly_passed"].map(|it| &tried["effects"][it]);
    assert_eq!(effects, [2, 2, 0]);
}
