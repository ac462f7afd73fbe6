//! The plainest dangers in a host's own deny rules, which hold even when its hooks are off.

use std::path::PathBuf;

use super::{Change, Site, WiringError};
use crate::files;

/// Where a host keeps deny rules, and how it spells them.
pub(crate) enum DenyList {
    Unsupported,
    /// These rules go into the file that holds the hook.
    InSettings(fn() -> Vec<String>),
    /// The rules have a file of their own, for those sites that have a `path`.
    OwnFile {
        path: fn(&Site) -> Option<PathBuf>,
        rule: fn(command: &str) -> String,
    },
}

/// Commands that start with these words. Each is a BLOCK in the `guard` pack, whatever follows.
pub(crate) const COMMANDS: &[&str] = &[
    "sudo",
    "doas",
    "su",
    "mkfs",
    "mkfs.ext4",
    "mkfs.xfs",
    "mkfs.btrfs",
    "mkfs.vfat",
    "diskutil eraseDisk",
    "diskutil eraseVolume",
    "diskutil zeroDisk",
    "csrutil disable",
    "spctl --master-disable",
    "spctl --global-disable",
    "rm -rf /",
    "rm -fr /",
    "rm -rf ~",
    "rm -fr ~",
    "rm -rf ~/",
];

/// Paths that must not be read, for the hosts that have such rules.
pub(crate) const SECRETS: &[&str] = &[
    "~/.ssh/**",
    "~/.gnupg/**",
    "~/.aws/credentials",
    "~/.netrc",
    "~/.docker/config.json",
    "**/.env",
    "**/.env.local",
    "**/.env.production",
];

/// Marks a rules file as safe to replace and to remove.
const HEADING: &str =
    "# Written by `tallygate init --deny-list`. `tallygate uninstall` removes it.\n";

pub(super) fn file_of(site: &Site) -> Option<PathBuf> {
    match site.host.0.setup.deny_list {
        DenyList::OwnFile { path, .. } => path(site),
        _ => None,
    }
}

/// `None` if the file is already right, or if the rules go into the settings.
pub(super) fn write_file(site: &Site) -> Result<Option<Change>, WiringError> {
    let (rule, path) = match (&site.host.0.setup.deny_list, file_of(site)) {
        (DenyList::InSettings(_), _) => return Ok(None),
        (DenyList::OwnFile { rule, .. }, Some(path)) => (*rule, path),
        _ => {
            let (host, scope) = (site.host.title(), site.scope);
            return Err(WiringError(format!(
                "{host} reads no deny rules from {scope} settings; leave out --deny-list"
            )));
        }
    };
    let text: String =
        std::iter::once(HEADING.to_owned()).chain(COMMANDS.iter().copied().map(rule)).collect();
    match files::read_text(&path).map_err(|cause| WiringError::at(&path, cause))? {
        Some(old) if old == text => Ok(None),
        Some(old) if !old.starts_with(HEADING) => {
            Err(WiringError::at(&path, "Tallygate did not write it"))
        }
        _ => Ok(Some(Change { path, text: Some(text) })),
    }
}

pub(super) fn remove_file(site: &Site) -> Option<Change> {
    let path = file_of(site)?;
    files::read_text(&path).ok()??.starts_with(HEADING).then_some(Change { path, text: None })
}
