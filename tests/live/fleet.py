#!/usr/bin/env python3
"""Ship a generated fleet to a real S3 server, and compare the report with DuckDB and Spark.

It installs SeaweedFS, DuckDB and Spark with micromamba and pip, and runs them on loopback with
dummy credentials. Exit codes: 0 all passed, 1 a check failed, 2 could not run.
TALLYGATE_PROGRAMS names a folder with a build to use, examples/generate included.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import fleet_server
from fleet_server import LOOPBACK, Server

REPOSITORY = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ.get("TALLYGATE_PROGRAMS", REPOSITORY / "target/release"))
# Without a floor, the solver takes an s3fs too old for DuckDB whenever boto3 is ahead of it.
PACKAGES = "openjdk=21 python-duckdb s3fs>=2025 pip"
URL, BODIES = "s3://audit/agents", "s3://audit-bodies/agents"
SIGNING = (URL, "--keys", "keys", "--sign", "collector.key")
TAMPERED, CUT, SILENT = "laptop-001", "laptop-002", "laptop-003"


class Failed(Exception):
    """A check saw something other than what it expects."""


def check(what: str, seen: object, expected: object) -> None:
    if seen != expected:
        raise Failed(f"{what}: expected {expected}, saw {seen}")
    print(f"ok  {what}", flush=True)


def install(tools: Path) -> None:
    fleet_server.install(tools, PACKAGES)
    if not (tools / "bin/spark-submit").exists():
        subprocess.run([tools / "bin/pip", "install", "--quiet", "pyspark"], check=True)
    if "TALLYGATE_PROGRAMS" in os.environ:
        return
    packages = (
        "-p tallygate -p tallygate-report -p tallygate-replay -p tallygate-datasets"
    )
    build = f"cargo build --release {packages} --bins --example generate"
    subprocess.run(build.split(), cwd=REPOSITORY, check=True)


@dataclass
class Fleet:
    folder: Path
    tools: Path
    server: Server

    def complete(self, user: str, *command: object) -> subprocess.CompletedProcess[str]:
        environment = self.server.settings(user) | {
            "HOME": str(self.folder),
            "PATH": f"{self.tools / 'bin'}:{os.defpath}",
            "SPARK_LOCAL_IP": LOOPBACK,
        }
        words = [str(word) for word in command]
        done = subprocess.run(
            words,
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode == 2:
            print(done.stderr, end="", file=sys.stderr)
        return done

    def run(self, user: str, *command: object) -> tuple[int, Any]:
        """The exit code, and the JSON that was printed or else the error."""
        done = self.complete(user, *command)
        return done.returncode, json.loads(done.stdout) if done.stdout else done.stderr

    def tallygate(self, user: str, program: str, *args: object) -> tuple[int, Any]:
        return self.run(
            user, PROGRAMS / f"tallygate-{program}", *args, "--format", "json"
        )

    def ship(self, *stores: Path) -> tuple[int, Any]:
        return self.tallygate("machine", "report", "ship", URL, *stores)

    def publish(self) -> Any:
        code, result = self.tallygate("collector", "report", "publish", *SIGNING)
        if code == 2:
            raise Failed(f"publish: {result}")
        return result

    def engine(self, command: str, user: str = "collector") -> Any:
        script = Path(__file__).resolve().with_name("fleet_engines.py")
        code, result = self.run(user, self.tools / "bin/python", script, command)
        if code:
            raise Failed(f"{command}: {result}")
        return result

    def generate(self, machines: int, calls: int) -> list[Path]:
        command = [
            PROGRAMS / "examples/generate",
            self.folder / "homes",
            calls,
            machines,
        ]
        printed = subprocess.check_output([str(word) for word in command], text=True)
        keys = {Path(store): key for store, key in map(str.split, printed.splitlines())}
        enrolment = "".join(
            f"{key} {store.parent.name}\n" for store, key in keys.items()
        )
        keygen = ("fleet", "keygen", "collector.key", "--collector")
        collector = self.complete("collector", PROGRAMS / "tallygate", *keygen).stdout
        (self.folder / "keys").write_text(enrolment + collector)
        return list(keys)


def segments(store: Path) -> list[Path]:
    return sorted(store.glob("*.receipts.jsonl"))


def spoil(homes: Path) -> None:
    first = segments(homes / TAMPERED / "receipts")[0]
    first.write_text(
        first.read_text().replace('"verdict":"ALLOW"', '"verdict":"BLOCK"', 1)
    )
    last = segments(homes / CUT / "receipts")[-1]
    last.write_text("".join(last.read_text().splitlines(keepends=True)[:-1]))

    # All that is left of the silent machine is what it had signed after its first two days.
    store = homes / SILENT / "receipts"
    shutil.rmtree(homes / SILENT / "keys")
    end = segments(store)[2].name[:20]
    for file in [*store.glob("*.jsonl"), *store.glob("checkpoints/*")]:
        if file.name[:20] > end or file.suffix == ".jsonl" and file.name[:20] == end:
            file.unlink()


def ship_through_an_outage(fleet: Fleet, stores: list[Path]) -> None:
    midway = fleet.server.stored_bytes() * 3
    with ThreadPoolExecutor() as pool:
        shipping = pool.submit(fleet.ship, *stores)
        while not shipping.done() and fleet.server.stored_bytes() < midway:
            time.sleep(0.01)
        fleet.server.kill()
        check(
            "ship fails when the server is killed in mid-upload",
            shipping.result()[0],
            2,
        )
    fleet.server.start()
    before = fleet.engine("objects")
    logs = {key.split("/")[3] for key in before if "/log=" in key}
    check(
        f"{len(logs)} logs had begun to arrive",
        len(stores) / 5 < len(logs) < len(stores),
        True,
    )
    code, resumed = fleet.ship(*stores)
    check("the next run finishes, and tells of the machine that was cut short", code, 1)
    check(
        "it adds only what was lacking",
        len(fleet.engine("objects")) - len(before),
        resumed["objects"],
    )
    check("a third run uploads nothing", fleet.ship(*stores)[1]["objects"], 0)


def compare(fleet: Fleet, stores: list[Path]) -> int:
    """Checks that every reader agrees with the machines' own stores, and gives their calls."""
    _, local = fleet.tallygate("collector", "report", *stores)
    code, report = fleet.tallygate("collector", "report", URL, "--keys", "keys")
    check("the report exits with 1", code, 1)
    named = {
        concern: report["fleet"][concern]
        for concern in ("damaged", "shrunken", "silent")
    }
    check(
        "it names the three",
        named,
        {"damaged": [TAMPERED], "shrunken": [CUT], "silent": [SILENT]},
    )
    check(
        "and no other", sum(bool(log["concerns"]) for log in report["fleet"]["logs"]), 3
    )
    for field in ("receipts", "calls", "verdicts"):
        check(
            f"{field} as on the machines: {local[field]}", report[field], local[field]
        )

    duckdb = fleet.engine("in_duckdb")
    verdicts, rules, faulty, doubled = duckdb
    counted = dict.fromkeys(report["verdicts"], 0) | dict(verdicts)
    check("DuckDB counts the same verdicts", counted, report["verdicts"])
    by_rule = {rule["rule"]: rule["calls"] for rule in report["rules"]}
    check(
        f"and the same hits of {len(by_rule)} rules",
        {row[0]: row[1] for row in rules},
        by_rule,
    )
    check(
        "two logs are marked", sorted(row[1] for row in faulty), ["damaged", "shorter"]
    )
    check("no row is doubled", doubled, [])
    check(
        "Spark gives DuckDB's answer to every query", fleet.engine("in_spark"), duckdb
    )
    return int(report["calls"])


