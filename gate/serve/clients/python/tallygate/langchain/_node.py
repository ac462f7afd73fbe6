"""The gate in a graph of one's own, where one ToolNode runs all calls of a turn."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, TypedDict

from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph._internal._constants import CONFIG_KEY_RUNTIME
from langgraph.config import get_config
from langgraph.errors import ParentCommand
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import AsyncToolCallWrapper, ToolCallRequest, ToolCallWrapper
from langgraph.runtime import Runtime, get_runtime
from langgraph.types import Send

from .._adapter import Errors
from .._client import Client
from ._attempt import Result, Run, RunAsync
from ._middleware import GateMiddleware
from ._notes import checkpointer_of


class GatedToolNode(ToolNode):
    """A ToolNode that has each call judged, inside any wrapper that it is given.

    `declined` names the exceptions that mean that nothing has happened.
    """

    def __init__(
        self,
        gate: Client,
        tools: Sequence[BaseTool | Callable[..., Any]],
        *,
        declined: Errors = (),
        wrap_tool_call: ToolCallWrapper | None = None,
        awrap_tool_call: AsyncToolCallWrapper | None = None,
        **options: Any,
    ) -> None:
        gated = GateMiddleware(gate, declined=declined)

        def wrap(request: ToolCallRequest, handler: Run) -> Result:
            run = partial(gated.wrap_tool_call, handler=handler)
            return wrap_tool_call(request, run) if wrap_tool_call else run(request)

        async def awrap(request: ToolCallRequest, handler: RunAsync) -> Result:
            run = partial(gated.awrap_tool_call, handler=handler)
            return await (awrap_tool_call(request, run) if awrap_tool_call else run(request))

        # Without an async wrapper a ToolNode falls back on the plain one, which must not be lost.
        only_plain = wrap_tool_call and not awrap_tool_call
        super().__init__(
            tools, wrap_tool_call=wrap, awrap_tool_call=None if only_plain else awrap, **options
        )

    def _func(self, input: Any, config: RunnableConfig, runtime: Runtime[Any]) -> Any:
        run: Callable[..., Any] = super()._func
        if not (calls := self._apart(input, config)):
            return run(input, config, runtime)

        def run_one(place: int) -> _Outputs:
            try:
                return self._kept(run(calls[place], *_streaming_as(config, runtime)))
            except ParentCommand as handoff:
                return self._kept(handoff)

        return self._joined(calls, _fan_out(run_one, len(calls)).invoke({"outputs": []}, config))

    async def _afunc(self, input: Any, config: RunnableConfig, runtime: Runtime[Any]) -> Any:
        run: Callable[..., Any] = super()._afunc
        if not (calls := self._apart(input, config)):
            return await run(input, config, runtime)

        async def run_one(place: int) -> _Outputs:
            try:
                return self._kept(await run(calls[place], *_streaming_as(config, runtime)))
            except ParentCommand as handoff:
                return self._kept(handoff)

        graph = _fan_out(run_one, len(calls))
        return self._joined(calls, await graph.ainvoke({"outputs": []}, config))

    def _apart(self, input: Any, config: RunnableConfig) -> list["_OneCall"]:
        """The calls, if one of them could pause while another is done."""
        calls, kind = self._parse_input(input)
        if len(calls) < 2 or not checkpointer_of(config):
            return []
        state = self._extract_state(input, config)
        return [_OneCall(call, kind, state) for call in calls]

    def _parse_input(self, input: Any) -> tuple[list[ToolCall], Any]:
        if isinstance(input, _OneCall):
            return [input.call], input.kind
        return super()._parse_input(input)

    def _extract_state(self, input: Any, config: RunnableConfig) -> Any:
        return input.state if isinstance(input, _OneCall) else super()._extract_state(input, config)

    def _kept(self, output: object) -> "_Outputs":
        return {"outputs": list(self._results_in(output))}

    def _results_in(self, output: Any) -> Iterator[Any]:
        match output:
            case ParentCommand():
                # An agent within a tool means this node's graph, not the one that fans out.
                yield replace(output.args[0], graph=None)
            case dict():
                yield from output[self._messages_key]
            case list():
                for part in output:
                    yield from self._results_in(part)
            case _:
                yield output

    def _joined(self, calls: list["_OneCall"], done: "_Outputs") -> Any:
        return self._combine_tool_outputs(done["outputs"], calls[0].kind)


@dataclass(frozen=True)
class _OneCall:
    call: ToolCall
    kind: Any
    """The form of the node's input, which decides that of its output."""
    state: Any


class _Outputs(TypedDict):
    outputs: Annotated[list[Any], operator.add]


def _fan_out(run_one: Any, calls: int) -> Any:
    """A subgraph with a task for each call, in their order.

    A resume runs a node again from its start, but no task of its subgraph that has finished.
    """
    graph = StateGraph(_Outputs)
    graph.add_node("tools", run_one)
    graph.add_conditional_edges(START, lambda _: [Send("tools", place) for place in range(calls)])
    return graph.compile()


def _streaming_as(node: RunnableConfig, of_node: Runtime[Any]) -> tuple[RunnableConfig, Any]:
    """This task's config and runtime, changed so that a tool streams as if the node ran it."""
    own = get_config()
    runtime = get_runtime().override(stream_writer=of_node.stream_writer)
    configurable = {**own["configurable"], CONFIG_KEY_RUNTIME: runtime}
    return {**own, "metadata": node.get("metadata", {}), "configurable": configurable}, runtime
