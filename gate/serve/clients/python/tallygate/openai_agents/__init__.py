"""Gating an agent of the OpenAI Agents SDK: `gated(agent, gate)`."""

from ._agent import gated
from ._runs import pause_of

__all__ = ["gated", "pause_of"]
