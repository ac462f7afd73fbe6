"""What the adapters of the OpenAI Agents SDK and of Pydantic AI must both do."""

import asyncio
import dataclasses
import importlib
import json
import unittest
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from scripted_model import ScriptedModel, ToolCall, Turn
from support import CALLER_KEY, Service, run_apart

from tallygate import Client

SPENT = "is spent: an approval lets a call through once"


class Declined(Exception):
    pass


class Bank:
    def __init__(self) -> None:
        self.paid: list[int] = []

    async def pay(self, to: str = "shop", amount: Decimal = Decimal(900)) -> str:
        if to in ("declined", "broken"):
            raise (Declined if to == "declined" else ConnectionError)(to)
        self.paid.append(int(amount))
        return f"paid {amount}"


@dataclass
class Ending:
    """How a run ended. `state` is the framework's own text, from which it resumes."""

    output: str | None
    pauses: list[dict[str, str] | None] = field(default_factory=list)
    state: str = ""

    @property
    def approval(self) -> str:
        (pause,) = self.pauses
        assert pause
        return pause["approval"]


def pay(amount: object, to: str = "shop", id: str | None = None) -> ToolCall:
    return ToolCall("pay", {"to": to, "amount": amount}, id)


def resume_here(module: str, url: str, cwd: str, model_url: str, state: str) -> None:
    """What the other process does."""
    bank, gate = Bank(), Client(url, key=CALLER_KEY, cwd=cwd)
    run = importlib.import_module(module).run_bank(gate, model_url, bank, state=state)
    print(json.dumps([dataclasses.asdict(asyncio.run(run)), bank.paid]))


