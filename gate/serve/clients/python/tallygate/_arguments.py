"""Which of a function's arguments the gate sees."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from ._encoding import Encoded, encode
from ._foreign import CONTEXTS, descends


class Parameters:
    """The parameters of a function, a method, a partial or a callable object."""

    def __init__(self, tool: Callable[..., Any], ignore: Collection[str]) -> None:
        # What a partial has fixed is part of the call, though its own signature hides it.
        self._fixed: tuple[Any, ...] = ()
        self._fixed_by_name: dict[str, Any] = {}
        while isinstance(tool, functools.partial):
            self._fixed = (*tool.args, *self._fixed)
            self._fixed_by_name = {**tool.keywords, **self._fixed_by_name}
            tool = tool.func
        is_plain = inspect.isroutine(tool) or inspect.isclass(tool) or hasattr(tool, "__wrapped__")
        self.function: Callable[..., Any] = tool if is_plain else tool.__call__  # type: ignore[operator]
        self._signature = inspect.signature(tool)
        self._ignored = {ignore} if isinstance(ignore, str) else set(ignore)
        self._keywords = next(
            (name for name, p in self._signature.parameters.items() if p.kind is p.VAR_KEYWORD),
            None,
        )
        if not self._keywords and (unknown := self._ignored - self._signature.parameters.keys()):
            raise TypeError(f"ignore names no parameter of the tool: {', '.join(sorted(unknown))}")

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """All arguments of one call by name, defaults included."""
        bound = self._signature.bind(*self._fixed, *args, **{**self._fixed_by_name, **kwargs})
        bound.apply_defaults()
        named = dict(bound.arguments)
        free = named.pop(self._keywords) if self._keywords else {}
        if self._keywords and free.keys() & named.keys():
            # A keyword may repeat the name of a positional-only parameter. Neither may be hidden.
            named[self._keywords] = free
        return {**free, **named}

    def judged(self, named: Mapping[str, Any]) -> dict[str, Any]:
        """Those arguments that are the call's input."""
        return {
            name: self._as_input(name, value)
            for name, value in named.items()
            if name not in self._ignored
            and name not in self.injected
            and not descends(type(value), CONTEXTS)
            and not self._is_receiver(name, value)
        }

    def _as_input(self, name: str, value: object) -> object:
        parameter = self._signature.parameters.get(name)
        if parameter and value is parameter.default:
            # The tool's author chose it, so a placeholder for it hides nothing of the model's.
            return Encoded(encode(value).text)
        return value

    @functools.cached_property
    def injected(self) -> set[str]:
        """Those that a framework fills. They are found late, once postponed annotations work."""
        names = getattr(inspect.unwrap(self.function), "__globals__", {})
        parameters = self._signature.parameters.items()
        return {name for name, p in parameters if _marks_context(p.annotation, names)}

    def _is_receiver(self, name: str, value: object) -> bool:
        """Whether this is the `self` or `cls` of a function that was guarded in a class's body."""
        if name != next(iter(self._signature.parameters), None) or inspect.ismethod(self.function):
            return False
        owner, _, method = getattr(self.function, "__qualname__", "").rpartition(".")
        kinds = (*type(value).__mro__, *(value.__mro__ if isinstance(value, type) else ()))
        return any(
            (kind.__module__, kind.__qualname__) == (self.function.__module__, owner)
            and not isinstance(vars(kind).get(method), staticmethod)
            for kind in kinds
        )


def _marks_context(annotation: object, names: dict[str, Any]) -> bool:
    if isinstance(annotation, str):
        try:
            # This is how `typing` reads them, but it gives up on all if one cannot be read.
            annotation = eval(annotation, names)
        except Exception:
            return False
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        marked = any(descends(m, CONTEXTS) or descends(type(m), CONTEXTS) for m in parts[1:])
        return marked or _marks_context(parts[0], names)
    if origin in (Union, UnionType):
        return all(part is type(None) or _marks_context(part, names) for part in parts)
    return descends(origin or annotation, CONTEXTS)
