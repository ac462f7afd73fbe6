//! Shipping and publishing through the real programs, to a folder or to a mock S3 on loopback.

#![allow(clippy::unwrap_used)]

mod credentials;
mod mock_s3;
mod pruning;
mod uploads;

use serde_json::{Value, json};
use tallygate_tests::Sandbox;

/// Has the hook record one call of `session`, whose body holds the session's name.
fn call_in(sandbox: &Sandbox, session: &str) {
    let mut event = sandbox.event("odd_tool", json!({ "query": format!("about {session}") }));
    event["session_id"] = json!(session);
    sandbox.hook(&event).host("runs");
}

/// The JSON that a successful `tallygate` command prints.
#[track_caller]
fn json_of(sandbox: &Sandbox, args: &[&str]) -> Value {
    sandbox.tallygate(&[args, &["--format", "json"]].concat()).exits(0).json()
}
