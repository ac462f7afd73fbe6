//! JSON-RPC messages, read only as far as the gate needs, so that the rest stays as it was written.

use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tallygate_core::spelling::folded;
use tallygate_hosts::{Outline, read_json};

use super::tools::outline_of;

pub(super) const CALL: &str = "tools/call";
pub(super) const CANCELLED: &str = "the client has cancelled the request";
pub(super) const MAX_MESSAGE_BYTES: usize = 32 << 20;
pub(super) const PARSE_ERROR: i32 = -32700;
pub(super) const INVALID_REQUEST: i32 = -32600;
pub(super) const INTERNAL_ERROR: i32 = -32603;
pub(super) const HEADER_MISMATCH: i32 = -32020;
const MESSAGE_FIELDS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
const CALL_FIELDS: [&str; 4] = ["name", "arguments", "requestState", "inputResponses"];
/// JavaScript rounds the whole numbers beyond it.
const LARGEST_ID: f64 = ((1_u64 << 53) - 1) as f64;

/// The client's messages on one line: one, or a batch.
pub(super) struct Line<'a> {
    pub(super) messages: Vec<&'a RawValue>,
    pub(super) is_batch: bool,
}

impl<'a> Line<'a> {
    pub(super) fn parse(bytes: &'a [u8]) -> serde_json::Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
        // White space to JSON, but the end of a message to a server with universal newlines.
        if bytes.contains(&b'\r') {
            return Err(serde::de::Error::custom("it has a carriage return inside"));
        }
        Ok(match bytes.first() {
            None => Self { messages: Vec::new(), is_batch: false },
            Some(b'[') => Self { messages: serde_json::from_slice(bytes)?, is_batch: true },
            Some(_) => Self { messages: vec![serde_json::from_slice(bytes)?], is_batch: false },
        })
    }
}

/// The same JSON with spaces for its line breaks, so that no reader of lines finds more in it.
pub(super) fn on_one_line(mut json: Vec<u8>) -> Vec<u8> {
    json.iter_mut().filter(|byte| matches!(byte, b'\r' | b'\n')).for_each(|byte| *byte = b' ');
    json
}

/// The server's messages on one line. One that is too large or too odd to parse is outlined.
pub(super) fn from_server(bytes: &[u8]) -> Vec<Value> {
    let read = |text: &[u8]| read_json(text).unwrap_or_else(|_| outline_of(text));
    match serde_json::from_slice::<Vec<&RawValue>>(bytes) {
        Ok(batch) => batch.iter().map(|message| read(message.get().as_bytes())).collect(),
        Err(_) => vec![read(bytes)],
    }
}

/// What a `tools/call` asks for.
pub(super) struct ToolCall {
    pub(super) name: String,
    pub(super) arguments: Value,
    /// If it claims to continue a call, the `requestState` that it brings, which may be null.
    pub(super) continues: Option<Value>,
}

/// The fields of a client's message in their order, repeated ones included.
#[derive(Default)]
pub(super) struct Message<'a> {
    fields: Vec<(String, &'a RawValue)>,
    /// False if the text was no object, or stopped being one.
    is_whole: bool,
}

impl<'a> Message<'a> {
    pub(super) fn of(text: &'a RawValue) -> Self {
        let mut message = Self::default();
        message.is_whole = text.deserialize_map(&mut message).is_ok();
        message
    }

    /// The messages in `bytes`, or none if they cannot be parsed.
    pub(super) fn all_in(bytes: &'a [u8]) -> Vec<Self> {
        Line::parse(bytes).into_iter().flat_map(|line| line.messages).map(Self::of).collect()
    }

    /// The first field that any server could take for `name`.
    pub(super) fn value(&self, name: &str) -> Option<Value> {
        read_json(self.all(name).next()?.get().as_bytes()).ok()
    }

    /// The fields of the object in the field `name`.
    pub(super) fn inner(&self, name: &str) -> Self {
        self.all(name).next().map(Self::of).unwrap_or_default()
    }

    pub(super) fn text(&self, name: &str) -> Option<String> {
        self.value(name)?.as_str().map(str::to_owned)
    }

