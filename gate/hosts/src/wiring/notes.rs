//! What was installed where, so that it can be kept in step from any folder and undone exactly.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Site, WiringError};
use crate::{Folders, files};

/// `wired.json` in the gate's home.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Notes {
    wired: Vec<Note>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Note {
    #[serde(flatten)]
    pub(super) site: Site,
    /// The file and the folders around it that were made for the hook, innermost first.
    #[serde(default)]
    pub(super) created: Vec<PathBuf>,
    /// Pointers to the objects and lists that were there before, and stay even if they end up empty.
    #[serde(default)]
    pub(super) kept: Vec<String>,
    /// The deny rules that were added.
    #[serde(default)]
    pub(super) denied: Vec<String>,
}

impl Note {
    /// The note for a site that the hook is about to be put in.
    pub(super) fn new(site: &Site) -> Self {
        let absent = site.path.ancestors().take_while(|path| path.symlink_metadata().is_err());
        let created = absent.map(Path::to_owned).collect();
        Self { site: site.clone(), created, kept: Vec::new(), denied: Vec::new() }
    }
}

impl Notes {
    /// An unreadable file counts as empty, because `uninstall` must work without it.
    pub(crate) fn read(folders: &Folders) -> Self {
        let text = files::read_text(&file(folders)).ok().flatten().unwrap_or_default();
        serde_json::from_str(&text).unwrap_or_default()
    }

    pub(crate) fn sites(&self) -> impl Iterator<Item = &Site> {
        self.wired.iter().map(|note| &note.site)
    }

    pub(crate) fn about(&self, path: &Path) -> Option<&Note> {
        self.wired.iter().find(|note| files::same(&note.site.path, path))
    }

    /// Puts `note` in the place of whatever was noted about `path`.
    pub(super) fn amend(
        folders: &Folders,
        path: &Path,
        note: Option<&Note>,
    ) -> Result<(), WiringError> {
        let mut notes = Self::read(folders);
        if notes.about(path) == note {
            return Ok(());
        }
        notes.wired.retain(|old| !files::same(&old.site.path, path));
        notes.wired.extend(note.cloned());
        let file = file(folders);
        let text =
            serde_json::to_string_pretty(&notes).map_err(|cause| WiringError::at(path, cause))?;
        files::replace(&file, &(text + "\n")).map_err(|cause| WiringError::at(&file, cause))
    }
}

fn file(folders: &Folders) -> PathBuf {
    folders.gate.join("wired.json")
}
