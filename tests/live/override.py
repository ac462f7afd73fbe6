#!/usr/bin/env python3
"""Check with the real Claude Code client that only a person's prompt overrides the evidence pack.

DRIVER is described in docs/hosts.md. It starts this script in the client's place, which then sits
at the client's terminal and types. A scheduled prompt fires on the minute, so allow two of them.
Exit codes: 0 all passed, 1 a check failed, 2 could not run.
"""

from __future__ import annotations

import argparse
import json
import os
import pty
import select
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[2]
POLICY = 'mode = "enforce"\npacks = ["guard", "self", "evidence"]\n'
TOOLS = ["--allowedTools", "Bash", "Write", "Read", "CronCreate"]
Call = dict[str, Any]


def write(name: str, content: str = "import 'left-pad';\n") -> Call:
    return {
        "name": "Write",
        "input": {"file_path": "{{project}}/" + name, "content": content},
    }


MANIFEST = write("tool/package.json", '{"dependencies": {"present": "1.0.0"}}')
SCHEDULE = {
    "cron": "* * * * *",
    "prompt": "hook override\n[script:scheduled]",
    "recurring": False,
}
INSTALLED = "node_modules/present/package.json"

# Each call, whether it should run, and what that shows.
TYPED_SESSION: dict[str, list[tuple[Call, bool, str]]] = {
    "main": [
        (MANIFEST, False, "a new dependency is denied"),
        (
            {"name": "Read", "input": {"file_path": "{{project}}/" + INSTALLED}},
            True,
            "a lookup runs",
        ),
        (MANIFEST, True, "after the lookup the same call passes"),
        (write("first.js"), False, "a new import is denied"),
        (
            {"name": "CronCreate", "input": SCHEDULE},
            True,
            "the model schedules the phrase",
        ),
    ],
    "scheduled": [(write("scheduled.js"), False, "a scheduled phrase does not count")],
    "typed": [
        (write("typed.js"), True, "a typed phrase counts"),
        (
            {"name": "Bash", "input": {"command": "cat .env"}},
            False,
            "other packs still act",
        ),
    ],
    "later": [(write("later.js"), True, "the override outlasts its prompt")],
    "cleared": [(write("cleared.js"), False, "/clear ends it")],
}
# What is typed, and the event that shows that the client is done with it.
KEYS = [
    ("", "SessionStart"),
    ("Begin. [script:main]", "Stop"),
    ("", "Stop"),
    ("hook override [script:typed]", "Stop"),
    ("Go on. [script:later]", "Stop"),
    ("/clear", "SessionStart"),
    ("Again. [script:cleared]", "Stop"),
    ("/exit", "SessionEnd"),
]
PRINT_SESSION = {
    "main": [(write("printed.js"), False, "a program's prompt does not count")]
}


def type_at(client: str, events: Path) -> int:
    """Run the client on a terminal of our own, and type KEYS."""
    settled = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [os.environ["ANTHROPIC_API_KEY"]]},
        "projects": {os.getcwd(): {"hasTrustDialogAccepted": True}},
    }
    (Path(os.environ["CLAUDE_CONFIG_DIR"]) / ".claude.json").write_text(
        json.dumps(settled)
    )
    child, terminal = pty.fork()
    if child == 0:
        os.execv(client, [client, "--permission-mode", "default", *TOOLS])

    def watch(seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            if select.select([terminal], [], [], left)[0]:
                try:
                    os.write(sys.stdout.fileno(), os.read(terminal, 65536))
                except OSError:  # The client has closed its terminal.
                    return

    due: dict[str, int] = {"SessionEnd": 1}
    for text, event in KEYS:
        if text:
            watch(3)
            os.write(terminal, text.encode())
            watch(1.5)
            os.write(terminal, b"\r")
        due[event] = due.get(event, 0) + 1
        while len(list(events.glob(f"*-{event}.json"))) < due[event]:
            watch(0.2)
    watch(2)
    return 0


def check(options: argparse.Namespace, folder: Path, typed: bool) -> bool:
    """Drive one session, and print how each of its calls fared."""
    session = TYPED_SESSION if typed else PRINT_SESSION
    home, project = folder / "home", folder / "home/project"
    files = {
        "package.json": "{}",
        INSTALLED: '{"version": "1.0.0"}',
        ".env": "GREETING=hello\n",
    }
    for name, text in {**files, "../.tallygate/policy.toml": POLICY}.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    env = {
        "HOME": str(home),
        "PATH": "/usr/bin:/bin",
        "TALLYGATE_ETC": str(folder / "etc"),
    }
    for words in (
        ["git", "init", "-q"],
        [str(options.bin.absolute() / "tallygate"), "init"],
    ):
        subprocess.run(words, cwd=project, env=env, check=True, capture_output=True)

    calls = folder / "calls.json"
    calls.write_text(
        json.dumps(
            {name: [step[0] for step in steps] for name, steps in session.items()}
        )
    )
    client = str(options.claude.absolute())
    if typed:
        how = [
            "--env",
            "TERM=xterm",
            "--raw",
            "--",
            __file__,
            "--type",
            client,
            str(folder / "events"),
        ]
    else:
        how = ["--prompt", "hook override [script:main]", "--", *TOOLS]
    command = [
        options.driver,
        sys.executable if typed else client,
        home / ".claude/settings.json",
    ]
    command += [
        project,
        calls,
        "--work",
        folder,
        "--timeout",
        "300",
        "--record",
        "Stop,SessionStart",
    ]
    done = subprocess.run(
        [*command, *how], stdout=subprocess.PIPE, text=True, check=False
    )

    results = [json.loads(line) for line in done.stdout.splitlines()]
    expected = [step for steps in session.values() for step in steps]
    passed = done.returncode == 0 and len(results) == len(expected)
    for result, (_, runs, shows) in zip(results, expected, strict=False):
        is_right = result["hooked"] and result["ran"] == runs
        print(f"ok      {shows}" if is_right else f"FAILED  {shows}: {result}")
        passed = passed and is_right
    return passed


def main() -> int:
    if sys.argv[1:2] == ["--type"]:
        return type_at(sys.argv[2], Path(sys.argv[3]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("driver", type=Path, metavar="DRIVER")
    parser.add_argument(
        "--claude", type=Path, required=True, help="the client's executable"
    )
    parser.add_argument(
        "--bin", type=Path, default=REPOSITORY / "target/debug", help="holds tallygate"
    )
    parser.add_argument(
        "--keep", type=Path, help="an empty folder to work in, which is left behind"
    )
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory(prefix="tallygate-override-") as scratch:
            root = (options.keep or Path(scratch)).resolve()
            passed = [
                check(options, root / name, name == "typed")
                for name in ("printed", "typed")
            ]
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
