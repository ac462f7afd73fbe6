//! Shipping to a folder, and the report on what is there.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tallygate_receipts::Log;
use tempfile::TempDir;

use crate::counting::two_days;
use crate::store::{Store, files_under, find, run_in};

/// A bucket, and the keys that are enrolled for it.
pub(crate) struct Fleet {
    folder: TempDir,
    pub(crate) url: String,
}

impl Fleet {
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { url: folder.path().join("bucket").display().to_string(), folder }
    }

    pub(crate) fn enrol(&self, store: &Store, names: &str) {
        let file = self.folder.path().join("keys");
        let before = fs::read_to_string(&file).unwrap_or_else(|_| "\u{feff}# key\r\n\r\n".into());
        fs::write(file, format!("{before}{} {names}\r\n", store.public_key())).unwrap();
    }

    #[track_caller]
    pub(crate) fn ship(&self, store: &Store) -> Value {
        store.json(&["ship", &self.url])
    }

    /// The exit code and the JSON of a collector's command.
    #[track_caller]
    pub(crate) fn run(&self, before: &[&str], after: &[&str]) -> (i32, Value) {
        let output =
            run_in(self.folder.path(), &[before, &[&self.url, "--format", "json"], after].concat());
        let json = serde_json::from_slice(&output.stdout);
        (output.status.code().unwrap(), json.map_err(|_| format!("{output:?}")).unwrap())
    }

    #[track_caller]
    fn report(&self, code: i32, args: &[&str]) -> Value {
        let (actual, report) = self.run(&[], args);
        assert_eq!(actual, code, "{:#}", report["chains"]);
        report
    }

    pub(crate) fn objects(&self, suffix: &str) -> Vec<PathBuf> {
        let mut files = files_under(Path::new(&self.url));
        files.retain(|file| file.to_string_lossy().ends_with(suffix));
        files
    }

    /// Changes the text in the first piece of the chain, in the bucket.
    pub(crate) fn tamper(&self, from: &str, to: &str) {
        let piece = &self.objects(".receipts.jsonl.zst")[0];
        fs::write(
            piece,
            zstd::encode_all(unpacked(piece).replacen(from, to, 1).as_bytes(), 1).unwrap(),
        )
        .unwrap();
    }
}

fn unpacked(file: &Path) -> String {
    let bytes = fs::read(file).unwrap();
    String::from_utf8_lossy(&zstd::decode_all(&bytes[..]).unwrap_or(bytes)).into_owned()
}

fn holds(folder: impl AsRef<Path>, text: &str) -> bool {
    files_under(folder.as_ref()).iter().any(|file| unpacked(file).contains(text))
}

fn live_segment(store: &Store) -> PathBuf {
    store.log.chain_file(*store.log.segments().unwrap().last().unwrap())
}

fn cut_last_line(store: &Store) {
    let text = fs::read_to_string(live_segment(store)).unwrap();
    fs::write(live_segment(store), &text[..=text.trim_end().rfind('\n').unwrap()]).unwrap();
}

#[test]
fn shipping_is_incremental_and_the_bucket_gives_the_stores_own_counts() {
    let (fleet, mut store) = (Fleet::new(), two_days());
    assert_eq!(fleet.ship(&store)["receipts"], 12);
    assert_eq!(fleet.ship(&store)["objects"], 0);
    store.block("wipe d", "team.wipe");
    assert_eq!(fleet.ship(&store)["receipts"], 1);

    let (local, shipped) = (store.json(&[]), fleet.report(0, &[]));
    for field in ["calls", "verdicts", "receipts", "days", "first_stops"] {
        assert_eq!(shipped[field], local[field], "{field}");
    }
    let both = store.json(&[&format!("file://{}", fleet.url), ".tallygate/receipts"]);
    assert_eq!([&both["calls"], &both["receipts"]], [&local["calls"], &local["receipts"]]);
    assert!(!holds(&fleet.url, "wipe b") && !holds(&fleet.url, "/srv/shop"));
}

#[test]
fn a_shipment_inside_a_store_does_not_hide_the_store() {
    let store = two_days();
    fs::create_dir_all(store.log.dir().join("evidence/v1")).unwrap();
    let output = store.run(&[".tallygate/receipts"]);
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("also a shipment"));
}

