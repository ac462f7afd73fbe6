//! What erasing, pruning and a failing disk may never do to the log, a budget or an approval.
#![allow(clippy::unwrap_used)]

mod ages;
mod approvals;
mod budgets;
mod copies;
#[cfg(target_os = "linux")]
mod failed_flushes;
#[cfg(target_os = "linux")]
mod full_disk;

use std::fs;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox};

/// A session may spend 500, and a payment over 400 waits for a person.
const BUDGET: &str = include_str!("../../fixtures/format-1/half-spent/policy.toml");

fn payment(sandbox: &Sandbox, session: &str, amount: u32) -> Value {
    let mut event = sandbox.event("payment.send", json!({ "amount": amount, "to": "ada-secret" }));
    event["session_id"] = session.into();
    event
}

fn pay(sandbox: &Sandbox, session: &str, amount: u32) -> Ran {
    sandbox.hook(&payment(sandbox, session, amount))
}

#[track_caller]
fn json_of(sandbox: &Sandbox, args: &[&str]) -> Value {
    sandbox.tallygate(&[args, &["--format", "json"]].concat()).exits(0).json()
}

/// Approves the one call that waits.
#[track_caller]
fn approve(sandbox: &Sandbox) {
    let waiting = json_of(sandbox, &["list"]);
    sandbox.tallygate(&["approve", waiting["approvals"][0]["id"].as_str().unwrap()]).exits(0);
}

#[track_caller]
fn verifies_and_replays(sandbox: &Sandbox) {
    sandbox.tallygate(&["verify"]).exits(0);
    assert_eq!(json_of(sandbox, &["replay"])["different"], 0);
}

fn drop_cache(sandbox: &Sandbox) {
    fs::remove_dir_all(sandbox.store().join("sessions")).unwrap();
}
