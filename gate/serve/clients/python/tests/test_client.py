"""The client against the real service, whose program TALLYGATE_SERVE names."""

import asyncio
import gc
import io
import json
import os
import socket
import threading
import unittest
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from unittest.mock import patch

from support import FIXTURES, Service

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

    def test_the_manuals_example_pays_until_the_budget_is_spent(self) -> None:
        manual = (FIXTURES / "../../../docs/http.md").read_text()
        example = manual.split("```python\n")[1].split("```")[0]
        with (
            patch.dict(os.environ, TALLYGATE_API_KEY="right"),
            redirect_stdout(io.StringIO()) as out,
        ):
            for _ in range(5):
                exec(example.replace("http://127.0.0.1:8787", self.service.url), {})
        self.assertEqual(out.getvalue().count("paid shop"), 4)
        self.assertIn("payments.budget", out.getvalue())

    def test_a_refused_key_blocks(self) -> None:
        assert_closed(check(self.service.url), "status 401, the key is wrong")

    def test_arguments_that_json_cannot_hold_block(self) -> None:
        for amount in (float("nan"), object()):
            assert_closed(self.gate.check("payment.send", {"amount": amount}), "amount")

    def test_a_service_that_is_gone_blocks(self) -> None:
        self.service.stop()
        assert_closed(check(self.service.url), "refused")


class AgainstAnImpostor(unittest.TestCase):
    def serve(self, answer: Callable[[BaseHTTPRequestHandler], None]) -> str:
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                self.rfile.read(int(self.headers["Content-Length"]))
                answer(self)

            def log_message(self, *_: Any, **__: Any) -> None:
                pass

        server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def test_every_odd_reply_blocks(self) -> None:
        replies = json.loads((FIXTURES / "odd-replies.json").read_text())

        def answer(handler: BaseHTTPRequestHandler) -> None:
            handler.send_response(replies[-1]["status"])
            handler.end_headers()
            handler.wfile.write(replies.pop()["body"].encode())

        url = self.serve(answer)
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
