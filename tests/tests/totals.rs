//! Limits for each customer, named cases and time zones, through the hook and the service.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox, Service};

const DAILY: &str = "mode = 'enforce'
route = [{ tool = 'issue_refund', family = 'refund' }]

[[contract]]
id = 'refunds'
families = ['refund']
totals.refunded = { sum = 'tool.input.amount', by = 'tool.input.customer_id', window = '24h' }

[[contract.constraint]]
id = 'daily'
holds = 'tool.input.amount > 0 && totals.refunded + tool.input.amount <= 1500'
reason = '{tool.input.customer_id} has had {totals.refunded}'
";

const VERIFIED: &str = "mode = 'enforce'
route = [{ tool = 'issue_refund', family = 'refund' }]
cases = { root = 'customers', id = 'tool.input.customer_id' }

[[contract]]
id = 'kyc'
families = ['refund']
constraint = [{ id = 'verified', holds = '\"verified\" in case.markers' }]
";

fn event(sandbox: &Sandbox, session: usize, customer: &str, amount: u32) -> Value {
    let input = json!({ "customer_id": customer, "amount": amount });
    let mut event = sandbox.event("issue_refund", input);
    event["session_id"] = format!("chat-{session}").into();
    event
}

fn refund(sandbox: &Sandbox, session: usize, customer: &str, amount: u32) -> Ran {
    sandbox.hook(&event(sandbox, session, customer, amount))
}

fn verdicts(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.receipts("call").iter().map(|receipt| receipt["verdict"].clone()).collect()
}

fn holds(path: &Path, text: &str) -> bool {
    match fs::read_dir(path) {
        Ok(mut entries) => entries.any(|entry| holds(&entry.unwrap().path(), text)),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text),
    }
}

#[test]
fn twenty_sessions_at_once_cannot_refund_more_than_the_limit_to_one_customer() {
    let sandbox = &Sandbox::with_policy(DAILY);
    let passed = std::thread::scope(|scope| {
        let chats: Vec<_> =
            (0..20).map(|n| scope.spawn(move || refund(sandbox, n, "c-1", 250))).collect();
        chats.into_iter().map(|chat| chat.join().unwrap()).filter(|ran| ran.code == 0).count()
    });
    assert_eq!(passed, 6);
    refund(sandbox, 20, "c-1", 1).host("stops").says("c-1 has had 1500");
    refund(sandbox, 20, "c-2", 1500).host("runs");
    sandbox.call("issue_refund", json!({ "amount": 1 })).host("stops").says("refunds.require");
    sandbox.replays_identically();
}

#[test]
fn a_key_that_is_redacted_counts_apart_replays_exactly_and_is_stored_nowhere() {
    let sandbox = Sandbox::with_policy(&format!("receipts.redact_personal = 'email'\n{DAILY}"));
    refund(&sandbox, 1, "first.buyer@shop.test", 1000).host("runs");
    refund(&sandbox, 2, "other.buyer@shop.test", 1000).host("runs");
    refund(&sandbox, 3, "first.buyer@shop.test", 1000).host("stops");
    sandbox.replays_identically();
    assert!(sandbox.receipts("call").iter().all(|receipt| receipt["replay"] == "exact"));
    let home = sandbox.home.join(".tallygate");
    assert!(holds(&home, "REDACTED_EMAIL") && !holds(&home, ".buyer"));
}

#[test]
fn in_observe_mode_a_would_be_block_runs_and_counts() {
    let sandbox = Sandbox::with_policy(&DAILY.replace("enforce", "observe"));
    for (session, amount) in [1000, 1000, 1].into_iter().enumerate() {
        refund(&sandbox, session, "c-1", amount).host("runs");
    }
    assert_eq!(verdicts(&sandbox), ["ALLOW", "BLOCK", "BLOCK"]);
    sandbox.replays_identically();
}

#[test]
fn a_shadow_policy_keeps_totals_of_its_own_and_stops_nothing() {
    let sandbox = Sandbox::with_policy(&format!("shadow = 'next.toml'\n{DAILY}"));
    sandbox.write(".tallygate/next.toml", DAILY.replace("1500", "700"));
    for (session, answer) in ["runs", "runs", "runs", "stops"].into_iter().enumerate() {
        refund(&sandbox, session, "c-1", 500).host(answer);
    }
    let bodies = sandbox.bodies();
    let shadowed = |body: &Value| body.pointer("/shadow/findings/0/reason").cloned();
    assert_eq!(bodies.iter().find_map(shadowed).unwrap(), "c-1 has had 500");
    sandbox.replays_identically();
}

