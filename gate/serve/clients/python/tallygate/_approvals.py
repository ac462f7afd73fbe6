"""Waiting for an approval, and answering one."""

import json
import time
from threading import Event
from typing import Any
from urllib.parse import quote

from ._service import Service
from ._transport import request

# The seconds that one request of a wait takes. A proxy may end a longer one.
SHORTEST_TURN, LONGEST_TURN = 1.0, 25.0


def fetch(service: Service, approval_id: str, wait: float, given_up: Event) -> dict[str, Any]:
    deadline = time.monotonic() + wait
    while True:
        asked = time.monotonic()
        turn = min(max(deadline - asked, 0), LONGEST_TURN)
        url = f"{_address(service, approval_id)}?wait={turn:.3f}"
        approval = _read(request(url, service.key, None, service.timeout + turn))
        if approval["status"] != "pending" or time.monotonic() >= deadline:
            return approval
        # A crowded service answers at once.
        if given_up.wait(max(min(asked + SHORTEST_TURN, deadline) - time.monotonic(), 0)):
            return approval


def answer(
    service: Service, approval_id: str, approved: bool, key: str, comment: str | None
) -> dict[str, Any]:
    if not isinstance(approved, bool):  # A form's "no" is true.
        raise TypeError(f"approved must be True or False, not a {type(approved).__name__}")
    url = f"{_address(service, approval_id)}/{'approve' if approved else 'deny'}"
    body = json.dumps({"comment": comment} if comment else {})
    return _read(request(url, key, body, service.timeout))


def _address(service: Service, approval_id: str) -> str:
    return f"{service.url}/v1/approvals/{quote(approval_id, safe='')}"


def _read(reply: object) -> dict[str, Any]:
    if not isinstance(reply, dict) or not isinstance(reply.get("status"), str):
        raise ValueError("the reply is no approval")
    return reply
