//! The values for which a host drops a whole settings file, in print mode without a word.

use serde_json::Value;

use crate::Host;
use crate::payload::type_of;

/// Under any other event, Claude Code drops only the invalid entry.
const CLAUDE_STRICT_EVENTS: [&str; 3] = ["PreToolUse", "PreSkillShellCommand", "PermissionRequest"];

/// Claude Code checks the type of every setting. These are the ones that people write by hand.
const CLAUDE_TYPES: [(&str, &[&str]); 5] = [
    ("text", &["model", "apiKeyHelper", "outputStyle", "permissions/defaultMode"]),
    ("a number", &["cleanupPeriodDays"]),
    ("true or false", &["disableAllHooks", "includeCoAuthoredBy", "enableAllProjectMcpServers"]),
    ("an object", &["permissions", "env", "statusLine", "sandbox", "enabledPlugins"]),
    (
        "a list",
        &[
            "permissions/allow",
            "permissions/ask",
            "permissions/deny",
            "permissions/additionalDirectories",
        ],
    ),
];

/// The first such value, in anyone's entry.
pub(super) fn fatal_value(settings: &Value, host: Host) -> Option<String> {
    match host {
        Host::ClaudeCode => invalid_hook(settings, |event| CLAUDE_STRICT_EVENTS.contains(&event))
            .or_else(|| mistyped(settings)),
        Host::Codex => {
            let stray = settings
                .as_object()?
                .keys()
                .find(|key| !["hooks", "description"].contains(&key.as_str()));
            stray
                .map(|key| format!("`{key}` is not a known key"))
                .or_else(|| invalid_hook(settings, |_| true))
        }
        Host::Copilot => (settings["version"] != 1).then(|| "`version` is not 1".into()),
        Host::Gemini => None,
    }
}

fn mistyped(settings: &Value) -> Option<String> {
    CLAUDE_TYPES.iter().find_map(|(wanted, keys)| {
        keys.iter().find_map(|key| {
            let found = type_of(settings.pointer(&format!("/{key}"))?);
            (found != *wanted)
                .then(|| format!("`{}` is {found}, not {wanted}", key.replace('/', ".")))
        })
    })
}

fn invalid_hook(settings: &Value, is_strict: impl Fn(&str) -> bool) -> Option<String> {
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
