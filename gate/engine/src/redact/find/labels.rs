//! Values whose name stands beside them, as in `{"name": "Authorization", "value": …}`.

use serde_json::{Map, Value};

use super::names::Name;
use super::{in_word, is_telling};

/// The fields that name a header, a variable or a part of a form.
const LABELS: &[&str] = &[
    "name",
    "key",
    "selector",
    "element",
    "label",
    "field",
    "variable",
    "placeholder",
    "type",
    "parameterkey",
    "secret_name",
    "secretname",
    "uid",
    "id",
];
const VALUES: &[&str] =
    &["value", "text", "parametervalue", "data", "plaintext", "plaintext_value"];

pub(in crate::redact) fn is_value(field: &str) -> bool {
    VALUES.iter().any(|name| field.eq_ignore_ascii_case(name))
}

/// The telling name that some of the `fields` give to the value among them.
pub(in crate::redact) fn among(fields: &Map<String, Value>) -> Option<String> {
    fields.keys().find(|field| is_value(field))?;
    let is_label = |field: &str| LABELS.iter().any(|name| field.eq_ignore_ascii_case(name));
    let mut labels = fields.iter().filter(|(field, _)| is_label(field));
    labels.find_map(|(_, label)| telling_part(label.as_str()?))
}

/// The name that goes for the value in an object called `name`, as in `{"secret": {"value": …}}`.
pub(in crate::redact) fn of_object(name: &str) -> Option<&str> {
    Some(name).filter(|name| is_telling(name))
}

/// A label may be a selector or a description: `input[name=password]`, `API key field`.
fn telling_part(label: &str) -> Option<String> {
    const MOST_WORDS: usize = 16;
    if label.bytes().all(in_word) && is_telling(label) {
        return Some(label.to_owned());
    }
    if matches!(label, "SecureString" | "encrypted" | "sensitive") {
        return Some("secret".to_owned());
    }
    let words = label.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let words: Vec<&str> = words.take(MOST_WORDS).collect();
    let pairs = words.windows(2).map(|pair| pair.join("_"));
    // `TOKEN_FILE` is about a secret, but `password-input` is where one goes.
    let is_variable = !label.contains(char::is_lowercase) && label.contains('_');
    let mut parts = pairs.chain(words.iter().map(|word| (*word).to_owned()));
    parts.find(|part| !is_variable && Name::of(part).is_some_and(|name| name != Name::Vague))
}

/// What a tool's own name says of its value, as `set_secret` and `create_password` do.
pub(in crate::redact) fn of_tool(tool: &str) -> Option<&'static str> {
    let own = tool.rsplit("__").next()?.to_ascii_lowercase();
    ["secret", "password", "credential"].iter().any(|it| own.contains(it)).then_some("password")
}
