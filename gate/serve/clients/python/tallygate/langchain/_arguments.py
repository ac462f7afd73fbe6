"""A call's arguments as its tool will get them."""

import functools
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from pydantic import BaseModel, RootModel

from .._encoding import encode

# Any other factory may give another value when the tool runs, or after a resume.
STEADY_FACTORIES = (None, dict, frozenset, list, set, tuple)


class Arguments:
    """They are validated once, and the tool gets the very objects that were judged.

    Have the ToolNode run `probe` first, since a validator may read what the node injects.
    """

    def __init__(self, tool: BaseTool, asked: Mapping[str, Any]) -> None:
        self._tool = tool
        self._asked = asked
        self._call: ToolCall

    def probe(self) -> BaseTool:
        """Stands for the tool, and only notes the call."""

        def invoke(call: ToolCall, _config: object) -> ToolMessage:
            self._call = call
            return ToolMessage("", tool_call_id=call["id"] or "")

        async def ainvoke(call: ToolCall, config: object) -> ToolMessage:
            return invoke(call, config)

        return _copy(self._tool, invoke=invoke, ainvoke=ainvoke)

    def validate(self) -> tuple[BaseTool, dict[str, Any]]:
        """The tool to run, and what to judge: all that it gets but for what is injected."""
        tool, whole, schema = self._tool, _Input(self._call["args"]), self._tool.args_schema
        injected = {n for n in whole if n not in self._asked or whole[n] is not self._asked[n]}
        if not (isinstance(schema, type) and issubclass(schema, BaseModel)):
            return tool, {name: whole[name] for name in whole if name not in injected}
        offered = getattr(tool.tool_call_schema, "model_fields", schema.model_fields)
        injected |= tool._injected_args_keys | (schema.model_fields.keys() - offered.keys())
        given = {name: whole[name] for name in whole if name not in injected}
        parsed: Future[Any] = Future()
        # The copy runs the original's own code, which may keep state.
        ready = _copy(tool, _run=tool._run, _arun=tool._arun)
        vars(ready)["_parse_input"] = lambda *_: parsed.result()
        try:
            parser = _copy(tool, args_schema=_noting(schema))
            parsed.set_result(parser._parse_input(whole, self._call["id"]))
        except Exception as error:  # The tool raises it, in words that the model can use.
            parsed.set_exception(error)
            return ready, given
        values = parsed.result()
        if not isinstance(values, dict):
            return ready, given
        judged = {}
        for name in (name for name in values if not _is_made_anew(whole.model, name)):
            if name not in injected and not encode(value := _steady(values[name])).unreadable:
                judged[name] = value
            elif name in given:
                judged[name] = given[name]
        return ready, judged


class _Input(dict[str, Any]):
    model: BaseModel | None = None


@functools.lru_cache(maxsize=1024)
def _noting(schema: type[BaseModel]) -> type[BaseModel]:
    """A tool keeps only the values of its model, which alone knows those that are defaults."""

    def model_validate(given: Any, **options: Any) -> BaseModel:
        if not isinstance(given, _Input):
            return schema.model_validate(given, **options)
        given.model = schema.model_validate(dict(given), **options)
        return given.model

    body = {"model_validate": staticmethod(model_validate), "__module__": schema.__module__}
    return type(schema.__name__, (schema,), body)


def _copy(tool: BaseTool, **members: object) -> BaseTool:
    """The tool itself may serve other calls meanwhile."""
    copy = tool.model_copy()
    vars(copy).update(members)
    return copy


def _is_made_anew(model: BaseModel | None, name: str) -> bool:
    if model is None or name in model.model_fields_set:
        return False
    field = type(model).model_fields.get(name)
    return field is not None and field.default_factory not in STEADY_FACTORIES


def _steady(value: object) -> object:
    match value:
        case RootModel():
            return _steady(value.root)
        case BaseModel():
            return {name: _steady(item) for name, item in value if not _is_made_anew(value, name)}
        case list() | tuple():
            return [_steady(item) for item in value]
        case dict():
            return {key: _steady(item) for key, item in value.items()}
    return value
