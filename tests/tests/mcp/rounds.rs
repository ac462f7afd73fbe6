//! Calls to which the server answers `input_required`.

use serde_json::{Value, json};
use tallygate_tests::Sandbox;

use crate::{PAYMENTS, Proxy, approve, outcomes, paid, pay, result};

pub(crate) fn input_required(id: impl Into<Value>, state: Option<&str>) -> Value {
    let requests = json!({ "pin": { "method": "elicitation/create" } });
    let mut asked = json!({ "resultType": "input_required", "inputRequests": requests });
    if let Some(state) = state {
        asked["requestState"] = state.into();
    }
    result(id, &asked)
}

pub(crate) fn again(id: u32, amount: u32, state: Option<&str>) -> Value {
    let mut call = pay(id, amount);
    call["params"]["inputResponses"] = json!({ "pin": { "action": "accept" } });
    if let Some(state) = state {
        call["params"]["requestState"] = state.into();
    }
    call
}

/// A proxy whose server wants input for a payment of 300, which a person has approved. The budget
/// has no room for a second one.
fn paused(sandbox: &Sandbox) -> Proxy {
    let mut proxy = Proxy::start(sandbox);
    proxy.refusal(pay(0, 300));
    approve(sandbox);
    proxy.passes(&pay(1, 300));
    proxy.passes(&input_required(1, Some("a")));
    proxy
}

#[test]
fn all_rounds_are_one_call_with_one_charge_and_one_outcome() {
    for states in [[Some("a"), Some("b")], [None, None]] {
        let sandbox = Sandbox::with_policy(PAYMENTS);
        let mut proxy = Proxy::start(&sandbox);
        proxy.passes(&pay(1, 200));
        for (id, state) in (1..).zip(states) {
            proxy.passes(&input_required(id, state));
            proxy.passes(&again(id + 1, 200, state));
        }
        assert!(outcomes(&sandbox).is_empty());
        proxy.passes(&paid(3));
        assert_eq!((sandbox.receipts("call").len(), outcomes(&sandbox)), (1, vec![true]));
        assert_eq!(sandbox.receipts("call")[0]["call"], sandbox.receipts("outcome")[0]["call"]);

        proxy.passes(&pay(4, 200));
        proxy.passes(&pay(5, 100));
        assert!(proxy.refusal(pay(6, 1)).contains("payments.budget"));
    }
}

#[test]
fn only_the_very_call_is_continued_and_only_once() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let mut proxy = paused(&sandbox);
    let mut other_tool = again(2, 300, Some("a"));
    other_tool["params"]["name"] = "wire".into();
    for claim in [
        again(2, 301, Some("a")),
        again(2, 300, Some("b")),
        again(2, 300, None),
        pay(2, 300),
        other_tool,
    ] {
        assert!(proxy.refusal(&claim).contains("payments.budget"), "{claim}");
    }
    proxy.passes(&again(2, 300, Some("a")));
    proxy.refusal(again(3, 300, Some("a")));
    proxy.passes(&paid(2));
    proxy.refusal(again(4, 300, Some("a")));
}

#[test]
fn another_requests_answer_buys_no_second_payment() {
    for id in [json!(2), json!(2.0), json!("2")] {
        let sandbox = Sandbox::with_policy(PAYMENTS);
        let mut proxy = paused(&sandbox);
        proxy.passes(&again(2, 300, Some("a")));
        proxy.passes(&json!({ "id": id, "method": "prompts/get" }));
        proxy.passes(&input_required(2, Some("b")));
        proxy.passes(&paid(2));
        proxy.refusal(again(3, 300, Some("b")));
    }
}

#[test]
fn a_suspension_or_a_new_rule_stops_the_next_round_and_another_edit_does_not() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let mut proxy = paused(&sandbox);
    sandbox.tallygate(&["suspend"]).exits(0);
    assert!(proxy.refusal(again(2, 300, Some("a"))).contains("gate.suspended"));
    sandbox.set_policy(&format!("{PAYMENTS}[[contract.constraint]]\nid = 'closed'\nholds = false"));
    assert!(proxy.refusal(again(3, 300, Some("a"))).contains("payments.closed"));
    sandbox.set_policy(&PAYMENTS.replace("500", "450"));
    proxy.passes(&again(4, 300, Some("a")));
}

#[test]
fn a_call_that_fails_in_a_later_round_or_is_never_continued_did_not_succeed() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let mut proxy = paused(&sandbox);
    proxy.passes(&again(2, 300, Some("a")));
    proxy.passes(&result(2, &json!({ "content": [], "isError": true })));
    proxy.passes(&pay(3, 5));
    proxy.passes(&input_required(3, None));
    drop(proxy);
    assert_eq!(outcomes(&sandbox), [false, false]);
    sandbox.tallygate(&["replay"]).exits(0);
}
