//! What a fleet's bundle says about itself. It is stored, so a field may be added but never changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tallygate_core::Time;
use tallygate_receipts::{KeyFile, Problem, Signed, SigningKey};

pub(super) const VERSION: u64 = 1;
const ORIGIN: &str = "tallygate-fleet-bundle/v1";

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub(super) v: u64,
    /// The release that made it.
    pub release: String,
    pub made: Time,
    pub since: Time,
    pub until: Time,
    pub keys: KeyFile,
    pub logs: Vec<BundledLog>,
    /// What its maker saw in the bucket, and left out.
    pub remarks: Vec<String>,
    /// The hash of every file that no chain vouches for.
    pub(super) files: BTreeMap<String, String>,
}

/// The part of one log that a bundle holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct BundledLog {
    pub log: String,
    /// The label of the key that signs it.
    pub key: String,
    pub first: u64,
    pub end: u64,
    pub hash: Option<String>,
    /// The period's own receipts.
    pub from: u64,
    pub to: u64,
    pub heard: Option<Time>,
    pub without_bodies: Vec<(u64, u64)>,
    /// What was wrong with the bucket's objects, which the chain does not show.
    pub problems: Vec<Problem>,
}

/// The collector's signature on the manifest with these bytes.
pub(super) fn seal(manifest: &[u8], key: &SigningKey) -> Signed {
    Signed::new(sealed_text(manifest), key)
}

/// The signatures in `note`, if it is a seal of the manifest with these bytes.
pub(super) fn seal_in(note: &[u8], manifest: &[u8]) -> Option<Signed> {
    let text = sealed_text(manifest);
    Signed::parse(str::from_utf8(note).ok()?, text.lines().count())
        .ok()
        .filter(|it| it.text() == text)
}

fn sealed_text(manifest: &[u8]) -> String {
    format!("{ORIGIN}\n{}\n", blake3::hash(manifest))
}
