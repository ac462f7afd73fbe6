//! Which shared state a home has used. With another, or an empty one, totals would start at zero.

use std::path::{Path, PathBuf};

use crate::files::{self, Worth};
use crate::{Error, Home};

const MAX_BYTES: u64 = 1024;

pub struct Remembered {
    file: PathBuf,
    id: Option<String>,
}

impl Remembered {
    pub fn in_home(home: &Home) -> Result<Self, Error> {
        let file = home.dir().join("shared-state");
        let bytes = files::read(&file, MAX_BYTES).map_err(Error::file("read", &file))?;
        let id = bytes.map(|bytes| {
            String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim().to_lowercase()
        });
        Ok(Self { file, id })
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// The id that the home held when this was made.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    pub fn keep(&self, id: &str) -> Result<(), Error> {
        if self.id() == Some(id) {
            return Ok(());
        }
        files::replace(&self.file, format!("{id}\n").as_bytes(), Worth::Durable)
            .map_err(Error::file("write", &self.file))
    }
}
