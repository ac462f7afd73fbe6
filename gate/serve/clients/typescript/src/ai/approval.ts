/** How an approval of the gate travels in the SDK's messages. */

import type { Part, Question, Status } from "./sdk.js";

/** The id comes first, because the rest of a reason can hold what the model wrote. */
const PAUSE = /^\[tallygate\.approval (\w+)\] (.*)$/s;

export function pauseFor(id: string, reason: string): Status {
  return { type: "user-approval", reason: `[tallygate.approval ${id}] ${reason}` };
}

/**
 * The gate's approval that a `tool-approval-request`, or the `approval` of a UI part, waits for.
 * There is none if the pause is the program's own.
 */
export function approvalOf(request: {
  reason?: string | undefined;
  requestReason?: string | undefined;
}): { id: string; reason: string } | undefined {
  const [, id, reason = ""] = PAUSE.exec(request.requestReason ?? request.reason ?? "") ?? [];
  return id === undefined ? undefined : { id, reason };
}

/** The SDK's id of the pause from which this call resumes, if it does. */
export function resumedPause({ messages, toolCall }: Question): string | undefined {
  const last = messages.at(-1);
  if (last?.role !== "tool") return undefined;
  const isOwn = (type: string) => (part: Part) =>
    part.type === type && part.toolCallId === toolCall.toolCallId;
  if (partsOf(last).some(isOwn("tool-result"))) return undefined;
  const requests = messages.flatMap(partsOf).filter(isOwn("tool-approval-request"));
  const responses = partsOf(last).filter((part) => part.type === "tool-approval-response");
  return responses.find((it) => requests.some(({ approvalId }) => approvalId === it.approvalId))
    ?.approvalId;
}

function partsOf({ content }: Question["messages"][number]): Part[] {
  return typeof content === "string" ? [] : content;
}
