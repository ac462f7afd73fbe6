"""The client against the real service, whose program TALLYGATE_SERVE names."""

import asyncio
import gc
import json
import socket
import subprocess
import sys
import threading
import unittest
import warnings
from http.server import BaseHTTPRequestHandler

from support import (
    APPROVER_KEY,
    CALLER_KEY,
    FIXTURES,
    PACKAGE,
    Service,
    examples,
    reply,
    run_examples,
    serve,
)

from tallygate import Client, Ruling, Stopped


class AgainstTheService(unittest.TestCase):
    def setUp(self) -> None:
        self.service = Service(self)
        self.gate = self.service.client("session")

    def test_each_verdict_arrives(self) -> None:
        allowed, held, blocked = (
            self.gate.check("payment.send", {"amount": n}) for n in (5, 300, 900)
        )
        self.assertEqual(
            [allowed.verdict, held.verdict, blocked.verdict], ["ALLOW", "ESCALATE", "BLOCK"]
        )
        self.assertEqual([bool(allowed), bool(held), bool(blocked)], [True, False, False])
        self.assertTrue(allowed.receipt and held.approval)

    def test_observe_mode_proceeds_despite_the_verdict(self) -> None:
        (self.service.home / "policy.toml").write_text('mode = "observe"')
        ruling = self.gate.check("LaunchRocket", {})
        self.assertEqual((ruling.verdict, ruling.proceed), ("BLOCK", True))

    def test_a_guarded_tool_runs_only_when_allowed_and_reports_its_outcome(self) -> None:
        paid = []

        @self.gate.guard("payment.send")
        def pay(to: str, amount: int = 900) -> str:
            if not to:
                raise LookupError("no payee")
            paid.append(amount)
            return "paid"

        self.assertEqual(pay("shop", 5), "paid")
        self.assertRaises(LookupError, pay, "", 5)
        self.assertRaisesRegex(Stopped, "payments.budget", pay, "shop")
        self.assertEqual((paid, self.service.outcomes()), ([5], ["succeeded", "interrupted"]))

    def test_an_async_tool_with_free_keywords_is_guarded_too(self) -> None:
        @self.gate.guard("payment.send")
        async def pay(**details: int) -> int:
            return details["amount"]

        self.assertEqual(asyncio.run(pay(amount=5)), 5)
        self.assertRaises(Stopped, asyncio.run, pay(amount=900))
        self.assertEqual(self.service.outcomes(), ["succeeded"])

    def test_a_failure_gives_its_share_back_though_the_tool_changed_its_input(self) -> None:
        self.service.use_policy("returning.toml")
        gate = self.service.client("session", platform={"tenant": "acme"})

        @gate.guard("payment.send", declined=LookupError)
        def pay(amount: int, steps: list[str]) -> None:
            if steps.pop() == "fail":
                raise LookupError("declined")

        self.assertRaises(LookupError, pay, 100, ["fail"])
        pay(100, ["pass"])
        self.assertRaises(Stopped, pay, 100, ["pass"])

    def test_any_other_error_keeps_its_share(self) -> None:
        self.service.use_policy("returning.toml")
        gate = self.service.client("session", platform={"tenant": "acme"})

        @gate.guard("payment.send", declined=LookupError)
        def pay(amount: int) -> None:
            raise error

        @gate.guard("payment.send")
        async def pay_slowly(amount: int) -> None:
            task = asyncio.current_task()
            assert task
            task.cancel()
            await asyncio.sleep(600)

        for error in (RuntimeError, ConnectionResetError, TimeoutError, KeyboardInterrupt):
            self.assertRaises(error, pay, 20)
        self.assertRaises(asyncio.CancelledError, asyncio.run, pay_slowly(20))
        self.assertRaises(Stopped, pay, 1)
        self.assertEqual(self.service.outcomes(), ["interrupted"] * 5)

    def test_only_a_check_that_is_repeated_under_its_id_is_a_retry(self) -> None:
        first, second = (self.gate.check("payment.send", {"amount": 5}) for _ in range(2))
        repeated = self.gate.check("payment.send", {"amount": 5}, first.call_id)
        self.assertEqual([first.retry, second.retry, repeated.retry], [False, False, True])

    def test_a_caller_waits_for_an_approval_and_then_runs_its_call(self) -> None:
        held = self.gate.check("payment.send", {"amount": 300}).approval
        assert held
        self.assertEqual(self.gate.approval(held, wait=0.05)["status"], "pending")
        threading.Timer(0.1, self.service.answer, [held]).start()
        self.assertEqual(self.gate.approval(held, wait=600)["status"], "approved")
        self.assertTrue(self.gate.check("payment.send", {"amount": 300}))
        self.assertRaisesRegex(OSError, "404", self.gate.approval, "no/such?id")

    def test_an_answer_needs_an_approvers_key_and_a_clear_yes_or_no(self) -> None:
        held = self.gate.check("payment.send", {"amount": 300}).approval
        assert held
        self.assertRaisesRegex(OSError, "40[13]", self.gate.answer, held, True, key=CALLER_KEY)
        self.assertRaises(TypeError, self.gate.answer, held, "no", key=APPROVER_KEY)
        denied = self.gate.answer(held, False, key=APPROVER_KEY, comment="No such order")
        self.assertEqual(denied["answers"][0]["comment"], "No such order")
        self.assertEqual(self.gate.approval(held)["status"], "denied")

    def test_the_manuals_first_example_pays_until_the_budget_is_spent(self) -> None:
        printed = run_examples(self.service, *examples("clients.md")[:1] * 5)
        self.assertEqual(printed.count("paid shop"), 4)
        self.assertIn("payments.budget", printed)

    def test_the_manuals_other_examples_run(self) -> None:
        (self.service.home / "policy.toml").write_text(examples("clients.md", "toml")[0])
        printed = run_examples(self.service, *examples("clients.md")).splitlines()
        self.assertEqual(printed, ["paid shop", "refunded 20", "refunded 300", "True 0"])
        refund = self.service.checks()[1]
        self.assertEqual((refund["session"], refund["input"]), ("conversation-43", {"amount": 20}))
        self.assertEqual(refund["platform"], {"host": "http", "tenant": "acme", "role": "support"})

    def test_the_package_needs_no_other(self) -> None:
        subprocess.run([sys.executable, "-S", "-c", "import tallygate"], cwd=PACKAGE, check=True)

    def test_a_key_that_no_header_can_hold_is_not_shown_to_the_model(self) -> None:
        ruling = self.service.client(key="first\nsecond").check("payment.send", {"amount": 5})
        assert_closed(ruling, "the key")
        self.assertNotIn("second", ruling.reason)

    def test_a_refused_key_blocks(self) -> None:
        assert_closed(check(self.service.url), "status 401, the key is wrong")

    def test_a_service_that_is_gone_blocks(self) -> None:
        self.service.stop()
        assert_closed(check(self.service.url), "refused")


class AgainstAnImpostor(unittest.TestCase):
    def test_every_odd_reply_blocks(self) -> None:
        replies = json.loads((FIXTURES / "odd-replies.json").read_text())

        def answer(handler: BaseHTTPRequestHandler, _call: object) -> None:
            reply(handler, replies[-1]["status"], replies.pop()["body"])

        url = serve(self, answer)
        with warnings.catch_warnings(record=True) as leaks:
            warnings.simplefilter("always", ResourceWarning)
            for _ in range(len(replies)):
                assert_closed(check(url), "gave no ruling")
            gc.collect()
        self.assertEqual((replies, leaks), ([], []))

    def test_silence_blocks(self) -> None:
        silent = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        assert_closed(check(f"http://127.0.0.1:{silent.getsockname()[1]}", 0.1), "timed out")


def check(url: str, timeout: float = 30) -> Ruling:
    return Client(url, "session", key="wrong", timeout=timeout).check("payment.send", {"amount": 5})


def assert_closed(ruling: Ruling, cause: str) -> None:
    assert (ruling.verdict, ruling.proceed) == ("BLOCK", False) and cause in ruling.reason, ruling
