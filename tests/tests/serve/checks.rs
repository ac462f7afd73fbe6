//! Verdicts, facts, outcomes and replay.

use std::thread;

use serde_json::{Value, json};
use tallygate_tests::{Sandbox, Service};

use crate::{PAYMENTS, gist, payment, start};

const KYC: &str = r#"
mode = "enforce"
packs = []

[cases]
root = "customers"
markers = ".markers"

[[contract]]
id = "kyc"
applies_when = "size(tool.writes) > 0 && has(case.id)"

[[contract.constraint]]
id = "verified"
holds = '"identity-verified" in case.markers'
otherwise = "BLOCK"
reason = "The identity of {case.id} is not verified yet"
"#;

#[test]
fn a_payload_gets_the_verdict_that_the_hook_gives_it() {
    let (sandbox, service) = start(PAYMENTS, &[]);
    sandbox.write("project/README.md", "edited\n");
    let cases: Vec<(String, Value)> = serde_json::from_str(include_str!("parity.json")).unwrap();
    let mut verdicts = Vec::new();
    for (tool, input) in cases {
        let event = sandbox.event(&tool, input);
        let ruling = service.check(&event);
        sandbox.hook(&event);
        let calls = sandbox.receipts("call");
        let [.., served, hooked] = &calls[..] else { panic!("no receipts") };
        for field in ["verdict", "rules", "policy", "mode"] {
            assert_eq!(served[field], hooked[field], "{field} of {event}");
        }
        assert_eq!(ruling["verdict"], served["verdict"]);
        assert_eq!(
            ruling["receipt"],
            json!({ "log": served["log"], "seq": served["seq"], "hash": served["hash"] })
        );
        verdicts.push(ruling["verdict"].clone());
    }
    assert!(
        ["ALLOW", "ESCALATE", "BLOCK"].iter().all(|verdict| verdicts.contains(&json!(verdict)))
    );
    sandbox.tallygate(&["verify"]).exits(0);
}

#[test]
fn a_byte_order_mark_and_half_a_surrogate_pair_are_read_as_the_hook_reads_them() {
    let (_sandbox, service) = start(PAYMENTS, &[]);
    let body = "\u{feff}{\"tool_name\":\"payment.send\",\r\n\"tool_input\":{\"amount\":5,\"to\":\"\\ud83d\"}}\r\n";
    assert_eq!(gist(&service.send("POST", "/v1/check", body.as_bytes()).unwrap().1), "ALLOW runs");
}

#[test]
fn observe_mode_gives_the_verdict_and_lets_the_call_run() {
    let (sandbox, service) = start(&PAYMENTS.replace("\"enforce\"", "\"observe\""), &[]);
    let ruling = service.check(&payment(&sandbox, 900));
    assert_eq!((gist(&ruling).as_str(), &ruling["mode"]), ("BLOCK runs", &json!("observe")));
    assert!(ruling["reason"].as_str().unwrap().contains("payments.budget"));
}

#[test]
fn racing_requests_and_hooks_share_one_budget() {
    let (sandbox, service) = start(PAYMENTS, &[]);
    let passed = thread::scope(|scope| {
        let racers: Vec<_> = (0..40)
            .map(|racer| {
                let (sandbox, service, event) = (&sandbox, &service, payment(&sandbox, 25));
                scope.spawn(move || match racer % 4 {
                    0 => sandbox.hook(&event).code == 0,
                    _ => service.check(&event)["proceed"] == true,
                })
            })
            .collect();
        racers.into_iter().map(|racer| usize::from(racer.join().unwrap())).sum::<usize>()
    });
    assert_eq!((passed, sandbox.receipts("call").len()), (20, 40));
    sandbox.tallygate(&["verify"]).exits(0);
}

