//! Converts the two files of `@justfortytwo/gate`, called the old gate here, to a `[tiers]` table.
//! Whatever changes on the way gets a note.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use tallygate_core::{Time, when};
use tallygate_policy::Tier;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::manifest::{self, Setting};
use super::pattern;
use crate::allow::Allowance;

/// Something that was not carried over as it stood.
#[derive(Serialize)]
pub(super) struct Note {
    pub(super) file: String,
    pub(super) line: usize,
    pub(super) text: String,
    /// Whether a call that waited for a person may now run.
    pub(super) loosens: bool,
}

#[derive(Default)]
pub(super) struct Conversion {
    default: Option<Tier>,
    tools: Table,
    commands: Table,
    guarded: Array,
    allow: toml_edit::ArrayOfTables,
    pub(super) notes: Vec<Note>,
    /// Where the next note belongs.
    place: (String, usize),
}

#[derive(Deserialize)]
struct AllowlistLine {
    command_glob: String,
    cwd_glob: Option<String>,
    expires_at: Option<String>,
    approved_by: Option<String>,
    note: Option<String>,
}

impl Conversion {
    pub(super) fn add_manifest(&mut self, file: &Path, text: &str) {
        for setting in manifest::settings(text) {
            let line = setting.as_ref().map_or_else(|line| *line, |setting| setting.line);
            self.place = (file.display().to_string(), line);
            match setting {
                Ok(setting) => self.add_setting(&setting),
                Err(_) => self.note("this is not `key = value`, and is left out".into(), true),
            }
        }
        if self.default.is_none() {
            self.place.1 = 1;
            self.note(
                "there is no default_tier: it was internal, and is external now".into(),
                false,
            );
        }
    }

    fn add_setting(&mut self, Setting { section, key, values, .. }: &Setting<'_>) {
        match (section.to_lowercase().as_str(), key.to_lowercase().as_str()) {
            ("", "default_tier") => self.default = Some(self.tier(values)),
            ("tiers", _) => self.add_tool(key, values),
            ("bash", _) => self.add_pattern(key, values),
            ("guard", "files") => self.guarded.extend(values.iter().map(|file| literal_path(file))),
            _ => {
                let name = [*section, key].join(".");
                self.note(format!("{} has no counterpart", name.trim_start_matches('.')), true);
            }
        }
    }

    /// The old gate let a call with a misspelt tier run. Here it waits for a person.
    fn tier(&mut self, values: &[&str]) -> Tier {
        values.join(",").parse().unwrap_or_else(|error| {
            self.note(format!("{error}, so it is taken as external"), false);
            Tier::External
        })
    }

    fn add_tool(&mut self, name: &str, values: &[&str]) {
        // In the old gate the first prefix won, and here the longest does.
        let hides = |earlier: &&str| {
            let stem =
                earlier.strip_suffix('*').filter(|_| name.ends_with('*') && *earlier != name);
            stem.is_some_and(|stem| name.starts_with(stem))
        };
        let earlier = self.tools.iter().map(|(earlier, _)| earlier).find(hides).map(str::to_owned);
        if let Some(earlier) = earlier {
            return self
                .note(format!("{name} never applied after {earlier}, and is left out"), false);
        }
        if name.trim_end_matches('*').contains('*') {
            return self
                .note(format!("{name} never applied: only a last `*` is a wildcard"), false);
        }
        self.tools[name] = value(self.tier(values).as_str());
    }

    fn add_pattern(&mut self, source: &str, values: &[&str]) {
        let pattern = match pattern::convert(source) {
            Ok(pattern) => pattern,
            Err(error) => return self.note(format!("{source} is left out: {error}"), true),
        };
        if pattern.widened {
            let text = format!("{source} has a look-around or a back-reference; it is widened to");
            self.note(format!("{text} {}", pattern.text), false);
        } else if [r"\\b", r"\\s"].iter().any(|doubled| source.contains(doubled)) {
            self.note(format!("{source} is kept as written: it matches real backslashes"), false);
        }
        // Widening can make two patterns one.
        let before = self.commands.get(&pattern.text).and_then(|old| old.as_str()?.parse().ok());
        let tier = self.tier(values).max(before.unwrap_or(Tier::Read));
        self.commands[&pattern.text] = value(tier.as_str());
    }

