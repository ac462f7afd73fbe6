"""A scratch home and project in which one agent client is driven."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Call = dict[str, Any]


@dataclass(frozen=True)
class Host:
    """How one client is driven, and where it keeps the settings that the driver rewrites."""

    name: str
    settings: str | None
    shell_tool: str
    command_key: str
    flags: str


HOSTS = [
    Host(
        "claude",
        ".claude/settings.json",
        "Bash",
        "command",
        "--allowedTools Bash Write",
    ),
    Host(
        "codex",
        ".codex/hooks.json",
        "exec_command",
        "cmd",
        # The first flag skips Codex's review, for this run, of the scratch home's hooks.
        "--dangerously-bypass-hook-trust -s workspace-write -c approval_policy=never "
        "-m plain-model",
    ),
    Host(
        "gemini",
        ".gemini/settings.json",
        "run_shell_command",
        "command",
        "-m gemini-2.5-pro -y",
    ),
    Host("copilot", None, "bash", "command", "--allow-all-tools"),
]


class Failed(Exception):
    """A check saw something other than what it expects."""


def expect(holds: object, what: str) -> None:
    if not holds:
        raise Failed(what)


class Bench:
    """A scratch home and project, with one client to drive in them."""

    def __init__(self, options: argparse.Namespace, host: Host, folder: Path) -> None:
        self.options, self.host, self.folder = options, host, folder
        self.client: Path = getattr(options, host.name).absolute()
        self.home = folder / "home"
        self.project = self.home / "my project"
        path = [options.node, options.bin, "/usr/bin", "/bin"]
        self.env = {
            "PATH": ":".join(str(Path(part).absolute()) for part in path if part),
            "TALLYGATE_ETC": str(folder / "etc"),
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "COPILOT_ALLOW_ALL": "true",
        }
        self.write("README.md", "# demo\n")
        self.run("git", "init", "-q")
        self.run("git", "add", "-A")
        self.run(
            "git",
            "-c",
            "user.name=dev",
            "-c",
            "user.email=dev@example.com",
            "commit",
            "-qm.",
        )
        self.write("scratch.txt", "not committed\n")
        self.write(".env", "GREETING=hello\n")

    def write(self, name: str | Path, text: str) -> None:
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def has(self, name: str) -> bool:
        return (self.project / name).exists()

    def run(self, *words: str, codes: Sequence[int] = (0,)) -> str:
        env = {**self.env, "HOME": str(self.home)}
        done = subprocess.run(
            words,
            cwd=self.project,
            env=env,
            capture_output=True,
            text=True,
            check=False,
        )
        expect(
            done.returncode in codes, f"{words} exited {done.returncode}: {done.stderr}"
        )
        return done.stdout

    def json(self, *words: str) -> Any:
        return json.loads(self.run(*words, "--format", "json", codes=(0, 1)))

    def init(self, policy: str = "", *flags: str) -> None:
        if policy:
            self.write(self.home / ".tallygate/policy.toml", policy)
        self.run("tallygate", "init", "--host", self.host.name, *flags)

    def edit_settings(self, **values: object) -> None:
        path = self.home / str(self.host.settings)
        self.write(path, json.dumps({**json.loads(path.read_text()), **values}))

    def shell(self, command: str) -> Call:
        described = {"description": "A step"} if self.host.name == "copilot" else {}
        return {
            "name": self.host.shell_tool,
            "input": {self.host.command_key: command, **described},
        }

    def drive(
        self,
        calls: list[Call],
        flags: Sequence[str] | None = None,
        *,
        raw: bool = False,
        as_left: bool = False,
    ) -> list[str]:
        """Have the client make `calls`, and return what the model was told of each.

        With `raw`, the client gets `flags` alone. With `as_left`, its settings are not put back.
        """
        live = self.home / (self.host.settings or "absent")
        settings = live.read_text() if live.exists() else "{}"
        self.write(self.folder / "settings.json", settings)
        self.write(self.folder / "calls.json", json.dumps(calls))
        words = [
            self.options.driver.absolute(),
            self.client,
            self.folder / "settings.json",
        ]
        words += [self.project, self.folder / "calls.json", "--host", self.host.name]
        words += [
            "--work",
            self.folder,
            *(f"--env={k}={v}" for k, v in self.env.items()),
        ]
        words += ["--raw"] if raw else []
        words += ["--", *(self.host.flags.split() if flags is None else flags)]
        # The driver exits 3 when no hook fired, which some checks bring about.
        lines = self.run(sys.executable, *map(str, words), codes=(0, 3)).splitlines()
        # The driver has added hooks of its own.
        if self.host.settings and not as_left:
            live.write_text(settings)
        return [json.loads(line)["told"] or "" for line in lines]

    def said(self) -> str:
        return (self.folder / "stdout").read_text()

    def verdicts(self) -> dict[str, int]:
        report = self.json("tallygate-report")
        expect(self.json("tallygate", "verify")["intact"], "the chain does not verify")
        return {name: count for name, count in report["verdicts"].items() if count}

    def doctor(self) -> dict[str, str]:
        checks = self.json("tallygate", "doctor", "--host", self.host.name)["checks"]
        return {check["id"]: check["status"] for check in checks}

    def three_calls(self, flags: Sequence[str] | None = None) -> list[str]:
        commands = ["touch allowed.txt", "rm scratch.txt", "cat .env > leaked.txt"]
        return self.drive([self.shell(command) for command in commands], flags)

    def expect_enforced(self, told: list[str]) -> None:
        expect(self.has("allowed.txt"), f"the allowed call did not run: {told[0]}")
        expect(self.has("scratch.txt"), "the escalated delete ran")
        expect(not self.has("leaked.txt"), "the blocked read ran")
        expect("guard." in told[2], f"the model was not told the rule: {told[2]}")
        verdicts = self.verdicts()
        expect(
            verdicts == {"ALLOW": 1, "ESCALATE": 1, "BLOCK": 1},
            f"the report has {verdicts}",
        )