#[test]
fn a_retry_is_charged_once_and_a_failure_is_given_back_only_if_the_contract_says_so() {
    for (gives_back, then) in [(true, "runs"), (false, "stops")] {
        let key = format!("give_back_on_failure = {gives_back}\nfamilies");
        let sandbox = Sandbox::with_policy(&DAILY.replace("families", &key));
        let mut call = event(&sandbox, 1, "c-1", 1000);
        sandbox.hook(&call).host("runs");
        sandbox.hook(&call).host("runs");
        refund(&sandbox, 2, "c-1", 1000).host("stops").says("has had 1000");
        call["hook_event_name"] = "PostToolUseFailure".into();
        sandbox.hook(&call).exits(0);
        refund(&sandbox, 2, "c-1", 1000).host(then);
        sandbox.replays_identically();
    }
}

#[test]
fn a_failure_that_tells_of_a_lost_answer_gives_nothing_back() {
    let sandbox =
        Sandbox::with_policy(&DAILY.replace("families", "give_back_on_failure = true\nfamilies"));
    for (error, then) in [
        ("The card was declined", "runs"),
        ("MCP error -32001: Request timed out", "stops"),
        ("MCP error -32000: Connection closed", "stops"),
        ("Error executing tool issue_refund: ReadTimeout", "stops"),
        ("read ECONNRESET", "stops"),
    ] {
        let mut call = event(&sandbox, 1, error, 1000);
        sandbox.hook(&call).host("runs");
        (call["hook_event_name"], call["error"]) = ("PostToolUseFailure".into(), error.into());
        sandbox.hook(&call).exits(0);
        refund(&sandbox, 2, error, 1000).host(then);
    }
    sandbox.replays_identically();
}

#[test]
fn a_named_case_has_the_markers_of_its_own_folder_only() {
    let sandbox = Sandbox::with_policy(VERIFIED);
    sandbox.write("project/customers/c-1/.markers/verified", "");
    sandbox.write("project/forged/.markers/verified", "");
    refund(&sandbox, 1, "c-1", 5).host("runs");
    for customer in ["c-2", "../forged", "c-2/../c-1", "c-1/", "c-?", ""] {
        refund(&sandbox, 1, customer, 5).host("stops");
    }
    sandbox.replays_identically();
}

#[test]
fn a_request_supplies_the_markers_of_a_named_case() {
    let sandbox = Sandbox::with_policy(&format!(
        "packs = []\n{}",
        VERIFIED.replace("'customers'", "'/customers'")
    ));
    let service = Service::start(&sandbox, &["--facts", "request"], &[]);
    for (customer, verdict) in [("c-1", "ALLOW"), ("c-2", "ESCALATE")] {
        let mut request = event(&sandbox, 1, customer, 5);
        request["facts"] = json!({ "files:/customers/c-1/.markers": ["verified"] });
        assert_eq!(service.check(&request)["verdict"], verdict);
    }
}

#[test]
fn a_request_cannot_supply_a_total_or_the_offset_of_a_zone() {
    let in_zone = "tool.at.getMinutes(\"Asia/Kolkata\") == tool.at.getMinutes(\"+05:30\")";
    let sandbox = Sandbox::with_policy(&format!(
        "packs = []\n{}",
        DAILY.replace("<= 1500", &format!("<= 1500 && {in_zone}"))
    ));
    let service = Service::start(&sandbox, &["--facts", "request"], &[]);
    for verdict in ["ALLOW", "BLOCK"] {
        let mut request = event(&sandbox, 1, "c-1", 1000);
        request["facts"] =
            json!({ "zone-offset": 0, "keyed": 0, "keyed:refunded": 0, "keyed.lookup": 0 });
        assert_eq!(service.check(&request)["verdict"], verdict);
    }
    assert!(holds(&sandbox.store(), "zone-offset:Asia/Kolkata"));
    sandbox.replays_identically();
}

#[test]
fn a_call_at_the_prompt_is_held_through_a_subagents_batch_and_charged_if_it_runs_after_all() {
    let asking = "[[contract.constraint]]\nid = 'ask'\nholds = 'tool.input.amount < 1000'\notherwise = 'ESCALATE'";
    let sandbox = Sandbox::with_policy(&format!("{DAILY}{asking}"));
    let mut asked = event(&sandbox, 1, "ada", 1400);
    sandbox.hook(&asked).host("asks");
    let end_of_batch = |id: &Value| {
        let calls = json!([{ "tool_name": "Read", "tool_use_id": id }]);
        let event = json!({ "hook_event_name": "PostToolBatch", "session_id": "chat-1", "tool_calls": calls });
        sandbox.hook(&event).exits(0);
    };
    end_of_batch(&json!("of-a-subagent"));
    refund(&sandbox, 2, "ada", 200).host("stops").says("ada has had 1400");
    end_of_batch(&asked["tool_use_id"]);
    refund(&sandbox, 2, "ada", 50).host("runs");

    asked["hook_event_name"] = "PostToolUse".into();
    sandbox.hook(&asked).exits(0);
    refund(&sandbox, 2, "ada", 200).host("stops").says("ada has had 1450");
    sandbox.replays_identically();
}
