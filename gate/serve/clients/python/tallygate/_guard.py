"""Wrapping a tool in a function of its own kind, since frameworks go by that kind."""

import functools
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any

from ._admission import Admission, Errors
from ._service import Call, Service

Function = Callable[..., Any]


def wrap(
    tool: Function,
    function: Function,
    call_of: Callable[[tuple[Any, ...], dict[str, Any]], Call],
    service: Service,
    declined: Errors,
) -> Function:
    """Guards `tool`. `function` is what a call of it comes down to: a partial's own, say."""

    def plain(*args: Any, **kwargs: Any) -> Any:
        admission = Admission(service, call_of(args, kwargs), declined)
        admission.raise_if_stopped()
        try:
            result = tool(*args, **kwargs)
        except BaseException as error:
            admission.finish(error)
            raise
        if inspect.iscoroutine(result):
            return _finish_later(admission, result)
        admission.finish(None)
        return result

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        async with await Admission.start(service, call_of(args, kwargs), declined):
            return await tool(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with Admission(service, call_of(args, kwargs), declined):
            return (yield from tool(*args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        async with await Admission.start(service, call_of(args, kwargs), declined):
            items = tool(*args, **kwargs)
            step = items.asend(None)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    step = items.asend((yield item))
                except BaseException as error:  # This passes `aclose` on too.
                    step = items.athrow(error)

    guarded: Function = plain
    if inspect.iscoroutinefunction(function):
        guarded = coroutine
    elif inspect.isasyncgenfunction(function):
        guarded = async_generator
    elif inspect.isgeneratorfunction(function):
        guarded = generator
    return _described_as(guarded, tool, function)


async def _finish_later(admission: Admission, work: Awaitable[Any]) -> Any:
    """A plain function that returns a coroutine has not done its work yet."""
    async with admission:
        return await work


def _described_as(guarded: Any, tool: Function, function: Function) -> Function:
    """Gives `guarded` the name, text and signature from which a framework derives a schema."""
    functools.update_wrapper(guarded, function)
    if tool is not function:
        guarded.__signature__ = signature = inspect.signature(tool)
        kept = {*signature.parameters, "return"}
        guarded.__annotations__ = {k: v for k, v in guarded.__annotations__.items() if k in kept}
        if guarded.__name__ == "__call__":
            guarded.__name__ = type(getattr(function, "__self__", tool)).__name__
            guarded.__doc__ = function.__doc__ or tool.__doc__
        guarded.__name__ = getattr(tool, "__name__", guarded.__name__)
    described: Function = guarded
    return described
