//! Searching other people's stores, and reading a bucket only from a time on.

use std::fs;
use std::path::PathBuf;

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};
use tallygate_core::{Call, Event, Outcome};
use tallygate_datasets::{Generated, Generator};
use tallygate_engine::{Gate, Home, Policy};
use tallygate_tests::{Ran, Sandbox, binary};

use super::{found, log};

const BUCKET: [&str; 3] = ["bucket", "--keys", "keys"];

/// Three machines with ten days of calls, enrolled under other names than their bodies give.
pub(super) fn fleet() -> (Sandbox, Vec<Generated>) {
    let sandbox = Sandbox::new();
    let generator = Generator::new(200).seed(5).period(10, Utc::now());
    let machines = generator.write_fleet(&sandbox.home.join("machines"), 3).unwrap();
    let line = |(n, it): (usize, &Generated)| format!("{}, mac-{n}, person-{n}\n", it.key);
    sandbox.write("project/keys", String::from_iter(machines.iter().enumerate().map(line)));
    (sandbox, machines)
}

pub(super) fn ship(sandbox: &Sandbox, machines: &[Generated], more: &[&str]) {
    let stores = Vec::from_iter(machines.iter().map(|machine| machine.store.to_str().unwrap()));
    sandbox.tallygate(&[&["report", "ship", "bucket"], &stores[..], more].concat()).exits(0);
}

pub(super) fn in_bucket<'a>(args: &[&'a str]) -> Vec<&'a str> {
    [&BUCKET[..], args].concat()
}

pub(super) fn hashes(receipts: Vec<Value>) -> Vec<Value> {
    receipts.into_iter().map(|receipt| receipt["hash"].clone()).collect()
}

#[test]
fn a_bucket_its_machines_and_a_bundle_give_the_same_calls() {
    let (sandbox, machines) = fleet();
    ship(&sandbox, &machines, &["--bodies"]);
    let stores = Vec::from_iter(machines.iter().map(|machine| machine.store.to_str().unwrap()));
    let git = ["--program", "git", "--since", "3d"];
    let all = found(&sandbox, &in_bucket(&git));
    assert!(all.len() > 10 && all.is_sorted_by_key(|receipt| receipt["at"].as_str().unwrap()));
    assert_eq!(hashes(found(&sandbox, &[&stores[..], &stores[..1], &git].concat())), hashes(all));

    let home = machines[1].home.to_str().unwrap();
    sandbox.tallygate(&["--home", home, "bundle", "-o", "one.tar"]).exits(0);
    let of_one = hashes(found(&sandbox, &[&["one.tar"], &git[..]].concat()));
    for who in [["--person", "person-1"], ["--machine", "mac-1"]] {
        assert_eq!(hashes(found(&sandbox, &in_bucket(&[&git[..], &who].concat()))), of_one);
    }
    assert_eq!(hashes(found(&sandbox, &[&["--home", home], &git[..]].concat())), of_one);
}

#[test]
fn why_takes_the_number_that_log_shows_and_refuses_one_that_several_logs_have() {
    let (sandbox, machines) = fleet();
    ship(&sandbox, &machines, &["--bodies"]);
    let stops = in_bucket(&["--stops", "--person", "person-2"]);
    let listing = sandbox.tallygate(&[&["log"], &stops[..]].concat()).says("person-2@mac-2").stdout;
    let number = listing.lines().last().unwrap().split(' ').next().unwrap();
    let last = found(&sandbox, &stops).pop().unwrap();

    let why = |args: &[&str]| sandbox.tallygate(&[&["why", "--format", "json"], args].concat());
    for args in [
        &[number, "bucket", "--keys", "keys"][..],
        &in_bucket(&[last["hash"].as_str().unwrap()]),
        &in_bucket(&["--person", "person-2"]),
    ] {
        assert_eq!(why(args).exits(0).json()["receipt"], last, "{args:?}");
    }
    why(&["bucket", "7"]).exits(2).says("several logs");
    why(&["7", "./nowhere"]).exits(2).says("nowhere");
}

