"""LangChain and LangGraph: pausing for a person, in a framework that runs a node again."""

import copy
import pickle
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

from adapter_cases import SPENT
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langchain_support import ASK, Case, agent_of, chat, graph_of, paying_into, payment
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from scripted_model import ToolCall
from support import CALLER_KEY, run_apart

from tallygate import Client

RESUME: Command[Any] = Command(resume=True)
FEE = {"amount": 7}


class Agent(Case):
    def approve(self, interrupts: list[Any]) -> None:
        [pause] = interrupts
        self.service.answer(pause.value["approval"])

    def test_a_call_runs_once_and_only_when_the_gate_has_an_approval(self) -> None:
        self.script(payment(300))
        [first] = self.go()
        self.assertIn("A payment over 200 needs a person", first.value["reason"])
        for resume in (RESUME, None, RESUME):
            [again] = self.go(resume)
            self.assertEqual((again.value["approval"], self.paid), (first.value["approval"], []))
        self.approve([again])
        self.assertEqual(self.go(RESUME), [])
        self.assertEqual((self.paid, self.model.results()), ([300], ["paid 300"]))
        self.assertEqual((len(self.checked()), self.service.outcomes()), (5, ["succeeded"]))

    def test_the_model_reads_a_denial(self) -> None:
        self.script(payment(300))
        [pause] = self.go()
        self.service.answer(pause.value["approval"], False)
        self.assertEqual((self.go(RESUME), self.paid), ([], []))
        self.assertIn("denied", self.model.results()[0])

    def test_without_a_checkpointer_the_model_reads_the_reason(self) -> None:
        self.checkpointer, self.config = None, {}
        self.script([payment(300), payment(1)])
        self.assertEqual((self.go(), self.paid), ([], [1]))
        self.assertIn("needs a person", self.model.results()[0])

    def test_calls_beside_paused_ones_run_and_are_charged_once(self) -> None:
        self.config["max_concurrency"] = 1
        self.options = {"durability": "exit"}
        self.script([payment(210), payment(30), payment(220), payment(40)])
        one, other = self.go()
        self.assertCountEqual(self.paid, [30, 40])
        self.approve([other])
        [left] = self.go(Command(resume={other.id: True}))
        self.assertEqual(left.value["approval"], one.value["approval"])
        self.approve([left])
        self.assertEqual(self.go(None), [])
        self.assertCountEqual(self.paid, [210, 30, 220, 40])
        self.assertCountEqual(self.model.results(), [f"paid {n}" for n in self.paid])
        self.assertEqual(self.service.outcomes(), ["succeeded"] * 4)

    def asking(self, *questions: str) -> Any:
        @tool
        def pay(amount: int) -> str:
            """Pays."""
            answers = [interrupt(question) for question in questions]
            self.paid.append(amount)
            return " ".join([str(amount), *answers])

        return pay

    def test_each_pass_of_a_tool_that_asks_gets_an_approval_and_only_its_own_answers(self) -> None:
        styles: dict[str, Callable[[Any, str], Command[Any]]] = {
            "plain": lambda _, value: Command(resume=value),
            "by id": lambda pause, value: Command(resume={pause.id: value}),
        }
        policy = self.service.home / "policy.toml"
        policy.write_text(policy.read_text().replace("<= 500", "<= 900"))
        self.tools = [self.asking("Account?", "Day?")]
        for to_gate, to_tool in product(styles, styles):
            with self.subTest(to_gate=to_gate, to_tool=to_tool):
                self.config["configurable"]["thread_id"] = f"{to_gate}/{to_tool}"
                self.script(payment(210))
                pauses = self.go()
                for question, answer in (("Account?", "savings"), ("Day?", "Monday")):
                    self.approve(pauses)
                    [asked] = self.go(styles[to_gate](pauses[0], "for the gate"))
                    self.assertEqual(asked.value, question)
                    pauses = self.go(styles[to_tool](asked, answer))
                    pauses = self.go(styles[to_gate](pauses[0], "too early"))
                self.approve(pauses)
                self.assertEqual(self.go(styles[to_gate](pauses[0], "for the gate")), [])
                self.assertEqual(self.model.results(), ["210 savings Monday"])
        self.assertEqual(self.service.outcomes(), ["declined", "declined", "succeeded"] * 4)

    def test_a_resume_without_a_value_gives_a_tool_none_that_was_for_the_gate(self) -> None:
        self.tools = [self.asking("Account?")]
        self.script(payment(210))
        self.approve(self.go())
        self.go(Command(resume="for the gate"))
        self.service.observe()
        self.assertEqual([pause.value for pause in self.go(None)], ["Account?"])

    def test_a_tool_that_has_asked_is_judged_and_charged_again(self) -> None:
        self.tools = [self.asking("Account?", "Day?")]
        self.script(payment(200))
        self.go()
        self.go(Command(resume="savings"))
        self.assertEqual((self.go(Command(resume="Monday")), self.paid), ([], []))
        self.assertIn("500 in all", self.model.results()[0])

    def test_a_resume_while_the_service_is_down_stays_paused_and_keeps_its_answer(self) -> None:
        self.tools = [self.asking("Account?")]
        self.script(payment(100))
        self.go()
        self.service.stop()
        [pause] = self.go(Command(resume="savings"))
        self.assertEqual(([*pause.value], self.paid), (["reason"], []))
        self.service.start()
        self.assertEqual((self.go(None), self.model.results()), ([], ["100 savings"]))

    def test_an_approval_outlasts_a_resume_while_the_service_is_down(self) -> None:
        self.script(payment(300))
        self.approve(self.go())
        self.service.stop()
        [pause] = self.go(RESUME)
        self.assertIn("[gate.error]", pause.value["reason"])
        self.service.start()
        self.assertEqual((self.go(RESUME), self.paid), ([], [300]))

    def test_a_state_that_is_resumed_again_reads_that_its_approval_is_spent(self) -> None:
        self.script(payment(210))
        self.approve(self.go())
        earlier = self.agent.get_state(self.config).config
        twin = self.build(self.tools, copy.deepcopy(self.checkpointer))
        self.go(RESUME)
        for agent, config in ((twin, self.config), (self.agent, earlier)):
            self.agent, self.config = agent, config
            self.assertEqual((self.go(None), self.paid), ([], [210]))
            self.assertIn(SPENT, self.model.results()[0])

    def test_a_later_call_with_the_same_id_gets_its_own_approval(self) -> None:
        self.script(payment(210, "same"), payment(210, "same"))
        self.approve(self.go())
        self.approve(self.go(RESUME))
        self.assertEqual((self.go(RESUME), self.paid), ([], [210, 210]))

    def test_a_run_after_a_failed_one_reads_that_the_approval_is_spent(self) -> None:
        @tool
        def pay(amount: int) -> str:
            """Pays."""
            self.paid.append(amount)
            raise TimeoutError

        self.tools = [pay]
        self.script(payment(210))
        self.approve(self.go())
        self.assertRaises(TimeoutError, self.go, RESUME)
        self.assertEqual(self.go(None), [])
        self.assertIn(SPENT, self.model.results()[0])
        self.assertEqual((self.paid, self.service.outcomes()), ([210], ["interrupted"]))

    def test_a_subagent_gets_its_answer_though_its_caller_needs_another_approval(self) -> None:
        @tool
        def delegate(amount: int) -> str:
            """Asks a subagent."""
            return str(subagent.invoke(ASK)["messages"][-2].content)

        pay = self.asking("Account?")
        self.tools = [delegate]
        for by_id in (False, True):
            self.config["configurable"]["thread_id"] = f"by-id-{by_id}"
            self.script(ToolCall("delegate", {"amount": 210}), payment(1))
            subagent = self.build([pay], None)
            self.approve(self.go())
            [asked] = self.go(RESUME)
            self.approve(self.go(Command(resume={asked.id: "savings"} if by_id else "savings")))
            self.assertEqual((self.go(RESUME), self.model.results()), ([], ["1 savings"]))

    def test_a_subagents_pause_reaches_the_program_and_its_caller_is_checked_again(self) -> None:
        @tool
        def delegate(amount: int) -> str:
            """Asks a subagent."""
            return str(subagent.invoke(ASK)["messages"][-1].content)

        pay = self.tools[0]
        self.tools = [delegate, pay]
        self.script([payment(1), ToolCall("delegate", FEE)], payment(300), "It is paid.")
        subagent = self.build([pay], None)
        self.approve(self.go())
        self.assertEqual((self.go(RESUME), self.paid), ([], [1, 300]))
        self.assertEqual(self.model.results(), ["paid 1", "It is paid."])
        self.assertEqual(self.checked().count(FEE), 2)
        self.assertEqual({call["session"] for call in self.service.checks()}, {"thread-7"})
        self.assertCountEqual(self.service.outcomes(), ["declined"] + ["succeeded"] * 3)

    def test_a_handoff_beside_a_paused_call_reaches_the_parent_graph(self) -> None:
        @tool
        def hand_off(amount: int, runtime: ToolRuntime) -> Command[Any]:
            """Hands off."""
            message = ToolMessage("handed off", tool_call_id=runtime.tool_call_id)
            return Command(graph=Command.PARENT, goto="clerk", update={"messages": [message]})

        reached: list[str] = []
        self.script([payment(300), ToolCall("hand_off", FEE)])
        parent = StateGraph(MessagesState)
        parent.add_node("agent", self.build([*self.tools, hand_off], None))
        parent.add_node("clerk", lambda state: reached.append(state["messages"][-1].content))
        self.agent = parent.add_edge(START, "agent").compile(self.checkpointer)
        if pauses := self.go():
            self.approve(pauses)
            self.go(RESUME)
        self.assertEqual((reached, self.checked().count(FEE)), (["handed off"], 1))


