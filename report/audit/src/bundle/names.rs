//! What is where in a fleet's bundle. These names are stored, so they never change.

pub(super) use tallygate_analysis::{BUNDLE_FOLDER as FOLDER, BUNDLE_MANIFEST as MANIFEST};

pub(super) const SEAL: &str = "fleet.note";
pub(super) const PAGE: &str = "audit.html";
pub const POLICIES: &str = "policies/";
pub const DIGESTS: &str = "digests/";
pub const RELEASES: &str = "releases/";

/// Files in the folder of each log.
pub const CHECKPOINTS: &str = "checkpoints.txt";
pub const OUTSIDE: &str = "outside.jsonl";
const CHAIN_SUFFIX: &str = ".receipts.jsonl";
const BODIES_SUFFIX: &str = ".bodies.jsonl";

pub fn in_log(log: &str, name: &str) -> String {
    format!("logs/{log}/{name}")
}

pub fn chain(log: &str, first: u64) -> String {
    in_log(log, &format!("{first:020}{CHAIN_SUFFIX}"))
}

pub fn bodies(log: &str, first: u64) -> String {
    in_log(log, &format!("{first:020}{BODIES_SUFFIX}"))
}

/// The log of which this is a segment's file. Its chain vouches for it, so the manifest need not.
pub(super) fn log_of_segment(path: &str) -> Option<&str> {
    let (log, name) = path.strip_prefix("logs/")?.split_once('/')?;
    let first = name.strip_suffix(CHAIN_SUFFIX).or(name.strip_suffix(BODIES_SUFFIX))?;
    (first.len() == 20 && first.bytes().all(|byte| byte.is_ascii_digit())).then_some(log)
}
