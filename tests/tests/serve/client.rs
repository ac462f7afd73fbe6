//! The Rust client.

use std::cell::RefCell;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tallygate_client::{Client, Verdict};

use crate::{PAYMENTS, start};

#[track_caller]
fn assert_closed(client: &Client, cause: &str) {
    let ruling = client.check("payment.send", &json!({ "amount": 5 }));
    assert_eq!((ruling.verdict, ruling.proceed), (Verdict::Block, false));
    assert!(ruling.reason.contains(cause), "{ruling:?}");
}

fn client_of(listener: &TcpListener) -> Client {
    Client::new(&format!("http://{}", listener.local_addr().unwrap()), "session").with_key("none")
}

#[test]
fn a_guarded_tool_runs_only_when_allowed_and_reports_its_outcome() {
    let (sandbox, service) = start(PAYMENTS, &[]);
    let gate = Client::new(&service.url, "session")
        .with_key("agent")
        .with_cwd(sandbox.project.to_string_lossy());
    let ran = RefCell::new(Vec::new());
    let pay = gate.guard("payment.send", |input: Value| {
        ran.borrow_mut().push(input["amount"].clone());
        if input["amount"] == 5 { Ok("paid") } else { Err("declined") }
    });
    assert_eq!(pay(json!({ "amount": 5 })), Ok(Ok("paid")));
    assert_eq!(pay(json!({ "amount": 6 })), Ok(Err("declined")));
    assert!(pay(json!({ "amount": 300 })).unwrap_err().0.approval.is_some());
    assert!(pay(json!({ "amount": 900 })).unwrap_err().to_string().contains("payments.budget"));

    assert_eq!(*ran.borrow(), [5, 6]);
    let outcomes = sandbox.bodies().into_iter().filter_map(|body| body["succeeded"].as_bool());
    assert_eq!(outcomes.collect::<Vec<_>>(), [true, false]);
}

#[test]
fn only_a_declined_call_gives_its_share_back() {
    let returning = PAYMENTS.replace("families =", "give_back_on_failure = true\nfamilies =");
    let (_sandbox, service) = start(&returning.replace("<= 500", "<= 100"), &[]);
    let gate = Client::new(&service.url, "session").with_key("agent");
    let fail = |input: Value| Err::<(), _>(input["error"].clone());
    let pay = gate.guard_with("payment.send", fail, |error| error == "declined");
    let call = |amount: u32, error: &str| json!({ "amount": amount, "error": error });
    assert!(pay(call(100, "declined")).is_ok() && pay(call(50, "no answer")).is_ok());
    assert!(gate.guard("payment.send", fail)(call(50, "declined")).is_ok());
    assert!(pay(call(1, "declined")).unwrap_err().to_string().contains("payments.budget"));
}

#[test]
fn a_caller_waits_for_an_approval_and_then_runs_its_call() {
    let (sandbox, service) = start(PAYMENTS, &[]);
    let gate = Client::new(&service.url, "session").with_key("agent");
    let input = json!({ "amount": 300 });
    let id = gate.check("payment.send", &input).approval.unwrap();
    assert_eq!(gate.approval(&id, Duration::from_millis(50)).unwrap().status, "pending");
    let approval = thread::scope(|scope| {
        scope.spawn(|| sandbox.tallygate(&["approve", &id, "--comment", "Fine"]).exits(0));
        gate.approval(&id, Duration::MAX).unwrap()
    });
    assert_eq!((&*approval.status, &*approval.answers[0].comment), ("approved", "Fine"));
    assert!(gate.check("payment.send", &input).proceed);
    assert!(gate.approval("no/such?id", Duration::ZERO).unwrap_err().to_string().contains("404"));
}

#[test]
fn only_a_check_that_is_repeated_under_its_id_is_a_retry() {
    let (_sandbox, service) = start(PAYMENTS, &[]);
    let gate = Client::new(&service.url, "session").with_key("agent");
    let input = json!({ "amount": 5 });
    let (first, second) = (gate.check("payment.send", &input), gate.check("payment.send", &input));
    let repeated = gate.check_as("payment.send", &input, &first.call_id);
    assert_eq!([first.retry, second.retry, repeated.retry], [false, false, true]);
}

#[test]
fn a_refused_key_and_a_service_that_is_gone_block() {
    let (_sandbox, service) = start(PAYMENTS, &[]);
    let client = Client::new(&service.url, "session").with_key("wrong");
    assert_closed(&client, "status 401, the key is wrong");
    drop(service);
    assert_closed(&client, "gave no ruling");
}

#[test]
fn silence_blocks() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    assert_closed(&client_of(&silent).with_timeout(Duration::from_millis(100)), "timeout");
}

#[test]
fn every_odd_reply_blocks() {
    let replies = include_str!("../../../gate/serve/clients/odd-replies.json");
    let impostor = TcpListener::bind("127.0.0.1:0").unwrap();
    for reply in serde_json::from_str::<Vec<Value>>(replies).unwrap() {
        let (status, body) = (&reply["status"], reply["body"].as_str().unwrap());
        thread::scope(|scope| {
            scope.spawn(|| {
                let (mut stream, _) = impostor.accept().unwrap();
                write!(stream, "HTTP/1.1 {status} Odd\r\nConnection: close\r\n\r\n{body}").unwrap();
                stream.shutdown(Shutdown::Write).unwrap();
                let _ = stream.read_to_end(&mut Vec::new());
            });
            assert_closed(
                &client_of(&impostor),
                if status == 200 { "is no ruling" } else { "status" },
            );
        });
    }
}
