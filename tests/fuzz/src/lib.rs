//! What the fuzz targets share. Whatever a fuzzer makes is data, and is never run.
//!
//! `seeds/TARGET` holds a target's first inputs, and `words/TARGET` its dictionary.

pub mod evidence;
pub mod keys;
pub mod scripts;

use std::io::{self, ErrorKind, Read};

use tallygate_receipts::Files;

/// What stands between the files of an input. The rest of its line is the file's name.
const NEXT_FILE: &str = "==> ";

/// The text before the first file, and each file's name and text.
pub fn files_in(input: &str) -> (&str, Vec<(&str, &str)>) {
    let mut parts = input.split(NEXT_FILE);
    let before = parts.next().unwrap_or_default();
    (before, parts.filter_map(|part| part.split_once('\n')).collect())
}

/// The text as an editor on Windows would save it.
pub fn from_windows(text: &str) -> String {
    format!("\u{feff}{}", text.trim_start_matches('\u{feff}').replace('\n', "\r\n"))
}

/// A number below `bound` that only `bytes` decide, so that a finding can be repeated.
pub fn chosen_by(bytes: &[u8], bound: usize) -> usize {
    let [a, b, c, d, ..] = *blake3::hash(bytes).as_bytes();
    u32::from_le_bytes([a, b, c, d]) as usize % bound
}

/// `bytes` with one bit changed.
pub fn tampered(bytes: &[u8]) -> Vec<u8> {
    let (mut changed, bit) = (bytes.to_vec(), chosen_by(bytes, 8 * bytes.len()));
    changed[bit / 8] ^= 1 << (bit % 8);
    changed
}

/// Files by their names. Of two with one name the later counts, as in an archive.
#[derive(Clone, Default)]
pub struct InMemory(pub std::collections::BTreeMap<String, Vec<u8>>);

impl Files for InMemory {
    fn names(&self) -> io::Result<Vec<String>> {
        Ok(self.0.keys().cloned().collect())
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.0.get(name).ok_or(ErrorKind::NotFound)?.as_slice()))
    }
}

/// Hands `read` the path of a file that holds `bytes`.
pub fn on_disk<T>(bytes: &[u8], read: impl FnOnce(&std::path::Path) -> T) -> T {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read(file.path())
}
