//! `log`, `report` and `replay` read a bundle as they read that month of the bucket.

use serde_json::Value;

use crate::evidence::Evidence;
use crate::fleet::{BUCKET, Fleet, KEYS, MONTH, SMALL, UNPACKED, ZIP};

/// What `command` says of the bucket over the month, and of the bundle, packed and unpacked.
fn answers(fleet: &Fleet, command: &[&str]) -> (Value, [Value; 2]) {
    let args = |store| [command, &[store, "--keys", KEYS, "--format", "json"]].concat();
    let of_bundle = |bundle| fleet.sandbox.tallygate(&args(bundle)).exits(0).json();
    (fleet.over_the_month(&args(BUCKET)).exits(0).json(), [ZIP, UNPACKED].map(of_bundle))
}

#[test]
fn each_reader_counts_in_the_bundle_what_it_counts_in_the_bucket() {
    let fleet = Fleet::small();

    let (report, of_bundles) = answers(&fleet, &["report"]);
    let calls = report["calls"].as_u64().unwrap();
    assert!(calls > u64::from(SMALL) * MONTH.end.cast_unsigned(), "{report:#}");
    for field in ["calls", "sessions", "verdicts", "rules", "people", "machines"] {
        assert!(!report[field].is_null(), "no {field} in {report:#}");
        of_bundles.iter().for_each(|it| assert_eq!(it[field], report[field], "{field}"));
    }

    // `replay` takes no `--until`, so it is held to the report's count.
    for bundle in [ZIP, UNPACKED] {
        let replay = ["replay", bundle, "--keys", KEYS, "--format", "json"];
        assert_eq!(fleet.sandbox.tallygate(&replay).exits(0).json()["identical"], calls);
    }

    let (log, of_bundles) = answers(&fleet, &["log", "--limit", "100000"]);
    let is_call = |receipt: &&Value| receipt["kind"] == "call";
    assert_eq!(log["receipts"].as_array().unwrap().iter().filter(is_call).count() as u64, calls);
    of_bundles.iter().for_each(|it| assert_eq!(it["receipts"], log["receipts"]));
}

#[test]
fn no_reader_passes_a_bundle_that_has_lost_a_day() {
    let fleet = Fleet::small();
    let bundle = Evidence::bundle(&fleet);
    bundle.drop_days(1, &(14..15));
    bundle.make_manifest_match();
    for command in ["log", "report", "replay"] {
        fleet.sandbox.tallygate(&[command, UNPACKED, "--keys", KEYS]).exits(1);
    }
}

#[test]
fn bundles_of_two_periods_are_read_together_and_each_call_counts_once() {
    let fleet = Fleet::small();
    let run = |args: &[&str]| {
        fleet.sandbox.tallygate(&[args, &["--keys", KEYS, "--format", "json"]].concat())
    };
    for (file, days) in [("early.zip", 0..15), ("late.zip", 15..MONTH.end)] {
        let [since, until] = [days.start, days.end].map(|day| fleet.day(day).to_rfc3339());
        run(&["report", "bundle", BUCKET, "--since", &since, "--until", &until, "-o", file])
            .exits(0);
    }
    let calls =
        |bundles: &[&str]| run(&[&["report"], bundles].concat()).exits(0).json()["calls"].clone();
    assert_eq!(calls(&["late.zip", "early.zip"]), calls(&[ZIP]));
    assert_eq!(calls(&["late.zip", ZIP, "early.zip"]), calls(&[ZIP]));
}

#[test]
fn the_page_is_never_written_over_evidence() {
    let fleet = Fleet::small();
    let page_to = |bundle, file: &str| {
        fleet.sandbox.tallygate(&["verify", bundle, "--key", KEYS, "--html", file])
    };
    page_to(ZIP, ZIP).exits(2).says("is no page");
    page_to(ZIP, KEYS).exits(2).says("is no page");
    page_to(UNPACKED, &format!("{UNPACKED}/audit.html")).exits(2).says("lies in the bundle");
    page_to("mistyped.zip", "page.html").exits(2).says("cannot open mistyped.zip");
    for _ in 0..2 {
        page_to(ZIP, "page.html").exits(0).says("the same as");
    }
}
