"""An MCP server on stdio with one tool, `lookup`, which answers with a fixed line."""

import json
import sys
from typing import Any

ANSWER = "left-pad 1.3.0"
TOOL = {
    "name": "lookup",
    "description": "Look up a package",
    "inputSchema": {"type": "object", "properties": {"package": {"type": "string"}}},
    "annotations": {"readOnlyHint": True},
}


def reply_to(request: dict[str, Any]) -> dict[str, Any]:
    match request["method"]:
        case "initialize":
            return {
                "result": {
                    "protocolVersion": request["params"]["protocolVersion"],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "docs", "version": "1"},
                }
            }
        case "tools/list":
            return {"result": {"tools": [TOOL]}}
        case "tools/call":
            return {"result": {"content": [{"type": "text", "text": ANSWER}]}}
        case "ping":
            return {"result": {}}
        case _:
            return {"error": {"code": -32601, "message": "no such method"}}


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"], **reply_to(request)}
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
