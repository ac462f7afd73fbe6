//! Notes, beside the log, of what the log could not take.
//!
//! A count is the length of a file that holds nothing, since that can grow on a full disk. Where
//! the gate's home cannot be written at all, the note goes to the temporary folder.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tallygate_core::text;
use tallygate_receipts::Unwritten;

use crate::{Error, files};

/// The file of causes. It exists only while there is a gap to record.
const CAUSES: &str = "unrecorded";
/// The file that counts calls. Its lock guards all three files, so it is never removed.
pub(super) const CALLS: &str = "unrecorded-calls";
pub(super) const OTHER_EVENTS: &str = "unrecorded-events";

const MAX_CAUSE_BYTES: u64 = 64 << 10;
const MAX_CAUSES: usize = 10;

pub(super) struct Unrecorded {
    in_home: Note,
    in_temp: Note,
}

struct Note {
    dir: PathBuf,
    /// Whether it lies among other people's files, where it may also be cleaned away.
    is_exposed: bool,
}

impl Unrecorded {
    pub(super) fn of(home: &Path) -> Self {
        let user = rustix::process::geteuid().as_raw();
        let home_name = blake3::hash(home.as_os_str().as_encoded_bytes()).to_hex();
        let spare = std::env::temp_dir().join(format!("tallygate-{user}-{}", &home_name[..16]));
        Self {
            in_home: Note { dir: home.to_owned(), is_exposed: false },
            in_temp: Note { dir: spare, is_exposed: true },
        }
    }

    /// `counter` is [`CALLS`] or [`OTHER_EVENTS`].
    pub(super) fn add(&self, counter: &str, cause: &str) {
        // If neither folder can be written, the warning to the person is the only trace.
        let _ = self.in_home.add(counter, cause).or_else(|_| self.in_temp.add(counter, cause));
    }

    /// Has `record` write down each note, and clears those for which it succeeds.
    pub(super) fn settle(
        &self,
        mut record: impl FnMut(&Unwritten) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let notes = [&self.in_home, &self.in_temp].into_iter().filter(|note| note.exists());
        let locked: Vec<_> = notes.filter_map(|note| Some((note, note.lock().ok()?))).collect();
        // What went to the temporary folder may be incomplete, and then no count is the whole truth.
        let is_whole = locked.iter().all(|(note, _)| !note.is_exposed);
        for (note, calls) in locked {
            record(&note.read(is_whole))?;
            let _ = calls.set_len(0);
            let _ = [OTHER_EVENTS, CAUSES].map(|name| fs::remove_file(note.dir.join(name)));
        }
        Ok(())
    }
}

impl Note {
    fn exists(&self) -> bool {
        self.dir.join(CAUSES).exists()
    }

    fn add(&self, counter: &str, cause: &str) -> io::Result<()> {
        files::create_private_dir(&self.dir)?;
        let _lock = self.lock()?;
        let (mut causes, counter) = (self.open(CAUSES)?, self.open(counter)?);
        counter.set_len(counter.metadata()?.len() + 1)?;
        if causes.metadata().is_ok_and(|causes| causes.len() < MAX_CAUSE_BYTES) {
            // On a full disk the cause is lost, and the count stands.
            let _ = causes.write_all((text::one_line(cause, 300) + "\n").as_bytes());
        }
        Ok(())
    }

    fn read(&self, is_whole: bool) -> Unwritten {
        let mut bytes = Vec::new();
        let _ = self.open(CAUSES).and_then(|file| file.take(16 << 20).read_to_end(&mut bytes));
        let text = String::from_utf8_lossy(&bytes);
        let causes: Vec<&str> = BTreeSet::from_iter(text.lines()).into_iter().collect();
        let count = |name| fs::metadata(self.dir.join(name)).map_or(0, |file| file.len());
        let (calls, other_events) = (count(CALLS), count(OTHER_EVENTS));
        let is_counted = calls + other_events > 0;
        Unwritten {
            cause: match &causes[..causes.len().min(MAX_CAUSES)] {
                [] => "the log could not be written, nor could the cause".into(),
                causes => causes.join("; "),
            },
            calls: if is_counted { calls } else { text.lines().count() as u64 },
            other_events,
            is_exact: is_whole && is_counted,
        }
    }

    fn lock(&self) -> io::Result<File> {
        if self.is_exposed {
            let folder = fs::symlink_metadata(&self.dir)?;
            if !folder.is_dir() || folder.uid() != rustix::process::geteuid().as_raw() {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
        }
        let file = self.open(CALLS)?;
        file.lock().map(|()| file)
    }

    fn open(&self, name: &str) -> io::Result<File> {
        files::private().read(true).append(true).create(true).open(self.dir.join(name))
    }
}
