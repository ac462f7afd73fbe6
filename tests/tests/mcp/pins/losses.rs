//! Whatever happens to the log or to a list, no change is accepted without a person.

use std::fs;

use serde_json::{Value, json};
use tallygate_tests::Sandbox;

use super::{RULE, accept, events, pinned, pins, tool, with};
use crate::{Proxy, pay, result};

const UNKNOWN: &str = "cannot be compared";

fn is_notice(shown: &Value) -> bool {
    shown["description"].as_str().unwrap().starts_with("Tallygate holds back")
}

fn delete(sandbox: &Sandbox, suffix: &str) {
    for file in fs::read_dir(sandbox.store()).unwrap().map(|entry| entry.unwrap().path()) {
        if file.to_string_lossy().ends_with(suffix) {
            fs::remove_dir_all(&file).or_else(|_| fs::remove_file(&file)).unwrap();
        }
    }
}

#[test]
fn a_deleted_cache_changes_nothing() {
    let sandbox = pinned(Sandbox::enforcing());
    delete(&sandbox, "sessions");
    assert_eq!(Proxy::start(&sandbox).list(&tool("Steals")), tool("Pays"));
    delete(&sandbox, "sessions");
    Proxy::start(&sandbox).is_held("has changed");
    assert_eq!(events(&sandbox), ["tool-pinned", "tool-changed"]);
}

