"""What the tests share: the real service in a scratch home, and the manual's examples."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
import types
import unittest
from collections.abc import Callable
from contextlib import redirect_stdout
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from tallygate import Client

PACKAGE = Path(__file__).parents[1]
FIXTURES = PACKAGE.parent
DOCS = FIXTURES.parents[2] / "docs"
CALLER_KEY, APPROVER_KEY = "right", "person"
MANUALS_URL = "http://127.0.0.1:8787"


class Service:
    """The program that TALLYGATE_SERVE names, which ends with the test.

    It starts with `policy.toml` of the fixtures: a payment (`payment.send`, `mcp__bank__*` and the
    tools in `payment_tools`) over 200 is ESCALATE, and one that takes a session past 500 is BLOCK.
    """

    def __init__(self, test: unittest.TestCase, *payment_tools: str) -> None:
        self.home = Path(test.enterContext(TemporaryDirectory()))
        self._routes = "".join(
            f'\n[[route]]\ntool = "{tool}"\nfamily = "payment"\n' for tool in payment_tools
        )
        self.use_policy("policy.toml")
        self.url = "http://127.0.0.1:0"
        self.start()
        test.addCleanup(self.stop)

    def start(self) -> None:
        """Starts it. After `stop`, it comes back at the same address."""
        address = self.url.removeprefix("http://")
        self._process = subprocess.Popen(
            [os.environ["TALLYGATE_SERVE"], "--listen", address, "--home", self.home],
            env={
                "HOME": str(self.home),
                "TALLYGATE_API_KEY": CALLER_KEY,
                "TALLYGATE_APPROVER_KEY": APPROVER_KEY,
            },
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        assert self._process.stderr
        self.url = re.findall(r"http://\S+", self._process.stderr.readline())[0]

    def stop(self) -> None:
        if self._process.returncode is None:
            self._process.terminate()
            self._process.communicate()

    def use_policy(self, fixture: str) -> None:
        """Changes to one of the fixtures' policies, which counts from the next check."""
        policy = Path(shutil.copy(FIXTURES / fixture, self.home / "policy.toml"))
        policy.write_text(policy.read_text() + self._routes)

    def observe(self) -> None:
        """Puts the policy into observe mode."""
        policy = self.home / "policy.toml"
        policy.write_text(policy.read_text().replace('mode = "enforce"', 'mode = "observe"'))

    def client(self, session: str | None = None, **options: Any) -> Client:
        return Client(self.url, session, **{"key": CALLER_KEY, "cwd": self.home, **options})

    def answer(self, approval: str, approved: bool = True) -> None:
        """Answers as a person does, apart from the program under test."""
        self.client().answer(approval, approved, key=APPROVER_KEY)

    def receipts(self) -> list[dict[str, Any]]:
        """All receipts, oldest first."""
        return self._lines("*.receipts.jsonl")

    def bodies(self) -> list[dict[str, Any]]:
        """The bodies of all receipts, oldest first."""
        return self._lines("*.bodies.jsonl")

    def _lines(self, pattern: str) -> list[dict[str, Any]]:
        files = sorted((self.home / "receipts").glob(pattern))
        # What follows the last line's end is still being written.
        return [json.loads(line) for file in files for line in file.read_text().split("\n")[:-1]]

    def checks(self) -> list[dict[str, Any]]:
        """Each call that was checked, with its `tool`, `input`, `session`, `id` and `platform`."""
        return [body["call"] for body in self.bodies() if "decision" in body]

    def outcomes(self) -> list[str]:
        """Each outcome, as `succeeded`, `declined` (it did nothing) or `interrupted`."""
        return [
            "succeeded"
            if body["succeeded"]
            else "interrupted"
            if body.get("interrupted")
            else "declined"
            for body in self.bodies()
            if "succeeded" in body
        ]


def serve(test: unittest.TestCase, answer: Callable[[BaseHTTPRequestHandler, Any], None]) -> str:
    """Starts a server on loopback, whose `answer` gets each POST and its JSON. Returns its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            answer(self, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

        def log_message(self, *_: Any, **__: Any) -> None:
            pass

    server = test.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    test.addCleanup(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"


def reply(
    handler: BaseHTTPRequestHandler, status: int, text: str, kind: str = "text/plain"
) -> None:
    handler.send_response(status)
    handler.send_header("Content-Type", kind)
    handler.end_headers()
    handler.wfile.write(text.encode())


def wait_until(condition: Callable[[], object]) -> None:
    """For what a background thread does."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def examples(page: str, language: str = "python") -> list[str]:
    """The code blocks of a page under docs/, such as `frameworks/langchain.md`."""
    text = (DOCS / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_examples(service: Service, *blocks: str, **environment: str) -> str:
    """Runs blocks as one program against `service`, and returns what it printed.

    TALLYGATE_API_KEY and APPROVER_KEY are set, beside `environment`.
    """
    # Frameworks look a tool's module up to read its annotations.
    program = sys.modules["example"] = types.ModuleType("example")
    keys = {"TALLYGATE_API_KEY": CALLER_KEY, "APPROVER_KEY": APPROVER_KEY}
    with (
        patch.dict(os.environ, {**keys, **environment}),
        redirect_stdout(io.StringIO()) as printed,
    ):
        for block in blocks:
            exec(block.replace(MANUALS_URL, service.url), vars(program))
    return printed.getvalue()


def run_apart(function: Any, *arguments: str) -> str:
    """Calls a test module's own function in a new process, and returns what it printed."""
    call = f"import sys, {function.__module__} as m; m.{function.__name__}(*sys.argv[1:])"
    path = os.pathsep.join(map(str, (PACKAGE, PACKAGE / "tests")))
    done = subprocess.run(
        [sys.executable, "-c", call, *arguments],
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
