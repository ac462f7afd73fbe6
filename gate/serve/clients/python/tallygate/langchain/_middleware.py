"""The gate in `create_agent`, which runs each tool call as a task of its own."""

from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langgraph.prebuilt.tool_node import ToolCallRequest

from .._adapter import Errors
from .._client import Client
from ._attempt import Attempt, Result, Run, RunAsync


class GateMiddleware(AgentMiddleware[Any, Any, Any]):
    """Has each tool call judged. List it after all other middleware that wraps tool calls.

    `declined` names the exceptions that mean that nothing has happened.
    """

    def __init__(self, gate: Client, *, declined: Errors = ()) -> None:
        self._gate = gate
        self._declined = declined

    def wrap_tool_call(self, request: ToolCallRequest, handler: Run) -> Result:
        attempt = self._attempt(request, handler)
        return attempt.run(handler) if attempt else handler(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: RunAsync) -> Result:
        attempt = self._attempt(request, handler)
        return await (attempt.run_async(handler) if attempt else handler(request))

    def _attempt(self, request: ToolCallRequest, handler: Run | RunAsync) -> Attempt | None:
        """None if there is no such tool, which the ToolNode tells the model."""
        # The last middleware gets the ToolNode's own handler, and any other a link of the chain.
        if getattr(handler, "__module__", None) == create_agent.__module__:
            raise RuntimeError(
                "GateMiddleware must be the last in `middleware`. "
                "What follows it could change or repeat a call that has been judged."
            )
        return Attempt(self._gate, request, request.tool, self._declined) if request.tool else None
