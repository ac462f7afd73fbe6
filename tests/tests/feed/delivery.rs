//! Posting to a receiver that is busy, wrong or gone.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::receiver::{HANG_UP, OK, Receiver, events_in};
use crate::{fed, feed, feed_command, recorded, sent, with_calls};

#[test]
fn otlp_goes_to_the_path_for_logs_in_batches_with_the_headers_of_the_environment() {
    let (sandbox, receiver) = (with_calls(4), Receiver::start());
    let args = ["--to", &receiver.url, "--batch", "2", "--format", "json"];
    let mut command = feed_command(&sandbox, "otlp", &args);
    command.env("OTEL_EXPORTER_OTLP_HEADERS", "x-general=1");
    command.env("OTEL_EXPORTER_OTLP_LOGS_HEADERS", "Authorization = Bearer%20a2V5==, x-tenant=a,");
    let (ran, requests) = receiver.serve(&mut command, &[OK]);
    let summary = json!({ "events": 5, "findings": 0, "rejected": 0, "intact": true });
    assert_eq!(ran.exits(0).json(), summary);

    let records = |body: Value| body["resourceLogs"][0]["scopeLogs"][0]["logRecords"].clone();
    let size = |body: &str| records(body.parse().unwrap()).as_array().unwrap().len();
    assert_eq!(requests.iter().map(|it| size(&it.body)).collect::<Vec<_>>(), [2, 2, 1]);
    let head = &requests[0].head;
    for line in ["POST /v1/logs ", "application/json", "authorization: Bearer a2V5==", "tenant: a"]
    {
        assert!(head.contains(line), "no {line} in {head}");
    }
    assert!(!head.contains("x-general"));

    let (ran, requests) = receiver.serve(&mut command, &[OK]);
    assert_eq!((&ran.exits(0).json()["events"], requests.len()), (&json!(0), 0));
}

#[test]
fn what_the_protocol_allows_is_tried_again_with_the_same_request() {
    let (sandbox, receiver) = (with_calls(4), Receiver::start());
    let answers = [
        "429 Too Many Requests\r\nretry-after: 1\r\n\r\n",
        "502 Bad Gateway\r\n\r\n",
        "503 Service Unavailable\r\nretry-after: Thu, 01 Jan 2015 00:00:00 GMT\r\n\r\n",
        "504 Gateway Timeout\r\n\r\n",
        HANG_UP,
    ];
    let answers: Vec<&str> = answers.into_iter().flat_map(|failure| [failure, OK]).collect();
    let args = ["--to", &format!("{}/raw", receiver.url), "--batch", "1"];
    let (ran, requests) = receiver.serve(&mut feed_command(&sandbox, "ocsf", &args), &answers);
    ran.exits(0).says("Sent 5 events");
    assert!(requests[0].head.starts_with("POST /raw ") && requests[0].head.contains("x-ndjson"));
    assert!(requests.chunks(2).all(|tries| tries[0].body == tries[1].body));
    let mut calls = sent(&events_in(&requests));
    calls.dedup();
    assert_eq!(calls, recorded(&sandbox));
}

#[test]
fn any_other_answer_ends_the_run_and_loses_nothing() {
    let (sandbox, receiver) = (with_calls(2), Receiver::start());
    let redirect = format!("307 Moved\r\nlocation: {}/elsewhere\r\n\r\n", receiver.url);
    for (answer, tries, said) in [
        ("400 Bad Request\r\n\r\n{\"message\":\"no such index\"}", 1, "no such index"),
        ("401 Unauthorized\r\n\r\ncanary-token is unknown", 1, "OTEL_EXPORTER_OTLP_HEADERS"),
        ("413 Too Large\r\n\r\n", 1, "--batch"),
        ("500 Oops\r\n\r\n", 1, "500"),
        (&redirect, 1, "redirects are not followed"),
        ("200 OK\r\ncontent-type: text/html\r\n\r\n<html>Sign in", 1, "web page"),
        ("429 Busy\r\nretry-after: 3600\r\n\r\n", 1, "3600 seconds"),
        ("503 Busy\r\nretry-after: Fri, 01 Jan 2500 00:00:00 GMT\r\n\r\n", 1, "a pause"),
        ("503 Busy\r\n\r\n", 2, "503"),
    ] {
        let args = ["--to", &format!("{}/canary?key=canary", receiver.url), "--retries", "1"];
        let mut command = feed_command(&sandbox, "otlp", &args);
        command.env("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer canary-token");
        let (ran, requests) = receiver.serve(&mut command, &[answer]);
        assert!(!ran.exits(2).says(said).stderr.contains("canary"), "{answer}");
        assert_eq!(requests.len(), tries, "{answer}");
    }
    assert_eq!(sent(&fed(&sandbox, &[], 0)), recorded(&sandbox));
}

#[test]
fn a_receiver_that_is_down_or_silent_loses_nothing() {
    let sandbox = with_calls(2);
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/canary", listener.local_addr().unwrap());
    let attempt = |cause: &str| {
        let mut command = feed_command(&sandbox, "otlp", &["--to", &url, "--retries", "1"]);
        let ran = tallygate_tests::Ran::of(command.env("OTEL_EXPORTER_OTLP_TIMEOUT", "300"), b"");
        assert!(!ran.exits(2).says(cause).stderr.contains("canary"));
    };
    attempt("timed out");
    drop(listener);
    attempt("has not taken the events");
    assert_eq!(sent(&fed(&sandbox, &[], 0)), recorded(&sandbox));
}

#[test]
fn a_partial_success_is_told_and_never_repeated() {
    let (sandbox, receiver) = (with_calls(2), Receiver::start());
    let partly = json!({ "partialSuccess": { "rejectedLogRecords": "2", "errorMessage": "old" } });
    let mut command = feed_command(&sandbox, "otlp", &["--to", &receiver.url]);
    let (ran, requests) = receiver.serve(&mut command, &[&format!("200 OK\r\n\r\n{partly}")]);
    ran.exits(1).says("rejected 2 events").says(": old");
    assert_eq!(requests.len(), 1);
    assert!(fed(&sandbox, &[], 0).is_empty());
}

#[test]
fn a_wrong_address_or_header_is_refused_without_being_repeated() {
    let sandbox = with_calls(1);
    for (url, said) in [
        ("localhost:4318", "https://"),
        ("canary", "https://"),
        ("http://ada:canary@127.0.0.1", "OTEL_EXPORTER_OTLP_HEADERS"),
    ] {
        let ran = feed(&sandbox, "otlp", &["--to", url]).exits(2).says(said);
        assert!(!ran.stderr.contains("canary"));
    }
    let receiver = Receiver::start();
    for headers in ["a=1,Bearer canary", "a=1,b=canary%0Ac: d"] {
        let mut command = feed_command(&sandbox, "otlp", &["--to", &receiver.url]);
        let (ran, _) = receiver.serve(command.env("OTEL_EXPORTER_OTLP_HEADERS", headers), &[OK]);
        assert!(!ran.exits(2).says("entry 2 of").stderr.contains("canary"));
    }
}
