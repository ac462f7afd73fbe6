"""The gate's answer."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Ruling:
    """Go by `proceed`: observe mode and approvals make it differ from the verdict."""

    verdict: Literal["ALLOW", "ESCALATE", "BLOCK"]
    proceed: bool
    reason: str
    mode: Literal["observe", "enforce"]
    call_id: str
    receipt: dict[str, Any] | None = None
    approval: str | None = None
    findings: list[dict[str, Any]] = field(default_factory=list)
    retry: bool = False
    """Whether it repeats a call that was already counted."""
    enforcing: bool = False
    """Whether the service said that it enforces anything."""

    def __bool__(self) -> bool:
        """So that `if gate.check(...)` cannot let a stopped call through."""
        return self.proceed


class Stopped(Exception):
    """A guarded tool was not run. The message is worded for the model."""

    def __init__(self, ruling: Ruling) -> None:
        super().__init__(ruling)
        self.ruling = ruling

    def __str__(self) -> str:
        return self.ruling.reason


def read_ruling(reply: object, call_id: str) -> Ruling:
    match reply:
        case {
            "verdict": "ALLOW" | "ESCALATE" | "BLOCK" as verdict,
            "proceed": bool(proceed),
            "reason": str(reason),
            "mode": "observe" | "enforce" as mode,
            "receipt": dict() | None as receipt,
            "approval": str() | None as approval,
            "findings": list(findings),
            **others,
        }:
            retry = others.get("retry") is True
            enforcing = mode == "enforce" or others.get("enforcing") is True
            return Ruling(
                verdict,
                proceed,
                reason,
                mode,
                call_id,
                receipt,
                approval,
                findings,
                retry,
                enforcing,
            )
    raise ValueError("the reply is no ruling")


def closed(cause: Exception, call_id: str) -> Ruling:
    reason = f"[gate.error] Tallygate gave no ruling: {cause}"
    return Ruling("BLOCK", False, reason, "enforce", call_id)
