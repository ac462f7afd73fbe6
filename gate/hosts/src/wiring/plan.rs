//! Working out a change to a host's files, and then making it.

use std::fs;
use std::path::{Path, PathBuf};

use super::notes::{Note, Notes};
use super::{HookCommand, Site, Wiring, WiringError, deny_list};
use crate::{Folders, files};

/// What to install.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Install {
    /// The absolute path of `tallygate`.
    pub program: PathBuf,
    /// Whether the host should stop a call when the hook fails.
    pub fails_closed: bool,
    /// Whether the plainest dangers also go into the host's own deny rules.
    pub deny_list: bool,
}

impl Install {
    pub fn new(program: PathBuf) -> Self {
        Self { program, fails_closed: false, deny_list: false }
    }
}

/// Changes that have not been made yet.
#[derive(Debug)]
#[must_use]
pub struct Plan {
    folders: Folders,
    site: Site,
    changes: Vec<Change>,
    noted: Noted,
}

/// One file that would not stay as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    pub path: PathBuf,
    /// `None` if it is removed.
    pub text: Option<String>,
}

#[derive(Debug)]
enum Noted {
    Installed(Note),
    Removed(Option<Note>),
    Unchanged,
}

impl Wiring {
    /// Puts the hook into `site` once, beside everything else that is there.
    pub fn install(&self, site: &Site, install: &Install) -> Result<Plan, WiringError> {
        let noted = Notes::read(&self.folders).about(&site.path).cloned();
        let command = HookCommand::new(&install.program, site.host, &self.folders.gate)?;
        let (change, note) = site.host.0.setup.format.install(site, &command, install, noted)?;
        let rules_file = if install.deny_list { deny_list::write_file(site)? } else { None };
        Ok(self.plan(site, change.into_iter().chain(rules_file), Noted::Installed(note)))
    }

    /// Takes out the hook and the deny rules that came with it. It needs no room on the disk.
    pub fn uninstall(&self, site: &Site) -> Result<Plan, WiringError> {
        let note = Notes::read(&self.folders).about(&site.path).cloned();
        let known = note.clone().unwrap_or_else(|| Note::new(site));
        let change = site.host.0.setup.format.uninstall(site, &known)?;
        Ok(self.plan(
            site,
            change.into_iter().chain(deny_list::remove_file(site)),
            Noted::Removed(note),
        ))
    }

    /// Makes a call stop, or run, when this gate's hook in `site` dies. It changes nothing else.
    pub fn keep_in_step(&self, site: &Site, fails_closed: bool) -> Result<Plan, WiringError> {
        let change = site.host.0.setup.format.set_fails_closed(self, site, fails_closed)?;
        Ok(self.plan(site, change, Noted::Unchanged))
    }

    fn plan(&self, site: &Site, changes: impl IntoIterator<Item = Change>, noted: Noted) -> Plan {
        let changes = changes.into_iter().collect();
        Plan { folders: self.folders.clone(), site: site.clone(), changes, noted }
    }
}

impl Plan {
    /// Empty if everything is already as it should be.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub fn apply(&self) -> Result<(), WiringError> {
        let amend = |note| Notes::amend(&self.folders, &self.site.path, note);
        match &self.noted {
            Noted::Unchanged => self.write(),
            Noted::Installed(note) => self.write().and_then(|()| amend(Some(note))),
            Noted::Removed(note) => {
                // The note goes first, so that a running session does not take this for tampering.
                let _ = amend(None);
                self.write().inspect_err(|_| drop(amend(note.as_ref())))?;
                let rules = deny_list::file_of(&self.site)
                    .filter(|file| self.changes.iter().any(|c| c.path == *file));
                let created = note.iter().flat_map(|note| &note.created).map(PathBuf::as_path);
                for folder in rules.as_deref().and_then(Path::parent).into_iter().chain(created) {
                    // This fails, and so keeps the folder, unless it is empty.
                    let _ = fs::remove_dir(folder);
                }
                Ok(())
            }
        }
    }

    fn write(&self) -> Result<(), WiringError> {
        self.changes.iter().try_for_each(|Change { path, text }| {
            let done = text
                .as_ref()
                .map_or_else(|| fs::remove_file(path), |text| files::replace(path, text));
            done.map_err(|cause| {
                WiringError::at(path, format_args!("it cannot be changed: {cause}"))
            })
        })
    }
}
