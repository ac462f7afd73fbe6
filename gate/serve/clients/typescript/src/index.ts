/** A client for tallygate-serve that fails closed: whatever goes wrong, the answer is BLOCK. */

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
  receipt: { log: string; seq: number; hash: string } | null;
  /** The id of the approval that the call waits for. */
  approval: string | null;
  findings: Finding[];
  /** The `tool_use_id` under which the call was sent. */
  callId: string;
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

  /** Has one call judged. It never rejects. */
  async check(tool: string, input: object): Promise<Ruling> {
    const callId = crypto.randomUUID();
    try {
      const reply = await this.#post("/v1/check", call(tool, input, callId));
      if (!isRuling(reply)) throw new Error("the reply is no ruling");
      return { ...reply, callId };
    } catch (error) {
      return closed(error, callId);
    }
  }

  /** Reports how a call that ran turned out, and tells whether that is now on record. */
  report(tool: string, input: object, callId: string, succeeded: boolean): Promise<boolean> {
    return this.#post("/v1/outcomes", { ...call(tool, input, callId), succeeded }).then(
      () => true,
      () => false,
    );
  }

  /** Wraps a tool so that it rejects with `Stopped` unless it may run. Its first argument is judged. */
  guard<Input extends object, Rest extends unknown[], Output>(
    tool: string,
    run: (input: Input, ...rest: Rest) => Output,
  ): (input: Input, ...rest: Rest) => Promise<Awaited<Output>> {
    return async (input, ...rest): Promise<Awaited<Output>> => {
      const ruling = await this.check(tool, input);
      if (!ruling.proceed) throw new Stopped(ruling);
      let succeeded = false;
      try {
        const output = await run(input, ...rest);
        succeeded = true;
        return output;
      } finally {
        await this.report(tool, input, ruling.callId, succeeded);
      }
    };
  }

  async #post(path: string, fields: object): Promise<unknown> {
    const headers = new Headers({ "Content-Type": "application/json" });
    if (this.#key) headers.set("Authorization", `Bearer ${this.#key.trim()}`);
    const response = await fetch(this.#url + path, {
      method: "POST",
      headers,
      body: JSON.stringify({ ...this.#context, ...fields }, refuseNonFinite),
      redirect: "error",
      signal: AbortSignal.timeout(this.#timeoutMs),
    });
    if (response.status === 200) return response.json();
    const said: unknown = await response.json().catch(() => null);
    const cause = isObject(said) && typeof said.error === "string" ? said.error : "no cause given";
    throw new Error(`status ${response.status}, ${cause}`);
  }
}

function call(tool: string, input: object, callId: string): object {
  return { tool_name: tool, tool_input: input, tool_use_id: callId };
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
    callId,
  };
}
