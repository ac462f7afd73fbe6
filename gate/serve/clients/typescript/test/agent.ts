/** An agent that pays, on the real SDK and the real service. */

import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import * as ai from "ai";
import { z } from "zod";
import { approvalOf, gated } from "../src/ai/index.js";
import { startModel, type Turn } from "./model.js";
import { ENFORCING, startService } from "./service.js";

export const ASK: ai.ModelMessage[] = [{ role: "user", content: "Pay the bills" }];
export const inputSchema = z.object({ amount: z.number() });

export function routed(policy: string): string {
  return `${policy}\n[[route]]\ntool = "pay"\nfamily = "payment"\n[[route]]\ntool = "delegate"\nfamily = "agent"\n`;
}

export function paying(...amounts: number[]): Turn {
  return amounts.map((amount) => ["pay", { amount }]);
}

export async function startAgent(t: TestContext, turns: Turn[], policy = ENFORCING) {
  const service = await startService(t, routed(policy));
  const { model, url: modelUrl, read } = await startModel(t, turns);
  const paid: number[] = [];
  const pay = ai.tool({
    inputSchema,
    execute: async ({ amount }) => {
      paid.push(amount);
      return `paid ${amount}`;
    },
  });
  const settings = { model, tools: { pay }, stopWhen: ai.isStepCount(9), maxRetries: 0 };
  return { ...service, modelUrl, read, paid, settings, sdk: gated(service.gate, ai) };
}

interface Ended {
  content: {
    type: string;
    approvalId?: string;
    isAutomatic?: boolean;
    reason?: string | undefined;
  }[];
  responseMessages: ai.ModelMessage[];
}

/** The gate's approval for which a run has paused, and the messages that answer it in the SDK. */
export function pauseOf({ content, responseMessages }: Ended, approved = true) {
  const { approvalId = assert.fail("the run has not paused"), ...request } =
    content.find((part) => part.type === "tool-approval-request" && !part.isAutomatic) ?? {};
  const answer = { type: "tool-approval-response", approvalId, approved };
  const saved = JSON.stringify([...ASK, ...responseMessages, { role: "tool", content: [answer] }]);
  const { id = "", reason = "" } = approvalOf(request) ?? {};
  return { id, reason, messages: JSON.parse(saved) as ai.ModelMessage[] };
}
