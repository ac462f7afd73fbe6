//! Erasing and pruning never refill a budget, and what cannot be rebuilt is unknown.

use std::fs;
use std::path::Path;

use serde_json::json;
use tallygate_tests::{Sandbox, files_ending, files_under};

use crate::{BUDGET, drop_cache, json_of, pay, payment, verifies_and_replays};

const SESSION: &str = "checkout-7f3a";

fn having_spent_300(policy: &str) -> Sandbox {
    let sandbox = Sandbox::with_policy(policy);
    pay(&sandbox, SESSION, 100).host("runs");
    pay(&sandbox, SESSION, 200).host("runs");
    sandbox
}

/// Checks that exactly 200 is left, with the cache and without it.
#[track_caller]
fn has_200_left(sandbox: &Sandbox) {
    pay(sandbox, SESSION, 201).host("stops").says("Over the budget");
    drop_cache(sandbox);
    pay(sandbox, SESSION, 200).host("runs");
    pay(sandbox, SESSION, 1).host("stops").says("Over the budget");
    pay(sandbox, "another", 400).host("runs");
    verifies_and_replays(sandbox);
}

#[track_caller]
fn is_unknown(sandbox: &Sandbox) {
    pay(sandbox, SESSION, 1).host("stops");
    let body = sandbox.bodies().pop().unwrap();
    assert!(!body["facts"].to_string().contains("session.total"), "{body}");
    pay(sandbox, "another", 400).host("runs");
}

#[test]
fn every_kind_of_removal_takes_the_text_and_keeps_the_sum() {
    let removals: [(&str, &[&str]); 4] = [
        ("", &["erase", "--session", SESSION]),
        ("", &["erase", "--older-than", "0s"]),
        ("[receipts]\nkeep_bodies_days = 0", &["prune"]),
        ("[receipts]\nkeep_receipts_days = 0", &["prune"]),
    ];
    for (retention, removal) in removals {
        let sandbox = having_spent_300(&format!("{BUDGET}{retention}"));
        json_of(&sandbox, removal);
        assert_eq!([SESSION, "ada-secret"].map(|text| sandbox.files_holding(text).len()), [0; 2]);
        // What was carried is carried on when its own body is due.
        sandbox.tallygate(removal);
        json_of(&sandbox, &["erase", "--older-than", "0s"]);
        has_200_left(&sandbox);
    }
}

#[test]
fn a_managed_budget_outlives_the_users_erasure() {
    let sandbox = Sandbox::new();
    sandbox.write("etc/tallygate/policy.toml", BUDGET);
    pay(&sandbox, SESSION, 300).host("runs");
    json_of(&sandbox, &["erase", "--session", SESSION]);
    has_200_left(&sandbox);
}

#[test]
fn a_call_that_still_waits_for_its_person_keeps_its_share() {
    let sandbox = Sandbox::with_policy(&BUDGET.replace("\"queue\"", "\"ask\""));
    pay(&sandbox, SESSION, 450).host("asks");
    json_of(&sandbox, &["erase", "--session", SESSION]);
    pay(&sandbox, SESSION, 51).host("stops").says("Over the budget");
}

#[test]
fn marks_rates_and_counts_of_calls_outlive_an_erasure() {
    for (state, holds) in [
        ("marks = { sent = 'true' }", "!session.marks.sent"),
        ("rates = { sent = { window = '1h' } }", "session.rates.sent < 1"),
        ("", "!('WebFetch' in session.tools)"),
    ] {
        let sandbox = Sandbox::with_policy(&format!(
            "mode = 'enforce'\n[[contract]]\nid = 'web'\nfamilies = ['web']\n{state}\n\
             constraint = [{{ id = 'once', holds = \"{holds}\", reason = 'Only once' }}]"
        ));
        let fetch = || sandbox.call("WebFetch", json!({ "url": "https://example.com" }));
        fetch().host("runs");
        json_of(&sandbox, &["erase", "--session", "session-1"]);
        fetch().host("stops").says("Only once");
        assert!(sandbox.bodies().pop().unwrap()["facts"].to_string().contains("session."));
    }
}

#[test]
fn a_session_that_spent_nothing_leaves_no_carry_and_is_not_in_doubt() {
    let sandbox = Sandbox::with_policy(BUDGET);
    sandbox.call("WebFetch", json!({ "url": "https://example.com" })).host("runs");
    json_of(&sandbox, &["erase", "--session", "session-1"]);
    assert_eq!(sandbox.receipts("carry").len(), 0);
    pay(&sandbox, "session-1", 400).host("runs");
}

#[test]
fn lost_bodies_make_the_total_unknown_and_an_erasure_does_not_mend_that() {
    let sandbox = having_spent_300(BUDGET);
    for bodies in files_ending(&sandbox.store(), ".bodies.jsonl") {
        fs::remove_file(bodies).unwrap();
    }
    drop_cache(&sandbox);
    is_unknown(&sandbox);
    json_of(&sandbox, &["erase", "--session", SESSION]);
    pay(&sandbox, SESSION, 1).host("stops");
}

#[test]
fn a_lost_carry_makes_the_total_unknown() {
    let sandbox = having_spent_300(BUDGET);
    json_of(&sandbox, &["erase", "--session", SESSION]);
    fs::write(files_ending(&sandbox.store(), ".bodies.jsonl").pop().unwrap(), "").unwrap();
    drop_cache(&sandbox);
    is_unknown(&sandbox);
}

#[test]
fn a_damaged_or_missing_chain_line_makes_earlier_totals_unknown() {
    // Lines 2, 3 and 4 are the three payments.
    let harms: [fn(&mut Vec<String>); 3] = [
        |lines| drop(lines.remove(3)),
        |lines| lines[3] = lines[3].replace("passed", "stopped"),
        |lines| lines[4] = lines[4].replace("passed", "stopped"),
    ];
    for harm in harms {
        let sandbox = having_spent_300(BUDGET);
        pay(&sandbox, SESSION, 1).host("runs");
        let chain = files_ending(&sandbox.store(), ".receipts.jsonl").remove(0);
        let text = fs::read_to_string(&chain).unwrap();
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        harm(&mut lines);
        fs::write(&chain, lines.join("\n") + "\n").unwrap();
        drop_cache(&sandbox);
        is_unknown(&sandbox);
    }
}

#[test]
fn a_new_digest_key_refills_nothing() {
    let sandbox = having_spent_300(BUDGET);
    fs::remove_file(sandbox.home.join(".tallygate/keys/digest.key")).unwrap();
    pay(&sandbox, SESSION, 201).host("stops");
    json_of(&sandbox, &["erase", "--session", SESSION]);
    has_200_left(&sandbox);
}

#[test]
fn a_session_of_the_first_release_keeps_its_total_through_an_erasure() {
    let recorded = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/format-1/half-spent");
    let sandbox = Sandbox::with_policy(BUDGET);
    for file in files_under(&recorded.join("receipts")) {
        let name = Path::new(".tallygate").join(file.strip_prefix(&recorded).unwrap());
        sandbox.write(name.to_str().unwrap(), fs::read(file).unwrap());
    }
    sandbox.hook(&payment(&sandbox, SESSION, 201)).host("stops").says("Over the budget");
    json_of(&sandbox, &["erase", "--session", SESSION]);
    has_200_left(&sandbox);
}
