"""A tool call of Claude Code, from its check to its outcome."""

from dataclasses import dataclass

from .._adapter import Admission, Check
from .._client import Client
from ._answers import Json


@dataclass(frozen=True)
class Checked:
    event: Json
    admission: Admission

    @classmethod
    async def of(cls, gate: Client, event: Json, *, may_resume: bool = False) -> "Checked":
        """Has the event's call judged in the event's folder, not in the client's."""
        check = Check(
            gate,
            event["tool_name"],
            event["tool_input"],
            call_id=event["tool_use_id"],
            # The Messages API takes no conversation in which a call's id repeats.
            position=event["session_id"] if may_resume else None,
            conversation=event["session_id"],
            platform=_platform_of(event),
            cwd=event["cwd"],
        )
        return cls(event, await check.admit_async())


def _platform_of(event: Json) -> Json:
    """The fields that rules can read behind Claude Code's own hook."""
    # `agent_type` alone names the main agent's persona.
    subagent = event.get("agent_id") and (event.get("agent_type") or event["agent_id"])
    fields = {name: event.get(name) for name in ("permission_mode", "model")}
    return {name: value for name, value in {**fields, "subagent": subagent}.items() if value}
