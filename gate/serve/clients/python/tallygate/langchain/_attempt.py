"""One pass of a task through a tool call: its check, then a pause or the tool, then its outcome."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables.config import merge_configs
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from .._adapter import Admission, Check, Errors, mcp_name, pause_for
from .._client import Client
from ._arguments import Arguments
from ._notes import Note, Notes
from ._resumes import pause, restore_answers, take_answers

Result = ToolMessage | Command[Any]
Run = Callable[[ToolCallRequest], Result]
RunAsync = Callable[[ToolCallRequest], Awaitable[Result]]


class Attempt:
    def __init__(
        self, gate: Client, request: ToolCallRequest, tool: BaseTool, declined: Errors
    ) -> None:
        self._gate = gate
        self._request = request
        self._name = _name_of(tool)
        self._arguments = Arguments(tool, request.tool_call["args"])
        self._declined = (
            *(declined if isinstance(declined, tuple) else (declined,)),
            GraphBubbleUp,
        )
        self._notes = Notes(request)
        self._own_pauses = 0
        self._watch = _ErrorWatch(request.tool_call["id"])
        self._config = config = request.runtime.config
        config["callbacks"] = merge_configs(config, {"callbacks": [self._watch]})["callbacks"]

    def run(self, run_tool: Run) -> Result:
        self._take_up(note := self._notes.read())
        run_tool(self._request.override(tool=self._arguments.probe()))
        tool, arguments = self._arguments.validate()
        admission = self._check(arguments).admit()
        if self._notes.are_kept and (waiting := pause_for(admission, resumed=bool(note))):
            self._notes.write(Note(own_pauses=self._own_pauses, held=take_answers(self._config)))
            pause(self._config, waiting, self._own_pauses)
        if not admission.ruling.proceed:
            return self._refusal(admission)
        try:
            if note and "held" in note:
                self._notes.write(Note(own_pauses=self._own_pauses))
            result = run_tool(self._request.override(tool=tool))
        except BaseException as error:
            admission.finish(None if isinstance(error, ParentCommand) else error)
            if _is_pause(error):
                self._notes.write(Note(own_pauses=self._own_pauses + 1))
            raise
        admission.finish(self._error_in(result))
        return result

    async def run_async(self, run_tool: RunAsync) -> Result:
        self._take_up(note := await self._notes.read_async())
        await run_tool(self._request.override(tool=self._arguments.probe()))
        tool, arguments = self._arguments.validate()
        admission = await self._check(arguments).admit_async()
        if self._notes.are_kept and (waiting := pause_for(admission, resumed=bool(note))):
            held = take_answers(self._config)
            await self._notes.write_async(Note(own_pauses=self._own_pauses, held=held))
            pause(self._config, waiting, self._own_pauses)
        if not admission.ruling.proceed:
            return self._refusal(admission)
        try:
            if note and "held" in note:
                await self._notes.write_async(Note(own_pauses=self._own_pauses))
            result = await run_tool(self._request.override(tool=tool))
        except BaseException as error:
            await admission.finish_async(None if isinstance(error, ParentCommand) else error)
            if _is_pause(error):
                await self._notes.write_async(Note(own_pauses=self._own_pauses + 1))
            raise
        await admission.finish_async(self._error_in(result))
        return result

    def _take_up(self, note: Note | None) -> None:
        if note:
            self._own_pauses = note["own_pauses"]
            if "held" in note:
                restore_answers(self._config, note["held"])

    def _check(self, arguments: dict[str, Any]) -> Check:
        thread = self._config.get("configurable", {}).get("thread_id")
        # The pass after a tool's own pause may need another approval, and so another id.
        position = (thread, _origin_of(self._request), self._own_pauses)
        return Check(
            self._gate,
            self._name,
            arguments,
            call_id=self._request.tool_call["id"],
            position=position if self._notes.are_kept else None,
            conversation=thread,
            declined=self._declined,
        )

    def _refusal(self, admission: Admission) -> ToolMessage:
        asked, reason = self._request.tool_call, admission.ruling.reason
        return ToolMessage(reason, tool_call_id=asked["id"], name=asked["name"], status="error")

    def _error_in(self, result: object) -> BaseException | None:
        own = (m for m in _messages(result) if m.tool_call_id == self._request.tool_call["id"])
        failed = any(message.status == "error" for message in own)
        return self._watch.error or (_UnknownFailure() if failed else None)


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


def _is_pause(error: BaseException) -> bool:
    return isinstance(error, GraphBubbleUp) and not isinstance(error, ParentCommand)


def _origin_of(request: ToolCallRequest) -> object:
    """The message that made the call, if that tells it from others. Else it is the task.

    A task's id changes on a replay from an earlier checkpoint, and a message's does not.
    """
    messages = request.state.get("messages") if isinstance(request.state, dict) else None
    replies = (m for m in reversed(messages or ()) if isinstance(m, AIMessage))
    if (reply := next(replies, None)) and reply.id:
        ids = [call["id"] for call in reply.tool_calls]
        if ids.count(request.tool_call["id"]) == 1:
            return reply.id
    task = request.runtime.execution_info
    return task and task.task_id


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
