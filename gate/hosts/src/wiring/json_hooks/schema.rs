//! The types of a hook entry's values, for the hosts that drop a whole file over one of them.

use serde_json::Value;

/// Names the first invalid value in anyone's entry, under the events that are `is_strict`.
pub(crate) fn invalid_hook(settings: &Value, is_strict: impl Fn(&str) -> bool) -> Option<String> {
    let mut events = settings["hooks"].as_object()?.iter().filter(|(event, _)| is_strict(event));
    events.find_map(|(event, groups)| {
        let Some(groups) = groups.as_array() else {
            return Some(format!("`hooks.{event}` is not a list"));
        };
        groups.iter().enumerate().find_map(|(outer, group)| {
            let place = invalid_in_group(group)?;
            Some(format!("`hooks.{event}[{outer}].{place}` is missing or not valid"))
        })
    })
}

fn invalid_in_group(group: &Value) -> Option<String> {
    if group.get("matcher").is_some_and(|matcher| !matcher.is_string()) {
        return Some("matcher".into());
    }
    let Some(entries) = group["hooks"].as_array() else { return Some("hooks".into()) };
    let mut entries = entries.iter().enumerate();
    entries.find_map(|(inner, entry)| Some(format!("hooks[{inner}].{}", invalid_key(entry)?)))
}

fn invalid_key(entry: &Value) -> Option<&str> {
    let required = match entry["type"].as_str() {
        Some("command") => "command",
        Some("http") => "url",
        Some("prompt" | "agent") => "prompt",
        Some("mcp_tool") => "tool",
        _ => return Some("type"),
    };
    if !entry[required].is_string() {
        return Some(required);
    }
    let is_valid = |key: &str, value: &Value| match key {
        "timeout" => value.as_f64().is_some_and(|seconds| seconds > 0.0),
        "async" | "asyncRewake" | "once" => value.is_boolean(),
        "if" | "statusMessage" => value.is_string(),
        "args" => value.as_array().is_some_and(|args| args.iter().all(Value::is_string)),
        "onFailure" => value == "block" || value == "continue",
        _ => true,
    };
    entry
        .as_object()?
        .iter()
        .find(|(key, value)| !is_valid(key, value))
        .map(|(key, _)| key.as_str())
}