def replay(fleet: Fleet, stores: list[Path], calls: int) -> None:
    fleet.tallygate("machine", "report", "ship", URL, *stores, "--bodies", BODIES)
    _, result = fleet.tallygate(
        "collector", "replay", URL, "--keys", "keys", "--bodies", BODIES
    )
    check("with the bodies, every call replays identically", result["identical"], calls)


def search_and_feed(fleet: Fleet, stores: list[Path]) -> None:
    since = ("--since", str(datetime.now(UTC).date() - timedelta(days=1)))
    bucket = (URL, "--keys", "keys", "--bodies", BODIES)
    _, local = fleet.tallygate("collector", "report", *stores, *since)
    _, recent = fleet.tallygate("collector", "report", *bucket, *since)
    check("the recent calls are those on the machines", recent["calls"], local["calls"])
    skipping = sum(chain["skipped"] > 0 for chain in recent["chains"])
    check(f"{skipping} logs were read in part", skipping > len(stores) * 0.8, True)
    check("the altered log is still named", recent["fleet"]["damaged"], [TAMPERED])

    log = (
        PROGRAMS / "tallygate",
        "log",
        "--program",
        "git",
        "--format",
        "json",
        *since,
    )
    there, here = (
        fleet.run("collector", *log, *where)[1] for where in (bucket, stores)
    )
    check(
        f"log finds the same {here['matched']} calls", there["matched"], here["matched"]
    )

    feed = [
        PROGRAMS / "tallygate-report",
        "feed",
        *bucket,
        "--as",
        "ocsf",
        "--cursor",
        "cursor",
    ]
    first, second = (fleet.complete("collector", *feed).stdout for _ in range(2))
    check("the feed tells of the damage", '"chain.damaged"' in first, True)
    check("and then has nothing new", second, "")


