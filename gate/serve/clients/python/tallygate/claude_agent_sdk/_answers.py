"""The events that a hook gets, and its answers."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

Json = dict[str, Any]
Hook = Callable[[Any, str | None, Any], Awaitable[Any]]
OF_THE_EVENT = "hookSpecificOutput"


class CallKey(NamedTuple):
    """One set of options may serve many sessions at once."""

    session: str
    agent: str | None
    call: str | None

    @classmethod
    def of(cls, event: Json, call: str | None) -> "CallKey":
        return cls(event["session_id"], event.get("agent_id"), call)


def before_tool(**fields: Any) -> Json:
    return {OF_THE_EVENT: {"hookEventName": "PreToolUse", **fields}}


def deny(reason: str) -> Json:
    return before_tool(permissionDecision="deny", permissionDecisionReason=reason)


def own_fields(answer: object) -> Json:
    """The part of a hook's answer that depends on its event. A hook may return anything."""
    fields = answer.get(OF_THE_EVENT) if isinstance(answer, dict) else None
    return fields if isinstance(fields, dict) else {}


def stop_in(answer: object) -> Json | None:
    """The answer's refusal or deferral, if it has one."""
    fields = own_fields(answer)
    if fields.get("permissionDecision") == "deny":
        return deny(str(fields.get("permissionDecisionReason", "A hook denied this call.")))
    if isinstance(answer, dict) and answer.get("decision") == "block":
        return deny(str(answer.get("reason", "A hook blocked this call.")))
    if fields.get("permissionDecision") == "defer":
        return before_tool(permissionDecision="defer")
    return None
