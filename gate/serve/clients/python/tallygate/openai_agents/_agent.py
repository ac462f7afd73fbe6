"""Reaching all tools of an agent, and all agents that it leads to.

The SDK has hooks on each tool, but none for an agent's tools as a whole. So the agent gets a
subclass that hands out gated copies of them. A clone keeps that class, and so stays gated.
"""

import functools
from collections.abc import Collection
from typing import Any, TypeVar, cast

from agents import Agent, AgentHooks, Handoff, ModelResponse, RunContextWrapper, Tool, UserError
from agents.lifecycle import AgentHooksBase

from .._adapter import Errors
from .._client import Client
from ._runs import Gating
from ._tools import gated_tools, subagent_of

AnyAgent = TypeVar("AnyAgent", bound=Agent[Any])
NO_HOOKS = AgentHooks[Any]()


def gated(
    agent: AnyAgent, gate: Client, *, declined: Errors = (), unjudged: Collection[str] = ()
) -> AnyAgent:
    """Has `gate` judge each tool call of `agent`, its handoffs and its subagents. Returns `agent`.

    `declined` names the exceptions that mean that nothing has happened. A tool that the gate
    cannot reach, such as one that OpenAI runs, is refused unless `unjudged` has its name.
    """
    if not isinstance(agent, Agent):
        raise TypeError(f"Tallygate gates an Agent, not a {type(agent).__name__}")
    gating = Gating(gate, declined, {unjudged} if isinstance(unjudged, str) else set(unjudged))
    if isinstance(agent, _Gated) and agent._gating.gate is gate:
        vars(agent)["_gating"] = gating
    _gate(agent, gating)
    return agent


def _gate(agent: object, gating: Gating) -> None:
    if isinstance(agent, _Gated):
        if agent._gating.gate is not gating.gate:
            raise UserError(
                f"Another Tallygate client already gates the agent {agent.name}. "
                "Keep one client, and set each run's session with gate.context()."
            )
    elif isinstance(agent, Agent):
        kind = type(agent)
        body = {"_gating": gating, "__module__": kind.__module__}
        agent.__class__ = type(kind.__name__, (_Gated, kind), body)
        cast(_Gated, agent)._gate_successors()


class _Gated(Agent[Any]):
    _gating: Gating

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        tools = await super().get_all_tools(run_context)
        for tool in tools:
            _gate(subagent_of(tool), self._gating)
        kept = vars(self).setdefault("_gated_tools", {})
        return gated_tools(tools, self._gating, self._gating.turn(run_context), kept)

    @property
    def handoffs(self) -> Any:
        """A restored run starts at any agent, which the SDK finds by reading this."""
        self._gate_successors()
        return vars(self)["handoffs"]

    @handoffs.setter
    def handoffs(self, handoffs: Any) -> None:
        vars(self)["handoffs"] = handoffs

    @property
    def hooks(self) -> Any:
        return _Hooks(vars(self)["hooks"] or NO_HOOKS, self._gating)

    @hooks.setter
    def hooks(self, hooks: Any) -> None:
        vars(self)["hooks"] = hooks._own if isinstance(hooks, _Hooks) else hooks

    def _gate_successors(self) -> None:
        for tool in vars(self)["tools"]:
            _gate(subagent_of(tool), self._gating)
        for handoff in vars(self)["handoffs"]:
            if not isinstance(handoff, Handoff):
                _gate(handoff, self._gating)
            elif handoff._agent_ref:
                _gate(handoff._agent_ref(), self._gating)
            if isinstance(handoff, Handoff) and not isinstance(
                handoff.on_invoke_handoff, _Transfer
            ):
                handoff.on_invoke_handoff = _Transfer(handoff.on_invoke_handoff, self._gating)


class _Transfer:
    """A handoff may choose its agent only when it is invoked."""

    def __init__(self, invoke: Any, gating: Gating) -> None:
        functools.update_wrapper(self, invoke)
        self._invoke = invoke
        self._gating = gating

    async def __call__(self, *args: Any, **kwargs: Any) -> Any:
        agent = await self._invoke(*args, **kwargs)
        _gate(agent, self._gating)
        return agent


class _Hooks(AgentHooksBase[Any, Any]):
    """The agent's own hooks, and a look at each reply before its tools run."""

    def __init__(self, own: AgentHooksBase[Any, Any], gating: Gating) -> None:
        self._own = own
        self._gating = gating

    def __getattribute__(self, name: str) -> Any:
        if name in ("on_llm_end", "_own", "_gating") or name.startswith("__"):
            return super().__getattribute__(name)
        return getattr(self._own, name)

    def __eq__(self, other: object) -> bool:
        """Agents are compared field by field."""
        return self._own == (other._own if isinstance(other, _Hooks) else other)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        await self._own.on_llm_end(context, agent, response)
        self._gating.turn(context).read(response)
