/** A trial in observe mode: calls run while the service is away, and are then recorded as a gap. */

import { isEnforcing } from "./ruling.js";
import { Garbled, isObject, type Transport } from "./transport.js";

/** The pause between two tries to record a gap, and the limit on each. */
const RETRY_MS = 3000;
/** An outcome follows its call closely, so the ids of older calls can be forgotten. */
const REMEMBERED_CALLS = 10_000;

export class Trial {
  /** The trials that still have a count. */
  static readonly #owing = new Set<Trial>();
  static #watchesExit = false;

  unrecorded = 0;
  readonly #service: Transport;
  /** The ids of the calls that ran unjudged. The service must get no outcome of theirs. */
  readonly #admitted = new Set<string>();
  #lasts: boolean;
  /** When the first of the unrecorded calls ran. */
  #since = 0;
  #inOutage = false;
  #delivering = false;
  #triedAtExit = false;
  #retry: ReturnType<typeof setTimeout> | undefined;

  constructor(service: Transport, isWanted: boolean) {
    this.#service = service;
    this.#lasts = isWanted;
  }

  /** Tells whether a call that did not reach the service may run, and if so counts it. */
  admits(callId: string, cause: Error): boolean {
    if (!this.#lasts) return false;
    if (!this.#inOutage) {
      console.warn(`Tallygate cannot be reached (${cause.message}). Calls run unjudged, on trial.`);
    }
    this.#inOutage = true;
    this.#triedAtExit = false;
    if (this.unrecorded === 0) this.#since = Date.now();
    this.unrecorded += 1;
    const [oldest] = this.#admitted.add(callId);
    if (oldest && this.#admitted.size > REMEMBERED_CALLS) this.#admitted.delete(oldest);
    Trial.#owing.add(this);
    Trial.#watchExit();
    this.#retryLater();
    return true;
  }

  hasAdmitted(callId: string): boolean {
    return this.#admitted.has(callId);
  }

  /** Notes that the service has judged a call, which shows that it is back. */
  noteJudged(callId: string): void {
    this.#admitted.delete(callId);
    void this.#deliver();
  }

  /** Makes a request whose answer says whether anything is enforced. */
  async ask(path: string, body: string, timeoutMs = this.#service.timeoutMs): Promise<unknown> {
    try {
      const reply = await this.#service.request(path, body, { timeoutMs });
      this.#inOutage = false;
      this.#lasts &&= !isEnforcing(reply);
      return reply;
    } catch (error) {
      if (error instanceof Garbled) this.#lasts = false;
      throw error;
    }
  }

  /** Sends the count, if there is one. It never rejects. */
  async #deliver(): Promise<void> {
    const calls = this.unrecorded;
    if (calls === 0 || this.#delivering) return;
    this.#delivering = true;
    const timeoutMs = Math.min(this.#service.timeoutMs, RETRY_MS);
    const gap = JSON.stringify({ calls, seconds: Math.max(Date.now() - this.#since, 0) / 1000 });
    const reply = await this.ask("/v1/gaps", gap, timeoutMs).catch(() => null);
    this.#delivering = false;
    if (isObject(reply) && reply.recorded === true) this.unrecorded -= calls;
    if (this.unrecorded > 0) this.#retryLater();
    else Trial.#owing.delete(this);
  }

  #retryLater(): void {
    this.#retry ??= setTimeout(() => {
      this.#retry = undefined;
      void this.#deliver();
    }, RETRY_MS);
    // A browser's timer is a number.
    this.#retry.unref?.();
  }

  static #watchExit(): void {
    if (Trial.#watchesExit) return;
    Trial.#watchesExit = true;
    globalThis.process?.on?.("beforeExit", () => {
      for (const trial of Trial.#owing) {
        // The request makes this event come again.
        if (!trial.#triedAtExit) void trial.#deliver();
        trial.#triedAtExit = true;
      }
    });
    globalThis.process?.on?.("exit", () => {
      for (const { unrecorded } of Trial.#owing) {
        console.warn(
          `Tallygate has no record of ${unrecorded} call(s) that ran while it was away.`,
        );
      }
    });
  }
}
