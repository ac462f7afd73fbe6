//! The headers that repeat parts of a message, so that a gateway can route it without reading it.

use std::collections::HashMap;

use axum::http::{HeaderMap, HeaderName, HeaderValue};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use serde_json::Value;

use super::message::{CALL, Message};

const METHOD: HeaderName = HeaderName::from_static("mcp-method");
const NAME: HeaderName = HeaderName::from_static("mcp-name");
const PARAM_PREFIX: &str = "mcp-param-";
const BASE64_START: &str = "=?base64?";
const BASE64_END: &str = "?=";

/// By tool, the arguments that its schema marks with `x-mcp-header`.
#[derive(Default)]
pub(super) struct Routing(Mutex<HashMap<String, Vec<Mirror>>>);

struct Mirror {
    header: HeaderName,
    /// A JSON pointer into the arguments.
    argument: String,
}

impl Routing {
    /// Takes in the `response` to one `tools/list`.
    pub(super) fn learn(&self, response: &Value) {
        for tool in response["result"]["tools"].as_array().into_iter().flatten() {
            let Some(name) = tool["name"].as_str() else { continue };
            match mirrors_in(&tool["inputSchema"], "") {
                mirrors if mirrors.is_empty() => self.0.lock().remove(name),
                mirrors => self.0.lock().insert(name.to_owned(), mirrors),
            };
        }
    }

    pub(super) fn headers_for(&self, message: &Message<'_>) -> HeaderMap {
        let sources = self.sources(message).into_iter();
        sources.filter_map(|(header, value)| Some((header, encoded(&value)?))).collect()
    }

    /// Fails if a header says what the messages do not. A missing one is for the server to refuse.
    pub(super) fn check(
        &self,
        headers: &HeaderMap,
        messages: &[Message<'_>],
    ) -> Result<(), String> {
        let mut routing = headers.iter().filter(|(name, _)| is_routing(name)).peekable();
        let Some((first, _)) = routing.peek() else { return Ok(()) };
        let [message] = messages else {
            return Err(format!("the header {first} comes without a single message"));
        };
        let (sources, is_call) = (self.sources(message), message.may_be_call());
        let arguments = message.inner("params").value("arguments").unwrap_or_default();
        routing.try_for_each(|(name, value)| {
            let said = decoded(value);
            let agrees = match sources.iter().find(|(header, _)| header == name) {
                Some((_, source)) => said.is_some_and(|said| says(&said, source)),
                // Its tool was not listed here, so any argument may be its source.
                None if is_call => said.is_some_and(|said| is_among(&said, &arguments)),
                // An extension may have a use for it, if no gateway can take this for a call.
                None => headers.contains_key(METHOD),
            };
            agrees.then_some(()).ok_or_else(|| format!("the header {name} disagrees with the body"))
        })
    }

    /// Each header that `message` may have, with the value that it must repeat, or null.
    fn sources(&self, message: &Message<'_>) -> Vec<(HeaderName, Value)> {
        let (method, params) =
            (message.value("method").unwrap_or_default(), message.inner("params"));
        let name = match method.as_str().unwrap_or_default() {
            CALL | "prompts/get" => Some("name"),
            "resources/read" | "resources/subscribe" | "resources/unsubscribe" => Some("uri"),
            "tasks/get" | "tasks/update" | "tasks/cancel" => Some("taskId"),
            _ => None,
        };
        let mut sources =
            Vec::from_iter(name.map(|it| (NAME, params.value(it).unwrap_or_default())));
        let tool = params.text("name").filter(|_| method == CALL);
        if let Some(mirrors) = self.0.lock().get(&tool.unwrap_or_default()) {
            let arguments = params.value("arguments").unwrap_or_default();
            sources.extend(mirrors.iter().map(|Mirror { header, argument }| {
                (header.clone(), arguments.pointer(argument).cloned().unwrap_or_default())
            }));
        }
        sources.push((METHOD, method));
        sources
    }
}

pub(super) fn is_routing(name: &HeaderName) -> bool {
    name == METHOD || name == NAME || name.as_str().starts_with(PARAM_PREFIX)
}

/// Only a chain of `properties` leads to a valid mark.
fn mirrors_in(schema: &Value, pointer: &str) -> Vec<Mirror> {
    let mut mirrors = Vec::new();
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        let argument = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
        mirrors.extend(mirrors_in(property, &argument));
        let mark = property["x-mcp-header"].as_str().filter(|mark| !mark.is_empty());
        let header = mark.and_then(|mark| format!("{PARAM_PREFIX}{mark}").parse().ok());
        mirrors.extend(header.map(|header| Mirror { header, argument }));
    }
    mirrors
}

fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

fn says(said: &str, value: &Value) -> bool {
    // `42.0` is the same number as `42`.
    fn plain(number: &str) -> &str {
        let parts = number.split_once('.');
        parts.filter(|(_, rest)| rest.bytes().all(|it| it == b'0')).map_or(number, |parts| parts.0)
    }
    as_text(value)
        .is_some_and(|text| text == said || value.is_number() && plain(&text) == plain(said))
}

fn is_among(said: &str, arguments: &Value) -> bool {
    match arguments {
        Value::Object(fields) => fields.values().any(|value| is_among(said, value)),
        value => says(said, value),
    }
}

fn encoded(value: &Value) -> Option<HeaderValue> {
    let text = as_text(value)?;
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !(text.starts_with(BASE64_START) && text.ends_with(BASE64_END));
    match is_plain {
        true => text.parse().ok(),
        false => format!("{BASE64_START}{}{BASE64_END}", BASE64_STANDARD.encode(text)).parse().ok(),
    }
}

fn decoded(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?;
    match text.strip_prefix(BASE64_START).and_then(|rest| rest.strip_suffix(BASE64_END)) {
        Some(wrapped) => String::from_utf8(BASE64_STANDARD.decode(wrapped).ok()?).ok(),
        None => Some(text.to_owned()),
    }
}
