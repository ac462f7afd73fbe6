"""Gates every tool of an agent on the Claude Agent SDK.

options = gated(gate, ClaudeAgentOptions(...))
"""

from ._options import GatedOptions, gated, resume

__all__ = ["GatedOptions", "gated", "resume"]
