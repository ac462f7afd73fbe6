"""Writes hook.ld, which lists the code that ordinary hook calls run. It needs valgrind.

    .ci/package
    python3 gate/cli/layout/write.py target/*/lto/tallygate
    .ci/package

That file is the archive's program before it is stripped. A list that is out of date
costs only speed and memory. The calls below are judged and never run.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

Call = tuple[str, dict[str, str]]


def bash(command: str) -> Call:
    return "Bash", {"command": command}


CODE = "    total = sum(item.cost for item in cart)  # so far\n" * 1000
# The code of an earlier call lies further in front.
CALLS: list[Call] = [
    bash("git status"),
    bash("git log --oneline | grep -i fix | cut -d' ' -f2- | sort | uniq -c | head"),
    ("Read", {"file_path": "src/read.py"}),
    ("Write", {"file_path": "src/new.py", "content": CODE}),
    bash(f"cat > notes.py <<'EOF'\n{CODE}EOF"),
    bash("npm test"),
    bash("make test"),
    ("Write", {"file_path": "src/a.py", "content": "b\n"}),
    bash("echo 'b = 2' > src/b.py"),
    bash("rm src/c.py src/d.py"),
    ("Edit", {"file_path": "src/read.py", "old_string": "a", "new_string": "b"}),
    ("Grep", {"pattern": "main", "path": "src"}),
    bash('cd src && go test ./... 2>&1 | grep -v "ok" | tail -20'),
    bash("ls -la src; sed -n 1,20p src/read.py; grep -rn main src"),
    bash("rm -rf src"),
]
SCRIPTS = {"pretest": "npm run lint", "lint": "eslint .", "test": "tsc && vitest run"}
FILES = {
    ".tallygate/policy.toml": 'mode = "enforce"\n',
    "project/package.json": json.dumps({"name": "shop", "scripts": SCRIPTS}),
    "project/Makefile": "PYTHON ?= python3\nALL := src tests\n.PHONY: test lint\n"
    "test: lint\n\t$(PYTHON) -m pytest -q\nlint:\n\t@ruff check $(ALL)\n",
    **{f"project/src/{name}.py": "a\n" for name in ("read", "a", "b", "c", "d")},
}
# The hash at the end of a name differs with the compiler, the version and the profile.
HASHED = r"(_ZN\S+17h)[0-9a-f]{16}E"
# The processor decides among the variants of these, and valgrind's is not the user's.
VARIANT = r"-(sse|avx|evex).*"
# Code that valgrind does not name, does not run, or finds outside libc.
ALWAYS = ["*crt1.o", "*crtbegin*.o", "*blake3_*_unix.o", "*:s_trunc*.o"]
ALWAYS += ["*libc.a:strcmp-*", "*libc.a:dl-object.o"]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def make_project(home: Path, env: dict[str, str]) -> None:
    # Git distrusts the size and time of a file that is as new as the index.
    earlier = time.time() - 60
    for name, text in FILES.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
        os.utime(home / name, (earlier, earlier))
    git = ["git", "-c", "user.name=dev", "-c", "user.email=dev@example.com"]
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Save"]):
        subprocess.run(git + words, cwd=home / "project", env=env, check=True)


def functions_run(program: Path, home: Path) -> list[str]:
    env = {"HOME": str(home), "PATH": os.environ["PATH"], "USER": "dev"}
    env["TALLYGATE_ETC"] = str(home / "etc")
    make_project(home, env)
    tracer = ["valgrind", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
    tracer += ["--show-below-main=yes", "--separate-recs=1"]
    tracer += [f"--callgrind-out-file={home}/profile.%p"]
    found: list[str] = []
    for name in ("PreToolUse", "PostToolUse"):
        for tool, given in CALLS:
            event = {"hook_event_name": name, "session_id": "one", "tool_use_id": "1"}
            event |= {"cwd": str(home / "project"), "permission_mode": "default"}
            text = json.dumps(event | {"tool_name": tool, "tool_input": given}).encode()
            # The first run fills the caches, as the calls before any usual one have done.
            for prefix in ([], tracer):
                hook = [*prefix, str(program), "hook"]
                subprocess.run(
                    hook, input=text, env=env, capture_output=True, check=True
                )
            for profile in home.glob("profile.*"):
                found += sorted(re.findall(r"\nfn=(\S+)\n", profile.read_text()))
                profile.unlink()
    return list(dict.fromkeys(found))


def members_of_libc() -> dict[str, str]:
    """For each function of the static C library, a pattern for the file that holds it."""
    library = output_of("cc", "-print-file-name=libc.a").strip()
    listed = re.findall(r":(\S+\.o):\w+ [TtWi] (\S+)", output_of("nm", "-A", library))
    return {name: "*libc.a:" + re.sub(VARIANT, "-*", file) for file, name in listed}


def script(functions: list[str], symbols: str) -> str:
    in_libc = members_of_libc()
    files = ALWAYS + [in_libc[name] for name in functions if name in in_libc]
    own = [name for name in functions if name not in in_libc and name[0] != "0"]
    lines = [f"{file}(.text .text.*)" for file in dict.fromkeys(files)]
    # A wildcard in front of each name would make the linker take seconds.
    lines += ["*(.iplt .text.unlikely.*)", *(f"*(.text.{name})" for name in own)]
    # Another build finds its functions without their hashes. All copies of a generic
    # function then come along, so those with many go last.
    copies = Counter(re.findall(HASHED, symbols))
    unhashed = list(dict.fromkeys(re.findall(HASHED, " ".join(own))))
    unhashed.sort(key=lambda name: min(copies[name].bit_length(), 6))
    lines += [f"*(.text.{name}*)" for name in unhashed]
    sections = "".join(f"{line}\n" for line in lines)
    return f"SECTIONS {{ .text.hook : {{\n{sections}}} }} INSERT BEFORE .text;\n"


def main() -> None:
    program = Path(sys.argv[1]).resolve()
    symbols = output_of("nm", program)
    if not symbols:
        sys.exit(f"{program} names no functions. Is it stripped?")
    with tempfile.TemporaryDirectory() as home:
        functions = functions_run(program, Path(home).resolve())
    Path(__file__).with_name("hook.ld").write_text(
        f"/* Generated by write.py. */\n{script(functions, symbols)}"
    )


if __name__ == "__main__":
    main()
