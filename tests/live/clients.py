"""How each agent client is started against the mock model and the mock MCP server."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from mock_model import URL, Call

MCP_SERVER = [str(Path(__file__).resolve().with_name("mock_mcp.py"))]
MCP_SERVERS = {"mcpServers": {"docs": {"command": sys.executable, "args": MCP_SERVER}}}


@dataclass(frozen=True)
class Client:
    name: str
    package: str
    # A glob for the program, within `node_modules`.
    program: str
    # What its home holds before the first run.
    files: dict[str, str]
    env: dict[str, str]
    # The arguments for a run with nobody present. The prompt follows them.
    print_mode: list[str]
    # The arguments that let it run the scripted calls without a question.
    flags: list[str]
    shell_tool: str
    command_key: str
    # The mock server's tool, as the model calls it.
    mcp_tool: Call
    # Whether it skips a managed file that root does not own.
    checks_owner: bool = False

    def program_in(self, installed: Path) -> Path:
        for program in (installed / "node_modules").glob(self.program):
            return program.absolute()
        raise FileNotFoundError(f"{self.package} is not installed in {installed}")

    def version_in(self, installed: Path) -> str:
        manifest = installed / "node_modules" / self.package / "package.json"
        return str(json.loads(manifest.read_text())["version"])


CLAUDE = Client(
    name="claude",
    package="@anthropic-ai/claude-code",
    program="@anthropic-ai/claude-code-linux-*/claude",
    files={".claude.json": json.dumps(MCP_SERVERS)},
    env={
        "ANTHROPIC_BASE_URL": URL,
        "ANTHROPIC_API_KEY": "dummy",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    },
    print_mode=["--output-format", "json", "-p"],
    flags=["--allowedTools", "Bash", "Write", "mcp__docs__lookup"],
    shell_tool="Bash",
    command_key="command",
    mcp_tool={"name": "mcp__docs__lookup"},
)

CODEX = Client(
    name="codex",
    package="@openai/codex",
    program="@openai/codex-linux-*/vendor/*/bin/codex",
    files={
        ".codex/config.toml": f"""
            model_provider = "mock"
            analytics.enabled = false
            [model_providers.mock]
            name = "mock"
            base_url = "{URL}/v1"
            [mcp_servers.docs]
            command = {json.dumps(sys.executable)}
            args = {json.dumps(MCP_SERVER)}
        """
    },
    env={},
    print_mode=["exec"],
    flags=[
        # This skips Codex's review, for one run, of the scratch home's hooks.
        "--dangerously-bypass-hook-trust",
        "--sandbox=workspace-write",
        "--config=approval_policy=never",
        # A model that Codex does not know gets the shell directly, and not through JavaScript.
        "--model=plain-model",
    ],
    shell_tool="exec_command",
    command_key="cmd",
    mcp_tool={"name": "lookup", "namespace": "mcp__docs"},
)

GEMINI = Client(
    name="gemini",
    package="@google/gemini-cli",
    program="@google/gemini-cli/bundle/gemini.js",
    files={
        ".gemini/settings.json": json.dumps(
            {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": False},
                **MCP_SERVERS,
            }
        )
    },
    env={
        "GOOGLE_GEMINI_BASE_URL": URL,
        "GEMINI_API_KEY": "dummy",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
    },
    print_mode=["-p"],
    flags=["--model=gemini-2.5-pro", "--yolo"],
    shell_tool="run_shell_command",
    command_key="command",
    mcp_tool={"name": "mcp_docs_lookup"},
    checks_owner=True,
)

COPILOT = Client(
    name="copilot",
    package="@github/copilot",
    program="@github/copilot-linux-*/copilot",
    files={".copilot/mcp-config.json": json.dumps(MCP_SERVERS)},
    env={
        "COPILOT_OFFLINE": "true",
        "COPILOT_PROVIDER_TYPE": "anthropic",
        "COPILOT_PROVIDER_BASE_URL": URL,
        "COPILOT_PROVIDER_API_KEY": "dummy",
        "COPILOT_MODEL": "claude-sonnet-4.5",
        "COPILOT_ALLOW_ALL": "true",
    },
    print_mode=["-p"],
    flags=["--allow-all-tools"],
    shell_tool="bash",
    command_key="command",
    mcp_tool={"name": "docs-lookup"},
    checks_owner=True,
)

CLIENTS = {client.name: client for client in (CLAUDE, CODEX, GEMINI, COPILOT)}
