"""A client for tallygate-serve that fails closed: whatever goes wrong, the answer is BLOCK."""

from ._client import Client
from ._ruling import Ruling, Stopped

__all__ = ["Client", "Ruling", "Stopped"]
