//! Working out a change to a host's files, and then making it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::notes::{Note, Notes};
use super::{HookCommand, Settings, Site, Wiring, WiringError, deny_list, entries};
use crate::{Folders, Host, files};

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
    /// Leaves one entry for each event in `site`, beside everything else that is there.
    pub fn install(&self, site: &Site, install: &Install) -> Result<Plan, WiringError> {
        let settings = Settings::open(&site.path, site.host)?;
        let mut note =
            Notes::read(&self.folders).about(&site.path).cloned().unwrap_or_else(|| Note {
                site: site.clone(),
                created: absent_around(&site.path),
                kept: empty_parts(&settings.value),
                denied: Vec::new(),
            });
        let command = HookCommand::new(&install.program, site.host, &self.folders.gate)?;
        let mut wanted = settings.value.clone();
        let odd = |cause| WiringError::at(&site.path, cause);
        entries::add(&mut wanted, site.host, &command, install.fails_closed).map_err(odd)?;
        let mut rules_file = None;
        if install.deny_list && site.host == Host::ClaudeCode {
            deny_list::add_to_settings(&mut wanted, &mut note.denied).map_err(odd)?;
        } else if install.deny_list {
            rules_file = deny_list::write_file(site)?;
        }
        let changes = rewritten(site, &settings, &wanted)?.into_iter().chain(rules_file).collect();
        Ok(self.plan(site, changes, Noted::Installed(note)))
    }

    /// Takes out the hook and the deny rules that came with it. It needs no room on the disk.
    pub fn uninstall(&self, site: &Site) -> Result<Plan, WiringError> {
        let settings = Settings::open(&site.path, site.host)?;
        let note = Notes::read(&self.folders).about(&site.path).cloned();
        let (created, kept, denied) =
            note.clone().map(|n| (n.created, n.kept, n.denied)).unwrap_or_default();
        let mut wanted = settings.value.clone();
        let mut touched: Vec<_> =
            entries::remove(&mut wanted).into_iter().map(|e| ("hooks", e)).collect();
        if deny_list::remove_from_settings(&mut wanted, &denied) {
            touched.push(("permissions", "deny".into()));
        }
        for (outer, inner) in &touched {
            drop_if_empty(&mut wanted[outer], inner, &format!("/{outer}/{inner}"), &kept);
            drop_if_empty(&mut wanted, outer, &format!("/{outer}"), &kept);
        }
        let is_spent = match site.host {
            Host::Copilot => wanted == json!({ "version": 1 }),
            _ => wanted == json!({}) && created.contains(&site.path),
        };
        let change = if is_spent && site.path.is_file() && !site.path.is_symlink() {
            Some(Change { path: site.path.clone(), text: None })
        } else {
            rewritten(site, &settings, &wanted)?
        };
        let changes = change.into_iter().chain(deny_list::remove_file(site)).collect();
        Ok(self.plan(site, changes, Noted::Removed(note)))
    }

    /// Sets or clears `onFailure` for this gate's hook in `site`, and changes nothing else.
    pub fn keep_in_step(&self, site: &Site, fails_closed: bool) -> Result<Plan, WiringError> {
        let mut changes = Vec::new();
        if entries::can_fail_closed(site.host, entries::events(site.host)[0]) {
            let settings = Settings::open(&site.path, site.host)?;
            let mut wanted = settings.value.clone();
            entries::set_closed(&mut wanted, site.host, fails_closed, |command| {
                self.is_this_gate(command)
            });
            changes.extend(rewritten(site, &settings, &wanted)?);
        }
        Ok(self.plan(site, changes, Noted::Unchanged))
    }

    fn plan(&self, site: &Site, changes: Vec<Change>, noted: Noted) -> Plan {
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
                    // Only an empty one goes.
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

fn rewritten(
    site: &Site,
    settings: &Settings,
    wanted: &Value,
) -> Result<Option<Change>, WiringError> {
    let change = |text| Change { path: site.path.clone(), text: Some(text) };
    (settings.value != *wanted).then(|| settings.text_for(wanted).map(change)).transpose()
}

fn absent_around(path: &Path) -> Vec<PathBuf> {
    path.ancestors()
        .take_while(|path| path.symlink_metadata().is_err())
        .map(Path::to_owned)
        .collect()
}

fn is_empty(part: &Value) -> bool {
    *part == json!([]) || *part == json!({})
}

fn empty_parts(settings: &Value) -> Vec<String> {
    let mut pointers = Vec::new();
    for outer in ["hooks", "permissions"] {
        let inner =
            settings[outer].as_object().into_iter().flatten().filter(|(_, part)| is_empty(part));
        pointers.extend(inner.map(|(key, _)| format!("/{outer}/{key}")));
        pointers.extend(is_empty(&settings[outer]).then(|| format!("/{outer}")));
    }
    pointers
}

fn drop_if_empty(parent: &mut Value, key: &str, pointer: &str, kept: &[String]) {
    if is_empty(&parent[key])
        && !kept.iter().any(|kept| kept == pointer)
        && let Some(fields) = parent.as_object_mut()
    {
        fields.shift_remove(key);
    }
}
