//! Whatever happens to a chain gives one finding, and later receipts are still sent.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use serde_json::Value;
use tallygate_receipts::{Draft, Kind};
use tallygate_tests::{Ran, Sandbox, files_ending};

use crate::scene::log_of;
use crate::{BUCKET, calls, fed, name, names, pieces, recorded, sent, ship, with_calls};

/// Changes a line of the first segment, and leaves its hash.
pub(crate) fn alter_receipt(sandbox: &Sandbox, seq: u64) {
    let segment = &files_ending(&sandbox.store(), ".receipts.jsonl")[0];
    let field = format!(r#""seq":{seq},"#);
    let altered = fs::read_to_string(segment).unwrap().replace(&field, &format!("{field} "));
    fs::write(segment, altered).unwrap();
}

fn copy(sandbox: &Sandbox, from: &str, to: &str) {
    let (from, to) = (sandbox.home.join(from), sandbox.home.join(to));
    let _ = fs::remove_dir_all(&to);
    Ran::of(sandbox.program(Path::new("cp")).arg("-R").args([from, to]), b"").exits(0);
}

/// Writes a change on each of some days, and so in a segment of its own.
fn changes_on(sandbox: &Sandbox, days_ago: &[i64]) {
    for days in days_ago {
        let mut writer = log_of(sandbox).lock(Instant::now() + Duration::from_secs(30)).unwrap();
        writer
            .append(&Draft::new(Kind::Config, Utc::now() - TimeDelta::days(*days)), None)
            .unwrap();
        writer.unlock().sync().unwrap();
    }
}

#[track_caller]
fn assert_marked(events: &[Value], integrity: &str) {
    let mut calls = events.iter().filter(|event| name(event).starts_with("call.")).peekable();
    assert!(calls.peek().is_some());
    for call in calls {
        assert_eq!(call["unmapped"]["integrity"], integrity);
        assert_eq!(call["message"].to_string().contains("unverified"), integrity != "intact");
    }
}

#[test]
fn damage_is_reported_once_and_marks_the_events_of_its_log() {
    let sandbox = with_calls(3);
    alter_receipt(&sandbox, 3);
    let events = fed(&sandbox, &[], 1);
    assert_eq!(names(&events, "chain."), ["chain.damaged"]);
    assert_eq!(events[0]["unmapped"]["seq"], 3);
    assert_eq!(sent(&events).len(), 2);
    assert_marked(&events, "damaged");

    calls(&sandbox, 1);
    let events = fed(&sandbox, &[], 1);
    assert_eq!(names(&events, ""), ["call.allowed"]);
    assert_marked(&events, "damaged");
}

#[test]
fn a_restored_store_is_reported_and_sent_again_however_far_it_has_grown() {
    for (later, finding) in [(1, "shorter"), (2, "forked"), (4, "forked")] {
        let sandbox = with_calls(1);
        copy(&sandbox, ".tallygate", "backup");
        calls(&sandbox, 2);
        fed(&sandbox, &[], 0);
        copy(&sandbox, "backup", ".tallygate");
        calls(&sandbox, later);

        let events = fed(&sandbox, &[], 1);
        assert_eq!(names(&events, "chain."), [format!("chain.{finding}")]);
        assert_eq!(sent(&events), recorded(&sandbox));
        assert_marked(&events, finding);
        calls(&sandbox, 1);
        assert_eq!(names(&fed(&sandbox, &[], 0), ""), ["call.allowed"]);
    }
}

#[test]
fn a_log_that_stays_shorter_than_its_checkpoint_is_reported_once() {
    let sandbox = with_calls(1);
    copy(&sandbox, ".tallygate", "backup");
    calls(&sandbox, 5);
    sandbox.tallygate(&["checkpoint"]).exits(0);
    copy(&sandbox, ".tallygate/receipts/checkpoints", "backup/receipts/checkpoints");
    copy(&sandbox, "backup", ".tallygate");
    assert_eq!(names(&fed(&sandbox, &[], 1), "chain."), ["chain.shorter"]);
    calls(&sandbox, 1);
    assert_eq!(names(&fed(&sandbox, &[], 1), ""), ["call.allowed"]);
}

#[test]
fn receipts_that_are_pruned_are_a_finding_only_if_they_were_never_sent() {
    for is_sent in [true, false] {
        let sandbox = Sandbox::with_policy("[receipts]\nkeep_receipts_days = 30\n");
        changes_on(&sandbox, &[100]);
        fed(&sandbox, &[], 0);
        changes_on(&sandbox, &[90, 80, 5]);
        if is_sent {
            fed(&sandbox, &[], 0);
        }
        sandbox.tallygate(&["prune"]).exits(0);
        calls(&sandbox, 1);

        let events = fed(&sandbox, &[], i32::from(!is_sent));
        assert_eq!(names(&events, "chain."), Vec::from_iter((!is_sent).then_some("chain.unsent")));
        assert_eq!(sent(&events), recorded(&sandbox));
        assert_marked(&events, "intact");
        assert!(fed(&sandbox, &[], 0).is_empty());
    }
}

#[test]
fn a_log_that_is_replaced_is_reported_and_the_new_one_is_sent() {
    let sandbox = with_calls(2);
    let old = fed(&sandbox, &[], 0).pop().unwrap();
    fs::remove_dir_all(sandbox.store()).unwrap();
    calls(&sandbox, 1);

    let events = fed(&sandbox, &[], 1);
    assert_eq!(names(&events, "chain."), ["chain.vanished", "chain.lost"]);
    assert_eq!(events[0]["unmapped"]["hash"], old["unmapped"]["hash"]);
    assert_eq!(sent(&events), recorded(&sandbox));
    assert!(fed(&sandbox, &[], 0).is_empty());
}

#[test]
fn old_segments_are_read_again_only_by_a_recheck() {
    let sandbox = Sandbox::new();
    changes_on(&sandbox, &[3, 2, 1]);
    fed(&sandbox, &[], 0);
    copy(&sandbox, ".tallygate", "backup");
    alter_receipt(&sandbox, 1);
    assert!(fed(&sandbox, &[], 0).is_empty());
    assert_eq!(names(&fed(&sandbox, &["--recheck"], 1), ""), ["chain.damaged"]);
    assert!(fed(&sandbox, &["--recheck"], 1).is_empty());

    copy(&sandbox, "backup", ".tallygate");
    calls(&sandbox, 1);
    assert_marked(&fed(&sandbox, &[], 0), "damaged");
    calls(&sandbox, 1);
    assert_marked(&fed(&sandbox, &["--recheck"], 0), "intact");
    alter_receipt(&sandbox, 1);
    assert_eq!(names(&fed(&sandbox, &["--recheck"], 1), ""), ["chain.damaged"]);
}

#[test]
fn a_bucket_is_followed_past_a_damaged_object() {
    let sandbox = Sandbox::new();
    let call_and_ship = || {
        calls(&sandbox, 1);
        ship(&sandbox);
    };
    call_and_ship();
    assert_marked(&fed(&sandbox, BUCKET, 0), "intact");
    assert!(fed(&sandbox, BUCKET, 0).is_empty());
    call_and_ship();
    call_and_ship();
    fs::write(&pieces(&sandbox)[1], "spoilt").unwrap();

    let events = fed(&sandbox, BUCKET, 1);
    assert!(names(&events, "chain.").contains(&"chain.damaged"));
    assert_eq!(sent(&events), recorded(&sandbox)[2..]);
    assert_marked(&events, "damaged");
    assert!(fed(&sandbox, BUCKET, 0).is_empty());
}

#[test]
fn a_bucket_that_loses_what_was_sent_is_reported_once() {
    let sandbox = with_calls(1);
    ship(&sandbox);
    calls(&sandbox, 1);
    ship(&sandbox);
    fed(&sandbox, BUCKET, 0);
    fs::remove_file(&pieces(&sandbox)[1]).unwrap();
    let events = fed(&sandbox, BUCKET, 1);
    assert_eq!((name(&events[0]), &sent(&events)[..]), ("chain.shorter", &recorded(&sandbox)[..1]));
    assert!(fed(&sandbox, BUCKET, 1).is_empty());

    calls(&sandbox, 1);
    ship(&sandbox);
    assert_eq!(sent(&fed(&sandbox, BUCKET, 0)), recorded(&sandbox)[1..]);
}

#[test]
fn a_policy_that_a_bucket_lacks_is_reported_once() {
    let sandbox = Sandbox::new();
    for expected in [&["chain.missing_policy"][..], &[]] {
        calls(&sandbox, 1);
        ship(&sandbox);
        fs::remove_dir_all(sandbox.project.join("bucket/evidence/v1/policies")).unwrap();
        assert_eq!(names(&fed(&sandbox, BUCKET, 1), "chain."), expected);
    }
}

#[test]
fn a_log_of_an_unknown_key_waits_until_it_is_enrolled() {
    let (sandbox, other) = (with_calls(2), with_calls(1));
    ship(&sandbox);
    sandbox.write("project/keys", other.tallygate(&["checkpoint", "--public-key"]).stdout);
    assert_eq!(names(&fed(&sandbox, BUCKET, 1), ""), ["chain.bad_checkpoint"]);
    assert!(fed(&sandbox, BUCKET, 1).is_empty());

    ship(&sandbox);
    let events = fed(&sandbox, BUCKET, 0);
    assert_eq!(sent(&events), recorded(&sandbox));
    assert_marked(&events, "intact");
}

#[test]
fn copies_of_a_log_send_each_receipt_once_beside_another_log() {
    let (sandbox, other) = (with_calls(1), with_calls(2));
    sandbox.tallygate(&["bundle", "-o", "old.tar"]).exits(0);
    calls(&sandbox, 1);
    ship(&sandbox);
    calls(&sandbox, 1);
    let (own, others) = (sandbox.store(), other.store());
    let stores = ["old.tar", "bucket", own.to_str().unwrap(), others.to_str().unwrap()];
    assert_eq!(sent(&fed(&sandbox, &stores, 0)).len(), 5);
    calls(&sandbox, 1);
    assert_eq!(sent(&fed(&sandbox, &stores, 0)), recorded(&sandbox)[3..]);
    calls(&sandbox, 1);
    ship(&sandbox);
    assert_eq!(sent(&fed(&sandbox, &stores, 0)), recorded(&sandbox)[4..]);
}