class AsyncAgent(Agent):
    is_async = True


class Graph(Agent):
    is_graph = True

    def test_parallel_calls_stream_as_from_any_tool_node(self) -> None:
        @tool
        def pay(amount: int, runtime: ToolRuntime[str]) -> str:
            """Pays."""
            get_stream_writer()((amount, runtime.context))
            return chat(self.model.url).invoke("Word a receipt.").text

        self.tools = [pay]
        self.script([payment(1), payment(2)], "Receipt", "Receipt")
        modes = ["updates", "messages", "custom"]
        parts = list(self.agent.stream(ASK, self.config, stream_mode=modes, context="own"))
        of = {mode: [part for its, part in parts if its == mode] for mode in modes}
        self.assertEqual([[*update] for update in of["updates"]], [["model"], ["tools"], ["model"]])
        kinds = [message.type for message, _ in of["messages"] if message.text == "Receipt"]
        self.assertEqual(kinds, ["AIMessageChunk"] * 2 + ["tool"] * 2)
        self.assertCountEqual(of["custom"], [(1, "own"), (2, "own")])


class AsyncGraph(Agent):
    is_graph = is_async = True


class AnotherProcess(Case):
    def test_an_agent_resumes_from_its_checkpoints(self) -> None:
        self.script([payment(300), payment(1)])
        [pause] = self.go()
        self.service.answer(pause.value["approval"])
        saved = self.service.home / "checkpoints"
        parts = [dict(getattr(self.checkpointer, part)) for part in SAVED]
        saved.write_bytes(pickle.dumps(parts))
        kind = "graph" if self.is_graph else "agent"
        paid = run_apart(resume_apart, kind, self.service.url, self.model.url, str(saved))
        self.assertEqual((self.paid, paid), ([1], "[300]\n"))
        self.assertEqual(self.model.results(), ["paid 300", "paid 1"])


class GraphInAnotherProcess(AnotherProcess):
    is_graph = True


SAVED = ("storage", "writes", "blobs")


def resume_apart(kind: str, service: str, model: str, saved: str) -> None:
    checkpointer = InMemorySaver()
    for part, content in zip(SAVED, pickle.loads(Path(saved).read_bytes()), strict=True):
        getattr(checkpointer, part).update(content)
    paid: list[int] = []
    gate = Client(service, key=CALLER_KEY, cwd=Path(saved).parent)
    of: Any = graph_of if kind == "graph" else agent_of
    agent = of(gate, model, [paying_into(paid)], checkpointer)
    agent.invoke(RESUME, {"configurable": {"thread_id": "thread-7"}})
    print(paid)
