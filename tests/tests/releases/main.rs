//! A fleet's signed releases, on a folder.
#![allow(clippy::unwrap_used)]

mod interruptions;
mod refusals;
mod signing;
mod taking;

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use serde_json::Value;
use tallygate_tests::{Ran, Sandbox};

/// Without packs, the policies have few examples to run.
const OBSERVING: &str = "mode = \"observe\"\npacks = []\n";
const ENFORCING: &str = r#"mode = "enforce"
packs = []

[[contract]]
id = "team"
families = ["command"]

[[contract.constraint]]
id = "deploy"
for_each = "run in tool.runs"
forbids = 'run.program == "deploy"'
reason = "Only the pipeline deploys"
"#;
const POLICY: &str = "etc/tallygate/policy.toml";
const CURRENT: &str = "bucket/releases/v1/current.note";

/// One machine, whose home also holds the bucket and the signer's key.
struct Fleet(Sandbox);

impl Deref for Fleet {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Fleet {
    fn new() -> Self {
        let fleet = Self(Sandbox::new());
        fleet.write("fleet.pub", fleet.keygen("fleet.key"));
        fleet
    }

    /// A fleet whose machine has taken `policy` as serial 1.
    fn running(policy: &str) -> Self {
        let fleet = Self::new();
        fleet.release(policy, &[]).exits(0);
        fleet.sync(&[]).exits(0);
        fleet
    }

    fn keygen(&self, name: &str) -> String {
        self.tallygate(&["fleet", "keygen", &format!("../{name}")]).exits(0).stdout
    }

    fn signed_with(&self, key: &str, command: &str, args: &[&str]) -> Ran {
        let key = format!("../{key}");
        self.tallygate(&[&["fleet", command, "../bucket", "--key", &key], args].concat())
    }

    fn signed(&self, command: &str, args: &[&str]) -> Ran {
        self.signed_with("fleet.key", command, &[args, &["--format", "json"]].concat())
    }

    fn release_with(&self, key: &str, policy: &str, args: &[&str]) -> Ran {
        self.write("next.toml", policy);
        self.signed_with(key, "release", &[&["--policy", "../next.toml"], args].concat())
    }

    fn release(&self, policy: &str, args: &[&str]) -> Ran {
        self.release_with("fleet.key", policy, &[args, &["--format", "json"]].concat())
    }

    fn sync(&self, args: &[&str]) -> Ran {
        let usual = ["fleet", "sync", "../bucket", "--trust", "../fleet.pub", "--format", "json"];
        self.tallygate(&[&usual, args].concat())
    }

    fn releases(&self) -> Ran {
        self.tallygate(&["fleet", "releases", "../bucket", "--trust", "../fleet.pub"])
    }

    /// The object that holds this policy's text.
    fn object_of(&self, policy: &str) -> PathBuf {
        let hash = blake3::hash(policy.as_bytes());
        self.home.join(format!("bucket/releases/v1/policies/{hash}.toml"))
    }

    fn status(&self) -> Value {
        self.tallygate(&["status", "--format", "json"]).exits(0).json()
    }

    /// Ships the machine's chain without its bodies, and reports on the bucket.
    fn report(&self, args: &[&str]) -> Ran {
        self.tallygate(&["report", "ship", "../bucket"]).exits(0);
        self.tallygate(&[&["report", "../bucket"], args].concat())
    }

    fn files_beside_the_policy(&self) -> Vec<String> {
        let entries = fs::read_dir(self.home.join("etc/tallygate")).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

/// `policy` under another hash.
fn edition(policy: &str, number: u32) -> String {
    format!("# Edition {number}\n{policy}")
}