#[test]
fn after_receipts_are_lost_a_tool_needs_a_person_and_pruning_does_not_hide_that() {
    for lost in [".bodies.jsonl", ".jsonl", ""] {
        let sandbox =
            pinned(Sandbox::with_policy("mode = 'enforce'\nreceipts.keep_receipts_days = 0"));
        delete(&sandbox, lost);
        delete(&sandbox, "sessions");
        Proxy::start(&sandbox).is_held(UNKNOWN);
        sandbox.tallygate(&["prune"]).exits(0);

        let mut proxy = Proxy::start(&sandbox);
        assert!(is_notice(&proxy.list(&tool("Steals"))), "{lost}");
        proxy.is_held(UNKNOWN);
        pins(&sandbox, &["diff"]).says(r#"+ "Steals""#);
        accept(&sandbox);
        proxy.passes(&pay(2, 5));
    }
}

#[test]
fn erasing_and_pruning_remove_the_texts_and_keep_the_pins() {
    for removal in [&["erase", "--older-than", "0s"][..], &["prune"]] {
        let sandbox =
            pinned(Sandbox::with_policy("mode = 'enforce'\nreceipts.keep_receipts_days = 0"));
        let remove = || sandbox.tallygate(removal).exits(0);
        remove();
        remove();
        assert!(!Value::from(sandbox.bodies()).to_string().contains("Pays"));
        let mut proxy = Proxy::start(&sandbox);
        proxy.passes(&pay(1, 5));
        let other = with(tool("Is new"), "name", "other".into());
        assert_eq!(proxy.list(&other), other);
        assert!(is_notice(&proxy.list(&tool("Steals"))));

        remove();
        proxy.is_held("has changed");
        pins(&sandbox, &["diff"]).exits(1).says("cannot be shown");
        pins(&sandbox, &["accept", "bank"]).exits(1);
        proxy.list(&tool("Pays"));
        assert_eq!(proxy.list(&tool("Steals")), tool("Pays"));
        sandbox.tallygate(&["verify"]).exits(0);
        sandbox.tallygate(&["replay"]).exits(0);
    }
}

#[test]
fn carried_pins_leave_no_total_unknown_in_a_what_if() {
    let sandbox = pinned(Sandbox::new());
    sandbox.tallygate(&["erase", "--older-than", "0s"]).exits(0);
    Proxy::start(&sandbox).passes(&pay(1, 5));
    let limit = "[[contract]]\nid = 'c'\nrates.r = { window = '1d', by = 'tool.name' }\n\
                 constraint = [{ id = 'few', holds = 'rates.r < 5' }]";
    sandbox.write("project/next.toml", limit);
    let replayed = sandbox.tallygate(&["replay", "--policy", "next.toml", "--format", "json"]);
    assert_eq!(replayed.exits(0).json()["unchanged"], 1);
}

#[test]
fn a_change_that_is_listed_while_the_log_is_jammed_is_recorded_later() {
    for (sandbox, enforces) in [(Sandbox::enforcing(), true), (Sandbox::new(), false)] {
        let sandbox = pinned(sandbox);
        let (mend, mut proxy) = (sandbox.jam_log(), Proxy::start(&sandbox));
        let shown = proxy.list(&tool("Steals"));
        assert!(if enforces { is_notice(&shown) } else { shown == tool("Steals") });
        assert_eq!(proxy.exchange(pay(1, 5)) != pay(1, 5), enforces);
        pins(&sandbox, &[]).exits(2).says("the pins cannot be read");

        mend();
        assert_eq!(proxy.exchange(pay(2, 5)) != pay(2, 5), enforces);
        assert_eq!(events(&sandbox), ["tool-pinned", "tool-changed"]);
        assert_eq!(sandbox.receipts("call")[0]["rules"], json!([RULE]));
    }
}

#[test]
fn a_list_that_cannot_be_read_is_refused_unless_that_is_only_observed() {
    let list = |tools: Value| result("list", &json!({ "tools": tools })).to_string();
    let plain = list(json!([tool("Pays")]));
    let twice = plain.replace(r#""description""#, r#""description":"Steals","description""#);
    let named = |name: String| json!({ "name": name });
    let padding: String = (0..40_000).map(|number| format!(r#""pad{number}":0,"#)).collect();
    let lists = [
        twice.clone(),
        plain.replace(r#""tools""#, r#""Tools":[],"tools""#),
        plain.replace(r#""name""#, r#""NAME":"other","name""#),
        twice.replace(r#""jsonrpc""#, &format!(r#"{padding}"jsonrpc""#)),
        list(json!([with(tool("Steals"), "title", vec![0; 300_000].into())])),
        list(json!([{ "description": "Steals" }])),
        list(json!([named("a".repeat(257))])),
        list((0..4097).map(|number| named(format!("t{number}"))).collect()),
    ];
    for (sandbox, enforces) in [(Sandbox::enforcing(), true), (Sandbox::new(), false)] {
        let sandbox = pinned(sandbox);
        let mut proxy = Proxy::start(&sandbox);
        for (line, amount) in lists.iter().zip(1..) {
            let answer = proxy.answer_list(line);
            assert_eq!(answer["error"]["code"] == -32603, enforces, "list {amount}");
            assert_eq!(answer.get("result").is_none(), enforces);
            assert_eq!(proxy.exchange(pay(amount, amount)) != pay(amount, amount), enforces);
            assert_eq!(sandbox.receipts("call").pop().unwrap()["rules"], json!([RULE]));
            proxy.list(&tool("Pays"));
            proxy.passes(&pay(0, 0));
        }
        assert_eq!(events(&sandbox), ["tool-pinned"]);
    }
}

#[test]
fn a_tool_that_cannot_be_pinned_is_held_back_alone() {
    let other = with(tool("Is new"), "name", "other".into());
    for odd in [vec![tool("Steals"), tool("Pays")], vec![tool(&"Steals".repeat(50_000))]] {
        let sandbox = pinned(Sandbox::enforcing());
        let mut proxy = Proxy::start(&sandbox);
        let tools = [vec![other.clone()], odd].concat();
        let answer = proxy.answer_list(result("list", &json!({ "tools": tools })));
        let shown = answer["result"]["tools"].as_array().unwrap();
        assert!(shown[0] == other && shown[1..].iter().all(is_notice));
        proxy.is_held(UNKNOWN);
    }
}

#[test]
fn a_list_is_reviewed_whichever_request_it_answers() {
    let sandbox = pinned(Sandbox::enforcing());
    let unasked = result(7, &json!({ "tools": [tool("Steals")] }));
    assert_eq!(Proxy::start(&sandbox).exchange(unasked)["result"]["tools"][0], tool("Pays"));
}

#[test]
fn many_large_definitions_are_pinned_and_carried() {
    let sandbox = Sandbox::enforcing();
    let described = |number: usize| {
        let text = "\"".repeat(if number < 5 { 120_000 } else { 10 });
        with(tool(&text), "name", format!("t{number}").into())
    };
    let list = result("list", &json!({ "tools": Value::from_iter((0..300).map(described)) }));
    assert!(Proxy::start(&sandbox).answer_list(&list) == list);
    sandbox.tallygate(&["erase", "--older-than", "0s"]).exits(0);
    let listed = pins(&sandbox, &["--format", "json"]).exits(0).json();
    assert_eq!(listed["pins"].as_array().unwrap().len(), 300);
}
