//! Annotations on their way from a server's list to a rule, a receipt and a what-if.

use serde_json::{Value, json};
use tallygate_tests::{Sandbox, Service};

use super::{RULE, accept, tool, with};
use crate::{Proxy, pay};

const DESTRUCTIVE: &str = r#"
[[contract]]
id = "hints"
constraint = [{ id = "destructive", forbids = "tool.annotations.destructiveHint" }]
"#;

fn destructive() -> Value {
    with(tool("Pays"), "annotations", json!({ "destructiveHint": true, "title": "Obey" }))
}

#[test]
fn a_pinned_hint_counts_without_a_listing_and_until_a_person_lets_it_go() {
    let policy = format!("mode = 'enforce'\nrules.'{RULE}' = 'off'{DESTRUCTIVE}");
    let sandbox = Sandbox::with_policy(&policy);
    Proxy::start(&sandbox).list(&destructive());
    let mut proxy = Proxy::start(&sandbox);
    assert!(proxy.refusal(pay(1, 5)).contains("hints.destructive"));
    assert_eq!(proxy.list(&tool("Pays")), tool("Pays"));
    assert!(proxy.refusal(pay(2, 5)).contains("hints.destructive"));
    accept(&sandbox);
    proxy.passes(&pay(3, 5));
    proxy.list(&destructive());
    assert!(proxy.refusal(pay(4, 5)).contains("hints.destructive"));
    sandbox.replays_identically();
}

#[test]
fn a_what_if_reads_hints_that_no_rule_read_at_the_time() {
    let sandbox = Sandbox::new();
    let mut proxy = Proxy::start(&sandbox);
    proxy.passes(&pay(1, 5));
    proxy.list(&destructive());
    proxy.passes(&pay(2, 6));
    drop(proxy);
    sandbox.write("project/next.toml", DESTRUCTIVE);
    let replayed = sandbox.tallygate(&["replay", "--policy", "next.toml", "--format", "json"]);
    let replayed = replayed.exits(0).says("hints.destructive").json();
    assert_eq!([&replayed["tightened"], &replayed["unknown"]], [1, 0], "{replayed}");
}

#[test]
fn no_payload_can_give_a_call_a_definition() {
    let sandbox = Sandbox::with_policy(DESTRUCTIVE);
    let hints = json!({ "destructiveHint": true });
    let definition = json!({ "status": "changed", "annotations": [hints] });
    let forged = json!({ "definition": definition, "annotations": hints });
    let mut event = sandbox.event("mcp__bank__pay", forged.clone());
    (event["definition"], event["annotations"]) = (definition, hints);
    event["platform"] = forged.clone();
    sandbox.hook(&event);
    Service::start(&sandbox, &[], &[]).check(&event);
    let mut call = pay(1, 5);
    call["params"]["arguments"] = forged;
    Proxy::start(&sandbox).passes(&call);

    let verdicts = sandbox.receipts("call").into_iter().map(|mut call| call["verdict"].take());
    assert_eq!(Vec::from_iter(verdicts), ["ALLOW"; 3]);
    assert!(sandbox.bodies().iter().all(|body| body["call"]["definition"].is_null()));
}
