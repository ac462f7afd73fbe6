/** Each verdict, through each of the Vercel AI SDK's ways to run tools. */

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import type { ModelMessage } from "ai";
import { ASK, pauseOf, paying, startAgent } from "./agent.js";
import { checks, OBSERVING, outcomes, runModule } from "./service.js";

type Agent = Awaited<ReturnType<typeof startAgent>>;

const ways = {
  generateText: ({ sdk, settings }: Agent, messages: ModelMessage[]) =>
    sdk.generateText({ ...settings, messages }),
  streamText: async ({ sdk, settings }: Agent, messages: ModelMessage[]) =>
    sdk.streamText({ ...settings, messages }),
  "ToolLoopAgent.generate": ({ sdk, settings }: Agent, messages: ModelMessage[]) =>
    new sdk.ToolLoopAgent(settings).generate({ messages }),
  "ToolLoopAgent.stream": ({ sdk, settings }: Agent, messages: ModelMessage[]) =>
    new sdk.ToolLoopAgent(settings).stream({ messages }),
};

for (const [name, way] of Object.entries(ways)) {
  const run = async (agent: Agent, messages = ASK) => {
    const { text, content, responseMessages } = await way(agent, messages);
    return { text: await text, content: await content, responseMessages: await responseMessages };
  };

  describe(name, () => {
    test("an allowed call runs, and the model reads why another is blocked", async (t) => {
      const agent = await startAgent(t, [paying(5), paying(900)]);
      assert.equal((await run(agent)).text, "Done");
      assert.match(agent.read().join("\n"), /^paid 5\n.*may spend 500/s);
      assert.deepEqual([agent.paid, outcomes(agent.home)], [[5], ["succeeded"]]);
      assert.equal(checks(agent.home).length, 2);
    });

    test("an approved call runs once, however often its messages are sent", async (t) => {
      const agent = await startAgent(t, [paying(5, 210, 900)]);
      const { id, reason, messages } = pauseOf(await run(agent));
      assert.match(reason, /over 200 needs a person/);
      assert.deepEqual(agent.paid, [5]);
      await agent.gate.answer(id, true, { key: "person" });
      await Promise.all([run(agent, messages), run(agent, messages)]);
      assert.equal((await run(agent, messages)).text, "Done");
      assert.match(agent.read().join("\n"), new RegExp(`approval ${id} is spent`));
      assert.deepEqual(agent.paid, [5, 210]);
      assert.deepEqual(outcomes(agent.home), ["succeeded", "succeeded"]);
      const amounts = checks(agent.home).map((call) => call.input.amount);
      assert.deepEqual(amounts, [5, 210, 900, 210, 210, 210]);
    });

    test("a yes in the SDK alone runs nothing, before or after a denial", async (t) => {
      const agent = await startAgent(t, [paying(300)]);
      const { id, messages } = pauseOf(await run(agent));
      assert.equal((await run(agent, messages)).text, "Done");
      assert.match(agent.read().join(), new RegExp(`waits as approval ${id}`));
      await agent.gate.answer(id, false, { key: "person" });
      assert.equal((await run(agent, messages)).text, "Done");
      assert.match(agent.read().join(), /A person denied it/);
      assert.deepEqual([agent.paid, outcomes(agent.home)], [[], []]);
    });

    test("calls with the same id and input are each charged to their context", async (t) => {
      const agent = await startAgent(t, [paying(200), paying(200), paying(200)]);
      const scope = { session: "chat", platform: { tenant: "acme" } };
      const started = await agent.gate.context(scope, () => way(agent, ASK));
      await agent.gate.context({ session: "reader" }, async () => await started.text);
      assert.deepEqual(agent.paid, [200, 200]);
      const seen = checks(agent.home).map((it) => `${it.session} ${it.platform.tenant}`);
      assert.deepEqual(seen, ["chat acme", "chat acme", "chat acme"]);
    });

    test("observe mode runs every call, and a service that is down none", async (t) => {
      const agent = await startAgent(t, [paying(300, 900), paying(5)], OBSERVING);
      agent.settings.stopWhen = async ({ steps }) => {
        await agent.stop();
        return steps.length > 9;
      };
      assert.equal((await run(agent)).text, "Done");
      assert.match(agent.read().join("\n"), /^paid 300\npaid 900\n\[gate.error\]/);
      assert.deepEqual(agent.paid, [300, 900]);
    });
  });
}

test("another process resumes from the saved messages", async (t) => {
  const agent = await startAgent(t, [paying(300)]);
  const { id, messages } = pauseOf(await ways.generateText(agent, ASK));
  await agent.gate.answer(id, true, { key: "person" });
  const program = `
    import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
    import * as ai from "ai";
    import { Client } from "tallygate";
    import { gated } from "tallygate/ai";
    const { url, home, modelUrl, messages } = JSON.parse(process.env.SAVED);
    await gated(new Client(url, "session", { key: "right", cwd: home }), ai).generateText({
      model: createOpenAICompatible({ name: "scripted", baseURL: modelUrl })("scripted"),
      tools: { pay: ai.tool({ inputSchema: ai.jsonSchema({}), execute: () => "paid elsewhere" }) },
      messages,
    });`;
  const { url, home, modelUrl } = agent;
  await runModule(program, { SAVED: JSON.stringify({ url, home, modelUrl, messages }) });
  assert.deepEqual([agent.read(), outcomes(home)], [["paid elsewhere"], ["succeeded"]]);
});

test("a no in the SDK runs nothing, though the gate has approved", async (t) => {
  const agent = await startAgent(t, [paying(300)]);
  const { id, messages } = pauseOf(await ways.generateText(agent, ASK), false);
  await agent.gate.answer(id, true, { key: "person" });
  assert.equal((await ways.generateText(agent, messages)).text, "Done");
  assert.deepEqual([agent.paid, checks(agent.home).length], [[], 1]);
});
