//! The call, and the programs that it would start.

use serde_json::json;
use tallygate_core::effects::Run;

use super::{Entry, Library};
use crate::expr::{Type, Value};

const TEXTS: Type = Type::TEXT.list();
const TARGETS: Type = Type::TARGET.list();

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library { tables: &[], entries: &[
    Entry::field("tool.name", Type::TEXT, "The tool's name, as the host gives it",
        |scope, _| Ok((&scope.call.tool).into())),
    Entry::field("tool.family", Type::TEXT, "The family that its route gives it; empty if it has none",
        |scope, _| Ok(scope.form.family.into())),
    Entry::field("tool.input", Type::MAP, "Its arguments, which the model chose",
        |scope, _| scope.whole_input()),
    Entry::field("tool.command", Type::TEXT, "The text of its shell command; empty if it has none",
        |scope, _| scope.command()),
    Entry::field("tool.at", Type::TIME, "When the call is made",
        |scope, _| Ok(scope.call.at.into())),
    Entry::field("tool.cwd", Type::TEXT, "The folder in which the call is made",
        |scope, _| Ok((&scope.call.cwd).into())),
    Entry::optional("tool.caller", Type::TEXT, "The name of the key with which the call came to the service. A hook's call has none",
        |scope, _| Ok(scope.call.caller.as_ref().into())),
    Entry::field("tool.runs", Type::RUN.list(), "The programs that the call would start, whichever way its conditions turn out",
        |scope, _| Ok(Value::list_of(&scope.effects.runs))),
    Entry::field("tool.reads", TARGETS, "What it would read",
        |scope, _| Ok(Value::list_of(&scope.effects.reads))),
    Entry::field("tool.writes", TARGETS, "What it would write",
        |scope, _| Ok(Value::list_of(&scope.effects.writes))),
    Entry::field("tool.deletes", TARGETS, "What it would delete",
        |scope, _| Ok(Value::list_of(&scope.effects.deletes))),
    Entry::field("tool.discards", TARGETS, "The paths at which git would throw work away",
        |scope, _| Ok(Value::list_of(&scope.effects.discards))),
    Entry::field("tool.scripts", TARGETS, "The files that it would run",
        |scope, _| Ok(Value::list_of(&scope.effects.scripts))),
    Entry::field("tool.unreadable", Type::record("part").list(), "The parts of the call whose effects the gate cannot work out",
        |scope, _| Ok(Value::list_of(scope.effects.unreadable.iter().map(|part| json!({ "kind": part.kind, "text": part.text, "script": part.script }))))),

    Entry::field("run.program", Type::TEXT, "The program's name, without a folder",
        |_, args| Ok((&args[0].run()?.program).into())),
    Entry::field("run.written", Type::TEXT, "The program as the command names it, if that differs from `run.program`",
        |_, args| Ok((&args[0].run()?.written).into())),
    Entry::field("run.args", TEXTS, "Its arguments, unquoted and expanded",
        |_, args| Ok(Value::list_of(&args[0].run()?.args))),
    Entry::field("run.options", TEXTS, "The options among them",
        |_, args| Ok(Value::list_of(args[0].run()?.options()))),
    Entry::field("run.operands", TEXTS, "The subcommands and operands among them",
        |_, args| Ok(Value::list_of(args[0].run()?.operands()))),
    Entry::field("run.subcommand", Type::TEXT, "Its first operand; empty if it has none",
        |_, args| Ok(args[0].run()?.operands().next().unwrap_or_default().into())),
    Entry::field("run.line", Type::TEXT, "The program and its arguments, parted by spaces",
        |_, args| Ok(args[0].to_string().into())),
    Entry::field("run.unknown", Type::NUMBER.list(), "The positions in `args` of the arguments that the gate cannot fully work out",
        |_, args| Ok(Value::list_of(args[0].run()?.unknown.iter().copied()))),
    Entry::field("run.folder", Type::TEXT, "The folder in which the program runs; empty for the call's folder, and `?` if it is unknown",
        |_, args| Ok((&args[0].run()?.folder).into())),
    Entry::field("run.env", TEXTS, "The assignments in front of it, as `NAME=value`",
        |_, args| Ok(Value::list_of(&args[0].run()?.env))),
    Entry::field("run.redirects", Type::record("redirect").list(), "Its redirects",
        |_, args| Ok(Value::list_of(args[0].run()?.redirects.iter().map(|it| json!({ "op": it.op, "target": it.target }))))),
    Entry::field("run.via", TEXTS, "The programs that start it, outermost first",
        |_, args| Ok(Value::list_of(&args[0].run()?.via))),
    Entry::field("run.wraps", Type::BOOL, "Whether the program starts another command, which is also in `tool.runs`",
        |_, args| Ok(args[0].run()?.wraps.into())),
    Entry::field("run.remote", Type::BOOL, "Whether it runs on another machine or in a container",
        |_, args| Ok(args[0].run()?.remote.into())),
    Entry::field("run.statements", TEXTS, "The statements that a database client would send, in capitals and without strings or comments",
        |_, args| Ok(Value::list_of(&args[0].run()?.statements))),
    Entry::field("run.output", Type::TEXT, "Where the program's output goes: `shown` to the model, `filtered` and then shown, or only `used` by the command",
        |_, args| Ok(args[0].run()?.output.as_str().into())),
    Entry::field("run.conditional", Type::BOOL, "Whether a script starts the program only under a condition",
        |_, args| Ok(args[0].run()?.conditional.into())),
    Entry::field("run.script", Type::TEXT, "The chain of scripts or recipes through which the call reaches this; empty if it stands in the call itself",
        |_, args| Ok((&args[0].run()?.script).into())),
    Entry::function("hasOption", &[Type::RUN, Type::TEXTS], Type::BOOL, "Whether it has the option, with or without `=value`",
        |_, args| Ok(has_option(args[0].run()?, args[1].texts()?).into())),

    Entry::member("redirect.op", Type::TEXT, "Its operator, such as `2>`"),
    Entry::member("redirect.target", Type::TEXT, "What follows the operator"),
    Entry::member("part.kind", Type::TEXT, "What the gate cannot read, such as `syntax`, `program`, `code`, `delete` or `write`"),
    Entry::member("part.text", Type::TEXT, "The part, or what is wrong with it"),
    Entry::member("part.script", Type::TEXT, "The chain of scripts or recipes through which the call reaches this; empty if it stands in the call itself"),
]};

fn has_option<'n>(run: &Run, names: impl Iterator<Item = &'n str> + Clone) -> bool {
    run.options().any(|option| {
        let mut rests = names.clone().filter_map(|name| option.strip_prefix(name));
        rests.any(|rest| rest.is_empty() || rest.starts_with('='))
    })
}
