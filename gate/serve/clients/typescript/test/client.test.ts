/** The client against the real service. */

import assert from "node:assert/strict";
import * as fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Client, type Ruling, Stopped } from "../src/index.js";
import { FIXTURES, outcomes, startImpostor, startService } from "./service.js";

function check(url: string, timeoutMs = 30_000): Promise<Ruling> {
  return new Client(url, "session", { key: "wrong", timeoutMs }).check("payment.send", {
    amount: 5,
  });
}

function assertClosed(ruling: Ruling, cause: RegExp): void {
  assert.deepEqual([ruling.verdict, ruling.proceed], ["BLOCK", false]);
  assert.match(ruling.reason, cause);
}

test("each verdict arrives", async (t) => {
  const { gate } = await startService(t);
  const rulings = await Promise.all(
    [5, 300, 900].map((amount) => gate.check("payment.send", { amount })),
  );
  const seen = rulings.map(
    (ruling) => `${ruling.verdict} ${ruling.proceed} ${ruling.approval !== null}`,
  );
  assert.deepEqual(seen, ["ALLOW true false", "ESCALATE false true", "BLOCK false false"]);
});

test("observe mode proceeds despite the verdict", async (t) => {
  const { gate, home } = await startService(t);
  fs.writeFileSync(join(home, "policy.toml"), 'mode = "observe"');
  const ruling = await gate.check("LaunchRocket", {});
  assert.deepEqual([ruling.verdict, ruling.proceed], ["BLOCK", true]);
});

test("a guarded tool runs only when allowed, and reports its outcome", async (t) => {
  const { gate, home } = await startService(t);
  const paid: number[] = [];
  const pay = gate.guard("payment.send", async ({ to, amount }: { to: string; amount: number }) => {
    if (!to) throw new RangeError("no payee");
    paid.push(amount);
    return "paid";
  });
  assert.equal(await pay({ to: "shop", amount: 5 }), "paid");
  await assert.rejects(pay({ to: "", amount: 5 }), RangeError);
  await assert.rejects(pay({ to: "shop", amount: 900 }), Stopped);
  assert.deepEqual([paid, outcomes(home)], [[5], ["succeeded", "interrupted"]]);
});

test("only a declined call gives its share back, though the tool changed its input", async (t) => {
  const { url, home } = await startService(t);
  fs.copyFileSync(new URL("returning.toml", FIXTURES), join(home, "policy.toml"));
  const gate = new Client(url, "session", { key: "right", platform: { tenant: "acme" } });
  const fail = (input: { amount: number }, error: Error) => {
    input.amount = 0;
    throw error;
  };
  const pay = gate.guard("payment.send", fail, { declined: (it) => it instanceof RangeError });
  await assert.rejects(pay({ amount: 100 }, new RangeError("declined")), RangeError);
  await assert.rejects(pay({ amount: 50 }, new TypeError("fetch failed")), TypeError);
  const payPlainly = gate.guard("payment.send", fail);
  await assert.rejects(payPlainly({ amount: 50 }, new RangeError("declined")), RangeError);
  await assert.rejects(pay({ amount: 1 }, new RangeError("declined")), Stopped);
});

test("only a check that is repeated under its id is a retry", async (t) => {
  const { gate } = await startService(t);
  const first = await gate.check("payment.send", { amount: 5 });
  const second = await gate.check("payment.send", { amount: 5 });
  const repeated = await gate.check("payment.send", { amount: 5 }, first.callId);
  assert.deepEqual([first.retry, second.retry, repeated.retry], [false, false, true]);
});

test("a caller waits for an approval and then runs its call", async (t) => {
  const { gate, url } = await startService(t);
  const id = (await gate.check("payment.send", { amount: 300 })).approval ?? assert.fail();
  assert.equal((await gate.approval(id, 50)).status, "pending");
  const answered = gate.approval(id, 600_000);
  const headers = { Authorization: "Bearer person" };
  await fetch(`${url}/v1/approvals/${id}/approve`, { method: "POST", headers });
  assert.equal((await answered).status, "approved");
  assert.ok((await gate.check("payment.send", { amount: 300 })).proceed);
  await assert.rejects(gate.approval("no/such?id"), /404/);
});

test("a refused key, input that JSON cannot hold and a service that is gone all block", async (t) => {
  const { gate, url, stop } = await startService(t);
  assertClosed(await gate.check("payment.send", { amount: Number.NaN }), /JSON/);
  assertClosed(await check(url), /status 401, the key is wrong/);
  await stop();
  assertClosed(await gate.check("payment.send", { amount: 5 }), /gave no ruling/);
});

test("every odd reply blocks", async (t) => {
  const text = fs.readFileSync(new URL("odd-replies.json", FIXTURES), "utf8");
  const replies: { status: number; body: string }[] = JSON.parse(text);
  const url = await startImpostor(t, (_, response) => {
    const { status, body } = replies.pop() ?? assert.fail("asked too often");
    response.writeHead(status).end(body);
  });
  for (const _ of [...replies]) assertClosed(await check(url), /gave no ruling/);
  assert.deepEqual(replies, []);
});

test("a reply that never ends blocks", async (t) => {
  const url = await startImpostor(t, (_, response) => response.writeHead(200).write("{"));
  assertClosed(await check(url, 100), /timeout|abort/i);
});

test("a program passes a person's answer on, with an approver's key only", async (t) => {
  const { gate } = await startService(t);
  const stage = async (amount: number) =>
    (await gate.check("payment.send", { amount })).approval ?? assert.fail();
  const [wanted, unwanted] = [await stage(300), await stage(400)];
  await assert.rejects(gate.answer(wanted, true, { key: "right" }), /status 40[13]/);
  await assert.rejects(gate.answer(wanted, "false" as never, { key: "person" }), TypeError);
  const { status, answers } = await gate.answer(wanted, true, { key: "person", comment: "Fine" });
  assert.deepEqual([status, answers[0]?.comment], ["approved", "Fine"]);
  assert.equal((await gate.answer(unwanted, false, { key: "person" })).status, "denied");
  assert.match((await gate.check("payment.send", { amount: 400 })).reason, /A person denied it/);
  assert.ok((await gate.check("payment.send", { amount: 300 })).proceed);
});

test("a reason never repeats a key or a password", async (t) => {
  const { url } = await startService(t);
  const clients = [new Client(url, { key: "sec\nret" }), new Client(url.replace("//", "//u:sec@"))];
  for (const client of clients) {
    const ruling = await client.check("payment.send", { amount: 5 });
    assertClosed(ruling, /holds a/);
    assert.doesNotMatch(ruling.reason, /sec/);
  }
});
