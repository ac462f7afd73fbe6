/** The manual's examples, compiled against the built package and run. */

import assert from "node:assert/strict";
import * as fs from "node:fs";
import { type TestContext, test } from "node:test";
import { fileURLToPath } from "node:url";
import { paying, startAgent } from "./agent.js";
import { checks, outcomes, PACKAGE, runNode, startService } from "./service.js";

const SERVICE = "http://127.0.0.1:8787";
const MODEL = "http://127.0.0.1:11434/v1";
const DOCS = new URL("../../../../docs/", PACKAGE);

function examplesOf(page: URL): string[] {
  const blocks = [...fs.readFileSync(page, "utf8").matchAll(/^```ts\r?\n(.*?)^```/gms)];
  assert.notEqual(blocks.length, 0, `${page} has no example`);
  return blocks.map(([, code]) => code ?? "");
}

async function runExample(t: TestContext, code: string): Promise<string> {
  const folder = fs.mkdtempSync(fileURLToPath(new URL("dist/example-", PACKAGE)));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  fs.writeFileSync(`${folder}/example.ts`, code);
  const settings = {
    extends: "../../tsconfig.json",
    compilerOptions: { rootDir: ".", outDir: "out" },
    include: ["example.ts"],
  };
  fs.writeFileSync(`${folder}/tsconfig.json`, JSON.stringify(settings));
  await runNode(["node_modules/.bin/tsc", "--project", folder]).catch((it) =>
    assert.fail(it.stdout),
  );
  const keys = { TALLYGATE_API_KEY: "right", APPROVER_KEY: "person" };
  return (await runNode([`${folder}/out/example.js`], keys)).stdout;
}

for (const [name, page] of Object.entries({
  "the clients' page": new URL("clients.md", DOCS),
  "the package's page": new URL("README.md", PACKAGE),
})) {
  test(`each example of ${name} pays`, async (t) => {
    for (const example of examplesOf(page)) {
      const { url, home } = await startService(t);
      assert.match(await runExample(t, example.replaceAll(SERVICE, url)), /paid shop/);
      assert.ok(outcomes(home).includes("succeeded"));
    }
  });
}

test("the Vercel AI SDK's page pays, pauses and resumes", async (t) => {
  const { url, modelUrl, home, read } = await startAgent(t, [paying(120), [], paying(300)]);
  const program = examplesOf(new URL("frameworks/vercel-ai.md", DOCS)).join("\n");
  const printed = await runExample(t, program.replace(SERVICE, url).replace(MODEL, modelUrl));
  assert.match(printed, /^Done\n.*needs a person.*\nDone\n$/s);
  assert.deepEqual([read(), outcomes(home)], [["paid 300"], ["succeeded", "succeeded"]]);
  assert.ok(checks(home).every((call) => call.session === "conversation-42"));
});
