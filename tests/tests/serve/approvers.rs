//! Named approvers: what they see, and how their answers count.

use serde_json::{Value, json};

use crate::desk::Desk;
use crate::gist;

#[test]
fn two_different_approvers_let_a_call_through_once() {
    let mut desk = Desk::new();
    let id = desk.stage("bot", json!({ "amount": 300 }));
    let (status, first) = desk.answer("dana", &id, "approve", json!({ "comment": "Checked" }));
    assert_eq!((status, &first["status"], &first["awaits"]), (200, &json!("pending"), &json!(1)));
    assert_eq!(gist(&desk.check("bot", json!({ "amount": 300 }))), "ESCALATE stops");
    desk.sandbox.tallygate(&["list"]).says("pending (1 of 2)").says("CALLER").says("bot");

    // Neither another name nor a second key makes her someone else.
    desk.add_key("dana", "approver", &[]);
    let (status, refusal) = desk.answer("dana", &id, "approve", json!({ "by": "erin" }));
    assert_eq!(status, 409);
    assert!(refusal["error"].as_str().unwrap().contains("dana has already approved"), "{refusal}");

    let (_, second) = desk.answer("erin", &id, "approve", json!({ "by": "frank" }));
    assert_eq!((&second["status"], &second["by"]), (&json!("approved"), &json!("dana and erin")));
    assert_eq!(gist(&desk.check("bot", json!({ "amount": 300 }))), "ESCALATE runs");
    assert_eq!(desk.get("bot", &format!("/v1/approvals/{id}")).1["status"], "spent");

    let answers = desk.sandbox.bodies().into_iter().filter(|body| body["approved"] == true);
    let answers: Vec<Value> =
        answers.map(|it| json!([it["by"], it["key"], it["comment"]])).collect();
    assert_eq!(answers, [json!(["dana", "dana", "Checked"]), json!(["erin", "erin", null])]);
    desk.sandbox.replays_identically();
}

#[test]
fn the_shared_key_is_one_person_whatever_name_it_gives() {
    let mut desk = Desk::new();
    let id = desk.stage("bot", json!({ "amount": 300 }));
    let (_, first) = desk.answer("person", &id, "approve", json!({ "by": "dana" }));
    assert_eq!(first["answers"][0]["by"], "dana (by the approver key)");
    for again in [json!({ "by": "erin" }), json!({})] {
        assert_eq!(desk.answer("person", &id, "approve", again).0, 409);
    }
    assert_eq!(gist(&desk.check("bot", json!({ "amount": 300 }))), "ESCALATE stops");
}

#[test]
fn a_bad_answer_is_refused_and_records_nothing() {
    let mut desk = Desk::new();
    let id = desk.stage("bot", json!({ "amount": 300 }));
    for (body, cause) in [
        (json!({ "comment": "é".repeat(2001) }), "over 2000 characters"),
        (json!({ "comment": 5 }), "as text"),
        (json!({ "key": "erin" }), "unknown field `key`"),
    ] {
        let (status, refusal) = desk.answer("dana", &id, "deny", body);
        assert!(status == 400 && refusal["error"].as_str().unwrap().contains(cause), "{refusal}");
    }
    assert_eq!(desk.answer("bot", &id, "approve", json!({})).0, 403);
    assert_eq!(desk.sandbox.receipts("approval").len(), 0);
    assert_eq!(desk.answer("dana", &id, "deny", json!({ "comment": "é".repeat(2000) })).0, 200);
}

#[test]
fn an_approver_sees_the_whole_input_or_is_told_what_is_missing() {
    let mut desk = Desk::new();
    let input = json!({
        "amount": 300, "order": 9_007_199_254_740_993_u64,
        "payee": { "email": "pat@example.com", "iban": "DE89370400440532013000" },
        "lines": [{ "sku": "A-1", "text": "Lamp", "tags": ["broken", null] }],
        "content": "The parcel never came.\n".repeat(8000),
    });
    desk.stage("bot", input.clone());
    desk.stage("bot", json!({ "amount": 300, "password": "correct-horse-42" }));
    desk.stage("bot", json!({ "amount": 300, "note": "long ".repeat(60_000) }));

    let listed = desk.get("dana", "/v1/approvals").1["approvals"].take();
    assert_eq!(listed[0]["input"], input);
    assert_eq!((&listed[0]["caller"], &listed[0]["approvers"]), (&json!("bot"), &json!(2)));
    assert_eq!(listed[0]["platform"]["host"], "http");
    assert!(listed[0]["reason"].as_str().unwrap().contains("over 200 needs a person"));
    let gaps = [0, 1, 2].map(|n| json!([listed[n]["redacted"], listed[n]["withheld"]]));
    assert_eq!(gaps, [json!([[], []]), json!([["password"], []]), json!([["note"], ["note"]])]);
    assert!(!listed.to_string().contains("correct-horse"));
}

