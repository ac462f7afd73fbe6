//! `policy diff`: what one policy says otherwise than another.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use tallygate_analysis::{Backend, StoreArgs};
use tallygate_core::Layer;
use tallygate_core::text::printable;
use tallygate_policy::{KeyChange, Policy, PolicyChange, Source, Subject};
use tallygate_recheck::policies::hash_of;

use super::find::{Finder, Named};
use crate::FormatFlag;

const LINE_WIDTH: usize = 100;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct DiffArgs {
    /// The earlier policy: a hash, the start of one, a snapshot or a policy file
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The later one
    #[arg(value_name = "B")]
    after: PathBuf,
    #[command(flatten)]
    format: FormatFlag,
    #[command(flatten)]
    pub(super) stores: StoreArgs,
}

#[derive(Serialize)]
struct Side {
    hash: String,
    /// The policy file, and the layer as which it was taken.
    file: Option<String>,
    layer: Option<Layer>,
    #[serde(skip)]
    policy: Policy,
}

#[derive(Serialize)]
struct Change {
    #[serde(flatten)]
    what: PolicyChange,
    keys: Vec<KeyChange>,
}

#[derive(Default, Serialize)]
struct Changes {
    rules: Vec<Change>,
    modes: Vec<Change>,
    exceptions: Vec<Change>,
    other: Vec<Change>,
}

impl DiffArgs {
    pub(super) fn text(&self, backend: Option<&'static dyn Backend>) -> Result<String> {
        let mut finder = Finder::new(&self.stores, backend);
        let (before, after) = (finder.find(&self.before)?, finder.find(&self.after)?);
        let layer = only_layer(&before).or(only_layer(&after)).unwrap_or(Layer::User);
        let (before, after) = (Side::of(before, layer)?, Side::of(after, layer)?);
        let changes = Changes::between(&before.policy, &after.policy);
        let is_same = changes.sections().iter().all(|(_, changes)| changes.is_empty());
        if self.format.is_json() {
            let Changes { rules, modes, exceptions, other } = changes;
            let json = json!({
                "a": before, "b": after, "same": is_same,
                "rules": rules, "modes": modes, "exceptions": exceptions, "other": other,
            });
            return Ok(format!("{json:#}\n"));
        }
        let mut lines = vec![format!("From {}", before.title()), format!("To   {}", after.title())];
        match is_same {
            true => lines.push("\nThey are the same policy.".into()),
            false => lines.extend(changes.sections().into_iter().flat_map(section)),
        }
        Ok(printable(&(lines.join("\n") + "\n")))
    }
}

/// A file does not say which layer it is for, so it is taken for that of the policy it is held against.
fn only_layer(named: &Named) -> Option<Layer> {
    let Named::Stored { policy, .. } = named else { return None };
    match &policy.sources()[..] {
        [only] if only.layer != Layer::Project => Some(only.layer),
        _ => None,
    }
}

impl Side {
    fn of(named: Named, layer: Layer) -> Result<Self> {
        Ok(match named {
            Named::Stored { hash, policy } => {
                Self { hash, file: None, layer: None, policy: *policy }
            }
            Named::File(Source { path, text, .. }) => {
                let policy = Policy::load(&[Source::new(layer, &path, text)])?;
                Self { hash: hash_of(&policy), file: Some(path), layer: Some(layer), policy }
            }
        })
    }

    fn title(&self) -> String {
        match (&self.file, self.layer) {
            (Some(file), Some(layer)) => {
                format!("{file}, as the {layer} policy, with this release's packs")
            }
            _ => self.hash.clone(),
        }
    }
}

impl Changes {
    fn between(before: &Policy, after: &Policy) -> Self {
        let mut changes = Self::default();
        for (what, keys) in before.changes_with_keys_to(after) {
            let list = match what.subject {
                _ if what.is_of_mode() => &mut changes.modes,
                Subject::Rule | Subject::Pack => &mut changes.rules,
                Subject::Exception => &mut changes.exceptions,
                Subject::Setting | Subject::Mode => &mut changes.other,
            };
            list.push(Change { what, keys });
        }
        changes
    }

    fn sections(&self) -> [(&str, &[Change]); 4] {
        [
            ("Rules", &self.rules),
            ("Modes", &self.modes),
            ("Exceptions", &self.exceptions),
            ("Anything else", &self.other),
        ]
    }
}

fn section((title, changes): (&str, &[Change])) -> Vec<String> {
    if changes.is_empty() {
        return vec![format!("\n{title}: no difference")];
    }
    let mut lines = vec![format!("\n{title}:")];
    let is_alike = |a: &Change, b: &Change| a.what.is_like(&b.what) && a.keys == b.keys;
    for alike in changes.chunk_by(is_alike) {
        let Change { what, keys } = &alike[0];
        let whose = what.layer.map(|layer| format!("{layer} policy: ")).unwrap_or_default();
        lines.push(format!("  {whose}{}", what.heading(alike.len())));
        if alike.len() > 1 {
            lines.extend(wrapped(alike.iter().map(|change| change.what.name.as_str())));
        }
        for KeyChange { key, was, now } in keys {
            let line = |sign, value: &Value| format!("    {sign} {key} = {value}");
            lines.extend(
                was.iter().map(|it| line('-', it)).chain(now.iter().map(|it| line('+', it))),
            );
        }
    }
    lines
}

fn wrapped<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for name in names {
        match lines.last_mut().filter(|line| line.len() + name.len() < LINE_WIDTH) {
            Some(line) => *line += &format!(" {name}"),
            None => lines.push(format!("    {name}")),
        }
    }
    lines
}
