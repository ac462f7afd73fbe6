//! What Copilot's events leave unsaid.

use std::path::Path;

use serde_json::Value;
use tallygate_core::{Call, Event};

use crate::payload::mcp_name;
use crate::wiring::{Scope, Wired, Wiring};
use crate::{Folders, Host, files, json};

const BUILT_IN_SERVER: &str = "github-mcp-server";
/// In the gate's home: the last session in which Copilot's own hook ran beside Claude Code's.
const SEEN_SESSION: &str = "copilot-session";

/// `None` if the event has already reached the gate through another hook.
pub(crate) fn complete(mut event: Event, wired_for: Host, folders: &Folders) -> Option<Event> {
    let call = match &mut event {
        Event::Call(call) => call,
        Event::Outcome(outcome) => &mut outcome.call,
        _ => return Some(event),
    };
    if is_repeat(call, wired_for, folders) {
        return None;
    }
    mark_mcp_tool(call, folders);
    Some(event)
}

/// Copilot runs a project's Claude Code hooks after its own. Judged twice, a call would count
/// twice against a budget, and spend its approval before it had run. The second hook stands down
/// only on proof that the first one runs in this very session.
fn is_repeat(call: &Call, wired_for: Host, folders: &Folders) -> bool {
    let wiring = Wiring::new(folders.clone(), project_of(call));
    let is_wired = |host, scopes: [Scope; 2]| {
        let mut wired =
            scopes.into_iter().filter_map(|scope| Wired::at(wiring.site(host, scope).ok()?));
        wired.any(|wired| wired.command.names_home(&folders.gate))
    };
    if !is_wired(Host::ClaudeCode, [Scope::Project, Scope::Local]) {
        return false;
    }
    let file = folders.gate.join(SEEN_SESSION);
    let is_seen = files::read_text(&file).ok().flatten().is_some_and(|seen| seen == call.session);
    if wired_for == Host::Copilot {
        // Without the note the call is judged twice, which is the safe side.
        let _ = (!is_seen).then(|| files::replace(&file, &call.session));
        return false;
    }
    is_seen && is_wired(Host::Copilot, [Scope::User, Scope::Project])
}

/// An MCP tool arrives as `SERVER-TOOL`. None of Copilot's own tools has a hyphen, but a server's
/// name may, so the configured names are tried first.
fn mark_mcp_tool(call: &mut Call, folders: &Folders) {
    let Some(first_split) = call.tool.split_once('-').filter(|_| !call.tool.starts_with("mcp__"))
    else {
        return;
    };
    let project = project_of(call);
    let configs = [
        folders.of(Host::Copilot).join("mcp-config.json"),
        project.join(".mcp.json"),
        project.join(".github/mcp.json"),
    ];
    let servers: Vec<String> =
        configs.iter().flat_map(|file| servers_in(file)).chain([BUILT_IN_SERVER.into()]).collect();
    let splits = servers
        .iter()
        .filter_map(|name| Some((name.as_str(), call.tool.strip_prefix(name)?.strip_prefix('-')?)));
    let (server, tool) = splits.max_by_key(|(server, _)| server.len()).unwrap_or(first_split);
    call.tool = mcp_name(server, tool);
}

fn servers_in(file: &Path) -> Vec<String> {
    let config: Value =
        json::parse(&files::read_text(file).ok().flatten().unwrap_or_default()).unwrap_or_default();
    config["mcpServers"]
        .as_object()
        .into_iter()
        .flat_map(|servers| servers.keys().cloned())
        .collect()
}

fn project_of(call: &Call) -> &Path {
    Path::new(call.started_in.as_deref().unwrap_or(&call.cwd))
}
