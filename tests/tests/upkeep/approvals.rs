//! An approval is bound to all that its caller vouched for, and no loss makes it good again.

use std::fs;

use serde_json::{Value, json};
use tallygate_tests::{Sandbox, Service, files_ending, files_under};

use crate::{BUDGET, approve, drop_cache, json_of, pay, payment};

/// Only the size of a payment is judged, so that no total is involved.
fn without_budget() -> Sandbox {
    let policy = BUDGET.replace("totals = { spend = \"tool.input.amount\" }", "");
    Sandbox::with_policy(&policy.replace("session.totals.spend + ", ""))
}

#[test]
fn another_tenant_or_other_facts_cannot_spend_an_approval() {
    let workspace = |project| json!({ "workspace": { "project": project, "home": "/home/a" } });
    for (field, approved, other) in [
        ("platform", json!({ "tenant": "acme", "a": 1 }), json!({ "tenant": "evil", "a": 1 })),
        ("platform", json!({ "tenant": "acme" }), json!({})),
        ("facts", workspace("/srv/acme"), workspace("/srv/evil")),
        ("facts", json!({ "branch": "dev" }), json!({ "branch": "main" })),
    ] {
        let sandbox = without_budget();
        let service = Service::start(&sandbox, &["--facts", "request"], &[]);
        let proceeds = |vouched: &Value| {
            let mut event = payment(&sandbox, "chat", 450);
            event[field] = vouched.clone();
            service.check(&event)["proceed"].clone()
        };
        assert_eq!(proceeds(&approved), false);
        approve(&sandbox);
        assert_eq!([proceeds(&other), proceeds(&approved)], [false, true], "{field}");
    }
}

#[test]
fn an_approval_whose_spending_is_lost_is_void() {
    let sandbox = without_budget();
    pay(&sandbox, "chat", 450).host("stops");
    approve(&sandbox);
    pay(&sandbox, "chat", 450).host("runs");
    let bodies = files_ending(&sandbox.store(), ".bodies.jsonl").remove(0);
    let text = fs::read_to_string(&bodies).unwrap();
    fs::write(&bodies, format!("{}\n", text.trim_end().rsplit_once('\n').unwrap().0)).unwrap();
    drop_cache(&sandbox);
    pay(&sandbox, "chat", 450).host("stops");
}

/// Counted in the bytes that a call has to read of the cache, which no clock can blur.
#[test]
fn many_approvals_of_one_session_are_kept_in_small_files_and_all_stay_in_reach() {
    let sandbox = Sandbox::with_policy(&BUDGET.replace("<= 500", "<= 50000"));
    let service = Service::start(&sandbox, &[], &[]);
    let staged: Vec<Value> = (1000..1400)
        .map(|amount| service.check(&payment(&sandbox, "chat", amount))["approval"].clone())
        .collect();
    drop(service);

    assert_eq!(json_of(&sandbox, &["list"])["approvals"].as_array().unwrap().len(), 400);
    let cache = files_under(&sandbox.store().join("sessions"));
    let largest = cache.iter().map(|file| fs::metadata(file).unwrap().len()).max();
    assert!(largest < Some(16 << 10), "{largest:?}");
    sandbox.tallygate(&["approve", staged[7].as_str().unwrap()]).exits(0);
    let service = Service::start(&sandbox, &[], &[]);
    assert_eq!(service.check(&payment(&sandbox, "chat", 1008))["approval"], staged[8]);
    assert_eq!(service.check(&payment(&sandbox, "chat", 1007))["proceed"], true);
}
