//! Keys, and the digests of a fleet in which all is well.

use std::{fs, thread};

use serde_json::json;
use tallygate_tests::Sandbox;

use crate::{Fleet, JSON, day, head_in, head_of};

#[test]
fn the_first_run_of_a_day_signs_the_enrolled_heads_and_later_ones_leave_it() {
    let (fleet, stranger) = (Fleet::new(), Sandbox::new());
    fleet.work_on(&stranger);
    // The stranger is a finding of the tables.
    let outcome = fleet.outcome(1, &[]);
    let digest = fleet.digest(0);
    let expected = json!({
        "signed": true, "day": day(0), "at": digest.at(), "logs": 2, "previous": null,
        "stamped": [], "findings": [], "error": null,
    });
    assert_eq!(outcome, expected);
    assert!(digest.is_signed_by(&fleet.signer().public()));
    for laptop in &fleet.laptops {
        assert_eq!(head_in(&digest, laptop), Some(head_of(laptop)));
    }

    fleet.work_on(&fleet.laptops[0]);
    fleet.publish(&[]).says("Added 1 receipt").says("with 2 logs, was signed before");
    assert_eq!(fleet.digest(0), digest);
}

#[test]
fn a_digest_links_across_idle_days_and_has_busy_and_idle_logs() {
    let fleet = Fleet::new();
    let earlier = fleet.sign_on(3);
    fleet.work_on(&fleet.laptops[0]);
    fleet.publish(&[]).exits(0).says(&format!("It follows that of {}", day(3)));
    assert_eq!(fleet.digest(0).previous(), Some(&earlier.link()));
    for laptop in &fleet.laptops {
        assert_eq!(head_in(&fleet.digest(0), laptop), Some(head_of(laptop)));
    }
}

#[test]
fn a_new_collector_goes_on_from_the_old_ones_digest() {
    let (fleet, successor) = (Fleet::new(), Sandbox::new());
    let (earlier, key) = (fleet.sign_on(1), format!("{}.new", fleet.key));
    fleet.enrol(&fleet.keygen(&key));
    fleet.publish_from(&successor, &key, &[]).exits(0);
    assert_eq!(fleet.digest(0).previous(), Some(&earlier.link()));
    assert_eq!(fleet.outcome(0, &[])["signed"], false);
    assert_eq!(fs::read(fleet.memory()).unwrap(), fs::read(fleet.file(0, "note")).unwrap());
}

#[test]
fn of_collectors_that_race_one_signs_and_none_raises_an_alarm() {
    let fleet = Fleet::new();
    fleet.sign_on(1);
    let rivals = [Sandbox::new(), Sandbox::new()];
    let outcomes = thread::scope(|scope| {
        let machines = [&fleet.office, &fleet.office, &rivals[0], &rivals[1]];
        let runs = machines.map(|it| scope.spawn(|| fleet.publish_from(it, &fleet.key, JSON)));
        runs.map(|run| run.join().unwrap().exits(0).json()["digest"].take())
    });
    assert_eq!(outcomes.iter().filter(|outcome| outcome["signed"] == true).count(), 1);
    assert!(outcomes.iter().all(|outcome| outcome["at"] == json!(fleet.digest(0).at())));
}

#[test]
fn broken_tables_do_not_stop_the_digest() {
    let fleet = Fleet::new();
    fleet.office.write("bucket/tables/v1/_batches/00000000000000000001.json.zst", "junk");
    let result = fleet.publish(JSON).exits(2).says("to publish afresh").json();
    assert_eq!((&result["digest"]["signed"], result.get("rows")), (&json!(true), None));
    assert_eq!(fleet.digest(0).logs().len(), 2);
}

#[test]
fn a_place_that_nobody_ships_to_gets_no_digest() {
    let mut fleet = Fleet::new();
    fleet.url = fleet.office.project.display().to_string();
    fleet.publish(&[]).exits(2).says("nothing has been shipped");
    assert!(!fleet.office.project.join("digests").exists());
}

#[test]
fn only_an_enrolled_collectors_key_signs_digests() {
    let fleet = Fleet::new();
    let (office, other) = (&fleet.office, format!("{}.other", fleet.key));
    let line = fleet.keygen(&other);
    fleet.publish_from(office, &other, &[]).exits(2).says("is not enrolled").says(&line);

    office.tallygate(&["fleet", "keygen", "release.key"]).exits(0);
    let machines = fleet.laptops[0].home.join(".tallygate/keys/signing.key");
    for key in ["release.key", machines.to_str().unwrap()] {
        fleet.publish_from(office, key, &[]).exits(2).says("is not a collector's key");
    }
    let publish = ["report", "publish", &fleet.url];
    office.tallygate(&[&publish[..], &["--sign", &fleet.key]].concat()).exits(2).says("--keys");
    office.tallygate(&[&publish[..], &["--stamp", "x"]].concat()).exits(2).says("--sign");
    fleet.publish(&["--stamp", "tsa.example.com"]).exits(2).says("--stamp needs a URL");
    assert!(!fleet.file(0, "note").exists());
}

#[test]
fn a_collectors_key_signs_no_release() {
    let fleet = Fleet::new();
    fleet.office.write("project/policy.toml", "mode = \"observe\"\n");
    for command in [&["release", "--policy", "policy.toml"][..], &["promote"], &["rollback"]] {
        let args = [&["fleet"], command, &[&fleet.url, "--key", &fleet.key]].concat();
        fleet.office.tallygate(&args).exits(2).says("may not sign releases");
    }
}
