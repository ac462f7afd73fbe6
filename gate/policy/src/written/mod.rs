//! A loaded policy as TOML again, whole or rule by rule. That is how people read a stored one.

mod rule;
mod whole;

use std::collections::BTreeSet;

use serde_json::Value;

pub use rule::{WrittenException, WrittenRule};

/// The constants and definitions of `file` that `rule` uses, however indirectly, each with its table.
pub(crate) fn names_used_by<'f>(
    rule: &Value,
    file: &'f Value,
) -> Vec<(&'static str, &'f String, &'f Value)> {
    let mut used = Vec::new();
    let mut unread: Vec<String> = entries(rule).map(|(_, value)| value.to_string()).collect();
    while let Some(text) = unread.pop() {
        let text = text.replace("\\n", " ").replace("\\t", " ");
        let words: BTreeSet<&str> =
            text.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        for table in ["constants", "define"] {
            for (key, value) in entries(&file[table]) {
                if words.contains(bare_name(key)) && !used.contains(&(table, key, value)) {
                    used.push((table, key, value));
                    unread.extend((table == "define").then(|| value.to_string()));
                }
            }
        }
    }
    used
}

/// A definition's name without its parameters.
pub(crate) fn bare_name(key: &str) -> &str {
    key.split('(').next().unwrap_or_default().trim()
}

pub(crate) fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// Every table of a loaded policy has come from TOML, or has been made to fit it.
fn to_toml(table: &Value) -> String {
    toml::to_string(table).unwrap_or_default()
}
