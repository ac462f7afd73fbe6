/** What the gate sees of the arguments that real tools have. */

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import Big from "big.js";
import { BigNumber } from "bignumber.js";
import { Decimal } from "decimal.js";
import { Client, Stopped } from "../src/index.js";
import { checks, OBSERVING, outcomes, startImpostor, startService } from "./service.js";

class Money {
  readonly currency = "EUR";
  readonly #amount: number;
  constructor(amount: number) {
    this.#amount = amount;
  }
  get amount() {
    return this.#amount;
  }
  get negated() {
    return new Money(-this.#amount);
  }
}

class Sealed {
  readonly #name = "rival";
  reveal() {
    return this.#name;
  }
}

function unreadableValues(): unknown[] {
  const cyclic: Record<string, unknown> = {};
  cyclic.self = cyclic;
  const nest = (depth: number, width: number): unknown =>
    depth === 0 ? 1 : Array(width).fill(nest(depth - 1, width));
  const throwing = {
    get name() {
      throw new Error("not loaded");
    },
  };
  const numbers = [Number.NaN, Number.POSITIVE_INFINITY, new Decimal("NaN"), new Big("1e400")];
  const lazy = [Promise.resolve("rival"), ["rival"].values(), new ReadableStream()];
  const opaque = [new Sealed(), new WeakMap(), Symbol("rival"), new Date(Number.NaN), throwing];
  return [cyclic, nest(200, 1), nest(5, 100), ...numbers, ...lazy, ...opaque];
}

test("big integers and decimals are sent with all their digits, in the outcome too", async (t) => {
  const { url } = await startService(t, OBSERVING);
  const sent: string[] = [];
  const tap = await startImpostor(t, async (request, response) => {
    const body = await text(request);
    sent.push(/"tool_input":({.*?})/.exec(body)?.[1] ?? body);
    const headers = { Authorization: "Bearer right", "Content-Type": "application/json" };
    response.end(await (await fetch(url + request.url, { method: "POST", headers, body })).text());
  });
  const digits = "12345678901234567.891";
  const amounts = [2n ** 64n - 1n, new Decimal(digits), new Big(digits), new BigNumber(digits)];
  await new Client(tap).guard("payment.send", (_: object) => {})({ amounts });
  const exact = `{"amounts":[18446744073709551615,${digits},${digits},${digits}]}`;
  assert.deepEqual(sent, [exact, exact]);
});

test("a limit reads a big integer, a decimal and a private field's getter", async (t) => {
  const { gate } = await startService(t);
  const pay = gate.guard("payment.send", (_: object) => "paid");
  for (const make of [BigInt, Decimal, Big, BigNumber] as ((value: number) => unknown)[]) {
    assert.equal(await pay({ amount: make(5) }), "paid");
    await assert.rejects(pay({ amount: make(900) }), /may spend 500/);
  }
  await assert.rejects(pay(new Money(900)), /may spend 500/);
});

test("other values arrive as what they hold", async (t) => {
  const { gate, home } = await startService(t);
  const cases: [unknown, unknown][] = [
    [new Date(0), "1970-01-01T00:00:00.000Z"],
    [new URL("https://example.com/a"), "https://example.com/a"],
    [new URLSearchParams({ a: "b" }), "a=b"],
    [new Headers({ a: "b" }), { a: "b" }],
    [new Map([["a", new Set([1n])]]), { a: [1] }],
    [new Map<unknown, string>().set(1, "a").set("1", "b"), JSON.parse('[[1,"a"],["1","b"]]')],
    [runInNewContext('({ inner: new Map([["a", {}]]) })'), { inner: { a: {} } }],
    [Buffer.from("notes.md"), "notes.md"],
    [new Uint8Array([0, 255]).buffer, { base64: "AP8=" }],
    [new Float32Array([0.5]), [0.5]],
    [new BigInt64Array([7n]), [7]],
    [new Money(5), { currency: "EUR", amount: 5, negated: { currency: "EUR", amount: -5 } }],
    [new RangeError("far"), { name: "RangeError", message: "far" }],
    [{ done: () => {}, signal: AbortSignal.abort(), none: undefined }, {}],
    [JSON.parse('{"toFixed":1,"__proto__":2}'), JSON.parse('{"toFixed":1,"__proto__":2}')],
  ];
  const pay = gate.guard("payment.send", (input: object) => input);
  const input = { amount: 5, values: cases.map(([given]) => given) };
  assert.equal(await pay(input), input);
  assert.deepEqual(checks(home)[0]?.input, { amount: 5, values: cases.map(([, seen]) => seen) });
});

test("a method keeps its object, and context is left out", async (t) => {
  const { gate, home } = await startService(t, OBSERVING);
  const bank = {
    name: "bank",
    pay: gate.guard("pay", function (this: { name: string }, _: object, context: { id: string }) {
      return `${this.name} ${context.id}`;
    }),
  };
  assert.equal(await bank.pay({ amount: 5 }, { id: "a" }), "bank a");
  assert.equal(await gate.guard("now", () => "noon")(), "noon");
  const send = (to: string, amount: bigint, _context: object) => `${to} ${amount}`;
  await gate.guard("send", send)("shop", 5n, { user: "dana" });
  await gate.guard("send", send, { input: (to, amount) => ({ to, amount }) })("shop", 5n, {});
  assert.deepEqual(
    checks(home).map((call) => call.input),
    [{ amount: 5 }, {}, { arguments: ["shop", 5] }, { to: "shop", amount: 5 }],
  );
});

test("an unreadable value runs in observe mode, with a receipt and one warning", async (t) => {
  const { gate, home } = await startService(t, OBSERVING);
  const warn = t.mock.method(console, "warn", () => {});
  const pay = gate.guard("payment.send", (_: object) => "paid");
  const values = unreadableValues();
  for (const to of values) assert.equal(await pay({ amount: 5, to }), "paid");
  assert.deepEqual([checks(home).length, outcomes(home).length], [values.length, values.length]);
  assert.equal(warn.mock.callCount(), 1);
  assert.match(warn.mock.calls[0]?.arguments[0], /"input.to.self" is a cycle/);
});

test("an unreadable value is stopped once a rule is enforced, and offers no approval", async (t) => {
  const { gate, home } = await startService(t);
  const pay = gate.guard("payment.send", (_: object) => assert.fail("it ran"));
  const values = unreadableValues();
  for (const to of values) {
    await assert.rejects(pay({ amount: 5, to }), { name: "Stopped", message: /"input\.to/ });
  }
  assert.deepEqual(outcomes(home), Array(values.length).fill("declined"));
  const large = await gate.check("payment.send", { amount: 300, to: new Sealed() });
  assert.deepEqual([large.verdict, large.approval], ["BLOCK", null]);
});

test("a generator is judged before it starts, and its outcome follows its end", async (t) => {
  const { gate, home } = await startService(t);
  async function* paying({ amount }: { amount: number }) {
    const reply: string = yield "sending";
    if (amount === 13) throw new RangeError("unlucky");
    return reply;
  }
  const pay = gate.guard("payment.send", paying);

  const whole = pay({ amount: 5 });
  assert.deepEqual([(await whole.next()).value, outcomes(home)], ["sending", []]);
  assert.deepEqual(await whole.next("paid"), { done: true, value: "paid" });
  const failing = pay({ amount: 13 });
  await failing.next();
  await assert.rejects(failing.next(), RangeError);
  const abandoned = await gate.guard("payment.send", (it: { amount: 5 }) => paying(it))({
    amount: 5,
  });
  await abandoned.next();
  await abandoned.return("");
  await assert.rejects(pay({ amount: 900 }).next(), Stopped);
  assert.deepEqual(outcomes(home), ["succeeded", "interrupted", "interrupted"]);
});

test("a guarded generator can be read by a loop", async (t) => {
  const { gate } = await startService(t);
  const pay = gate.guard("payment.send", async function* ({ amount }: { amount: number }) {
    yield amount;
  });
  const seen: number[] = [];
  for await (const amount of pay({ amount: 5 })) seen.push(amount);
  assert.deepEqual(seen, [5]);
});
