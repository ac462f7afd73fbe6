//! What the MCP proxy knows of the tool's definition.

use super::{Entry, Library};
use crate::decide::Scope;
use crate::expr::{Outcome, Type, Value};

/// What the path of each hint starts with.
pub(crate) const HINTS: &str = "tool.annotations.";

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library { tables: &[], entries: &[
    Entry::field("tool.definition", Type::TEXT, "Whether the tool's definition matches [its pin](mcp-pins.md): `pinned`, `changed` or `unknown`. It is `none` for a hook's call, and if no MCP proxy has seen the tool listed",
        |scope, _| Ok(scope.call.definition.as_ref().map(|it| it.status).unwrap_or_default().as_str().into())),
    Entry::field("tool.listing", Type::TEXT, "`current` if it was listed since the MCP proxy started, `outdated` if its server has announced a change since it was last listed, else `none`",
        |scope, _| Ok(scope.call.definition.as_ref().map(|it| it.listing).unwrap_or_default().as_str().into())),
    Entry::field("tool.annotations.readOnlyHint", Type::BOOL, "Whether its MCP server says that it changes nothing. A hint that is not given is false, and [a hint can only add findings](mcp-pins.md#annotations)",
        |scope, args| hint(scope, args, "readOnlyHint")),
    Entry::field("tool.annotations.destructiveHint", Type::BOOL, "Whether the server says that it may destroy something",
        |scope, args| hint(scope, args, "destructiveHint")),
    Entry::field("tool.annotations.idempotentHint", Type::BOOL, "Whether the server says that repeating it changes nothing more",
        |scope, args| hint(scope, args, "idempotentHint")),
    Entry::field("tool.annotations.openWorldHint", Type::BOOL, "Whether the server says that it deals with the outside world",
        |scope, args| hint(scope, args, "openWorldHint")),
]};

/// `has(…)` passes an argument, and asks only whether the hint is given.
fn hint<'a>(scope: &mut Scope<'a>, args: &[Value<'a>], name: &str) -> Outcome<'a> {
    scope.has_read_hints = true;
    let given = scope.hints.and_then(|hints| hints.0.get(name));
    Ok(given.is_some_and(|holds| *holds || !args.is_empty()).into())
}