    /// The id under which it awaits an answer, as it was written.
    pub(super) fn request_id(&self) -> Option<&'a str> {
        // A response carries an id of the server's, which may equal one of the client's own.
        self.all("method").next()?;
        self.value("id").filter(is_id)?;
        self.all("id").next().map(RawValue::get)
    }

    /// The id of the request that it cancels.
    pub(super) fn cancels(&self) -> Option<Value> {
        self.text("method").filter(|method| method == "notifications/cancelled")?;
        self.inner("params").value("requestId").filter(|_| self.request_id().is_none())
    }

    /// Whether any server could take it for a tool call.
    pub(super) fn may_be_call(&self) -> bool {
        let mut methods = self.all("method").filter_map(|raw| read_json(raw.get().as_bytes()).ok());
        methods.any(|method| method.as_str().is_some_and(|name| folded(name).trim() == CALL))
    }

    /// The tool call that it is, if it is one. Whatever servers could read differently is an error.
    pub(super) fn read(&self) -> Result<Option<ToolCall>, String> {
        if !self.is_whole {
            return Err("it is not a readable JSON object".into());
        }
        let mut seen = HashSet::new();
        for (key, _) in &self.fields {
            check_spelling(key, MESSAGE_FIELDS)?;
            if !seen.insert(key) {
                return Err(format!("it holds the key `{key}` twice"));
            }
        }
        if self.all("method").next().is_none() {
            return Ok(None);
        }
        if self.all("id").any(|id| id.get() != "null") && self.request_id().is_none() {
            return Err("its `id` is neither text nor a whole number below 2^53".into());
        }
        match self.value("method") {
            Some(method) if method == CALL => self.tool_call().map(Some),
            Some(method) if self.may_be_call() => Err(format!("{method} is not spelt `{CALL}`")),
            Some(Value::String(_)) => Ok(None),
            _ => Err("its `method` is not text".into()),
        }
    }

    fn tool_call(&self) -> Result<ToolCall, String> {
        let params = self.all("params").next().ok_or("it has no `params`")?;
        let params =
            read_json(params.get().as_bytes()).map_err(|error| error.cause().to_owned())?;
        let Value::Object(mut params) = params else {
            return Err("`params` is not an object".into());
        };
        params.keys().try_for_each(|key| check_spelling(key, CALL_FIELDS))?;
        let [name, arguments, state, responses] =
            CALL_FIELDS.map(|field| params.swap_remove(field).filter(|value| !value.is_null()));
        let Some(Value::String(name)) = name else {
            return Err("`params.name` is missing or is not text".into());
        };
        if name.trim() != name || name.contains(char::is_control) {
            return Err("`params.name` has space around it, or a control character".into());
        }
        let arguments = arguments.unwrap_or_else(|| json!({}));
        if !arguments.is_object() {
            return Err("`params.arguments` is not an object".into());
        }
        Ok(ToolCall { name, arguments, continues: state.or(responses.map(|_| Value::Null)) })
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &'a RawValue> {
        let name = folded(name);
        self.fields.iter().filter(move |(key, _)| folded(key) == name).map(|(_, value)| *value)
    }
}

impl<'a> Visitor<'a> for &mut Message<'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(field) = map.next_entry()? {
            self.fields.push(field);
        }
        Ok(())
    }
}

/// Fails if some servers would take `name` for one of the `known` names, and others would not.
pub(super) fn check_spelling<'k>(
    name: &str,
    known: impl IntoIterator<Item = &'k str> + Clone,
) -> Result<(), String> {
    if known.clone().into_iter().any(|known| known == name) {
        return Ok(());
    }
    let lenient = folded(name);
    match known.into_iter().find(|known| folded(known) == lenient) {
        Some(known) => Err(format!("a server could take `{name}` for `{known}`, so write that")),
        None => Ok(()),
    }
}

/// Whether every server can repeat `id` as it is.
fn is_id(id: &Value) -> bool {
    id.is_string() || id.as_f64().is_some_and(|id| id.fract() == 0.0 && id.abs() <= LARGEST_ID)
}

/// The id of a request that could not be parsed.
pub(super) fn request_id_in(outline: &Outline) -> Option<Value> {
    let fields = outline.fields();
    fields.get("id").filter(|id| is_id(id) && fields.contains_key("method")).cloned()
}

/// A response to the request with this `id`. MCP allows no null in the place of an unknown one.
pub(super) fn response(id: Option<&str>, field: &str, content: &Value) -> String {
    let id = id.map(|id| format!(r#""id":{id},"#)).unwrap_or_default();
    format!(r#"{{"jsonrpc":"2.0",{id}"{field}":{content}}}"#)
}

pub(super) fn error_response(id: Option<&str>, code: i32, reason: &str) -> String {
    response(id, "error", &error(code, reason))
}

/// The error for a request whose answer will not come.
pub(super) fn no_answer(cause: &str) -> Value {
    let text = format!("Tallygate has no answer: {cause}. It does not send a request twice.");
    error(INTERNAL_ERROR, &text)
}

pub(super) fn error(code: i32, reason: &str) -> Value {
    json!({ "code": code, "message": reason })
}
