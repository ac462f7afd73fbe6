//! Whether `find` would pick an entry.

use std::fs;
use std::path::Path;

use tallygate_core::disk::{Selection, Test};

use super::glob::fits;

/// An entry in or under the folder that a selection starts from.
pub(super) struct Entry<'a> {
    pub(super) path: &'a Path,
    /// The entry's path, relative to the folder that the selection starts from.
    pub(super) below: &'a Path,
    /// `f`, `d` or `l`.
    pub(super) kind: char,
}

impl Entry<'_> {
    pub(super) fn is_picked(&self, selection: &Selection) -> bool {
        let depth = self.depth();
        depth >= selection.min_depth
            && selection.max_depth.is_none_or(|most| depth <= most)
            && self.passes_any(&selection.any, selection)
    }

    pub(super) fn is_entered(&self, selection: &Selection) -> bool {
        let depth = self.depth();
        selection.max_depth.is_none_or(|most| depth < most)
            && !(depth >= selection.min_depth && self.passes_any(&selection.pruned, selection))
    }

    fn depth(&self) -> usize {
        self.below.components().count()
    }

    fn passes_any(&self, alternatives: &[Vec<Test>], selection: &Selection) -> bool {
        alternatives
            .iter()
            .any(|tests| tests.iter().all(|test| self.passes(test, &selection.start)))
    }

    fn passes(&self, test: &Test, start: &str) -> bool {
        let name = || match self.below.file_name() {
            Some(name) => name.to_string_lossy(),
            None if start == "." => ".".into(),
            None => self.path.file_name().unwrap_or_default().to_string_lossy(),
        };
        match test {
            Test::Name(glob) => fits(glob, &name()),
            Test::AnyCaseName(glob) => fits(&glob.to_lowercase(), &name().to_lowercase()),
            Test::Path(glob) if self.depth() == 0 => fits(glob, start),
            Test::Path(glob) => fits(glob, &Path::new(start).join(self.below).to_string_lossy()),
            Test::Type(letters) => letters.contains(self.kind),
            Test::Empty if self.kind == 'd' => {
                fs::read_dir(self.path).is_ok_and(|mut entries| entries.next().is_none())
            }
            Test::Empty => self.path.symlink_metadata().is_ok_and(|file| file.len() == 0),
            Test::Not(test) => !self.passes(test, start),
            _ => true,
        }
    }
}
