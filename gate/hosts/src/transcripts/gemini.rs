//! Gemini's chats. A message is written again each time one of its calls moves on.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::Fate;
use super::reading::Reading;
use super::rows::{take, take_list, text, text_in};
use crate::payload::{enter_dir_path, mcp_name, tells_of_exit};

/// Gemini notes the project beside its chats.
pub(super) fn project_of(transcript: &Path) -> Option<String> {
    let mut folders = transcript.ancestors().skip(1).take(3);
    let noted = folders.find_map(|folder| fs::read_to_string(folder.join(".project_root")).ok())?;
    Some(noted.trim().to_owned())
}

pub(super) fn read(mut row: Value, reading: &mut Reading) {
    if row["kind"] == "subagent" {
        reading.note("subagent", "subagent");
    }
    let mut messages = take_list(&mut row, "messages");
    messages.extend(take_list(&mut take(&mut row, "$set"), "messages"));
    for mut message in messages.into_iter().chain([row]) {
        if !reading.knows_its_folder() && message["type"] == "user" {
            reading.enter(workspace_in(&text_in(&message["content"])).unwrap_or_default());
        }
        reading.note_time(&message["timestamp"]);
        reading.note("model", text(&message, "model"));
        for call in take_list(&mut message, "toolCalls") {
            read_call(call, reading);
        }
    }
}

/// The first message tells the model where it works, which is all that a copied chat has.
fn workspace_in(context: &str) -> Option<&str> {
    let (_, list) = context.split_once("Workspace Directories:**")?;
    list.trim_start().lines().next()?.strip_prefix("- ")
}

fn read_call(mut entry: Value, reading: &mut Reading) {
    let arguments = take(&mut entry, "args");
    let id = text(&entry, "id");
    if let Some(call) = reading.begin(id, &tool_of(&entry), arguments) {
        enter_dir_path(call);
    }
    let response = &entry["result"][0]["functionResponse"]["response"];
    let is_shell = entry["name"] == "run_shell_command";
    let error = text(response, "error");
    let fate = match text(&entry, "status") {
        "success" if is_shell && tells_of_exit(text(response, "output")) => Fate::Failed,
        "success" => Fate::Succeeded,
        "error" if error.starts_with("Tool execution ") => Fate::Refused,
        "error" => Fate::Failed,
        "cancelled" => Fate::Refused,
        _ => return,
    };
    reading.settle(id, fate, response.clone());
}

/// Only the display name, `tool (server MCP Server)`, keeps the two apart.
fn tool_of(entry: &Value) -> String {
    let shown = text(entry, "displayName").strip_suffix(" MCP Server)");
    match shown.and_then(|shown| shown.split_once(" (")) {
        Some((tool, server)) => mcp_name(server, tool),
        None => text(entry, "name").to_owned(),
    }
}
