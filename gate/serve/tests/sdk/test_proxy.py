"""The proxy that TALLYGATE_SERVE names, between the official SDK's client and server."""

import json
import os
import shutil
import sys
import unittest
from pathlib import Path
from tempfile import TemporaryDirectory

from mcp import Client, StdioServerParameters

HERE = Path(__file__).parent


class BetweenTheSdk(unittest.IsolatedAsyncioTestCase):
    async def converse(self, mode: str) -> None:
        home = Path(self.enterContext(TemporaryDirectory()))
        shutil.copy(HERE / "../../clients/policy.toml", home)
        server = [sys.executable, str(HERE / "bank.py"), str(home / "ledger")]
        proxy = StdioServerParameters(
            command=os.environ["TALLYGATE_SERVE"],
            args=["mcp", "--home", str(home), "--name", "bank", "--", *server],
            env={"HOME": str(home)},
            cwd=home,
        )
        async with Client(proxy, mode=mode) as client:
            self.assertEqual([tool.name for tool in (await client.list_tools()).tools], ["pay"])
            self.assertIn("No refunds", str(await client.read_resource("bank://terms")))
            results = [await client.call_tool("pay", {"amount": n}) for n in (5, 13, 300, 900)]

        self.assertEqual([result.is_error for result in results], [False, True, True, True])
        self.assertIn("tallygate approve", str(results[2].content))
        self.assertIn("payments.budget", str(results[3].content))
        self.assertEqual((home / "ledger").read_text(), "5\n")
        files = home.glob("receipts/*.bodies.jsonl")
        bodies = [json.loads(line) for file in files for line in file.read_text().splitlines()]
        self.assertEqual(
            [body["succeeded"] for body in bodies if "succeeded" in body], [True, False]
        )

    async def test_with_the_handshake(self) -> None:
        await self.converse("legacy")

    async def test_with_the_newest_protocol(self) -> None:
        await self.converse("auto")
