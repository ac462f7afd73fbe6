"""The adapter under the real OpenAI Agents SDK."""

import asyncio
from typing import Any

import adapter_cases
import agents
from adapter_cases import Bank, Declined, Ending, pay
from agents import Agent, FunctionTool, RunConfig, Runner, RunState, function_tool
from openai import AsyncOpenAI
from scripted_model import ScriptedModel, ToolCall
from support import examples, run_examples, wait_until

from tallygate import Client
from tallygate.openai_agents import gated, pause_of

agents.set_tracing_disabled(True)


def payer(bank: Bank, **options: Any) -> FunctionTool:
    return function_tool(bank.pay, strict_mode=False, **options)


async def run_agent(
    agent: Agent[Any],
    model_url: str,
    *,
    state: str = "",
    approve: bool | None = True,
    stream: bool = False,
    responses: bool = True,
    **config: Any,
) -> Ending:
    start: Any = await RunState.from_string(agent, state) if state else "Go"
    for item in start.get_interruptions() if state and approve is not None else ():
        (start.approve if approve else start.reject)(item)
    async with AsyncOpenAI(base_url=model_url, api_key="unused") as client:
        provider = agents.OpenAIProvider(openai_client=client, use_responses=responses)
        settings = RunConfig(model_provider=provider, **config)
        result: Any
        if stream:
            result = Runner.run_streamed(agent, start, run_config=settings)
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(agent, start, run_config=settings)
    if not result.interruptions:
        return Ending(result.final_output)
    return Ending(None, list(map(pause_of, result.interruptions)), result.to_state().to_string())


async def run_bank(gate: Client, model_url: str, bank: Bank, **options: Any) -> Ending:
    agent = gated(Agent("Cashier", tools=[payer(bank)]), gate, declined=Declined)
    return await run_agent(agent, model_url, **options)


