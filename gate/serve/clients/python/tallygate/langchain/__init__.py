"""Gates every tool of a LangChain agent or a LangGraph graph.

agent = create_agent(model, tools, middleware=[GateMiddleware(gate)])
graph.add_node("tools", GatedToolNode(gate, tools))
"""

from ._middleware import GateMiddleware
from ._node import GatedToolNode

__all__ = ["GateMiddleware", "GatedToolNode"]
