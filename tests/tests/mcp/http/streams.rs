//! Answers that stream, break, resume or never come, for a client on HTTP.

use serde_json::json;

use super::{JSON, SESSION, STATELESS, Scene, cancel, ended, error_in, progress, tools};
use crate::{outcomes, paid, pay};

#[test]
fn each_event_passes_before_the_next_is_sent_and_the_outcome_before_the_answer() {
    let scene = Scene::new();
    let (mut client, server) = scene.passes(&[], &pay(1, 5));
    let mut server = server.stream(": alive\r\n");
    assert_eq!(client.event(), [":"]);
    server.send(&progress());
    assert_eq!(client.message(), progress());
    server.send(&paid(1));
    assert_eq!((client.message(), outcomes(&scene.sandbox)), (paid(1), vec![true]));
    assert!(client.is_closed());
}

#[test]
fn a_list_of_tools_is_read_on_whichever_stream_it_comes() {
    let scene = Scene::new();
    let mut client = scene.request("GET /mcp", &[SESSION], "");
    scene.server.asked().stream("").send(&tools(7));
    assert_eq!(client.message(), tools(7));
    let mut call = pay(1, 5);
    call["params"]["name"] = "PAY".into();
    assert!(scene.refusal(&[], &call).contains("could take `PAY` for `pay`"));
}

#[test]
fn a_client_that_leaves_closes_the_servers_stream() {
    let scene = Scene::new();
    let (client, mut server) = scene.passes(&[STATELESS], &pay(1, 5));
    drop(client);
    assert!(server.is_closed());

    let (mut client, server) = scene.passes(&[STATELESS], &pay(1, 5));
    let mut server = server.stream("id: 1\ndata:\n\n");
    client.event();
    drop(client);
    assert!(server.is_closed());
    ended(&scene.sandbox, &["interrupted"; 2]);
}

#[test]
fn a_cancellation_and_the_end_of_a_session_interrupt_only_that_sessions_calls() {
    let scene = Scene::new();
    let _open = [1, 2].map(|id| scene.passes(&[SESSION], &pay(id, 5)));
    let (mut other, other_server) = scene.passes(&["Mcp-Session-Id: two"], &pay(1, 5));

    let (mut client, server) = scene.passes(&[SESSION], &cancel(1));
    server.respond(202, &[], "");
    assert_eq!(client.status(), 202);
    ended(&scene.sandbox, &["interrupted"]);

    let (mut client, mut server) =
        (scene.request("DELETE /mcp", &[SESSION], ""), scene.server.asked());
    assert_eq!(server.head()[0], "DELETE /bank HTTP/1.1");
    server.respond(200, &[], "");
    assert_eq!(client.status(), 200);
    other_server.answer(&paid(1));
    assert_eq!(other.json(), paid(1));
    ended(&scene.sandbox, &["interrupted", "interrupted", "succeeded"]);
}

#[test]
fn a_resumed_stream_brings_the_outcome_of_its_own_call() {
    let scene = Scene::new();
    let (mut client, server) = scene.passes(&[SESSION], &pay(1, 5));
    drop(server.stream("id: e1\nretry: 5\ndata:\n\n"));
    assert_eq!(client.event(), ["id: e1", "retry: 5", "data: "]);
    assert!(client.is_closed());

    for (session, expected) in [("Mcp-Session-Id: two", &[][..]), (SESSION, &["succeeded"])] {
        let mut client = scene.request("GET /mcp", &[session, "Last-Event-ID: e1"], "");
        let mut server = scene.server.asked();
        assert_eq!(server.header("last-event-id").unwrap(), "e1");
        server.stream("").send(&paid(1));
        assert_eq!(client.message(), paid(1));
        ended(&scene.sandbox, expected);
    }
}

#[test]
fn an_answer_that_cannot_be_had_is_an_error_and_the_call_is_not_sent_again() {
    let scene = Scene::new();
    let huge = "0".repeat(33 << 20);
    for (headers, body, cause) in [
        (&["Content-Type: text/html"][..], "<p>Sign in", "answered 200 OK without a response"),
        (&[JSON, "Content-Encoding: gzip"], "x", "compressed"),
        (&[JSON], &huge, "over 32 MiB"),
    ] {
        let (mut client, server) = scene.passes(&[], &pay(1, 5));
        server.respond(200, headers, body);
        let answer = client.json();
        assert_eq!((client.status(), &answer["id"]), (502, &json!(1)));
        assert!(error_in(&answer).contains(cause), "{answer}");
    }
    for (text, cause) in [
        ("data: {\"id\":1,", "closed the stream"),
        ("event: endpoint\ndata: /direct\n\n", "HTTP+SSE"),
        (&format!("id: 1\ndata: {huge}"), "over 32 MiB"),
    ] {
        let (mut client, server) = scene.passes(&[], &pay(1, 5));
        drop(server.stream(text));
        assert!(error_in(&client.message()).contains(cause), "{cause}");
    }
    ended(&scene.sandbox, &["interrupted"; 6]);
    scene.nothing_has_arrived();
}

#[test]
fn past_the_limit_a_request_is_refused_unjudged_and_a_cancellation_still_passes() {
    let scene = Scene::new();
    let mut open = Vec::new();
    let mut refused = loop {
        let mut client = scene.request("GET /mcp", &[], "");
        match scene.server.asked_unless(&client) {
            Some(server) => open.push((server.stream(""), client.status(), client)),
            None => break client,
        }
    };
    assert!(
        error_in(&refused.json()).contains(&format!("{} requests are already open", open.len()))
    );
    assert_eq!(scene.post(&[], pay(1, 5)).status(), 503);
    scene.passes(&[SESSION], &cancel(1));
    assert!(!scene.sandbox.store().exists() || scene.sandbox.receipts("call").is_empty());
}

#[test]
fn sigterm_answers_and_records_what_is_under_way() {
    let mut scene = Scene::new();
    let (mut waiting, _silent) = scene.passes(&[], &pay(1, 5));
    let (mut gone, server) = scene.passes(&[SESSION], &pay(2, 5));
    drop(server.stream("id: e1\ndata:\n\n"));
    gone.event();
    scene.stop();
    assert!(error_in(&waiting.json()).contains("the proxy was stopped"));
    ended(&scene.sandbox, &["interrupted"; 2]);
    scene.sandbox.tallygate(&["verify"]).exits(0);
    scene.sandbox.replays_identically();
}
