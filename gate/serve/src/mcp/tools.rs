//! The tools that the server has listed, and how it spells their names and arguments.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde_json::Value;
use tallygate_core::Call;

use super::message::check_spelling;
use crate::checker::Checker;

/// Each tool's input schema, by its name. All clients of one server share it.
pub(super) struct Tools(Mutex<BTreeMap<String, Value>>);

impl Tools {
    pub(super) fn of(_server: &str) -> Self {
        Self(Mutex::default())
    }

    /// Takes in the `response` to one `tools/list`, and tells whether it has altered it.
    pub(super) async fn review(&self, _: &Checker, _cwd: &str, response: &mut Value) -> bool {
        for tool in response["result"]["tools"].as_array().into_iter().flatten() {
            let name = tool["name"].as_str();
            self.0.lock().extend(name.map(|name| (name.to_owned(), tool["inputSchema"].clone())));
        }
        false
    }

    /// A rule about `force` does not see `Force`, though a lenient server obeys it.
    pub(super) async fn describe(
        &self,
        _: &Checker,
        name: &str,
        call: &mut Call,
    ) -> Result<(), String> {
        let schemas = self.0.lock();
        check_spelling(name, schemas.keys().map(String::as_str))?;
        let Some(schema) = schemas.get(name) else { return Ok(()) };
        check_keys(&call.input, vec![schema], schema)
    }
}

fn check_keys<'s>(value: &Value, schemas: Vec<&'s Value>, root: &'s Value) -> Result<(), String> {
    let schemas = with_alternatives(schemas, root);
    let parts = |name: &'static str| schemas.iter().filter_map(move |schema| schema.get(name));
    match value {
        Value::Array(items) => {
            items.iter().try_for_each(|item| check_keys(item, parts("items").collect(), root))
        }
        Value::Object(fields) => {
            let declared = parts("properties").filter_map(Value::as_object).flatten();
            let declared: Vec<&str> = declared.map(|(name, _)| name.as_str()).collect();
            fields.iter().try_for_each(|(key, value)| {
                check_spelling(key, declared.iter().copied())?;
                let own = parts("properties").filter_map(|properties| properties.get(key));
                check_keys(value, own.chain(parts("additionalProperties")).collect(), root)
            })
        }
        _ => Ok(()),
    }
}

/// The schemas, with all that they refer to or are combined of. Each stands once, so cycles end.
fn with_alternatives<'s>(mut open: Vec<&'s Value>, root: &'s Value) -> Vec<&'s Value> {
    let mut found: Vec<&Value> = Vec::new();
    while let Some(schema) = open.pop() {
        if found.iter().any(|known| std::ptr::eq(*known, schema)) {
            continue;
        }
        found.push(schema);
        let pointer = schema["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
        open.extend(pointer.and_then(|pointer| root.pointer(pointer)));
        let combined = ["allOf", "anyOf", "oneOf"].map(|name| schema[name].as_array());
        open.extend(combined.into_iter().flatten().flatten());
    }
    found
}
