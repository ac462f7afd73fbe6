"""SeaweedFS as an S3 server on loopback, for fleet.py and rollout.py."""

from __future__ import annotations

import json
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

LOOPBACK = "127.0.0.1"
SERVICES = ("master", "volume", "filer", "s3")


def install(tools: Path, packages: str = "") -> None:
    """Installs the server and a Python that can reach it, with any further conda packages."""
    if not (tools / "bin/weed").exists():
        create = ["micromamba", "create", "-qy", "-c", "conda-forge", "-p", str(tools)]
        names = f"seaweedfs python=3.12 boto3 {packages}".split()
        subprocess.run([*create, *names], check=True)


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server((LOOPBACK, 0)))
            for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


class Server:
    """Knows two users: `collector` may do anything, and `machine` what a bucket's policy allows."""

    def __init__(self, weed: Path, folder: Path) -> None:
        self.weed, self.folder = weed, folder
        self.process: subprocess.Popen[bytes] | None = None
        names = [
            f"{service}.{port}"
            for service in SERVICES
            for port in ("port", "port.grpc")
        ]
        self.ports = dict(zip(names, free_ports(len(names)), strict=True))
        users = {"collector": {"actions": ["Admin"]}, "machine": {}}
        identities = [
            {
                "name": name,
                "credentials": [{"accessKey": name, "secretKey": "dummy"}],
                **may,
            }
            for name, may in users.items()
        ]
        folder.mkdir()
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))

    def settings(self, user: str) -> dict[str, str]:
        """The whole of a client's AWS environment."""
        return {
            "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{self.ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": user,
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(self) -> None:
        flags = {
            "dir": self.folder,
            "ip": LOOPBACK,
            "ip.bind": LOOPBACK,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 32,
            "filer.localSocket": self.folder / "filer.sock",
            "s3": "true",
            "s3.config": self.folder / "s3.json",
            "s3.localSocket": self.folder / "s3.sock",
            "s3.port.iceberg": 0,
            **self.ports,
        }
        command = [
            str(self.weed),
            "server",
            *(f"-{name}={value}" for name, value in flags.items()),
        ]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                command,
                cwd=self.folder,
                env={"HOME": str(self.folder)},
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((LOOPBACK, self.ports["s3.port"])) == 0:
                    return
            time.sleep(0.2)
        raise OSError(
            f"SeaweedFS did not start:\n{(self.folder / 'log').read_text()[-2000:]}"
        )

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def stored_bytes(self) -> int:
        return sum(volume.stat().st_size for volume in self.folder.glob("audit*.dat"))
