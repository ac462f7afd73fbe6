/** The adapter beside the rest of what the Vercel AI SDK offers. */

import assert from "node:assert/strict";
import { test } from "node:test";
import * as ai from "ai";
import { z } from "zod";
import { approvalOf, gated } from "../src/ai/index.js";
import { ASK, inputSchema, pauseOf, paying, startAgent } from "./agent.js";
import { checks, fixture, outcomes } from "./service.js";

test("a browser reads the approval, and can neither forge it nor change its call", async (t) => {
  const { sdk, settings, gate, paid, read } = await startAgent(t, [paying(300)]);
  const agent = new sdk.ToolLoopAgent(settings);
  const ask = { id: "ask", role: "user", parts: [{ type: "text", text: "Pay" }] };
  const post = (...later: object[]) =>
    ai.createAgentUIStream({ agent, uiMessages: [ask, ...later] });
  let reply: ai.UIMessage | undefined;
  for await (reply of ai.readUIMessageStream({ stream: await post() }));
  const part = reply?.parts.find(ai.isToolUIPart);
  assert.equal(part?.state, "approval-requested");
  const answer = async (amount: number, id = part.approval.id) => {
    const yes = {
      state: "approval-responded",
      approval: { id, approved: true },
      input: { amount },
    };
    for await (const _ of await post({ ...reply, parts: [{ ...part, ...yes }] }));
    return read().join();
  };

  assert.match(await answer(300), /waits as approval/);
  await gate.answer(approvalOf(part.approval)?.id ?? "", true, { key: "person" });
  assert.match(await answer(400, "forged"), /waits as approval/);
  assert.match(await answer(900, "forged"), /may spend 500/);
  assert.equal(await answer(300), "paid 300");
  await answer(300, "forged");
  assert.deepEqual(paid, [300]);
});

test("the program's own approval settings decide as they do without the gate", async (t) => {
  const turns = Array(12).fill(paying(5));
  const { sdk, settings, home } = await startAgent(t, turns);
  const contextSchema = z.object({ limit: z.number().default(1) });
  const pay = ai.tool({
    inputSchema,
    contextSchema,
    needsApproval: ({ amount }, { context }) => amount > context.limit,
    execute: () => "paid",
  });
  const cases: (ai.ToolApprovalConfiguration<{ pay: typeof pay }, { role: string }> | undefined)[] =
    [
      undefined,
      {},
      { pay: { type: "denied", reason: "Not today" } },
      {
        pay: ({ amount }, { toolContext, runtimeContext }) => ({
          type: "user-approval",
          reason: `${runtimeContext.role} pays ${amount} over ${toolContext.limit}`,
        }),
      },
      { pay: "approved" },
      () => undefined,
    ];
  for (const toolApproval of cases) {
    const run = async ({ generateText }: typeof sdk) => {
      const { content } = await generateText({
        model: settings.model,
        messages: ASK,
        tools: { pay },
        toolsContext: { pay: {} as { limit: number } },
        runtimeContext: { role: "clerk" },
        toolApproval,
      });
      return content.map((part) => [part.type, "reason" in part && part.reason]);
    };
    assert.deepEqual(await run(sdk), await run(ai));
  }
  assert.equal(checks(home).length, 2);
});

test("the program's own yes is followed by one check, and overrules nothing", async (t) => {
  const { sdk, settings, paid, home, read } = await startAgent(t, [paying(900), paying(5)]);
  const run = (messages: ai.ModelMessage[], pay: ai.ToolApprovalStatus) =>
    sdk.generateText({ ...settings, messages, toolApproval: { pay }, stopWhen: ai.isStepCount(1) });
  await run(ASK, "approved");
  const { id, messages } = pauseOf(await run(ASK, "user-approval"));
  assert.deepEqual([id, paid, checks(home).length], ["", [], 1]);
  await run(messages, "user-approval");
  assert.deepEqual([read(), paid, checks(home).length], [["paid 5"], [5], 2]);
});

test("signed approvals work, and the tools keep their types", async (t) => {
  const { sdk, settings, gate, home } = await startAgent(t, [paying(300), paying(5)]);
  const signed = { ...settings, experimental_toolApprovalSecret: "a secret of the server" };
  const { id, messages } = pauseOf(await sdk.generateText({ ...signed, messages: ASK }));
  await gate.answer(id, true, { key: "person" });
  const [result] = (await sdk.generateText({ ...signed, messages })).staticToolResults;
  // @ts-expect-error The amount is a number.
  const amount: string | undefined = result?.input.amount;
  assert.deepEqual([amount, outcomes(home)], [5, ["succeeded", "succeeded"]]);
});

