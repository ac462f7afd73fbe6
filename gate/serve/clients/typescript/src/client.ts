import { type AnswerOptions, type Approval, awaitAnswer, giveAnswer } from "./approvals.js";
import { Calls, unreported } from "./calls.js";
import { closed, type Ruling } from "./ruling.js";
import { isAsyncGenerator, isAsyncGeneratorFunction, type Run, start, startLazily } from "./run.js";
import {
  type CallScope,
  canKeepContext,
  contextOf,
  narrowed,
  type Scope,
  scopeFor,
  within,
} from "./scope.js";
import { Transport } from "./transport.js";
import { Trial } from "./trial.js";

/** The way in for adapters. The package does not export it. */
export const CALLS = Symbol("calls");

export interface Options extends Omit<Scope, "callId"> {
  /** `TALLYGATE_API_KEY` by default. */
  key?: string;
  /** The folder that relative paths start from; this process's by default. */
  cwd?: string;
  /** For a service that runs with `--facts request`. */
  facts?: Record<string, unknown>;
  /** The limit on a whole request; 30 s by default. */
  timeoutMs?: number;
  /** Lets calls run while the service cannot be reached, until it says that a rule is enforced. */
  observeTrial?: boolean;
}

export interface GuardOptions<Args extends unknown[]> extends CallScope<Args> {
  /** What is judged, if that is not the first argument. */
  input?: (...args: Args) => object;
  /** Tells the errors that mean that nothing has happened. Only they can give a share back. */
  declined?: (error: unknown) => boolean;
}

/** A tool that gives `any`, or that only throws, would otherwise pass for a generator. */
type Generated<Output> = [Output] extends [PromiseLike<unknown>]
  ? Promise<Awaited<Output>>
  : Output;

/** Only the tool decides its arguments. `NoInfer` would refuse a function that reads fewer of them. */
type Known<Args extends unknown[]> = [Args][Args extends unknown ? 0 : never];

/** A program's view of the service. One client can serve all its sessions. */
export class Client {
  readonly [CALLS]: Calls;
  readonly #service: Transport;
  readonly #trial: Trial;

  constructor(url: string, options?: Options);
  constructor(url: string, session: string | undefined, options?: Options);
  constructor(url: string, second?: string | Options, third?: Options) {
    const options =
      typeof second === "object" && second !== null
        ? second
        : { ...third, session: second ?? third?.session };
    const { session, platform, facts, timeoutMs, observeTrial } = options;
    const key = options.key ?? globalThis.process?.env.TALLYGATE_API_KEY;
    const cwd = options.cwd ?? globalThis.process?.cwd();
    this.#service = new Transport(url, key, timeoutMs ?? 30_000);
    this.#trial = new Trial(this.#service, observeTrial === true);
    this[CALLS] = new Calls(this.#service, this.#trial, { session, platform, cwd, facts });
  }

  /** How many calls ran in an observe trial of which the service has not yet been told. */
  get unrecorded(): number {
    return this.#trial.unrecorded;
  }

  /** Runs `work`. All calls that it makes, however much later, are in `scope`. */
  context<Result>(scope: Scope, work: () => Result): Result {
    if (!canKeepContext) {
      throw new Error(
        "`context` needs AsyncLocalStorage, as in Node 20.16 or later. Give each call its scope.",
      );
    }
    const outer = contextOf(this);
    return within(this, { ...outer, scope: narrowed(outer.scope, scope) }, work);
  }

  /** Has one call judged. It never rejects. Give a call id, alone or in `scope`, to repeat a check. */
  async check<Input extends object>(
    tool: string,
    input: Input,
    scope: string | CallScope<[Input]> = {},
  ): Promise<Ruling> {
    try {
      const given = typeof scope === "string" ? { callId: scope } : scope;
      const call = { tool, args: [input], scope: this.#scope(given, [input]) };
      return (await this[CALLS].check(call)).ruling;
    } catch (error) {
      return closed(error, crypto.randomUUID());
    }
  }

  /**
   * Reports how a call that ran turned out, and tells whether that is now on record. A failure can
   * give the call's share back, so report none that may have had an effect.
   */
  async report<Input extends object>(
    tool: string,
    input: Input,
    callId: string,
    succeeded: boolean,
    scope: Omit<CallScope<[Input]>, "callId"> = {},
  ): Promise<boolean> {
    try {
      const call = { tool, args: [input], scope: this.#scope(scope, [input]) };
      return await this[CALLS].report(call, callId, { succeeded });
    } catch {
      return false;
    }
  }

  /**
   * Fetches an approval, after waiting up to `waitMs` while it is pending. Once it is approved, make
   * the same call again. It rejects if the service does not give it.
   */
  approval(id: string, waitMs = 0): Promise<Approval> {
    return awaitAnswer(this.#service, id, waitMs);
  }

  /** Passes a person's answer on. It rejects if the service does not take it. */
  answer(id: string, approved: boolean, options: AnswerOptions): Promise<Approval> {
    return giveAnswer(this.#service, id, approved, options);
  }

  /**
   * Wraps a tool so that it rejects with `Stopped` unless it may run. Its first argument is judged.
   * An async generator function stays one, and is judged when its first value is asked for.
   */
  guard<This, Args extends unknown[], Output extends AsyncGenerator<unknown>>(
    tool: string,
    run: (this: This, ...args: Args) => Output,
    options?: GuardOptions<Known<Args>>,
  ): (this: This, ...args: Args) => Generated<Output>;
  guard<This, Args extends unknown[], Output>(
    tool: string,
    run: (this: This, ...args: Args) => Output,
    options?: GuardOptions<Known<Args>>,
  ): (this: This, ...args: Args) => Promise<Awaited<Output>>;
  guard(tool: string, run: (...args: unknown[]) => unknown, options: GuardOptions<unknown[]> = {}) {
    const client = this;
    const { input, declined } = options;
    function prepare(self: unknown, args: unknown[]) {
      const context = contextOf(client);
      // The calls that a tool makes are not the call that the context's id names.
      const inner = { ...context, scope: { ...context.scope, callId: undefined } };
      const admit = async () => {
        const scope = narrowed(context.scope, scopeFor(options, args));
        return client[CALLS].admit({ tool, args: input ? [input(...args)] : args, scope });
      };
      const judge = async (): Promise<Run> => ({
        judged: await admit().catch((error) => unreported(closed(error, crypto.randomUUID()))),
        enter: (work) => within(client, inner, work),
        declined,
      });
      return { judge, work: () => run.apply(self, args) };
    }
    function guarded(this: unknown, ...args: unknown[]) {
      const { judge, work } = prepare(this, args);
      return isAsyncGeneratorFunction(run)
        ? startLazily(judge, work)
        : judge().then((judged) => start(judged, work, isAsyncGenerator));
    }
    // With the tool's prototype, a generator function is still known as one.
    Object.setPrototypeOf(guarded, Object.getPrototypeOf(run));
    return Object.defineProperty(guarded, "name", { value: run.name });
  }

  #scope<Args extends unknown[]>(given: CallScope<Args>, args: Args): Scope {
    return narrowed(contextOf(this).scope, scopeFor(given, args));
  }
}
