"""One pass of a task through a tool call: its check, then a pause or the tool, then its outcome."""

import hashlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.runnables.config import merge_configs
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from .._adapter import Admission, Errors, mcp_name, pause_for
from .._admission import unique_id
from .._client import Client
from .._ruling import Ruling
from .._scope import Scope
from .._service import Call, Service
from ._arguments import as_run
from ._notes import Note, Notes

Result = ToolMessage | Command[Any]
Run = Callable[[ToolCallRequest], Result]
RunAsync = Callable[[ToolCallRequest], Awaitable[Result]]


class Attempt:
    def __init__(
        self, gate: Client, request: ToolCallRequest, tool: BaseTool, declined: Errors
    ) -> None:
        self._request = request
        self._service = gate._service
        self._declined = declined
        self._notes = Notes(request)
        self._spent = 0
        config, asked = request.runtime.config, request.tool_call
        self._call = gate._call(
            _name_of(tool),
            as_run(tool, asked["args"]),
            Scope(call_id=unique_id(asked["id"])),
            Scope(config.get("configurable", {}).get("thread_id")),
        )
        self._watch = _ErrorWatch(asked["id"])
        config["callbacks"] = merge_configs(config, {"callbacks": [self._watch]})["callbacks"]

    def run(self, run_tool: Run) -> Result:
        if note := self._notes.read():
            # If this pass fails, the next one is a further run.
            self._notes.write({})
        admission = self._take_up(note) or Admission(self._service, self._call, self._declined)
        if not admission.ruling.proceed:
            if self._notes.are_kept and (pause := pause_for(admission.ruling)):
                self._notes.write({})
                _pause(pause)
            return self._refusal(admission)
        try:
            result = run_tool(self._request)
        except BaseException as error:
            if self._is_pause(error):
                self._notes.write(self._note_on(admission))
            else:
                admission.finish(None if isinstance(error, ParentCommand) else error)
            raise
        admission.finish(self._error_in(result))
        return result

    async def run_async(self, run_tool: RunAsync) -> Result:
        if note := await self._notes.read_async():
            await self._notes.write_async({})
        admission = self._take_up(note) or await Admission.start(
            self._service, self._call, self._declined
        )
        if not admission.ruling.proceed:
            if self._notes.are_kept and (pause := pause_for(admission.ruling)):
                await self._notes.write_async({})
                _pause(pause)
            return self._refusal(admission)
        try:
            result = await run_tool(self._request)
        except BaseException as error:
            if self._is_pause(error):
                await self._notes.write_async(self._note_on(admission))
            else:
                await admission.finish_async(None if isinstance(error, ParentCommand) else error)
            raise
        await admission.finish_async(self._error_in(result))
        return result

    def _take_up(self, note: Note | None) -> Admission | None:
        """The admission of a tool that was paused from within, as by a subagent's approval.

        Resume values go to `interrupt` calls by order, so those that resumed the gate's own pauses
        are used up here. A tool that asks a question would else take one for its answer.
        """
        if note is None:
            return None
        goes_on = note.get("digest") == self._digest()
        with suppress(GraphInterrupt):
            while not goes_on or self._spent < note["spent"]:
                interrupt(None)
                self._spent += 1
        if not goes_on:
            return None
        return _Passed(self._service, replace(self._call, id=note["call_id"]), self._declined)

    def _note_on(self, admission: Admission) -> Note:
        return Note(call_id=admission.ruling.call_id, digest=self._digest(), spent=self._spent)

    def _digest(self) -> str:
        return hashlib.sha256(self._call.fields.text.encode()).hexdigest()

    def _is_pause(self, error: BaseException) -> bool:
        bubbles_up = isinstance(error, GraphBubbleUp) and not isinstance(error, ParentCommand)
        return bubbles_up and self._notes.are_kept

    def _refusal(self, admission: Admission) -> ToolMessage:
        asked, reason = self._request.tool_call, admission.ruling.reason
        return ToolMessage(reason, tool_call_id=asked["id"], name=asked["name"], status="error")

    def _error_in(self, result: object) -> BaseException | None:
        own = (m for m in _messages(result) if m.tool_call_id == self._request.tool_call["id"])
        failed = any(message.status == "error" for message in own)
        return self._watch.error or (_UnknownFailure() if failed else None)


class _Passed(Admission):
    """A call that an earlier pass has had checked, and whose outcome is still owed."""

    def __init__(self, service: Service, call: Call, declined: Errors) -> None:
        self.ruling = Ruling("ALLOW", True, "", "enforce", call.id)
        self._service, self._declined, self._unreported = service, declined, [call]


class _UnknownFailure(BaseException):
    """Stands for an error message without an exception, which `declined` cannot name."""


class _ErrorWatch(BaseCallbackHandler):
    """Sees the exception that a ToolNode turns into a message before its wrapper can."""

    run_inline = True

    def __init__(self, call_id: str | None) -> None:
        self._call_id = call_id
        self.error: BaseException | None = None

    def on_tool_end(self, output: Any, **_: Any) -> None:
        self.error = None

    def on_tool_error(self, error: BaseException, **details: Any) -> None:
        self.error = error if details.get("tool_call_id") == self._call_id else None


def _name_of(tool: BaseTool) -> str:
    match tool.metadata:
        case {"mcp": {"server": {"name": str(server)}}}:
            return mcp_name(server, tool.name)
        case {"mcp": dict()}:
            return mcp_name("", tool.name)
    return tool.name


def _pause(value: dict[str, str]) -> NoReturn:
    # Only the gate can let the call pass, so no resume value ends this.
    while True:
        interrupt(value)


def _messages(result: object) -> Iterator[ToolMessage]:
    match result:
        case ToolMessage():
            yield result
        case Command():
            yield from _messages(result.update)
        case dict():
            yield from _messages(list(result.values()))
        case list():
            for part in result:
                yield from _messages(part)
