//! Claude Code's switches.

use std::path::Path;

use serde_json::Value;

use super::{Files, Flaw, disabled, entry, schema};
use crate::wiring::notes::Notes;
use crate::wiring::{Scope, Settings, Wired, Wiring, entries, plugin};
use crate::{Folders, Host};

/// What `--bare` and `--safe-mode` set. Either can also be set by hand.
const SKIPS_HOOKS: [&str; 2] = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"];

pub(super) fn flaws(wiring: &Wiring, files: &Files, wired: &[Wired]) -> Vec<Flaw> {
    let is_managed = wired.iter().any(|wired| wired.site.scope == Scope::Managed);
    let mut flaws = Vec::new();
    for (site, settings) in files {
        let by_administrator = site.scope == Scope::Managed;
        let how = match off_switch(&settings.value) {
            Some(how) if by_administrator || !is_managed => how,
            _ if by_administrator
                && !is_managed
                && settings.value["allowManagedHooksOnly"] == true =>
            {
                "`allowManagedHooksOnly` is true".into()
            }
            _ => continue,
        };
        flaws.push(disabled(&site.path, how));
    }
    for name in SKIPS_HOOKS.into_iter().filter(|_| !is_managed) {
        if wiring.folders.var(name).is_some_and(|value| is_on(&value)) {
            flaws.push(disabled("the environment".as_ref(), format_args!("{name} is set")));
        }
    }
    flaws
}

fn off_switch(settings: &Value) -> Option<String> {
    if settings["disableAllHooks"] == true {
        return Some("`disableAllHooks` is true".into());
    }
    let is_set = |name: &&str| {
        settings["env"].get(name).is_some_and(|value| is_on(value.to_string().trim_matches('"')))
    };
    SKIPS_HOOKS.into_iter().find(is_set).map(|name| format!("`env` sets {name}"))
}

fn is_on(value: &str) -> bool {
    ["1", "true", "yes", "on"].iter().any(|word| value.trim().eq_ignore_ascii_case(word))
}

/// Whether a running session would lose the gate by taking up this changed settings file.
pub(crate) fn switches_gate_off(file: &Path, folders: &Folders) -> bool {
    let host = Host::ClaudeCode;
    let value = Settings::open(file, host).map(|settings| settings.value).unwrap_or_default();
    let notes = Notes::read(folders);
    let needs_the_plugin = !notes.sites().any(|site| site.host == host);
    if off_switch(&value).is_some()
        || (needs_the_plugin && plugin::switch_in(&value) == Some(false))
    {
        return true;
    }
    let is_whole = || {
        let holds = |found: entries::Found<'_>| {
            let program = found.command.program();
            let runs = program.is_relative() || program.is_file();
            runs && found.command.names_home(&folders.gate)
                && entry::weakness(&found, host).is_none()
        };
        entries::before_a_call(&value, host).any(holds)
            && entry::missing_events(&value, host).is_empty()
            && schema::fatal_value(&value, host).is_none()
    };
    // `uninstall` strikes its note first.
    notes.about(file).is_some() && !is_whole()
}