#[test]
fn without_bodies_enrolled_names_and_rules_still_answer() {
    let (sandbox, machines) = fleet();
    ship(&sandbox, &machines, &[]);
    assert_eq!(found(&sandbox, &in_bucket(&["--person", "person-0"])).len(), 200);
    assert_eq!(log(&sandbox, &in_bucket(&["--program", "git"]), 0)["unsearched"], 600);
    assert_eq!(log(&sandbox, &["bucket", "--person", "dev-000"], 0)["unsearched"], 600);
    assert_eq!(log(&sandbox, &in_bucket(&["--session", "some-id"]), 0)["unsearched"], 600);
    sandbox.tallygate(&["log", "bucket"]).says("Signatures were not checked");
    let stop = found(&sandbox, &in_bucket(&["--rule", "guard.*"])).pop().unwrap();
    let story = in_bucket(&["--session", stop["session"].as_str().unwrap()]);
    sandbox.tallygate(&[&["log"], &story[..]].concat()).exits(0).says("only observed; ran");
}

#[test]
fn only_a_bucket_needs_the_other_program() {
    let (sandbox, machines) = fleet();
    ship(&sandbox, &machines, &[]);
    let alone = sandbox.home.join("tallygate");
    // A copy by another process, since a file that this one has open for writing cannot be run.
    Ran::of(sandbox.program("cp".as_ref()).arg(binary("tallygate")).arg(&alone), b"").exits(0);
    let log =
        |store: &str| Ran::of(sandbox.program(&alone).env("PATH", "").args(["log", store]), b"");
    log(machines[0].store.to_str().unwrap()).exits(0).says("dev-000@laptop-000");
    log("bucket").exits(2).says("tallygate-report is not installed");
}

/// The report since a time, and the same from a reading of every receipt. Also how many were skipped.
#[track_caller]
fn report_in_part_and_whole(sandbox: &Sandbox, code: i32) -> (Value, u64) {
    let since = (Utc::now() - TimeDelta::days(1)).to_rfc3339();
    let report = |more: &[&str]| {
        let args = [&["report", "--format", "json", "--since", &since], &BUCKET[..], more].concat();
        let mut report = sandbox.tallygate(&args).exits(code).json();
        let fields = report.as_object_mut().unwrap();
        let (chains, _) = (fields.remove("chains").unwrap(), fields.remove("receipts"));
        let skipped = chains.as_array().unwrap().iter().map(|it| it["skipped"].as_u64().unwrap());
        (report, skipped.sum::<u64>())
    };
    // An export takes every receipt, whatever the filters say.
    let ((part, skipped), whole) = (report(&[]), report(&["--parquet", "out"]));
    assert_eq!((&part, 0), (&whole.0, whole.1));
    (part, skipped)
}

fn pieces_of(sandbox: &Sandbox, machine: &Generated) -> Vec<PathBuf> {
    let log = log(sandbox, &[machine.store.to_str().unwrap()], 0)["chains"][0]["log"].clone();
    let folder = sandbox.project.join(format!("bucket/evidence/v1/log={}", log.as_str().unwrap()));
    let mut pieces = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    pieces.retain(|path| path.is_file());
    pieces.sort();
    pieces
}

#[test]
fn a_report_since_a_time_skips_old_pieces_and_still_finds_them_replaced_or_gone() {
    let (sandbox, machines) = fleet();
    ship(&sandbox, &machines, &["--bodies"]);
    let (report, skipped) = report_in_part_and_whole(&sandbox, 0);
    let all: u64 = machines.iter().map(|machine| machine.receipts).sum();
    assert!(report["calls"].as_u64().unwrap() > 40 && skipped > all / 2, "{skipped} of {all}");
    sandbox.tallygate(&[&["report", "--since", "1d"], &BUCKET[..]].concat()).says("earlier");

    fs::write(&pieces_of(&sandbox, &machines[0])[3], "replaced").unwrap();
    fs::remove_file(&pieces_of(&sandbox, &machines[2])[3]).unwrap();
    assert_eq!(
        report_in_part_and_whole(&sandbox, 1).0["fleet"]["damaged"],
        json!(["mac-0", "mac-2"])
    );
}

