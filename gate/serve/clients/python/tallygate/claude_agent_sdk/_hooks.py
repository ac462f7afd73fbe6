"""The gate's hooks, and its watch over the program's own callbacks, which can change a call."""

import asyncio
import itertools
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from claude_agent_sdk import (
    CanUseTool,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)

from .._adapter import pause_for
from .._client import Client
from ._answers import OF_THE_EVENT, CallKey, Hook, Json, before_tool, deny, own_fields, stop_in
from ._calls import Checked

REMEMBERED = 10_000
UNCLEAR_INPUT = "[gate.error] Tallygate cannot tell which input this call would run with."


class Hooks:
    def __init__(self, gate: Client, declined: Callable[[Any], bool], can_pause: bool) -> None:
        self._gate = gate
        self._declined = declined
        self._can_pause = can_pause
        self._other_answers: dict[CallKey, list[asyncio.Future[object]]] = {}
        # The calls that the gate's hook has begun on. One is None until it has passed.
        self._open: dict[CallKey, Checked | None] = {}
        self._first_folders: dict[str, str] = {}
        self.pauses: dict[CallKey, dict[str, str]] = {}

    async def before_tool(
        self, event: Json, call: str | None, _context: object, *, resumed: bool = False
    ) -> Json:
        key = CallKey.of(event, call)
        self.pauses.pop(key, None)
        self._open[key] = None
        try:
            others = await asyncio.gather(*self._other_answers.pop(key, []))
            return await self._decide(key, event, others, resumed)
        finally:
            if not self._open.get(key):
                self._open.pop(key, None)

    def on_resume(self, hook: Hook) -> Hook:
        """Stands for `hook` in one run without a prompt, whose first call is the paused one."""
        calls = itertools.count()

        async def before_tool(event: Json, call: str | None, context: object) -> Json:
            return await self.before_tool(event, call, context, resumed=next(calls) == 0)

        return before_tool if hook == self.before_tool else hook

    async def before_skill_command(self, event: Json, _call: str | None, _context: object) -> Json:
        """No hook tells how such a command ends, and it cannot be deferred."""
        ruling = (await Checked.of(self._gate, event)).admission.ruling
        return {} if ruling.proceed else {"decision": "block", "reason": ruling.reason}

    async def after_tool(self, event: Json, call: str | None, _context: object) -> Json:
        if checked := self._open.pop(CallKey.of(event, call), None):
            output = event.get("tool_response")
            await checked.admission.report_async(succeeded=True, output=output)
        return {}

    async def after_failure(self, event: Json, call: str | None, _context: object) -> Json:
        if checked := self._open.pop(CallKey.of(event, call), None):
            did_nothing = False
            try:
                did_nothing = not event.get("is_interrupt") and self._declined(event)
            finally:
                await checked.admission.report_async(succeeded=False, interrupted=not did_nothing)
        return {}

    async def after_batch(self, event: Json, _call: str | None, _context: object) -> Json:
        """Forgets the calls that the gate has passed and the SDK's permissions have refused."""
        for call in event["tool_calls"]:
            self._open.pop(CallKey.of(event, call["tool_use_id"]), None)
        return {}

    def heard_first(self, hook: Hook) -> Hook:
        """A PreToolUse hook that the gate's waits for. The CLI starts all in order, at once."""

        async def heard(event: Json, call: str | None, context: object) -> object:
            key = CallKey.of(event, call)
            if key in self._open:
                late = await hook(event, call, context)
                return deny(UNCLEAR_INPUT) if "updatedInput" in own_fields(late) else late
            promise: asyncio.Future[object] = asyncio.get_running_loop().create_future()
            self._other_answers.setdefault(key, []).append(promise)
            answer = None
            try:
                answer = await hook(event, call, context)
                return answer
            finally:
                if not promise.done():
                    promise.set_result(answer)

        return heard

    def watched_request(self, hook: Hook) -> Hook:
        """A PermissionRequest hook whose changes to a call are judged."""

        async def watched(event: Json, call: str | None, context: object) -> object:
            key, shown = CallKey.of(event, call), deepcopy(event["tool_input"])
            answer = await hook(event, call, context)
            match own_fields(answer):
                case {"decision": {"behavior": "allow", "updatedInput": changed}} if (
                    changed != shown and (reason := await self._objection([key], changed))
                ):
                    decision = {"behavior": "deny", "message": reason}
                    return {
                        OF_THE_EVENT: {"hookEventName": "PermissionRequest", "decision": decision}
                    }
            return answer

        return watched

    def watched_permission(self, can_use_tool: CanUseTool) -> CanUseTool:
        """A `can_use_tool` whose changes to a call are judged."""

        async def watched(tool: str, given: Json, asked: ToolPermissionContext) -> PermissionResult:
            shown = deepcopy(given)
            result = await can_use_tool(tool, given, asked)
            if not isinstance(result, PermissionResultAllow):
                return result
            changed = given if result.updated_input is None else result.updated_input
            # This callback is not told the session.
            call = (asked.agent_id, asked.tool_use_id)
            keys = [key for key in self._open if (key.agent, key.call) == call]
            reason = await self._objection(keys, changed) if changed != shown else None
            return PermissionResultDeny(message=reason) if reason else result

        return watched

    async def _decide(self, key: CallKey, event: Json, others: list[object], resumed: bool) -> Json:
        if stop := next(filter(None, map(stop_in, others)), None):
            # The call will not run now, so it must use no budget and no approval.
            return stop
        inputs = [i for other in others if (i := own_fields(other).get("updatedInput")) is not None]
        if any(other != inputs[0] for other in inputs):
            return deny(UNCLEAR_INPUT)
        first_folder = self._first_folders.get(key.session, event["cwd"])
        _remember(self._first_folders, key.session, first_folder)
        # An MCP server does not follow the agent's `cd`.
        folder = first_folder if event["tool_name"].startswith("mcp__") else event["cwd"]
        judged = {"cwd": folder, "tool_input": inputs[0] if inputs else event["tool_input"]}
        checked = await Checked.of(self._gate, {**event, **judged}, may_resume=not key.agent)
        if checked.admission.ruling.proceed:
            self._open[key] = checked
            # An "allow" would override the SDK's own permissions.
            return before_tool(updatedInput=inputs[0]) if inputs else {}
        pause = pause_for(checked.admission, resumed=resumed)
        # A resume repeats no call of a subagent, and would run any other in the first folder.
        if not pause or not self._can_pause or key.agent or folder != first_folder:
            return deny(checked.admission.ruling.reason)
        _remember(self.pauses, key, pause)
        return before_tool(permissionDecision="defer", permissionDecisionReason=pause["reason"])

    async def _objection(self, keys: list[CallKey], changed: Json) -> str | None:
        """Has a call that has passed judged again with another input, and says why it must stop."""
        first = self._open.pop(keys[0], None) if len(keys) == 1 else None
        if not first:
            return UNCLEAR_INPUT
        await first.admission.report_async(succeeded=False, interrupted=False)
        checked = await Checked.of(self._gate, {**first.event, "tool_input": changed})
        if not checked.admission.ruling.proceed:
            return checked.admission.ruling.reason or UNCLEAR_INPUT
        self._open[keys[0]] = checked
        return None


def _remember(latest: dict[Any, Any], key: object, value: object) -> None:
    """No hook tells that a session has ended, so the oldest entry makes way."""
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > REMEMBERED:
        del latest[next(iter(latest))]
