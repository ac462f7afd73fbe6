"""Gated copies of an agent's tools. The tools themselves may serve other agents too."""

import copy
import inspect
import shlex
from collections.abc import Callable
from typing import Any

from agents import (
    ApplyPatchOperation,
    ApplyPatchTool,
    CustomTool,
    FunctionTool,
    ProgrammaticToolCallingTool,
    RunContextWrapper,
    ShellActionRequest,
    ShellTool,
    Tool,
    ToolSearchTool,
    UserError,
)
from agents.util._approvals import evaluate_needs_approval_setting

from ._functions import gated_function
from ._runs import Gating, ToolCall, Turn, position_of

CallOf = Callable[[Any, str | None, object], ToolCall]
PATCH_HEADERS = {"create_file": "Add", "update_file": "Update", "delete_file": "Delete"}


def subagent_of(tool: object) -> object:
    """The agent behind a tool that `Agent.as_tool` has made."""
    return getattr(tool, "_agent_instance", None)


def gated_tools(
    tools: list[Tool], gating: Gating, turn: Turn, kept: dict[int, tuple[Tool, Tool]]
) -> list[Tool]:
    """`kept` holds the copies that must stay the same objects, or the SDK refuses to resume."""
    turn.paused_only_by_gate = []

    def gated(tool: Tool) -> Tool:
        match tool:
            # These only lead to other calls, each of which is judged.
            case ToolSearchTool() | ProgrammaticToolCallingTool():
                return tool
            case FunctionTool() if subagent_of(tool):
                return tool
            case FunctionTool():
                function = gated_function(tool, gating)
                if tool.needs_approval is False:
                    turn.paused_only_by_gate.append(function)
                return function
            case CustomTool():
                return _gated_custom(tool, gating)
            case ShellTool() if tool.executor:
                return kept.setdefault(id(tool), (tool, _gated_shell(tool, gating)))[1]
            case ApplyPatchTool():
                return kept.setdefault(id(tool), (tool, _gated_patcher(tool, gating)))[1]
        if tool.name not in gating.unjudged:
            raise UserError(
                f"Tallygate cannot judge the calls of the tool {tool.name}. "
                f"Remove it, or pass unjudged=[{tool.name!r}] to let it run without receipts."
            )
        return tool

    return [gated(tool) for tool in tools]


def _gated_custom(tool: CustomTool, gating: Gating) -> Tool:
    def call_of(text: str, call_id: str | None, position: object) -> ToolCall:
        return ToolCall(tool.name, call_id, lambda: {"input": text}, position, text)

    async def invoke(context: Any, text: str) -> Any:
        call = call_of(text, context.tool_call_id, position_of(context))
        return await _run(gating, call, lambda: tool.on_invoke_tool(context, text))

    gated = copy.copy(tool)
    gated.on_invoke_tool = invoke
    hook = _needs_approval(tool.runtime_needs_approval, gating, call_of)
    vars(gated)["runtime_needs_approval"] = lambda: hook
    return gated


def _gated_shell(tool: ShellTool, gating: Gating) -> Tool:
    def call_of(action: ShellActionRequest, call_id: str | None, position: object) -> ToolCall:
        commands = action.commands
        if len(commands) > 1:
            # Each runs by itself, so an open quote in one must not hide the next from the rules.
            commands = [f"bash -c {shlex.quote(command)}" for command in commands]
        command = "\n".join(commands)
        return ToolCall(tool.name, call_id, lambda: {"command": command}, position, command)

    async def execute(request: Any) -> Any:
        call = call_of(request.data.action, request.data.call_id, position_of(request.ctx_wrapper))
        return await _run(gating, call, lambda: tool.executor and tool.executor(request))

    gated = copy.copy(tool)
    gated.executor = execute
    gated.needs_approval = _needs_approval(lambda: tool.needs_approval, gating, call_of)
    return gated


def _gated_patcher(tool: ApplyPatchTool, gating: Gating) -> Tool:
    def call_of(operation: ApplyPatchOperation, call_id: str | None, position: object) -> ToolCall:
        lines = [
            "*** Begin Patch",
            f"*** {PATCH_HEADERS[operation.type]} File: {operation.path}",
            operation.move_to and f"*** Move to: {operation.move_to}",
            operation.diff and operation.diff.removesuffix("\n"),
            "*** End Patch",
        ]
        patch = "\n".join(filter(None, lines))
        return ToolCall(tool.name, call_id, lambda: {"input": patch}, position, patch)

    class Editor:
        async def apply(self, operation: ApplyPatchOperation) -> Any:
            edit = getattr(tool.editor, operation.type)
            call = call_of(operation, operation.call_id, position_of(operation.ctx_wrapper))
            return await _run(gating, call, lambda: edit(operation))

        create_file = update_file = delete_file = apply

    gated = copy.copy(tool)
    gated.editor = Editor()
    gated.needs_approval = _needs_approval(lambda: tool.needs_approval, gating, call_of)
    return gated


def _needs_approval(own: Callable[[], Any], gating: Gating, call_of: CallOf) -> Any:
    async def hook(context: RunContextWrapper[Any], action: object, call_id: str) -> bool:
        if await evaluate_needs_approval_setting(own(), context, action, call_id):
            return True
        return await gating.pauses(context, call_of(action, call_id, position_of(context)))

    return hook


async def _run(gating: Gating, call: ToolCall, work: Callable[[], Any]) -> Any:
    """A stop raises, and the SDK gives its text to the model as the tool's failure."""
    run = await gating.run_of(call)
    try:
        with run.running():
            result = work()
            return await result if inspect.isawaitable(result) else result
    finally:
        await run.report()
