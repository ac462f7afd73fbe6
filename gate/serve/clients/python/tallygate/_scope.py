"""Whose call it is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Scope:
    session: str | None = None
    call_id: str | None = None
    platform: Mapping[str, Any] | None = None

    def within(self, outer: "Scope") -> "Scope":
        """This scope, with what it leaves open taken from `outer`."""
        return Scope(
            outer.session if self.session in (None, "") else self.session,
            self.call_id or outer.call_id,
            {**(outer.platform or {}), **(self.platform or {})},
        )
