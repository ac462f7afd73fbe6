"""A tool call of Claude Code, from its check to its outcome."""

import asyncio
import copy
from dataclasses import dataclass, replace

from .._adapter import Admission
from .._admission import unique_id
from .._client import Client
from .._encoding import Encoded, encode
from .._ruling import Ruling
from .._scope import Scope
from .._service import Call, Service
from .._threads import in_thread
from ._answers import Json


@dataclass(frozen=True)
class Checked:
    event: Json
    ruling: Ruling
    _call: Call
    _service: Service

    @classmethod
    async def of(cls, gate: Client, event: Json) -> "Checked":
        """Has the event's call judged in the event's folder, not in the client's."""
        there = copy.copy(gate)
        there._place = {**gate._place, "cwd": event["cwd"]}
        call = there._call(
            event["tool_name"],
            event["tool_input"],
            Scope(call_id=unique_id(event["tool_use_id"])),
            Scope(event["session_id"], platform=_platform_of(event)),
        )
        admission = await Admission.start(gate._service, call, ())
        return cls(event, admission.ruling, call, gate._service)

    async def report(self, *, succeeded: bool, interrupted: bool, output: object = None) -> None:
        """The default packs learn from `output` what the agent has read and looked up."""
        further = encode({"tool_response": output}).text
        call = replace(self._call, fields=Encoded(f"{self._call.fields.text[:-1]},{further[1:]}"))
        await asyncio.wrap_future(
            in_thread(
                lambda: self._service.report(call, succeeded=succeeded, interrupted=interrupted)
            )
        )


def _platform_of(event: Json) -> Json:
    """The fields that rules can read behind Claude Code's own hook."""
    # `agent_type` alone names the main agent's persona.
    subagent = event.get("agent_id") and (event.get("agent_type") or event["agent_id"])
    fields = {name: event.get(name) for name in ("permission_mode", "model")}
    return {name: value for name, value in {**fields, "subagent": subagent}.items() if value}
