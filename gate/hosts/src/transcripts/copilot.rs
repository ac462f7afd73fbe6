//! Copilot's session events.

use serde_json::Value;

use super::Fate;
use super::reading::Reading;
use super::rows::{take, text};
use crate::payload::{arguments_in, mcp_name};

pub(super) fn read(mut row: Value, reading: &mut Reading) {
    let mut data = take(&mut row, "data");
    match text(&row, "type") {
        "session.start" | "session.resume" => reading.enter(text(&data["context"], "cwd")),
        "session.context_changed" => reading.enter(text(&data, "cwd")),
        "tool.execution_start" => {
            let in_subagent = row["agentId"].is_string() || data["parentToolCallId"].is_string();
            let input = match take(&mut data, "arguments") {
                Value::String(text) => arguments_in(text),
                input => input,
            };
            let tool = match (data["mcpServerName"].as_str(), data["mcpToolName"].as_str()) {
                (Some(server), Some(tool)) => mcp_name(server, tool),
                _ => text(&data, "toolName").to_owned(),
            };
            reading.note("model", text(&data, "model"));
            let call = reading.begin(text(&data, "toolCallId"), &tool, input);
            if let Some(call) = call.filter(|_| in_subagent) {
                call.platform.insert("subagent".into(), "subagent".into());
            }
        }
        "tool.execution_complete" => {
            let exit_code = data["shellExecution"]["exitCode"].as_i64().unwrap_or(0);
            let fate = match text(&data["error"], "code") {
                "denied" | "rejected" => Fate::Refused,
                _ if data["success"] == true && exit_code == 0 => Fate::Succeeded,
                _ => Fate::Failed,
            };
            let name = if data["error"].is_null() { "result" } else { "error" };
            let output = take(&mut data, name);
            reading.settle(text(&data, "toolCallId"), fate, output);
        }
        _ => {}
    }
}
