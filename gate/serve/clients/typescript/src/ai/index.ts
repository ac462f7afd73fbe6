/**
 * The adapter for the Vercel AI SDK. It is given the program's own `ai` and imports none, because a
 * package that is installed from a folder would find another copy.
 */

import type { Client } from "../client.js";
import { type GatedOptions, gateSettings } from "./generation.js";
import type { AgentSettings, Settings } from "./sdk.js";

export { approvalOf } from "./approval.js";
export type { GatedOptions };

interface Sdk {
  generateText?: (settings: never) => unknown;
  streamText?: (settings: never) => unknown;
  ToolLoopAgent?: new (settings: never) => object;
}

type PrepareCall = AgentSettings["prepareCall"];

/** What each gated `prepareCall` wraps, so that an agent made of another's settings is gated once. */
const ownPreparations = new WeakMap<object, PrepareCall>();

/**
 * Gives the `generateText`, `streamText` and `ToolLoopAgent` of `sdk` with their own types. Each
 * has every tool call judged by `gate`.
 */
export function gated<Given extends Sdk>(
  gate: Client,
  sdk: Given,
  options: GatedOptions = {},
): Pick<Given, keyof Given & keyof Sdk> {
  const { generateText, streamText, ToolLoopAgent } = sdk;
  if (!generateText && !streamText && !ToolLoopAgent) {
    throw new TypeError('`gated` needs the SDK, as `import * as ai from "ai"` gives it');
  }
  const gating = (settings: Settings) => gateSettings(gate, settings, options) as never;
  const gatedSdk: Sdk = {
    ...(generateText && { generateText: async (settings) => generateText(gating(settings)) }),
    ...(streamText && { streamText: (settings) => streamText(gating(settings)) }),
    ...(ToolLoopAgent && { ToolLoopAgent: gatedAgent(ToolLoopAgent, gating) }),
  };
  return gatedSdk as Given;
}

/** `prepareCall` has the last word on each run's tools and approvals, so the gate comes after it. */
function gatedAgent(
  Agent: NonNullable<Sdk["ToolLoopAgent"]>,
  gating: (settings: Settings) => Settings,
) {
  return class ToolLoopAgent extends Agent {
    constructor(settings: AgentSettings) {
      const given = settings.prepareCall;
      const own = given && ownPreparations.has(given) ? ownPreparations.get(given) : given;
      const prepareCall: PrepareCall = async (call) => gating((await own?.(call)) ?? call);
      ownPreparations.set(prepareCall, own);
      super({ ...settings, prepareCall } as never);
    }
  };
}
