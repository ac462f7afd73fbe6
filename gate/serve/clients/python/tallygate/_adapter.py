"""What the frameworks' adapters share.

An adapter admits each call just before its tool would run, and goes by the ruling:

    check = Check(gate, name, arguments, call_id=id, position=step, conversation=thread)
    admission = await check.admit_async()
    if admission.ruling.proceed:
        async with admission:  # This reports the outcome.
            return await run_the_tool()
    if pause := pause_for(admission, resumed=resumed):
        ...  # Pause the run. When it resumes, admit the call again.
    return admission.ruling.reason  # The model reads it as the tool's result.
"""

import copy
import hmac
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ._admission import Admission, Errors, unique_id
from ._client import Client
from ._encoding import encode
from ._scope import Scope

__all__ = ["Admission", "Check", "Errors", "longest_check", "mcp_name", "pause_for"]


class Check:
    """A call of the model, as the gate is asked about it.

    `call_id` is the provider's, and those repeat. `position` tells the call from any other with
    that id, and is the same whenever one saved state is resumed. The service then knows a spent
    approval, and does not ask a person again. A call that cannot be resumed has None.

    `conversation` and `platform` are the framework's, and count where the program names none.
    `cwd` replaces the client's folder.
    """

    def __init__(
        self,
        gate: Client,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        call_id: str | None,
        position: object,
        conversation: object = None,
        platform: Mapping[str, Any] | None = None,
        cwd: str | None = None,
        declined: Errors = (),
    ) -> None:
        self._service, self._declined = gate._service, declined
        if cwd is not None:
            gate = copy.copy(gate)
            gate._place = {**gate._place, "cwd": cwd}
        framework = Scope(None if conversation is None else str(conversation), platform=platform)
        self._call = gate._call(tool, arguments, Scope(call_id=unique_id(call_id)), framework)
        if position is not None:
            # Receipts show the id. Without the key, it cannot confirm a guess at a redacted secret.
            key, text = self._service.key or "", self._call.fields.text + encode(position).text
            digest = hmac.new(ascii(key).encode(), ascii(text).encode(), "sha256").hexdigest()
            self._call = replace(self._call, id=f"{call_id or 'call'}.{digest[:16]}")

    def admit(self) -> Admission:
        """Has the call judged, and never raises."""
        return Admission(self._service, self._call, self._declined)

    async def admit_async(self) -> Admission:
        return await Admission.start(self._service, self._call, self._declined)


def longest_check(gate: Client) -> float:
    """The seconds that admitting a call can take. What looks like a retry is judged twice."""
    return 2 * gate._service.timeout


def pause_for(admission: Admission, *, resumed: bool = False) -> dict[str, str] | None:
    """What a program reads from the framework's pause, if the call must wait.

    A `resumed` call that could not be judged stays paused, since its approval may still stand.
    """
    ruling = admission.ruling
    if ruling.proceed:
        return None
    if ruling.approval:
        return {"approval": ruling.approval, "reason": ruling.reason}
    return {"reason": ruling.reason} if resumed and not admission.was_judged else None


def mcp_name(server: str, tool: str) -> str:
    """Names an MCP tool as the hooks do, so that the built-in routes for such tools apply."""
    return f"mcp__{re.sub(r'[^A-Za-z0-9-]+', '_', server).strip('_') or 'server'}__{tool}"
