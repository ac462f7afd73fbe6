//! What the events say, and what they keep to themselves.

use serde_json::{Value, json};
use tallygate_tests::Sandbox;

use crate::chains::alter_receipt;
use crate::scene::{CALLS, eventful};
use crate::{BUCKET, fed, feed_afresh, lines, name, names, recorded, sent, ship};

fn named<'a>(events: &'a [Value], wanted: &str) -> &'a Value {
    events.iter().find(|event| name(event) == wanted).unwrap()
}

#[test]
fn each_event_tells_what_happened_and_names_its_receipt() {
    let sandbox = eventful();
    let events = fed(&sandbox, &[], 0);
    assert_eq!(names(&events, "call."), CALLS);
    assert_eq!(names(&events, "approval."), ["approval.granted", "approval.refused"]);
    assert_eq!(names(&events, "chain."), ["chain.gap"]);
    let mut changes = names(&events, "change.");
    changes.retain(|name| !["change.policy", "change.other"].contains(name));
    let expected = ["wired", "mode", "suspend", "resume", "mode", "unwired", "release"];
    assert_eq!(changes, expected.map(|word| format!("change.{word}")));

    let receipts =
        ["call", "approval", "config", "gap"].map(|kind| sandbox.receipts(kind)).concat();
    assert_eq!(events.len(), receipts.len());
    for event in &events {
        let receipt = receipts.iter().find(|it| it["hash"] == event["metadata"]["uid"]).unwrap();
        for field in ["log", "seq", "hash", "call", "mode", "verdict", "effect", "rules"] {
            assert_eq!(event["unmapped"][field], receipt[field]);
        }
        assert_eq!(event["unmapped"]["integrity"], "intact");
    }
    assert_eq!(named(&events, "change.mode")["unmapped"]["modes"], "enforce");
    let control = |event: &Value| json!([event["action_id"], event["disposition_id"]]);
    assert_eq!(control(named(&events, "call.stopped")), json!([2, 2]));
    assert_eq!(control(named(&events, "call.asked")), json!([99, 14]));
    assert_eq!(control(named(&events, "approval.refused")), json!([2, 25]));
    let failed = events.iter().find(|event| event["unmapped"]["rules"][0] == "gate.error");
    assert_eq!(control(failed.unwrap()), json!([2, 27]));
}

#[test]
fn an_observed_block_reads_as_a_denial_in_no_field() {
    let sandbox = Sandbox::new();
    sandbox.bash("sudo ls").host("runs");
    for (standard, passed) in [("ocsf", r#""action_id":3"#), ("otlp", r#"{"stringValue":"allow"}"#)]
    {
        let output = feed_afresh(&sandbox, standard, &[]).exits(0).stdout;
        let call = output.lines().find(|line| line.contains("guard.privilege.sudo")).unwrap();
        assert!(call.contains(passed), "{call}");
        let beside_the_verdict = call.replacen("BLOCK", "", 1).to_lowercase();
        for word in ["block", "deny", "denied", "stop", "reject", "refus", "fail", "error"] {
            assert!(!beside_the_verdict.contains(word), "{word} in {call}");
        }
    }
}

#[test]
fn chain_lines_alone_tell_of_the_mode_and_the_wiring() {
    let sandbox = eventful();
    ship(&sandbox);
    let events = fed(&sandbox, BUCKET, 0);
    assert_eq!(sent(&events), recorded(&sandbox));
    assert!(events.iter().all(|event| event["unmapped"]["anchored"] == true));
    assert_eq!(names(&events, "approval."), ["approval.answered"; 2]);
    assert_eq!(named(&events, "change.release")["unmapped"]["serial"], 7);
    assert!(named(&events, "change.unwired")["unmapped"]["host"].is_string());
    let modes = |events: &[Value]| -> Value {
        let changes = events.iter().filter(|event| name(event) == "change.mode");
        changes.map(|it| json!([it["unmapped"]["previous_mode"], it["unmapped"]["mode"]])).collect()
    };
    assert_eq!(modes(&events), json!([["observe", "enforce"], ["enforce", "observe"]]));

    sandbox.tallygate(&["mode", "enforce"]).exits(0);
    ship(&sandbox);
    assert_eq!(modes(&fed(&sandbox, BUCKET, 0)), json!([["observe", "enforce"]]));
}

#[test]
fn stops_leave_out_only_the_calls_that_no_rule_objected_to() {
    let sandbox = eventful();
    let all = fed(&sandbox, &[], 0);
    let stops = lines(&feed_afresh(&sandbox, "ocsf", &["--stops"]).exits(0).stdout);
    let objected = Vec::from_iter(CALLS.into_iter().filter(|name| *name != "call.allowed"));
    assert_eq!(names(&stops, "call."), objected);
    for family in ["approval.", "change.", "chain."] {
        assert_eq!(names(&stops, family), names(&all, family));
    }
}

#[test]
fn commands_paths_and_names_go_only_on_request() {
    let sandbox = eventful();
    ship(&sandbox);
    sandbox.tallygate(&["report", "ship", "bucket", "--bodies"]).exits(0);
    alter_receipt(&sandbox, 1);
    let home = sandbox.home.to_str().unwrap();
    let machine = sandbox.bodies().into_iter().find_map(|it| it.get("machine").cloned()).unwrap();
    for standard in ["ocsf", "otlp"] {
        let both = |flags: &[&str]| {
            let own = feed_afresh(&sandbox, standard, flags).exits(1).stdout;
            own + &feed_afresh(&sandbox, standard, &[BUCKET, flags].concat()).exits(0).stdout
        };
        let (plain, full) = (both(&[]), both(&["--payloads"]));
        for private in ["canary", home, &machine.to_string()] {
            assert!(!plain.contains(private), "{private} in {plain}");
            assert!(full.contains(private), "no {private} in {full}");
        }
        for name in ["-person", "-session", "_tool", "/.env", "-laptop", "-owner", " is full"] {
            assert!(full.contains(&format!("canary{name}")), "no canary{name} in {full}");
        }
    }
}

#[test]
fn a_long_payload_is_cut() {
    let sandbox = Sandbox::new();
    let input: Value = (0..400).map(|n| (format!("field {n}"), json!("é ".repeat(30)))).collect();
    sandbox.call("odd_tool", input).host("runs");
    let events = fed(&sandbox, &["--payloads"], 0);
    let input = events.last().unwrap()["unmapped"]["input"].as_str().unwrap();
    assert!(input.len() < 8200 && input.ends_with('…'), "{input}");
}
