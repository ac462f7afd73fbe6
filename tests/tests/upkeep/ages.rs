//! A receipt that is dated ahead holds nothing back.

use std::time::{Duration, Instant};

use chrono::{TimeDelta, Utc};
use tallygate_receipts::{Draft, Kind, Log};
use tallygate_tests::Sandbox;

use crate::json_of;

const TEN_YEARS_AHEAD: i64 = -3650;

/// One receipt for each of `days_ago`, whose body says `text N;`.
fn with_receipts(days_ago: &[i64]) -> Sandbox {
    let sandbox = Sandbox::with_policy("[receipts]\nkeep_receipts_days = 30\n");
    let log = Log::at(sandbox.store()).signed_by(sandbox.home.join(".tallygate/keys/signing.key"));
    for days in days_ago {
        let mut writer = log.lock(Instant::now() + Duration::from_secs(30)).unwrap();
        let draft = Draft::new(Kind::Config, Utc::now() - TimeDelta::days(*days));
        writer.append(&draft, Some(format!(r#"{{"detail":"text {days};"}}"#).as_bytes())).unwrap();
        writer.unlock().sync().unwrap();
    }
    sandbox
}

#[test]
fn a_receipt_from_the_future_is_as_old_as_the_next_credible_one() {
    let cases: [(&[i64], &[i64]); 3] = [
        (&[100, TEN_YEARS_AHEAD, 90, 80, 5], &[5]),
        (&[TEN_YEARS_AHEAD, TEN_YEARS_AHEAD - 1, 90, 80, 5], &[5]),
        (&[100, TEN_YEARS_AHEAD, 5], &[TEN_YEARS_AHEAD, 5]),
    ];
    for removal in [&["prune"][..], &["erase", "--older-than", "30d"]] {
        for (written, staying) in cases {
            let sandbox = with_receipts(written);
            json_of(&sandbox, removal);
            let stays = |days: &i64| !sandbox.files_holding(&format!("text {days};")).is_empty();
            let left: Vec<i64> = written.iter().copied().filter(stays).collect();
            assert_eq!(left, staying, "{removal:?}");
            sandbox.tallygate(&["verify"]).exits(0);
        }
    }
}

#[test]
fn a_clock_that_runs_a_little_fast_is_believed() {
    let sandbox = with_receipts(&[-1, 9000, 0]);
    json_of(&sandbox, &["prune"]);
    assert_eq!(sandbox.files_holding("text -1;").len(), 1);
}

#[test]
fn the_last_receipt_is_new_whatever_future_it_claims() {
    let sandbox = with_receipts(&[100, TEN_YEARS_AHEAD]);
    assert_eq!(json_of(&sandbox, &["prune"])["pruned"], 2);
    assert_eq!(sandbox.files_holding("text -3650;").len(), 1);
}
