//! A digest reads back as it was signed, a changed one is never believed, and a stamp is of one text only.
//!
//! The input is digests, as [`tallygate_fuzz::evidence`] fills them in, then a NUL byte and a time stamp.
#![no_main]

use std::collections::BTreeSet;

use libfuzzer_sys::fuzz_target;
use sha2::{Digest as _, Sha256};
use tallygate_analysis::Stores;
use tallygate_audit::{Asked, Custody, Digests, Filed, Review, sound_digest, stamp};
use tallygate_fuzz::keys::{COLLECTOR, ENROLLED};
use tallygate_fuzz::{evidence, from_windows, tampered};
use tallygate_receipts::Digest;

/// What the stamp in the seeds is of.
const STAMPED: &[u8] = b"stamped";

/// The reply, with the hash of `note` in the place of that of [`STAMPED`].
fn stamp_of(note: &[u8], reply: &[u8]) -> Vec<u8> {
    let (mut reply, old) = (reply.to_vec(), Sha256::digest(STAMPED));
    if let Some(at) = reply.windows(old.len()).position(|bytes| *bytes == *old) {
        reply[at..at + old.len()].copy_from_slice(&Sha256::digest(note));
    }
    reply
}

fn check(filed: &Filed) {
    let read = |note: &[u8]| {
        sound_digest(
            &Filed { day: filed.day, note: note.into(), stamp: None },
            &ENROLLED.collectors,
        )
    };
    let Ok(digest) = read(&filed.note) else { return };
    let text = digest.to_string();
    assert_eq!(read(from_windows(&text).as_bytes()).as_ref(), Ok(&digest));
    assert!(read(&tampered(text.as_bytes())).ok().is_none_or(|it| it.link() == digest.link()));
    let again =
        Digest::sign(digest.at(), digest.previous().cloned(), digest.logs().into(), &COLLECTOR);
    assert_eq!(read(again.to_string().as_bytes()), Ok(again));
}

fuzz_target!(|bytes: &[u8]| {
    let (notes, reply) =
        bytes.split_at(bytes.iter().position(|it| *it == 0).unwrap_or(bytes.len()));
    let reply = reply.get(1..);
    if let Some(reply) = reply.filter(|reply| stamp::time_of(reply, STAMPED).is_ok()) {
        assert!(stamp::time_of(reply, b"other").is_err());
        assert!(stamp::time_of(&reply[..reply.len() - 1], STAMPED).is_err());
    }

    let files = evidence::filled(&String::from_utf8_lossy(notes)).0.into_iter();
    let files = files.filter_map(|(name, note)| {
        let stamp = reply.map(|reply| stamp_of(&note, reply));
        Some(Filed { day: Filed::day_of(&name)?, note, stamp })
    });
    let mut files = Vec::from_iter(files);
    files.sort_by_key(|filed| filed.day);
    files.iter().for_each(check);

    let [since, until] =
        ["2030-01-01T00:00:00Z", "2030-01-03T00:00:00Z"].map(|it| it.parse().unwrap());
    let asked = Asked { since: Some(since), until: Some(until), now: until };
    let mut digests = Digests::check(files.into_iter().map(Ok), &ENROLLED, &asked, None).unwrap();
    let mut stores = Stores::new(ENROLLED.clone(), None);
    digests.apply(&mut stores, &BTreeSet::new(), &ENROLLED, &asked, |_| ());
    let review = Review::of(&stores, Custody::of_stores(asked, ENROLLED.clone(), digests)).unwrap();
    review.page(true);
    assert!(review.shortfall().is_some(), "digests alone make no period complete");
});
