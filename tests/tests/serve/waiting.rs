//! Fetching one approval, and waiting for its answer.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use tallygate_tests::{Sandbox, Service, eventually};

use crate::desk::Desk;
use crate::{PAYMENTS, gist, payment, start};

/// A request that has been sent, and whose reply is read later.
struct Asked(TcpStream);

impl Asked {
    fn new(service: &Service, path: &str, headers: &str) -> Self {
        let mut peer = TcpStream::connect(service.address()).unwrap();
        // Half of the longest wait, so that a waiter that nothing wakes fails its test.
        peer.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        let request = format!("GET {path} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n");
        peer.write_all(request.as_bytes()).unwrap();
        Self(peer)
    }

    fn waiting(service: &Service, id: &str, key: &str) -> Self {
        let path = format!("/v1/approvals/{id}?wait=86400");
        Self::new(service, &path, &format!("Authorization: Bearer {key}"))
    }

    fn is_unanswered(&self) -> bool {
        self.0.set_nonblocking(true).unwrap();
        let peeked = self.0.peek(&mut [0]);
        self.0.set_nonblocking(false).unwrap();
        peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    fn reply(mut self) -> (u16, Value) {
        let mut text = String::new();
        self.0.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), serde_json::from_str(body).unwrap())
    }
}

/// A staged call, and its caller's request, which by now waits.
fn awaited(desk: &mut Desk) -> (String, Asked) {
    let id = desk.stage("bot", json!({ "amount": 300 }));
    let waiter = Asked::waiting(&desk.service, &id, desk.secret("bot"));
    assert_eq!(desk.get("bot", &format!("/v1/approvals/{id}?wait=0.2")).1["status"], "pending");
    assert!(waiter.is_unanswered());
    (id, waiter)
}

#[test]
fn a_wait_lasts_until_the_last_approver_answers_from_another_process() {
    let mut desk = Desk::new();
    let (id, waiter) = awaited(&mut desk);
    desk.answer("dana", &id, "approve", json!({}));
    let before = desk.sandbox.bodies().len();
    assert_eq!(desk.get("bot", &format!("/v1/approvals/{id}?wait=0.6")).1["awaits"], 1);
    assert_eq!(desk.get("dana", "/v1/approvals").0, 200);
    assert!(waiter.is_unanswered());
    assert_eq!(desk.sandbox.bodies().len(), before);

    desk.sandbox.tallygate(&["approve", &id]).exits(0);
    assert_eq!(waiter.reply().1["status"], "approved");
    assert_eq!(desk.sandbox.receipts("call").len(), 1);
}

#[test]
fn a_wait_ends_with_a_denial_and_its_comment() {
    let mut desk = Desk::new();
    let (id, waiter) = awaited(&mut desk);
    desk.answer("dana", &id, "deny", json!({ "comment": "Paid already" }));
    let (_, approval) = waiter.reply();
    assert_eq!(approval["status"], "denied");
    assert_eq!(approval["answers"][0]["comment"], "Paid already");
    for wait in ["-1", "soon", "NaN"] {
        assert_eq!(desk.get("bot", &format!("/v1/approvals/{id}?wait={wait}")).0, 400, "{wait}");
    }
}

#[test]
fn a_wait_ends_when_the_approval_expires() {
    let (sandbox, service) = start(&format!("{PAYMENTS}[approvals]\nttl = 1\n"), &[]);
    let id = service.check(&payment(&sandbox, 300))["approval"].take();
    let waiter = Asked::waiting(&service, id.as_str().unwrap(), "agent");
    assert_eq!(waiter.reply().1["status"], "expired");
}

#[test]
fn a_wait_ends_when_its_key_is_revoked() {
    let mut desk = Desk::new();
    let (_, waiter) = awaited(&mut desk);
    desk.sandbox.run("tallygate-serve", &["key", "revoke", "bot"]).exits(0);
    assert_eq!(waiter.reply().0, 401);
}

#[test]
fn a_wait_is_answered_when_the_service_stops() {
    let mut desk = Desk::new();
    let (_, waiter) = awaited(&mut desk);
    desk.service.signal("TERM");
    assert_eq!(waiter.reply().1["status"], "pending");
    assert_eq!(desk.service.exit_code(), 0);
}

#[test]
fn more_waiters_than_there_are_connections_leave_room_for_checks() {
    let mut desk = Desk::new();
    let id = desk.stage("bot", json!({ "amount": 300 }));
    let wait = |_| Asked::waiting(&desk.service, &id, desk.secret("bot"));
    let waiters: Vec<Asked> = (0..520).map(wait).collect();
    let waiting = || waiters.iter().filter(|waiter| waiter.is_unanswered()).count();
    eventually(|| waiting() <= 256);
    assert_eq!(gist(&desk.check("bot", json!({ "amount": 5 }))), "ALLOW runs");
    let held = waiting();
    assert!(held > 100);

    desk.answer("dana", &id, "deny", json!({}));
    let statuses = waiters.into_iter().map(|waiter| waiter.reply().1["status"].take());
    assert_eq!(statuses.filter(|status| status == "denied").count(), held);
}

#[test]
fn without_keys_a_local_program_can_fetch_and_a_web_page_cannot() {
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let service = Service::start(&sandbox, &[], &[]);
    let id = service.check(&payment(&sandbox, 300))["approval"].take();
    let path = format!("/v1/approvals/{}", id.as_str().unwrap());
    for (headers, status) in [
        ("Host: 127.0.0.1:8787", 200),
        ("Host: [::1]:8787", 200),
        ("Host: LocalHost", 200),
        ("Host: localhost\r\nOrigin: https://example.com", 403),
        ("Host: localhost\r\nSec-Fetch-Site: cross-site", 403),
        ("Host: example.com:8787", 403),
    ] {
        assert_eq!(Asked::new(&service, &path, headers).reply().0, status, "{headers}");
    }
    assert_eq!(service.get("/v1/approvals").0, 403);
}