#[test]
fn a_key_with_a_fixed_platform_reaches_only_its_own_tenant() {
    let mut desk = Desk::new();
    desk.add_key("acme-lead", "approver", &["--platform", "tenant=acme"]);
    desk.add_key("acme-bot", "caller", &["--platform", "tenant=acme"]);
    let mut stage_for = |caller: &str, tenant: &str| {
        let mut event = desk.sandbox.event("payment.send", json!({ "amount": 300 }));
        (event["platform"], event["tool_use_id"]) = (json!({ "tenant": tenant }), json!("call-1"));
        desk.using(caller).check(&event)["approval"].as_str().unwrap().to_owned()
    };
    let (own, foreign) = (stage_for("acme-bot", "acme"), stage_for("bot", "globex"));
    let untenanted = desk.stage("bot", json!({ "amount": 300 }));

    let approver = json!({ "name": "acme-lead", "platform": { "tenant": "acme" } });
    assert_eq!(desk.get("acme-lead", "/v1/approver").1, approver);
    assert_eq!(ids(&desk.get("acme-lead", "/v1/approvals?all=true").1), [&*own]);
    for id in [&foreign, &untenanted] {
        for who in ["acme-lead", "acme-bot", "agent"] {
            assert_eq!(desk.get(who, &format!("/v1/approvals/{id}")).0, 404);
        }
        for verb in ["approve", "deny"] {
            assert_eq!(desk.answer("acme-lead", id, verb, json!({})).0, 404);
        }
    }
    for (who, status) in [("acme-bot", 200), ("dana", 200), ("bot", 404), ("wrong", 401)] {
        assert_eq!(desk.get(who, &format!("/v1/approvals/{own}")).0, status, "{who}");
    }
    // The id that two tenants gave their calls is ambiguous only to whoever sees both.
    assert_eq!(desk.answer("dana", "call-1", "deny", json!({})).0, 409);
    assert_eq!(desk.answer("acme-lead", "call-1", "deny", json!({})).1["id"], own);
}

#[test]
fn paging_misses_nothing_while_approvals_are_answered() {
    let mut desk = Desk::new();
    let staged = [301, 302, 303, 304, 305].map(|it| desk.stage("bot", json!({ "amount": it })));
    let (mut seen, mut path) = (Vec::new(), "/v1/approvals?limit=2".to_owned());
    loop {
        let (_, page) = desk.get("dana", &path);
        assert!(ids(&page).len() <= 2);
        for id in ids(&page) {
            desk.answer("dana", id, "deny", json!({}));
            seen.push(id.to_owned());
        }
        let Some(next) = page["next"].as_str() else { break };
        path = format!("/v1/approvals?limit=2&after={next}");
    }
    assert_eq!(seen, staged);
    for query in ["limit=0", "limit=many", "after=x", "all=perhaps"] {
        assert_eq!(desk.get("dana", &format!("/v1/approvals?{query}")).0, 400, "{query}");
    }
}

#[test]
fn a_page_of_large_approvals_ends_early() {
    let mut desk = Desk::new();
    for order in 0..24 {
        desk.stage("bot", json!({ "amount": 300, "order": order, "note": "word ".repeat(40_000) }));
    }
    let (_, first) = desk.get("dana", "/v1/approvals");
    let (_, rest) =
        desk.get("dana", &format!("/v1/approvals?after={}", first["next"].as_str().unwrap()));
    assert_eq!(ids(&first).len() + ids(&rest).len(), 24);
}

fn ids(page: &Value) -> Vec<&str> {
    page["approvals"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap()).collect()
}
