//! Staging a call, and a person's answer.

use std::thread;

use serde_json::json;

use crate::{PAYMENTS, as_approver, gist, payment, start};

#[test]
fn an_approval_lets_exactly_one_of_many_retries_through() {
    let (sandbox, mut service) = start(&PAYMENTS.replace("<= 500", "<= 50000"), &[]);
    let held = service.check(&payment(&sandbox, 201));
    assert_eq!(gist(&held), "ESCALATE stops");
    let approve = format!("/v1/approvals/{}/approve", held["approval"].as_str().unwrap());
    as_approver(&mut service, |service| {
        assert_eq!(service.get("/v1/approvals").1["approvals"][0]["id"], held["approval"]);
        let (status, approved) = service.post(&approve, &json!({ "by": "on-call" }));
        assert_eq!((status, &approved["by"]), (200, &json!("on-call (by the approver key)")));
    });
    let passed = thread::scope(|scope| {
        let retries = [(); 16].map(|()| scope.spawn(|| service.check(&payment(&sandbox, 201))));
        retries.map(|retry| usize::from(retry.join().unwrap()["proceed"] == true))
    });
    assert_eq!(passed.iter().sum::<usize>(), 1);
    as_approver(&mut service, |service| {
        assert_eq!(service.post(&approve, &json!({})).0, 409);
        assert_eq!(service.get("/v1/approvals?all=true").1["approvals"][0]["status"], "spent");
    });
}

#[test]
fn a_denial_holds_and_an_unknown_id_is_not_found() {
    let (sandbox, mut service) = start(PAYMENTS, &[]);
    let event = payment(&sandbox, 300);
    service.check(&event);
    as_approver(&mut service, |service| {
        let deny = format!("/v1/approvals/{}/deny", event["tool_use_id"].as_str().unwrap());
        assert_eq!(service.send("POST", &deny, b"").unwrap().1["status"], "denied");
        assert_eq!(service.get("/v1/approvals").1, json!({ "approvals": [] }));
        assert_eq!(service.post("/v1/approvals/nothing/deny", &json!({})).0, 404);
    });
    assert!(service.check(&payment(&sandbox, 300))["reason"].as_str().unwrap().contains("denied"));
}

#[test]
fn the_command_line_can_approve_for_a_running_service() {
    let (sandbox, service) = start(PAYMENTS, &[]);
    let held = service.check(&payment(&sandbox, 300));
    sandbox.tallygate(&["approve", held["approval"].as_str().unwrap()]).exits(0);
    assert_eq!(gist(&service.check(&payment(&sandbox, 300))), "ESCALATE runs");
}
