/** The observe trial. */

import assert from "node:assert/strict";
import * as fs from "node:fs";
import type { ServerResponse } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { Client, type Options } from "../src/index.js";
import {
  ENFORCING,
  fixture,
  gapsOf,
  OBSERVING,
  outcomes,
  runModule,
  startImpostor,
  startService,
  until,
} from "./service.js";

type Fault = (response: ServerResponse) => unknown;

const down: Fault = (response) => response.writeHead(503).end();

/** An observing service behind a proxy, which fails on each path that has a fault. */
async function startTrial(t: TestContext, options: Options = {}) {
  const service = await startService(t, OBSERVING);
  const faults: Record<string, Fault> = {};
  const url = await startImpostor(t, async (request, response) => {
    const body = await text(request);
    const fault = faults[request.url ?? ""];
    if (fault) return fault(response);
    const headers = { Authorization: "Bearer right", "Content-Type": "application/json" };
    const reply = await fetch(service.url + request.url, { method: "POST", headers, body });
    return response.writeHead(reply.status).end(await reply.text());
  });
  const warn = t.mock.method(console, "warn", () => {});
  const gate = new Client(url, { observeTrial: true, ...options });
  const check = () => gate.check("payment.send", { amount: 5 });
  const gaps = () => gapsOf(service.home);
  return { service, url, faults, warn, gate, check, gaps };
}

test("calls run during an outage, and become a gap after the next answer", async (t) => {
  const { service, faults, warn, gate, check, gaps } = await startTrial(t);
  faults["/v1/check"] = down;
  const { proceed, verdict, mode, receipt, reason, callId } = await check();
  assert.deepEqual([proceed, verdict, mode, receipt], [true, "BLOCK", "observe", null]);
  assert.match(reason, /^\[gate.error\]/);
  assert.equal(await gate.report("payment.send", { amount: 5 }, callId, true), false);
  faults["/v1/check"] = (response) => response.destroy();
  assert.equal(await gate.guard("payment.send", () => "paid")(), "paid");
  assert.deepEqual([outcomes(service.home), warn.mock.callCount()], [[], 1]);

  delete faults["/v1/check"];
  await check();
  await until(() => gate.unrecorded === 0);
  assert.equal(
    gaps().reduce((sum, calls) => sum + calls),
    2,
  );
});

test("a count that cannot be delivered is kept, and tried again unasked", async (t) => {
  const { faults, gate, check, gaps } = await startTrial(t);
  faults["/v1/check"] = down;
  faults["/v1/gaps"] = (response) => {
    delete faults["/v1/gaps"];
    down(response);
  };
  await check();
  delete faults["/v1/check"];
  await check();
  await until(() => gate.unrecorded === 0);
  assert.deepEqual([gaps(), faults], [[1], {}]);
});

test("the trial lapses for good once a rule is enforced, and its count is delivered", async (t) => {
  const { service, faults, gate, check, gaps } = await startTrial(t);
  faults["/v1/check"] = down;
  await check();
  delete faults["/v1/check"];
  for (const policy of [ENFORCING, OBSERVING]) {
    fs.writeFileSync(join(service.home, "policy.toml"), policy);
    await check();
  }
  await until(() => gate.unrecorded === 0);
  faults["/v1/check"] = down;
  assert.deepEqual([(await check()).proceed, gate.unrecorded, gaps()], [false, 0, [1]]);
});

test("any other failure stops, and an odd 200 ends the trial", async (t) => {
  const { url, faults } = await startTrial(t);
  const check = (gate: Client) => gate.check("payment.send", { amount: 5 });
  const refusals = [400, 401, 403, 404, 413].map((status) => ({ status, body: "{}" }));
  for (const { status, body } of [...JSON.parse(fixture("odd-replies.json")), ...refusals]) {
    const gate = new Client(url, { observeTrial: true });
    faults["/v1/check"] = (response) => response.writeHead(status).end(body);
    assert.equal((await check(gate)).proceed, false, body);
    faults["/v1/check"] = down;
    assert.equal((await check(gate)).proceed, status !== 200, body);
  }
  for (const address of ["127.0.0.1", "gopher://127.0.0.1", url.replace("http", "https")]) {
    assert.equal((await check(new Client(address, { observeTrial: true }))).proceed, false);
  }
});

test("a timeout is an outage", async (t) => {
  const { faults, gate, check } = await startTrial(t, { timeoutMs: 50 });
  faults["/v1/check"] = faults["/v1/gaps"] = () => {};
  assert.deepEqual([(await check()).proceed, gate.unrecorded], [true, 1]);
});

test("a program delivers its count as it ends, or warns that it could not", async (t) => {
  const { service, url, faults, gaps } = await startTrial(t);
  const run = (address: string) =>
    runModule(`
      import { Client } from "tallygate";
      const gate = new Client("${address}", { observeTrial: true });
      console.log(await gate.guard("payment.send", () => "paid")());`);
  faults["/v1/check"] = down;
  assert.doesNotMatch((await run(url)).stderr, /no record/);
  assert.deepEqual(gaps(), [1]);

  await service.stop();
  const { stdout, stderr } = await run(service.url);
  assert.equal(stdout, "paid\n");
  assert.match(stderr, /ECONNREFUSED.*\n.*no record of 1 call/);
});
