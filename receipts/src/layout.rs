//! The names of the files in a store.

pub(crate) const LOCK: &str = "lock";
pub(crate) const UPKEEP_LOCK: &str = "upkeep.lock";
/// The gate's cache of what it has folded from the bodies.
pub(crate) const SESSIONS: &str = "sessions";
pub(crate) const POLICIES: &str = "policies";
pub(crate) const CHECKPOINTS: &str = "checkpoints";
pub(crate) const MANIFEST: &str = "bundle.json";

const CHAIN_SUFFIX: &str = ".receipts.jsonl";
const BODIES_SUFFIX: &str = ".bodies.jsonl";

/// The chain file of the segment that starts at `first`.
pub(crate) fn chain(first: u64) -> String {
    format!("{first:020}{CHAIN_SUFFIX}")
}

pub(crate) fn bodies(first: u64) -> String {
    format!("{first:020}{BODIES_SUFFIX}")
}

/// The first `seq` of the segment, if `name` is a chain file's.
pub(crate) fn first_of(name: &str) -> Option<u64> {
    let digits = name.strip_suffix(CHAIN_SUFFIX)?;
    (digits.len() == 20 && digits.bytes().all(|b| b.is_ascii_digit()))
        .then(|| digits.parse().ok())?
}

/// The file of the policy `hash`, if that is a hash.
pub(crate) fn policy(hash: &str) -> Option<String> {
    is_hash(hash).then(|| format!("{POLICIES}/{hash}"))
}

pub(crate) fn hash_of_policy(name: &str) -> Option<String> {
    let hash = name.strip_prefix(POLICIES)?.strip_prefix('/')?;
    is_hash(hash).then(|| hash.to_owned())
}

/// The count of receipts that a checkpoint's name states.
pub(crate) fn count_of_note(name: &str) -> Option<u64> {
    let name = name.strip_prefix(CHECKPOINTS)?.strip_prefix('/')?.strip_suffix(".note")?;
    name.split_once('-')?.0.parse().ok()
}

/// Whether `text` is a hash as the log spells them, and so is safe as a file's name.
pub(crate) fn is_hash(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
}
