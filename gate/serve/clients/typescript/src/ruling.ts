/** What the gate says of a call. */

import { isObject } from "./transport.js";

const VERDICTS = ["ALLOW", "ESCALATE", "BLOCK"] as const;
const MODES = ["observe", "enforce"] as const;

export type Verdict = (typeof VERDICTS)[number];

export interface Finding {
  rule: string;
  verdict: Verdict;
  reason: string;
  remedy?: string;
  /** The unknown facts on which it depends. */
  missing?: string[];
}

/** Go by `proceed`: observe mode and approvals make it differ from the verdict. */
export interface Ruling {
  verdict: Verdict;
  proceed: boolean;
  /** The findings, worded for the model. */
  reason: string;
  mode: (typeof MODES)[number];
  /** Whether any rule is enforced. It is true unless the service has said otherwise. */
  enforcing: boolean;
  receipt: { log: string; seq: number; hash: string } | null;
  /** The id of the approval that the call waits for. */
  approval: string | null;
  findings: Finding[];
  /** Whether it repeats a call that was already counted. */
  retry: boolean;
  /** The `tool_use_id` under which the call was sent. */
  callId: string;
}

/** A guarded tool was not run. The message is worded for the model. */
export class Stopped extends Error {
  override readonly name = "Stopped";
  readonly ruling: Ruling;

  constructor(ruling: Ruling) {
    super(ruling.reason);
    this.ruling = ruling;
  }
}

export function readRuling(reply: unknown, callId: string): Ruling {
  if (!isRuling(reply)) throw new Error("the reply is no ruling");
  return { ...reply, enforcing: isEnforcing(reply), retry: reply.retry === true, callId };
}

export function isEnforcing(reply: unknown): boolean {
  return !isObject(reply) || reply.enforcing !== false;
}

/** The ruling for a call that the service did not judge. */
export function closed(error: unknown, callId: string): Ruling {
  return {
    verdict: "BLOCK",
    proceed: false,
    reason: `[gate.error] Tallygate gave no ruling: ${error}`,
    mode: "enforce",
    enforcing: true,
    receipt: null,
    approval: null,
    findings: [],
    retry: false,
    callId,
  };
}

function isRuling(reply: unknown): reply is Omit<Ruling, "callId"> {
  return (
    isObject(reply) &&
    VERDICTS.some((verdict) => verdict === reply.verdict) &&
    MODES.some((mode) => mode === reply.mode) &&
    typeof reply.proceed === "boolean" &&
    typeof reply.reason === "string" &&
    (reply.receipt === null || isObject(reply.receipt)) &&
    (reply.approval === null || typeof reply.approval === "string") &&
    Array.isArray(reply.findings)
  );
}
