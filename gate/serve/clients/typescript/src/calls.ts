/** A call's way through the service: its check, and then its outcome. */

import { type Written, write, writeInput } from "./json.js";
import { closed, type Ruling, readRuling } from "./ruling.js";
import { narrowed, type Scope } from "./scope.js";
import { type Transport, Unreachable } from "./transport.js";
import type { Trial } from "./trial.js";

export interface Outcome {
  succeeded: boolean;
  is_interrupt?: boolean;
}

/** A tool's arguments, and whose call it is. */
export interface Call {
  tool: string;
  args: unknown[];
  scope: Scope;
}

export interface Judged {
  ruling: Ruling;
  /** Reports the outcome of the call as it was checked, whatever the tool did to its arguments. */
  report(outcome: Outcome): Promise<unknown>;
}

/** What goes with every call of a client. */
export interface Defaults extends Scope {
  cwd: string | undefined;
  facts: Record<string, unknown> | undefined;
}

export class Calls {
  readonly #service: Transport;
  readonly #trial: Trial;
  readonly #defaults: Defaults;
  /** The tools about whose arguments a warning was logged. */
  readonly #warned = new Set<string>();

  constructor(service: Transport, trial: Trial, defaults: Defaults) {
    this.#service = service;
    this.#trial = trial;
    this.#defaults = defaults;
  }

  /** It never rejects. */
  async check(call: Call): Promise<Judged> {
    const callId = call.scope.callId ?? crypto.randomUUID();
    try {
      const { json, unread } = this.#write(call, callId);
      const ruling = readRuling(await this.#trial.ask("/v1/check", json), callId);
      this.#trial.noteJudged(callId);
      const judged = { ruling, report: (outcome: Outcome) => this.#report(json, outcome) };
      return unread === undefined ? judged : await this.#partlyRead(call.tool, judged, unread);
    } catch (error) {
      const ruling = closed(error, callId);
      const runsOnTrial = error instanceof Unreachable && this.#trial.admits(callId, error);
      if (!runsOnTrial) return unreported(ruling);
      return unreported({ ...ruling, proceed: true, mode: "observe", enforcing: false });
    }
  }

  /** Checks a call that is about to run. A retry is not charged, so it gets an id of its own. */
  async admit(call: Call): Promise<Judged> {
    const judged = await this.check(call);
    if (!judged.ruling.retry || !judged.ruling.proceed) return judged;
    const callId = `${judged.ruling.callId}.${crypto.randomUUID()}`;
    return this.check({ ...call, scope: { ...call.scope, callId } });
  }

  async report(call: Call, callId: string, outcome: Outcome): Promise<boolean> {
    if (this.#trial.hasAdmitted(callId)) return false;
    return this.#report(this.#write(call, callId).json, outcome);
  }

  /** A rule might have objected to what the service did not get, so only observe mode goes on. */
  async #partlyRead(tool: string, { ruling, report }: Judged, unread: string): Promise<Judged> {
    const fault = `${unread}, which does not fit in JSON`;
    if (!ruling.enforcing) {
      if (!this.#warned.has(tool)) {
        console.warn(`Tallygate will stop calls of ${tool} once a rule is enforced: ${fault}.`);
      }
      this.#warned.add(tool);
      return { ruling, report };
    }
    if (ruling.proceed) await report({ succeeded: false });
    const reason = `[gate.error] Tallygate cannot judge this call: ${fault}.`;
    return unreported({ ...ruling, verdict: "BLOCK", proceed: false, approval: null, reason });
  }

  #report(call: string, outcome: Outcome): Promise<boolean> {
    return this.#service.request("/v1/outcomes", joined(call, JSON.stringify(outcome))).then(
      () => true,
      (error) => {
        console.warn(`Tallygate has no record of a call's outcome: ${error}`);
        return false;
      },
    );
  }

  #write({ tool, args, scope }: Call, callId: string): Written {
    const { session, platform } = narrowed(this.#defaults, scope);
    const { cwd, facts } = this.#defaults;
    const names = { session_id: session, tool_name: tool, tool_use_id: callId };
    const rest = write({ ...names, cwd, platform, facts }, "call");
    const input = writeInput(args);
    const json = joined(rest.json, `{"tool_input":${input.json}}`);
    return { json, unread: input.unread ?? rest.unread };
  }
}

export function unreported(ruling: Ruling): Judged {
  return { ruling, report: async () => false };
}

/** Merges two JSON objects as text, since parsing them would round their numbers. */
function joined(first: string, second: string): string {
  return `${first.slice(0, -1)},${second.slice(1)}`;
}
