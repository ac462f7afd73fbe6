"""A call's arguments as its tool will get them."""

import functools
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from langchain_core.tools import BaseTool
from pydantic import BaseModel, RootModel, create_model

from .._encoding import encode

# Any other factory may give another value when the tool runs, or after a resume.
STEADY_FACTORIES = (None, dict, frozenset, list, set, tuple)


def as_run(tool: BaseTool, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """With the schema's defaults, aliases and conversions, and without what is injected."""
    schema = tool.args_schema
    if not (isinstance(schema, type) and issubclass(schema, BaseModel)):
        return arguments
    offered = getattr(tool.tool_call_schema, "model_fields", schema.model_fields)
    injected = frozenset(schema.model_fields.keys() - offered.keys())
    given = {name: value for name, value in arguments.items() if name not in injected}
    try:
        parsed = _fields(_without(schema, injected).model_validate(deepcopy(given)))
    except Exception:  # The tool refuses these too, in words that the model can use.
        return given
    judged = {}
    for name, value in parsed.items():
        if name not in injected and not encode(value).unreadable:
            judged[name] = value
        elif name in given:
            judged[name] = given[name]
    return judged


@functools.lru_cache(maxsize=1024)
def _without(schema: type[BaseModel], injected: frozenset[str]) -> type[BaseModel]:
    """The schema that the model is offered would do, but it lacks the validators and aliases."""
    optional: dict[str, Any] = dict.fromkeys(injected, (Any, None))
    return create_model(schema.__name__, __base__=schema, **optional) if injected else schema


def _fields(model: BaseModel) -> dict[str, Any]:
    declared = type(model).model_fields
    return {
        name: _steady(value)
        for name, value in model
        if name in model.model_fields_set
        or name not in declared
        or declared[name].default_factory in STEADY_FACTORIES
    }


def _steady(value: object) -> object:
    match value:
        case RootModel():
            return _steady(value.root)
        case BaseModel():
            return _fields(value)
        case list() | tuple():
            return [_steady(item) for item in value]
        case dict():
            return {key: _steady(item) for key, item in value.items()}
    return value
