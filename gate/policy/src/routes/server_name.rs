//! The MCP server that a tool belongs to.

use tallygate_core::hosts::UNTOLD;
use tallygate_core::wildcard::like;

/// What a call tells of its server's name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ServerName<'a> {
    Whole(&'a str),
    /// The server's name and the tool's, with this between them. Either may hold it too.
    Joined(&'a str, &'static str),
    Untold,
}

impl<'a> ServerName<'a> {
    /// `None` if the name is not that of a server's tool.
    pub(crate) fn of_tool(tool: &'a str) -> Option<Self> {
        let joined = |mark, joint| Some(Self::Joined(tool.strip_prefix(mark)?, joint));
        let untold = || tool.starts_with("MCP:").then_some(Self::Untold);
        joined("mcp__", "__").or_else(|| joined("mcp_", "_")).or_else(untold)
    }

    pub(crate) fn likeliest(self) -> &'a str {
        let name = match self {
            Self::Whole(name) => name,
            Self::Joined(both, joint) => both.split(joint).next().unwrap_or(both),
            Self::Untold => UNTOLD,
        };
        if name.is_empty() { UNTOLD } else { name }
    }

    /// In a tool's name, hosts write `_` for the signs that a model's API refuses there.
    pub(crate) fn fits(self, pattern: &str) -> bool {
        let Self::Joined(both, joint) = self else { return like(pattern, self.likeliest()) };
        let spelled = |kept: &'static str| {
            pattern.replace(|c: char| !c.is_ascii_alphanumeric() && !kept.contains(c), "_")
        };
        [pattern.to_owned(), spelled("*-"), spelled("*")].iter().any(|pattern| {
            // The name has as many parts as the pattern, so that a `*` cannot reach into the tool's.
            let end = both.match_indices(joint).nth(pattern.matches(joint).count());
            like(pattern, end.map_or(both, |(at, _)| &both[..at]))
        })
    }
}
