"""What a call must know of its past when LangGraph runs its task again from the start."""

import uuid
from typing import Any, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import NULL_TASK_ID, RESUME
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.constants import CONFIG_KEY_CHECKPOINTER
from langgraph.prebuilt.tool_node import ToolCallRequest

from ._resumes import Answers

CHANNEL = "tallygate"
# LangGraph keeps the latest `Command(resume=value)`, and hands it out again on a resume that has
# no such value. Each note erases it, or a tool would be answered with what was meant for the gate.
NO_RESUME = [(RESUME, None)]


class Note(TypedDict, total=False):
    """It lets nothing pass: the gate is asked on every pass."""

    own_pauses: int
    """How often the tool has been paused from within."""
    held: Answers
    """What the tool had been answered, if the latest pause is the gate's."""


def checkpointer_of(config: RunnableConfig) -> BaseCheckpointSaver[Any] | None:
    checkpointer = config.get("configurable", {}).get(CONFIG_KEY_CHECKPOINTER)
    return checkpointer if isinstance(checkpointer, BaseCheckpointSaver) else None


class Notes:
    """One call's notes, of which the latest counts. A call that never pauses writes none.

    They are pending writes of the task's checkpoint, because a paused task cannot change the
    graph's state. Each has a task id of its own, since a checkpointer overwrites nothing.
    """

    def __init__(self, request: ToolCallRequest) -> None:
        config, task = request.runtime.config, request.runtime.execution_info
        self._checkpointer = checkpointer_of(config) if task else None
        self._count = 0
        if task and self._checkpointer:
            self._owner = f"{task.task_id}/{request.tool_call['id']}"
            graph, _, _ = task.checkpoint_ns.rpartition("|")
            place = {"checkpoint_ns": graph, "checkpoint_id": task.checkpoint_id}
            self._checkpoint = RunnableConfig(configurable={**config["configurable"], **place})
            root, its_id = min(config["configurable"]["checkpoint_map"].items())
            place = {"checkpoint_ns": root, "checkpoint_id": its_id}
            self._root = RunnableConfig(configurable={**config["configurable"], **place})

    @property
    def are_kept(self) -> bool:
        return self._checkpointer is not None

    def read(self) -> Note | None:
        saver = self._checkpointer
        return self._latest(saver.get_tuple(self._checkpoint) if saver else None)

    async def read_async(self) -> Note | None:
        saver = self._checkpointer
        return self._latest(await saver.aget_tuple(self._checkpoint) if saver else None)

    def write(self, note: Note) -> None:
        if saver := self._checkpointer:
            saver.put_writes(self._checkpoint, [(CHANNEL, note)], self._next_id())
            saver.put_writes(self._root, NO_RESUME, NULL_TASK_ID)
            self._count += 1

    async def write_async(self, note: Note) -> None:
        if saver := self._checkpointer:
            await saver.aput_writes(self._checkpoint, [(CHANNEL, note)], self._next_id())
            await saver.aput_writes(self._root, NO_RESUME, NULL_TASK_ID)
            self._count += 1

    def _latest(self, saved: CheckpointTuple | None) -> Note | None:
        writes = saved.pending_writes if saved else None
        notes = {task: note for task, channel, note in writes or () if channel == CHANNEL}
        latest = None
        while notes and self._next_id() in notes:
            latest = notes[self._next_id()]
            self._count += 1
        return latest

    def _next_id(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self._owner}/{self._count}"))
