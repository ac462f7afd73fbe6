//! The MCP proxy. Its server is `cat`, so whatever gets through comes back, and a test plays the
//! server's part by sending its lines too.
#![allow(clippy::unwrap_used)]

mod ambiguity;
mod endings;
mod folders;
mod http;
mod pins;
mod rounds;
mod tasks;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox, eventually, signal};

const PAYMENTS: &str = include_str!("../../../gate/serve/clients/policy.toml");

struct Proxy(Child, BufReader<ChildStdout>);

impl Proxy {
    fn start(sandbox: &Sandbox) -> Self {
        Self::with_options(sandbox, &[])
    }

    fn with_options(sandbox: &Sandbox, options: &[&str]) -> Self {
        Self::before(sandbox, options, &["cat"])
    }

    fn before(sandbox: &Sandbox, options: &[&str], server: &[&str]) -> Self {
        let mut command = sandbox.command("tallygate-serve");
        command.args(["mcp", "--name", "bank"]).args(options).arg("--").args(server);
        command.stderr(Stdio::null());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    fn exchange(&mut self, line: impl ToString) -> Value {
        writeln!(self.0.stdin.as_mut().unwrap(), "{}", line.to_string()).unwrap();
        self.next()
    }

    fn next(&mut self) -> Value {
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    #[track_caller]
    fn passes(&mut self, message: &Value) {
        assert_eq!(&self.exchange(message), message);
    }

    /// What the model is told in the place of a result.
    #[track_caller]
    fn refusal(&mut self, line: impl ToString) -> String {
        let answer = self.exchange(line);
        assert_eq!(answer["result"]["isError"], true, "{answer}");
        answer["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

fn pay(id: impl Into<Value>, amount: u32) -> Value {
    let params = json!({ "name": "pay", "arguments": { "amount": amount } });
    json!({ "jsonrpc": "2.0", "id": id.into(), "method": "tools/call", "params": params })
}

fn result(id: impl Into<Value>, result: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id.into(), "result": result })
}

fn paid(id: impl Into<Value>) -> Value {
    result(id, &json!({ "resultType": "complete", "content": [] }))
}

/// Whether each call that has ended succeeded.
fn outcomes(sandbox: &Sandbox) -> Vec<bool> {
    sandbox.bodies().iter().filter_map(|body| body["succeeded"].as_bool()).collect()
}

/// Waits until as many calls have ended, and checks how.
#[track_caller]
fn ended(sandbox: &Sandbox, expected: &[&str]) {
    let outcomes = || {
        let bodies = sandbox.bodies().into_iter();
        let named = bodies.filter_map(|body| match body["succeeded"].as_bool()? {
            true => Some("succeeded"),
            false if body["interrupted"] == true => Some("interrupted"),
            false => Some("failed"),
        });
        named.collect::<Vec<_>>()
    };
    eventually(|| outcomes().len() >= expected.len());
    assert_eq!(outcomes(), expected);
}

fn error_in(response: &Value) -> &str {
    response["error"]["message"].as_str().unwrap()
}

fn cancel(id: u32) -> Value {
    json!({ "method": "notifications/cancelled", "params": { "requestId": id } })
}

fn approve(sandbox: &Sandbox) {
    let listed = sandbox.tallygate(&["list", "--format", "json"]).json();
    sandbox.tallygate(&["approve", listed["approvals"][0]["id"].as_str().unwrap()]).exits(0);
}

fn run(sandbox: &Sandbox, server: &[&str], stdin: &str) -> Ran {
    let mut command = sandbox.command("tallygate-serve");
    Ran::of(command.args(["mcp", "--name", "bank", "--"]).args(server), stdin.as_bytes())
}

#[test]
fn whatever_is_not_stopped_passes_byte_for_byte() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let lines = concat!(
        "{ \"id\": 1.0, \"method\": \"initialize\", \"params\": {\"n\": 123456789012345678901234567890} }\r\n",
        "\n",
        "{\"method\":\"notifications/message\",\"params\":{\"data\":\"tools/call \\ud83d\"}}\n",
        "{\"id\":2,\"method\":\"tools/call\",\"params\":{ \"arguments\":{\"amount\":5.50},\"name\":\"pay\"}}\n",
        "[{\"id\":3,\"method\":\"ping\"} , {\"id\":4,\"method\":\"tools/list\"}]",
    );
    assert_eq!(run(&sandbox, &["cat"], lines).exits(0).stdout, lines);
    assert_eq!(sandbox.receipts("call").len(), 1);
}

#[test]
fn a_call_gets_the_verdict_that_the_hook_gives_it_and_a_stopped_one_never_arrives() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let mut proxy = Proxy::start(&sandbox);
    proxy.passes(&pay(1, 5));
    assert!(proxy.refusal(pay(2, 300)).contains("tallygate approve"));
    assert!(proxy.refusal(pay(3, 900)).contains("payments.budget"));
    assert_eq!(proxy.exchange(pay("last", 900))["id"], "last");
    proxy.passes(&json!({ "id": 5, "method": "ping" }));

    for amount in [5, 300, 900, 900] {
        sandbox.call("mcp__bank__pay", json!({ "amount": amount }));
    }
    let calls = sandbox.receipts("call");
    let judged: Vec<_> = calls.iter().map(|call| (&call["verdict"], &call["rules"])).collect();
    assert_eq!(judged[..4], judged[4..]);
}

#[test]
fn only_a_call_that_has_plainly_failed_gives_its_share_back() {
    let failed = |text| json!({ "isError": true, "content": [{ "type": "text", "text": text }] });
    let error = |code| json!({ "id": 1, "error": { "code": code, "message": "no" } });
    let task = |status| json!({ "resultType": "task", "taskId": "a", "status": status });
    for (answer, gives_back) in [
        (result(1, &failed("The card was declined")), true),
        (error(-32602), true),
        (result(1, &failed("The bank timed out")), false),
        (error(-32603), false),
        (result(1, &task("cancelled")), false),
        (result(1, &task("failed")), false),
    ] {
        let policy = PAYMENTS.replace("families =", "give_back_on_failure = true\nfamilies =");
        let sandbox = Sandbox::with_policy(&policy.replace("<= 500", "<= 100"));
        let mut proxy = Proxy::start(&sandbox);
        proxy.passes(&pay(1, 100));
        proxy.passes(&answer);
        assert_eq!(outcomes(&sandbox), [false], "{answer}");
        assert_eq!(proxy.exchange(pay(2, 100)) == pay(2, 100), gives_back, "{answer}");
    }
}

#[test]
fn outcomes_are_matched_to_their_calls_by_id() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let mut proxy = Proxy::start(&sandbox);
    [pay(1, 5), pay("1", 5), pay(2, 5)].iter().for_each(|call| proxy.passes(call));
    proxy.passes(&json!({ "id": 1, "method": "roots/list" }));
    proxy.passes(&json!({ "id": 2, "error": { "code": -32602, "message": "no such tool" } }));
    proxy.passes(&json!({ "id": "1", "result": { "content": [], "isError": true } }));
    proxy.passes(&json!({ "id": 1, "result": { "content": [] } }));

