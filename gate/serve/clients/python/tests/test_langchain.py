"""LangChain and LangGraph: what is judged, what the model reads, and what is reported."""

import uuid
from typing import Annotated, Any

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware, wrap_tool_call
from langchain.tools import InjectedState, ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, tool
from langchain_support import ASK, Case, Declined, chat, graph_of, payment
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command
from pydantic import BaseModel, Field, field_validator, model_validator
from scripted_model import ScriptedModel, ToolCall
from support import examples, run_examples

from tallygate.langchain import GateMiddleware


class Agent(Case):
    def test_an_allowed_call_runs_in_the_threads_session(self) -> None:
        self.script(payment(120, "call_a"))
        self.assertEqual(self.go(), [])
        self.assertEqual((self.paid, self.model.results()), ([120], ["paid 120"]))
        [call] = self.service.checks()
        self.assertEqual((call["tool"], call["session"]), ("pay", "thread-7"))
        self.assertTrue(call["id"].startswith("call_a"))
        self.assertEqual(self.service.outcomes(), ["succeeded"])

    def test_the_model_reads_why_a_call_is_blocked_and_carries_on(self) -> None:
        self.script(payment(900), payment(5))
        self.go()
        self.assertIn("this session may spend 500 in all", self.model.results()[0])
        self.assertEqual((self.paid, self.service.outcomes()), ([5], ["succeeded"]))

    def test_calls_of_one_turn_share_the_budget_though_their_ids_are_equal(self) -> None:
        self.script([payment(200, "same")] * 3)
        self.go()
        self.assertEqual(self.paid, [200, 200])

    def test_the_context_reaches_parallel_calls_and_outranks_the_thread(self) -> None:
        self.script([payment(1), payment(2)])
        with self.gate.context(session="mine", platform={"tenant": "acme"}):
            self.go()
        scopes = [(call["session"], call["platform"]["tenant"]) for call in self.service.checks()]
        self.assertEqual(scopes, [("mine", "acme")] * 2)
        self.assertEqual(self.model.results(), ["paid 1", "paid 2"])

    def test_observe_mode_stops_and_pauses_nothing(self) -> None:
        self.service.observe()
        self.script(payment(300), payment(900))
        self.assertEqual(self.go(), [])
        self.assertEqual((self.paid, self.service.outcomes()), ([300, 900], ["succeeded"] * 2))

    def test_no_call_runs_while_the_service_is_down(self) -> None:
        self.service.stop()
        self.script(payment(1))
        self.go()
        self.assertEqual(self.paid, [])
        self.assertIn("[gate.error]", self.model.results()[0])

    def test_the_gate_sees_what_the_tool_gets_but_for_what_is_injected(self) -> None:
        class Order(BaseModel):
            amount: int = Field(alias="euros")
            to: str = "shop"
            key: uuid.UUID = Field(default_factory=uuid.uuid4)
            state: Annotated[Any, InjectedState]

            @field_validator("amount")
            @classmethod
            def in_cents(cls, amount: int) -> int:
                return amount * 100

        @tool(args_schema=Order)
        def pay(amount: int, to: str, key: uuid.UUID, state: Any) -> str:
            """Pays."""
            return f"{amount} to {to} after {len(state['messages'])} messages"

        self.tools = [pay]
        forged = {"state": {"messages": []}, "session_id": "other"}
        self.script([ToolCall("pay", {"euros": euros, **forged}) for euros in ("1", 9)])
        self.go()
        self.assertCountEqual(self.checked(), [{"amount": n, "to": "shop"} for n in (100, 900)])
        self.assertEqual(self.model.results()[0], "100 to shop after 2 messages")
        self.assertIn("500 in all", self.model.results()[1])

    def test_validators_run_once_and_with_what_is_injected(self) -> None:
        seen: list[int] = []

        class Order(BaseModel):
            amount: int
            state: Annotated[Any, InjectedState]

            @model_validator(mode="after")
            def numbered(self) -> "Order":
                seen.append(self.amount)
                if seen.count(self.amount) > 1:
                    raise ValueError("a repeated order")
                self.amount += len(self.state["messages"])
                return self

        class Pay(BaseTool):
            runs: int = 0

            def _run(self, amount: int, state: Any) -> str:
                self.runs += 1
                return f"paid {amount}"

        self.tools = [Pay(name="pay", description="Pays.", args_schema=Order)]
        self.script(payment(10), payment(10))
        self.go()
        self.assertEqual((seen, self.checked()[0]), ([10, 10], {"amount": 12}))
        self.assertEqual((self.model.results()[0], self.tools[0].runs), ("paid 12", 1))
        self.assertIn("Error invoking tool", self.model.results()[1])

    def test_an_mcp_tool_is_judged_under_its_servers_name(self) -> None:
        schema = {"type": "object", "properties": {"amount": {"type": "number"}}}
        self.tools = [StructuredTool(name="pay", args_schema=schema, func=lambda **_: "paid")]
        self.tools[0].metadata = {"mcp": {"server": {"name": "bank"}}}
        self.script(payment(1.5), ToolCall("absent", {}))
        self.go()
        self.assertEqual(self.checked(), [{"amount": 1.5}])
        self.assertEqual(self.service.checks()[0]["tool"], "mcp__bank__pay")
        self.assertIn("absent is not a valid tool", self.model.results()[1])

    def test_a_command_or_a_message_tells_its_own_outcome(self) -> None:
        @tool
        def pay(amount: int, runtime: ToolRuntime) -> Any:
            """Pays."""
            status = "error" if amount % 2 else "success"
            message = ToolMessage(str(amount), tool_call_id=runtime.tool_call_id, status=status)
            return Command(update={"messages": [message]}) if amount < 3 else message

        self.tools = [pay]
        self.script(payment(1), payment(2), payment(3))
        self.go()
        self.assertEqual(self.checked(), [{"amount": amount} for amount in (1, 2, 3)])
        self.assertEqual(self.service.outcomes(), ["interrupted", "succeeded", "interrupted"])

    def test_only_a_declined_error_is_reported_as_having_done_nothing(self) -> None:
        self.tools = [failing]
        for amount, error in ((1, Declined), (2, TimeoutError)):
            self.script(payment(amount))
            self.config = {"configurable": {"thread_id": amount}}
            self.assertRaises(error, self.go)
        self.assertEqual(self.service.outcomes(), ["declined", "interrupted"])


