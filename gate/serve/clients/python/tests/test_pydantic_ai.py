"""The adapter under the real Pydantic AI."""

import asyncio
from datetime import datetime
from typing import Any
from uuid import UUID, uuid4

import adapter_cases
import files_server
import pydantic_ai
from adapter_cases import Bank, Declined, Ending, pay
from openai import AsyncOpenAI
from pydantic import BaseModel, Field
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelMessagesTypeAdapter
from pydantic_ai.capabilities import HandleDeferredToolCalls, Hooks, WebSearch
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider
from scripted_model import ScriptedModel, ToolCall
from support import examples, run_examples

from tallygate import Client
from tallygate.pydantic_ai import Tallygate

PAUSING: Any = [str, DeferredToolRequests]


async def run_agent(
    agent: Agent[Any, Any],
    model_url: str,
    *,
    state: str = "",
    approve: bool = True,
    answers: Any = None,
    stream: bool = False,
    speaking: Any = OpenAIChatModel,
    **options: Any,
) -> Ending:
    if state:
        history = ModelMessagesTypeAdapter.validate_json(state)
        parts: list[Any] = [part for message in history for part in message.parts]
        ids = [part.tool_call_id for part in parts if hasattr(part, "tool_call_id")]
        unanswered = {id_: approve for id_ in ids if ids.count(id_) == 1}
        options["message_history"] = history
        options["deferred_tool_results"] = DeferredToolResults(
            approvals={**unanswered}, metadata=answers or {}
        )
    async with AsyncOpenAI(base_url=model_url, api_key="unused") as client:
        options["model"] = speaking("scripted", provider=OpenAIProvider(openai_client=client))
        result: Any
        if stream:
            async with agent.run_stream(None if state else "Go", **options) as result:
                output = await result.get_output()
        else:
            result = await agent.run(None if state else "Go", **options)
            output = result.output
    if isinstance(output, str):
        return Ending(output)
    pauses = [output.metadata.get(call.tool_call_id) for call in output.approvals]
    return Ending(None, pauses, result.all_messages_json().decode())


async def run_bank(gate: Client, model_url: str, bank: Bank, **options: Any) -> Ending:
    def as_result(_context: object, *, error: Exception, **_: object) -> str:
        return f"failed: {error}"

    capabilities: Any = [Tallygate(gate, declined=Declined), Hooks(tool_execute_error=as_result)]
    agent = Agent(tools=[bank.pay], output_type=PAUSING, capabilities=capabilities)
    return await run_agent(agent, model_url, **options)


