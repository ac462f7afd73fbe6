//! From the hook's receipts to a folder that stands in for a bucket, and back.

#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use tallygate_tests::Sandbox;

fn json_of(sandbox: &Sandbox, program: &str, args: &[&str]) -> Value {
    sandbox.run(program, &[args, &["--format", "json"]].concat()).exits(0).json()
}

/// One call that would be blocked in each of two sessions.
fn two_sessions() -> Sandbox {
    let sandbox = Sandbox::new();
    for (session, tool) in [("kept", "first_odd_tool"), ("erased", "second_odd_tool")] {
        let mut event = sandbox.event(tool, json!({ "query": format!("about {session}") }));
        event["session_id"] = json!(session);
        sandbox.hook(&event).host("runs");
    }
    sandbox
}

#[test]
fn shipped_calls_replay_once_their_bodies_are_shipped_too() {
    let sandbox = two_sessions();
    let shipped = json_of(&sandbox, "tallygate", &["report", "ship", "../bucket"]);
    sandbox.write("fleet.keys", shipped["logs"][0]["key"].as_str().unwrap());
    let read = ["../bucket", "--keys", "../fleet.keys"];
    assert_eq!(json_of(&sandbox, "tallygate-report", &read)["calls"], 2);
    assert_eq!(json_of(&sandbox, "tallygate-replay", &read)["identical"], 0);

    json_of(&sandbox, "tallygate-report", &["ship", "../bucket", "--bodies"]);
    assert_eq!(json_of(&sandbox, "tallygate-replay", &read)["identical"], 2);
}

#[test]
fn an_erasure_reaches_the_shipped_bodies_with_or_without_the_flag() {
    let with_flag = ["ship", "../bucket", "--bodies", "../private"];
    for ship in [&with_flag[..], &with_flag[..2]] {
        let sandbox = two_sessions();
        json_of(&sandbox, "tallygate-report", &with_flag);
        let report = || json_of(&sandbox, "tallygate-report", &with_flag[1..]).to_string();
        assert!(report().contains("about erased"));

        sandbox.tallygate(&["erase", "--session", "erased"]).exits(0);
        assert_eq!(json_of(&sandbox, "tallygate-report", ship)["bodies_erased"], 1);
        assert_eq!(json_of(&sandbox, "tallygate-report", ship)["bodies_erased"], 0);
        assert!(report().contains("about kept") && !report().contains("about erased"));
    }
}

#[test]
fn a_machine_drifts_until_it_enforces_the_expected_policy() {
    let sandbox = two_sessions();
    sandbox.write("expected.toml", "mode = \"enforce\"\n");
    let check = ["../bucket", "--expect-policy", "../expected.toml"];
    json_of(&sandbox, "tallygate-report", &["ship", "../bucket"]);
    sandbox.run("tallygate-report", &check).exits(1).says("only observes");

    sandbox.tallygate(&["mode", "enforce"]).exits(0);
    json_of(&sandbox, "tallygate-report", &["ship", "../bucket"]);
    sandbox.run("tallygate-report", &check).exits(0).says("1 machine: 1 fine");
}
