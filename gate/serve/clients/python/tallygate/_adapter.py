"""What the frameworks' adapters share.

An adapter admits each call once, just before its tool would run, and goes by the ruling:

    admission = await admit_async(gate, name, arguments, call_id=id, conversation=thread)
    if admission.ruling.proceed:
        async with admission:  # This reports the outcome.
            return await run_the_tool()
    if pause := pause_for(admission.ruling):
        ...  # Pause the run. When it resumes, admit the call again.
    return admission.ruling.reason  # The model reads it as the tool's result.
"""

import re
from collections.abc import Hashable, Mapping
from typing import Any

from ._admission import Admission, Errors, unique_id
from ._client import Client
from ._ruling import Ruling
from ._scope import Scope
from ._service import Call

__all__ = ["Admission", "Errors", "OpenCalls", "admit", "admit_async", "mcp_name", "pause_for"]


def admit(
    gate: Client,
    tool: str,
    arguments: Mapping[str, Any],
    *,
    call_id: str | None,
    conversation: object = None,
    declined: Errors = (),
) -> Admission:
    """Checks one call, and never raises.

    `call_id` is the provider's. Those repeat, so each check gets a suffix of its own; an approval
    goes by the call's content and session, not by its id. `conversation` is the framework's own
    id, which is the session unless `gate.context` names one. It must be the same after a resume.
    """
    return Admission(gate._service, _call(gate, tool, arguments, call_id, conversation), declined)


async def admit_async(
    gate: Client,
    tool: str,
    arguments: Mapping[str, Any],
    *,
    call_id: str | None,
    conversation: object = None,
    declined: Errors = (),
) -> Admission:
    """`admit`, without blocking the loop."""
    call = _call(gate, tool, arguments, call_id, conversation)
    return await Admission.start(gate._service, call, declined)


def pause_for(ruling: Ruling) -> dict[str, str] | None:
    """What a program reads from the framework's pause, if the call waits for a person."""
    if ruling.proceed or not ruling.approval:
        return None
    return {"approval": ruling.approval, "reason": ruling.reason}


def mcp_name(server: str, tool: str) -> str:
    """Names an MCP tool as the hooks do, so that the built-in routes for such tools apply."""
    return f"mcp__{re.sub(r'[^A-Za-z0-9-]+', '_', server).strip('_') or 'server'}__{tool}"


class OpenCalls:
    """Admissions whose outcome a later hook brings. Those under one key leave oldest first."""

    def __init__(self) -> None:
        self._open: dict[Hashable, list[Admission]] = {}

    def keep(self, key: Hashable, admission: Admission) -> None:
        self._open.setdefault(key, []).append(admission)

    def take(self, key: Hashable) -> Admission | None:
        admissions = self._open.pop(key, [])
        if len(admissions) > 1:
            self._open[key] = admissions[1:]
        return admissions[0] if admissions else None


def _call(
    gate: Client, tool: str, arguments: Mapping[str, Any], call_id: str | None, conversation: object
) -> Call:
    framework = Scope(None if conversation is None else str(conversation))
    return gate._call(tool, arguments, Scope(call_id=unique_id(call_id)), framework)
