//! Only what the trusted key has signed verifies as a release, and that reads back as it was signed.
#![no_main]

use libfuzzer_sys::fuzz_target;
use serde_json::json;
use tallygate_audit::release_manifest::Manifest;
use tallygate_core::release::{Cause, Standing, SyncStatus};
use tallygate_fuzz::keys::{COLLECTOR, RELEASER};
use tallygate_fuzz::{from_windows, tampered};
use tallygate_receipts::Signed;

/// What `fleet sync` leaves for the gate.
fn check_status(bytes: &[u8]) {
    let Ok(status) = serde_json::from_slice::<SyncStatus>(bytes) else { return };
    assert_eq!(serde_json::from_value::<SyncStatus>(json!(status)).unwrap(), status);
    assert!(!status.standing("hash").to_string().is_empty());
}

fuzz_target!(|bytes: &[u8]| {
    check_status(bytes);
    let verify = |note: &[u8]| Manifest::verify(note, &[RELEASER.public()]);
    assert!(verify(bytes).is_err(), "nobody has signed it");

    let text = String::from_utf8_lossy(bytes);
    let text = text.split_inclusive('\n').take(2).collect();
    let note = Signed::new(text, &RELEASER).to_string();
    let Ok(verified) = verify(note.as_bytes()) else { return };
    let is_the_same = |note: &[u8]| verify(note).map(|it| it.digest == verified.digest).ok();
    assert_ne!(is_the_same(&tampered(note.as_bytes())), Some(false));
    let mailed = from_windows(&note);
    if mailed.len() <= Manifest::MAX_BYTES {
        assert_eq!(is_the_same(mailed.as_bytes()), Some(true));
    }
    let foreign = Manifest::verify(note.as_bytes(), &[COLLECTOR.public()]);
    assert_eq!(foreign.err().map(|refused| refused.cause), Some(Cause::UntrustedKey));

    let manifest = verified.manifest;
    let again = manifest.sign(&RELEASER).unwrap();
    if again.len() <= Manifest::MAX_BYTES {
        assert_eq!(json!(verify(&again).unwrap().manifest), json!(manifest));
    }
    let standing = manifest.standing_of("laptop");
    assert_eq!(standing.shadow(), manifest.policies_of("laptop").1.map(|it| &*it.name));
    assert_eq!(serde_json::from_value::<Standing>(json!(standing)).unwrap(), standing);
    assert!(manifest.to_string().contains(&manifest.stable.name));
});
