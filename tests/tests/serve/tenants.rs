//! What a key says of its calls: the caller, and the fields of `platform` that it fixes.

use serde_json::{Value, json};
use tallygate_tests::{Sandbox, Service};

use crate::named_keys::add;
use crate::{PAYMENTS, gist, payment};

const CLAUDE: &str = "/v1/hooks/claude-code";

fn start(policy: &str) -> (Sandbox, Service) {
    let sandbox = Sandbox::with_policy(policy);
    let fixed = "--platform tenant=acme --platform model=small --platform subagent=clerk";
    let secret = add(&sandbox, &format!("bot --role caller {fixed}"));
    let mut service = Service::start(&sandbox, &[], &crate::KEYS);
    service.key = Some(secret);
    (sandbox, service)
}

fn with(mut event: Value, fields: &Value) -> Value {
    event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    event
}

fn last_body(sandbox: &Sandbox) -> Value {
    sandbox.bodies().pop().unwrap()
}

#[test]
fn the_caller_and_the_fixed_fields_come_from_the_key_on_every_route() {
    let (sandbox, mut service) = start(PAYMENTS);
    let claims = json!({ "caller": "boss", "platform": { "TENANT": "acme", "model": null } });
    for route in ["/v1/check", CLAUDE] {
        assert_eq!(service.post(route, &with(payment(&sandbox, 5), &claims)).0, 200);
        let call = last_body(&sandbox)["call"].take();
        assert_eq!(call["caller"], "bot");
        let fields = ["tenant", "model", "TENANT"].map(|name| call["platform"][name].as_str());
        assert_eq!(fields, [Some("acme"), Some("small"), None]);
    }
    let ran = with(claims.clone(), &json!({ "hook_event_name": "PostToolUse" }));
    for route in ["/v1/outcomes", CLAUDE] {
        service.post(route, &with(payment(&sandbox, 5), &ran));
        assert_eq!(last_body(&sandbox)["caller"], "bot");
    }
    for route in ["/v1/check", CLAUDE] {
        service.send("POST", route, b"{").unwrap();
        let call = last_body(&sandbox)["call"].take();
        assert_eq!([&call["caller"], &call["platform"]["tenant"]], ["bot", "acme"]);
    }

    service.key = Some("agent".into());
    service.check(&with(payment(&sandbox, 5), &claims));
    assert_eq!(last_body(&sandbox)["call"].get("caller"), None);
    sandbox.replays_identically();
}

#[test]
fn a_claim_of_another_value_is_a_block_with_a_receipt_even_while_observing() {
    let (sandbox, service) = start(&PAYMENTS.replace("\"enforce\"", "\"observe\""));
    let mut refused = 0;
    for (claim, field) in [
        (json!({ "platform": { "tenant": "globex" } }), "tenant"),
        (json!({ "platform": { "tenant": "ACME" } }), "tenant"),
        (json!({ "platform": { "tenant": ["acme"] } }), "tenant"),
        (json!({ "platform": { "tenant": "acme", "Tenant": "globex" } }), "tenant"),
        (json!({ "model": "large", "platform": { "model": "small" } }), "model"),
        (json!({ "agent_id": "1", "agent_type": "manager" }), "subagent"),
    ] {
        let (event, cause) =
            (with(payment(&sandbox, 5), &claim), format!("fixes `platform.{field}`"));
        let (status, ruling) = service.post("/v1/check", &event);
        assert_eq!((status, gist(&ruling).as_str()), (403, "BLOCK stops"), "{claim}");
        assert!(
            ruling["error"].as_str().unwrap().contains(&cause) && ruling["receipt"].is_object()
        );
        let call = last_body(&sandbox)["call"].take();
        assert_eq!(
            [&call["caller"], &call["tool"], &call["platform"]["tenant"]],
            ["bot", "payment.send", "acme"]
        );

        let denial = service.post(CLAUDE, &event).1["hookSpecificOutput"].take();
        assert_eq!(denial["permissionDecision"], "deny");
        assert_eq!(service.post("/v1/outcomes", &event).0, 403);
        for name in ["PostToolUseFailure", "SessionEnd"] {
            let notice =
                service.post(CLAUDE, &with(event.clone(), &json!({ "hook_event_name": name }))).1;
            assert!(notice["systemMessage"].as_str().unwrap().contains(&cause), "{notice}");
            assert_eq!(last_body(&sandbox)["call"]["caller"], "bot");
        }
        refused += 5;
    }
    let calls = sandbox.receipts("call");
    assert!(calls.len() == refused && calls.iter().all(|call| call["effect"] == "stopped"));
    assert!(sandbox.receipts("outcome").is_empty() && sandbox.receipts("session").is_empty());
    sandbox.replays_identically();
}

#[test]
fn a_replay_is_held_to_the_fixed_fields_too() {
    let rule = "[[contract.constraint]]\nid = 'ours'\nholds = \"platform.tenant == 'acme'\"\nreason = 'No'";
    let (_sandbox, service) = start(&format!("{PAYMENTS}\n{rule}\n"));
    let replay = |platform: Value| {
        let call =
            json!({ "tool": "payment.send", "input": { "amount": 5 }, "platform": platform });
        service.post("/v1/replay", &json!({ "call": call, "facts": {} }))
    };
    assert_eq!(replay(json!({ "tenant": "globex" })).0, 403);
    let (status, answer) = replay(json!({}));
    assert!(status == 200 && !answer["rules"].to_string().contains("ours"), "{answer}");
}
