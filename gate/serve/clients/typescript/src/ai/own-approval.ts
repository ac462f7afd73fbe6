/** The program's own approval settings. The SDK skips them once `toolApproval` is a function. */

import { type GivenStatus, own, type Question, type Schema, type Settings } from "./sdk.js";

export async function ownStatus(setting: Settings["toolApproval"], question: Question) {
  const status = (await givenStatus(setting, question)) ?? "not-applicable";
  return typeof status === "string" ? { type: status } : status;
}

/** The order is the SDK's: one function for all, then the entry for the tool, then the tool. */
async function givenStatus(
  setting: Settings["toolApproval"],
  question: Question,
): Promise<GivenStatus> {
  if (typeof setting === "function") return setting(question);
  const { toolCall, tools, toolsContext, runtimeContext, messages } = question;
  const { toolName, toolCallId, input } = toolCall;
  const tool = own(tools, toolName);
  const context = () => validated(own(toolsContext, toolName), tool?.contextSchema, toolName);

  const entry = own(setting, toolName);
  if (typeof entry === "function") {
    return entry(input, { toolCallId, messages, toolContext: await context(), runtimeContext });
  }
  if (entry) return entry;
  const isNeeded =
    typeof tool?.needsApproval === "function"
      ? await tool.needsApproval(input, { toolCallId, messages, context: await context() })
      : tool?.needsApproval;
  return isNeeded ? "user-approval" : undefined;
}

/** A tool's context with the defaults and transforms of its schema. */
async function validated(
  context: unknown,
  schema: Schema | undefined,
  tool: string,
): Promise<unknown> {
  if (!schema) return context;
  if ("~standard" in schema) {
    const { value, issues } = await schema["~standard"].validate(context);
    if (!issues) return value;
  } else if (typeof schema === "function") {
    return validated(context, schema(), tool);
  } else {
    const result = (await schema.validate?.(context)) ?? { success: true, value: context };
    if (result.success) return result.value;
  }
  throw new TypeError(`the context of the tool ${tool} does not fit its contextSchema`);
}
