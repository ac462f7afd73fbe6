//! The tools of MCP servers. Users choose the servers' names, so a tool is known by its own.

use serde::{Deserialize, Serialize};
use tallygate_core::Call;
use tallygate_core::form::{Role, RouteKey};
use tallygate_core::wildcard::like;

use super::Fit;
use crate::Policy;
use crate::arena::{At, Damaged};

#[derive(Serialize, Deserialize)]
pub(super) struct ServerTool<'a> {
    /// In the spelling of [`snake_case`], one on each line.
    pub(super) names: &'a str,
    /// If there are any, one of these words must stand in the name of the tool or of its server.
    pub(super) mentions: &'a str,
    pub(super) condition: Option<At>,
    pub(super) keys: At,
}

impl Policy {
    /// The keys of the first entry that takes the call. There are none in an older snapshot.
    pub(super) fn guessed_keys(&self, call: &Call) -> Result<Vec<RouteKey<'_>>, Damaged> {
        let name = ToolName::of(&call.tool);
        for entry in self.arena.each::<ServerTool<'_>>(self.head.routes.servers) {
            let entry = entry?;
            if name.is_taken_by(entry.names, entry.mentions)
                && self.fit(entry.condition, call)? >= Fit::Loose
            {
                return self.arena.get(entry.keys);
            }
        }
        Ok(Vec::new())
    }
}

/// Those of the `guessed` keys that hold beside a policy's own route, which has the keys `own`.
pub(super) fn left_by<'a>(own: &[RouteKey<'_>], guessed: &[RouteKey<'a>]) -> Vec<RouteKey<'a>> {
    let tells_effects = |key: &RouteKey<'_>| {
        key.role.names_files()
            || key.role.holds_code()
            || matches!(key.role, Role::Runs | Role::Statement)
    };
    // Whoever says what a tool does knows it better than its name tells.
    let is_described = own.iter().any(tells_effects);
    let holds = |key: &&RouteKey<'a>| !is_described || key.role == Role::Withhold;
    guessed.iter().filter(holds).copied().collect()
}

pub(super) struct ToolName {
    /// The server's name and the tool's together.
    whole: String,
    /// The tool's own name, or each that it may have where the host leaves that open.
    own: Vec<String>,
}

impl ToolName {
    pub(super) fn of(tool: &str) -> Self {
        // Gemini joins the server and the tool with an underscore, and Copilot with a hyphen. Either
        // name may hold more of them.
        let (rest, joint) = match (tool.rsplit_once("__"), tool.strip_prefix("mcp_")) {
            (Some((_, rest)), _) if tool.starts_with("mcp__") => (rest, '-'),
            (_, Some(rest)) => (rest, '_'),
            _ => (tool.strip_prefix("MCP:").unwrap_or(tool), ':'),
        };
        const MOST_JOINTS: usize = 16;
        let tails = rest.rmatch_indices(joint).take(MOST_JOINTS).map(|(at, _)| &rest[at + 1..]);
        let first = (joint != '_').then_some(rest);
        Self { whole: snake_case(tool), own: tails.chain(first).map(snake_case).collect() }
    }

    pub(super) fn is_taken_by(&self, names: &str, mentions: &str) -> bool {
        // Gateways put a prefix before a tool's name. Behind one, a single word tells too little.
        let is_named = |name: &str| {
            let has_prefix = |own: &str| own.strip_suffix(name).is_some_and(|it| it.ends_with('_'));
            self.own.iter().any(|own| like(name, own) || (name.contains('_') && has_prefix(own)))
        };
        let is_mentioned = |word: &str| self.whole.split('_').any(|it| it == word);
        names.lines().any(is_named) && (mentions.is_empty() || mentions.lines().any(is_mentioned))
    }
}

/// `write_file` for `writeFile`, `write-file` and `Write.File`.
fn snake_case(name: &str) -> String {
    let mut words = String::with_capacity(name.len());
    let mut follows_lower = false;
    for letter in name.chars() {
        if follows_lower && letter.is_ascii_uppercase() {
            words.push('_');
        }
        words.push(if letter.is_alphanumeric() { letter.to_ascii_lowercase() } else { '_' });
        follows_lower = letter.is_ascii_lowercase();
    }
    words
}
