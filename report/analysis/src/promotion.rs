//! The `[rules]` table that enforces the rules that are ready.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use tallygate_core::text::one_line;
use tallygate_core::{Layer, Mode};
use tallygate_policy::{Policy, protects_the_gate};
use tallygate_view::page::{Cell, Table, counted, shell_word};

use crate::readiness::{Readiness, Status};

#[derive(Debug, Serialize)]
pub(crate) struct Promotion {
    /// The layer whose file takes the table.
    layer: Layer,
    rules: Vec<String>,
    toml: String,
    /// Whether that file has a `[rules]` table already. TOML allows only one, so `toml` repeats its entries.
    replaces_table: bool,
    /// The command that does the same to the user's policy.
    command: Option<String>,
    /// The ready rules that this layer does not hold, and so cannot name.
    in_other_layers: Vec<String>,
    /// The hits of the `self` pack, which is enforced along with any rule.
    hits_of_self_pack: u64,
}

impl Promotion {
    /// `latest` is the policy that was last in use, if it can be read. A fleet is steered by its
    /// managed policy, and one machine by its user's.
    pub(crate) fn of(
        readiness: &[Readiness],
        latest: Option<&Policy>,
        is_fleet: bool,
    ) -> Option<Self> {
        let mut sources = latest.map(Policy::sources).unwrap_or_default();
        sources.retain(|source| source.layer != Layer::Project);
        let has = |layer| sources.iter().any(|source| source.layer == layer);
        let is_managed = has(Layer::Managed) && (is_fleet || !has(Layer::User));
        let layer = if is_managed { Layer::Managed } else { Layer::User };
        sources.retain(|source| source.layer == layer);

        // A pattern that fits no rule of its file is an error, which would stop the policy from loading.
        let held = latest.and_then(|_| Policy::load(&sources).ok()).map(|alone| alone.rules());
        let is_held = |id: &String| held.as_ref().is_none_or(|it| it.iter().any(|it| it.id == *id));
        let ready = readiness.iter().filter(|rule| rule.status == Status::Ready);
        let (mut rules, in_other_layers): (Vec<_>, Vec<_>) =
            ready.map(|rule| rule.rule.clone()).partition(is_held);
        if rules.is_empty() && in_other_layers.is_empty() {
            return None;
        }
        rules.sort();

        let existing = sources.last().and_then(|source| table_of_modes(&source.text));
        let replaces_table = existing.is_some();
        let mut modes = existing.unwrap_or_default();
        modes.extend(rules.iter().map(|rule| (rule.clone(), Mode::Enforce.to_string())));
        let lines =
            modes.iter().map(|(rule, mode)| format!("\n{} = {}", quoted(rule), quoted(mode)));
        let words = rules.iter().map(|rule| format!(" {}", shell_word(rule)));
        let of_self = readiness.iter().filter(|rule| protects_the_gate(&rule.rule));
        Some(Self {
            layer,
            toml: format!("[rules]{}", String::from_iter(lines)),
            replaces_table,
            command: (!is_managed && !rules.is_empty())
                .then(|| format!("tallygate mode enforce{}", String::from_iter(words))),
            rules,
            in_other_layers,
            hits_of_self_pack: of_self
                .filter(|rule| rule.status != Status::Enforced)
                .map(|rule| rule.observed.hits)
                .sum(),
        })
    }

    pub(crate) fn table(&self) -> Table {
        let mut table = Table::new("Ready to enforce", &["Policy", "Rules", "Paste this"]);
        if !self.rules.is_empty() {
            let place = match self.replaces_table {
                true => "in place of its [rules], whose entries it keeps",
                false => "at the end of the file",
            };
            let count = Cell::count(self.rules.len() as u64);
            let cells = [Cell::name(self.layer.as_str()), count, Cell::text(place)];
            table.row_with_toml(cells, &self.toml);
        }
        if self.command.is_some() {
            table.note(
                "Or name them all to `tallygate mode enforce`, which edits the file for you.",
            );
        }
        if self.hits_of_self_pack > 0 {
            let hits = counted(self.hits_of_self_pack, "hit");
            table.note(format!(
                "Enforcing any rule enforces the `self` pack too, which had {hits}."
            ));
        }
        if !self.in_other_layers.is_empty() {
            let rules = self.in_other_layers.join(", ");
            table.note(format!("Ready, but not rules of the {} policy: {rules}.", self.layer));
        }
        table
    }
}

fn table_of_modes(policy: &str) -> Option<BTreeMap<String, String>> {
    policy.parse::<toml::Table>().ok()?.remove("rules")?.try_into().ok()
}

/// With no control codes in it, a JSON string is a TOML string too, and stays on one line.
fn quoted(text: &str) -> Value {
    one_line(text, usize::MAX).into()
}
