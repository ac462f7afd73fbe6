//! What readers are given.

use super::*;
use crate::{Body, Error, Note, PublicKey, Reader, Step};

/// Collects each `seq`, with the first letter of what its body is.
struct Letters;

impl Reader for Letters {
    type Segment = String;
    type Error = Error;

    fn begin(&self, _: &Store) -> String {
        String::new()
    }

    fn visit(&self, text: &mut String, receipt: &Receipt<'_>, body: Body<'_>) -> Result<()> {
        *text += &format!("{}{} ", receipt.seq, &format!("{body:?}")[..1]);
        Ok(())
    }
}

#[test]
fn a_scan_visits_each_receipt_of_several_copies_once_and_in_order() {
    let scratch = Scratch::with_days(&[1, 1, 1]);
    let older = scratch.copy();
    scratch.call("text");
    let stores = [older.log.store(), scratch.log.store(), older.log.store()];
    let mut seen = String::new();
    let fold = |_: &Store, step: Step<String>| {
        seen += match &step {
            Step::Segment(text) => text,
            Step::End => "end",
        };
        Ok(())
    };
    assert_eq!(Scan::of(&stores).run(&Letters, fold).unwrap().len(), 3);
    assert_eq!(seen, "0N 1P 2N 3P 4N 5P 6P end");
}

#[test]
fn an_error_in_the_fold_ends_the_scan() {
    let stores = [Scratch::with_days(&[1; 12])];
    let failed = Scan::of(&[stores[0].log.store()]).run(&Letters, |_, _| Err(Error::NoKey));
    assert!(matches!(failed, Err(Error::NoKey)));
}

#[test]
fn reading_starts_at_any_receipt_and_also_runs_backwards() {
    let scratch = Scratch::with_days(&[60, 60]);
    let all = scratch.readable();
    let seen =
        |receipt: &Receipt<'_>, body: Option<&[u8]>| (receipt.hash.to_string(), body.is_some());
    for start in 0..=all.len() {
        let mut read = Vec::new();
        let visit = |r: &Receipt<'_>, body: Option<&[u8]>| {
            read.push(seen(r, body));
            ControlFlow::Continue(())
        };
        scratch.log.read_from(start as u64, visit).unwrap();
        assert_eq!(read, all[start..]);
    }
    let mut read = Vec::new();
    let visit = |r: &Receipt<'_>, body: Option<&[u8]>| {
        read.insert(0, seen(r, body));
        ControlFlow::Continue(())
    };
    scratch.log.read_back(visit).unwrap();
    assert_eq!(read, all);
}

#[test]
fn a_line_stays_under_8_kib_whatever_its_draft_holds() {
    let scratch = Scratch::new();
    let mut draft = scratch.draft();
    let long = Some("\u{1}".repeat(1000));
    (draft.session, draft.call, draft.actor) = (long.clone(), long.clone(), long.clone());
    (draft.tool, draft.policy) = (long.clone(), long);
    draft.rules = (0..1000).map(|n| format!("contract.rule-{n}")).collect();
    scratch.log.lock(Instant::now()).unwrap().append(&draft, None).unwrap();

    let line = lines_of(&scratch.log.chain_file(0)).remove(1);
    let receipt = Receipt::parse(line.as_bytes()).unwrap();
    assert!(line.len() < 8192);
    assert_eq!(receipt.rules.len() as u64 + receipt.details().more_rules.unwrap(), 1000);
}

#[test]
fn the_fast_reader_never_disagrees_with_the_general_one() {
    let scratch = Scratch::with_days(&[1]);
    let line = lines_of(&scratch.log.chain_file(0)).remove(1).replace("[]", r#"["a","b"]"#);
    let mut random = fastrand::Rng::with_seed(5);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let mut line = line.clone().into_bytes();
        let at = random.usize(75..line.len() - 1);
        let byte = *random.choice(b"\"\\,:[]{} 0169a\x01\xff").unwrap();
        line.splice(at..at + random.usize(..2), random.bool().then_some(byte));
        if let Some(receipt) = crate::parse::usual(&line) {
            assert_eq!(crate::parse::any(&line), Ok(receipt));
            accepted += 1;
        }
    }
    assert!(accepted > 1000);
}

#[test]
fn a_file_of_one_endless_line_is_damage() {
    let scratch = Scratch::with_days(&[1, 1]);
    for file in [scratch.log.bodies_file(0), scratch.log.chain_file(2)] {
        fs::write(file, vec![b'x'; 9 << 20]).unwrap();
    }
    assert_eq!(scratch.finding(), (Status::Damaged, Some(1)));
}

#[test]
fn notes_and_keys_are_read_as_editors_save_them() {
    let scratch = Scratch::with_days(&[1]);
    let (note, key) =
        (scratch.log.checkpoint(scratch.now).unwrap(), scratch.log.public_key().unwrap());
    let saved = |text: String| format!("\u{feff}{}\r\n", text.replace('\n', " \r\n"));
    let key: PublicKey = saved(key.to_string()).parse().unwrap();
    let read: Note = saved(note.to_string()).parse().unwrap();
    assert!(read == note && read.is_signed_by(&key));
}
