//! No answer sends anyone to a terminal or shows a path of the service, and the operator still learns
//! each cause.

use std::fs;
use std::io::Read;
use std::process::Stdio;

use serde_json::{Value, json};
use tallygate_tests::{Sandbox, Service};

use crate::{KEYS, PAYMENTS, as_approver, start};

/// A call that names no folder, so that any path of the sandbox in its answer is the service's.
fn call(tool: &str, input: Value) -> Value {
    json!({ "session_id": "chat", "tool_name": tool, "tool_input": input })
}

fn pay(amount: u32) -> Value {
    call("payment.send", json!({ "amount": amount }))
}

#[track_caller]
fn assert_discreet(sandbox: &Sandbox, answer: &str) {
    for forbidden in [sandbox.home.to_str().unwrap(), "`tallygate ", "terminal", "`! "] {
        assert!(!answer.contains(forbidden), "{forbidden} in {answer}");
    }
}

/// What every route that takes a call answers to `event`.
#[track_caller]
fn answers(sandbox: &Sandbox, service: &Service, event: &Value) -> String {
    let mut all = vec![service.check(event), service.post("/v1/outcomes", event).1];
    for name in ["PreToolUse", "PostToolUse", "SessionStart", "SessionEnd"] {
        let mut event = event.clone();
        event["hook_event_name"] = name.into();
        all.push(service.post("/v1/hooks/claude-code", &event).1);
    }
    all.push(service.post("/v1/replay", &json!({ "call": { "tool": "Read" }, "facts": {} })).1);
    let all = json!(all).to_string();
    assert_discreet(sandbox, &all);
    all
}

#[test]
fn findings_are_worded_for_a_remote_caller_and_stored_as_ever() {
    let policy = format!("escalation = \"queue\"\n{PAYMENTS}\n[serve]\napi_key = \"unused\"\n");
    let (sandbox, mut service) = start(&policy, &[]);
    let bash = |command: &str| call("Bash", json!({ "command": command }));
    for (event, said) in [
        (pay(300), "It waits as approval"),
        (call("LaunchRocket", json!({})), "operator to give the tool a route"),
        (bash("rm -rf ~"), "would delete ~, "),
        (bash("tallygate mode observe"), "Ask the service's operator"),
        (bash("cat ~/.tallygate/keys/signing.key"), "<gate home>/keys/signing.key"),
        (bash("cat ~/.tallygate/policy.toml"), "self.service-key"),
        (bash("echo x > $HOME/.claude/settings.json"), "~/.claude/settings.json"),
        (bash("cat .env; sudo ls; rm -r ~; dropdb a; tallygate resume"), "the receipt lists"),
        (call("Read", json!({ "file_path": ".env" })), "would read /.env"),
    ] {
        let all = answers(&sandbox, &service, &event);
        assert!(all.contains(said), "no {said:?} in {all}");
    }
    let waiting = as_approver(&mut service, |it| it.get("/v1/approvals").1.to_string());
    assert!(waiting.contains("would change ~/.claude/settings.json"), "{waiting}");
    assert_discreet(&sandbox, &waiting);

    sandbox.tallygate(&["suspend"]).exits(0);
    assert!(answers(&sandbox, &service, &pay(5)).contains("gate.suspended"));
    assert!(json!(sandbox.bodies()).to_string().contains("`tallygate doctor` prints one"));
    sandbox.replays_identically();
    sandbox.tallygate(&["resume"]).exits(0);
    sandbox.call("payment.send", json!({ "amount": 300 })).says("in their own terminal");
}

#[test]
fn a_path_that_the_caller_sent_stays() {
    let (sandbox, service) = start(PAYMENTS, &[]);
    let ruling = service.check(&sandbox.event("Read", json!({ "file_path": ".env" })));
    let path = sandbox.project.join(".env");
    assert!(ruling["reason"].as_str().unwrap().contains(path.to_str().unwrap()), "{ruling}");
}

#[test]
fn the_cause_of_a_failure_or_a_warning_goes_to_the_operator_alone() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let (mut service, mut stderr) = Service::start_printing_to(Stdio::null(), &sandbox, &[], &KEYS);
    let home = sandbox.home.display();
    let told = |event: &Value, said: &str| {
        let all = answers(&sandbox, &service, event);
        assert!(all.contains(said), "no {said:?} in {all}");
    };

    let notify = format!("[approvals]\nnotify = [\"{home}/pager\"]");
    sandbox.set_policy(&format!("shadow = \"next.toml\"\n{PAYMENTS}\n{notify}\n"));
    told(&pay(5), "The shadow policy is not being decided");
    told(&pay(300), "Nobody was notified");

    sandbox.set_policy(PAYMENTS);
    for (session, text) in ["mode = ", "[mandate]\nstatus = \"suspended\""].iter().enumerate() {
        sandbox.write("project/.tallygate/policy.toml", text);
        let mut event = pay(5);
        (event["cwd"], event["session_id"]) = (json!(sandbox.project), session.to_string().into());
        told(&event, "Not all of the project's policy applies");
    }

    sandbox.set_policy("mode = \"enforce\"\nsecret_word = 1\n");
    told(&pay(5), "the policy does not load");
    assert!(!answers(&sandbox, &service, &pay(5)).contains("secret_word"));
    let failures: Vec<Value> = sandbox.bodies().iter().map(|it| it["failure"].clone()).collect();
    assert!(json!(failures).to_string().contains(&format!("{home}/.tallygate/policy.toml")));
    sandbox.set_policy("");
    told(&pay(5), "the policy is incomplete");
    fs::remove_file(sandbox.home.join(".tallygate/policy.toml")).unwrap();
    told(&pay(5), "has vanished");

    sandbox.set_policy(PAYMENTS);
    fs::remove_dir_all(sandbox.store()).unwrap();
    fs::write(sandbox.store(), "").unwrap();
    told(&pay(5), "one of its own files");
    let (status, refusal) = as_approver(&mut service, |it| it.get("/v1/approvals"));
    assert_eq!(status, 503);
    assert_discreet(&sandbox, &refusal.to_string());

    service.signal("TERM");
    let mut said = String::new();
    stderr.read_to_string(&mut said).unwrap();
    for cause in ["next.toml", "/pager", "policy trust", "secret_word", ".tallygate/receipts"] {
        assert!(said.contains(cause), "no {cause} in {said}");
    }
}
