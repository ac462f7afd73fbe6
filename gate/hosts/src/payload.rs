//! A hook payload in the common form, which is that of the HTTP service: `session_id`, `cwd`,
//! `tool_name`, `tool_input`, `tool_use_id`, `tool_response`, `prompt` and the like.

use std::path::PathBuf;

use serde_json::{Map, Value};
use tallygate_core::{Call, Time, paths};

use crate::{Host, json};

/// The session of a payload that names none.
const NO_SESSION: &str = "unknown";
const MAX_VALUES: usize = 250_000;

/// Fields are taken out, not copied: one of them may be a whole file.
pub(crate) struct Payload(Map<String, Value>);

/// Where and when a payload arrived, which fills in what it does not state.
#[derive(Clone, Copy)]
pub(crate) struct Arrival<'a> {
    /// `None` over HTTP.
    pub(crate) host: Option<Host>,
    pub(crate) now: Time,
    pub(crate) project_dir: Option<&'a str>,
}

impl Payload {
    pub(crate) fn parse(stdin: &[u8]) -> Result<Self, String> {
        Self::new(Self::value_of(stdin)?)
    }

    pub(crate) fn value_of(stdin: &[u8]) -> Result<Value, String> {
        let text = str::from_utf8(stdin)
            .map_err(|error| format!("it is not UTF-8 (byte {})", error.valid_up_to() + 1))?;
        if json::has_more_values(text, MAX_VALUES) {
            return Err(format!("it holds over {MAX_VALUES} values"));
        }
        match json::parse(text) {
            Ok(json::UniqueKeys(value)) => Ok(value),
            Err(error) if error.is_data() => Err(error.to_string()),
            Err(_) if text.trim_start_matches(json::BOM).trim().is_empty() => {
                Err("it is empty".into())
            }
            Err(error) if error.is_eof() => Err(format!("it is cut short ({error})")),
            Err(error) => Err(format!("it is not valid JSON ({error})")),
        }
    }

    pub(crate) fn new(value: Value) -> Result<Self, String> {
        match value {
            Value::Object(fields) => Ok(Self(fields)),
            other => Err(format!("it is {}, not a JSON object", type_of(&other))),
        }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(crate) fn get(&self, name: &str) -> &Value {
        self.0.get(name).unwrap_or(&Value::Null)
    }

    pub(crate) fn get_mut(&mut self, name: &str) -> Option<&mut Value> {
        self.0.get_mut(name)
    }

    pub(crate) fn take(&mut self, name: &str) -> Option<Value> {
        self.0.swap_remove(name).filter(|value| !value.is_null())
    }

    pub(crate) fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.to_owned(), value.into());
    }

    /// Takes a field that must be text. Empty text counts as absent.
    pub(crate) fn text(&mut self, name: &str) -> Result<Option<String>, String> {
        match self.take(name) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text).filter(|text| !text.is_empty())),
            Some(other) => Err(format!("`{name}` is {}, not text", type_of(&other))),
        }
    }

    pub(crate) fn named_session(&self) -> Option<&str> {
        self.get("session_id").as_str().filter(|id| !id.is_empty())
    }

    pub(crate) fn session(&self) -> String {
        self.named_session().unwrap_or(NO_SESSION).to_owned()
    }

    pub(crate) fn cwd(&mut self, arrival: Arrival) -> Result<String, String> {
        let cwd = self.text("cwd")?.unwrap_or_default();
        if cwd.starts_with('/') {
            return Ok(cwd);
        }
        // A hook starts in its host's folder. The service's own folder means nothing.
        let own = || arrival.host.and_then(|_| std::env::current_dir().ok());
        let base = arrival.project_dir.map(PathBuf::from).or_else(own);
        Ok(paths::resolve(&base.unwrap_or_default().to_string_lossy(), &cwd))
    }

    pub(crate) fn call(&mut self, arrival: Arrival) -> Result<Call, String> {
        let tool = self.text("tool_name")?.ok_or("`tool_name` is missing")?;
        let input = self.take("tool_input").ok_or("`tool_input` is missing")?;
        if !input.is_object() {
            return Err(format!("`tool_input` is {}, not a JSON object", type_of(&input)));
        }
        self.call_of(tool, input, arrival)
    }

    pub(crate) fn call_of(
        &mut self,
        tool: String,
        input: Value,
        arrival: Arrival,
    ) -> Result<Call, String> {
        let mut call = Call::new(tool, input, self.session(), self.cwd(arrival)?, arrival.now);
        // An id of another type would put the call in one session with all others like it.
        if self.named_session().is_none() {
            self.text("session_id")?;
        }
        call.id = self.text("tool_use_id")?;
        call.started_in = arrival.project_dir.map(str::to_owned);
        call.platform = self.platform(arrival.host);
        if let Some(host) = arrival.host {
            (host.0.events.amend_call)(&mut call);
        }
        Ok(call)
    }

    fn platform(&self, host: Option<Host>) -> Map<String, Value> {
        let mut platform = Map::new();
        platform.insert("host".into(), host.map_or("http", Host::name).into());
        platform.extend(platform_of(&self.0));
        platform
    }
}

/// The fields of `platform` that a payload in the common form gives by fields of its own.
pub fn platform_of(payload: &Map<String, Value>) -> Map<String, Value> {
    let get = |name: &str| payload.get(name).filter(|value| !value.is_null());
    // `agent_type` alone names the main agent's persona.
    let subagent = get("agent_id").map(|id| get("agent_type").unwrap_or(id));
    let fields = [
        ("permission_mode", get("permission_mode")),
        ("model", get("model")),
        ("subagent", subagent),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.clone()))).collect()
}

pub(crate) fn mcp_name(server: &str, tool: &str) -> String {
    format!("mcp__{server}__{tool}")
}

/// Whether the last `label` in a command's output is followed by an exit code other than 0.
pub(crate) fn exits_badly(text: &str, label: &str) -> bool {
    text.rsplit_once(label).is_some_and(|(_, code)| !code.starts_with('0'))
}

pub(crate) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}
