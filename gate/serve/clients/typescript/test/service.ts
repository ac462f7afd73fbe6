/** The real service, whose program TALLYGATE_SERVE names, and servers that stand in for it. */

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { Client } from "../src/index.js";

export const PACKAGE = new URL("../../", import.meta.url);
export const FIXTURES = new URL("../", PACKAGE);
export const ENFORCING = fixture("policy.toml");
export const OBSERVING = ENFORCING.replace('mode = "enforce"', 'mode = "observe"');

export function fixture(name: string): string {
  return fs.readFileSync(new URL(name, FIXTURES), "utf8");
}

export async function startService(t: TestContext, policy = ENFORCING) {
  const home = fs.mkdtempSync(join(tmpdir(), "tallygate-test-"));
  fs.writeFileSync(join(home, "policy.toml"), policy);
  const args = ["--listen", "127.0.0.1:0", "--home", home, "--no-decision-log"];
  const env = { HOME: home, TALLYGATE_API_KEY: "right", TALLYGATE_APPROVER_KEY: "person" };
  const service = spawn(process.env.TALLYGATE_SERVE ?? "tallygate-serve", args, { env });
  const exited = once(service, "exit");
  const stop = () => {
    service.kill();
    return exited;
  };
  t.after(() => stop().then(() => fs.rmSync(home, { recursive: true })));
  const [line] = await once(createInterface(service.stderr), "line");
  const url = /http:\S+/.exec(line)?.[0] ?? assert.fail(line);
  return { home, url, stop, gate: new Client(url, "session", { key: "right", cwd: home }) };
}

export async function startImpostor(t: TestContext, listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

function bodies(home: string) {
  return linesOf(home, ".bodies.jsonl");
}

/** The counts of the gaps. */
export function gapsOf(home: string): number[] {
  return linesOf(home, ".receipts.jsonl").flatMap((receipt) => receipt.unrecorded ?? []);
}

function linesOf(home: string, suffix: string) {
  const store = join(home, "receipts");
  const names = fs.existsSync(store) ? fs.readdirSync(store) : [];
  const files = names.filter((name) => name.endsWith(suffix));
  const lines = files.flatMap((name) => fs.readFileSync(join(store, name), "utf8").split("\n"));
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

interface Checked {
  id: string;
  tool: string;
  session: string;
  input: Record<string, unknown>;
  platform: Record<string, unknown>;
}

export function checks(home: string): Checked[] {
  return bodies(home).flatMap((body) => (body.decision ? [body.call] : []));
}

export function outcomes(home: string): string[] {
  return bodies(home)
    .filter((body) => "succeeded" in body)
    .map((body) => (body.succeeded ? "succeeded" : body.interrupted ? "interrupted" : "declined"));
}

export async function until(condition: () => boolean): Promise<void> {
  while (!condition()) await setTimeout(10);
}

/** Runs Node in the package's folder, where a program can import the package by its name. */
export function runNode(args: string[], env: Record<string, string> = {}) {
  return promisify(execFile)(process.execPath, args, { cwd: PACKAGE, env });
}

export function runModule(source: string, env: Record<string, string> = {}) {
  return runNode(["--input-type=module", "--eval", source], env);
}
