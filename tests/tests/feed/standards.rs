//! The events, held against the standards' own definitions and the manual's alerts.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tallygate_tests::{Ran, Sandbox};

use crate::chains::alter_receipt;
use crate::receiver::{OK, Receiver};
use crate::scene::eventful;
use crate::{BUCKET, calls, feed, feed_afresh, feed_command, lines, name, pieces, ship};

fn check(sandbox: &Sandbox, what: &str, input: &str) -> Ran {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/feed/check.py");
    Ran::of(sandbox.program(Path::new("python3")).args([script, what]), input.as_bytes())
}

/// Every kind of event, with and without bodies and names.
fn every_kind(sandbox: &Sandbox, standard: &str) -> String {
    ship(sandbox);
    let mut output = String::new();
    let mut add = |stores: &[&str], code| {
        for flags in [&[][..], &["--payloads"]] {
            output += &feed_afresh(sandbox, standard, &[stores, flags].concat()).exits(code).stdout;
        }
    };
    add(BUCKET, 0);
    add(&[], 0);
    sandbox.tallygate(&["erase", "--session", "canary-session"]).exits(0);
    alter_receipt(sandbox, 1);
    add(&[], 1);
    fs::remove_dir_all(sandbox.store()).unwrap();
    output += &feed(sandbox, standard, &[]).exits(1).stdout;
    calls(sandbox, 1);
    output + &feed(sandbox, standard, &[]).exits(0).stdout
}

#[test]
#[ignore = "needs python3 with ocsf-json-schema"]
fn every_kind_of_event_is_valid_ocsf() {
    let sandbox = eventful();
    let output = every_kind(&sandbox, "ocsf");
    let events = lines(&output);
    assert_eq!(check(&sandbox, "ocsf", &output).exits(0).json(), events.len());
    let kinds: BTreeSet<&str> = events.iter().map(name).collect();
    assert!(kinds.len() >= 22, "{kinds:?}");

    for (field, wrong) in [("type_uid", json!(600301)), ("severity", json!("Odd")), ("x", json!(1))]
    {
        let mut spoilt = events[0].clone();
        spoilt[field] = wrong;
        check(&sandbox, "ocsf", &spoilt.to_string()).exits(1);
    }
}

#[test]
#[ignore = "needs python3 with opentelemetry-proto"]
fn every_kind_of_event_is_valid_otlp() {
    let (sandbox, receiver) = (eventful(), Receiver::start());
    let mut posting = feed_command(&sandbox, "otlp", &["--to", &receiver.url]);
    let (ran, requests) = receiver.serve(posting.args(["--format", "json"]), &[OK]);
    let posted = check(&sandbox, "otlp", &requests[0].body).exits(0);
    assert_eq!(posted.json(), ran.exits(0).json()["events"]);

    let output = every_kind(&sandbox, "otlp");
    assert_eq!(check(&sandbox, "otlp", &output).exits(0).json(), output.lines().count());
    check(&sandbox, "otlp", &output.replace("severityNumber", "severity_number")).exits(1);
}

#[test]
#[ignore = "needs python3 with duckdb"]
fn the_documented_alerts_fire_on_chain_lines_alone() {
    let sandbox = eventful();
    ship(&sandbox);
    let blocks = include_str!("../../../docs/feed.md").split("```sql").skip(1);
    let queries: Value = blocks.map(|block| block.split("```").next().unwrap()).collect();
    let alerts = |flags: &[&str], code| -> Vec<BTreeSet<String>> {
        let output = feed_afresh(&sandbox, "ocsf", &[BUCKET, flags].concat()).exits(code).stdout;
        sandbox.write("project/events.jsonl", output);
        let results = check(&sandbox, "sql", &queries.to_string()).exits(0).json();
        let results: Vec<Vec<(String, u64, String)>> = serde_json::from_value(results).unwrap();
        results[1..].iter().map(|rows| rows.iter().map(|row| row.2.clone()).collect()).collect()
    };
    let only = |name: &str| BTreeSet::from([name.to_owned()]);
    assert_eq!(alerts(&[], 0), [only("call.observed"), only("change.unwired"), BTreeSet::new()]);

    calls(&sandbox, 1);
    ship(&sandbox);
    fs::write(&pieces(&sandbox)[1], "spoilt").unwrap();
    for flags in [&[][..], &["--stops"]] {
        let fired = alerts(flags, 1);
        assert_eq!(fired[..2], [only("call.observed"), only("change.unwired")]);
        assert!(fired[2].contains("chain.damaged"), "{fired:?}");
    }
}
