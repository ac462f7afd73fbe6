"""An MCP server on stdio whose one tool only says what it was asked for."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("files", log_level="WARNING")


@server.tool()
def read_text_file(path: str) -> str:
    return f"the text of {path}"


if __name__ == "__main__":
    server.run()
