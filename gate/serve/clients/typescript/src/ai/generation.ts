/**
 * One run of the SDK's loop. A call is checked in the `toolApproval` hook, where the run can pause.
 * Its tool then runs on that check, or has one made if the hook did not see this very call.
 */

import type { Judged } from "../calls.js";
import { CALLS, type Client } from "../client.js";
import { writeInput } from "../json.js";
import { isAsyncGeneratorFunction, isAsyncIterable, type Run, start, startLazily } from "../run.js";
import { type Context, contextOf, within } from "../scope.js";
import { pauseFor, resumedPause } from "./approval.js";
import { ownStatus } from "./own-approval.js";
import { own, type Question, type Settings, type Status, type Tool } from "./sdk.js";

export interface GatedOptions {
  /** Tells the errors that mean that nothing has happened. Only they can give a share back. */
  declined?: (error: unknown, tool: string) => boolean;
  /** The tools that the SDK does not run, and which may therefore go unjudged. */
  unjudged?: readonly string[];
}

type ToolCall = Question["toolCall"];

export function gateSettings(gate: Client, settings: Settings, options: GatedOptions): Settings {
  const generation = new Generation(gate, options);
  const given = Object.entries(settings.tools ?? {});
  const tools = given.map(([name, tool]) => [name, generation.gateTool(name, tool)]);
  return {
    ...settings,
    tools: settings.tools && Object.fromEntries(tools),
    toolApproval: async (question) =>
      generation.decide(question, await ownStatus(settings.toolApproval, question)),
  };
}

class Generation {
  readonly #gate: Client;
  readonly #options: GatedOptions;
  /** The context in which the run began. A stream may be read in another. */
  readonly #context: Context;
  /** The calls that have passed and not yet run. Each check is good for one run. */
  readonly #passed: { identity: string; judged: Judged }[] = [];

  constructor(gate: Client, options: GatedOptions) {
    this.#gate = gate;
    this.#options = options;
    this.#context = contextOf(gate);
  }

  async decide(question: Question, status: Status): Promise<Status> {
    const { toolCall, tools } = question;
    if (toolCall.providerExecuted || !isRunBySdk(own(tools, toolCall.toolName))) return status;
    const pause = resumedPause(question);
    // A check charges the call, so it waits until the program's own settings let the call go.
    if (status.type === "denied" || (status.type === "user-approval" && !pause)) return status;

    const identity = identityOf(toolCall);
    const judged = await this.#admit(toolCall, pause);
    const { proceed, approval, reason } = judged.ruling;
    if (proceed) {
      this.#passed.push({ identity, judged });
      return status;
    }
    // On a resume the SDK takes a second pause for a yes, and nobody resumes a subagent.
    const canPause = pause === undefined && !this.#context.inTool;
    return approval && canPause ? pauseFor(approval, reason) : { type: "denied", reason };
  }

  gateTool(name: string, tool: Tool): Tool {
    if (!isRunBySdk(tool)) {
      if (this.#options.unjudged?.includes(name)) return tool;
      throw new TypeError(
        `Tallygate cannot stop the tool ${JSON.stringify(name)}, because the SDK does not run it. ` +
          "Give it an `execute`, or name it in the option `unjudged` of `gated`.",
      );
    }
    const execute: Tool["execute"] = (input, options) => {
      const call = { toolName: name, toolCallId: options?.toolCallId, input };
      return this.#execute(call, tool.execute, () => tool.execute(input, options));
    };
    const caller = tool.experimental_toolCaller;
    const bind = caller?.bind?.bind(caller);
    return copyWith(tool, {
      execute,
      ...(bind && {
        experimental_toolCaller: { ...caller, bind: (tools) => this.gateTool(name, bind(tools)) },
      }),
    });
  }

  #execute(call: ToolCall, execute: object, work: () => unknown): unknown {
    const identity = identityOf(call);
    const index = this.#passed.findIndex((passed) => passed.identity === identity);
    const [passed] = index < 0 ? [] : this.#passed.splice(index, 1);
    if (passed) return start(this.#run(call, passed.judged), work, isAsyncIterable);

    const judge = async () => this.#run(call, await this.#admit(call));
    if (isAsyncGeneratorFunction(execute)) return startLazily(judge, work);
    return judge().then((run) => lastOf(start(run, work, isAsyncIterable)));
  }

  /**
   * A provider's ids can repeat, so each gets a suffix. That of a resume is the same whenever its
   * messages are sent, so the service knows a spent approval and does not ask a person again.
   */
  #admit({ toolName, toolCallId, input }: ToolCall, suffix: string = crypto.randomUUID()) {
    const scope = { ...this.#context.scope, callId: `${toolCallId}.${suffix}` };
    return this.#gate[CALLS].admit({ tool: toolName, args: [input], scope });
  }

  #run({ toolName }: ToolCall, judged: Judged): Run {
    const inner = { scope: { ...this.#context.scope, callId: undefined }, inTool: true };
    return {
      judged,
      enter: (work) => within(this.#gate, inner, work),
      declined: (error) => this.#options.declined?.(error, toolName) === true,
    };
  }
}

function isRunBySdk(tool: Tool | undefined): tool is Tool & Required<Pick<Tool, "execute">> {
  return typeof tool?.execute === "function" && !tool.isProviderExecuted;
}

/** It holds the input, since a callback can change that between the check and the run. */
function identityOf({ toolName, toolCallId, input }: ToolCall): string {
  return JSON.stringify([toolName, toolCallId]) + writeInput([input]).json;
}

/** Unlike a spread, it keeps methods and the properties that the SDK hides. */
function copyWith(tool: Tool, changes: Tool): Tool {
  const members = [tool, changes].map((it) => Object.getOwnPropertyDescriptors(it));
  return Object.create(Object.getPrototypeOf(tool), Object.assign({}, ...members));
}

/** The result of a tool that streams is its last value. */
async function lastOf(output: unknown): Promise<unknown> {
  if (!isAsyncIterable(output)) return output;
  let last: unknown;
  for await (last of output);
  return last;
}
