//! Hooks as entries under `hooks.EVENT` in a JSON settings file.

pub(crate) mod entries;
mod flaws;
pub(crate) mod schema;

use serde_json::{Value, json};

use super::command::OR_STOP;
use super::deny_list::DenyList;
use super::notes::Note;
use super::{
    Change, Flaw, HookCommand, HookFormat, Install, Settings, Site, Wired, Wiring, WiringError,
};
use crate::event::Kind;

/// Longer than the gate's own deadline, so that the gate answers first.
pub(crate) const TIMEOUT_SECONDS: u64 = 30;

/// One host's variety of this format.
pub(crate) struct JsonHooks {
    pub(crate) allows_comments: bool,
    pub(crate) allows_bom: bool,
    /// The `version` that the file must state.
    pub(crate) version: Option<u64>,
    /// Whether an event lists groups, `{"hooks": [ENTRY]}`, and not bare entries.
    pub(crate) groups_entries: bool,
    /// Whether `args` beside an entry's `command` reach the program.
    pub(crate) passes_args: bool,
    /// What an entry holds after `type` and `command`, such as its timeout.
    pub(crate) entry_fields: fn(Kind) -> Vec<(&'static str, Value)>,
    /// The timeout that an entry states, in seconds.
    pub(crate) timeout_of: fn(entry: &Value) -> Option<f64>,
    /// `None` if the host cannot be told what to do when the hook dies.
    pub(crate) fail_closed: Option<FailClosed>,
    /// Names the first value for which the host drops all hooks of a file.
    pub(crate) fatal_value: fn(settings: &Value) -> Option<String>,
}

/// The switch that makes a host stop a call when the entry's program dies.
pub(crate) struct FailClosed {
    name: &'static str,
    is_on: fn(entry: &Value) -> bool,
    turn: fn(entry: &mut Value, &HookCommand, on: bool),
}

impl FailClosed {
    pub(crate) const ON_FAILURE: Self = Self {
        name: "onFailure",
        is_on: |entry| entry["onFailure"] == "block",
        turn: |entry, _, on| match on {
            true => entry["onFailure"] = "block".into(),
            false => drop(entry.as_object_mut().map(|entry| entry.shift_remove("onFailure"))),
        },
    };

    /// For a host with no such setting, the shell that runs the hook refuses in its place.
    pub(crate) const BY_SHELL: Self = Self {
        name: OR_STOP.trim_ascii(),
        is_on: |entry| entry["command"].as_str().is_some_and(|line| line.ends_with(OR_STOP)),
        turn: |entry, command, on| {
            entry["command"] = (command.line() + if on { OR_STOP } else { "" }).into();
        },
    };
}

impl HookFormat for JsonHooks {
    fn hook_in(&self, site: &Site) -> Option<Wired> {
        let settings = Settings::open(&site.path, self.allows_comments).ok()?;
        let found = entries::before_a_call(&settings.value, site.host).next()?;
        let line = found.entry["command"].as_str().filter(|_| found.entry["args"].is_null());
        let written = line.map_or_else(|| found.command.line(), str::to_owned);
        Some(Wired { site: site.clone(), command: found.command, written })
    }

    fn install(
        &self,
        site: &Site,
        command: &HookCommand,
        install: &Install,
        noted: Option<Note>,
    ) -> Result<(Option<Change>, Note), WiringError> {
        let settings = Settings::open(&site.path, self.allows_comments)?;
        let mut note =
            noted.unwrap_or_else(|| Note { kept: empty_parts(&settings.value), ..Note::new(site) });
        let mut wanted = settings.value.clone();
        let odd = |cause| WiringError::at(&site.path, cause);
        self.add_entries(&mut wanted, site.host, command, install.fails_closed).map_err(odd)?;
        if let DenyList::InSettings(rules) = site.host.0.setup.deny_list
            && install.deny_list
        {
            add_deny_rules(&mut wanted, rules(), &mut note.denied).map_err(odd)?;
        }
        Ok((settings.change_to(&wanted)?, note))
    }

    fn uninstall(&self, site: &Site, note: &Note) -> Result<Option<Change>, WiringError> {
        let settings = Settings::open(&site.path, self.allows_comments)?;
        let mut wanted = settings.value.clone();
        let mut touched: Vec<_> =
            entries::remove(&mut wanted).into_iter().map(|event| ("hooks", event)).collect();
        if remove_deny_rules(&mut wanted, &note.denied) {
            touched.push(("permissions", "deny".into()));
        }
        for (outer, inner) in &touched {
            drop_if_empty(&mut wanted[outer], inner, &format!("/{outer}/{inner}"), &note.kept);
            drop_if_empty(&mut wanted, outer, &format!("/{outer}"), &note.kept);
        }
        let is_spent = match self.version {
            Some(version) => wanted == json!({ "version": version }),
            None => wanted == json!({}) && note.created.contains(&site.path),
        };
        if is_spent && site.path.is_file() && !site.path.is_symlink() {
            return Ok(Some(Change { path: site.path.clone(), text: None }));
        }
        settings.change_to(&wanted)
    }

    fn set_fails_closed(
        &self,
        wiring: &Wiring,
        site: &Site,
        fails_closed: bool,
    ) -> Result<Option<Change>, WiringError> {
        let Some(switch) = &self.fail_closed else { return Ok(None) };
        let settings = Settings::open(&site.path, self.allows_comments)?;
        let mut wanted = settings.value.clone();
        for (event, found) in entries::before_a_run(&settings.value, site.host) {
            if wiring.is_this_gate(&found.command)
                && (switch.is_on)(found.entry) != fails_closed
                && let Some(entry) = wanted.pointer_mut(&self.pointer_to(event, &found))
            {
                (switch.turn)(entry, &found.command, fails_closed);
            }
        }
        settings.change_to(&wanted)
    }

    fn flaws(
        &self,
        wiring: &Wiring,
        site: &Site,
        fails_closed: bool,
    ) -> Result<Vec<Flaw>, WiringError> {
        let settings = Settings::open(&site.path, self.allows_comments)?;
        let holds_the_hook = entries::before_a_call(&settings.value, site.host).next().is_some();
        Ok(if holds_the_hook {
            self.flaws_in(wiring, site, &settings, fails_closed)
        } else {
            Vec::new()
        })
    }
}

/// Lists in `added` those of the rules that the user did not have already.
fn add_deny_rules(
    settings: &mut Value,
    rules: Vec<String>,
    added: &mut Vec<String>,
) -> Result<(), String> {
    let permissions = entries::part(settings, "permissions", json!({}))?;
    let Value::Array(present) = entries::part(permissions, "deny", json!([]))? else {
        return Ok(());
    };
    for rule in rules {
        if !present.iter().any(|other| *other == rule) {
            present.push(rule.clone().into());
            added.retain(|earlier| *earlier != rule);
            added.push(rule);
        }
    }
    Ok(())
}

/// Whether any of the `added` rules was still there.
fn remove_deny_rules(settings: &mut Value, added: &[String]) -> bool {
    settings.pointer_mut("/permissions/deny").and_then(Value::as_array_mut).is_some_and(|present| {
        let before = present.len();
        present.retain(|rule| !added.iter().any(|ours| rule == ours));
        present.len() < before
    })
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
