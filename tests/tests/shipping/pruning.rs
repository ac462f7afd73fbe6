//! A machine that ships prunes only the chain lines that its buckets hold.

use std::fs;
use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use serde_json::Value;
use tallygate_receipts::{Draft, Kind, Log};
use tallygate_tests::{Sandbox, files_under};

use crate::json_of;
use crate::mock_s3::{MockS3, refusal};

const URL: &str = "s3://audit/agents";
const SHIP: [&str; 3] = ["report", "ship", "../bucket"];

fn keeping_a_month() -> Sandbox {
    Sandbox::with_policy("[receipts]\nkeep_receipts_days = 30\n")
}

/// Writes one receipt with a body. On a new day, an `open` receipt comes before it.
fn record(sandbox: &Sandbox, days_ago: i64) {
    let log = Log::at(sandbox.store()).signed_by(sandbox.home.join(".tallygate/keys/signing.key"));
    let mut writer = log.lock(Instant::now() + Duration::from_secs(30)).unwrap();
    let draft = Draft::new(Kind::Config, Utc::now() - TimeDelta::days(days_ago));
    writer.append(&draft, Some(br#"{"change":"mode","detail":"old text"}"#)).unwrap();
    writer.unlock().sync().unwrap();
}

/// How many receipts `prune` removes, and how many it keeps for a bucket.
#[track_caller]
fn prune(sandbox: &Sandbox) -> [u64; 2] {
    let counts = |done: Value| ["pruned", "unshipped"].map(|key| done[key].as_u64().unwrap());
    let foreseen = counts(json_of(sandbox, &["prune", "--dry-run"]));
    assert_eq!(counts(json_of(sandbox, &["prune"])), foreseen);
    sandbox.tallygate(&["verify"]).exits(0);
    foreseen
}

#[test]
fn unshipped_lines_wait_for_the_bucket_while_their_bodies_expire() {
    for flags in [&[][..], &["--bodies"]] {
        let (sandbox, ship) = (keeping_a_month(), [&SHIP[..], flags].concat());
        record(&sandbox, 100);
        json_of(&sandbox, &ship);
        record(&sandbox, 90);
        record(&sandbox, 80);
        assert_eq!(prune(&sandbox), [2, 4]);
        assert!(sandbox.bodies().iter().all(|body| body["detail"] != "old text"));
        sandbox.tallygate(&["prune"]).exits(0).says("Keeping 4 old receipts");

        let count = json_of(&sandbox, &ship)["logs"][0]["count"].clone();
        assert_eq!(json_of(&sandbox, &["report", "../bucket"])["receipts"], count);
        assert_eq!(prune(&sandbox), [4, 0]);
        let count = json_of(&sandbox, &ship)["logs"][0]["count"].clone();
        assert_eq!(json_of(&sandbox, &["report", "../bucket"])["receipts"], count);
    }
}

#[test]
fn a_segment_that_is_partly_shipped_stays_whole() {
    let sandbox = keeping_a_month();
    record(&sandbox, 100);
    json_of(&sandbox, &SHIP);
    record(&sandbox, 100);
    assert_eq!(prune(&sandbox), [0, 3]);
}

#[test]
fn a_shipment_that_fails_frees_nothing() {
    for refused in ["", ".receipts.jsonl.zst", ".note"] {
        let (sandbox, s3) = (keeping_a_month(), MockS3::start());
        record(&sandbox, 100);
        s3.intercept(move |request| {
            request.path.contains(refused).then(|| refusal(403, "AccessDenied"))
        });
        s3.run(&sandbox, &["ship", URL]).exits(2);
        assert_eq!(prune(&sandbox), [0, 2]);
        assert_eq!(json_of(&sandbox, &["prune"])["waiting_for"], URL);

        s3.intercept(|_| None);
        s3.run(&sandbox, &["ship", URL]).exits(0);
        assert_eq!(prune(&sandbox), [2, 0]);
    }
}

#[test]
fn the_slowest_bucket_counts_until_it_is_forgotten() {
    let sandbox = keeping_a_month();
    record(&sandbox, 100);
    json_of(&sandbox, &["report", "ship", "../retired"]);
    record(&sandbox, 90);
    json_of(&sandbox, &SHIP);
    assert_eq!(prune(&sandbox), [2, 2]);

    fs::remove_dir_all(sandbox.home.join("retired")).unwrap();
    sandbox.tallygate(&["forget-bucket", "../retired"]).exits(0);
    assert!(sandbox.bodies().iter().any(|body| body["change"] == "forget-bucket"));
    assert_eq!(prune(&sandbox), [2, 0]);
}

#[test]
fn a_mistyped_url_does_not_hold_pruning_up_for_good() {
    let (sandbox, s3) = (keeping_a_month(), MockS3::start());
    record(&sandbox, 100);
    s3.intercept(|request| request.path.starts_with("adit").then(|| refusal(404, "NoSuchBucket")));
    s3.run(&sandbox, &["ship", "s3://adit/agents"]).exits(2);
    s3.run(&sandbox, &["ship", URL]).exits(0);
    assert_eq!(prune(&sandbox), [2, 0]);
}

#[test]
fn what_a_bucket_holds_of_another_log_frees_nothing() {
    let sandbox = keeping_a_month();
    (0..9).for_each(|_| record(&sandbox, 100));
    json_of(&sandbox, &SHIP);
    files_under(&sandbox.store()).into_iter().for_each(|file| fs::remove_file(file).unwrap());
    (0..9).for_each(|day| record(&sandbox, 90 - day));
    assert_eq!(json_of(&sandbox, &["prune"])["pruned"], 0);
}

#[test]
fn a_machine_that_only_noted_where_its_bodies_went_waits_for_its_next_shipment() {
    let sandbox = keeping_a_month();
    record(&sandbox, 100);
    json_of(&sandbox, &[&SHIP[..], &["--bodies", "../private"]].concat());
    // Release 0.1.0 leaves the same files, but for this one.
    fs::remove_file(sandbox.home.join(".tallygate/shipped-receipts.json")).unwrap();
    record(&sandbox, 90);
    assert_eq!(prune(&sandbox), [0, 4]);
    json_of(&sandbox, &SHIP);
    assert_eq!(prune(&sandbox), [4, 0]);
}
