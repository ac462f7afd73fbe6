"""The CLI that the Claude Agent SDK bundles, in a scratch home, before a model on loopback."""

import asyncio
import json
import os
import unittest
from collections.abc import AsyncIterator, Iterator
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from claude_agent_sdk import (
    ClaudeAgentOptions,
    Message,
    ResultMessage,
    create_sdk_mcp_server,
    query,
    tool,
)
from scripted_model import Json, ToolCall, Turn
from support import Service, reply, serve

from tallygate.claude_agent_sdk import gated, resume

PAY = "mcp__bank__pay"
FAILING = {13: "The card is declined", 14: "The bank did not answer"}


class ScriptedClaude:
    """Answers Anthropic's Messages with the next of `turns`, and then with "done"."""

    def __init__(self, test: unittest.TestCase) -> None:
        self.turns: list[Turn] = []
        self.read: dict[str, str] = {}
        """The tools' results in any request so far, by their call's id."""
        self.latest = ""
        """The messages of the latest request."""
        self._replies = 0
        self.url = serve(test, self._answer)

    def results(self) -> list[str]:
        return [self.read[call] for call in sorted(self.read)]

    def _answer(self, handler: BaseHTTPRequestHandler, request: Json) -> None:
        if not request.get("stream"):
            return reply(handler, 404, "")
        frames = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in self._events(request))
        reply(handler, 200, "".join(frames), "text/event-stream")

    def _events(self, request: Json) -> Iterator[Json]:
        contents = [m["content"] for m in request["messages"] if isinstance(m["content"], list)]
        for part in (part for content in contents for part in content):
            if part["type"] == "tool_result":
                self.read[part["tool_use_id"]] = _text_of(part["content"])
        self.latest = json.dumps(request["messages"])
        self._replies += 1
        # The CLI makes requests of its own, such as for a title, which offer no tools.
        turn = self.turns.pop(0) if self.turns and request.get("tools") else "done"
        usage = {"input_tokens": 1, "output_tokens": 1}
        head = {"id": f"msg_{self._replies}", "role": "assistant", "model": request["model"]}
        yield {"type": "message_start", "message": {**head, "content": [], "usage": usage}}
        for place, step in enumerate(turn if isinstance(turn, list) else [turn]):
            block: Json
            if isinstance(step, ToolCall):
                call = f"toolu_{self._replies:02}_{place}"
                block = {"type": "tool_use", "id": call, "name": step.name, "input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
            else:
                block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
            yield {"type": "content_block_start", "index": place, "content_block": block}
            yield {"type": "content_block_delta", "index": place, "delta": delta}
            yield {"type": "content_block_stop", "index": place}
        end = {"stop_reason": "end_turn" if isinstance(turn, str) else "tool_use"}
        yield {"type": "message_delta", "delta": end, "usage": usage}
        yield {"type": "message_stop"}


def _text_of(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def payment(amount: int) -> ToolCall:
    return ToolCall(PAY, {"amount": amount})


def options_with_bank(paid: list[int], cwd: Path, **options: Any) -> ClaudeAgentOptions:
    @tool("pay", "Pays.", {"amount": int})
    async def pay(arguments: Json) -> Json:
        if failure := FAILING.get(arguments["amount"]):
            raise OSError(failure)
        paid.append(arguments["amount"])
        return {"content": [{"type": "text", "text": f"paid {arguments['amount']}"}]}

    servers: Any = {"bank": create_sdk_mcp_server("bank", tools=[pay])}
    chosen: Json = {"allowed_tools": [PAY], "setting_sources": [], **options}
    return ClaudeAgentOptions(mcp_servers=servers, cwd=cwd, **chosen)


def result_of(messages: AsyncIterator[Message]) -> ResultMessage:
    async def results() -> list[ResultMessage]:
        return [message async for message in messages if isinstance(message, ResultMessage)]

    return asyncio.run(results())[-1]


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.service = Service(self)
        self.gate = self.service.client()
        self.model = ScriptedClaude(self)
        self.paid: list[int] = []
        self.scratch = Path(self.enterContext(TemporaryDirectory())).resolve()
        self.project = self.scratch / "project"
        self.project.mkdir()
        # The CLI inherits this process's environment, which may name a real account.
        environment = {
            "PATH": os.environ["PATH"],
            "TALLYGATE_SERVE": os.environ["TALLYGATE_SERVE"],
            "HOME": str(self.scratch / "home"),
            "CLAUDE_CONFIG_DIR": str(self.scratch / "home/.claude"),
            "CLAUDE_CODE_TMPDIR": str(self.scratch),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "unused",
        }
        self.enterContext(patch.dict(os.environ, environment, clear=True))

    def go(self, *turns: Turn, **options: Any) -> ResultMessage:
        self.model.turns = list(turns)
        self.options = gated(
            self.gate,
            options_with_bank(self.paid, self.project, **options),
            declined=lambda failure: "declined" in failure["error"],
        )
        return result_of(query(prompt="Pay.", options=self.options))

    def go_on(self, paused: ResultMessage) -> ResultMessage:
        return result_of(resume(self.options, paused.session_id))

    def pause(self, result: ResultMessage) -> dict[str, str]:
        pause = self.options.pause(result)
        assert pause, result
        return pause

    def checked(self) -> list[Any]:
        return [call["input"] for call in self.service.checks()]
