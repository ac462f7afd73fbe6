"""A tool's arguments as JSON. The `json` module cannot write a Decimal's own digits."""

import dataclasses
import hashlib
import json
import math
import numbers
import os
import re
from collections import UserString
from collections.abc import Iterable, Mapping, Sequence, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from types import SimpleNamespace
from typing import Any
from uuid import UUID

from ._foreign import CONTEXTS, MODELS, ROOT_MODELS, SECRETS, URLS, descends

# The service reads 128 levels, and a receipt puts some of its own around the input.
DEEPEST = 100
# A range can be longer than memory holds.
LONGEST_SEQUENCE = 1_000_000
# Escapes would make a picture or an archive four times as large, and no rule can read one.
LONGEST_BINARY = 64 << 10
UUID_TEXT = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
WRITTEN_AS_TEXT = (UUID, UserString, IPv4Address, IPv4Network, IPv6Address, IPv6Network)


@dataclasses.dataclass(frozen=True)
class Encoded:
    """JSON text, with the place and type of each value that a placeholder stands for."""

    text: str
    unreadable: tuple[str, ...] = ()


def encode(value: object) -> Encoded:
    """Never raises. The same value gives the same text in any process, as an approval needs."""
    encoder = _Encoder()
    return Encoded(encoder.write(value, ()), tuple(encoder.unreadable))


class _Encoder:
    def __init__(self) -> None:
        self.unreadable: list[str] = []
        self._ancestors: list[int] = []

    def write(self, value: object, place: tuple[str, ...]) -> str:
        held_by_itself = id(value) in self._ancestors
        self._ancestors.append(id(value))
        try:
            if held_by_itself or len(self._ancestors) > DEEPEST:
                raise ValueError("it has no end")
            return self._write_known(value, place)
        except Exception:  # A value's own methods may raise anything.
            self.unreadable.append(f"{'.'.join(place)} ({type(value).__name__})")
            return _placeholder("unreadable", value)
        finally:
            self._ancestors.pop()

    def _write_known(self, value: object, place: tuple[str, ...]) -> str:
        if descends(type(value), SECRETS | CONTEXTS):
            return _placeholder("withheld", value)
        match value:
            case Encoded():
                return value.text
            case Enum():
                return self.write(value.value, place)
            case None | bool():
                return json.dumps(value)
            case str():
                # The service refuses half a surrogate pair, which a file's name can hold.
                return json.dumps(value.encode(errors="backslashreplace").decode())
            case int() | float() | Decimal():
                if not math.isfinite(value):
                    raise ValueError("JSON has no such number")
                return Decimal.__str__(value) if isinstance(value, Decimal) else json.dumps(value)
            case Mapping():
                return self._write_fields(value.items(), place)
            case Set():
                return f"[{','.join(sorted(self.write(item, place) for item in value))}]"
            case list() | tuple():
                return f"[{','.join(self.write(item, place) for item in value)}]"
        return self.write(_simpler(value), place)

    def _write_fields(self, fields: Iterable[tuple[object, object]], place: tuple[str, ...]) -> str:
        written: dict[str, str] = {}
        for key, value in fields:
            name = self.write(key, place)
            name = json.loads(name) if name.startswith('"') else name
            if name in written:
                raise ValueError("one key would hide another")
            written[name] = self.write(value, (*place, name))
        return f"{{{','.join(f'{json.dumps(name)}:{text}' for name, text in written.items())}}}"


def _simpler(value: Any) -> object:
    """What `value` holds, in a type that is nearer to JSON. Raises if that is not known."""
    kind = type(value)
    match value:
        case bytes() | bytearray() | memoryview():
            return _text_or_digest(bytes(value))
        case os.PathLike():
            return os.fspath(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case SimpleNamespace():
            return vars(value)
    if isinstance(value, WRITTEN_AS_TEXT) or descends(kind, URLS):
        return str(value)
    if descends(kind, ROOT_MODELS):
        return value.root
    if descends(kind, MODELS):
        # A dump would skip excluded fields and run serialisers. The tool reads the fields.
        fields = {**vars(value), **(getattr(value, "model_extra", None) or {})}
        return {name: part for name, part in fields.items() if not _is_stamp(value, name, part)}
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    if hasattr(kind, "__attrs_attrs__"):
        return {field.name: getattr(value, field.name) for field in kind.__attrs_attrs__}
    if hasattr(kind, "dtype") and hasattr(kind, "tolist"):
        return value.tolist()
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, Sequence) and len(value) <= LONGEST_SEQUENCE:
        return list(value)
    raise TypeError("its content is not known")


def _text_or_digest(data: bytes) -> object:
    if len(data) > LONGEST_BINARY and b"\0" in data:
        return {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}
    return data.decode(errors="backslashreplace")


def _is_stamp(model: Any, name: str, value: object) -> bool:
    """Whether Pydantic made this id or time up. On a resume it would void the approval."""
    field = getattr(type(model), "model_fields", {}).get(name)
    if not field or not field.default_factory or name in model.model_fields_set:
        return False
    return isinstance(value, UUID | datetime) or (
        isinstance(value, str) and bool(UUID_TEXT.fullmatch(value))
    )


def _placeholder(why: str, value: object) -> str:
    """A map, which no rule takes for text, a number or a key. A repr could hold a secret."""
    return json.dumps({why: f"{type(value).__module__}.{type(value).__qualname__}"})
