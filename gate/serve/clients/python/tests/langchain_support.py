"""The same tools behind both of LangChain's adapters, run plainly or on a loop."""

import asyncio
import os
import unittest
from collections.abc import Sequence
from typing import Any
from unittest.mock import patch

from langchain.agents import create_agent
from langchain_core.tools import BaseTool, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from pydantic import SecretStr
from scripted_model import ScriptedModel, ToolCall, Turn
from support import Service

from tallygate import Client
from tallygate.langchain import GatedToolNode, GateMiddleware

ASK = {"messages": [("user", "Pay.")]}
NO_TRACING = {"LANGSMITH_TRACING_V2": "false", "LANGCHAIN_TRACING_V2": "false"}


class Declined(Exception):
    pass


def payment(amount: object, id: str | None = None) -> ToolCall:
    return ToolCall("pay", {"amount": amount}, id)


def paying_into(paid: list[int]) -> BaseTool:
    @tool
    def pay(amount: int) -> str:
        """Pays."""
        paid.append(amount)
        return f"paid {amount}"

    return pay


def chat(url: str) -> ChatOpenAI:
    return ChatOpenAI(model="scripted", base_url=url, api_key=SecretStr("unused"), max_retries=0)


def agent_of(gate: Client, url: str, tools: Sequence[Any], checkpointer: Any) -> Any:
    middleware = [GateMiddleware(gate, declined=Declined)]
    return create_agent(chat(url), tools, middleware=middleware, checkpointer=checkpointer)


def graph_of(
    gate: Client, url: str, tools: Sequence[Any], checkpointer: Any, **options: Any
) -> Any:
    model = chat(url).bind_tools(tools)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", GatedToolNode(gate, tools, declined=Declined, **options))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile(checkpointer)


class Case(unittest.TestCase):
    is_graph = False
    is_async = False

    def setUp(self) -> None:
        self.enterContext(patch.dict(os.environ, NO_TRACING))
        self.service = Service(self, "pay", "delegate", "hand_off")
        self.gate = self.service.client()
        self.paid: list[int] = []
        self.tools: list[Any] = [paying_into(self.paid)]
        self.checkpointer: Any = InMemorySaver()
        self.config: dict[str, Any] = {"configurable": {"thread_id": "thread-7"}}
        self.options: dict[str, Any] = {}

    def script(self, *turns: Turn) -> None:
        self.model = ScriptedModel(self, *turns)
        self.agent = self.build(self.tools, self.checkpointer)

    def build(self, tools: Sequence[Any], checkpointer: Any) -> Any:
        of: Any = graph_of if self.is_graph else agent_of
        return of(self.gate, self.model.url, tools, checkpointer)

    def go(self, input: object = ASK) -> list[Any]:
        """Runs the agent until it ends or pauses, and returns its interrupts."""
        if self.is_async:
            state = asyncio.run(self.agent.ainvoke(input, self.config, **self.options))
        else:
            state = self.agent.invoke(input, self.config, **self.options)
        return list(state.get("__interrupt__", []))

    def checked(self) -> list[Any]:
        return [call["input"] for call in self.service.checks()]