    pub(super) fn add_allowlist(&mut self, file: &Path, text: &str, now: Time) {
        let lines = (1..).zip(text.lines().map(str::trim));
        for (line, text) in lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#')) {
            self.place = (file.display().to_string(), line);
            match allowance(text, now) {
                Ok(entry) => self.allow.push(entry),
                Err(why) => self.note(format!("this entry is left out: {why}"), false),
            }
        }
    }

    fn note(&mut self, text: String, loosens: bool) {
        let (file, line) = self.place.clone();
        self.notes.push(Note { file, line, text, loosens });
    }

    /// How many tools, patterns, guarded files and allowlist entries were carried over.
    pub(super) fn counts(&self) -> [usize; 4] {
        [self.tools.len(), self.commands.len(), self.guarded.len(), self.allow.len()]
    }

    /// Turns the pack on in a policy, and gives it this table.
    pub(super) fn add_to(&self, policy: &mut DocumentMut) {
        let packs =
            policy.entry("packs").or_insert(value(Array::from_iter(["guard", "infra", "self"])));
        let is_tiers = |pack: &toml_edit::Value| {
            pack.as_str().is_some_and(|name| name.eq_ignore_ascii_case("tiers"))
        };
        if let Some(packs) = packs.as_array_mut().filter(|packs| !packs.iter().any(is_tiers)) {
            packs.push("tiers");
        }
        // The old gate kept a call until a person approved it, and never used the host's prompt.
        let decor = policy.get("escalation").and_then(|old| Some(old.as_value()?.decor().clone()));
        let mut queue = toml_edit::Value::from("queue");
        *queue.decor_mut() = decor.unwrap_or_default();
        policy["escalation"] = Item::Value(queue);
        // The old gate had no routes: a tool's tier alone said whether it ran.
        if let Some(mandate) =
            policy.entry("mandate").or_insert_with(toml_edit::table).as_table_like_mut()
        {
            mandate.entry("unknown_tool").or_insert(value("ALLOW"));
        }
        policy["tiers"] = self.table().into();
    }

    fn table(&self) -> Table {
        let mut table = Table::new();
        if let Some(default) = self.default {
            table["default"] = value(default.as_str());
        }
        if self.default.is_some() || !self.tools.is_empty() {
            // The old gate knew no families: a tool that it did not name had the default tier.
            table["families"] = value(toml_edit::InlineTable::new());
        }
        if !self.guarded.is_empty() {
            table["guarded"] = value(self.guarded.clone());
        }
        for (name, part) in [("tools", &self.tools), ("commands", &self.commands)] {
            if !part.is_empty() {
                table[name] = Item::Table(part.clone());
            }
        }
        table["allow"] = Item::ArrayOfTables(self.allow.clone());
        table
    }
}

/// The old gate named its guarded files literally, while ours are globs.
fn literal_path(file: &str) -> String {
    let escaped = |c| matches!(c, '[' | ']' | '{' | '}').then_some('\\').into_iter().chain([c]);
    file.trim_start_matches("./").trim_end_matches('/').chars().flat_map(escaped).collect()
}

fn allowance(line: &str, now: Time) -> Result<Table> {
    let line: AllowlistLine = serde_json::from_str(line)?;
    let read = |text: String| {
        when::dated(&text).with_context(|| format!("its expiry `{text}` is not a time"))
    };
    let expires = line.expires_at.filter(|text| !text.is_empty()).map(read).transpose()?;
    if let Some(past) = expires.filter(|expires| *expires <= now) {
        bail!("it expired on {}", past.date_naive());
    }
    let folder = line.cwd_glob.filter(|glob| !matches!(glob.as_str(), "" | "*"));
    let (command, approver, note) = (line.command_glob, line.approved_by, line.note);
    Allowance { command, folder, expires, approver, note }.to_table(None)
}
