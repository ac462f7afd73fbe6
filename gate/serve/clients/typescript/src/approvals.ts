/** Waiting for a person's answer, and passing one on. */

import { isObject, type Transport } from "./transport.js";

const STATUSES = ["pending", "approved", "denied", "spent", "expired"] as const;
/** How long one request of a wait takes. A proxy may end a longer one. */
const [SHORTEST_TURN_MS, LONGEST_TURN_MS] = [1000, 25_000];

/** A call that was staged for a person. */
export interface Approval {
  id: string;
  status: (typeof STATUSES)[number];
  /** How many more people must approve. */
  awaits: number;
  answers: { approved: boolean; by: string; comment: string }[];
}

export interface AnswerOptions {
  /** An approver's key. */
  key: string;
  comment?: string;
}

export async function awaitAnswer(service: Transport, id: string, waitMs: number) {
  const deadline = performance.now() + waitMs;
  for (;;) {
    const asked = performance.now();
    const turn = Math.ceil(Math.min(Math.max(deadline - asked, 0), LONGEST_TURN_MS));
    const path = `${pathOf(id)}?wait=${turn / 1000}`;
    const timeoutMs = service.timeoutMs + turn;
    const approval = readApproval(await service.request(path, null, { timeoutMs }));
    if (approval.status !== "pending" || performance.now() >= deadline) return approval;
    // A crowded service answers at once.
    const pause = Math.min(asked + SHORTEST_TURN_MS, deadline) - performance.now();
    await new Promise((resume) => setTimeout(resume, Math.max(pause, 0)));
  }
}

export async function giveAnswer(
  service: Transport,
  id: string,
  approved: boolean,
  options: AnswerOptions,
): Promise<Approval> {
  // The text "false" from a form must not approve.
  if (typeof approved !== "boolean") throw new TypeError("`approved` must be true or false");
  if (!options?.key) throw new TypeError("an answer needs an approver's `key`");
  const { key, comment } = options;
  const path = `${pathOf(id)}/${approved ? "approve" : "deny"}`;
  return readApproval(await service.request(path, JSON.stringify({ comment }), { key }));
}

function pathOf(id: string): string {
  return `/v1/approvals/${encodeURIComponent(id)}`;
}

function readApproval(reply: unknown): Approval {
  if (isObject(reply) && STATUSES.some((status) => status === reply.status)) {
    return reply as unknown as Approval;
  }
  throw new Error("the reply is no approval");
}
