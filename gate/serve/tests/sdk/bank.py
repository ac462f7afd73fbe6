"""An MCP server on the official SDK. It notes each payment in the file that its argument names."""

import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("bank")


@server.tool()
def pay(amount: int) -> str:
    if amount == 13:
        raise ToolError("declined")
    with Path(sys.argv[1]).open("a") as ledger:
        print(amount, file=ledger)
    return "paid"


@server.resource("bank://terms")
def terms() -> str:
    return "No refunds"


server.run()
