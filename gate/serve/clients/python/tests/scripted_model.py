"""A model on loopback that speaks OpenAI's Chat Completions and Responses, streamed or not."""

import json
import unittest
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from support import reply, serve

Json = dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Json | str
    """Text is sent as it is."""
    id: str | None = None
    """By default it is `call_TURN_PLACE`."""
    kind: str = "function_call"
    """For another kind of item in a Response, `arguments` holds that item's fields."""

    def item(self) -> Json:
        if isinstance(self.arguments, str):
            return {"type": self.kind, "name": self.name, "arguments": self.arguments}
        if self.kind == "function_call":
            return replace(self, arguments=json.dumps(self.arguments)).item()
        return {"type": self.kind, **self.arguments}


Turn = str | ToolCall | list[ToolCall]


class ScriptedModel:
    """Answers each request with the next of `turns`, and then with "done". It ends with the test.

    Give `url` to a provider's client as its base URL, or set `environment`.
    """

    def __init__(self, test: unittest.TestCase, *turns: Turn) -> None:
        self.turns = list(turns)
        self.requests: list[Json] = []
        url = serve(test, lambda handler, request: reply(handler, 200, *self._reply(request)))
        self.url = f"{url}/v1"
        self.environment = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "unused"}

    def results(self) -> list[str]:
        """The tools' results that the model read in its latest request, oldest first."""
        request = self.requests[-1]
        messages = [m["content"] for m in request.get("messages", []) if m["role"] == "tool"]
        items = [item["output"] for item in request.get("input", []) if "output" in item]
        return [text if isinstance(text, str) else json.dumps(text) for text in messages + items]

    def _reply(self, request: Json) -> tuple[str, str]:
        self.requests.append(request)
        turn = self.turns.pop(0) if self.turns else "done"
        text = turn if isinstance(turn, str) else None
        calls = [] if isinstance(turn, str) else turn if isinstance(turn, list) else [turn]
        functions = [
            {"call_id": call.id or f"call_{len(self.requests)}_{place}", **call.item()}
            for place, call in enumerate(calls)
        ]
        head = {"id": f"reply_{len(self.requests)}", "model": request["model"]}
        speak = _completion if "messages" in request else _response
        whole, *events = speak(head, text, functions)
        if not request.get("stream"):
            return json.dumps(whole), "application/json"
        return "".join(f"data: {json.dumps(event)}\n\n" for event in events), "text/event-stream"


def _completion(head: Json, text: str | None, calls: list[Json]) -> Iterator[Json]:
    """The whole reply, and then its stream."""
    message: Json = {"role": "assistant", "content": text}
    for place, call in enumerate(calls):
        function = {"name": call["name"], "arguments": call["arguments"]}
        entry = {"index": place, "id": call["call_id"], "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(entry)
    end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    whole = {**head, "created": 1, "object": "chat.completion"}
    yield {**whole, "choices": [{**end, "message": message}]}
    chunk = {**whole, "object": "chat.completion.chunk"}
    yield {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]}
    yield {**chunk, "choices": [{**end, "delta": {}}]}


def _response(head: Json, text: str | None, calls: list[Json]) -> Iterator[Json]:
    """The whole reply, and then its stream."""
    items: list[Json] = calls
    if text is not None:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        items = [{"type": "message", "role": "assistant", "content": content}]
    items = [
        {**item, "id": f"item_{head['id']}_{place}", "status": "completed"}
        for place, item in enumerate(items)
    ]
    whole = {**head, "created_at": 1, "object": "response", "status": "completed", "output": items}
    yield whole
    yield {"type": "response.created", "response": {**whole, "status": "in_progress", "output": []}}
    for place, item in enumerate(items):
        yield {"type": "response.output_item.added", "output_index": place, "item": item}
        if text is not None:
            where = {"item_id": item["id"], "output_index": place, "content_index": 0}
            yield {"type": "response.output_text.delta", **where, "delta": text}
        yield {"type": "response.output_item.done", "output_index": place, "item": item}
    yield {"type": "response.completed", "response": whole}
