//! Signed releases and digests, and their time stamps.

use tallygate_audit::release_manifest::Manifest;
use tallygate_audit::stamp;
use tallygate_core::Time;
use tallygate_receipts::{Digest, Role, Signed, SigningKey};

fn key() -> SigningKey {
    SigningKey::make(Role::Releaser, &tempfile::tempdir().unwrap().path().join("key")).unwrap()
}

fn with_signatures(note: &str, count: usize) -> String {
    note.to_owned() + &format!("{}\n", note.lines().last().unwrap()).repeat(count - 1)
}

#[test]
fn a_digest_past_a_limit_is_refused_with_the_cause() {
    let note = Digest::sign(Time::UNIX_EPOCH, None, Vec::new(), &key()).to_string();
    let refusal = |note: &str| note.parse::<Digest>().unwrap_err().to_string();
    assert!(with_signatures(&note, 16).parse::<Digest>().is_ok());
    assert!(refusal(&with_signatures(&note, 17)).ends_with("more than 16 signatures"));
    assert!(refusal(&(note.clone() + &"\n".repeat(16 << 20))).ends_with("over 16 MiB"));
    let endless = note.replace("\n0\n", &format!("\n{}\n", usize::MAX));
    assert!(refusal(&endless).ends_with("a line names no head of a log"));
}

#[test]
fn a_stamp_past_its_limit_is_refused_with_the_cause() {
    let refusal = stamp::time_of(&vec![0; stamp::LARGEST_REPLY + 1], b"").unwrap_err();
    assert!(refusal.to_string().ends_with("over 256 KiB"));
}

#[test]
fn a_release_past_a_limit_is_refused_with_the_cause() {
    let key = key();
    let refusal = |note: &str| Manifest::verify(note.as_bytes(), &[key.public()]).err().unwrap();
    let note = Signed::new("tallygate-release/v1\n{}\n".into(), &key).to_string();
    assert!(refusal(&with_signatures(&note, 17)).explanation.ends_with("more than 16 signatures"));
    assert!(refusal(&(note + &"\n".repeat(16 << 10))).explanation.ends_with("over 16 KiB"));
}
