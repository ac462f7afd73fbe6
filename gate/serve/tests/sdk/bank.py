"""An MCP server on the official SDK. It notes each payment in the file that its argument names."""

import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import InputRequiredResult

server = MCPServer("bank")


@server.tool()
def pay(amount: int) -> str:
    if amount == 13:
        raise ToolError("declined")
    with Path(sys.argv[1]).open("a") as ledger:
        print(amount, file=ledger)
    return "paid"


@server.tool()
def pay_in_rounds(amount: int, context: Context) -> str | InputRequiredResult:
    rounds = int(context.request_state or 0) + 1
    return pay(amount) if rounds == 3 else InputRequiredResult(request_state=str(rounds))


@server.resource("bank://terms")
def terms() -> str:
    return "No refunds"


if __name__ == "__main__":
    server.run()
