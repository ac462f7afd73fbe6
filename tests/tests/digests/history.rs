//! Digests that were lost, changed, forged or misdated.

use std::fs::{self, File};

use chrono::{TimeDelta, Utc};
use tallygate_receipts::{Digest, Role, SigningKey};
use tallygate_tests::Sandbox;

use crate::{Fleet, JSON, assert_findings, day};

/// A digest with no link and no logs.
fn blank(days_ago: i64, key: &SigningKey) -> Digest {
    Digest::sign(Utc::now() - TimeDelta::days(days_ago), None, Vec::new(), key)
}

fn forger(fleet: &Fleet) -> SigningKey {
    SigningKey::make(Role::Collector, &fleet.office.home.join("forger.key")).unwrap()
}

#[test]
fn a_lost_or_changed_digest_is_a_finding_and_the_next_still_names_it() {
    for what in ["lost", "changed"] {
        let fleet = Fleet::new();
        fleet.sign_on(2);
        let true_one = fleet.sign_on(1);
        fs::remove_file(fleet.file(1, "note")).unwrap();
        if what == "changed" {
            fleet.put(&blank(1, &fleet.signer()));
        }
        let detail = format!("has {what} the digest of {}", day(1));
        assert_findings(&fleet.outcome(1, &[]), &[&detail]);
        assert_eq!(fleet.digest(0).previous(), Some(&true_one.link()));
    }
}

#[test]
fn deleting_todays_digest_does_not_get_a_second_one_signed() {
    let fleet = Fleet::new();
    fleet.publish(&[]).exits(0);
    fs::remove_file(fleet.file(0, "note")).unwrap();
    for _ in 0..2 {
        fleet.publish(&[]).exits(1).says(&format!("has lost the digest of {}", day(0)));
    }
    assert!(!fleet.file(0, "note").exists());
}

#[test]
fn a_later_digest_that_passes_over_a_lost_one_does_not_hide_the_hole() {
    let fleet = Fleet::new();
    let (first, lost) = (fleet.sign_on(3), fleet.sign_on(2));
    fs::remove_file(fleet.file(2, "note")).unwrap();
    let at = lost.at() + TimeDelta::days(1);
    fleet.put(&Digest::sign(at, Some(first.link()), lost.logs().into(), &fleet.signer()));
    assert_findings(&fleet.outcome(1, &[]), &["has lost"]);
    assert_eq!(fleet.digest(0).previous(), Some(&lost.link()));
}

#[test]
fn a_later_digest_that_names_no_earlier_one_is_a_finding() {
    let fleet = Fleet::new();
    fleet.sign_on(2);
    fleet.put(&blank(1, &fleet.signer()));
    assert_findings(&fleet.outcome(1, &[]), &["does not name the digest of"]);
}

#[test]
fn false_digests_are_named_and_passed_over_even_with_no_memory() {
    let fleet = Fleet::new();
    let true_one = fleet.sign_on(4);
    fleet.put(&blank(-30, &fleet.signer()));
    fleet.put(&blank(-1, &forger(&fleet)));
    fleet.put(&blank(1, &forger(&fleet)));
    fs::copy(fleet.file(4, "note"), fleet.file(2, "note")).unwrap();
    fs::write(fleet.file(3, "note"), "\u{1b}[2J").unwrap();
    let ran = fleet.publish_from(&Sandbox::new(), &fleet.key, JSON).exits(1);
    let unsigned = "signed by no enrolled collector";
    let flaws = ["written before", unsigned, unsigned, "on another day", "not a Tallygate digest"];
    assert_findings(&ran.json()["digest"], &flaws);
    assert_eq!(fleet.digest(0).previous(), Some(&true_one.link()));
}

#[test]
fn a_forgery_in_todays_place_is_a_finding_until_it_is_moved_away() {
    let fleet = Fleet::new();
    fleet.put(&blank(0, &forger(&fleet)));
    let outcome = fleet.outcome(1, &[]);
    assert_findings(&outcome, &["That day has no digest"]);
    assert_eq!(outcome["signed"], false);
    fs::remove_file(fleet.file(0, "note")).unwrap();
    assert_eq!(fleet.outcome(0, &[])["signed"], true);
}

#[test]
fn a_clock_that_went_backwards_is_an_error_and_the_tables_go_on() {
    let fleet = Fleet::new();
    let later = fleet.sign_on(-2);
    fleet.work_on(&fleet.laptops[0]);
    fleet.publish(&[]).exits(2).says("clock is behind").says("Added 1 receipt");

    // Without a memory, the bucket's own clock tells.
    let note = File::options().write(true).open(fleet.file(-2, "note")).unwrap();
    note.set_modified(later.at().into()).unwrap();
    fleet.publish_from(&Sandbox::new(), &fleet.key, &[]).exits(2).says("clock is behind");
    assert!(!fleet.file(0, "note").exists());
}

#[test]
fn a_damaged_memory_is_told_of_and_does_not_stop_the_digests() {
    let fleet = Fleet::new();
    let earlier = fleet.sign_on(1);
    fs::write(fleet.memory(), "").unwrap();
    assert_findings(&fleet.outcome(1, &[]), &["is damaged"]);
    assert_eq!(fleet.digest(0).previous(), Some(&earlier.link()));
    fleet.publish(&[]).exits(0);
}
