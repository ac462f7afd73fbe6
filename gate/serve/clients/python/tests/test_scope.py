"""Whose call it is, when many run at once."""

import asyncio
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from typing import Any

from support import APPROVER_KEY, Service, reply, serve, wait_until

from tallygate import Client, Stopped

ALLOW = """{"verdict": "ALLOW", "proceed": true, "reason": "", "mode": "enforce",
    "receipt": null, "approval": null, "findings": []}"""


class AgainstTheService(unittest.TestCase):
    def setUp(self) -> None:
        self.service = Service(self)

    def test_the_nearest_scope_wins_and_platforms_merge(self) -> None:
        gate = self.service.client("client", platform={"a": "client", "b": "client"})
        payment = {"amount": 1, "session_id": "model", "platform": {"a": "model"}}
        with gate.context(session="outer", platform={"b": "outer", "c": "outer"}):
            with gate.context(call_id="inner"):
                gate.check("payment.send", payment)
                gate.check("payment.send", payment, "call", session="call", platform={"c": "call"})
            self.service.client("other").check("payment.send", payment, "apart")
        gate.check("payment.send", payment, "after")
        self.assertEqual(
            [
                (c["id"], c["session"], *map(c["platform"].get, "abc"))
                for c in self.service.checks()
            ],
            [
                ("inner", "outer", "client", "outer", "outer"),
                ("call", "call", "client", "outer", "call"),
                ("apart", "other", None, None, None),
                ("after", "client", "client", "client", None),
            ],
        )

    def test_calls_without_a_session_share_a_budget(self) -> None:
        passed = [bool(self.service.client().check("payment.send", {"amount": 200})) for _ in "abc"]
        self.assertEqual(passed, [True, True, False])

    def test_each_task_keeps_its_own_session(self) -> None:
        gate = self.service.client()

        @gate.guard("payment.send")
        async def pay(amount: int) -> None: ...

        async def chat(number: int) -> None:
            with gate.context(session=str(number)):
                await asyncio.gather(pay(number), pay(number))

        async def chats() -> None:
            await asyncio.gather(*map(chat, range(1, 9)))

        asyncio.run(chats())
        seen = [(call["session"], call["input"]["amount"]) for call in self.service.checks()]
        self.assertCountEqual(seen, [(str(number), number) for number in range(1, 9)] * 2)

    def test_runs_that_overlap_under_one_id_are_each_charged(self) -> None:
        gate = self.service.client()

        @gate.guard("payment.send", call_id="same", session=lambda call: call["to"])
        def pay(to: str, amount: int) -> None:
            runs.append(amount)
            pay(to, amount)

        runs: list[int] = []
        self.assertRaisesRegex(Stopped, "payments.budget", pay, "shop", 200)
        self.assertEqual(runs, [200, 200])
        first = self.service.checks()[0]
        self.assertEqual((first["id"], first["session"]), ("same", "shop"))

    def test_the_async_twins_take_a_call_from_its_check_to_its_outcome(self) -> None:
        gate, call = self.service.client(), ("payment.send", {"amount": 300})

        async def use() -> None:
            held = (await gate.check_async(*call, session="chat")).approval
            assert held
            waiting = asyncio.ensure_future(gate.approval_async(held, wait=600))
            await gate.answer_async(held, True, key=APPROVER_KEY)
            self.assertEqual((await waiting)["status"], "approved")
            ruling = await gate.check_async(*call, session="chat")
            self.assertTrue(ruling)
            self.assertTrue(await gate.report_async(*call, ruling.call_id, True, session="chat"))

        asyncio.run(use())
        self.assertEqual(self.service.bodies()[-1]["session"], "chat")


class AgainstASlowService(unittest.TestCase):
    def test_checks_wait_neither_for_each_other_nor_for_the_loops_executor(self) -> None:
        all_are_here = threading.Barrier(4)

        def answer(handler: BaseHTTPRequestHandler, _call: object) -> None:
            all_are_here.wait(120)
            reply(handler, 200, ALLOW)

        @Client(serve(self, answer), timeout=120).guard("payment.send")
        async def pay() -> str:
            return "paid"

        async def use() -> list[str]:
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
            return await asyncio.gather(*(pay() for _ in range(4)))

        self.assertEqual(asyncio.run(use()), ["paid"] * 4)

    def test_a_call_that_is_cancelled_during_its_check_is_reported_as_not_run(self) -> None:
        posts: list[dict[str, Any]] = []
        cancelled = threading.Event()

        def answer(handler: BaseHTTPRequestHandler, call: dict[str, Any]) -> None:
            posts.append(call)
            cancelled.wait(120)
            reply(handler, 200, ALLOW)

        @Client(serve(self, answer), timeout=120).guard("payment.send")
        async def pay() -> None:
            self.fail("it ran")

        async def use() -> None:
            task = asyncio.ensure_future(pay())
            await asyncio.to_thread(wait_until, lambda: posts)
            task.cancel()
            await asyncio.wait([task])

        asyncio.run(use())
        cancelled.set()
        wait_until(lambda: len(posts) == 2)
        self.assertEqual(posts[1], {**posts[0], "succeeded": False, "is_interrupt": False})
