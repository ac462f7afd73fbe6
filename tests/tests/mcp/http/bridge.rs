//! A client on stdio.

use std::io::{BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox, signal};

use super::wire::{Server, Wire};
use super::{JSON, cancel, ended, error_in, progress, stored, tools};
use crate::{PAYMENTS, Proxy, paid, pay, result};

struct Scene {
    proxy: Proxy,
    server: Server,
    sandbox: Sandbox,
}

impl Scene {
    fn new() -> Self {
        let (sandbox, server) = (Sandbox::with_policy(PAYMENTS), Server::new());
        let mut command = sandbox.command("tallygate-serve");
        command.args(["mcp", "--name", "bank", "--url", &server.url()]);
        command.args(["--header-from", "Authorization=BANK"]).env("BANK", "Bearer hush\r\n");
        command.args(["--header-from", "Content-Type=USER", "--header-from", "Mcp-Name=USER"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self { proxy: Proxy(child, output), server, sandbox }
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.proxy.0.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    #[track_caller]
    fn passes(&mut self, message: &Value) -> Wire {
        self.send(message);
        self.receives(message)
    }

    #[track_caller]
    fn receives(&self, message: &Value) -> Wire {
        let mut server = self.server.asked();
        assert_eq!(&server.json(), message);
        server
    }

    /// Opens the session `one`, and gives the proxy's request for the server's own stream.
    fn greet(&mut self) -> Wire {
        greetings().iter().for_each(|greeting| self.send(greeting));
        self.welcome("one");
        assert_eq!(self.proxy.next()["id"], 0);
        self.server.asked()
    }

    /// The proxy's own ping in the session `one`, with its id.
    fn pinged(&self) -> (Wire, Value) {
        let mut server = self.server.asked();
        let ping = server.json();
        assert_eq!(ping["method"], "ping");
        assert_eq!(server.header("mcp-session-id").unwrap(), "one");
        (server, ping["id"].clone())
    }

    fn welcome(&self, session: &str) {
        let [initialize, initialized] = greetings();
        let mut server = self.receives(&initialize);
        assert_eq!((server.header("mcp-session-id"), server.header("mcp-name")), (None, None));
        let welcome = result(0, &json!({ "protocolVersion": "2025-11-25" }));
        server.respond(200, &[JSON, &format!("Mcp-Session-Id: {session}")], format!("{welcome:#}"));
        let mut server = self.receives(&initialized);
        assert_eq!(server.header("mcp-session-id").unwrap(), session);
        assert_eq!(server.header("mcp-protocol-version").unwrap(), "2025-11-25");
        server.respond(202, &[], "");
    }
}

fn greetings() -> [Value; 2] {
    [json!({ "id": 0, "method": "initialize" }), json!({ "method": "notifications/initialized" })]
}

fn stateless(mut message: Value) -> Value {
    message["params"]["_meta"] = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28" });
    message
}

#[test]
fn a_stateless_request_gets_the_headers_that_its_body_calls_for() {
    let mut scene = Scene::new();
    scene.passes(&stateless(json!({ "id": 1, "method": "tools/list" }))).stream("").send(&tools(1));
    assert_eq!(scene.proxy.next(), tools(1));
    assert!(scene.proxy.refusal(stateless(pay(2, 900))).contains("payments.budget"));

    let mut call = stateless(pay(3, 5));
    call["params"]["arguments"]["account"] = json!({ "region": "a\r\nb: c" });
    let mut server = scene.passes(&call);
    for (name, value) in [
        ("authorization", "Bearer hush"),
        ("content-type", "application/json"),
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/call"),
        ("mcp-name", "pay"),
        ("mcp-param-amount", "5"),
        ("mcp-param-region", "=?base64?YQ0KYjogYw==?="),
    ] {
        assert_eq!(server.header(name).unwrap(), value);
    }
    drop(scene.proxy.0.stdin.take());
    server.answer(&paid(3));
    assert_eq!(scene.proxy.next(), paid(3));
    assert_eq!(scene.proxy.0.wait().unwrap().code(), Some(0));
    assert!(!stored(&scene.sandbox).contains("hush"));
}

#[test]
fn a_stateless_cancellation_closes_only_its_own_stream() {
    let mut scene = Scene::new();
    let listen = stateless(json!({ "id": 1, "method": "subscriptions/listen" }));
    let mut subscription = scene.passes(&listen).stream("");
    let mut slow = scene.passes(&stateless(pay(2, 5)));
    scene.passes(&stateless(pay(3, 5))).answer(&paid(3));
    assert_eq!(scene.proxy.next(), paid(3));

    scene.send(&cancel(2));
    assert!(slow.is_closed());
    ended(&scene.sandbox, &["succeeded", "interrupted"]);
    subscription.send(&progress());
    assert_eq!(scene.proxy.next(), progress());
    drop(subscription);
    assert_eq!(scene.proxy.next()["id"], 1);
    assert!(!scene.server.was_asked());
}

#[test]
fn a_session_has_its_own_stream_its_cancellations_and_its_end() {
    let mut scene = Scene::new();
    let asking = json!({ "id": 1, "method": "roots/list" });
    drop(scene.greet().stream(&format!("id: g1\nretry: 1\ndata: {asking}\n\n")));
    assert_eq!(scene.proxy.next(), asking);
    let mut again = scene.server.asked();
    assert_eq!(again.header("last-event-id").unwrap(), "g1");
    let _standing = again.stream("");
    scene.passes(&result(1, &json!({ "roots": [] }))).respond(202, &[], "");

    let mut slow = scene.passes(&pay(1, 5)).stream("");
    scene.passes(&cancel(1)).respond(202, &[], "");
    assert!(slow.is_closed());
    ended(&scene.sandbox, &["interrupted"]);

    drop(scene.proxy.0.stdin.take());
    let mut farewell = scene.server.asked();
    assert_eq!(farewell.head()[0], "DELETE /bank HTTP/1.1");
    assert_eq!(farewell.header("mcp-session-id").unwrap(), "one");
}

#[test]
fn a_broken_stream_is_resumed_for_as_long_as_the_server_plays_along() {
    let mut scene = Scene::new();
    scene.greet().respond(405, &[], "");
    drop(scene.passes(&pay(1, 5)).stream("id: e1\nretry: 1\ndata:\n\n"));
    scene.server.asked().respond(503, &[], "");
    let mut server = scene.server.asked();
    assert_eq!(server.head()[0], "GET /bank HTTP/1.1");
    assert_eq!(server.header("last-event-id").unwrap(), "e1");
    server.stream("").send(&paid(1));
    assert_eq!(scene.proxy.next(), paid(1));

    drop(scene.passes(&pay(2, 5)).stream("id: e2\nretry: 1\ndata:\n\n"));
    (0..4).for_each(|_| scene.server.asked().respond(405, &[], ""));
    assert!(error_in(&scene.proxy.next()).contains("does not resume it"));
    ended(&scene.sandbox, &["succeeded", "interrupted"]);
    drop(scene.server);
}

#[test]
fn an_expired_session_is_renewed_for_the_next_call_and_the_last_is_not_repeated() {
    for status in [404, 400] {
        let mut scene = Scene::new();
        scene.greet().respond(405, &[], "");
        let lost = json!({ "id": null, "error": { "code": -32600, "message": "No such session" } });
        scene.passes(&pay(1, 5)).respond(status, &[JSON], &lost);
        if status == 400 {
            scene.pinged().0.respond(status, &[JSON], &lost);
        }
        let answer = scene.proxy.next();
        assert_eq!((&answer["id"], error_in(&answer)), (&json!(1), "No such session"));

        scene.send(&pay(2, 6));
        scene.welcome("two");
        for mut server in [scene.server.asked(), scene.server.asked()] {
            assert_eq!(server.header("mcp-session-id").unwrap(), "two");
            match server.body().parse::<Value>() {
                Ok(call) => server.answer(&paid(call["id"].clone())),
                Err(_) => server.respond(405, &[], ""),
            }
        }
        assert_eq!(scene.proxy.next(), paid(2));
        drop(scene.server);
    }
}

#[test]
fn an_ordinary_400_leaves_the_session_as_it_is() {
    let mut scene = Scene::new();
    scene.greet().respond(405, &[], "");
    for status in [200, 503] {
        scene.passes(&pay(1, 5)).respond(400, &[], "");
        let (server, id) = scene.pinged();
        server.respond(status, &[JSON], result(id, &json!({})));
        assert!(error_in(&scene.proxy.next()).contains("400 Bad Request"));
    }
    assert_eq!(scene.passes(&pay(2, 6)).header("mcp-session-id").unwrap(), "one");
    drop(scene.server);
}

#[test]
fn a_refused_token_and_sigterm_are_errors_to_the_client() {
    let mut scene = Scene::new();
    scene.passes(&pay(1, 5)).respond(401, &[], "hush is not known");
    assert!(
        error_in(&scene.proxy.next()).contains("401 Unauthorized, so it wants other credentials")
    );
    let _silent = scene.passes(&pay(2, 6));
    signal(&scene.proxy.0, "TERM");
    assert!(error_in(&scene.proxy.next()).contains("the proxy was stopped"));
    let _still_open = scene.proxy.0.stdin.take();
    assert_eq!(scene.proxy.0.wait().unwrap().code(), Some(0));
    ended(&scene.sandbox, &["interrupted"; 2]);
    assert!(!stored(&scene.sandbox).contains("hush"));
}

#[test]
fn a_server_that_cannot_be_reached_is_named() {
    // A port that is connected is taken, and has no listener.
    let server = Server::new();
    let taken = std::net::TcpStream::connect(server.url()["http://".len()..].replace("/bank", ""));
    let origin = format!("http://{}", taken.as_ref().unwrap().local_addr().unwrap());
    let sandbox = Sandbox::with_policy(PAYMENTS);
    let mut proxy = sandbox.command("tallygate-serve");
    proxy.args(["mcp", "--name", "bank", "--url", &origin]);
    let ran = Ran::of(&mut proxy, pay(1, 5).to_string().as_bytes());
    ran.exits(0).says(&format!("the server at {origin} cannot be reached"));
    ended(&sandbox, &["interrupted"]);
}