class Adapter(adapter_cases.Cases):
    run_bank = run_bank

    def drive(self, agent: Agent[Any], **options: Any) -> Ending:
        return asyncio.run(run_agent(agent, self.model.url, **options))

    def cashier(self, **options: Any) -> Agent[Any]:
        return gated(Agent("Cashier", tools=[payer(self.bank, **options)]), self.gate)

    def test_chat_completions_pause_too(self) -> None:
        for stream in (False, True):
            self.gate = self.service.client(f"stream-{stream}")
            self.script([pay(900), pay(300)])
            paused = self.go(responses=False, stream=stream)
            self.service.answer(paused.approval)
            self.go(responses=False, stream=stream, state=paused.state)
        self.assertEqual(self.bank.paid, [300, 300])

    def test_a_state_that_was_never_serialised_resumes_a_plain_function(self) -> None:
        @function_tool(name_override="pay")
        def note(to: str, amount: int) -> None:
            self.bank.paid.append(amount)

        async def use() -> None:
            agent = gated(Agent[None]("Cashier", tools=[note]), self.gate)
            async with AsyncOpenAI(base_url=self.model.url, api_key="unused") as client:
                agent.model = agents.OpenAIResponsesModel("scripted", client)
                paused = await Runner.run(agent, "Go")
                state = paused.to_state()
                self.service.answer(Ending(None, [pause_of(paused.interruptions[0])]).approval)
                state.approve(paused.interruptions[0], always_approve=True)
                await Runner.run(agent, state)

        self.script(pay(300), pay(201), pay(5))
        asyncio.run(use())
        self.assertEqual((self.bank.paid, self.amounts()), ([300, 5], [300, 300, 201, 5]))

    def test_a_resume_without_an_answer_pauses_again(self) -> None:
        self.script(pay(300))
        resumed = self.go(state=self.go().state, approve=None)
        self.assertEqual((len(resumed.pauses), self.bank.paid), (1, []))

    def test_later_tools_and_clones_are_gated_and_the_tool_itself_is_not(self) -> None:
        tool = payer(self.bank)
        agent = gated(Agent[None]("Cashier"), self.gate)
        agent.tools.append(tool)
        for runner in (agent, agent.clone(name="Twin"), Agent("Free", tools=[tool])):
            self.script(pay(900))
            self.drive(runner)
        self.assertEqual((self.amounts(), self.bank.paid), ([900, 900], [900]))

    def test_the_tools_of_handoffs_and_subagents_pause_and_resume(self) -> None:
        def chosen_late(cashier: Agent[Any]) -> Any:
            async def choose(_context: object, _input: object) -> Agent[Any]:
                return cashier

            return agents.Handoff("transfer_to_cashier", "", {}, choose, "Cashier")

        ways: dict[str, Any] = {
            "agent": lambda front, cashier: front.handoffs.append(cashier),
            "handoff": lambda front, cashier: front.handoffs.append(agents.handoff(cashier)),
            "tool": lambda front, cashier: front.tools.append(cashier.as_tool("ask", "")),
            "late": lambda front, cashier: front.handoffs.append(chosen_late(cashier)),
        }

        def build(way: str) -> tuple[Agent[Any], Agent[Any]]:
            front = gated(Agent[None]("Front"), self.gate)
            ways[way](front, cashier := Agent[None]("Cashier", tools=[payer(self.bank)]))
            return front, cashier

        for way in ways:
            with self.subTest(way), self.gate.context(session=way):
                self.bank = Bank()
                ask = ToolCall("ask", {"input": "Pay"})
                self.script(ask if way == "tool" else ToolCall("transfer_to_cashier", {}), pay(300))
                front, _kept = build(way)
                paused = self.drive(front)
                self.assertEqual((len(paused.approval), self.bank.paid), (8, []))
                if way == "late":  # The SDK cannot restore an agent that it cannot find.
                    continue
                front, _kept = build(way)
                self.drive(front, state=paused.state)
                self.assertEqual(self.bank.paid, [])
                self.service.answer(paused.approval)
                self.assertEqual(self.drive(front, state=paused.state).output, "done")
                self.assertEqual(self.bank.paid, [300])

    def test_a_tools_own_approval_comes_first_and_costs_no_check(self) -> None:
        async def over_100(_context: object, arguments: dict[str, Any], _id: str) -> bool:
            return bool(arguments.get("amount", 0) > 100)

        early = agents.ToolExecutionConfig(pre_approval_tool_input_guardrails=True)
        for own in (True, over_100):
            self.script(ToolCall("pay", {}))
            checked = len(self.amounts())
            paused = self.drive(self.cashier(needs_approval=own), tool_execution=early)
            self.assertEqual((paused.pauses, len(self.amounts())), ([None], checked))
            self.drive(self.cashier(needs_approval=own), state=paused.state, tool_execution=early)
            self.assert_read("[payments.budget]")
        self.assertEqual((self.amounts(), self.bank.paid), ([900, 900], []))

    def test_a_call_that_a_guardrail_then_rejects_is_reported_as_declined(self) -> None:
        refusal = agents.ToolGuardrailFunctionOutput.reject_content("not today")
        guardrail = agents.ToolInputGuardrail[None](lambda _: refusal)
        self.script(pay(5))
        self.drive(self.cashier(tool_input_guardrails=[guardrail]))
        self.assert_read("not today")
        wait_until(lambda: self.service.outcomes() == ["declined"])

    def test_an_error_that_ends_the_run_is_reported(self) -> None:
        self.script(pay(5, "broken"))
        self.assertRaises(agents.UserError, self.drive, self.cashier(failure_error_function=None))
        wait_until(lambda: self.service.outcomes() == ["interrupted"])

    def test_a_tool_that_times_out_was_interrupted(self) -> None:
        @function_tool(name_override="pay", timeout=0.01)
        async def hang(context: agents.RunContextWrapper[None], to: str, amount: int) -> None:
            await asyncio.Event().wait()

        self.script(pay(5))
        self.drive(gated(Agent("Cashier", tools=[hang]), self.gate))
        self.assertEqual((self.amounts(), self.service.outcomes()), ([5], ["interrupted"]))

    def test_a_tool_with_its_own_invoker_never_gets_text_that_no_rule_could_read(self) -> None:
        async def invoke(_context: agents.RunContextWrapper[Any], text: str) -> str:
            return f"got {text}"

        tool = FunctionTool("pay", "", {}, invoke, strict_json_schema=False)
        self.script(pay(5), ToolCall("pay", "{amount: 900}"))
        self.drive(gated(Agent("Cashier", tools=[tool]), self.gate))
        self.assert_read("got", "Tallygate")

    def test_the_agents_own_hooks_still_run(self) -> None:
        class Hooks(agents.AgentHooks[Any]):
            seen: tuple[str, ...] = ()

            async def on_llm_end(self, *_: object) -> None:
                self.seen += ("reply",)

            async def on_tool_start(self, *_: object) -> None:
                self.seen += ("tool",)

        agent = self.cashier().clone(hooks=(hooks := Hooks()))
        self.script(pay(900), pay(5))
        self.drive(agent.clone())
        self.assertEqual(agent, agent.clone())
        self.assertEqual(hooks.seen, ("reply", "reply", "tool", "reply"))

    def test_a_second_client_is_refused(self) -> None:
        agent = gated(self.cashier(), self.gate)
        self.assertRaisesRegex(agents.UserError, "already", gated, agent, self.service.client())

    def test_the_manuals_examples_run(self) -> None:
        model = ScriptedModel(self, pay(900), "That is too much.", pay(300), "It is paid.")
        page = "frameworks/openai-agents.md"
        (self.service.home / "policy.toml").write_text(examples("clients.md", "toml")[0])
        printed = run_examples(self.service, *examples(page), **model.environment)
        self.assertRegex(printed, r"(?s)too much.*\[payments\.large\].*It is paid")
        self.assertEqual(model.results(), ["paid shop 300"])
