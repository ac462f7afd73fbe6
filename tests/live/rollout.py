#!/usr/bin/env python3
"""Follow the rollout guide with a generated fleet, on a real S3 server.

It installs SeaweedFS with micromamba, starts it on loopback with dummy credentials, and runs the
guide's test there in the place of a folder. It needs curl 7.75 or later.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from fleet_server import Server, install

REPOSITORY = Path(__file__).resolve().parents[2]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", type=int, default=200)
    parser.add_argument(
        "--tools", type=Path, default=REPOSITORY / "target/rollout-tools"
    )
    args = parser.parse_args()
    if args.machines < 20:
        parser.error("the checks need at least 20 machines")
    tools = args.tools.resolve()
    install(tools)
    build = "cargo build --release --workspace"
    subprocess.run(build.split(), cwd=REPOSITORY, check=True)
    with tempfile.TemporaryDirectory(prefix="tallygate-rollout-") as scratch:
        server = Server(tools / "bin/weed", Path(scratch) / "server")
        try:
            server.start()
            settings = server.settings("collector")
            create = [tools / "bin/python", Path(__file__).with_name("fleet_bucket.py")]
            subprocess.run(create, env=settings | {"HOME": scratch}, check=True)
            place = {
                "ROLLOUT_S3": settings["AWS_ENDPOINT_URL"],
                "ROLLOUT_MACHINES": str(args.machines),
            }
            test = (
                "cargo test --release --workspace --test rollout_fleet -- --nocapture"
            )
            done = subprocess.run(
                test.split(), cwd=REPOSITORY, env=os.environ | place, check=False
            )
            return int(done.returncode != 0)
        finally:
            server.kill()


if __name__ == "__main__":
    sys.exit(main())
