//! A note, beside the log, of what the log could not take.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use tallygate_core::text;

use crate::files;

/// Enough for thousands of lines; a longer note is only counted as "at least one".
const MAX_NOTE_BYTES: u64 = 16 << 20;
const MAX_CAUSES: usize = 10;

pub(super) struct Unrecorded(pub(super) PathBuf);

impl Unrecorded {
    /// On a full disk the line is lost, but creating the empty file needs no block.
    pub(super) fn add(&self, what: &str) {
        let _ = files::create_private_dir(self.0.parent().unwrap_or(&self.0));
        if let Ok(mut file) = files::private().append(true).create(true).open(&self.0) {
            let _ = file.write_all((text::one_line(what, 300) + "\n").as_bytes());
        }
    }

    /// The causes and the least number of things missed, if there are any.
    pub(super) fn read(&self) -> Option<(String, u64)> {
        let bytes = files::read(&self.0, MAX_NOTE_BYTES).unwrap_or_else(|_| Some(Vec::new()))?;
        let note = String::from_utf8_lossy(&bytes);
        let causes: BTreeSet<&str> = note.lines().collect();
        if causes.is_empty() {
            return Some(("the log could not be written, nor could the cause".into(), 1));
        }
        let causes: Vec<&str> = causes.into_iter().take(MAX_CAUSES).collect();
        Some((causes.join("; "), note.lines().count() as u64))
    }

    pub(super) fn clear(&self) {
        let _ = std::fs::remove_file(&self.0);
    }
}
