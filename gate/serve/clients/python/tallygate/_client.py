"""Checking calls, and guarding tool functions."""

import asyncio
import functools
import inspect
import json
import os
import time
import uuid
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast
from urllib.parse import quote

from ._ruling import Ruling, Stopped, closed, read_ruling
from ._transport import request

Tool = TypeVar("Tool", bound=Callable[..., Any])
Call = dict[str, Any]
Errors = type[Exception] | tuple[type[Exception], ...]

# The seconds that one request of a wait takes. A proxy may end a longer one.
SHORTEST_TURN, LONGEST_TURN = 1.0, 25.0


class Client:
    """One session's view of the service. Budgets and approvals belong to `session`.

    `key` defaults to TALLYGATE_API_KEY and `cwd` to this process's folder. Rules read `platform`
    as `platform.*`. `facts` are for a service that runs with `--facts request`. `timeout` limits
    a whole request, in seconds.
    """

    def __init__(
        self,
        url: str,
        session: str,
        *,
        key: str | None = None,
        cwd: str | os.PathLike[str] = ".",
        platform: Mapping[str, Any] | None = None,
        facts: Mapping[str, Any] | None = None,
        timeout: float = 30.0,
    ) -> None:
        self._url = url.rstrip("/")
        self._key = key or os.environ.get("TALLYGATE_API_KEY")
        self._timeout = timeout
        self._context = {
            "session_id": session,
            "cwd": os.path.abspath(cwd),
            "platform": dict(platform or {}),
            "facts": dict(facts or {}),
        }

    def check(self, tool: str, arguments: Mapping[str, Any], call_id: str | None = None) -> Ruling:
        """Has one call judged. It never raises. Give `call_id` only to repeat a check."""
        return self._judge(tool, arguments, call_id or uuid.uuid4().hex)[0]

    def report(
        self, tool: str, arguments: Mapping[str, Any], call_id: str, succeeded: bool
    ) -> bool:
        """Reports how a call that ran turned out, and returns whether that is now on record.

        A failure can give the call's share back, so report none that may have had an effect.
        """
        return self._report(self._call(tool, arguments, call_id), {"succeeded": succeeded})

    def approval(self, approval_id: str, wait: float = 0) -> dict[str, Any]:
        """Fetches an approval, after waiting up to `wait` seconds while its `status` is `pending`.

        Once it is `approved`, make the same call again. Raises if the service does not give it.
        """
        url = f"{self._url}/v1/approvals/{quote(approval_id, safe='')}"
        deadline = time.monotonic() + wait
        while True:
            asked = time.monotonic()
            turn = min(max(deadline - asked, 0), LONGEST_TURN)
            reply = request(f"{url}?wait={turn:.3f}", self._key, None, self._timeout + turn)
            if not isinstance(reply, dict) or not isinstance(reply.get("status"), str):
                raise ValueError("the reply is no approval")
            if reply["status"] != "pending" or time.monotonic() >= deadline:
                return reply
            # A crowded service answers at once.
            time.sleep(max(min(asked + SHORTEST_TURN, deadline) - time.monotonic(), 0))

    def guard(self, tool: str, *, declined: Errors = ()) -> Callable[[Tool], Tool]:
        """Decorates a function, plain or async, so that it raises `Stopped` unless it may run.

        The gate sees its arguments by name, defaults included. They must fit in JSON. `declined`
        names the exceptions that mean that nothing has happened. Only they can give a share back.
        """

        def decorate(function: Tool) -> Tool:
            wrap = self._wrap_async if inspect.iscoroutinefunction(function) else self._wrap
            return cast(Tool, functools.wraps(function)(wrap(tool, function, declined)))

        return decorate

    def _wrap(
        self, tool: str, function: Callable[..., Any], declined: Errors
    ) -> Callable[..., Any]:
        def guarded(*args: Any, **kwargs: Any) -> Any:
            arguments = _by_name(function, args, kwargs)
            call = self._admit(tool, arguments)
            try:
                result = function(*args, **kwargs)
            except BaseException as error:
                self._report(call, _failure(error, declined))
                raise
            self._report(call, {"succeeded": True})
            return result

        return guarded

    def _wrap_async(
        self, tool: str, function: Callable[..., Any], declined: Errors
    ) -> Callable[..., Any]:
        async def guarded(*args: Any, **kwargs: Any) -> Any:
            arguments = _by_name(function, args, kwargs)
            call = await asyncio.to_thread(self._admit, tool, arguments)
            try:
                result = await function(*args, **kwargs)
            except BaseException as error:
                await asyncio.to_thread(self._report, call, _failure(error, declined))
                raise
            await asyncio.to_thread(self._report, call, {"succeeded": True})
            return result

        return guarded

    def _admit(self, tool: str, arguments: Mapping[str, Any]) -> Call:
        ruling, call = self._judge(tool, arguments, uuid.uuid4().hex)
        if not ruling.proceed:
            raise Stopped(ruling)
        return call

    def _judge(self, tool: str, arguments: Mapping[str, Any], call_id: str) -> tuple[Ruling, Call]:
        """Also gives a copy of the call, since the outcome must repeat it whatever a tool does."""
        try:
            call = json.loads(json.dumps(self._call(tool, arguments, call_id), allow_nan=False))
            return read_ruling(self._post("/v1/check", call), call_id), call
        except Exception as error:
            return closed(error, call_id), {}

    def _report(self, call: Call, outcome: Mapping[str, bool]) -> bool:
        try:
            self._post("/v1/outcomes", {**call, **outcome})
        except Exception:
            return False
        return True

    def _call(self, tool: str, arguments: Mapping[str, Any], call_id: str) -> Call:
        call = {"tool_name": tool, "tool_input": dict(arguments), "tool_use_id": call_id}
        return {**self._context, **call}

    def _post(self, path: str, call: Call) -> object:
        return request(self._url + path, self._key, call, self._timeout)


def _failure(error: BaseException, declined: Errors) -> dict[str, bool]:
    return {"succeeded": False, "is_interrupt": not isinstance(error, declined)}


def _by_name(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    named = dict(bound.arguments)
    for name, parameter in bound.signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            extra = named.pop(name)
            named = {**extra, **named}
    return named
