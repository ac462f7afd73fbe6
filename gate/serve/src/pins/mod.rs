//! The pins of MCP tools: what a proxy does about them, and the command by which a person does.

pub(crate) mod command;
mod difference;
pub(crate) mod holding;
pub(crate) mod listed;
pub(crate) mod name;
mod shown;
pub(crate) mod watch;
