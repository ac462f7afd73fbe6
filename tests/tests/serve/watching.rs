//! What an operator watches: the decision log and the metrics.

use std::fs::{self, File};
use std::io;

use serde_json::{Value, json};
use tallygate_tests::{Sandbox, Service, eventually};

use crate::named_keys::add;
use crate::{KEYS, PAYMENTS, as_approver, payment, start};

/// What the service prints on stdout from its start until it has stopped.
fn printed(sandbox: &Sandbox, args: &[&str], act: impl FnOnce(&mut Service)) -> String {
    let stdout = File::create(sandbox.home.join("stdout")).unwrap();
    let (mut service, _) = Service::start_printing_to(stdout, sandbox, args, &KEYS);
    act(&mut service);
    service.signal("TERM");
    assert_eq!(service.exit_code(), 0);
    sandbox.read("stdout")
}

fn metric(service: &Service, name: &str) -> Option<f64> {
    let (_, text) = service.get("/metrics");
    let start = format!("tallygate_{name} ");
    text.as_str().unwrap().lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
}

fn approve(service: &mut Service, held: &Value) {
    let path = format!("/v1/approvals/{}/approve", held["approval"].as_str().unwrap());
    let body = json!({ "by": "private", "comment": "private" });
    assert_eq!(as_approver(service, |it| it.post(&path, &body).0), 200);
}

#[test]
fn each_decision_and_answer_is_a_line_with_nothing_that_a_caller_wrote() {
    let route = "[[route]]\ntool = 'payment.send'\nfamily = 'payment'\n";
    let sandbox = Sandbox::with_policy(&format!("{PAYMENTS}{route}"));
    let secret = add(&sandbox, "bot --role caller --platform tenant=private");
    let pay = |amount: u32| {
        let input = json!({ "amount": amount, "to": "private" });
        json!({ "session_id": "private", "tool_use_id": "private", "tool_name": "payment.send", "tool_input": input })
    };
    let mut rulings = Vec::new();
    let text = printed(&sandbox, &[], |service| {
        service.key = Some(secret.clone());
        let unknown = sandbox.event("private", json!({}));
        rulings.extend([pay(5), pay(5), pay(300), unknown].map(|event| service.check(&event)));
        rulings.push(service.post("/v1/check", &json!("private")).1);
        approve(service, &rulings[2]);
        service.check(&pay(300));
        service.key = Some("private".into());
        assert_eq!(service.post("/v1/check", &pay(5)).0, 401);
    });
    assert!(!text.contains("private") && !text.contains(&secret), "{text}");

    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.len(), 7, "{text}");
    for (line, ruling) in lines.iter().zip(&rulings) {
        for field in ["verdict", "effect", "mode", "approval", "retry"] {
            assert_eq!(line[field], ruling[field], "{field}");
        }
        assert_eq!([&line["log"], &line["seq"]], ["log", "seq"].map(|it| &ruling["receipt"][it]));
        assert!(
            line["caller"] == "bot" && line["time"].is_string() && line["duration_ms"].is_f64()
        );
    }
    assert_eq!([&lines[0]["retry"], &lines[1]["retry"]], [false, true]);
    assert_eq!(
        json!([lines[2]["tool"], lines[2]["rules"]]),
        json!(["payment.send", ["payments.large"]])
    );
    assert_eq!(json!([lines[3]["tool"], lines[3]["rules"]]), json!([null, ["gate.unknown-tool"]]));
    assert_eq!([&lines[5]["event"], &lines[5]["status"]], ["answer", "approved"]);
    assert_eq!(lines[6]["effect"], "passed");
    assert_eq!(lines[6]["approval"], rulings[2]["approval"]);

    assert_eq!(printed(&sandbox, &["--no-decision-log"], |it| drop(it.check(&pay(6)))), "");
}

#[test]
fn a_stdout_that_is_closed_or_unread_holds_nothing_up() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let (unread, stdout) = io::pipe().unwrap();
    let (mut service, _) = Service::start_printing_to(stdout, &sandbox, &[], &KEYS);
    // That is more than a pipe holds.
    let quiet = sandbox.event("TodoWrite", json!({}));
    (0..500).for_each(|_| drop(service.check(&quiet)));
    service.signal("TERM");
    assert_eq!(service.exit_code(), 0);
    drop(unread);

    let (service, _) = Service::start_printing_to(io::pipe().unwrap().1, &sandbox, &[], &KEYS);
    (0..3).for_each(|_| drop(service.check(&quiet)));
    eventually(|| metric(&service, "log_lines_dropped_total") == Some(3.0));
}

#[test]
fn the_metrics_count_each_rule_the_retries_and_what_waits() {
    let (sandbox, mut service) = start(PAYMENTS, &[]);
    let waiting = |service: &Service| metric(service, "approvals_waiting");
    assert_eq!(waiting(&service), Some(0.0));
    let held = [300, 301].map(|amount| service.check(&payment(&sandbox, amount)));
    assert_eq!(waiting(&service), Some(2.0));
    assert!(metric(&service, "approvals_oldest_age_seconds") > Some(0.0));
    approve(&mut service, &held[0]);
    assert_eq!(waiting(&service), Some(1.0));
    sandbox.tallygate(&["deny", held[1]["approval"].as_str().unwrap()]).exits(0);
    eventually(|| waiting(&service) == Some(0.0));

    let small = payment(&sandbox, 5);
    (0..3).for_each(|_| drop(service.check(&small)));
    assert_eq!(metric(&service, "retries_total"), Some(2.0));
    sandbox.tallygate(&["mode", "observe", "payments.large"]).exits(0);
    service.check(&payment(&sandbox, 900));
    for (labels, count) in [
        (r#"rule="payments.large",verdict="ESCALATE",enforced="true""#, 2.0),
        (r#"rule="payments.large",verdict="ESCALATE",enforced="false""#, 1.0),
        (r#"rule="payments.budget",verdict="BLOCK",enforced="true""#, 1.0),
    ] {
        assert_eq!(
            metric(&service, &format!("findings_total{{{labels}}}")),
            Some(count),
            "{labels}"
        );
    }

    fs::remove_dir_all(sandbox.store()).unwrap();
    fs::write(sandbox.store(), "").unwrap();
    eventually(|| waiting(&service).is_none());
    assert_eq!(metric(&service, "policy_loaded"), Some(1.0));
}
