/** A client for tallygate-serve that fails closed: whatever goes wrong, the answer is BLOCK. */

export type { AnswerOptions, Approval } from "./approvals.js";
export { Client, type GuardOptions, type Options } from "./client.js";
export { type Finding, type Ruling, Stopped, type Verdict } from "./ruling.js";
export type { CallScope, Scope } from "./scope.js";
