//! Logs that have changed in the bucket since the digest before.

use std::fs;
use std::path::{Path, PathBuf};

use tallygate_receipts::Digest;
use tallygate_tests::files_ending;

use crate::{Fleet, assert_findings, head_in, head_of};

impl Fleet {
    /// Where the first laptop's log lies in the bucket.
    fn folder(&self) -> PathBuf {
        Path::new(&self.url).join(format!("evidence/v1/log={}", head_of(&self.laptops[0]).log))
    }

    fn last_piece(&self) -> PathBuf {
        files_ending(&self.folder(), ".receipts.jsonl.zst").pop().unwrap()
    }

    /// Signs yesterday's digest, with another hash for the first laptop than its log now has.
    fn sign_another_history(&self) {
        let honest = self.sign_on(1);
        let mut logs = honest.logs().to_vec();
        let first = logs.iter_mut().find(|it| it.head == head_of(&self.laptops[0])).unwrap();
        first.head.hash = "a".repeat(64);
        self.put(&Digest::sign(honest.at(), None, logs, &self.signer()));
        fs::remove_file(self.memory()).unwrap();
    }

    /// Asserts the one finding, about the first laptop, and gives the digest that was still signed.
    #[track_caller]
    fn finds(&self, detail: &str) -> Digest {
        let outcome = self.outcome(1, &[]);
        assert_findings(&outcome, &[detail]);
        assert_eq!(outcome["findings"][0]["machine"], "laptop-0");
        assert_eq!(self.digest(0).previous(), Some(&self.digest(1).link()));
        self.digest(0)
    }
}

#[test]
fn a_dropped_machine_is_named() {
    let fleet = Fleet::new();
    fleet.sign_on(1);
    fs::remove_dir_all(fleet.folder()).unwrap();
    assert_eq!(fleet.finds("its log is gone").logs().len(), 1);
}

#[test]
fn a_machine_that_left_the_key_file_is_not_missed() {
    let fleet = Fleet::new();
    fleet.sign_on(1);
    fs::remove_dir_all(fleet.folder()).unwrap();
    let keys = fs::read_to_string(&fleet.keys).unwrap();
    fs::write(&fleet.keys, keys.split_once('\n').unwrap().1).unwrap();
    assert_eq!(fleet.outcome(0, &[])["logs"], 1);
}

#[test]
fn an_emptied_bucket_gets_an_empty_digest() {
    let fleet = Fleet::new();
    fleet.sign_on(1);
    fs::remove_dir_all(Path::new(&fleet.url).join("evidence")).unwrap();
    let said = fleet.publish(&[]).exits(1).says("THE DIGESTS SHOW 2 FINDINGS");
    said.says("laptop-0: its log is gone").says("laptop-1: its log is gone");
    assert_eq!(fleet.digest(0).logs(), []);
}

#[test]
fn a_log_without_its_checkpoints_is_named() {
    let fleet = Fleet::new();
    fleet.sign_on(1);
    fs::remove_dir_all(fleet.folder().join("checkpoints")).unwrap();
    assert_eq!(fleet.finds("no enrolled key signs").logs().len(), 1);
}

#[test]
fn a_log_that_lost_its_end_is_stated_as_it_now_is_whatever_its_objects_are_called() {
    let deleted = |piece: PathBuf| fs::remove_file(piece).unwrap();
    let emptied = |piece: PathBuf| fs::write(piece, "").unwrap();
    for cut in [deleted, emptied] {
        let fleet = Fleet::new();
        let shorter = head_of(&fleet.laptops[0]);
        fleet.work_on(&fleet.laptops[0]);
        fleet.sign_on(1);
        cut(fleet.last_piece());
        let digest = fleet.finds(&format!("its log has shrunk to {}", shorter.count));
        assert_eq!(head_in(&digest, &fleet.laptops[0]), Some(shorter));
    }
}

#[test]
fn a_rewritten_log_is_named_whether_or_not_it_has_grown() {
    for (grows, detail) in [(false, "its log was rewritten"), (true, "does not follow")] {
        let fleet = Fleet::new();
        fleet.sign_another_history();
        if grows {
            fleet.work_on(&fleet.laptops[0]);
        }
        let digest = fleet.finds(detail);
        assert_eq!(head_in(&digest, &fleet.laptops[0]), Some(head_of(&fleet.laptops[0])));
    }
}

#[test]
fn an_object_that_only_claims_new_receipts_does_not_move_the_head() {
    let fleet = Fleet::new();
    fleet.sign_on(1);
    let head = head_of(&fleet.laptops[0]);
    let name = format!("{:020}-{:020}.receipts.jsonl.zst", head.count, head.count + 99);
    fs::write(fleet.folder().join(name), "junk").unwrap();
    assert_eq!(head_in(&fleet.finds("damaged"), &fleet.laptops[0]), Some(head));
}