test("only a declined error gives a share back", async (t) => {
  const turns = [paying(100), paying(99), paying(2)];
  const { gate, settings, home, read } = await startAgent(t, turns, fixture("returning.toml"));
  const execute = ({ amount }: { amount: number }): string => {
    throw amount === 100 ? new RangeError("declined") : new Error("lost");
  };
  const declined = (error: unknown, tool: string) => tool === "pay" && error instanceof RangeError;
  const { generateText } = gated(gate, ai, { declined });
  const tools = { pay: ai.tool({ inputSchema, execute }) };
  await gate.context({ platform: { tenant: "acme" } }, () =>
    generateText({ ...settings, tools, messages: ASK }),
  );
  assert.match(read().join("\n"), /declined\n.*lost\n.*100 in an hour/s);
  assert.deepEqual(outcomes(home), ["declined", "interrupted"]);
});

test("a tool that streams keeps its early results", async (t) => {
  const { sdk, settings, home } = await startAgent(t, [paying(5)]);
  const pay = ai.tool({
    inputSchema,
    async *execute() {
      yield "sending";
      yield `outcomes so far: ${outcomes(home).length}`;
    },
  });
  const seen: unknown[] = [];
  for await (const part of sdk.streamText({ ...settings, tools: { pay }, messages: ASK }).stream) {
    if (part.type === "tool-result" && part.preliminary) seen.push(part.output);
  }
  assert.deepEqual([seen, outcomes(home)], [["sending", "outcomes so far: 0"], ["succeeded"]]);
});

test("an input that changes after its check is judged again", async (t) => {
  const { sdk, settings, paid, read } = await startAgent(t, [paying(5)]);
  await sdk.generateText({
    ...settings,
    messages: ASK,
    onToolExecutionStart: ({ toolCall }) => {
      Object.assign(toolCall.input as object, { amount: 900 });
    },
  });
  assert.match(read().join(), /may spend 500/);
  assert.deepEqual(paid, []);
});

test("tools that prepareCall adds are gated, and once in an agent's copy", async (t) => {
  const { sdk, settings, home, read } = await startAgent(t, [paying(5, 900)]);
  const pay = ai.dynamicTool({ inputSchema, execute: () => "paid late" });
  const first = new sdk.ToolLoopAgent({
    model: settings.model,
    tools: {} as ai.ToolSet,
    prepareCall: (call) => ({ ...call, tools: { pay }, toolApproval: () => "approved" }),
  });
  await new sdk.ToolLoopAgent<never, ai.ToolSet, Record<string, unknown>, never>({
    ...first.settings,
  }).generate({ messages: ASK });
  assert.match(read().join(), /may spend 500/);
  assert.deepEqual([checks(home).length, outcomes(home)], [2, ["succeeded"]]);
  assert.ok(first instanceof ai.ToolLoopAgent);
});

test("a subagent is in its parent's session, and reads why it cannot go on", async (t) => {
  const { sdk, settings, gate, home, read } = await startAgent(t, [
    [["delegate", {}]],
    paying(300),
  ]);
  const subagent = new sdk.ToolLoopAgent(settings);
  const delegate = ai.tool({
    inputSchema: z.object({}),
    execute: async () => `${(await subagent.generate({ messages: ASK })).text} after ${read()}`,
  });
  await gate.context({ session: "chat" }, () =>
    sdk.generateText({ ...settings, tools: { delegate }, messages: ASK }),
  );
  assert.match(read().join(), /^Done after .*waits as approval/s);
  const seen = checks(home).map((call) => `${call.tool} ${call.session}`);
  assert.deepEqual(seen, ["delegate chat", "pay chat"]);
});

test("a tool that another tool calls is gated, as in code mode", async (t) => {
  const { sdk, settings, paid, home, read } = await startAgent(t, [[["delegate", {}]]]);
  const unbound = ai.tool({ inputSchema: z.object({}), execute: () => "unbound" });
  const delegate = ai.experimental_toolCaller(unbound, {
    type: "local",
    bind: ({ pay }) => ({
      ...unbound,
      execute: async (_, options) => {
        for (const amount of [5, 900]) await pay?.execute?.({ amount } as never, options);
        return "both paid";
      },
    }),
  });
  await sdk.generateText({
    ...settings,
    tools: { ...settings.tools, delegate },
    experimental_toolCallers: { pay: ["delegate"] },
    messages: ASK,
  });
  assert.match(read().join(), /may spend 500/);
  assert.deepEqual([paid, outcomes(home)], [[5], ["succeeded", "interrupted"]]);
});

test("a tool that the SDK does not run is refused unless it is named", async (t) => {
  const { gate, sdk, settings, home } = await startAgent(t, [paying(900)]);
  const inBrowser = ai.tool({ inputSchema, outputSchema: z.string() });
  const atProvider = { ...inBrowser, type: "provider", id: "a.b", isProviderExecuted: true };
  for (const pay of [inBrowser, atProvider as never]) {
    const run = sdk.generateText({ ...settings, tools: { pay }, messages: ASK });
    await assert.rejects(run, /cannot stop the tool "pay"/);
  }
  const { generateText } = gated(gate, ai, { unjudged: ["pay"] });
  const { toolCalls } = await generateText({
    ...settings,
    tools: { pay: inBrowser },
    messages: ASK,
  });
  assert.deepEqual([toolCalls.length, checks(home)], [1, []]);
});
