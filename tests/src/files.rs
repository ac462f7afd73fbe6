//! Looking through what the programs have left on disk.

use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::Sandbox;

/// Among the hashes of a test's log, a shorter run of hex digits turns up by chance.
const UNLIKELY_HEX_DIGITS: usize = 12;

/// The files at any depth of `folder`, in order.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    entries.map(|entry| entry.unwrap().into_path()).filter(|path| !path.is_dir()).collect()
}

/// Those of [`files_under`] whose names end in `suffix`.
pub fn files_ending(folder: &Path, suffix: &str) -> Vec<PathBuf> {
    let mut files = files_under(folder);
    files.retain(|file| file.to_string_lossy().ends_with(suffix));
    files
}

impl Sandbox {
    /// The files in the gate's home that hold `text`.
    #[track_caller]
    pub fn files_holding(&self, text: &str) -> Vec<PathBuf> {
        let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
        assert!(!is_hex || text.len() >= UNLIKELY_HEX_DIGITS, "a hash may hold {text} by chance");
        let mut files = files_under(&self.home.join(".tallygate"));
        files.retain(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).contains(text));
        files
    }
}
