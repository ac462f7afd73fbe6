//! One rule of a policy, and one exception to it, as TOML.

use serde::Serialize;
use serde_json::{Value, json};
use tallygate_core::wildcard::like;
use tallygate_core::{Layer, Mode};

use super::{entries, names_used_by, to_toml};
use crate::compile::{Files, Merged, exception_id, packs_of};
use crate::document::Item;
use crate::format::{in_order, policy_keys};
use crate::{Policy, packs};

/// A rule as one layer has it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WrittenRule {
    pub id: String,
    pub layer: Layer,
    /// Absent if the rule is off.
    pub mode: Option<Mode>,
    /// Absent if the rule is the layer's own.
    pub pack: Option<String>,
    /// Its contract, with no other rule in it.
    pub toml: String,
    /// The limits, constants and definitions that it reads, as TOML.
    pub uses: String,
    /// The layer's exceptions whose pattern fits it.
    pub exceptions: Vec<WrittenException>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct WrittenException {
    /// How receipts name it.
    pub id: String,
    pub toml: String,
}

#[doc(hidden)]
impl Policy {
    /// The rules that have these ids, once for each layer that has them.
    pub fn written_rules(&self, ids: &[&str]) -> Vec<WrittenRule> {
        let files = Files::from_origin(self.origin());
        let mut written = Vec::new();
        for (Merged { layer, policy }, unit) in files.merged().iter().zip(&self.head.units) {
            let own = policy.to_json();
            let loaded = [packs_of(policy, *layer), vec![packs::GATE]].concat();
            let built_in = files.packs.iter().filter(|(pack, _)| loaded.contains(&pack.as_str()));
            let mut all: Vec<_> =
                built_in.map(|(pack, file)| (Some(pack), file.to_json())).collect();
            all.push((None, own.clone()));
            for about in self.abouts(unit).filter(|about| ids.contains(&about.id)) {
                written.extend(all.iter().find_map(|(pack, file)| {
                    let contract = contract_with_only(about.id, file)?;
                    Some(WrittenRule {
                        id: about.id.to_owned(),
                        layer: *layer,
                        mode: self.effective_mode(&about),
                        pack: pack.cloned(),
                        uses: uses(&contract, file, &own),
                        toml: excerpt("contract", contract),
                        exceptions: exceptions_to(about.id, policy, &own),
                    })
                }));
            }
        }
        written
    }
}

fn contract_with_only(rule: &str, file: &Value) -> Option<Value> {
    file["contract"].as_array()?.iter().find_map(|contract| {
        let name = rule.strip_prefix(contract["id"].as_str()?)?.strip_prefix('.')?;
        let mut contract = contract.as_object()?.clone();
        let constraints = contract.shift_remove("constraint").unwrap_or_default();
        match constraints.as_array().into_iter().flatten().find(|it| it["id"] == name) {
            Some(constraint) => drop(contract.insert("constraint".into(), json!([constraint]))),
            // The rule by which a contract refuses to judge has only the contract's keys.
            None if name == "require" => {}
            None => return None,
        }
        Some(contract.into())
    })
}

/// What `table`, which stands in `file`, reads of that file and of its layer's `policy`.
fn uses(table: &Value, file: &Value, policy: &Value) -> String {
    let mut used = json!({});
    for (kind, key, value) in names_used_by(table, file) {
        used[kind][key] = value.clone();
    }
    let text = format!("{table}{used}");
    for (name, limit) in entries(&policy["mandate"]["limits"]) {
        if text.contains("limits") && text.contains(name) {
            used["mandate"]["limits"][name] = limit.clone();
        }
    }
    to_toml(&in_order(used, &policy_keys()))
}

fn exceptions_to(rule: &str, policy: &Item, as_json: &Value) -> Vec<WrittenException> {
    let all = policy.list("exception");
    let fitting = all
        .iter()
        .enumerate()
        .filter(|(_, it)| it.text("rule").is_some_and(|pattern| like(pattern, rule)));
    let written = fitting.map(|(index, exception)| {
        let table = exception.to_json();
        let uses = uses(&json!({ "when": table["when"] }), as_json, as_json);
        let toml = format!("{}\n{uses}", excerpt("exception", table));
        WrittenException {
            id: exception_id(exception, &all[..index]),
            toml: toml.trim_end().to_owned() + "\n",
        }
    });
    written.collect()
}

/// A policy that holds only this one of a list of tables.
fn excerpt(list: &str, table: Value) -> String {
    to_toml(&in_order(json!({ list: [table] }), &policy_keys()))
}
