"""What the adapters share: runs of one model call, which are checked under one id."""

import unittest

from support import Service

from tallygate import Client
from tallygate._adapter import Admission, Check


def admit(gate: Client, amount: int) -> Admission:
    return Check(gate, "payment.send", {"amount": amount}, call_id="call", position=1).admit()


class OneCall(unittest.TestCase):
    def setUp(self) -> None:
        self.service = Service(self)

    def test_runs_that_overlap_have_a_charge_and_an_outcome_each(self) -> None:
        gate = self.service.client("chat")
        first, second, third = (admit(gate, 200) for _ in range(3))
        self.assertEqual([bool(it.ruling) for it in (first, second, third)], [True, True, False])
        second.report(succeeded=False)
        first.report(succeeded=True)
        reported = [body["call_id"] for body in self.service.bodies() if "succeeded" in body]
        self.assertEqual(reported, [second.ruling.call_id, first.ruling.call_id])
        self.assertNotEqual(*reported)

    def test_a_run_that_the_trial_let_through_does_not_report_for_a_later_one(self) -> None:
        self.service.observe()
        gate = self.service.client("chat", observe_trial=True)
        self.service.stop()
        with self.assertLogs("tallygate"):
            unjudged = admit(gate, 5)
        self.service.start()
        judged = admit(gate, 5)
        unjudged.report(succeeded=False, interrupted=False)
        judged.report(succeeded=True)
        self.assertEqual(self.service.outcomes(), ["succeeded"])
