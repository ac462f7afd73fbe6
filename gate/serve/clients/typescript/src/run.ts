/** Running a tool that has been judged, and reporting how it ended. */

import type { Judged } from "./calls.js";
import { Stopped } from "./ruling.js";
import { isObject } from "./transport.js";

export interface Run {
  judged: Judged;
  /** Runs a piece of the tool in its context. */
  enter<Result>(work: () => Result): Result;
  declined: ((error: unknown) => boolean) | undefined;
}

/** Gives the tool's stream at once if `isStream` finds one, and otherwise a promise of its result. */
export function start(run: Run, tool: () => unknown, isStream: typeof isAsyncIterable): unknown {
  if (!run.judged.ruling.proceed) return Promise.reject(new Stopped(run.judged.ruling));
  try {
    const output = run.enter(tool);
    if (isStream(output)) return follow(run, output);
    // Some promises, such as a query's, start their work only in `then`.
    const settling = run.enter(async () => await output);
    return finish(run, settling);
  } catch (error) {
    return finish(run, Promise.reject(error));
  }
}

/** For a tool that is an async generator function. It is judged when its first value is asked for. */
export async function* startLazily(judge: () => Promise<Run>, tool: () => unknown) {
  return yield* (await start(await judge(), tool, isAsyncIterable)) as AsyncGenerator;
}

export function isAsyncIterable(value: unknown): value is AsyncIterable<unknown> {
  return isObject(value) && Symbol.asyncIterator in value;
}

/** Unlike other streams, a generator does its work only as it is read. */
export function isAsyncGenerator(value: unknown): value is AsyncIterable<unknown> {
  return isAsyncIterable(value) && "next" in value && "throw" in value;
}

export function isAsyncGeneratorFunction(tool: object): boolean {
  return Reflect.get(tool, Symbol.toStringTag) === "AsyncGeneratorFunction";
}

async function finish(run: Run, output: Promise<unknown>): Promise<unknown> {
  let result: unknown;
  try {
    result = await output;
  } catch (error) {
    await run.judged.report({ succeeded: false, is_interrupt: !isDeclined(run, error) });
    throw error;
  }
  await run.judged.report({ succeeded: true });
  return result;
}

async function* follow(run: Run, stream: AsyncIterable<unknown>) {
  // A stream that its reader abandons may have had its effect.
  let outcome = { succeeded: false, is_interrupt: true };
  try {
    const result: unknown = yield* stepwiseWithin(run, stream);
    outcome = { succeeded: true, is_interrupt: false };
    return result;
  } catch (error) {
    outcome.is_interrupt = !isDeclined(run, error);
    throw error;
  } finally {
    await run.judged.report(outcome);
  }
}

/** Each step of a generator would otherwise run in the context of its reader. */
function stepwiseWithin({ enter }: Run, stream: AsyncIterable<unknown>): AsyncIterable<unknown> {
  const steps = stream[Symbol.asyncIterator]();
  const entering = (step: (value: unknown) => Promise<IteratorResult<unknown>>) => {
    return (value: unknown) => enter(() => step.call(steps, value));
  };
  const entered = {
    next: entering(steps.next),
    ...(steps.return && { return: entering(steps.return) }),
    ...(steps.throw && { throw: entering(steps.throw) }),
  };
  return { [Symbol.asyncIterator]: () => entered };
}

/** A test that throws must not cost the tool's own error or its outcome. */
function isDeclined({ declined }: Run, error: unknown): boolean {
  try {
    return declined?.(error) === true;
  } catch {
    return false;
  }
}
