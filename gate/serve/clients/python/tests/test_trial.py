"""The observe trial."""

import json
import logging
import multiprocessing
import socket
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from typing import Any
from unittest.mock import ANY, patch

from support import CALLER_KEY, FIXTURES, Service, reply, run_apart, serve, wait_until

from tallygate import Client, Ruling

OBSERVED = {
    **{"verdict": "ALLOW", "proceed": True, "reason": "", "mode": "observe", "enforcing": False},
    **{"receipt": None, "approval": None, "findings": [], "recorded": True},
}


def check(gate: Client) -> Ruling:
    return gate.check("payment.send", {"amount": 5})


def check_and_end(url: str) -> None:
    """What another process does."""
    logging.basicConfig(stream=sys.stdout, format="%(message)s")
    patch("tallygate._trial.RETRY_SECONDS", 600).start()
    check(Client(url, key=CALLER_KEY, observe_trial=True))


def check_then_fork(url: str) -> None:
    patch("tallygate._trial.RETRY_SECONDS", 600).start()
    gate = Client(url, observe_trial=True)
    assert check(gate) and check(gate)
    worker = multiprocessing.get_context("fork").Process(target=check, args=[gate])
    worker.start()
    worker.join()


class Quiet(unittest.TestCase):
    def setUp(self) -> None:
        self.warnings = self.enterContext(patch("tallygate._trial.log.warning"))
        self.enterContext(patch("tallygate._trial.RETRY_SECONDS", 600))
        self.enterContext(patch("tallygate._trial.Finalize"))


class AgainstTheService(Quiet):
    def setUp(self) -> None:
        super().setUp()
        self.service = Service(self)
        self.service.observe()
        self.gate = self.service.client(observe_trial=True)

    def gaps(self) -> list[int]:
        return [receipt["unrecorded"] for receipt in self.service.receipts() if "since" in receipt]

    def test_calls_run_in_an_outage_and_become_a_gap_after_the_next_answer(self) -> None:
        self.assertTrue(check(self.gate).receipt)
        self.service.stop()
        self.assertFalse(check(self.service.client()))
        with ThreadPoolExecutor(8) as threads:
            ruling, *_ = threads.map(check, [self.gate] * 40)
        self.assertEqual(
            (ruling.proceed, ruling.verdict, ruling.mode, ruling.receipt),
            (True, "BLOCK", "observe", None),
        )
        self.assertIn("[gate.error]", ruling.reason)
        self.gate.guard("payment.send")(lambda amount: self.service.start())(5)
        self.assertFalse(self.gate.report("payment.send", {"amount": 5}, ruling.call_id, True))
        self.assertEqual((self.gate.unrecorded, self.warnings.call_count), (41, 1))
        check(self.gate)
        self.assertEqual(
            (self.gate.unrecorded, self.gaps(), self.service.outcomes()), (0, [41], [])
        )

    def test_an_idle_client_records_its_gap_and_learns_that_rules_are_enforced(self) -> None:
        self.enterContext(patch("tallygate._trial.RETRY_SECONDS", 0.02))
        self.service.stop()
        self.assertTrue(check(self.gate))
        self.service.use_policy("policy.toml")
        self.service.start()
        wait_until(lambda: not self.gate.unrecorded)
        self.service.stop()
        self.assertEqual((self.gaps(), check(self.gate).proceed), ([1], False))

    def test_the_trial_lapses_for_good(self) -> None:
        self.service.use_policy("policy.toml")
        check(self.gate)
        self.service.observe()
        check(self.gate)
        self.service.stop()
        self.assertEqual((check(self.gate).proceed, self.gate.unrecorded), (False, 0))

    def test_a_refusal_or_a_bad_address_still_stops(self) -> None:
        self.assertFalse(check(self.service.client(key="wrong", observe_trial=True)))
        self.assertIn("413", self.gate.check("payment.send", {"note": "x" * (32 << 20)}).reason)
        secure = self.service.url.replace("http:", "https:")
        for url in (
            "127.0.0.1:1",
            "http://",
            "http://127.0.0.1:port",
            f"{self.service.url}/x",
            secure,
        ):
            self.assertFalse(check(Client(url, key=CALLER_KEY, observe_trial=True)), url)
        self.assertEqual(self.gate.unrecorded, 0)

    def test_a_process_warns_of_the_count_that_it_ends_with(self) -> None:
        self.service.stop()
        self.assertIn("no record in Tallygate: 1", run_apart(check_and_end, self.service.url))


class AgainstAProxy(Quiet):
    def proxy(self, *replies: tuple[int, object]) -> str:
        self.posts: list[tuple[str, Any]] = []

        def answer(handler: BaseHTTPRequestHandler, body: object) -> None:
            self.posts.append((handler.path, body))
            status, content = replies[len(self.posts) - 1]
            reply(handler, status, content if isinstance(content, str) else json.dumps(content))

        return serve(self, answer)

    def test_only_silence_and_a_missing_upstream_are_an_outage(self) -> None:
        statuses = (502, 503, 504, 400, 403, 404, 429, 500)
        gate = Client(self.proxy(*((status, "") for status in statuses)), observe_trial=True)
        self.assertEqual([check(gate).proceed for _ in statuses], [True] * 3 + [False] * 5)
        silent = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        self.assertTrue(check(Client(url, timeout=0.1, observe_trial=True)))

    def test_any_200_that_does_not_deny_enforcing_ends_the_trial(self) -> None:
        odd = json.loads((FIXTURES / "odd-replies.json").read_text())
        unclear = [{**OBSERVED, "enforcing": value} for value in (None, 0, "false")]
        for content in [entry["body"] for entry in odd if entry["status"] == 200] + unclear:
            gate = Client(self.proxy((200, content), (503, "")), observe_trial=True)
            check(gate)
            self.assertFalse(check(gate), content)

    def test_a_count_is_kept_until_the_service_has_taken_it(self) -> None:
        replies = [(503, ""), (200, OBSERVED), (500, ""), (200, OBSERVED), (200, OBSERVED)]
        gate = Client(self.proxy(*replies), observe_trial=True)
        self.assertEqual([check(gate) and gate.unrecorded for _ in range(3)], [1, 1, 0])
        self.assertEqual(self.posts[-1], ("/v1/gaps", {"calls": 1, "seconds": ANY}))

    def test_a_process_delivers_its_count_when_it_ends(self) -> None:
        printed = run_apart(check_and_end, self.proxy((503, ""), (200, OBSERVED)))
        self.assertEqual(self.posts[-1], ("/v1/gaps", {"calls": 1, "seconds": ANY}))
        self.assertNotIn("no record", printed)

    def test_a_forked_worker_delivers_its_own_count_and_not_its_parents(self) -> None:
        run_apart(check_then_fork, self.proxy(*[(503, "")] * 3, *[(200, OBSERVED)] * 2))
        self.assertEqual([body["calls"] for _, body in self.posts[3:]], [1, 2])

    def test_an_outcome_that_is_lost_is_warned_of(self) -> None:
        gate = Client(self.proxy((200, OBSERVED), (503, "")))
        self.assertEqual(gate.guard("payment.send")(lambda amount: amount)(5), 5)
        self.assertIn("outcome", self.warnings.call_args.args[0])
