//! The collector's daily digests and their stamps, through the real programs.

#![allow(clippy::unwrap_used)]

mod history;
mod logs;
mod review;
mod signing;
mod stamps;

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;

use chrono::{NaiveDate, NaiveTime, TimeDelta, Utc};
use serde_json::{Value, json};
use tallygate_receipts::{Digest, Head, SigningKey};
use tallygate_tests::{Ran, Sandbox, files_ending};

/// Two enrolled laptops that have shipped to a folder, and an enrolled collector.
struct Fleet {
    office: Sandbox,
    laptops: [Sandbox; 2],
    url: String,
    keys: String,
    key: String,
}

impl Fleet {
    fn new() -> Self {
        wait_out_midnight();
        let office = Sandbox::new();
        let path = |name| office.home.join(name).display().to_string();
        let (url, keys, key) = (path("bucket"), path("fleet.keys"), path("collector.key"));
        let fleet = Self { office, laptops: [Sandbox::new(), Sandbox::new()], url, keys, key };
        for (number, laptop) in fleet.laptops.iter().enumerate() {
            fleet.work_on(laptop);
            let key = laptop.tallygate(&["checkpoint", "--public-key"]).exits(0).stdout;
            fleet.enrol(&format!("{}, laptop-{number}\n", key.trim()));
        }
        fleet.enrol(&fleet.keygen(&fleet.key));
        fleet
    }

    /// Makes a collector's key, and gives its line for the key file.
    fn keygen(&self, file: &str) -> String {
        self.office.tallygate(&["fleet", "keygen", file, "--collector"]).exits(0).stdout
    }

    fn enrol(&self, line: &str) {
        fs::write(&self.keys, fs::read_to_string(&self.keys).unwrap_or_default() + line).unwrap();
    }

    /// Records a call, and ships it.
    fn work_on(&self, laptop: &Sandbox) {
        laptop.call("Read", json!({ "file_path": "README.md" })).host("runs");
        laptop.tallygate(&["report", "ship", &self.url, "--bodies"]).exits(0);
    }

    fn publish(&self, more: &[&str]) -> Ran {
        self.publish_from(&self.office, &self.key, more)
    }

    fn publish_from(&self, machine: &Sandbox, key: &str, more: &[&str]) -> Ran {
        let publish = ["report", "publish", &self.url, "--keys", &self.keys, "--sign", key];
        machine.tallygate(&[&publish, more].concat())
    }

    /// The field `digest` of a run that ends with this code.
    #[track_caller]
    fn outcome(&self, code: i32, more: &[&str]) -> Value {
        self.publish(&[more, JSON].concat()).exits(code).json()["digest"].take()
    }

    /// Has the collector sign, and then makes it look as if it had done so some days ago.
    fn sign_on(&self, days_ago: i64) -> Digest {
        self.publish(&[]).exits(0);
        let fresh = self.digest(0);
        fs::remove_file(self.file(0, "note")).unwrap();
        let at = fresh.at() - TimeDelta::days(days_ago);
        let dated =
            Digest::sign(at, fresh.previous().cloned(), fresh.logs().into(), &self.signer());
        self.put(&dated);
        fs::write(self.memory(), dated.to_string()).unwrap();
        dated
    }

    fn signer(&self) -> SigningKey {
        SigningKey::read(Path::new(&self.key)).unwrap()
    }

    fn put(&self, digest: &Digest) {
        let file = self.file((day(0) - digest.day()).num_days(), "note");
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, digest.to_string()).unwrap();
    }

    fn digest(&self, days_ago: i64) -> Digest {
        fs::read_to_string(self.file(days_ago, "note")).unwrap().parse().unwrap()
    }

    fn file(&self, days_ago: i64, extension: &str) -> PathBuf {
        Path::new(&self.url).join(format!("digests/v1/{}.{extension}", day(days_ago)))
    }

    fn memory(&self) -> PathBuf {
        files_ending(&self.office.home.join(".tallygate/digests"), ".note").remove(0)
    }
}

const JSON: &[&str] = &["--format", "json"];

fn day(days_ago: i64) -> NaiveDate {
    Utc::now().date_naive() - TimeDelta::days(days_ago)
}

/// Each test has to stay within one day.
fn wait_out_midnight() {
    let left = day(-1).and_time(NaiveTime::MIN).and_utc() - Utc::now();
    if left < TimeDelta::minutes(2) {
        thread::sleep(left.to_std().unwrap_or_default());
    }
}

/// The head of a laptop's own log.
fn head_of(laptop: &Sandbox) -> Head {
    let last = laptop.receipts("call").pop().unwrap();
    let text = |field: &str| last[field].as_str().unwrap().to_owned();
    Head { log: text("log"), count: last["seq"].as_u64().unwrap() + 1, hash: text("hash") }
}

fn head_in(digest: &Digest, laptop: &Sandbox) -> Option<Head> {
    let log = head_of(laptop).log;
    digest.logs().iter().map(|it| it.head.clone()).find(|head| head.log == log)
}

/// Asserts that there is one finding for each of `expected`, whose detail holds that text.
#[track_caller]
fn assert_findings(outcome: &Value, expected: &[&str]) {
    let findings = outcome["findings"].as_array().unwrap();
    assert_eq!(findings.len(), expected.len(), "{outcome:#}");
    for (finding, text) in findings.iter().zip(expected) {
        assert!(finding["detail"].as_str().unwrap().contains(text), "no {text:?} in {finding}");
    }
}
