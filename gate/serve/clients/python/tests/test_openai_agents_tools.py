"""The SDK's other kinds of tool, under the default packs. Nothing here runs or edits anything."""

import asyncio
import sys
import unittest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import agents
from adapter_cases import Ending
from agents import Agent
from agents.mcp import MCPServerStdio
from scripted_model import ScriptedModel, ToolCall
from support import Service
from test_openai_agents import run_agent

from tallygate.openai_agents import gated

ASK_FOR_NOTES = """
mode = "enforce"

[[contract]]
id = "notes"
families = ["command", "file_write"]

[[contract.constraint]]
id = "ask"
holds = "!(has(tool.input.command) ? tool.input.command : tool.input.input).contains('notes')"
otherwise = "ESCALATE"
reason = "Notes need a person"
"""


def shell(*commands: str) -> ToolCall:
    return ToolCall("", {"action": {"commands": commands}}, kind="shell_call")


def patch(path: str) -> ToolCall:
    operation = {"type": "create_file", "path": path, "diff": "+text\n"}
    return ToolCall("", {"operation": operation}, kind="apply_patch_call")


def custom(path: str) -> ToolCall:
    text = f"*** Begin Patch\n*** Add File: {path}\n+text\n*** End Patch"
    return ToolCall("", {"name": "apply_patch", "input": text}, kind="custom_tool_call")


class OtherTools(unittest.TestCase):
    def setUp(self) -> None:
        self.service = Service(self)
        (self.service.home / "policy.toml").write_text(ASK_FOR_NOTES)
        self.project = Path(self.enterContext(TemporaryDirectory()))
        self.policy = str(self.service.home / "policy.toml")
        self.gate = self.service.client(cwd=self.project)
        self.asked: list[object] = []

    def note(self, *request: object) -> str:
        self.asked.append(request)
        return "noted"

    create_file = update_file = delete_file = note

    def drive(self, agent: Agent[Any], model: ScriptedModel, **options: Any) -> Ending:
        return asyncio.run(run_agent(agent, model.url, **options))

    def assert_gated(
        self, tool: agents.Tool, fine: ToolCall, bad: ToolCall, held: ToolCall
    ) -> None:
        agent = gated(Agent("Coder", tools=[tool]), self.gate)
        model = ScriptedModel(self, fine, bad, held)
        with self.assertLogs("openai.agents"):
            paused = self.drive(agent, model)
        self.assertEqual(len(self.asked), 1)
        self.assertIn("Tallygate blocked", model.results()[1])
        self.service.answer(paused.approval)
        self.assertEqual(self.drive(agent, model, state=paused.state).output, "done")
        self.assertEqual((len(self.asked), len(self.service.checks())), (2, 4))
        self.assertEqual(self.service.outcomes(), ["succeeded"] * 2)

    def test_a_shell_is_gated_and_one_command_cannot_hide_the_next(self) -> None:
        hidden = shell("cat <<'END'", "cat .env", "END")
        self.assert_gated(agents.ShellTool(self.note), shell("ls"), hidden, shell("echo notes"))

    def test_patches_are_gated(self) -> None:
        tool = agents.ApplyPatchTool(self)
        self.assert_gated(tool, patch("a.txt"), patch(self.policy), patch("notes.md"))

    def test_a_custom_tool_is_gated(self) -> None:
        tool = agents.CustomTool("apply_patch", "", self.note)
        self.assert_gated(tool, custom("a.txt"), custom(self.policy), custom("notes.md"))

    def test_the_default_packs_know_an_mcp_servers_tools(self) -> None:
        paths = (self.project / "a.txt", self.project / ".env")
        model = ScriptedModel(self, *(ToolCall("read_text_file", {"path": str(p)}) for p in paths))
        script = str(Path(__file__).with_name("files_server.py"))

        async def run() -> None:
            program: Any = {"command": sys.executable, "args": [script]}
            async with MCPServerStdio(
                program, name="files", client_session_timeout_seconds=120
            ) as s:
                await run_agent(gated(Agent("Reader", mcp_servers=[s]), self.gate), model.url)

        asyncio.run(run())
        self.assertRegex(str(model.results()), r"the text of .*a\.txt.*Tallygate blocked")
        self.assertEqual(self.service.checks()[0]["tool"], "mcp__files__read_text_file")
        self.assertEqual(self.service.outcomes(), ["succeeded"])

    def test_a_tool_that_openai_runs_is_refused_unless_it_is_named(self) -> None:
        model = ScriptedModel(self)
        agent = gated(Agent("Finder", tools=[agents.WebSearchTool()]), self.gate)
        self.assertRaisesRegex(agents.UserError, "web_search", self.drive, agent, model)
        self.assertEqual(model.requests, [])
        gated(agent, self.gate, unjudged=["web_search"])
        self.assertEqual(self.drive(agent, model).output, "done")
