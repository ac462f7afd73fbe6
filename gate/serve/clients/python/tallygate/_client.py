"""Checking calls, and guarding tool functions."""

import os
from asyncio import wrap_future
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event
from typing import Any, TypeAlias, TypeVar, cast

from . import _approvals
from ._admission import Errors, unique_id
from ._arguments import Parameters
from ._encoding import encode
from ._guard import wrap
from ._ruling import Ruling
from ._scope import Scope
from ._service import Call, Service
from ._threads import in_thread

Tool = TypeVar("Tool", bound=Callable[..., Any])
Value = TypeVar("Value")
Fields = Mapping[str, Any]
PerCall: TypeAlias = Value | Callable[[dict[str, Any]], Value | None] | None
"""A value, or a function that takes all of a call's arguments by name and gives the value."""

UNSCOPED = Scope()


class Client:
    """A view of the service. Budgets and approvals belong to a call's session.

    `key` defaults to TALLYGATE_API_KEY and `cwd` to this process's folder. Rules read `platform`
    as `platform.*`. `facts` are for a service that runs with `--facts request`. `timeout` limits
    a whole request, in seconds. With `observe_trial`, calls run while the service cannot be
    reached, until one of its answers says that anything is enforced.
    """

    def __init__(
        self,
        url: str,
        session: str | None = None,
        *,
        key: str | None = None,
        cwd: str | os.PathLike[str] = ".",
        platform: Fields | None = None,
        facts: Fields | None = None,
        timeout: float = 30.0,
        observe_trial: bool = False,
    ) -> None:
        if not isinstance(observe_trial, bool):  # A variable's "false" is true.
            raise TypeError("observe_trial must be True or False")
        key = key or os.environ.get("TALLYGATE_API_KEY")
        self._service = Service(url, key, timeout, observe_trial)
        self._place = {"cwd": os.path.abspath(cwd), "facts": dict(facts or {})}
        self._scope = Scope(session, None, dict(platform or {}))
        self._context = ContextVar("tallygate", default=UNSCOPED)

    @property
    def unrecorded(self) -> int:
        """How many calls the observe trial has let run that the service has not heard of yet."""
        return self._service.trial.unrecorded

    @contextmanager
    def context(
        self,
        *,
        session: str | None = None,
        platform: Fields | None = None,
        call_id: str | None = None,
    ) -> Iterator[None]:
        """Sets the scope of the calls in a `with` block, and in the tasks that it starts."""
        token = self._context.set(Scope(session, call_id, platform).within(self._context.get()))
        try:
            yield
        finally:
            self._context.reset(token)

    def check(
        self,
        tool: str,
        arguments: Fields,
        call_id: str | None = None,
        *,
        session: str | None = None,
        platform: Fields | None = None,
    ) -> Ruling:
        """Has one call judged. It never raises. The same call under the same id is a retry."""
        return self._service.judge(self._call(tool, arguments, Scope(session, call_id, platform)))

    async def check_async(
        self,
        tool: str,
        arguments: Fields,
        call_id: str | None = None,
        *,
        session: str | None = None,
        platform: Fields | None = None,
    ) -> Ruling:
        call = self._call(tool, arguments, Scope(session, call_id, platform))
        return await wrap_future(in_thread(lambda: self._service.judge(call)))

    def report(
        self,
        tool: str,
        arguments: Fields,
        call_id: str,
        succeeded: bool,
        *,
        session: str | None = None,
        platform: Fields | None = None,
    ) -> bool:
        """Reports how a call that ran turned out, and returns whether that is now on record.

        A failure can give the call's share back, so report none that may have had an effect.
        """
        call = self._call(tool, arguments, Scope(session, call_id, platform))
        return self._service.report(call, succeeded=succeeded)

    async def report_async(
        self,
        tool: str,
        arguments: Fields,
        call_id: str,
        succeeded: bool,
        *,
        session: str | None = None,
        platform: Fields | None = None,
    ) -> bool:
        call = self._call(tool, arguments, Scope(session, call_id, platform))
        return await wrap_future(in_thread(lambda: self._service.report(call, succeeded=succeeded)))

    def approval(self, approval_id: str, wait: float = 0) -> dict[str, Any]:
        """Fetches an approval, after waiting up to `wait` seconds while its `status` is `pending`.

        Once it is `approved`, make the same call again. Raises if the service does not give it.
        """
        return _approvals.fetch(self._service, approval_id, wait, Event())

    async def approval_async(self, approval_id: str, wait: float = 0) -> dict[str, Any]:
        given_up = Event()
        fetched = in_thread(
            lambda: _approvals.fetch(self._service, approval_id, wait, given_up), daemon=True
        )
        try:
            return await wrap_future(fetched)
        finally:
            given_up.set()

    def answer(
        self, approval_id: str, approved: bool, *, key: str, comment: str | None = None
    ) -> dict[str, Any]:
        """Passes a person's answer on with an approver's `key`, and returns the approval.

        Raises if the service does not take it.
        """
        return _approvals.answer(self._service, approval_id, approved, key, comment)

    async def answer_async(
        self, approval_id: str, approved: bool, *, key: str, comment: str | None = None
    ) -> dict[str, Any]:
        sent = in_thread(lambda: self.answer(approval_id, approved, key=key, comment=comment))
        return await wrap_future(sent)

    def guard(
        self,
        tool: str,
        *,
        declined: Errors = (),
        ignore: Collection[str] = (),
        session: PerCall[str] = None,
        call_id: PerCall[str] = None,
        platform: PerCall[Fields] = None,
    ) -> Callable[[Tool], Tool]:
        """Decorates any callable, so that it raises `Stopped` unless it may run.

        The gate sees its arguments by name, defaults included, but for `self`, a framework's
        context and those in `ignore`. `declined` names the exceptions that mean that nothing has
        happened. Only they can give a share back.
        """

        def decorate(function: Tool) -> Tool:
            if isinstance(function, staticmethod | classmethod):
                return cast(Tool, type(function)(decorate(function.__func__)))
            parameters = Parameters(function, ignore)

            def call_of(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
                named = parameters.bind(args, kwargs)
                scope: list[Any] = [
                    part(named) if callable(part) else part for part in (session, call_id, platform)
                ]
                return self._call(tool, parameters.judged(named), Scope(*scope))

            return cast(Tool, wrap(function, parameters.function, call_of, self._service, declined))

        return decorate

    def _call(self, tool: str, arguments: Fields, own: Scope, framework: Scope = UNSCOPED) -> Call:
        scope = own.within(self._context.get()).within(self._scope).within(framework)
        fields = {"tool_name": tool, "tool_input": arguments, "platform": scope.platform}
        if scope.session is not None:
            fields["session_id"] = str(scope.session)
        return Call(str(scope.call_id or unique_id()), encode({**fields, **self._place}))
