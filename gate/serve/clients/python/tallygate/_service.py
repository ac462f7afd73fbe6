"""Checks and outcomes, as the service takes them."""

import json
from dataclasses import dataclass, replace

from ._encoding import Encoded, encode
from ._ruling import Ruling, closed, read_ruling
from ._transport import Unreachable, request
from ._trial import Trial, log

MOST_WARNINGS = 100


@dataclass(frozen=True)
class Call:
    """A call, fixed as text, since its outcome must repeat it whatever the tool then changes."""

    id: str
    fields: Encoded
    """A JSON object with all but the id."""

    def body(self, **outcome: object) -> str:
        further = encode({"tool_use_id": self.id, **outcome}).text
        return f"{self.fields.text[:-1]},{further[1:]}"


class Service:
    def __init__(self, url: str, key: str | None, timeout: float, observe_trial: bool) -> None:
        self.url = url.rstrip("/")
        self.key = key
        self.timeout = timeout
        self.trial = Trial(observe_trial, self._post_gap)
        self._warned_of: set[str] = set()

    def judge(self, call: Call) -> Ruling:
        """Never raises."""
        try:
            answer = self._post("/v1/check", call.body())
            self.trial.hear(answer, call.id)
            ruling = read_ruling(answer, call.id)
        except Exception as error:
            ruling = closed(error, call.id)
            if isinstance(error, Unreachable) and self.trial.lets_run(call.id):
                return replace(ruling, proceed=True, mode="observe")
            return ruling
        return self._with_unreadable(call, ruling) if call.fields.unreadable else ruling

    def report(
        self, call: Call, *, succeeded: bool, interrupted: bool = False, output: object = None
    ) -> bool:
        """Returns whether the outcome is now on record. Never raises."""
        if self.trial.has_let_run(call.id):
            return False
        outcome: dict[str, object] = {"succeeded": succeeded, "is_interrupt": interrupted}
        if output is not None:
            outcome["tool_response"] = output
        try:
            self._post("/v1/outcomes", call.body(**outcome))
        except Exception as error:
            log.warning("Tallygate has no record of the outcome of %r: %s", call.id, error)
            return False
        return True

    def _with_unreadable(self, call: Call, ruling: Ruling) -> Ruling:
        """A rule such as `to != 'rival'` holds for a placeholder, whatever it stands for."""
        values = ", ".join(call.fields.unreadable[:5])
        if not ruling.enforcing:
            if values not in self._warned_of and len(self._warned_of) < MOST_WARNINGS:
                self._warned_of.add(values)
                log.warning("Once a rule is enforced, Tallygate stops calls with %r.", values)
            return ruling
        if ruling.proceed:
            self.report(call, succeeded=False)
        elif not ruling.approval:
            return ruling
        reason = f"[gate.error] Tallygate's rules cannot read {values}, so the call did not run."
        return replace(ruling, verdict="BLOCK", proceed=False, reason=reason, approval=None)

    def _post_gap(self, calls: int, seconds: float) -> object:
        return self._post("/v1/gaps", json.dumps({"calls": calls, "seconds": seconds}))

    def _post(self, path: str, body: str) -> object:
        return request(self.url + path, self.key, body, self.timeout)