#[test]
fn an_index_that_calls_recent_pieces_old_hides_nothing_and_is_a_finding() {
    let (sandbox, machines) = fleet();
    ship(&sandbox, &machines, &[]);
    let since = (Utc::now() - TimeDelta::days(5)).to_rfc3339();
    let recent = in_bucket(&["--since", &since, "--person", "*"]);
    let honest = log(&sandbox, &recent, 0)["matched"].clone();
    let index = pieces_of(&sandbox, &machines[0])[0].with_file_name("index");
    for entry in Vec::from_iter(fs::read_dir(&index).unwrap().map(Result::unwrap)) {
        let mut name = entry.file_name().into_string().unwrap();
        name.replace_range(42..46, "2001");
        fs::rename(entry.path(), index.join(name)).unwrap();
    }
    assert_eq!(log(&sandbox, &recent, 1)["matched"], honest);
}

#[test]
fn of_two_copies_the_one_with_bodies_is_read_in_either_order() {
    let (sandbox, machines) = fleet();
    ship(&sandbox, &machines[..1], &[]);
    let (home, store) = (machines[0].home.to_str().unwrap(), machines[0].store.to_str().unwrap());
    sandbox.tallygate(&["--home", home, "bundle", "--no-bodies", "-o", "bare.tar"]).exits(0);
    sandbox.tallygate(&["--home", home, "bundle", "--since", "3d", "-o", "recent.tar"]).exits(0);
    let git = |stores: &[&str]| hashes(found(&sandbox, &[stores, &["--program", "git"]].concat()));
    for stores in [["bare.tar", store], [store, "bare.tar"], ["bucket", store]] {
        assert_eq!(git(&stores), git(&[store]), "{stores:?}");
    }
    assert_eq!(git(&["bare.tar", "recent.tar"]), git(&["recent.tar"]));
    assert!(!git(&["recent.tar"]).is_empty());
}

#[test]
fn a_report_since_a_time_knows_what_came_before_it() {
    let sandbox = Sandbox::new();
    let (home, now) = (sandbox.home.join(".tallygate"), Utc::now());
    let day = |days| now + TimeDelta::days(days);
    sandbox.tallygate(&["init"]).exits(0);
    sandbox.tallygate(&["uninstall"]).exits(0);
    let work = |days, end| Generator::new(60).period(days, end).write(&home).unwrap();
    let gate = |at| {
        Gate::open(Home::at(&home, &sandbox.home))
            .with_policy(Policy::load(&[]).unwrap())
            .with_clock(move || at)
    };
    let mut call = Call::new("Read", json!({ "file_path": "/a" }), "slow", "/", day(4));
    work(3, day(4));
    gate(call.at).check(&call);
    work(3, day(8));
    let machine = work(3, day(12));
    ship(&sandbox, std::slice::from_ref(&machine), &[]);
    sandbox.write("project/keys", format!("{}, mac", machine.key));
    let report = |days: i64| {
        let since = day(days).to_rfc3339();
        let args = [&["report", "--format", "json", "--since", &since], &BUCKET[..]].concat();
        sandbox.tallygate(&args).exits(1).json()
    };
    let recent = report(11);
    assert!(recent["chains"][0]["skipped"].as_u64().unwrap() > 150);
    assert_eq!(recent["fleet"]["unwired"], json!(["mac"]));

    call.at = day(12);
    gate(call.at).try_note(&Event::Outcome(Outcome::new(call, true, Value::Null))).unwrap();
    ship(&sandbox, &[machine], &[]);
    assert_eq!(report(11)["undecided"]["count"], 0);
}
