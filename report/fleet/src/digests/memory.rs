//! The collector's own copy of a bucket's last digest, which the bucket's owner cannot take back.

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use tallygate_analysis::{PRIVATE, own_store, save};
use tallygate_receipts::Digest;
use tallygate_view::files::read_if_there;

use super::outcome::Finding;
use crate::bucket::Address;

/// It prints as the path of its file.
pub(super) struct Memory(PathBuf);

impl Memory {
    pub(super) fn of(bucket: &Address) -> Result<Self> {
        let name = blake3::hash(bucket.in_full().as_bytes()).to_hex();
        Ok(Self(own_store()?.with_file_name("digests").join(format!("{}.note", &name[..32]))))
    }

    /// A damaged file is a finding, and must not stop the digests.
    pub(super) fn recall(&self, findings: &mut Vec<Finding>) -> Result<Option<Digest>> {
        let Some(note) = read_if_there(&self.0)? else { return Ok(None) };
        let digest = String::from_utf8_lossy(&note).parse().ok();
        if digest.is_none() {
            let detail =
                format!("{self} is damaged, so the loss of the last digest would not show");
            findings.push(Finding::new(detail));
        }
        Ok(digest)
    }

    pub(super) fn keep(&self, digest: &Digest) -> Result<()> {
        let note = digest.to_string().into_bytes();
        if read_if_there(&self.0)?.as_ref() == Some(&note) {
            return Ok(());
        }
        save(&self.0, &note, PRIVATE)
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}