class Cases(unittest.TestCase):
    """A subclass names its `run_bank`, which runs a new agent that has the tool `pay`.

    Given a `state`, it gives the framework the answer `approve` for each pause, and resumes.
    """

    run_bank: Callable[..., Any]

    def setUp(self) -> None:
        self.service = Service(self, "pay")
        self.gate = self.service.client()
        self.bank = Bank()

    def script(self, *turns: Turn) -> None:
        self.model = ScriptedModel(self, *turns)

    def go(self, **options: Any) -> Ending:
        return asyncio.run(type(self).run_bank(self.gate, self.model.url, self.bank, **options))  # type: ignore[no-any-return]

    def assert_read(self, *texts: str) -> None:
        results = self.model.results()
        self.assertEqual(len(results), len(texts), results)
        for text, result in zip(texts, results, strict=True):
            self.assertIn(text, result)

    def amounts(self) -> list[object]:
        return [call["input"]["amount"] for call in self.service.checks()]

    def test_an_allowed_call_runs_with_one_check_and_one_outcome(self) -> None:
        self.script(pay(5, id="call_7"))
        self.assertEqual(self.go().output, "done")
        self.assert_read("paid 5")
        (call,) = self.service.checks()
        self.assertEqual((call["tool"], call["input"]), ("pay", {"to": "shop", "amount": 5}))
        self.assertRegex(call["id"], r"^call_7\.")
        self.assertEqual(self.service.outcomes(), ["succeeded"])

    def test_the_model_reads_why_a_call_was_blocked_and_carries_on(self) -> None:
        self.script(pay(900), pay(900), pay(900), pay(5))
        self.assertEqual(self.go().output, "done")
        self.assert_read(*["[payments.budget]"] * 3, "paid 5")
        self.assertEqual((self.bank.paid, self.service.outcomes()), ([5], ["succeeded"]))

    def test_the_rules_read_what_the_function_gets(self) -> None:
        self.script(pay("12.50"), ToolCall("pay", {}))
        self.go()
        self.assertEqual(self.amounts(), [12.5, 900])
        self.assert_read("paid 12.50", "[payments.budget]")

    def test_arguments_that_do_not_fit_are_the_frameworks_own_error(self) -> None:
        for arguments in ('{"amount": ', '{"amount": "much"}'):
            self.script([ToolCall("pay", arguments), pay(5)])
            self.assertEqual(self.go().output, "done")
        self.assertEqual((self.bank.paid, self.amounts()), ([5, 5], [5, 5]))

    def test_an_approved_call_runs_once(self) -> None:
        for stream in (False, True):
            with self.subTest(stream=stream), self.gate.context(session=f"stream-{stream}"):
                self.script(pay(300))
                self.bank = Bank()
                paused = self.go(stream=stream)
                self.assertIn("[payments.large]", str(paused.pauses))
                self.assertEqual((paused.output, self.bank.paid), (None, []))
                self.service.answer(paused.approval)
                self.assertEqual(self.go(state=paused.state, stream=stream).output, "done")
                self.assert_read("paid 300")
                self.go(state=paused.state, stream=stream)
                self.assertEqual(self.bank.paid, [300])

    def test_a_state_that_is_resumed_again_reads_that_its_approval_is_spent(self) -> None:
        self.script(pay(210))
        paused = self.go()
        self.service.answer(paused.approval)
        self.go(state=paused.state)
        places = (self.service.url, str(self.service.home), self.model.url)
        printed = run_apart(resume_here, type(self).__module__, *places, paused.state)
        ending, paid = json.loads(printed)
        self.assertEqual((ending["output"], paid, self.bank.paid), ("done", [], [210]))
        self.assert_read(SPENT)

    def test_a_later_call_with_the_same_id_gets_its_own_approval(self) -> None:
        self.gate = self.service.client("chat")
        self.script(pay(210, id="same"), "Paid.", pay(210, id="same"))
        for _ in range(2):
            paused = self.go()
            self.service.answer(paused.approval)
            self.go(state=paused.state)
        self.assertEqual(self.bank.paid, [210, 210])

    def test_another_process_resumes_without_repeating_the_calls_beside(self) -> None:
        self.script([pay(5), pay(300), pay(900), pay(7)])
        paused = self.go()
        self.assertEqual(sorted(self.bank.paid), [5, 7])
        self.service.answer(paused.approval)
        places = (self.service.url, str(self.service.home), self.model.url)
        printed = run_apart(resume_here, type(self).__module__, *places, paused.state)
        ending, paid = json.loads(printed)
        self.assertEqual((ending["output"], paid), ("done", [300]))
        self.assertCountEqual(self.amounts(), [5, 7, 300, 300, 900])
        self.assertEqual(self.service.outcomes(), ["succeeded"] * 3)
        self.assertEqual(len(self.model.results()), 4)

    def test_the_frameworks_approval_alone_runs_nothing(self) -> None:
        self.script(pay(300))
        paused = self.go()
        resumed = self.go(state=paused.state)
        self.assertEqual(self.bank.paid, [])
        self.assertIn(paused.approval, str(resumed.pauses or self.model.results()))

    def test_the_model_reads_a_denial(self) -> None:
        self.script(pay(300))
        paused = self.go()
        self.service.answer(paused.approval, approved=False)
        self.assertEqual(self.go(state=paused.state).output, "done")
        self.assert_read("denied")
        self.assertEqual(self.bank.paid, [])

    def test_a_rejection_in_the_framework_runs_nothing(self) -> None:
        self.script(pay(300))
        paused = self.go()
        self.service.answer(paused.approval)
        self.assertEqual(self.go(state=paused.state, approve=False).output, "done")
        self.assertEqual(self.bank.paid, [])

    def test_runs_whose_call_ids_repeat_are_each_charged(self) -> None:
        models = [ScriptedModel(self, pay(200, id="call_0")) for _ in range(3)]

        async def together() -> None:
            run = type(self).run_bank
            await asyncio.gather(*(run(self.gate, model.url, self.bank) for model in models))

        with self.gate.context(session="chat", platform={"tenant": "acme"}):
            asyncio.run(together())
        self.assertEqual(self.bank.paid, [200, 200])
        scopes = {(call["session"], call["platform"]["tenant"]) for call in self.service.checks()}
        self.assertEqual(scopes, {("chat", "acme")})

    def test_only_a_declined_call_gives_its_share_back(self) -> None:
        self.service.use_policy("returning.toml")
        self.script(pay(100, "declined"), pay(60, "broken"), pay(60), pay(40))
        with self.gate.context(platform={"tenant": "acme"}):
            self.go()
        self.assertEqual(self.bank.paid, [40])
        self.assertEqual(self.service.outcomes(), ["declined", "interrupted", "succeeded"])

    def test_a_stream_carries_on_after_a_block(self) -> None:
        self.script([pay(900), pay(5)])
        self.assertEqual(self.go(stream=True).output, "done")
        self.assert_read("[payments.budget]", "paid 5")

    def test_observe_mode_runs_every_call_and_records_it(self) -> None:
        self.service.observe()
        self.script(pay(300), pay(900))
        self.assertEqual(self.go().output, "done")
        self.assertEqual((self.bank.paid, self.amounts()), ([300, 900], [300, 900]))

    def test_the_model_reads_that_the_service_is_down(self) -> None:
        self.service.stop()
        self.script(pay(5))
        self.assertEqual(self.go().output, "done")
        self.assert_read("[gate.error]")
        self.assertEqual(self.bank.paid, [])

    def test_an_observe_trial_runs_a_call_while_the_service_is_down(self) -> None:
        self.gate = self.service.client(observe_trial=True)
        self.service.stop()
        self.script(pay(5))
        with self.assertLogs("tallygate"):
            self.go()
        self.assertEqual((self.bank.paid, self.gate.unrecorded), ([5], 1))
        self.service.start()
        self.gate.check("pay", {"amount": 1})
