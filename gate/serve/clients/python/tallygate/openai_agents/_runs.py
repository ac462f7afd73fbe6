"""One check for each run of a tool, though the SDK passes a call through several hooks.

Only `needs_approval` can pause a run, so a new call is checked there. The SDK skips that hook
on a resume, and the call is then checked just before it runs.
"""

import asyncio
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from agents import FunctionTool, ModelResponse, RunContextWrapper, ToolApprovalItem
from agents.util._approvals import parse_function_tool_arguments
from openai.types.responses import ResponseFunctionToolCall

from .._adapter import Admission, Check, Errors, pause_for
from .._client import Client
from .._threads import in_thread

# The SDK's pause has no room for data, so it is kept here while the model's call is in memory.
_pauses: dict[int, tuple[str | None, dict[str, str]]] = {}
# The hooks of one call run in one task, or in tasks that it starts.
_runs: ContextVar[tuple["Run", ...]] = ContextVar("tallygate_runs", default=())


def pause_of(interruption: ToolApprovalItem) -> dict[str, str] | None:
    """The `approval` and `reason` of one of a result's `interruptions`, if the gate caused it.

    A state that is restored from text no longer has them, so store them beside it.
    """
    call = interruption.raw_item
    if isinstance(call, dict):
        # The SDK copies a patch's call, and the copy shares the very object that holds its id.
        return next((pause for id_, pause in [*_pauses.values()] if id_ is call["call_id"]), None)
    return _pauses.get(id(call), (None, None))[1]


def position_of(context: RunContextWrapper[Any] | None, item: object = None) -> object:
    """How far the run has come, and the ids of the model's `item` and reply. A state keeps all."""
    if context is None:
        return None
    reply = (getattr(item, "provider_data", None) or {}).get("response_id")
    return len(context.turn_input), context.usage.requests, getattr(item, "id", None), reply


@dataclass(frozen=True)
class ToolCall:
    tool: str
    id: str | None
    arguments: Callable[[], Mapping[str, Any]] = field(compare=False)
    position: object = field(compare=False)
    part: str = ""
    """Tells the operations of one call apart."""


class Run:
    """A call that was checked. If nothing has reported its outcome, the end of its task does."""

    def __init__(self, call: ToolCall, admission: Admission) -> None:
        self.call = call
        self.admission = admission
        self.started = False
        self.error: BaseException | None = None
        self._task = asyncio.current_task()
        if self._task and admission.ruling.proceed:
            self._task.add_done_callback(self._report_late)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Raises `Stopped` unless the tool may run, and notes how it ends."""
        self.started = True
        self.admission.raise_if_stopped()
        # It stays so if the task ends while the tool is still at work.
        self.error = asyncio.CancelledError()
        try:
            yield
        except BaseException as error:
            self.error = error
            raise
        self.error = None

    async def report(self) -> None:
        if self._task:
            self._task.remove_done_callback(self._report_late)
        await self.admission.finish_async(self.error)

    def _report_late(self, _task: object) -> None:
        if self.started:
            in_thread(lambda: self.admission.finish(self.error))
        else:
            in_thread(lambda: self.admission.report(succeeded=False, interrupted=False))


@dataclass
class Turn:
    """What a run's latest request offered, and what the model replied."""

    paused_only_by_gate: list[FunctionTool] = field(default_factory=list)
    calls: dict[str, object] = field(default_factory=dict)

    def read(self, response: ModelResponse) -> None:
        self.calls = {
            id_: call for call in response.output if (id_ := getattr(call, "call_id", ""))
        }
        # The SDK would pause on arguments that it cannot parse, without asking the hook.
        unparsed = {
            call.name
            for call in response.output
            if isinstance(call, ResponseFunctionToolCall)
            and parse_function_tool_arguments(call.arguments) is None
        }
        for tool in self.paused_only_by_gate:
            if tool.name in unparsed:
                tool.needs_approval = False


class Gating:
    def __init__(self, gate: Client, declined: Errors, unjudged: set[str]) -> None:
        self.gate = gate
        self.unjudged = unjudged
        self._declined = declined
        self._turns = weakref.WeakKeyDictionary[RunContextWrapper[Any], Turn]()

    def turn(self, context: RunContextWrapper[Any]) -> Turn:
        return self._turns.setdefault(context, Turn())

    async def pauses(self, context: RunContextWrapper[Any], call: ToolCall) -> bool:
        """Checks a new call, and says whether it waits for a person."""
        item = self.turn(context).calls.get(call.id or "")
        if item is None:
            return False
        admission = await self._admit(call)
        if pause := pause_for(admission):
            _pauses[id(item)] = (call.id, pause)
            weakref.finalize(item, _pauses.pop, id(item), None)
            return True
        _keep(Run(call, admission))
        return False

    async def run_of(self, call: ToolCall) -> Run:
        """The call's earlier check, unless a run has used that up. Else it is checked now."""
        earlier = next((run for run in _runs.get() if run.call == call and not run.started), None)
        return earlier or _keep(Run(call, await self._admit(call)))

    async def _admit(self, call: ToolCall) -> Admission:
        return await Check(
            self.gate,
            call.tool,
            call.arguments(),
            call_id=call.id,
            position=call.position,
            declined=self._declined,
        ).admit_async()


async def report(call: ToolCall) -> None:
    """Sends the outcome of the call that has just run in this task."""
    for run in _runs.get():
        if run.call == call and run.started:
            await run.report()


def _keep(run: Run) -> Run:
    _runs.set((*(other for other in _runs.get() if not other.started), run))
    return run
