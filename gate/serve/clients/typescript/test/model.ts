/** A scripted model that speaks the chat completions API on loopback. */

import { json } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { startImpostor } from "./service.js";

/** The calls of one reply. Without any, the model says "Done". */
export type Turn = [tool: string, input: object][];

interface Request {
  stream?: boolean;
  messages: { role: string; content: string }[];
}

/** The model plays `turns` in order, and then says "Done". Each turn has the same call ids. */
export async function startModel(t: TestContext, turns: Turn[]) {
  const script = [...turns];
  const requests: Request[] = [];
  const url = await startImpostor(t, async (request, response) => {
    const body = (await json(request)) as Request;
    requests.push(body);
    const tool_calls = (script.shift() ?? []).map(([name, input], index) => ({
      index,
      id: `call_${index}`,
      type: "function",
      function: { name, arguments: JSON.stringify(input) },
    }));
    const calls = tool_calls.length > 0;
    const message = { role: "assistant", ...(calls ? { tool_calls } : { content: "Done" }) };
    const finish_reason = calls ? "tool_calls" : "stop";
    const choice = { index: 0, finish_reason, [body.stream ? "delta" : "message"]: message };
    const reply = JSON.stringify({ choices: [choice] });
    response.setHeader("Content-Type", body.stream ? "text/event-stream" : "application/json");
    response.end(body.stream ? `data: ${reply}\n\ndata: [DONE]\n\n` : reply);
  });
  /** The tools' results in the model's latest request. */
  const read = () =>
    (requests.at(-1)?.messages ?? []).flatMap((it) => (it.role === "tool" ? [it.content] : []));
  const model = createOpenAICompatible({ name: "scripted", baseURL: url })("scripted");
  return { url, model, read };
}
