//! The endpoint for Claude Code's HTTP hooks, which obeys nothing but a 200 in its own form.

use serde_json::{Value, json};
use tallygate_tests::Service;

use crate::{PAYMENTS, payment, start};

fn hook(service: &Service, body: impl ToString) -> Value {
    let (status, answer) =
        service.send("POST", "/v1/hooks/claude-code", body.to_string().as_bytes()).unwrap();
    assert_eq!(status, 200);
    answer
}

fn decision(answer: &Value) -> &str {
    assert_eq!(answer["hookSpecificOutput"]["hookEventName"], "PreToolUse", "{answer}");
    answer["hookSpecificOutput"]["permissionDecision"].as_str().unwrap()
}

#[test]
fn an_allow_is_silent_and_the_others_ask_or_deny() {
    let (sandbox, service) = start(PAYMENTS, &[]);
    assert_eq!(hook(&service, payment(&sandbox, 5)), json!({}));
    assert_eq!(decision(&hook(&service, payment(&sandbox, 300))), "ask");
    assert_eq!(decision(&hook(&service, payment(&sandbox, 900))), "deny");

    let mut from_a_skill = payment(&sandbox, 900);
    from_a_skill["hook_event_name"] = json!("PreSkillShellCommand");
    assert_eq!(hook(&service, from_a_skill)["decision"], "block");
}

#[test]
fn the_end_of_a_batch_frees_the_share_of_a_call_that_was_asked_about() {
    let (sandbox, service) = start(PAYMENTS, &[]);
    assert_eq!(decision(&hook(&service, payment(&sandbox, 400))), "ask");
    assert_eq!(decision(&hook(&service, payment(&sandbox, 150))), "deny");
    assert_eq!(
        hook(&service, json!({ "hook_event_name": "PostToolBatch", "session_id": "session-1" })),
        json!({})
    );
    assert_eq!(hook(&service, payment(&sandbox, 150)), json!({}));
}

#[test]
fn garbage_a_large_body_and_a_wrong_key_are_denials() {
    let (sandbox, mut service) = start(PAYMENTS, &["--max-body", "1000"]);
    assert_eq!(decision(&hook(&service, "{")), "deny");
    assert_eq!(decision(&hook(&service, " ".repeat(1001))), "deny");
    service.key = Some("wrong".into());
    assert_eq!(decision(&hook(&service, payment(&sandbox, 5))), "deny");
}

#[test]
fn garbage_only_warns_while_nothing_is_enforced() {
    let (_sandbox, service) = start("mode = \"observe\"", &[]);
    let answer = hook(&service, "{");
    assert!(
        answer["systemMessage"].is_string() && answer["hookSpecificOutput"].is_null(),
        "{answer}"
    );
}
