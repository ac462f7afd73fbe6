"""Checking calls, and guarding tool functions."""

import asyncio
import functools
import inspect
import os
import uuid
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

from ._ruling import Ruling, Stopped, closed, read_ruling
from ._transport import post

Tool = TypeVar("Tool", bound=Callable[..., Any])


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

    def check(self, tool: str, arguments: Mapping[str, Any]) -> Ruling:
        """Has one call judged. It never raises."""
        call_id = uuid.uuid4().hex
        try:
            return read_ruling(self._post("/v1/check", tool, arguments, call_id), call_id)
        except Exception as error:
            return closed(error, call_id)

    def report(
        self, tool: str, arguments: Mapping[str, Any], call_id: str, succeeded: bool
    ) -> bool:
        """Reports how a call that ran turned out, and returns whether that is now on record."""
        try:
            self._post("/v1/outcomes", tool, arguments, call_id, succeeded=succeeded)
        except Exception:
            return False
        return True

    def guard(self, tool: str) -> Callable[[Tool], Tool]:
        """Decorates a function, plain or async, so that it raises `Stopped` unless it may run.

        The gate sees its arguments by name, defaults included. They must fit in JSON.
        """

        def decorate(function: Tool) -> Tool:
            wrap = self._wrap_async if inspect.iscoroutinefunction(function) else self._wrap
            return cast(Tool, functools.wraps(function)(wrap(tool, function)))

        return decorate

    def _wrap(self, tool: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def guarded(*args: Any, **kwargs: Any) -> Any:
            arguments = _by_name(function, args, kwargs)
            call_id, succeeded = self._admit(tool, arguments), False
            try:
                result, succeeded = function(*args, **kwargs), True
                return result
            finally:
                self.report(tool, arguments, call_id, succeeded)

        return guarded

    def _wrap_async(self, tool: str, function: Callable[..., Any]) -> Callable[..., Any]:
        async def guarded(*args: Any, **kwargs: Any) -> Any:
            arguments = _by_name(function, args, kwargs)
            call_id, succeeded = await asyncio.to_thread(self._admit, tool, arguments), False
            try:
                result, succeeded = await function(*args, **kwargs), True
                return result
            finally:
                await asyncio.to_thread(self.report, tool, arguments, call_id, succeeded)

        return guarded

    def _admit(self, tool: str, arguments: Mapping[str, Any]) -> str:
        ruling = self.check(tool, arguments)
        if not ruling.proceed:
            raise Stopped(ruling)
        return ruling.call_id

    def _post(
        self, path: str, tool: str, arguments: Mapping[str, Any], call_id: str, **more: Any
    ) -> object:
        call = {"tool_name": tool, "tool_input": dict(arguments), "tool_use_id": call_id}
        return post(self._url + path, self._key, {**self._context, **call, **more}, self._timeout)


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
