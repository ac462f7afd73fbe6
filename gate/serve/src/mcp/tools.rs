//! The tools that the server has listed: how they stand to their pins, and how it spells their
//! names and arguments.

use std::sync::Arc;

use serde_json::{Value, json};
use tallygate_core::Call;
use tallygate_core::spelling::folds_to;
use tallygate_core::text::revealed;
use tallygate_hosts::Outline;

use super::message::{INTERNAL_ERROR, check_spelling};
use crate::checker::Checker;
use crate::pins::holding::{self, Doubt};
use crate::pins::watch::Watch;
use crate::tell;

/// All clients of one server share it.
pub(super) struct Tools(Arc<Watch>);

impl Tools {
    pub(super) fn of(server: &str, pin_as: Option<String>) -> Self {
        Self(Arc::new(Watch::of(server, pin_as)))
    }

    /// Takes note of any message from the server, and tells whether a client could take it for a
    /// list of tools, whichever request it answers.
    pub(super) fn hear(&self, message: &Value) -> bool {
        if message["method"] == "notifications/tools/list_changed" {
            self.0.listed.lock().note_announcement();
        }
        alike(message, "result").any(|result| alike(result, "tools").next().is_some())
    }

    /// Takes in the `response` to one `tools/list`, and tells whether it has altered it.
    pub(super) async fn review(&self, checker: &Checker, cwd: &str, response: &mut Value) -> bool {
        if response.get("error").is_some() && alike(response, "result").next().is_none() {
            return false;
        }
        let (watch, cwd) = (self.0.clone(), cwd.to_owned());
        let names = match tools_in(response).and_then(|tools| watch.listed.lock().take_in(tools)) {
            Ok(names) => names,
            Err(cause) => return self.refuse(checker, cwd, response, &cause).await,
        };
        let listing = names.clone();
        let doubts = checker.run(move |gate| watch.compare(gate, &listing)).await;
        let doubts = doubts.unwrap_or_else(|_| names.into_keys().map(Doubt::unknown).collect());
        if doubts.is_empty() {
            return false;
        }
        let held = holding::held_back(checker, &self.0.server, cwd, doubts).await;
        for tool in response["result"]["tools"].as_array_mut().into_iter().flatten() {
            if let Some(shown) = tool["name"].as_str().and_then(|name| held.get(name)) {
                *tool = shown.clone();
            }
        }
        !held.is_empty()
    }

    /// Adds what is known of the tool's definition to the call. It fails on a doubtful spelling: a
    /// rule about `force` does not see `Force`, though a lenient server obeys it.
    pub(super) async fn describe(
        &self,
        checker: &Checker,
        name: &str,
        call: &mut Call,
    ) -> Result<(), String> {
        let (watch, tool) = (self.0.clone(), name.to_owned());
        let pin = checker.run(move |gate| watch.pin_of(gate, &tool)).await.ok().flatten();
        let listed = self.0.listed.lock();
        call.definition = listed.definition_of(name, pin.as_ref()).map(Box::new);
        check_spelling(name, listed.names())?;
        let Some(schema) = listed.schema_of(name) else { return Ok(()) };
        check_keys(&call.input, vec![schema], schema)
    }

    /// Puts an error in the place of a list that cannot be read, unless that is only observed.
    async fn refuse(&self, checker: &Checker, cwd: String, list: &mut Value, cause: &str) -> bool {
        self.0.listed.lock().note_unreadable_list();
        let (server, cause) = (&self.0.server, revealed(cause));
        let message =
            format!("Tallygate cannot compare the tools of {server} with their pins: {cause}");
        tell(&message);
        let any_tool = vec![Doubt::unknown(String::new())];
        let is_held = !holding::held_back(checker, server, cwd, any_tool).await.is_empty();
        if is_held {
            let error = json!({ "code": INTERNAL_ERROR, "message": message });
            *list = json!({ "jsonrpc": "2.0", "id": list["id"], "error": error });
        }
        is_held
    }
}

/// The outline of a server's message that cannot be parsed. Parts of it are left out, so whatever
/// may be a list of tools is made unreadable.
pub(super) fn outline_of(text: &[u8]) -> Value {
    let mut message = Value::from(Outline::of(text).fields());
    if message == json!({}) && text.len() > Outline::BYTES {
        message["result"] = json!({ "tools": null });
    }
    message.pointer_mut("/result/tools").map(Value::take);
    message
}

/// The fields that some client could take for `name`.
fn alike<'v>(object: &'v Value, name: &'v str) -> impl Iterator<Item = &'v Value> {
    let fields = object.as_object().into_iter().flatten();
    fields.filter(move |(key, _)| folds_to(key, name)).map(|(_, value)| value)
}

/// Each tool of a list, with its name.
fn tools_in(response: &Value) -> Result<Vec<(&str, &Value)>, String> {
    fn only<'v>(object: &'v Value, name: &'v str) -> Option<&'v Value> {
        object.get(name).filter(|_| alike(object, name).count() == 1)
    }
    let tools = only(response, "result").and_then(|result| only(result, "tools")?.as_array());
    let tools =
        tools.ok_or("its answer is no list of tools, or is too large, or has two readings")?;
    let named = tools.iter().map(|tool| Some((only(tool, "name")?.as_str()?, tool)));
    named.collect::<Option<_>>().ok_or_else(|| "a tool has no name, or has two".to_owned())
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