#[test]
fn platform_comes_from_the_caller_and_never_from_the_input() {
    let policy = r#"
        mode = "enforce"
        [[contract]]
        id = "staff"
        [[contract.constraint]]
        id = "only"
        holds = 'has(platform.role) && platform.role == "staff"'
        otherwise = "BLOCK"
        reason = "Staff only"
    "#;
    let (sandbox, service) = start(policy, &[]);
    let mut event = sandbox.event("wallet.balance", json!({ "platform": { "role": "staff" } }));
    assert_eq!(gist(&service.check(&event)), "BLOCK stops");
    event["platform"] = json!({ "role": "staff" });
    assert_eq!(gist(&service.check(&event)), "ALLOW runs");
}

fn write_to_a_case(sandbox: &Sandbox, service: &Service, markers: Option<&[&str]>) -> Value {
    let project = sandbox.project.display();
    let file = format!("{project}/customers/acme/offer.md");
    let mut event = sandbox.event("Write", json!({ "file_path": file, "content": "" }));
    event["facts"] = json!({ "workspace": { "project": sandbox.project, "home": sandbox.home }, "kind": "folder" });
    event["facts"][format!("kind:{file}")] = json!("absent");
    if let Some(markers) = markers {
        event["facts"][format!("files:{project}/customers/acme/.markers")] = json!(markers);
    }
    service.check(&event)
}

#[test]
fn with_facts_from_the_request_the_disk_is_not_read_and_what_is_left_out_is_unknown() {
    let (sandbox, service) = start(KYC, &["--facts", "request"]);
    sandbox.write("project/customers/acme/.markers/identity-verified", "");
    assert_eq!(
        gist(&write_to_a_case(&sandbox, &service, Some(&["identity-verified"]))),
        "ALLOW runs"
    );
    assert_eq!(gist(&write_to_a_case(&sandbox, &service, Some(&[]))), "BLOCK stops");
    let unknown = write_to_a_case(&sandbox, &service, None);
    assert_eq!(gist(&unknown), "ESCALATE stops");
    assert!(
        unknown["findings"][0]["missing"][0].as_str().unwrap().starts_with("files:"),
        "{unknown}"
    );
}

#[test]
fn with_facts_from_the_request_no_event_meets_a_project_policy() {
    let (sandbox, service) = start("mode = \"enforce\"\n", &["--facts", "request"]);
    sandbox.write("project/.tallygate/policy.toml", "mode = \"enforce\"\n");
    let event = sandbox.event("TodoWrite", json!({}));
    service.check(&event);
    assert_eq!(service.post("/v1/outcomes", &event).0, 200);
    let mut undecidable = event.clone();
    undecidable["tool_name"] = json!("x".repeat(2000));
    assert_eq!(gist(&service.check(&undecidable)), "BLOCK stops");

    let receipts = [sandbox.receipts("call"), sandbox.receipts("outcome")].concat();
    let policies: Vec<_> = receipts.iter().map(|receipt| &receipt["policy"]).collect();
    assert_eq!(policies, [policies[0]; 3]);
}

#[test]
fn with_facts_from_the_request_an_outcome_still_gives_evidence() {
    let (sandbox, service) =
        start("mode = \"enforce\"\npacks = [\"evidence\"]\n", &["--facts", "request"]);
    let mut install = sandbox.event("Bash", json!({ "command": "npm install zod" }));
    install["facts"] =
        json!({ "workspace": { "project": "/h/p", "home": "/h" }, "kind": "absent" });
    assert_eq!(service.check(&install)["proceed"], false);

    let mut lookup = sandbox.event("Bash", json!({ "command": "npm view zod version" }));
    lookup["tool_response"] = json!({ "stdout": "4.1.0" });
    assert_eq!(service.post("/v1/outcomes", &lookup).0, 200);
    let ruling = service.check(&install);
    assert_eq!(gist(&ruling), "ALLOW runs", "{ruling}");
}

