//! One log in a fleet's bundle, shown to the verifier as a store.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, PoisonError};

use tallygate_receipts::{Files, Note};

use super::archive::Archive;
use super::names::{self, POLICIES};

/// How the line that ends a checkpoint starts.
const SIGNATURE: &str = "— ";

/// Further unreadable checkpoints of one log would tell nothing new, and fill the memory.
const MAX_UNREADABLE: usize = 100;

pub(super) struct LogFiles {
    archive: Arc<Archive>,
    log: String,
    /// The checkpoints that a scan has yet to ask for. All logs' together would fill the memory.
    unread: Mutex<BTreeMap<String, String>>,
}

impl LogFiles {
    pub(super) fn new(archive: Arc<Archive>, log: &str) -> Self {
        Self { archive, log: log.to_owned(), unread: Mutex::default() }
    }

    pub(super) fn has_segments(&self) -> bool {
        self.archive
            .names(&names::in_log(&self.log, ""))
            .any(|it| names::log_of_segment(it).is_some())
    }

    /// By the paths that they would have in a store. One that is unreadable gets a count beyond
    /// every log's, so that it is reported with the last segment.
    fn checkpoints(&self) -> io::Result<BTreeMap<String, String>> {
        let file = self.archive.read(&names::in_log(&self.log, names::CHECKPOINTS))?;
        let (mut notes, mut text, mut unreadable) = (BTreeMap::new(), String::new(), 0);
        let file = String::from_utf8_lossy(file.as_deref().unwrap_or_default());
        let mut lines = file.split_inclusive('\n').peekable();
        while let Some(line) = lines.next().filter(|_| unreadable < MAX_UNREADABLE) {
            text += line;
            if lines
                .peek()
                .is_none_or(|next| line.starts_with(SIGNATURE) && !next.starts_with(SIGNATURE))
            {
                let name = text.parse().map(|note: Note| note.file_name()).unwrap_or_else(|_| {
                    unreadable += 1;
                    format!("{}-unreadable.note", u64::MAX)
                });
                let mut path = format!("checkpoints/{name}");
                if notes.contains_key(&path) {
                    path = path.replace(".note", &format!("-{}.note", notes.len()));
                }
                notes.insert(path, std::mem::take(&mut text));
            }
        }
        Ok(notes)
    }
}

impl Files for LogFiles {
    fn names(&self) -> io::Result<Vec<String>> {
        let folder = names::in_log(&self.log, "");
        let segments = self.archive.names(&folder).filter(|it| names::log_of_segment(it).is_some());
        let segments = segments.map(|path| path[folder.len()..].to_owned());
        Ok(self.checkpoints()?.into_keys().chain(segments).collect())
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Read + '_>> {
        if name.starts_with(POLICIES) {
            return self.archive.reader(name);
        }
        if !name.starts_with("checkpoints/") {
            return self.archive.reader(&names::in_log(&self.log, name));
        }
        let mut unread = self.unread.lock().unwrap_or_else(PoisonError::into_inner);
        if !unread.contains_key(name) {
            *unread = self.checkpoints()?;
        }
        Ok(Box::new(Cursor::new(unread.remove(name).ok_or(io::ErrorKind::NotFound)?)))
    }

    fn policy_names(&self) -> io::Result<Vec<String>> {
        Ok(self.archive.names(POLICIES).map(str::to_owned).collect())
    }
}
