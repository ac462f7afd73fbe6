/** The parts of the SDK's types that the adapter reads. */

type Eventually<Value> = Value | PromiseLike<Value>;

export interface Settings {
  tools?: Record<string, Tool> | undefined;
  toolApproval?:
    | ((question: Question) => Eventually<GivenStatus>)
    | Record<string, GivenStatus | ((input: unknown, options: object) => Eventually<GivenStatus>)>;
}

export interface AgentSettings extends Settings {
  prepareCall?: ((call: Settings) => Eventually<Settings | undefined>) | undefined;
}

export interface Tool {
  execute?: (input: unknown, options: { toolCallId: string }) => unknown;
  needsApproval?: boolean | ((input: unknown, options: object) => Eventually<boolean>);
  isProviderExecuted?: boolean;
  contextSchema?: Schema;
  /** A tool that calls others, as code mode does, is made anew by `bind` for each step. */
  experimental_toolCaller?: { bind?: (tools: object) => Tool };
}

type Validation<Value> = Eventually<{ value?: unknown } & Value>;

/** A Standard Schema, one of the SDK's own, or a function that gives one. */
export type Schema =
  | { "~standard": { validate(value: unknown): Validation<{ issues?: unknown }> } }
  | { validate?: (value: unknown) => Validation<{ success: boolean }> }
  | (() => Schema);

/** What the `toolApproval` hook is given. */
export interface Question {
  toolCall: { toolCallId: string; toolName: string; input: unknown; providerExecuted?: boolean };
  tools: Record<string, Tool> | undefined;
  toolsContext: Record<string, unknown>;
  runtimeContext: unknown;
  messages: { role: string; content: string | Part[] }[];
}

export interface Part {
  type: string;
  toolCallId?: string;
  approvalId?: string;
}

export interface Status {
  type: "not-applicable" | "approved" | "denied" | "user-approval";
  reason?: string;
}

export type GivenStatus = Status | Status["type"] | undefined;

/** A tool's name may come from a browser, and must not find what all objects inherit. */
export function own<Value>(record: Record<string, Value> | undefined, name: string) {
  return record && Object.hasOwn(record, name) ? record[name] : undefined;
}
