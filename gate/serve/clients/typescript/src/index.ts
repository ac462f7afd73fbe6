/** A client for tallygate-serve that fails closed: whatever goes wrong, the answer is BLOCK. */

const VERDICTS = ["ALLOW", "ESCALATE", "BLOCK"] as const;
const MODES = ["observe", "enforce"] as const;
const STATUSES = ["pending", "approved", "denied", "spent", "expired"] as const;
/** How long one request of a wait takes. A proxy may end a longer one. */
const [SHORTEST_TURN_MS, LONGEST_TURN_MS] = [1000, 25_000];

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
  receipt: { log: string; seq: number; hash: string } | null;
  /** The id of the approval that the call waits for. */
  approval: string | null;
  findings: Finding[];
  /** Whether it repeats a call that was already counted. */
  retry: boolean;
  /** The `tool_use_id` under which the call was sent. */
  callId: string;
}

/** A call that was staged for a person. */
export interface Approval {
  id: string;
  status: (typeof STATUSES)[number];
  /** How many more people must approve. */
  awaits: number;
  answers: { approved: boolean; by: string; comment: string }[];
}

export interface Options {
  /** `TALLYGATE_API_KEY` by default. */
  key?: string;
  /** The folder that relative paths start from; this process's by default. */
  cwd?: string;
  /** What you vouch for. Rules read it as `platform.*`. */
  platform?: Record<string, unknown>;
  /** For a service that runs with `--facts request`. */
  facts?: Record<string, unknown>;
  /** The limit on a whole request; 30 s by default. */
  timeoutMs?: number;
}

interface Outcome {
  succeeded: boolean;
  is_interrupt?: boolean;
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

/** One session's view of the service. Budgets and approvals belong to `session`. */
export class Client {
  readonly #url: string;
  readonly #key: string | undefined;
  readonly #timeoutMs: number;
  readonly #context: object;

  constructor(url: string, session: string, options: Options = {}) {
    const { key, cwd, platform, facts, timeoutMs } = options;
    this.#url = url.replace(/\/$/, "");
    this.#key = key ?? globalThis.process?.env.TALLYGATE_API_KEY;
    this.#timeoutMs = timeoutMs ?? 30_000;
    this.#context = { session_id: session, cwd: cwd ?? globalThis.process?.cwd(), platform, facts };
  }

  /** Has one call judged. It never rejects. Give `callId` only to repeat a check. */
  async check(tool: string, input: object, callId: string = crypto.randomUUID()): Promise<Ruling> {
    return (await this.#judge(tool, input, callId)).ruling;
  }

  /**
   * Reports how a call that ran turned out, and tells whether that is now on record. A failure can
   * give the call's share back, so report none that may have had an effect.
   */
  report(tool: string, input: object, callId: string, succeeded: boolean): Promise<boolean> {
    return this.#report(this.#call(tool, input, callId), { succeeded });
  }

  /**
   * Fetches an approval, after waiting up to `waitMs` while it is pending. Once it is approved, make
   * the same call again. It rejects if the service does not give it.
   */
  async approval(id: string, waitMs = 0): Promise<Approval> {
    const deadline = performance.now() + waitMs;
    for (;;) {
      const asked = performance.now();
      const turn = Math.ceil(Math.min(Math.max(deadline - asked, 0), LONGEST_TURN_MS));
      const path = `/v1/approvals/${encodeURIComponent(id)}?wait=${turn / 1000}`;
      const reply = await this.#request(path, null, this.#timeoutMs + turn);
      if (!isApproval(reply)) throw new Error("the reply is no approval");
      if (reply.status !== "pending" || performance.now() >= deadline) return reply;
      // A crowded service answers at once.
      const pause = Math.min(asked + SHORTEST_TURN_MS, deadline) - performance.now();
      await new Promise((resume) => setTimeout(resume, Math.max(pause, 0)));
    }
  }

  /**
   * Wraps a tool so that it rejects with `Stopped` unless it may run. Its first argument is judged.
   * `declined` tells the errors that mean that nothing has happened. Only they can give a share back.
   */
  guard<Input extends object, Rest extends unknown[], Output>(
    tool: string,
    run: (input: Input, ...rest: Rest) => Output,
    { declined }: { declined?: (error: unknown) => boolean } = {},
  ): (input: Input, ...rest: Rest) => Promise<Awaited<Output>> {
    return async (input, ...rest): Promise<Awaited<Output>> => {
      const { ruling, call } = await this.#judge(tool, input, crypto.randomUUID());
      if (!ruling.proceed) throw new Stopped(ruling);
      try {
        const output = await run(input, ...rest);
        await this.#report(call, { succeeded: true });
        return output;
      } catch (error) {
        await this.#report(call, { succeeded: false, is_interrupt: declined?.(error) !== true });
        throw error;
      }
    };
  }

  /** Also gives a copy of the call, since the outcome must repeat it whatever a tool does. */
  async #judge(tool: string, input: object, callId: string) {
    try {
      const body = JSON.stringify(this.#call(tool, input, callId), refuseNonFinite);
      const reply = await this.#request("/v1/check", body);
      if (!isRuling(reply)) throw new Error("the reply is no ruling");
      const ruling: Ruling = { ...reply, retry: reply.retry === true, callId };
      return { ruling, call: JSON.parse(body) as object };
    } catch (error) {
      return { ruling: closed(error, callId), call: {} };
    }
  }

  async #report(call: object, outcome: Outcome): Promise<boolean> {
    try {
      const body = JSON.stringify({ ...call, ...outcome }, refuseNonFinite);
      await this.#request("/v1/outcomes", body);
      return true;
    } catch {
      return false;
    }
  }

  #call(tool: string, input: object, callId: string): object {
    return { ...this.#context, tool_name: tool, tool_input: input, tool_use_id: callId };
  }

  async #request(path: string, body: string | null, timeoutMs = this.#timeoutMs): Promise<unknown> {
    const headers = new Headers({ "Content-Type": "application/json" });
    if (this.#key) headers.set("Authorization", `Bearer ${this.#key.trim()}`);
    const response = await fetch(this.#url + path, {
      method: body === null ? "GET" : "POST",
      headers,
      body,
      redirect: "error",
      signal: AbortSignal.timeout(timeoutMs),
    });
    if (response.status === 200) return response.json();
    const said: unknown = await response.json().catch(() => null);
    const cause = isObject(said) && typeof said.error === "string" ? said.error : "no cause given";
    throw new Error(`status ${response.status}, ${cause}`);
  }
}

/** JSON would turn these into `null`, and the gate would judge another call than the one that runs. */
function refuseNonFinite(_key: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new RangeError(`${value} does not fit in JSON`);
  }
  return value;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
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

function isApproval(reply: unknown): reply is Approval {
  return isObject(reply) && STATUSES.some((status) => status === reply.status);
}

function closed(error: unknown, callId: string): Ruling {
  // fetch says only "fetch failed", and keeps the reason in `cause`.
  const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
  return {
    verdict: "BLOCK",
    proceed: false,
    reason: `[gate.error] Tallygate gave no ruling: ${cause}`,
    mode: "enforce",
    receipt: null,
    approval: null,
    findings: [],
    retry: false,
    callId,
  };
}
