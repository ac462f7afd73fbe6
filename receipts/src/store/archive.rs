//! A store in a tar archive, read where it lies.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use tallygate_core::text::one_line;

use super::{Files, LARGEST_WHOLE_FILE};
use crate::error::{Doing, Error, Result};
use crate::files::Handle;
use crate::layout;

/// No system unpacks a longer path.
const LONGEST_PATH: usize = 4_096;

pub(super) struct Archive {
    file: File,
    /// The range of the archive that holds each file, by the file's name.
    entries: BTreeMap<String, Range<u64>>,
}

impl Archive {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let Handle { file, len, .. } = Handle::read_only(path.to_owned())?;
        let mut entries = BTreeMap::new();
        let indexed = index(&file, len, &mut entries);
        let root = entries.keys().find_map(|path| {
            let name = path.rsplit('/').next()?;
            layout::first_of(name).and(path.strip_suffix(name))
        });
        // What fails before its first file is most likely no archive at all.
        if !entries.is_empty() {
            indexed.doing("read", path)?;
        }
        let root = root.ok_or_else(|| Error::NotAStore(path.to_owned()))?;
        let inside = |(path, bytes): (&String, &Range<u64>)| {
            Some((path.strip_prefix(root)?.to_owned(), bytes.clone()))
        };
        Ok(Self { entries: entries.iter().filter_map(inside).collect(), file })
    }
}

/// Of two entries with one name the later counts, as it does when the archive is unpacked.
fn index(file: &File, len: u64, entries: &mut BTreeMap<String, Range<u64>>) -> io::Result<()> {
    for entry in tar::Archive::new(file).entries_with_seek()? {
        let entry = entry?;
        let start = entry.raw_file_position();
        let end = start.saturating_add(entry.size());
        let path = entry.path_bytes();
        if path.len() > LONGEST_PATH {
            return Err(io::Error::other("a path in it is longer than 4,096 bytes"));
        }
        let path = String::from_utf8_lossy(&path).into_owned();
        // Only segments are read in pieces.
        if entry.size() > LARGEST_WHOLE_FILE && !path.ends_with(".jsonl") {
            let (path, limit) = (one_line(&path, 200), LARGEST_WHOLE_FILE >> 20);
            return Err(io::Error::other(format!("{path} is over {limit} MiB")));
        }
        if entry.header().entry_type().is_file() {
            entries.insert(path, start..end);
        }
        if end > len {
            return Err(io::Error::other("the archive is cut short"));
        }
    }
    Ok(())
}

impl Files for Archive {
    fn names(&self) -> io::Result<Vec<String>> {
        Ok(self.entries.keys().cloned().collect())
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Read + '_>> {
        let bytes = self.entries.get(name).ok_or(io::ErrorKind::NotFound)?;
        Ok(Box::new(OffsetReader(&self.file, bytes.start).take(bytes.end - bytes.start)))
    }
}

/// A reader with its own position, so that several threads can read one file.
pub struct OffsetReader<'a>(pub &'a File, pub u64);

impl Read for OffsetReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, self.1).inspect(|&size| self.1 += size as u64)
    }
}
