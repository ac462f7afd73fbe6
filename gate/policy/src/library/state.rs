//! The state around a call: its session, case, platform, workspace and mandate.

use tallygate_core::Time;
use tallygate_core::disk::Branch;
use tallygate_core::session::{Mark, Rate, ToolCounts, Total};

use super::{Entry, Library};
use crate::decide::Scope;
use crate::expr::{Outcome, Shared, Type, Value};

#[rustfmt::skip]
pub(super) const LIBRARY: Library = Library { tables: &[], entries: &[
    Entry::field("tool.marker_changes", Type::TARGET.list(), "What it would write or delete among the markers of cases",
        |scope, _| scope.marker_changes().map(Value::list_of)),

    Entry::field("session.id", Type::TEXT, "The host's id for the session",
        |scope, _| Ok((&scope.call.session).into())),
    Entry::field("session.calls", Type::NUMBER, "How many calls it has made before this one",
        |scope, _| Ok(scope.ask::<ToolCounts>("")?.values().sum::<u64>().into())),
    Entry::keyed("session.tools.*", Type::NUMBER, "How many earlier calls used that tool. Write a name with dots in brackets: `session.tools[\"payment.send\"]`",
        |scope, args| Ok(scope.ask::<ToolCounts>("")?.remove(args[0].text()?).unwrap_or(0).into())),
    Entry::keyed("session.families.*", Type::NUMBER, "How many earlier calls were of that family", calls_of_family),
    Entry::keyed("session.totals.*", Type::NUMBER, "A total that a contract declares; it starts at 0",
        |scope, args| Ok(scope.ask::<Total>(&scope.unit.own_name(args[0].text()?))?.into())),
    Entry::keyed("session.marks.*", Type::BOOL, "Whether a mark that a contract declares is set",
        |scope, args| Ok(scope.ask::<Mark>(&scope.unit.own_name(args[0].text()?))?.into())),
    Entry::keyed("session.rates.*", Type::NUMBER, "How many earlier calls lie in the window of a rate that a contract declares",
        |scope, args| Ok(scope.ask::<Rate>(&scope.unit.own_name(args[0].text()?))?.into())),

    Entry::member("totals.*", Type::NUMBER, "The sum over the earlier calls in the window that had this call's key, for [a total with `by`](totals.md)"),
    Entry::member("rates.*", Type::NUMBER, "How many earlier calls in the window had this call's key, for [a rate with `by`](totals.md)"),

    Entry::optional("case.id", Type::TEXT, "The name of the case folder, or the id that the call gives",
        |scope, _| Ok(scope.case.clone()?.map(|case| case.id.clone()).into())),
    Entry::optional("case.folder", Type::TEXT, "The path of its folder",
        |scope, _| Ok(scope.case.clone()?.map(|case| case.folder.clone()).into())),
    Entry::optional("case.markers", Type::TEXT.list(), "The names of the files in its marker folder, at this moment",
        |scope, _| Ok(scope.markers()?.map(Value::list_of).into())),

    Entry::field("platform", Type::MAP, "What the host or the caller says about the call: always `host`, and `permission_mode`, `model` and `subagent` if the host gives them. `names_hook_switch` is set if a Qwen Code call mentions a variable that turns hooks off. A caller of the service may add fields",
        |scope, _| Ok(Value::Map(Shared::Borrowed(&scope.call.platform)))),

    Entry::field("workspace.project", Type::TEXT, "The project's root",
        |scope, _| Ok((&scope.workspace()?.project).into())),
    Entry::field("workspace.branch", Type::TEXT, "The branch that is checked out in the call's folder; empty if there is none",
        |scope, _| Ok(scope.ask::<Branch>("")?.into())),
    Entry::field("workspace.home", Type::TEXT, "The user's home",
        |scope, _| Ok((&scope.workspace()?.home).into())),
    Entry::field("workspace.temp", Type::TEXT.list(), "The temporary folders",
        |scope, _| Ok(Value::list_of(&scope.workspace()?.temp))),
    Entry::field("workspace.gate_home", Type::TEXT, "The gate's own folder",
        |scope, _| Ok((&scope.workspace()?.gate_home).into())),
    Entry::field("workspace.managed_policy", Type::TEXT.list(), "The managed policy files and, for one that is a link, the file it leads to",
        |scope, _| Ok(Value::list_of(&scope.workspace()?.managed_policy))),
    Entry::field("workspace.linked_policy", Type::TEXT.list(), "The file that the user's policy leads to, if it is a link",
        |scope, _| Ok(Value::list_of(&scope.workspace()?.linked_policy))),
    Entry::field("workspace.moved_settings", Type::TEXT.list(), "The folders to which variables such as `CODEX_HOME` have moved the hosts' settings",
        |scope, _| Ok(Value::list_of(&scope.workspace()?.moved_settings))),

    Entry::field("mandate.status", Type::TEXT, "`active` or `suspended`",
        |scope, _| Ok(if scope.unit.suspended { "suspended" } else { "active" }.into())),
    Entry::optional("mandate.principal", Type::TEXT, "On whose behalf the agent acts",
        |scope, _| Ok(scope.unit.principal.as_ref().into())),
    Entry::optional("mandate.expires", Type::TIME, "When the mandate ends",
        |scope, _| Ok(scope.unit.expires.and_then(Time::from_timestamp_secs).into())),
    Entry::member("mandate.limits", Type::MAP, "The values under `limits`, each checked when the policy loads"),
]};

fn calls_of_family<'a>(scope: &mut Scope<'a>, args: &[Value<'a>]) -> Outcome<'a> {
    let mut calls = 0;
    for (tool, count) in scope.ask::<ToolCounts>("")? {
        if scope.policy.family_of(scope.unit, &tool)? == args[0].text()? {
            calls += count;
        }
    }
    Ok(calls.into())
}
