"""Gating an agent of Pydantic AI: `Agent(..., capabilities=[Tallygate(gate)])`."""

from collections.abc import Collection
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from pydantic_ai import (
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    ModelResponse,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolDenied,
    UserError,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    CapabilityOrdering,
    WrapToolExecuteHandler,
)
from pydantic_ai.exceptions import ToolFailed, ToolFailedError, ToolRetryError
from pydantic_ai.models import ModelRequestContext

from ._adapter import Admission, Check, Errors, mcp_name, pause_for
from ._client import Client

__all__ = ["Tallygate"]

# The framework's own tools that only reveal other tools, each of which is judged.
REVEALING_KINDS = ("tool-search", "capability-load")
# Only these keys tell a tool of an MCP server from any other.
MCP_METADATA = {"meta", "annotations", "task"}


@dataclass
class _Execution:
    run_id: str | None
    conversation: str | None
    admissions: dict[Client, Admission] = field(default_factory=dict)


_execution: ContextVar[_Execution] = ContextVar("tallygate_execution")


@dataclass
class Tallygate(AbstractCapability[Any]):
    """Has `gate` judge each tool call of the agent.

    `declined` names the exceptions that mean that nothing has happened. A tool that the model's
    provider runs is refused, unless `unjudged` has its kind.
    """

    gate: Client
    _: KW_ONLY
    declined: Errors = ()
    unjudged: Collection[str] = ()

    @classmethod
    def get_serialization_name(cls) -> None:
        """A client cannot come from an agent's spec."""

    def get_ordering(self) -> CapabilityOrdering:
        """The gate comes last, so it sees the arguments as other capabilities leave them."""
        return CapabilityOrdering(position="innermost")

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        unjudged = {self.unjudged} if isinstance(self.unjudged, str) else set(self.unjudged)
        for tool in request_context.model_request_parameters.native_tools:
            if tool.kind != "tool_search" and tool.kind not in unjudged:
                raise UserError(
                    f"Tallygate cannot judge the calls of the provider's tool {tool.kind}. "
                    f"Remove it, or pass unjudged=[{tool.kind!r}] to let it run without receipts."
                )
        return request_context

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        # An agent that a tool delegates to must not start with fresh budgets.
        outer = _execution.get(None)
        conversation = outer.conversation if outer else ctx.conversation_id
        token = _execution.set(_Execution(ctx.run_id, conversation))
        try:
            return await handler(args)
        except BaseException as error:
            # The framework wraps a tool's `ModelRetry` and `ToolFailed`.
            wrapped = isinstance(error, ToolRetryError | ToolFailedError)
            await _finish(ctx, (wrapped and error.__cause__) or error)
            raise
        finally:
            _execution.reset(token)

    async def before_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
    ) -> dict[str, Any]:
        execution = _execution.get()
        # Both the agent and its run may have been given this capability.
        if tool_def.tool_kind in REVEALING_KINDS or self.gate in execution.admissions:
            return args
        declined = self.declined if isinstance(self.declined, tuple) else (self.declined,)
        check = Check(
            self.gate,
            _name(tool_def),
            args,
            call_id=call.tool_call_id,
            position=_position(ctx),
            conversation=execution.conversation,
            declined=(*declined, ApprovalRequired),
        )
        admission = execution.admissions[self.gate] = await check.admit_async()
        if admission.ruling.proceed:
            return args
        pause = pause_for(admission, resumed=ctx.tool_call_approved)
        # The framework offers a call to its inline handlers only once.
        if pause and (_can_pause(ctx) or not ctx.tool_call_approved):
            raise ApprovalRequired(pause)
        raise ToolFailed(admission.ruling.reason)

    async def on_tool_execute_error(
        self, ctx: RunContext[Any], *, error: Exception, **_call: Any
    ) -> Any:
        """Reports an error before another capability can turn it into a result."""
        await _finish(ctx, error)
        raise error

    async def after_tool_execute(self, ctx: RunContext[Any], *, result: Any, **_call: Any) -> Any:
        await _finish(ctx, None)
        return result

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        """If no handler takes a pause and the run cannot end on it, the model reads the reason."""
        if _can_pause(ctx):
            return None
        results = DeferredToolResults()
        for call in requests.approvals:
            match requests.metadata.get(call.tool_call_id):
                case {"approval": str(), "reason": str(reason)}:
                    results.approvals[call.tool_call_id] = ToolDenied(reason)
        return results if results.approvals else None


def _name(tool: ToolDefinition) -> str:
    if MCP_METADATA.issubset(tool.metadata or ()):
        return mcp_name(tool.toolset_id or "", tool.name)
    return tool.name


def _position(ctx: RunContext[Any]) -> object:
    """The reply that made the call, and the program's answer, by which a tool tells its passes."""
    reply = next((m for m in reversed(ctx.messages) if isinstance(m, ModelResponse)), None)
    if reply is None:
        return None
    made = reply.timestamp.timestamp()
    return reply.run_id, made, ctx.tool_call_approved, ctx.tool_call_metadata


def _can_pause(ctx: RunContext[Any]) -> bool:
    """A run can have output types of its own, which the framework shows nowhere else."""
    submitter: Any = ctx._output_submitter
    return bool(submitter and submitter.ctx.deps.output_schema.allows_deferred_tools)


async def _finish(ctx: RunContext[Any], error: BaseException | None) -> None:
    execution = _execution.get(None)
    while execution and execution.run_id == ctx.run_id and execution.admissions:
        await execution.admissions.popitem()[1].finish_async(error)
