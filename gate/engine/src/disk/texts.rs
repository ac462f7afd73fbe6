//! What is in a file.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tallygate_core::exposure::Looks;
use tallygate_core::scripts::FileText;
use tallygate_core::{Question, text};

use super::files::bytes_of;

/// A longer file is known by its length and its time.
const MAX_HASHED: u64 = 1 << 20;
/// Enough of a file to tell what it is.
const LOOKED_AT: u64 = 32 << 10;

/// Tells whether a file is still as it was. It is never stored without a key.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub(crate) hash: String,
    pub(crate) bytes: u64,
    pub(crate) lines: u64,
    pub(crate) is_script: bool,
}

impl Question for Fingerprint {
    const NAME: &'static str = "fingerprint";
    /// None for what is absent, or is no plain file.
    type Answer = Option<Self>;
}

impl Fingerprint {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let found = path.symlink_metadata().ok().filter(|found| found.is_file())?;
        let stamp = || format!("{} {}.{}", found.len(), found.mtime(), found.mtime_nsec());
        let read = (found.len() <= MAX_HASHED).then(|| bytes_of(path, MAX_HASHED)).flatten();
        let unread =
            || Self { hash: stamp(), bytes: found.len(), lines: u64::MAX, is_script: false };
        let mut fingerprint = read.map_or_else(unread, |bytes| Self::of_bytes(&bytes));
        fingerprint.is_script |= path.extension().is_some_and(|ending| ending == "sh");
        Some(fingerprint)
    }

    pub(crate) fn of_bytes(bytes: &[u8]) -> Self {
        let lines =
            memchr::memchr_iter(b'\n', bytes).count() + usize::from(!bytes.ends_with(b"\n"));
        Self {
            hash: blake3::hash(bytes).to_string(),
            bytes: bytes.len() as u64,
            lines: lines as u64,
            is_script: bytes.starts_with(b"#!"),
        }
    }
}

pub(super) fn text_of(path: &Path) -> Option<FileText> {
    // Most programs that are named by their path are compiled, and large.
    let (start, _) = text::decode(&bytes_of(path, 128)?);
    // Zero bytes alone do not tell, since UTF-16 without a mark has them too.
    let is_binary = |c: char| c.is_control() && !matches!(c, '\0' | '\t' | '\n' | '\r');
    if start.contains('\0') && start.contains(is_binary) {
        return None;
    }
    let mut bytes = bytes_of(path, FileText::MOST_BYTES as u64 + 1)?;
    let is_cut = FileText::cut(&mut bytes);
    Some(FileText { text: text::decode(&bytes).0, hash: blake3::hash(&bytes).to_string(), is_cut })
}

pub(super) fn is_compiled(path: &Path) -> bool {
    const STARTS: [&[u8]; 6] =
        [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"\0asm", b"!<ar", b"MZ\x90\0"];
    bytes_of(path, 4).is_some_and(|start| STARTS.contains(&&*start))
}

pub(super) fn are_same(one: &Path, other: &Path) -> bool {
    let length = |path: &Path| path.metadata().ok().map(|found| found.len());
    length(one) == length(other)
        && length(one).is_some_and(|length| length <= 16 * MAX_HASHED)
        && bytes_of(one, u64::MAX).is_some_and(|bytes| Some(bytes) == bytes_of(other, u64::MAX))
}

pub(super) fn looks(path: &Path) -> Looks {
    let text = text::plain(&text::decode(&bytes_of(path, LOOKED_AT).unwrap_or_default()).0);
    if holds_key(&text) {
        Looks::Key
    } else if text.lines().map(str::trim).all(is_setting) {
        Looks::Settings
    } else {
        Looks::Other
    }
}

fn is_setting(line: &str) -> bool {
    let is_name = |name: &str| {
        name.len() < 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.- ".contains(c))
    };
    // A comment is printed whole, or up to its `=`, and may hold an old password.
    let is_plain_comment = |comment: &str| {
        let shown = comment.split('=').next().unwrap_or(comment).to_lowercase();
        let may_be_secret = |word: &str| {
            word.contains("://") && word.contains('@')
                || !word.contains("://")
                    && word.len() >= 7
                    && word.contains(|c: char| c.is_ascii_digit())
                    && word.contains(char::is_alphabetic)
                    && !comment.contains('=')
        };
        !shown.split_whitespace().any(may_be_secret)
    };
    line.is_empty()
        || line.strip_prefix('#').is_some_and(is_plain_comment)
        || line.split_once('=').is_some_and(|(name, _)| is_name(name))
}

fn holds_key(text: &str) -> bool {
    /// What stands before a key in the files of OpenSSL, PuTTY, age, kubectl, npm and AWS.
    const LEADS: [&str; 7] = [
        "PRIVATE KEY-----",
        "PRIVATE KEY BLOCK-----",
        "Private-Lines:",
        "AGE-SECRET-KEY-",
        "client-key-data:",
        "_authToken",
        "aws_secret_access_key",
    ];
    // Documents and samples name these too, but have no key behind them.
    let is_key = |after: &str| {
        let after = &after[..after.floor_char_boundary(160)];
        let words = after.split(|c: char| !c.is_ascii_alphanumeric() && !"+/_-".contains(c));
        let mut long = words.filter(|word| word.len() >= 32 && !word.contains("EXAMPLE"));
        long.any(|word| word.contains(|c: char| c.is_ascii_digit()))
    };
    LEADS
        .iter()
        .any(|lead| text.match_indices(lead).any(|(at, _)| is_key(&text[at + lead.len()..])))
}
