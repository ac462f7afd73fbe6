/** Whose call it is. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "../src/index.js";
import { checks, fixture, runModule, startService } from "./service.js";

const PAYMENT = { amount: 5 };

test("the nearest scope wins, and platforms merge", async (t) => {
  const { url, home } = await startService(t);
  const platform = { a: "client", b: "client", c: "client" };
  const gate = new Client(url, { key: "right", platform });
  const pay = gate.guard("payment.send", (_: object, _chat?: string) => {}, {
    session: (_, chat) => chat,
    platform: (_, chat) => ({ c: chat }),
  });
  await pay({ ...PAYMENT, session: "model", session_id: "model", platform: { a: "model" } });
  await gate.context({ session: "outer", platform: { b: "outer" } }, async () => {
    await gate.context({ platform: { c: "inner" } }, () => pay(PAYMENT));
    await pay(PAYMENT, "call");
    await new Client(url, "other", { key: "right" }).check("payment.send", PAYMENT);
  });
  assert.deepEqual(
    checks(home).map(({ session, platform: { a, b, c } }) => [session, a, b, c]),
    [
      ["unknown", "client", "client", "client"],
      ["outer", "client", "outer", "inner"],
      ["call", "client", "outer", "call"],
      ["other", undefined, undefined, undefined],
    ],
  );
});

test("contexts that run together keep their own sessions, in generators too", async (t) => {
  const { gate, home } = await startService(t);
  const pay = gate.guard("payment.send", async function* (input: object) {
    yield await gate.check("payment.send", input);
  });
  const chats = ["a", "b", "c"];
  const started = chats.map((chat) =>
    gate.context({ session: chat }, () => pay({ ...PAYMENT, chat })),
  );
  await Promise.all(started.map((payment) => payment.next()));
  const seen = checks(home).map(({ session, input }) => `${session}${input.chat}`);
  assert.deepEqual(seen.sort(), ["aa", "aa", "bb", "bb", "cc", "cc"]);
});

test("a report in the scope of its check gives the share back", async (t) => {
  const { gate } = await startService(t, fixture("returning.toml"));
  const scope = { session: "chat", platform: { tenant: "acme" } };
  const check = () => gate.check("payment.send", { amount: 100 }, scope);
  const { callId } = await check();
  assert.equal((await check()).proceed, false);
  assert.ok(await gate.report("payment.send", { amount: 100 }, callId, false, scope));
  assert.ok((await check()).proceed);
});

test("runs under one call id are each charged", async (t) => {
  const { gate, home } = await startService(t);
  // A generator that is not read to its end has no outcome yet, so its id still counts as a retry.
  const pay = gate.guard("payment.send", async function* (_: object) {
    yield "paid";
  });
  const run = () => gate.context({ callId: "call_0" }, () => pay({ amount: 200 }).next());
  await run();
  await run();
  await assert.rejects(run(), /may spend 500/);
  assert.equal(checks(home)[0]?.id, "call_0");
});

test("a scope that throws stops the call", async (t) => {
  const { gate } = await startService(t);
  const session = () => assert.fail("no chat");
  assert.match((await gate.check("payment.send", PAYMENT, { session })).reason, /no chat/);
  const pay = gate.guard("payment.send", (_: object) => assert.fail("it ran"), { session });
  await assert.rejects(pay(PAYMENT), { name: "Stopped", message: /no chat/ });
});

test("the package loads with nothing but the web's globals, and only a context is refused", async (t) => {
  const { url } = await startService(t);
  const program = `
    import { readFileSync } from "node:fs";
    import vm from "node:vm";
    const context = vm.createContext({ fetch, Headers, URL, AbortSignal, crypto, console });
    const modules = new Map();
    const load = (name, from) => {
      const url = new URL(name, from.identifier);
      const made = () => new vm.SourceTextModule(readFileSync(url, "utf8"), { context, identifier: url.href });
      return modules.get(url.href) ?? modules.set(url.href, made()).get(url.href);
    };
    const [base, adapter] = ["tallygate", "tallygate/ai"].map((name) => load(import.meta.resolve(name), {}));
    for (const module of [base, adapter]) await module.link(load).then(() => module.evaluate());
    const gate = new base.namespace.Client("${url}", { key: "right" });
    console.log(await gate.guard("payment.send", () => "paid")({ amount: 5 }));
    try { gate.context({}, () => {}); } catch (error) { console.log(error.message); }`;
  const { stdout } = await runModule(program, { NODE_OPTIONS: "--experimental-vm-modules" });
  assert.match(stdout, /^paid\n`context` needs AsyncLocalStorage/);
});
