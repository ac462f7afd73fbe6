//! A store in a folder.

use std::io::{self, Read};
use std::path::PathBuf;

use super::Files;
use crate::error::{Error, Result};
use crate::files::{self, Handle};
use crate::layout;

pub(super) struct Folder(pub(super) PathBuf);

impl Folder {
    /// A store that has lost every segment is still a store, so that the loss is reported.
    pub(super) fn is_store(&self) -> Result<bool> {
        let telling = |name: &String| {
            layout::first_of(name).is_some()
                || [layout::LOCK, layout::CHECKPOINTS].contains(&&**name)
        };
        Ok(self.0.is_dir() && files::list(&self.0)?.iter().any(telling))
    }
}

impl Files for Folder {
    fn names(&self) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for folder in [layout::CHECKPOINTS, layout::POLICIES] {
            let listed = files::list(&self.0.join(folder)).map_err(cause)?;
            names.extend(listed.iter().map(|name| format!("{folder}/{name}")));
        }
        names.extend(files::list(&self.0).map_err(cause)?);
        Ok(names)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn Read + '_>> {
        let handle = Handle::read_only(self.0.join(name)).map_err(cause)?;
        // What is appended later is left out: its bodies may lie beyond what has been read.
        Ok(Box::new(handle.file.take(handle.len)))
    }
}

fn cause(error: Error) -> io::Error {
    match error {
        Error::Io { cause, .. } => cause,
        other => io::Error::other(other),
    }
}
