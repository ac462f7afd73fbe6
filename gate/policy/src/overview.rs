//! The resolved policy, setting by setting, with where each came from.

use serde::Serialize;
use serde_json::{Value, json};
use tallygate_core::Layer;

use crate::compile::{Files, Merged, NEEDS_TRUST};
use crate::document::{Data, Item};
use crate::{Policy, Settings, Source, packs};

/// One setting of a layer that is decided on its own.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SettingInfo {
    /// The layer whose decision it bears on.
    pub layer: Layer,
    /// A dotted key, or for a repeated table its name and id: `contract.payments`.
    pub key: String,
    /// The service's keys are hidden.
    pub value: Value,
    /// The layer whose file says it; absent for a default.
    pub from: Option<Layer>,
    /// Whether it is ignored until the project's policy is trusted.
    pub ignored: bool,
}

#[doc(hidden)]
impl Policy {
    /// What each layer of the sources says, once a trusted project's policy is merged into the
    /// user's. A layer that does not load is left out.
    pub fn overview(sources: &[Source]) -> Vec<SettingInfo> {
        let mut sources = sources.to_vec();
        if crate::compile::compile(&Files::read(&sources), Vec::new()).is_err() {
            sources.retain(|source| source.layer != Layer::Project || source.trusted);
        }
        let files = Files::read(&sources);
        files.merged().iter().flat_map(|merged| of_layer(&files, merged)).collect()
    }
}

fn of_layer(files: &Files, Merged { layer, policy }: &Merged) -> Vec<SettingInfo> {
    let mut said = Vec::new();
    for (key, item) in policy.entries().filter(|(key, _)| *key != "scenario") {
        flatten(key.to_owned(), item, &mut said);
    }
    let info = |key: String, value: Value, from| {
        let needs_trust = NEEDS_TRUST.iter().any(|path| key.starts_with(path))
            || (key == "mandate.status" && value == "suspended");
        let ignored = needs_trust && *layer == Layer::Project;
        SettingInfo { layer: *layer, ignored, key, value, from }
    };
    let unsaid = defaults().into_iter().filter(|(key, _)| policy.at(key).is_none());
    let mut all: Vec<SettingInfo> =
        unsaid.map(|(key, value)| info(key.to_owned(), value, None)).collect();
    for (key, value, file) in said {
        all.push(info(key, value, files.layers.get(file).map(|file| file.layer)));
    }
    // Plain keys first, as in a file. Routes keep their order.
    all.sort_by_key(|setting| setting.key.split_once('.').map(|(table, _)| table.to_owned()));
    all
}

fn defaults() -> [(&'static str, Value); 6] {
    let settings = Settings::default();
    [
        ("mode", json!(settings.mode)),
        ("packs", json!(packs::DEFAULT)),
        ("escalation", json!(settings.escalation)),
        ("mandate.status", json!("active")),
        ("mandate.unknown_tool", json!("BLOCK")),
        ("mandate.on_error", json!(settings.on_error)),
    ]
}

/// Adds each value under `key`, with the file that says it.
fn flatten(key: String, item: &Item, said: &mut Vec<(String, Value, usize)>) {
    match &item.data {
        Data::Table(_) => {
            item.entries().for_each(|(inner, item)| flatten(format!("{key}.{inner}"), item, said));
        }
        Data::List(tables) if tables.iter().any(|table| matches!(table.data, Data::Table(_))) => {
            for (table, number) in tables.iter().zip(1..) {
                let id = table.text("id").map_or_else(|| format!("{number}"), str::to_owned);
                let mut table = table.clone();
                ["constraint.hits", "constraint.passes"].iter().for_each(|path| table.remove(path));
                said.push((format!("{key}.{id}"), table.to_json(), table.span.file));
            }
        }
        _ if key.starts_with("serve.") => said.push((key, json!("(hidden)"), item.span.file)),
        _ => said.push((key, item.to_json(), item.span.file)),
    }
}
