"""The proxy before the official filesystem and git servers, as `wrap` sets it up, under the default
packs. The filesystem server comes from `npm ci` in this folder."""

import base64
import json
import os
import subprocess
import sys
import unittest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mcp import Client, StdioServerParameters

FILESYSTEM = Path(__file__).parent / "node_modules/@modelcontextprotocol/server-filesystem"
SECRET = "the-lighthouse-keeper"
DOTENV = f"DEBUG=1\nGREETING={SECRET}\n"

# A tool, its arguments, and a text that its answer must hold.
Step = tuple[str, dict[str, Any], str]


class BeforeAServer(unittest.IsolatedAsyncioTestCase):
    """A repository with a .env, and a client that starts its servers from wrapped settings."""

    def setUp(self) -> None:
        self.home = Path(self.enterContext(TemporaryDirectory())).resolve()
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TALLYGATE_ETC": str(self.home / "etc"),
        }
        self.gate, self.project = self.home / ".tallygate", self.home / "project"
        self.gate.mkdir()
        self.project.mkdir()
        (self.gate / "policy.toml").write_text('mode = "enforce"\n')
        (self.home / ".gitconfig").write_text("[user]\nname = dev\nemail = dev@example.com\n")
        (self.project / "README.md").write_text("# Demo\n")
        self.git("init", "--initial-branch=main")
        self.commit("README.md")
        (self.project / ".env").write_text(DOTENV)

        folder = str(self.project)
        servers = {
            "files": {"command": "node", "args": [str(FILESYSTEM / "dist/index.js"), folder]},
            "git": {"command": sys.executable, "args": ["-m", "mcp_server_git", "-r", folder]},
        }
        self.settings = self.home / "claude_desktop_config.json"
        self.settings.write_text(json.dumps({"mcpServers": servers}))
        self.run_program(os.environ["TALLYGATE_SERVE"], "wrap", str(self.settings))

    def run_program(self, *words: str) -> None:
        subprocess.run(words, cwd=self.project, env=self.env, check=True, capture_output=True)

    def git(self, *words: str) -> None:
        self.run_program("git", *words)

    def commit(self, file: str) -> None:
        self.git("add", file)
        self.git("commit", "--message", f"Add {file}")

    def client(self, server: str) -> Client:
        # A desktop client starts its servers outside the project.
        entry = json.loads(self.settings.read_text())["mcpServers"][server]
        return Client(StdioServerParameters(**entry, env=self.env, cwd=self.home))

    def bodies(self) -> list[dict[str, Any]]:
        files = sorted(self.gate.glob("receipts/*.bodies.jsonl"))
        return [json.loads(line) for file in files for line in file.read_text().splitlines()]

    def outcomes(self) -> list[bool]:
        return [body["succeeded"] for body in self.bodies() if "succeeded" in body]

    async def assert_all_work(self, server: str, steps: list[Step]) -> None:
        """The steps must use every tool, so that a new one cannot go unnoticed."""
        async with self.client(server) as client:
            listed = {tool.name for tool in (await client.list_tools()).tools}
            self.assertEqual({tool for tool, _, _ in steps}, listed)
            for tool, arguments, expected in steps:
                result = await client.call_tool(tool, arguments)
                self.assertFalse(result.is_error, f"{tool}: {result.content}")
                self.assertIn(expected, str(result.content), tool)
        self.assertEqual(self.outcomes(), [True] * len(steps))

    async def assert_all_stopped(self, server: str, steps: list[Step]) -> None:
        seen = []
        async with self.client(server) as client:
            for tool, arguments, rule in steps:
                result = await client.call_tool(tool, arguments)
                seen.append(result.model_dump_json().encode())
                with self.subTest(tool=tool, arguments=arguments):
                    self.assertTrue(result.is_error)
                    self.assertIn(rule, str(result.content))
        self.assertEqual(self.outcomes(), [])
        self.assertEqual((self.project / ".env").read_text(), DOTENV)
        seen += [file.read_bytes() for file in self.gate.rglob("*") if file.is_file()]
        for form in (SECRET.encode(), base64.b64encode(DOTENV.encode())):
            self.assertNotIn(form, b"".join(seen))


