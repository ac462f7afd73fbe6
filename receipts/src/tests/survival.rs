//! The invariant: every answered call is in the log, and the next append succeeds.

use super::*;
use crate::Error;

fn gaps(scratch: &Scratch) -> Vec<String> {
    scratch.verify().gaps.into_iter().map(|gap| gap.cause).collect()
}

fn cut(file: &Path, bytes: u64) {
    let file = fs::File::options().write(true).open(file).unwrap();
    file.set_len(file.metadata().unwrap().len() - bytes).unwrap();
}

#[test]
fn a_fault_at_any_file_operation_of_an_append_keeps_the_invariant() {
    let later = |by: TimeDelta| {
        let mut scratch = Scratch::with_days(&[2]);
        scratch.now += by;
        scratch
    };
    let torn = Scratch::with_days(&[2]);
    cut(&torn.log.chain_file(0), 10);
    let situations = [
        ("the first call", Scratch::new()),
        ("an ordinary call", later(TimeDelta::zero())),
        ("a checkpoint is due", later(TimeDelta::minutes(6))),
        ("a new day", later(TimeDelta::days(1))),
        ("a torn tail", torn),
    ];
    for (situation, scratch) in situations {
        let before = scratch.readable();
        let judge = |after: &Scratch, answer: Result<ReceiptRef>, fault: &str| {
            let next = after.call("next");
            let (result, readable) = (after.verify(), after.readable());
            assert_eq!(result.status, Status::Intact, "{situation}, {fault}: {result:?}");
            assert!(
                readable.starts_with(&before) && result.gaps.is_empty(),
                "{situation}, {fault}"
            );
            for answered in answer.into_iter().chain([next]) {
                assert!(readable.contains(&(answered.hash, true)), "{situation}, {fault}");
            }
        };
        assert!(with_every_fault(&scratch, |copy| copy.try_call("faulty"), judge) >= 30);
    }
}

#[test]
fn a_batch_that_dies_between_its_writes_hides_no_later_body() {
    let batch = |scratch: &Scratch| {
        let mut writer = scratch.log.lock(Instant::now())?;
        for _ in 0..9 {
            writer.stage(&scratch.draft(), Some(b"{}"))?;
        }
        writer.unlock().sync()
    };
    with_every_fault(&Scratch::with_days(&[1]), batch, |after, _, fault| {
        let next = [after.call("one"), after.call("two")];
        assert_eq!(after.finding(), (Status::Intact, None), "{fault}");
        assert!(after.readable().ends_with(&next.map(|receipt| (receipt.hash, true))), "{fault}");
    });
}

#[test]
fn a_cut_at_every_length_of_the_last_line_recovers() {
    let scratch = Scratch::with_days(&[2]);
    let length = lines_of(&scratch.log.chain_file(0))[2].len() as u64;
    for lost in 1..=length {
        let copy = scratch.copy();
        cut(&copy.log.chain_file(0), lost);
        let expected = if lost < length { Status::Torn } else { Status::Intact };
        assert_eq!((copy.verify().status, copy.verify().receipts), (expected, 2), "{lost}");

        let next = copy.call("next");
        assert_eq!(copy.finding(), (Status::Intact, None), "{lost}");
        assert_eq!(copy.readable().last(), Some(&(next.hash, true)), "{lost}");
    }
}

#[test]
fn the_bytes_of_a_torn_write_cannot_be_changed_later() {
    let scratch = Scratch::with_days(&[2]);
    cut(&scratch.log.chain_file(0), 10);
    scratch.call("next");
    cut(&scratch.log.chain_file(0), 1);
    assert_eq!(scratch.finding(), (Status::Damaged, Some(2)));
}

#[test]
fn the_log_goes_on_after_a_damaged_line_and_keeps_reporting_it() {
    let scratch = Scratch::with_days(&[2]);
    edit_lines(&scratch.log.chain_file(0), |lines| lines[2] = lines[2].replace("ALLOW", "BLOCK"));
    let before = scratch.verify().log;
    assert_eq!(Some(scratch.call("next").log), before);
    assert_eq!(
        (scratch.finding(), gaps(&scratch)),
        ((Status::Damaged, Some(2)), vec!["damage".into()])
    );
}

#[test]
fn the_chain_never_restarts_silently() {
    let emptied = Scratch::with_days(&[2]);
    fs::write(emptied.log.chain_file(0), "").unwrap();
    emptied.call("next");
    assert_eq!(emptied.verify().status, Status::Damaged);

    let shortened = Scratch::with_days(&[1, 1]);
    fs::remove_file(shortened.log.chain_file(2)).unwrap();
    shortened.call("next");
    assert_eq!(gaps(&shortened), ["segment-lost"]);

    let deleted = Scratch::with_days(&[2]);
    let lost = deleted.verify().log;
    fs::remove_dir_all(deleted.log.dir()).unwrap();
    deleted.call("next");
    assert_eq!(gaps(&deleted), ["store-lost"]);
    assert_eq!(deleted.verify().gaps[0].follows, lost);
}

#[test]
fn a_log_in_a_later_format_is_not_written_to() {
    let scratch = Scratch::with_days(&[1]);
    edit_lines(&scratch.log.chain_file(0), |l| l[1] = forged(&l[1], r#""v":1"#, r#""v":2"#));
    assert!(matches!(scratch.try_call("next"), Err(Error::Unsupported(2))));
}

#[test]
fn a_clock_that_jumps_breaks_nothing() {
    let mut scratch = Scratch::with_days(&[1]);
    for days in [4000, -4000, -9000, 1, 9000] {
        scratch.now += TimeDelta::days(days);
        scratch.call("text");
    }
    assert_eq!(scratch.finding(), (Status::Intact, None));
    assert_eq!(scratch.readable().iter().filter(|(_, body)| *body).count(), 6);
}

#[test]
fn a_full_segment_is_closed_and_signed() {
    let mut scratch = Scratch::new();
    scratch.log.segment_bytes = 2000;
    (0..20).for_each(|_| drop(scratch.call("text")));
    let (segments, result) = (scratch.log.segments().unwrap(), scratch.verify());
    assert!(segments.len() > 3 && result.intact);
    assert_eq!(Some(&result.anchored), segments.last());
}

#[test]
fn a_held_lock_is_given_up_at_the_deadline() {
    let scratch = Scratch::with_days(&[1]);
    let holder = scratch.log.lock(Instant::now()).unwrap();
    let waited = scratch.log.lock(Instant::now() + Duration::from_millis(20));
    assert!(matches!(waited, Err(Error::Locked(_))));
    drop(holder);
    assert_eq!(scratch.call("next").seq, 2);
}