#[test]
fn a_run_that_stopped_after_any_object_is_finished_by_the_next() {
    let (fleet, store) = (Fleet::new(), two_days());
    store.json(&["ship", &fleet.url, "--bodies"]);
    let all = fleet.objects("");
    for lost in &all {
        fs::remove_file(lost).unwrap();
        assert_eq!(store.json(&["ship", &fleet.url, "--bodies"])["objects"], 1, "{lost:?}");
        assert_eq!(fleet.objects(""), all);
    }
    assert_eq!(fleet.report(0, &[])["calls"], 10);
}

#[test]
fn pieces_that_overlap_count_once() {
    let (fleet, other, mut store) = (Fleet::new(), Fleet::new(), two_days());
    store.json(&["ship", &fleet.url, "--bodies"]);
    store.allow("ls");
    store.json(&["ship", &other.url, "--bodies"]);
    for object in other.objects("") {
        fs::copy(&object, Path::new(&fleet.url).join(object.strip_prefix(&other.url).unwrap()))
            .unwrap();
    }
    let report = fleet.report(0, &[]);
    assert_eq!([&report["calls"], &report["calls_without_body"]], [11, 0]);
}

#[test]
fn a_torn_write_is_no_finding_before_or_after_its_recovery() {
    let (fleet, mut store) = (Fleet::new(), two_days());
    fleet.ship(&store);
    let text = fs::read_to_string(live_segment(&store)).unwrap();
    fs::write(live_segment(&store), text + r#"{"hash":"12"#).unwrap();
    fleet.ship(&store);
    fleet.report(0, &[]);
    assert_eq!(fleet.run(&["publish"], &[]).0, 0);

    store.allow("ls");
    fleet.ship(&store);
    assert_eq!(fleet.report(0, &[])["calls"], 11);
    assert_eq!(fleet.run(&["publish"], &[]).0, 0);
}

#[test]
fn each_kind_of_trouble_is_named() {
    let fleet = Fleet::new();
    let names = ["fine", "edited", "cut", "cloned", "quiet", "wiped", "absent"];
    let stores = names.map(|_| two_days());
    stores.iter().zip(names).for_each(|(store, name)| fleet.enrol(store, name));
    let [fine, edited, cut, mut cloned, quiet, mut wiped, _absent] = stores;
    [&fine, &cut, &wiped, &two_days()].into_iter().for_each(|store| _ = fleet.ship(store));

    edited.tamper("receipts", "ESCALATE", "ALLOW");
    fleet.ship(&edited);

    cut_last_line(&cut);
    fs::remove_dir_all(cut.log.dir().join("checkpoints")).unwrap();
    assert_eq!(cut.run(&["ship", &fleet.url]).status.code(), Some(1));

    cloned.copy_to("clone");
    cloned.allow("one way");
    fleet.ship(&cloned);
    cloned.log = Log::at(cloned.path("clone"));
    cloned.allow("another way");
    assert_eq!(cloned.run(&["ship", &fleet.url, "clone"]).status.code(), Some(1));

    quiet.signing().checkpoint(quiet.now).unwrap();
    quiet.copy_to("last-seen");
    quiet.json(&["ship", &fleet.url, "last-seen"]);

    fs::remove_dir_all(wiped.log.dir()).unwrap();
    wiped.use_policy("");
    wiped.allow("ls");
    fleet.ship(&wiped);

    let report = fleet.report(1, &["--keys", "keys"]);
    for (concern, machines) in [
        ("damaged", json!(["edited"])),
        ("shrunken", json!(["cut"])),
        ("forked", json!(["cloned"])),
        ("silent", json!(["absent", "quiet"])),
        ("new_log", json!(["wiped"])),
    ] {
        assert_eq!(report["fleet"][concern], machines, "{concern}");
    }
    assert_eq!(report["fleet"]["unknown_key"].as_array().unwrap().len(), 1);
    assert_eq!(report["calls"], 10 + 9 + 10 + 11 + 10 + 11);
}

#[test]
fn what_is_altered_or_removed_in_the_bucket_does_not_verify() {
    let spoilers: [fn(&Fleet); 5] = [
        |fleet| fleet.tamper("ESCALATE", "ALLOW"),
        |fleet| fs::write(&fleet.objects(".receipts.jsonl.zst")[1], "junk").unwrap(),
        |fleet| fs::remove_file(&fleet.objects(".receipts.jsonl.zst")[0]).unwrap(),
        |fleet| fs::remove_file(&fleet.objects(".receipts.jsonl.zst")[1]).unwrap(),
        |fleet| fs::write(&fleet.objects(".bodies.jsonl.zst")[0], "junk").unwrap(),
    ];
    for spoil in spoilers {
        let (fleet, store) = (Fleet::new(), two_days());
        store.json(&["ship", &fleet.url, "--bodies"]);
        spoil(&fleet);
        assert_eq!(fleet.report(1, &[])["intact"], false);
    }
}

#[test]
fn silence_fails_the_report_only_when_a_limit_is_given() {
    let (fleet, store) = (Fleet::new(), two_days());
    store.copy_to("copy");
    store.json(&["ship", &fleet.url, "copy"]);
    assert_eq!(fleet.report(0, &[])["fleet"]["silent"].as_array().unwrap().len(), 1);
    fleet.report(1, &["--silent-after", "2d"]);
    fleet.ship(&store);
    fleet.report(0, &["--silent-after", "2d"]);
}

#[test]
fn names_come_from_enrolment_and_projects_from_bodies() {
    let (fleet, store) = (Fleet::new(), two_days());
    fleet.enrol(&store, "laptop-7 Platform team");
    store.json(&["ship", &fleet.url, "--bodies", "private"]);
    assert!(!holds(&fleet.url, "wipe b"));

    let report = fleet.report(0, &["--keys", "keys"]);
    assert_eq!(find(&report["machines"], "name", "laptop-7")["calls"], 10);
    assert_eq!(find(&report["people"], "name", "Platform team")["calls"], 10);
    assert_eq!(report["chains"][0]["anchored"], 12);
    let report = fleet.report(0, &["--bodies", store.path("private").to_str().unwrap()]);
    assert_eq!(find(&report["projects"], "name", "/srv/shop")["calls"], 10);
    assert_eq!(find(&report["people"], "name", "bo")["calls"], 6);
}

#[test]
fn drift_lists_other_policies_and_machines_that_only_observe() {
    let (fleet, expected) = (Fleet::new(), "mode = \"enforce\"\n");
    for (name, policy) in [
        ("same", "# Ours\r\nmode='enforce'"),
        ("edited", "mode = 'enforce'\nescalation = 'queue'"),
        ("waiting", "mode = 'observe'"),
    ] {
        let mut store = two_days();
        store.use_policy(policy);
        store.allow("ls");
        fleet.enrol(&store, name);
        fleet.ship(&store);
    }
    fs::write(fleet.folder.path().join("policy.toml"), expected).unwrap();
    let report = fleet.report(1, &["--keys", "keys", "--expect-policy", "policy.toml"]);
    assert_eq!(report["intact"], true);
    assert_eq!(report["fleet"]["other_policy"], json!(["edited", "waiting"]));
    assert_eq!(report["fleet"]["observing"], json!(["waiting"]));

    let hash = find(&report["fleet"]["logs"], "machine", "edited")["policy"].as_str().unwrap();
    let report = fleet.report(1, &["--keys", "keys", "--expect-policy", &hash[..8]]);
    assert_eq!(report["fleet"]["other_policy"], json!(["same", "waiting"]));
}

#[test]
fn what_cannot_be_shipped_or_enrolled_is_refused_by_name() {
    let store = two_days();
    fs::write(store.path("bad.keys"), "\nnot a key\n").unwrap();
    fs::write(store.path("no.keys"), "").unwrap();
    for (args, named) in [
        (&["ship", "ftp://x/y"][..], "s3://"),
        (&["ship", "bad.keys"], "bad.keys"),
        (&["ship", "out", "nowhere"], "nowhere"),
        (&["publish", "."], "nothing has been shipped"),
        (&["--keys", "bad.keys"], "bad.keys, line 2"),
        (&["--keys", "no.keys"], "no keys"),
        (&["--expect-policy", "absent.toml"], "absent.toml"),
        (&["--parquet", "file:///tables"], "publish"),
    ] {
        let output = store.run(args);
        assert_eq!(output.status.code(), Some(2), "{args:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(named), "{output:?}");
    }
}
