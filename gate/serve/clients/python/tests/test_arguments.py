"""What the gate sees of a guarded function's arguments."""

from __future__ import annotations

import asyncio
import dataclasses
import enum
import functools
import inspect
import json
import typing
import unittest
from collections.abc import AsyncGenerator, Generator
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any
from unittest.mock import ANY
from uuid import UUID

import agents
import attrs
import pydantic
import pydantic_ai
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.prebuilt import InjectedState, ToolRuntime
from mcp.server.mcpserver import Context
from support import Service

from tallygate import Stopped
from tallygate._encoding import encode


class Colour(enum.Enum):
    RED = "red"


class Card(pydantic.BaseModel, extra="allow"):
    limit: Decimal = pydantic.Field(exclude=True)
    pin: pydantic.SecretStr


@dataclasses.dataclass
class Line:
    price: Decimal


@attrs.define
class Basket:
    lines: tuple[Line, ...]


class Scalar:
    """What NumPy's numbers and arrays have in common."""

    dtype = "int64"

    def tolist(self) -> int:
        return 7


class Handle:
    def __repr__(self) -> str:
        return "Handle(password='hunter2')"


class Values(unittest.TestCase):
    def test_each_kind_of_value_arrives_as_rules_can_read_it(self) -> None:
        card = Card.model_validate({"limit": "1.5", "pin": "hunter2", "note": "x"})
        withheld = {"withheld": "pydantic.types.SecretStr"}
        cases: list[tuple[object, object]] = [
            (Colour.RED, "red"),
            (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
            (datetime(2027, 1, 2, 3, 4), "2027-01-02T03:04:00"),
            (timedelta(minutes=1), 60),
            (Path("/srv/app"), "/srv/app"),
            (b"text \xff", "text \\xff"),
            (bytes(9 << 20), {"bytes": 9 << 20, "sha256": ANY}),
            ("half \udcff", "half \\udcff"),
            ({"b", "c", "a"}, ["a", "b", "c"]),
            (Fraction(1, 4), 0.25),
            (Scalar(), 7),
            (pydantic.HttpUrl("https://example.com/a"), "https://example.com/a"),
            (pydantic.RootModel[list[int]]([1]), [1]),
            (Basket((Line(Decimal(2)),)), {"lines": [{"price": 2}]}),
            (card, {"limit": 1.5, "pin": withheld, "note": "x"}),
            ({1: 0, Colour.RED: 0, date(2027, 1, 2): 0}, {"1": 0, "red": 0, "2027-01-02": 0}),
        ]
        for value, expected in cases:
            encoded = encode(value)
            self.assertEqual((json.loads(encoded.text), encoded.unreadable), (expected, ()))

    def test_a_decimal_keeps_its_digits(self) -> None:
        digits = "12345678901234567890.000000000000000001"
        self.assertEqual(encode([Decimal(digits), Decimal("1E+3")]).text, f"[{digits},1E+3]")

    def test_what_json_cannot_hold_is_named_by_its_type_alone(self) -> None:
        ring: list[object] = []
        ring += [ring, ring]
        deep = functools.reduce(lambda inner, _: [inner], range(2000), list[object]())
        numbers = (float("nan"), float("inf"), Decimal("sNaN"), Decimal("1E+999"), 10**999)
        for value in (Handle(), iter([1]), range(10**12), ring, deep, {1: "a", "1": "b"}, *numbers):
            encoded = encode({"field": value})
            self.assertRegex(encoded.unreadable[0], r"^field \(\w+\)$")
            self.assertIn('{"unreadable": "', encoded.text)
            self.assertNotIn("hunter2", encoded.text)
            json.loads(encoded.text, parse_constant=self.fail)


class Guarded(unittest.TestCase):
    def setUp(self) -> None:
        self.service = Service(self)
        self.gate = self.service.client("session")
        self.guard = self.gate.guard("payment.send")

    def inputs(self) -> list[dict[str, Any]]:
        return [call["input"] for call in self.service.checks()]

    def test_an_unreadable_value_runs_in_observe_mode_and_never_past_a_rule(self) -> None:
        @self.guard
        def pay(amount: object, to: object) -> str:
            return "paid"

        self.assertRaisesRegex(Stopped, r"tool_input\.to \(Handle\)", pay, 5, Handle())
        self.assertRaisesRegex(Stopped, "payments.require", pay, float("nan"), "shop")
        with self.assertRaises(Stopped) as held:
            pay(300, Handle())
        self.assertIsNone(held.exception.ruling.approval)
        self.service.observe()
        with self.assertLogs("tallygate") as logged:
            self.assertEqual([pay(5, Handle()), pay(5, Handle())], ["paid", "paid"])
        self.assertEqual(len(logged.output), 1)
        self.assertEqual(self.inputs()[-1]["to"], {"unreadable": f"{__name__}.Handle"})
        self.assertEqual(self.service.outcomes(), ["declined", "succeeded", "succeeded"])

    def test_ignored_parameters_and_defaults_stop_nothing(self) -> None:
        def pay(amount: int, database: Handle, limit: float = float("inf")) -> None:
            pass

        self.gate.guard("payment.send", ignore=["database"])(pay)(5, Handle())
        self.assertEqual(self.inputs(), [{"amount": 5, "limit": {"unreadable": "builtins.float"}}])
        self.assertRaisesRegex(TypeError, "db", self.gate.guard("payment.send", ignore="db"), pay)

    def test_only_a_real_receiver_is_left_out(self) -> None:
        @dataclasses.dataclass
        class Till:
            name: str = "till"

            @self.guard
            def method(this, amount: int) -> None: ...

            @classmethod
            @self.guard
            def inner(cls, amount: int) -> None: ...

            @self.guard
            @classmethod
            def outer(cls, amount: int) -> None: ...

            @staticmethod
            @self.guard
            def static(till: object, amount: int) -> None: ...

            def unguarded(this, amount: int) -> None: ...

        class Branch(Till): ...

        @self.guard
        def plain(self: str, cls: str, amount: int) -> None: ...

        for pay in (Branch().method, Branch.inner, Branch.outer, self.guard(Till().unguarded)):
            pay(1)
        Till.static(Till(), 1)
        plain("a", "b", 1)
        seen = [{"till": {"name": "till"}, "amount": 1}, {"self": "a", "cls": "b", "amount": 1}]
        self.assertEqual(self.inputs(), [{"amount": 1}] * 4 + seen)

    def test_a_frameworks_context_is_known_by_its_type_and_never_by_its_name(self) -> None:
        @self.guard
        def pay(
            untyped: Any,
            run: pydantic_ai.RunContext[None],
            runtime: ToolRuntime,
            server: Context | None,
            settings: RunnableConfig,
            state: Annotated[dict[str, int], InjectedState("bank")],
            call: Annotated[str, InjectedToolCallId],
            ctx: str,
            config: dict[str, int],
            amount: int,
        ) -> None: ...

        handle: Any = Handle()
        pay(agents.RunContextWrapper(None), handle, handle, None, {}, {}, "id", "a", {"b": 1}, 5)
        self.assertEqual(self.inputs(), [{"ctx": "a", "config": {"b": 1}, "amount": 5}])

    def test_a_keyword_does_not_hide_a_positional_argument_of_its_name(self) -> None:
        @self.guard
        def pay(amount: int, /, *rest: int, **more: int) -> None: ...

        pay(5, 6, amount=7)
        self.assertEqual(self.inputs(), [{"amount": 5, "rest": [6], "more": {"amount": 7}}])

    def test_partials_and_callable_objects_keep_their_kind_and_hide_nothing(self) -> None:
        async def pay(amount: Decimal, to: str) -> str:
            return to

        class Payer:
            async def __call__(self, amount: Decimal) -> str:
                return "paid"

        fixed, payer = self.guard(functools.partial(pay, Decimal(900))), self.guard(Payer())
        self.assertRaisesRegex(Stopped, "payments.budget", asyncio.run, fixed("shop"))
        self.assertEqual(asyncio.run(payer(Decimal(5))), "paid")
        self.assertEqual(self.inputs(), [{"amount": 900, "to": "shop"}, {"amount": 5}])
        self.assertEqual(typing.get_type_hints(fixed), {"to": str, "return": str})
        self.assertEqual(list(inspect.signature(payer).parameters), ["amount"])
        self.assertEqual(list(map(inspect.iscoroutinefunction, (fixed, payer))), [True, True])

    def test_frameworks_derive_the_same_schema(self) -> None:
        def pay(to: str, amount: Decimal = Decimal(1)) -> None:
            """Pays a supplier."""

        def schemas(function: Any) -> list[object]:
            return [
                agents.function_tool(function).params_json_schema,
                pydantic_ai.Tool(function).tool_def,
                tool(function).args,
            ]

        self.assertEqual(schemas(self.guard(pay)), schemas(pay))

    def test_a_generators_outcome_waits_for_its_end(self) -> None:
        @self.guard
        def pay(amount: int) -> Generator[int, int, None]:
            yield (yield amount)

        steps = pay(5)
        self.assertEqual((next(steps), steps.send(6), self.service.outcomes()), (5, 6, []))
        self.assertEqual(list(steps), [])
        self.assertRaises(Stopped, next, pay(900))
        next(steps := pay(5))
        steps.close()
        self.assertEqual(self.service.outcomes(), ["succeeded", "interrupted"])

    def test_an_async_generator_is_guarded_alike(self) -> None:
        ended = []

        @self.guard
        async def pay(amount: int) -> AsyncGenerator[int, int]:
            try:
                yield (yield amount)
            finally:
                ended.append(amount)

        async def use() -> None:
            steps = pay(5)
            self.assertEqual((await anext(steps), await steps.asend(6)), (5, 6))
            self.assertEqual([step async for step in steps], [])
            with self.assertRaises(Stopped):
                await anext(pay(900))
            await anext(steps := pay(7))
            await steps.aclose()

        asyncio.run(use())
        self.assertEqual((ended, self.service.outcomes()), ([5, 7], ["succeeded", "interrupted"]))

    def test_a_plain_function_that_returns_a_coroutine_is_reported_when_that_ends(self) -> None:
        async def fail() -> None:
            raise LookupError

        self.assertRaises(LookupError, asyncio.run, self.guard(lambda amount: fail())(5))
        self.assertEqual(self.service.outcomes(), ["interrupted"])
