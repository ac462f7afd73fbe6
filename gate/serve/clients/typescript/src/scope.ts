/** Whose call it is, and how that follows a program's asynchronous steps. */

export interface Scope {
  /** Budgets and approvals belong to a session. Calls without one share a session. */
  session?: string | undefined;
  /** What you vouch for. Rules read it as `platform.*`. */
  platform?: Record<string, unknown> | undefined;
  /** The `tool_use_id`; a new one by default. */
  callId?: string | undefined;
}

/** The scope of one call. Each part is a value, or a function of the call's arguments. */
export type CallScope<Args extends unknown[]> = {
  [Part in keyof Scope]?: Scope[Part] | ((...args: Args) => Scope[Part]);
};

export function scopeFor<Args extends unknown[]>(given: CallScope<Args>, args: Args): Scope {
  const { session, platform, callId } = given;
  return {
    session: typeof session === "function" ? session(...args) : session,
    platform: typeof platform === "function" ? platform(...args) : platform,
    callId: typeof callId === "function" ? callId(...args) : callId,
  };
}

/** The nearer scope wins, and the platforms merge field by field. */
export function narrowed(outer: Scope, nearer: Scope): Scope {
  const fields = [outer, nearer].flatMap((scope) => Object.entries(scope.platform ?? {}));
  const given = fields.filter(([, value]) => value !== undefined);
  return {
    session: nearer.session ?? outer.session,
    platform: given.length > 0 ? Object.fromEntries(given) : undefined,
    callId: nearer.callId ?? outer.callId,
  };
}

/** What surrounds a piece of the program, for one client. */
export interface Context {
  scope: Scope;
  /** Whether this is the work of an agent's tool, which cannot pause for a person. */
  inTool?: boolean;
}

interface Storage {
  getStore(): Map<object, Context> | undefined;
  run<Result>(store: Map<object, Context>, work: () => Result): Result;
}

// An import of node:async_hooks would keep the package from loading in a browser or at the edge.
const Storage =
  (globalThis as { AsyncLocalStorage?: new () => Storage }).AsyncLocalStorage ??
  globalThis.process?.getBuiltinModule?.("node:async_hooks").AsyncLocalStorage;
/** All clients share one, because Node keeps each for good and a program may make many clients. */
const storage: Storage | undefined = Storage && new Storage();

export const canKeepContext = storage !== undefined;

export function contextOf(owner: object): Context {
  return storage?.getStore()?.get(owner) ?? { scope: {} };
}

export function within<Result>(owner: object, context: Context, work: () => Result): Result {
  return storage ? storage.run(new Map(storage.getStore()).set(owner, context), work) : work();
}
