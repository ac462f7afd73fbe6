//! The reader may not read a case differently while its version stays the same, since replay would
//! then call an honest receipt different. The cases are read and never run.

#![allow(clippy::unwrap_used, reason = "a test's helpers may fail as the test does")]

use std::collections::BTreeMap;
use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};
use tallygate_core::disk::Workspace;
use tallygate_core::{Call, Layer, RecordedFacts, Time};
use tallygate_policy::{Policy, Source};
use tallygate_shell::{VERSION, effects_of};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../datasets/cases");
/// A line with the reader's version, and then the digests of each case and of its effects.
const PINNED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/reader-effects.txt");

/// For each family that has effects, a policy that routes every tool to it.
static FAMILIES: LazyLock<[Policy; 4]> = LazyLock::new(|| {
    ["command", "file_read", "file_write", "search"].map(|family| {
        let text = format!("route = [{{ tool = '*', family = '{family}' }}]");
        Policy::load(&[Source::new(Layer::User, "policy.toml", text)]).unwrap()
    })
});

fn digest(value: &Value) -> String {
    blake3::hash(value.to_string().as_bytes()).to_hex()[..10].to_owned()
}

fn cases() -> Vec<Value> {
    let files = fs::read_dir(CASES).unwrap().map(|entry| entry.unwrap().path());
    let mut cases = Vec::new();
    for file in files.filter(|file| file.extension().is_some_and(|ending| ending == "toml")) {
        let kinds: BTreeMap<String, BTreeMap<String, Value>> =
            toml::from_str(&fs::read_to_string(file).unwrap()).unwrap();
        let lists = kinds.values().flat_map(BTreeMap::values).filter_map(Value::as_array);
        cases.extend(lists.flatten().cloned());
    }
    cases
}

/// The effects of a case in every family that has any, on a disk of which nothing else is known.
fn effects(case: &Value) -> Value {
    let (tool, input) = match case["tool"].as_str() {
        Some(tool) => (tool, case["input"].clone()),
        None => ("Bash", json!({ "command": case })),
    };
    let call = Call::new(tool, input, "session", "/home/dev/project", Time::default());
    let workspace = Workspace { home: "/home/dev".into(), ..Workspace::default() };
    let mut facts = RecordedFacts::default().with::<Workspace>("", workspace);
    json!(FAMILIES.each_ref().map(|policy| effects_of(&policy.forms(&call)[1], &[], &mut facts)))
}

#[test]
fn the_effects_of_the_cases_change_only_with_the_readers_version() {
    let read: BTreeMap<String, (String, Value)> =
        cases().into_iter().map(|case| (digest(&case), (digest(&effects(&case)), case))).collect();
    let heading = format!("reader {VERSION}\n");
    let stored = fs::read_to_string(PINNED).unwrap_or_default();

    let pinned = stored.strip_prefix(&heading).unwrap_or_default().lines();
    let changed: Vec<&Value> = pinned
        .filter_map(|line| {
            let (case, before) = line.split_once(' ')?;
            read.get(case).filter(|(now, _)| now != before).map(|(_, case)| case)
        })
        .collect();
    assert!(
        changed.is_empty(),
        "raise tallygate_shell::VERSION; these read otherwise: {changed:#?}"
    );

    let lines = read.iter().map(|(case, (effects, _))| format!("{case} {effects}\n"));
    let current = heading + &lines.collect::<String>();
    if std::env::var_os("UPDATE_FIXTURES").is_some() {
        fs::write(PINNED, current).unwrap();
    } else {
        assert!(stored == current, "pin the new cases: run this test with UPDATE_FIXTURES=1");
    }
}
