//! Scans of part of a log, and which receipts a failed one puts in doubt.

use super::*;
use crate::{Body, Error, Head, Reader, Step};

struct Numbers;

impl Reader for Numbers {
    type Segment = Vec<u64>;
    type Error = Error;

    fn begin(&self, _: &Store) -> Vec<u64> {
        Vec::new()
    }

    fn visit(&self, seen: &mut Vec<u64>, receipt: &Receipt<'_>, _: Body<'_>) -> Result<()> {
        seen.push(receipt.seq);
        Ok(())
    }
}

fn after(scratch: &Scratch, head: &Head) -> (Vec<u64>, Verification) {
    let (stores, mut seen) = ([scratch.log.store()], Vec::new());
    let results = Scan::of(&stores).after([head.clone()]).run(&Numbers, |_, step| {
        if let Step::Segment(numbers) = step {
            seen.extend(numbers);
        }
        Ok(())
    });
    (seen, results.unwrap().remove(0))
}

fn chain_files(scratch: &Scratch) -> Vec<PathBuf> {
    scratch.files_ending(".receipts.jsonl")
}

#[test]
fn a_resumed_scan_visits_what_is_new_and_reads_one_old_segment() {
    let mut scratch = Scratch::with_days(&[3, 3, 3]);
    let head = scratch.verify().head.unwrap();
    let (seen, result) = after(&scratch, &head);
    assert_eq!((seen, result.status, result.receipts), (vec![], Status::Intact, 4));

    scratch.call("text");
    scratch.now += TimeDelta::days(1);
    scratch.call("text");
    let (seen, result) = after(&scratch, &head);
    assert_eq!((seen, result.status, result.first), (vec![12, 13, 14], Status::Intact, 8));
}

#[test]
fn a_resumed_scan_finds_a_log_that_was_cut_or_rewritten_behind_it() {
    let scratch = Scratch::with_days(&[3, 3]);
    let head = scratch.verify().head.unwrap();

    let cut = scratch.copy();
    edit_lines(&chain_files(&cut)[1], |lines| drop(lines.pop()));
    assert_eq!(after(&cut, &head).1.status, Status::Shorter);

    edit_lines(&chain_files(&scratch)[1], |lines| lines[3] = forged(&lines[3], "Bash", "Read"));
    assert_eq!(after(&scratch, &head).1.status, Status::Forked);
}

#[test]
fn only_a_declared_stretch_may_be_left_out() {
    let scratch = Scratch::with_days(&[3, 3, 3, 3]);
    scratch.files_ending(".note").iter().for_each(|note| fs::remove_file(note).unwrap());
    [0, 2].iter().rev().for_each(|&day| fs::remove_file(&chain_files(&scratch)[day]).unwrap());
    let skipping = |ranges: &[(u64, u64)]| {
        let ranges = ranges.iter().map(|&(first, end)| first..end).collect();
        Scan::of(&[scratch.log.store().skipping(ranges)]).verify().unwrap().remove(0)
    };
    let result = skipping(&[(0, 4), (8, 12)]);
    assert_eq!((result.status, result.receipts, result.skipped), (Status::Intact, 8, 8));
    assert_eq!(skipping(&[(0, 4), (8, 11)]).status, Status::Damaged);
    assert_eq!(skipping(&[(8, 12)]).status, Status::Damaged);
}

#[test]
fn a_forgery_puts_in_doubt_all_since_the_last_checkpoint() {
    let scratch = Scratch::with_days(&[3]);
    scratch.log.checkpoint(scratch.now).unwrap();
    (0..4).for_each(|_| drop(scratch.call("text")));
    let doubted = |edit: fn(&mut Vec<String>)| {
        let copy = scratch.copy();
        edit_lines(&chain_files(&copy)[0], edit);
        Vec::from_iter(copy.verify().contradicted.into_iter().flatten())
    };
    assert_eq!(doubted(|lines| lines[5] = forged(&lines[5], "Bash", "Read")), [4, 5, 6]);
    assert_eq!(doubted(|lines| lines[3] = forged(&lines[3], "Bash", "Read")), [0, 1, 2, 3, 4]);
    assert_eq!(doubted(|lines| drop(lines.remove(5))), [0; 0]);
}
