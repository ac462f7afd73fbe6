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
from collections.abc import Mapping
from typing import Any

from ._admission import Admission, Errors, unique_id
from ._client import Client
from ._ruling import Ruling
from ._scope import Scope

__all__ = ["Admission", "Errors", "admit_async", "mcp_name", "pause_for"]


async def admit_async(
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
    id, which is the session unless the program names one. It must be the same after a resume.
    """
    framework = Scope(None if conversation is None else str(conversation))
    call = gate._call(tool, arguments, Scope(call_id=unique_id(call_id)), framework)
    return await Admission.start(gate._service, call, declined)


def pause_for(ruling: Ruling) -> dict[str, str] | None:
    """What a program reads from the framework's pause, if the call waits for a person."""
    if ruling.proceed or not ruling.approval:
        return None
    return {"approval": ruling.approval, "reason": ruling.reason}


def mcp_name(server: str, tool: str) -> str:
    """Names an MCP tool as the hooks do, so that the built-in routes for such tools apply."""
    return f"mcp__{re.sub(r'[^A-Za-z0-9-]+', '_', server).strip('_') or 'server'}__{tool}"