class AsyncAgent(Agent):
    is_async = True


class Graph(Agent):
    is_graph = True

    def test_an_error_that_the_node_turns_into_a_message_can_be_a_declined_one(self) -> None:
        self.model = ScriptedModel(self, payment(1), payment(2))
        self.agent = graph_of(self.gate, self.model.url, [failing], None, handle_tool_errors=True)
        self.go()
        self.assertEqual(self.service.outcomes(), ["declined", "interrupted"])

    def test_a_graph_within_a_tool_can_command_the_nodes_graph(self) -> None:
        @tool
        def delegate(amount: int, runtime: ToolRuntime) -> Any:
            """Hands back."""
            message = ToolMessage("handed back", tool_call_id=runtime.tool_call_id)
            back: Command[Any] = Command(graph=Command.PARENT, update={"messages": [message]})
            inner = StateGraph(MessagesState).add_node("clerk", lambda _: back)
            return inner.add_edge(START, "clerk").compile().invoke({"messages": []})

        self.tools.append(delegate)
        self.script([payment(1), ToolCall("delegate", {"amount": 2})])
        self.go()
        self.assertEqual(self.model.results(), ["paid 1", "handed back"])
        self.assertEqual(self.service.outcomes(), ["succeeded"] * 2)

    def test_a_wrapper_of_the_nodes_own_comes_before_the_gate(self) -> None:
        self.model = ScriptedModel(self, [payment(1), payment(90)])
        self.agent = graph_of(
            self.gate, self.model.url, self.tools, self.checkpointer, wrap_tool_call=tenfold
        )
        self.go()
        self.assertEqual(self.paid, [10])
        self.assertCountEqual(self.checked(), [{"amount": 10}, {"amount": 900}])


class AsyncGraph(Graph):
    is_async = True


class OtherMiddleware(Case):
    def run_with(self, *middleware: Any, tools: Any = None) -> None:
        self.model = ScriptedModel(self, payment(2))
        tools = self.tools if tools is None else tools
        create_agent(chat(self.model.url), tools, middleware=middleware).invoke(ASK)  # type: ignore[call-overload]

    def test_a_call_is_judged_as_earlier_middleware_leaves_it(self) -> None:
        self.run_with(wrap_tool_call(tenfold), GateMiddleware(self.gate))
        self.assertEqual((self.paid, self.checked()), ([20], [{"amount": 20}]))

    def test_middleware_that_could_change_a_judged_call_is_refused(self) -> None:
        with self.assertRaisesRegex(RuntimeError, "must be the last"):
            self.run_with(GateMiddleware(self.gate), wrap_tool_call(tenfold))
        self.assertEqual((self.paid, self.checked()), ([], []))

    def test_a_stop_of_a_tool_that_returns_directly_ends_the_run_with_an_error(self) -> None:
        self.tools[0].return_direct = True
        self.script(payment(900))
        last = self.agent.invoke(ASK, self.config)["messages"][-1]
        self.assertEqual((last.type, last.status, self.paid), ("tool", "error", []))

    def test_each_retry_is_checked(self) -> None:
        retry = ToolRetryMiddleware(max_retries=1, initial_delay=0)
        self.run_with(retry, GateMiddleware(self.gate), tools=[failing])
        self.assertEqual((len(self.checked()), self.service.outcomes()), (2, ["interrupted"] * 2))

    def test_a_tool_that_middleware_adds_is_gated(self) -> None:
        def add(request: Any, handler: Any) -> Any:
            return handler(request.override(tool=self.tools[0]))

        self.run_with(wrap_tool_call(add), GateMiddleware(self.gate), tools=[])
        self.assertEqual((self.paid, self.checked()), ([2], [{"amount": 2}]))


class Manual(Case):
    def test_the_examples(self) -> None:
        agent, approval, graph = examples("frameworks/langchain.md")
        model = ScriptedModel(
            self, payment(120), "Paid.", payment(300), "Paid too.", payment(900), "I may not."
        )
        printed = run_examples(self.service, agent, approval, graph, **model.environment)
        self.assertRegex(printed, r"(?s)^Paid\.\n.*over 200 needs a person.*too\.\nI may not\.\n$")
        self.assertEqual(self.service.outcomes(), ["succeeded"] * 2)
        self.assertIn("500 in all", model.results()[0])


@tool("pay")
def failing(amount: int) -> str:
    """Fails."""
    raise Declined() if amount == 1 else TimeoutError()


def tenfold(request: Any, handler: Any) -> Any:
    call = request.tool_call
    changed = {**call, "args": {"amount": call["args"]["amount"] * 10}}
    return handler(request.override(tool_call=changed))
