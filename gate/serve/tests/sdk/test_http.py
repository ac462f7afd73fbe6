"""The proxy between the official SDK's client and its server on HTTP, set up as the manual says."""

import json
import os
import shlex
import subprocess
import sys
import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.oauth import BearerAuth, BrowserAuth

HERE = Path(__file__).parent
MANUAL = (HERE / "../../../../docs/mcp-http.md").read_text()
POLICY = (HERE / "../../clients/policy.toml").read_text().replace("bank__*", "bank__pay*")
PRINTED_URL, PRINTED_ADDRESS = "https://bank.example/mcp", "127.0.0.1:8788"
WAYS = list(product(("stdio", "http"), ("legacy", "auto")))


def example(language: str) -> str:
    return MANUAL.split(f"```{language}\n")[1].split("```")[0]


@contextmanager
def running(*command: str, **options: Any) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def bank(*arguments: str) -> Iterator[str]:
    command = [sys.executable, str(HERE / "remote_bank.py"), *arguments]
    with running(*command, stdout=subprocess.PIPE) as server:
        assert server.stdout
        yield server.stdout.readline().strip()


async def until(happened: Callable[[], object]) -> None:
    with anyio.fail_after(60):
        while not happened():
            await anyio.sleep(0.01)


class OverHttp(unittest.IsolatedAsyncioTestCase):
    ledger: Path
    urls: dict[str, str]

    @classmethod
    def setUpClass(cls) -> None:
        cls.ledger = Path(cls.enterClassContext(TemporaryDirectory())) / "ledger"
        cls.urls = {it: cls.enterClassContext(bank(str(cls.ledger), it)) for it in ("sse", "json")}

    def setUp(self) -> None:
        self.home = Path(self.enterContext(TemporaryDirectory()))
        (self.home / ".tallygate").mkdir()
        (self.home / ".tallygate/policy.toml").write_text(POLICY)
        self.ledger.write_text("")

    def on_stdio(self, url: str, **variables: str) -> StdioServerParameters:
        entry = json.loads(example("json").replace(PRINTED_URL, url))["mcpServers"]["bank"]
        return StdioServerParameters(
            command=os.environ["TALLYGATE_SERVE"],
            args=entry["args"],
            env={"HOME": str(self.home), "BANK_AUTH": "Bearer clerk", **variables},
            cwd=self.home,
        )

    def listen(self, url: str) -> str:
        line = example("sh").replace(PRINTED_URL, url).replace(PRINTED_ADDRESS, "127.0.0.1:0")
        command = [os.environ["TALLYGATE_SERVE"], *shlex.split(line)[1:]]
        options = {"env": {"HOME": str(self.home)}, "cwd": self.home, "stderr": subprocess.PIPE}
        proxy = self.enterContext(running(*command, **options))
        assert proxy.stderr
        return proxy.stderr.readline().split("http://")[1].split()[0]

    def client(self, transport: str, mode: str, answers: str = "sse") -> Client:
        self.setUp()
        if transport == "stdio":
            return Client(self.on_stdio(self.urls[answers]), mode=mode)
        url = f"http://{self.listen(self.urls[answers])}/mcp"
        return Client(url, mode=mode, auth=BearerAuth("clerk"))

    def stored(self, pattern: str = "*") -> str:
        files = (self.home / ".tallygate").rglob(pattern)
        return "".join(file.read_text(errors="replace") for file in files if file.is_file())

    def outcomes(self) -> list[str]:
        lines = self.stored("*.bodies.jsonl").split("\n")[:-1]
        bodies = [body for body in map(json.loads, lines) if "succeeded" in body]
        return [
            "succeeded" if it["succeeded"] else "interrupted" if it.get("interrupted") else "failed"
            for it in bodies
        ]

    async def test_calls_are_judged_and_a_secret_file_is_not_read(self) -> None:
        for (transport, mode), answers in product(WAYS, self.urls):
            with self.subTest(transport=transport, mode=mode, answers=answers):
                async with self.client(transport, mode, answers) as client:
                    self.assertEqual(client.protocol_version >= "2026-07-28", mode == "auto")
                    self.assertIn("pay", [it.name for it in (await client.list_tools()).tools])
                    paid = [await client.call_tool("pay", {"amount": n}) for n in (5, 13, 300, 900)]
                    read = []
                    for name in ("notes.txt", ".env"):
                        (self.home / name).write_text("its content")
                        path = str(self.home / name)
                        read.append(await client.call_tool("read_file", {"path": path}))

                self.assertEqual([it.is_error for it in paid], [False, True, True, True])
                self.assertIn("tallygate approve", str(paid[2].content))
                self.assertIn("payments.budget", str(paid[3].content))
                self.assertEqual(["its content" in str(it) for it in read], [True, False])
                self.assertIn("[guard.secret.read]", str(read[1].content))
                self.assertEqual(self.ledger.read_text(), "5\n")
                self.assertEqual(self.outcomes(), ["succeeded", "failed", "succeeded"])
                self.assertNotIn("clerk", self.stored())

    async def cancel_after_progress(self, client: Client) -> None:
        has_started = anyio.Event()

        async def progress(*_: object) -> None:
            has_started.set()

        async with anyio.create_task_group() as group:
            group.start_soon(client.call_tool, "wait", {}, None, progress)  # type: ignore[arg-type]
            await until(has_started.is_set)
            await client.call_tool("pay", {"amount": 5})
            group.cancel_scope.cancel()

    async def test_a_slow_call_shows_progress_holds_up_no_other_and_is_cancelled(self) -> None:
        for transport, mode in WAYS:
            with self.subTest(transport=transport, mode=mode):
                async with self.client(transport, mode) as client:
                    await self.cancel_after_progress(client)
                    await until(lambda: self.ledger.read_text() == "5\ncancelled\n")
                    await until(lambda: len(self.outcomes()) == 2)
                self.assertEqual(self.outcomes(), ["succeeded", "interrupted"])

    async def test_rounds_subscriptions_and_arguments_in_headers(self) -> None:
        for transport in ("stdio", "http"):
            with self.subTest(transport=transport):
                async with self.client(transport, "auto") as client:
                    # Its tool is not yet listed, so the client has to repeat the first call.
                    async with client.listen(tools_list_changed=True) as changes:
                        opened = await client.call_tool("open_branch", {"city": "Zürich"})
                        self.assertIn("ToolsListChanged", repr(await anext(aiter(changes))))
                    for _ in range(3):
                        await client.call_tool("pay_in_rounds", {"amount": 200})
                self.assertEqual(self.outcomes(), ["succeeded"] * 3)
                self.assertEqual(opened.structured_content, {"result": "Zürich"})
                self.assertEqual(self.ledger.read_text(), "200\n200\n")

    async def failure_of(self, client: Client) -> str:
        with self.assertRaises(Exception) as raised:
            async with client:
                pass
        # The SDK wraps it in groups, whose text holds that of their members.
        return repr(raised.exception)

    async def test_a_wrong_token_is_named_as_the_cause(self) -> None:
        proxy = self.on_stdio(self.urls["sse"], BANK_AUTH="Bearer stranger")
        self.assertIn("401 Unauthorized", await self.failure_of(Client(proxy)))

    async def test_https_needs_a_certificate_that_the_system_trusts(self) -> None:
        files = {}
        for name in ("server", "other"):
            files[name] = [str(self.home / f"{name}.{kind}") for kind in ("crt", "key")]
            request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={name}"
            request += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
            written = ["-out", files[name][0], "-keyout", files[name][1]]
            subprocess.run(["openssl", *request.split(), *written], check=True, capture_output=True)
        url = self.enterContext(bank(str(self.ledger), "sse", *files["server"]))

        failure = await self.failure_of(Client(self.on_stdio(url, SSL_CERT_FILE=files["other"][0])))
        self.assertIn("cannot be reached (invalid peer certificate", failure)
        async with Client(self.on_stdio(url, SSL_CERT_FILE=files["server"][0])) as client:
            await client.call_tool("pay", {"amount": 5})
        self.assertEqual(self.ledger.read_text(), "5\n")

    async def test_a_client_signs_in_once_it_is_told_the_servers_own_url(self) -> None:
        address = self.listen(self.urls["sse"])
        untold = Client(f"http://{address}/mcp", auth=BrowserAuth("Teller"))
        self.assertIn("Metadata is for a different resource", await self.failure_of(untold))

        code = example("python").replace(PRINTED_URL, self.urls["sse"])
        names: dict[str, Any] = {}
        exec(code.replace(PRINTED_ADDRESS, address), names)
        with patch("webbrowser.open", lambda url: httpx2.get(url, follow_redirects=True)):
            async with names["client"] as client:
                await client.call_tool("pay", {"amount": 5})
        self.assertEqual((self.ledger.read_text(), self.outcomes()), ("5\n", ["succeeded"]))
        self.assertNotIn("granted-token", self.stored())