    let ids = |kind| sandbox.receipts(kind).into_iter().map(|receipt| receipt["call"].clone());
    assert!(ids("outcome").eq(ids("call").rev()));
    assert_eq!(outcomes(&sandbox), [false, false, true]);
    drop(proxy);
    sandbox.tallygate(&["verify"]).exits(0);
}

#[test]
fn an_answer_that_is_too_large_to_parse_has_its_true_outcome() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let mut proxy = Proxy::start(&sandbox);
    for (id, is_error) in [(1, false), (2, true)] {
        proxy.passes(&pay(id, 5));
        proxy.passes(&result(id, &json!({ "content": vec![0; 300_000], "isError": is_error })));
    }
    assert_eq!(outcomes(&sandbox), [true, false]);
}

#[test]
fn an_approved_call_passes_once() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let mut proxy = Proxy::start(&sandbox);
    proxy.refusal(pay(1, 201));
    approve(&sandbox);
    proxy.passes(&pay(2, 201));
    proxy.refusal(pay(3, 201));
}

#[test]
fn a_batch_and_a_notification_are_gated_too() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let mut proxy = Proxy::start(&sandbox);
    let mut notification = pay(0, 900);
    notification.as_object_mut().unwrap().remove("id");
    let refused = proxy.exchange(json!([pay(1, 900), notification, pay(2, 5)]));
    assert_eq!((refused.as_array().unwrap().len(), &refused[0]["id"]), (1, &json!(1)));
    assert_eq!(proxy.next(), json!([pay(2, 5)]));
    assert_eq!(proxy.exchange(format!("{notification}\n{}", pay(3, 5))), pay(3, 5));
}

#[test]
fn a_message_that_cannot_be_judged_is_answered_and_not_forwarded() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let mut proxy = Proxy::start(&sandbox);
    let with = |amount: &str| pay(7, 5).to_string().replace(":5}", &format!(":{amount}}}"));
    assert!(proxy.refusal(with("900,\"amount\":5")).contains("twice"));
    assert!(proxy.refusal(with(&("[".repeat(500) + &"]".repeat(500)))).contains("recursion limit"));
    let too_long = " ".repeat(33 << 20) + "5";
    for (amount, code) in [("NaN", -32700), ("\r5", -32700), (&too_long, -32600)] {
        let answer = proxy.exchange(with(amount));
        assert_eq!((&answer["id"], &answer["error"]["code"]), (&json!(7), &json!(code)));
    }
    proxy.passes(&pay(8, 5));
    sandbox.set_policy("mode = ");
    assert!(proxy.refusal(pay(9, 5)).contains("gate.error"));
}

#[test]
fn observe_mode_records_and_stops_nothing() {
    let sandbox = Sandbox::with_policy(&PAYMENTS.replace("\"enforce\"", "\"observe\""));
    let lines = format!("{}\nnot JSON\n", pay(1, 900));
    assert_eq!(run(&sandbox, &["cat"], &lines).exits(0).stdout, lines);
    assert_eq!(sandbox.receipts("call")[0]["verdict"], "BLOCK");
}

#[test]
fn the_proxy_ends_as_its_server_does() {
    let sandbox = Sandbox::enforcing();
    run(&sandbox, &["sh", "-c", "echo sorry >&2; exit 7"], "").exits(7).says("sorry");
    run(&sandbox, &["./absent"], "").exits(2).says("cannot start the server ./absent");

    let mut proxy = Proxy::start(&sandbox);
    proxy.passes(&json!({ "id": 1, "method": "ping" }));
    let _still_open = proxy.0.stdin.take();
    signal(&proxy.0, "TERM");
    assert_eq!(proxy.0.wait().unwrap().code(), Some(128 + 15));
}
