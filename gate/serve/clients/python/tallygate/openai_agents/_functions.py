"""A gated copy of a function tool. MCP tools are function tools too."""

import copy
import dataclasses
import functools
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from agents import (
    FunctionTool,
    RunContextWrapper,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)
from agents.mcp.util import _MCPPolicyInvoker
from agents.tool import _FailureHandlingFunctionToolInvoker, _get_function_tool_invoke_context
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval

from .._adapter import mcp_name
from .._arguments import Parameters
from ._runs import Gating, ToolCall, position_of, report

Invoke = Callable[[ToolContext[Any], str], Awaitable[Any]]

# The SDK can be set to run guardrails before it pauses, which must not cost a check.
_pausing = ContextVar("tallygate_pausing", default=False)


def gated_function(tool: FunctionTool, gating: Gating) -> FunctionTool:
    """Arguments that do not fit raise in each hook. Only the last lets that reach the SDK."""
    binding = tool._mcp_tool_binding
    name = mcp_name(binding[0], binding[1]) if binding else tool.qualified_name

    def call_of(context: ToolContext[Any], text: str) -> ToolCall:
        position = position_of(context, context.tool_call)
        return ToolCall(name, context.tool_call_id, _Arguments(tool, text), position)

    async def needs_approval(context: RunContextWrapper[Any], raw: Any, call_id: str) -> bool:
        text = json.dumps(raw)
        own = await evaluate_function_tool_approval(tool, context, text, call_id)
        pauses = own.outcome != "invoke"
        position = position_of(context, gating.turn(context).calls.get(call_id))
        call = ToolCall(name, call_id, _Arguments(tool, text), position)
        with suppress(Exception):
            pauses = pauses or await gating.pauses(context, call)
        _pausing.set(pauses)
        return pauses

    async def before(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        call = call_of(data.context, data.context.tool_arguments)
        with suppress(Exception):
            if not _pausing.get() and not (ruling := (await gating.run_of(call)).admission.ruling):
                return ToolGuardrailFunctionOutput.reject_content(ruling.reason)
        return ToolGuardrailFunctionOutput.allow()

    def watched(invoke: Invoke) -> Invoke:
        async def run_tool(context: ToolContext[Any], text: str) -> Any:
            run = await gating.run_of(call_of(context, text))
            with run.running():
                if isinstance(judged := run.call.arguments, _Arguments) and judged.validated:
                    # The function gets the very objects that were judged.
                    validated = dataclasses.replace(judged.validated, arguments=text)
                    context._function_tool_arguments = validated
                return await invoke(context, text)

        return run_tool

    async def after(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        # Here the report does not count towards the tool's own timeout.
        await report(call_of(data.context, data.context.tool_arguments))
        return ToolGuardrailFunctionOutput.allow()

    gated = copy.copy(tool)
    gated.needs_approval = needs_approval
    gated.tool_input_guardrails = [
        *(tool.tool_input_guardrails or ()),
        ToolInputGuardrail(before, "tallygate"),
    ]
    gated.tool_output_guardrails = [
        ToolOutputGuardrail(after, "tallygate"),
        *(tool.tool_output_guardrails or ()),
    ]
    if handler := _error_handler(gated):
        # It turns an error into text that looks like a result, so the gate must sit beneath it.
        handler._invoke_tool_impl = watched(handler._invoke_tool_impl)
    else:
        gated.on_invoke_tool = watched(
            lambda context, text: tool.on_invoke_tool(
                _get_function_tool_invoke_context(tool, context),  # type: ignore[arg-type]
                text,
            )
        )
    return gated


def _error_handler(tool: FunctionTool) -> _FailureHandlingFunctionToolInvoker | None:
    """Each copy of a tool that the SDK has made has one of its own."""
    invoker = tool.on_invoke_tool
    while isinstance(invoker, _MCPPolicyInvoker):
        invoker = invoker._invoke
    return invoker if isinstance(invoker, _FailureHandlingFunctionToolInvoker) else None


class NoJsonObject:
    """Stands for arguments that a tool may still make sense of, though no rule can."""


class _Arguments:
    """A call's arguments as its function will get them: converted, and with the defaults."""

    def __init__(self, tool: FunctionTool, text: str) -> None:
        self._tool = tool
        self._text = text

    @functools.cached_property
    def validated(self) -> Any:
        """None unless `function_tool` has made the tool."""
        handler = _error_handler(self._tool)
        probe: Any = handler and handler.prepare_arguments("", self._tool.name)
        return probe and probe.owner(self._text, self._tool.name)

    def __call__(self) -> dict[str, Any]:
        if self.validated:
            parameters = Parameters(self._tool.__wrapped__, ())
            context = (None,) * len(parameters.injected)
            named = parameters.bind((*context, *self.validated.args), self.validated.kwargs)
            return {name: named[name] for name in named if name not in parameters.injected}
        with suppress(ValueError):
            if isinstance(raw := json.loads(self._text or "{}"), dict):
                return raw
        return {"arguments": NoJsonObject()}