def bundle_and_verify(fleet: Fleet) -> None:
    today = datetime.now(UTC).date()
    period = ("--since", today - timedelta(days=8), "--until", today)
    bundle = ("bundle", *SIGNING, "--bodies", BODIES, *period, "-o", "fleet.zip")
    fleet.tallygate("collector", "report", *bundle)
    verify = (PROGRAMS / "tallygate", "verify", "--key", "keys", "--format", "json")
    for what, where in (("bucket", (URL, *period)), ("bundle", ("fleet.zip",))):
        code, result = fleet.run("collector", *verify, *where)
        check(f"verify finds the {what} lacking", code, 1)
        check("it holds today's digest", len(result["digests"]["signed"]), 1)
        causes = {(it["machine"], it["cause"]) for it in result["period"]["lacking"]}
        named = {(TAMPERED, "rewritten"), (SILENT, "silent")}
        check("the altered and the silent machine are named", causes & named, named)


def print_sizes(objects: dict[str, int], calls: int) -> None:
    for part in ("evidence", "bodies", "tables"):
        sizes = [
            size for key, size in objects.items() if key.startswith(f"agents/{part}/")
        ]
        print(
            f"{part}: {sum(sizes) / calls:.0f} bytes per call, in {len(sizes)} objects"
        )


def run_checks(fleet: Fleet, machines: int, calls: int) -> None:
    stores = fleet.generate(machines, calls)
    spoil(fleet.folder / "homes")
    fleet.server.start()
    fleet.engine("create")
    early = stores[-(machines // 10) :]
    check("a tenth of the fleet ships", fleet.ship(*early)[0], 0)
    check("a machine may not delete", fleet.engine("may_delete", "machine"), False)
    check("nor write a digest", fleet.engine("may_write_digest", "machine"), False)
    first = fleet.publish()
    check("that tenth is published", first["rows"] > 0, True)
    digest = first["digest"]
    check("and is in a digest", (digest["signed"], digest["logs"]), (True, len(early)))
    ship_through_an_outage(fleet, stores)
    check("the rest is published", fleet.publish()["rows"] > 0, True)
    again = fleet.publish()
    check("publishing again adds nothing", again["rows"], 0)
    check("and signs nothing", again["digest"]["signed"], False)
    total = compare(fleet, stores)
    replay(fleet, stores, total)
    search_and_feed(fleet, stores)
    bundle_and_verify(fleet)
    print_sizes(fleet.engine("objects"), total)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=200)
    parser.add_argument(
        "--calls", type=int, default=1000, help="of each machine, over a week"
    )
    parser.add_argument("--tools", type=Path, default=REPOSITORY / "target/fleet-tools")
    args = parser.parse_args()
    if args.machines < 20 or args.calls < 100:
        parser.error("the checks need at least 20 machines and 100 calls")
    tools = args.tools.resolve()
    with tempfile.TemporaryDirectory(prefix="tallygate-fleet-") as scratch:
        server = Server(tools / "bin/weed", Path(scratch) / "server")
        try:
            install(tools)
            run_checks(Fleet(Path(scratch), tools, server), args.machines, args.calls)
        except Failed as failure:
            print(f"FAILED  {failure}")
            return 1
        except (OSError, subprocess.CalledProcessError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
        finally:
            server.kill()
    return 0


if __name__ == "__main__":
    sys.exit(main())