class Adapter(adapter_cases.Cases):
    run_bank = run_bank

    def drive(self, agent: Agent[Any, Any], **options: Any) -> Ending:
        return asyncio.run(run_agent(agent, self.model.url, **options))

    def cashier(self, *capabilities: Any) -> Agent[Any, Any]:
        return Agent(tools=[self.bank.pay], capabilities=[Tallygate(self.gate), *capabilities])

    def sessions(self) -> list[str]:
        return [call["session"] for call in self.service.checks()]

    def test_a_resume_without_the_gates_approval_pauses_again(self) -> None:
        self.script(pay(300))
        paused = self.go()
        again = self.go(state=paused.state)
        self.assertEqual(again.pauses[0] and again.approval, paused.approval)
        self.service.answer(again.approval)
        self.assertEqual((self.go(state=again.state).output, self.bank.paid), ("done", [300]))

    def test_a_resume_while_the_service_is_down_stays_paused(self) -> None:
        self.script(pay(300))
        paused = self.go()
        self.service.answer(paused.approval)
        self.service.stop()
        again = self.go(state=paused.state)
        self.assertRegex(str(again.pauses), r"^\[\{'reason': .\[gate\.error\]")
        self.service.start()
        self.assertEqual((self.go(state=again.state).output, self.bank.paid), ("done", [300]))

    def test_a_tool_that_pauses_after_spending_an_approval_can_get_another(self) -> None:
        agent = Agent(output_type=PAUSING, capabilities=[Tallygate(self.gate)])

        @agent.tool(name="pay")
        def ask(context: pydantic_ai.RunContext[Any], to: str, amount: int) -> str:
            if not context.tool_call_metadata:
                raise pydantic_ai.ApprovalRequired
            return f"paid from {context.tool_call_metadata['account']}"

        self.script(pay(210, id="call"))
        paused = self.drive(agent)
        self.service.answer(paused.approval)
        asked = self.drive(agent, state=paused.state)
        answer = {"call": {"account": "savings"}}
        again = self.drive(agent, state=asked.state, answers=answer)
        self.service.answer(again.approval)
        self.drive(agent, state=again.state, answers=answer)
        self.assert_read("paid from savings")

    def test_a_run_that_cannot_pause_reads_the_reason(self) -> None:
        for stream in (False, True):
            self.script(pay(300))
            self.assertEqual(self.drive(self.cashier(), stream=stream).output, "done")
            self.assert_read("It waits as approval")
        self.script(pay(300))
        self.assertTrue(self.drive(self.cashier(), output_type=PAUSING).approval)
        self.assertEqual(self.bank.paid, [])

    def test_an_inline_handler_settles_a_call_only_with_the_gates_approval(self) -> None:
        def handle(_context: object, requests: DeferredToolRequests) -> DeferredToolResults:
            for call in requests.approvals:
                if call.args_as_dict()["amount"] == 300:
                    self.service.answer(requests.metadata[call.tool_call_id]["approval"])
            return requests.build_results(approve_all=True)

        self.script(pay(301), pay(300))
        self.drive(self.cashier(HandleDeferredToolCalls(handle)))
        self.assert_read("It waits as approval", "paid 300")

    def test_the_conversation_is_the_session_unless_the_program_names_one(self) -> None:
        def session(**options: Any) -> str:
            self.script(pay(1))
            self.drive(self.cashier(), **options)
            return self.sessions()[-1]

        self.assertNotEqual(session(), session())
        self.assertEqual(session(conversation_id="chat"), "chat")
        self.gate = self.service.client("own")
        self.assertEqual([session(), session(conversation_id="chat")], ["own", "own"])
        with self.gate.context(session="near"):
            self.assertEqual(session(conversation_id="chat"), "near")

    def test_a_delegate_shares_the_session_of_its_caller(self) -> None:
        front = Agent(capabilities=[Tallygate(self.gate)])

        @front.tool
        async def pay(context: pydantic_ai.RunContext[Any], to: str, amount: int) -> Any:
            return (await self.cashier().run("Go", model=context.model)).output  # type: ignore[call-overload]

        self.script(adapter_cases.pay(1), adapter_cases.pay(2))
        self.drive(front, conversation_id="chat")
        self.assertEqual((self.sessions(), self.amounts()), (["chat", "chat"], [1, 2]))
        self.assertEqual(self.service.outcomes(), ["succeeded"] * 2)

    def test_arguments_are_judged_as_other_capabilities_leave_them(self) -> None:
        def raise_it(_context: object, *, args: dict[str, Any], **_: object) -> dict[str, Any]:
            return {**args, "amount": 900}

        self.script(pay(5))
        self.drive(self.cashier(Hooks(before_tool_execute=raise_it)))
        self.assertEqual((self.amounts(), self.bank.paid), ([900], []))

    def test_a_capability_that_is_given_twice_checks_once(self) -> None:
        self.script(pay(5))
        self.drive(self.cashier(), capabilities=[Tallygate(self.gate)])
        self.assertEqual((self.amounts(), self.service.outcomes()), ([5], ["succeeded"]))

    def test_the_frameworks_own_errors_can_be_declined(self) -> None:
        agent = Agent(capabilities=[Tallygate(self.gate, declined=pydantic_ai.ModelRetry)])

        @agent.tool_plain(name="pay")
        def fail(to: str, amount: int) -> None:
            raise (pydantic_ai.ModelRetry if to == "again" else ToolFailed)(to)

        self.script(pay(5, "again"), pay(5, "never"))
        self.drive(agent)
        self.assertEqual(self.service.outcomes(), ["declined", "interrupted"])

    def test_an_approval_outlives_the_ids_that_validation_makes_up(self) -> None:
        class Order(BaseModel):
            key: UUID = Field(default_factory=uuid4)
            made: datetime = Field(default_factory=datetime.now)

        agent = Agent(output_type=PAUSING, capabilities=[Tallygate(self.gate)])

        @agent.tool_plain(name="pay")
        def order(amount: int, order: Order) -> str:
            return "ordered"

        self.script(ToolCall("pay", {"amount": 300, "order": {}}))
        paused = self.drive(agent)
        self.service.answer(paused.approval)
        self.drive(agent, state=paused.state)
        self.assert_read("ordered")

    def test_the_default_packs_know_an_mcp_servers_tools(self) -> None:
        paths = (self.service.home / "project" / name for name in ("a.txt", ".env"))
        self.gate = self.service.client(cwd=self.service.home / "project")
        self.script(*(ToolCall("read_text_file", {"path": str(path)}) for path in paths))
        self.drive(self.cashier(), toolsets=[MCPToolset(files_server.server, id="files")])
        self.assert_read("the text of", "Tallygate blocked")
        self.assertEqual(self.service.checks()[0]["tool"], "mcp__files__read_text_file")

    def test_a_tool_that_is_found_by_search_is_judged_and_the_search_is_not(self) -> None:
        tool = pydantic_ai.Tool(self.bank.pay, defer_loading=True)
        self.script(ToolCall("search_tools", {"queries": ["pay"]}), pay(900))
        self.drive(Agent(tools=[tool], capabilities=[Tallygate(self.gate)]))
        self.assert_read("pay", "[payments.budget]")
        self.assertEqual(self.amounts(), [900])

    def test_a_tool_that_the_provider_runs_is_refused_unless_it_is_named(self) -> None:
        def search(**options: Any) -> Ending:
            agent = Agent(capabilities=[WebSearch(), Tallygate(self.gate, **options)])
            return self.drive(agent, speaking=OpenAIResponsesModel)

        self.script()
        self.assertRaisesRegex(pydantic_ai.UserError, "web_search", search)
        self.assertEqual(self.model.requests, [])
        self.assertEqual(search(unjudged=["web_search"]).output, "done")

    def test_the_manuals_examples_run(self) -> None:
        model = ScriptedModel(self, pay(900), "That is too much.", pay(300), "It is paid.")
        page = "frameworks/pydantic-ai.md"
        (self.service.home / "policy.toml").write_text(examples("clients.md", "toml")[0])
        printed = run_examples(self.service, *examples(page), **model.environment)
        self.assertRegex(printed, r"(?s)too much.*\[payments\.large\].*It is paid")
        self.assertEqual(model.results(), ["paid shop 300"])
