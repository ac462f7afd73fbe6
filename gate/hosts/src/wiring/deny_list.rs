//! The plainest dangers in a host's own deny rules, which hold even when its hooks are off.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Change, Scope, Site, WiringError, entries};
use crate::{Host, files};

/// Commands that start with these words. Each is a BLOCK in the `guard` pack, whatever follows.
const COMMANDS: &[&str] = &[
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

/// Only Claude Code has deny rules for paths.
const SECRETS: &[&str] = &[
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

/// Adds Claude Code's rules, and lists in `added` those that the user did not have already.
pub(super) fn add_to_settings(settings: &mut Value, added: &mut Vec<String>) -> Result<(), String> {
    let permissions = entries::part(settings, "permissions", json!({}))?;
    let Value::Array(present) = entries::part(permissions, "deny", json!([]))? else {
        return Ok(());
    };
    // As a prefix, a path would take in everything below it.
    let rest = |words: &str| if words.ends_with(['/', '~']) { "" } else { ":*" };
    let commands = COMMANDS.iter().map(|words| format!("Bash({words}{})", rest(words)));
    for rule in commands.chain(SECRETS.iter().map(|path| format!("Read({path})"))) {
        if !present.iter().any(|other| *other == rule) {
            present.push(rule.clone().into());
            added.retain(|earlier| *earlier != rule);
            added.push(rule);
        }
    }
    Ok(())
}

/// Whether any of the `added` rules was still there.
pub(super) fn remove_from_settings(settings: &mut Value, added: &[String]) -> bool {
    settings.pointer_mut("/permissions/deny").and_then(Value::as_array_mut).is_some_and(|present| {
        let before = present.len();
        present.retain(|rule| !added.iter().any(|ours| rule == ours));
        present.len() < before
    })
}

/// Where the host keeps rules apart from its settings. Gemini ignores a project's.
pub(super) fn file_of(site: &Site) -> Option<PathBuf> {
    match (site.host, site.scope) {
        (Host::Codex, _) => Some(site.path.with_file_name("rules/tallygate.rules")),
        (Host::Gemini, Scope::User) => Some(site.path.with_file_name("policies/tallygate.toml")),
        _ => None,
    }
}

/// `None` if the file is already right.
pub(super) fn write_file(site: &Site) -> Result<Option<Change>, WiringError> {
    let lacking = || {
        let (host, scope) = (site.host.title(), site.scope);
        WiringError(format!(
            "{host} reads no deny rules from {scope} settings; leave out --deny-list"
        ))
    };
    let path = file_of(site).ok_or_else(lacking)?;
    let rule = |words: &&str| match site.host {
        Host::Codex => {
            let pattern = json!(words.split(' ').collect::<Vec<_>>());
            format!("prefix_rule(pattern = {pattern}, decision = \"forbidden\")\n")
        }
        _ => format!(
            "\n[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = \"{words}\"\n\
             decision = \"deny\"\npriority = 900\n"
        ),
    };
    let text: String =
        std::iter::once(HEADING.to_owned()).chain(COMMANDS.iter().map(rule)).collect();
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