#[test]
fn a_workspace_in_a_request_needs_only_its_project_and_home() {
    let (sandbox, service) = start("mode = \"enforce\"\n", &["--facts", "request"]);
    let write = |file: &str, workspace: Value| {
        let mut event = sandbox.event("Write", json!({ "file_path": file, "content": "" }));
        event["facts"] = json!({ "workspace": workspace, "kind": "absent" });
        gist(&service.check(&event))
    };
    let workspace = json!({ "project": "/h/p", "home": "/h" });
    assert_eq!(write("/h/p/notes.md", workspace.clone()), "ALLOW runs");
    assert_eq!(write("/h/.tallygate/policy.toml", workspace), "BLOCK stops");
    assert_eq!(write("/h/p/notes.md", json!({ "project": "/h/p" })), "ESCALATE stops");
}

#[test]
fn with_facts_from_the_disk_those_in_a_request_are_ignored() {
    let (sandbox, service) = start(KYC, &[]);
    sandbox.write("project/customers/acme/notes.md", "");
    let ruling = write_to_a_case(&sandbox, &service, Some(&["identity-verified"]));
    assert_eq!(gist(&ruling), "BLOCK stops");
    assert!(ruling["warnings"].to_string().contains("--facts disk"));
}

#[test]
fn a_request_cannot_supply_its_own_session_state() {
    let (sandbox, service) = start(PAYMENTS, &["--facts", "request"]);
    let pay = |()| {
        let mut event = payment(&sandbox, 200);
        event["facts"] = json!({ "session.total": 0 });
        gist(&service.check(&event))
    };
    assert_eq!([(); 3].map(pay), ["ALLOW runs", "ALLOW runs", "BLOCK stops"]);
}

#[test]
fn an_outcome_is_tied_to_its_call_and_its_output_is_not_kept() {
    let (sandbox, service) = start(PAYMENTS, &[]);
    let mut event = payment(&sandbox, 5);
    service.check(&event);
    (event["succeeded"], event["tool_response"]) = (json!(false), json!("card 4111 declined"));
    assert_eq!(service.post("/v1/outcomes", &event), (200, json!({ "recorded": true })));
    assert_eq!(sandbox.receipts("outcome")[0]["call"], sandbox.receipts("call")[0]["call"]);
    let body = sandbox.bodies().pop().unwrap();
    assert!(body["succeeded"] == false && !body.to_string().contains("declined"), "{body}");
}

#[test]
fn replay_gives_the_stored_verdict_records_nothing_and_authorises_nothing() {
    let (sandbox, service) = start(PAYMENTS, &[]);
    (0..3).for_each(|_| drop(service.check(&payment(&sandbox, 200))));
    let before = sandbox.bodies();
    let replayed = before.iter().filter(|body| body["call"].is_object()).map(|body| {
        let (status, answer) =
            service.post("/v1/replay", &json!({ "call": body["call"], "facts": body["facts"] }));
        let fields: Vec<&String> = answer.as_object().unwrap().keys().collect();
        assert_eq!(
            fields,
            ["verdict", "rules", "at_least", "at_most", "policy", "missing_facts"],
            "{status}"
        );
        answer["verdict"].clone()
    });
    assert_eq!(replayed.collect::<Vec<_>>(), ["ALLOW", "ALLOW", "BLOCK"]);
    assert_eq!(sandbox.bodies(), before);
}

#[test]
fn metrics_count_checks_failures_and_refusals() {
    let (sandbox, mut service) = start(PAYMENTS, &[]);
    for event in [payment(&sandbox, 5), payment(&sandbox, 5), payment(&sandbox, 900), json!({})] {
        service.post("/v1/check", &event);
    }
    service.key = None;
    service.post("/v1/check", &json!({}));
    let (_, metrics) = service.get("/metrics");
    for line in [
        r#"tallygate_checks_total{verdict="ALLOW",effect="passed"} 2"#,
        r#"tallygate_checks_total{verdict="BLOCK",effect="stopped"} 2"#,
        r#"tallygate_check_duration_seconds_bucket{le="+Inf"} 4"#,
        r#"tallygate_refused_requests_total{status="401"} 1"#,
        "tallygate_check_failures_total 1",
    ] {
        assert!(
            metrics.as_str().unwrap().lines().any(|shown| shown == line),
            "no {line} in {metrics}"
        );
    }
}