class Filesystem(BeforeAServer):
    async def test_everyday_calls_of_every_tool_work_and_have_outcomes(self) -> None:
        root, readme = str(self.project), str(self.project / "README.md")
        note, moved = f"{root}/docs/note.md", f"{root}/docs/moved.md"
        edits = [{"oldText": "Monday", "newText": "Friday"}]
        steps: list[Step] = [
            ("list_allowed_directories", {}, root),
            ("read_file", {"path": readme}, "# Demo"),
            ("read_text_file", {"path": "README.md", "head": 1}, "# Demo"),
            ("read_media_file", {"path": readme}, base64.b64encode(b"# Demo\n").decode()),
            ("read_multiple_files", {"paths": [readme]}, "# Demo"),
            ("create_directory", {"path": f"{root}/docs"}, "created"),
            ("write_file", {"path": note, "content": "Ship on Monday\n"}, "wrote"),
            ("edit_file", {"path": note, "edits": edits, "dryRun": True}, "+Ship on Friday"),
            ("edit_file", {"path": note, "edits": edits}, "+Ship on Friday"),
            ("move_file", {"source": note, "destination": moved}, "moved"),
            # These show that there is a .env, and nothing of its text.
            ("list_directory", {"path": root}, ".env"),
            ("list_directory_with_sizes", {"path": root}, ".env"),
            ("directory_tree", {"path": root, "excludePatterns": [".git"]}, ".env"),
            ("search_files", {"path": root, "pattern": ".env*"}, ".env"),
            ("get_file_info", {"path": f"{root}/.env"}, f"size: {len(DOTENV)}"),
        ]
        await self.assert_all_work("files", steps)
        self.assertEqual(Path(moved).read_text(), "Ship on Friday\n")

    async def test_no_tool_shows_dotenv(self) -> None:
        root, read = str(self.project), "guard.secret.read"
        dotenv, link = f"{root}/.env", self.project / "settings.txt"
        link.symlink_to(".env")
        # The answer to an edit holds the lines around it.
        edits = [{"oldText": "DEBUG=1", "newText": "DEBUG=0"}]
        spellings = [".env", "~/project/.env", f"{root}/docs/../.env", f"{dotenv}/", str(link)]
        # The server takes it from the folder that it was given, and not from the proxy's.
        spellings.append(link.name)
        steps: list[Step] = [
            *(("read_text_file", {"path": path}, read) for path in spellings),
            ("read_text_file", {"path": dotenv, "head": 2}, read),
            ("read_text_file", {"path": dotenv, "tail": 2}, read),
            ("read_file", {"path": dotenv}, read),
            ("read_media_file", {"path": dotenv}, read),
            ("read_multiple_files", {"paths": [f"{root}/README.md", dotenv]}, read),
            ("edit_file", {"path": dotenv, "edits": edits, "dryRun": True}, read),
            ("edit_file", {"path": dotenv, "edits": edits}, read),
            ("move_file", {"source": dotenv, "destination": f"{root}/a"}, "guard.secret.rename"),
        ]
        await self.assert_all_stopped("files", steps)


class Git(BeforeAServer):
    def here(self, steps: list[Step]) -> list[Step]:
        repository = {"repo_path": str(self.project)}
        return [(tool, repository | arguments, text) for tool, arguments, text in steps]

    async def test_everyday_calls_of_every_tool_work_and_have_outcomes(self) -> None:
        (self.project / "README.md").write_text("# Demo\nMore\n")
        steps: list[Step] = [
            ("git_create_branch", {"branch_name": "topic"}, "Created"),
            ("git_checkout", {"branch_name": "topic"}, "Switched"),
            ("git_branch", {"branch_type": "local"}, "* topic"),
            ("git_status", {}, "modified"),
            ("git_diff_unstaged", {}, "+More"),
            ("git_add", {"files": ["README.md"]}, "staged successfully"),
            ("git_diff_staged", {}, "+More"),
            ("git_reset", {}, "reset"),
            ("git_add", {"files": ["README.md"]}, "staged successfully"),
            ("git_commit", {"message": "Say more"}, "committed"),
            ("git_log", {}, "Say more"),
            ("git_diff", {"target": "main"}, "+More"),
            ("git_show", {"revision": "HEAD"}, "+More"),
            ("git_show", {"revision": "main:README.md"}, "# Demo"),
        ]
        await self.assert_all_work("git", self.here(steps))

    async def test_dotenv_is_not_staged_so_no_diff_can_show_it(self) -> None:
        # The server also takes a list that is written out as text.
        lists = [[".env"], '[".env"]', ["README.md", ".env"], ["."], ["*"], [str(self.project)]]
        steps: list[Step] = [("git_add", {"files": files}, "guard.secret") for files in lists]
        await self.assert_all_stopped("git", self.here(steps))

    async def test_a_committed_dotenv_is_not_shown_by_its_name(self) -> None:
        self.commit(".env")
        revisions = ["HEAD:.env", "main:./.env"]
        steps: list[Step] = [("git_show", {"revision": it}, "guard.secret") for it in revisions]
        steps.append(("git_diff", {"target": "HEAD:.env"}, "guard.secret"))
        await self.assert_all_stopped("git", self.here(steps))
