//! The tables in a bucket.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::counting::two_days;
use crate::fleet::Fleet;
use crate::parquet::{column, identities};

impl Fleet {
    #[track_caller]
    fn publish(&self, args: &[&str]) -> u64 {
        let (code, result) = self.run(&["publish"], args);
        assert_eq!(code, 0, "{result:#}");
        result["rows"].as_u64().unwrap()
    }

    fn table(&self, name: &str) -> std::path::PathBuf {
        Path::new(&self.url).join("tables/v1").join(name)
    }
}

#[test]
fn new_receipts_join_one_sorted_file_and_none_is_doubled() {
    let (fleet, mut stores) = (Fleet::new(), [two_days(), two_days(), two_days()]);
    stores.iter().for_each(|store| _ = fleet.ship(store));
    assert_eq!(fleet.publish(&[]), 36);
    let before = fleet.objects("");
    assert_eq!(fleet.publish(&[]), 0);
    assert_eq!(fleet.objects(""), before);

    for store in &mut stores {
        store.block("wipe d", "team.wipe");
        fleet.ship(store);
    }
    assert_eq!(fleet.publish(&[]), 3);
    let rows = identities(&fleet.table("receipts"));
    assert_eq!(rows.len(), 39);
    assert!(rows.is_sorted_by(|a, b| a < b));
    assert_eq!(column(&fleet.table("findings"), "rule").len(), 15);
    assert_eq!(fleet.objects(".parquet").len(), 3);
}

#[test]
fn a_full_file_is_left_alone_and_the_day_is_that_of_arrival() {
    let (fleet, mut store) = (Fleet::new(), two_days());
    fleet.ship(&store);
    let first = File::options().write(true).open(&fleet.objects(".receipts.jsonl.zst")[0]).unwrap();
    first.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(86_400)).unwrap();
    fleet.publish(&["--file-size", "0"]);
    assert!(fleet.table("receipts/day=1970-01-02").is_dir());
    let contents =
        |files: &[_]| files.iter().map(|file| fs::read(file).unwrap()).collect::<Vec<_>>();
    let files = fleet.objects(".parquet");
    let before = contents(&files);

    store.allow("ls");
    fleet.ship(&store);
    fleet.publish(&["--file-size", "0"]);
    assert_eq!(contents(&files), before);
    assert_eq!(identities(&fleet.table("receipts")).len(), 13);
}

#[test]
fn a_run_that_stopped_before_or_after_its_commit_is_finished_by_the_next() {
    for committed in [false, true] {
        let (fleet, store) = (Fleet::new(), two_days());
        fleet.ship(&store);
        fleet.publish(&[]);
        let record = &fleet.objects(".json.zst")[0];
        let state = zstd::decode_all(File::open(record).unwrap()).unwrap();
        let state: serde_json::Value = serde_json::from_slice(&state).unwrap();
        for (staged, place) in state["moves"].as_object().unwrap() {
            fs::rename(fleet.table(place.as_str().unwrap()), fleet.table(staged)).unwrap();
        }
        if !committed {
            fs::remove_file(record).unwrap();
        }
        assert_eq!(fleet.publish(&[]), if committed { 0 } else { 12 });
        assert_eq!(identities(&fleet.table("receipts")).len(), 12);
        assert_eq!(fs::read_dir(fleet.table("_staged")).unwrap().count(), 0);
    }
}

#[test]
fn an_altered_line_gets_no_row_and_its_log_stays_marked() {
    let (fleet, mut store) = (Fleet::new(), two_days());
    fleet.ship(&store);
    fleet.tamper("ESCALATE", "ALLOW");
    assert_eq!(fleet.run(&["publish"], &[]).0, 1);
    store.allow("ls");
    fleet.ship(&store);
    fleet.publish(&[]);
    assert_eq!(column(&fleet.table("receipts"), "integrity"), ["damaged"; 12]);
}

#[test]
fn a_log_waits_until_its_key_is_enrolled() {
    let (fleet, known, new) = (Fleet::new(), two_days(), two_days());
    fleet.enrol(&known, "known");
    [&known, &new].into_iter().for_each(|store| _ = fleet.ship(store));
    let (code, result) = fleet.run(&["publish"], &["--keys", "keys"]);
    assert_eq!((code, result["rows"].as_u64()), (1, Some(12)));
    fleet.enrol(&new, "new");
    assert_eq!(fleet.publish(&["--keys", "keys"]), 12);
}
