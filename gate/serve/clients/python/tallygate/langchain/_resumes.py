"""Keeping the gate's pauses apart from a tool's own.

`interrupt` hands a task's resume values out by order, so the gate does not use it. The answer that
a tool was about to get is held while the gate pauses, and replaces the value that ends that pause.
"""

import hashlib
from dataclasses import replace
from typing import Any, NoReturn, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINT_NS,
    CONFIG_KEY_RESUME_MAP,
    CONFIG_KEY_SCRATCHPAD,
)
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt


class Answers(TypedDict):
    earlier: list[Any]
    """Those that LangGraph has given to the task."""
    plain: Any
    """That of `Command(resume=value)`, or None."""
    by_id: dict[str, Any]
    """Those of `Command(resume={id: value})`, which a graph within the tool looks up."""


def take_answers(config: RunnableConfig) -> Answers:
    given = config["configurable"]
    pad = given[CONFIG_KEY_SCRATCHPAD]
    by_id = dict(given.get(CONFIG_KEY_RESUME_MAP) or {})
    return Answers(earlier=[*pad.resume], plain=pad.get_null_resume(True), by_id=by_id)


def restore_answers(config: RunnableConfig, held: Answers) -> None:
    """Drops the value that has resumed the gate's pause, and puts `held` in its place."""
    by_id = {**take_answers(config)["by_id"], **held["by_id"]}
    plain = [held["plain"]]

    def get_plain(consume: bool = False) -> Any:
        return (plain.pop() if consume else plain[0]) if plain else None

    pad = config["configurable"][CONFIG_KEY_SCRATCHPAD]
    pad.resume[:] = held["earlier"]
    config["configurable"] = {
        **config["configurable"],
        CONFIG_KEY_SCRATCHPAD: replace(pad, get_null_resume=get_plain),
        CONFIG_KEY_RESUME_MAP: by_id,
    }


def pause(config: RunnableConfig, value: dict[str, str], own_pauses: int) -> NoReturn:
    """Its id has the form of LangGraph's own, and is that of none of the tool's questions."""
    name = f"tallygate/{config['configurable'][CONFIG_KEY_CHECKPOINT_NS]}/{own_pauses}"
    raise GraphInterrupt([Interrupt(value, hashlib.sha256(name.encode()).hexdigest()[:32])])
