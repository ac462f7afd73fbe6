//! Every key of a policy file.

use super::Key;
use super::Shape::{
    self, Any, Bare, Bool, Count, Date, Duration, Expression, List, Map, Name, Number, Several,
    Short, Table, Text, Word,
};
use crate::{library, packs, routes};

pub(crate) fn policy_keys() -> Vec<Key> {
    SETTINGS.iter().chain(RULES).chain(library::tables()).copied().collect()
}

pub(crate) fn pack_keys() -> Vec<Key> {
    [RULES, &[Key::optional("evidence", Any, "The evidence pack's own tables")]].concat()
}

const STOP: Shape = Word(&["BLOCK", "ESCALATE"]);
const VERDICT: Shape = Word(&["BLOCK", "ESCALATE", "ALLOW"]);
const EXAMPLES: Shape = List(&Short(&[CALL, WORLD, EXAMPLE]));

#[rustfmt::skip]
const SETTINGS: &[Key] = &[
    Key::optional("version", Count, "The version of the policy format: 1"),
    Key::optional("mode", Word(&["observe", "enforce"]), "Whether findings are only recorded (the default), or acted on"),
    Key::optional("packs", List(&Word(packs::NAMES)), "The built-in packs to load; by default guard, infra and self"),
    Key::optional("escalation", Word(&["ask", "queue"]), "Where an ESCALATE goes: the host's prompt (the default), or `tallygate approve`"),
    Key::optional("decider", Several(&Text), "A program, with its arguments, that may settle an ESCALATE about local work"),
    Key::optional("shadow", Text, "The path of a policy that is decided beside this one and never acts"),
    Key::optional("mandate", Table(&[MANDATE]), "On whose authority the agent acts, and within which limits"),
    Key::optional("rules", Map(&Word(&["enforce", "observe", "off"])), "A mode for each pattern of rule ids; the most specific pattern wins"),
    Key::optional("cases", Table(&[CASES]), "Where case folders and their markers lie, and which arguments name a case"),
    Key::optional("approvals", Table(&[APPROVALS]), "How staged calls wait for a person"),
    Key::optional("receipts", Table(&[RECEIPTS]), "How receipts are written and kept"),
    Key::optional("serve", Table(&[SERVE]), "The keys of the HTTP service"),
    Key::optional("route", List(&routes::ROUTE), "Gives tools a family, and says what their arguments mean; the first match wins, before the built-in routes"),
    crate::compile::programs::KEY,
    Key::optional("exception", List(&Table(&[EXCEPTION])), "Lifts a rule's findings under a condition"),
    Key::optional("scenario", List(&Table(&[SCENARIO, WORLD])), "Calls with their expected verdicts, for `tallygate policy test`"),
];

#[rustfmt::skip]
const RULES: &[Key] = &[
    Key::optional("constants", Map(&Any), "Values that expressions read as const.NAME"),
    Key::optional("define", Map(&Expression), "Named expressions, as `name` or `name(a, b)`"),
    Key::optional("contract", List(&Table(&[CONTRACT])), "A group of rules over the same calls"),
];

#[rustfmt::skip]
const MANDATE: &[Key] = &[
    Key::optional("status", Word(&["active", "suspended"]), "Suspended blocks every call, in observe mode too"),
    Key::optional("principal", Text, "On whose behalf the agent acts"),
    Key::optional("contact", Text, "Whom to ask; named in every stop that this layer makes"),
    Key::optional("expires", Date, "From this moment every call is BLOCK; a date means its start in UTC"),
    Key::optional("unknown_tool", VERDICT, "The verdict on a tool that has no route; BLOCK by default"),
    Key::optional("on_error", STOP, "The verdict when a rule or the gate itself fails; BLOCK by default"),
    Key::optional("quiet_tools", List(&Text), "Patterns of tools whose uneventful calls get no receipt"),
    Key::optional("limits", Map(&Any), "Values that expressions read as mandate.limits.NAME"),
];

#[rustfmt::skip]
const CASES: &[Key] = &[
    Key::optional("root", Text, "The folder in which each folder is a case, relative to the project"),
    Key::optional("id", Several(&Text), "The path in a call that names its case, such as tool.input.customer_id"),
    Key::optional("markers", Text, "The folder in a case in which each file is a marker; .markers by default"),
];

#[rustfmt::skip]
const APPROVALS: &[Key] = &[
    Key::optional("ttl", Duration, "How long a staged call and its approval last; an hour by default"),
    Key::optional("defer", Bool, "Whether an unattended host is told to pause on a staged call"),
    Key::optional("notify", Several(&Text), "A program, with its arguments, that hears of each staged call"),
    Key::optional("url", Text, "The address at which approvers reach the service; the notifier then gets a link to the page"),
];

#[rustfmt::skip]
const RECEIPTS: &[Key] = &[
    Key::optional("sync", Word(&["stops", "always"]), "Which receipts are flushed to disk before the answer"),
    Key::optional("redact", List(&Text), "Regular expressions for more secrets to keep out of receipts"),
    Key::optional("redact_personal", Several(&Word(&["email", "iban", "national-id"])), "The kinds of personal data to keep out of receipts"),
    Key::optional("keep_receipts_days", Count, "The age at which `tallygate prune` removes receipts"),
    Key::optional("keep_bodies_days", Count, "The age at which `tallygate prune` removes bodies"),
    Key::optional("legal_hold", Bool, "Whether pruning and erasure are refused"),
];

#[rustfmt::skip]
const SERVE: &[Key] = &[
    Key::optional("api_key", Text, "The bearer key of callers"),
    Key::optional("approver_key", Text, "The bearer key of those who answer staged calls"),
];

#[rustfmt::skip]
const CONTRACT: &[Key] = &[
    Key::required("id", Text, "The first part of its rules' ids"),
    Key::optional("description", Text, "What it is for"),
    Key::optional("families", Several(&Name), "The families whose calls it sees; all if there are none"),
    Key::optional("applies_when", Expression, "It sees only the calls for which this is true"),
    Key::optional("require", List(&Short(&[REQUIRE])), "State without which it refuses to judge"),
    Key::optional("on_missing", STOP, "The verdict when it refuses to judge; BLOCK by default"),
    Key::optional("totals", Map(&Bare(&[TOTAL, COUNTED])), "What a call that runs adds to session.totals.NAME, or with `by` to totals.NAME"),
    Key::optional("marks", Map(&Expression), "When a call that runs sets session.marks.NAME"),
    Key::optional("rates", Map(&Short(&[RATE, COUNTED])), "For how long a call that runs counts in session.rates.NAME, or with `by` in rates.NAME"),
    Key::optional("give_back_on_failure", Bool, "Whether a call that is reported as failed gets back what it added to this contract's totals and rates"),
    Key::optional("constraint", List(&Table(&[CONSTRAINT])), "One rule"),
];

#[rustfmt::skip]
const REQUIRE: &[Key] = &[
    Key::required("path", Text, "A dotted path, such as tool.input.amount"),
    Key::optional("type", Word(&["number", "integer", "string", "bool", "boolean", "list", "array", "map", "object", "any"]), "What must be there; by default anything but null"),
];

#[rustfmt::skip]
const RATE: &[Key] = &[
    Key::required("window", Duration, "For how long a call counts"),
];

#[rustfmt::skip]
const TOTAL: &[Key] = &[
    Key::required("sum", Expression, "The amount that a call adds"),
    Key::optional("window", Duration, "For how long an amount counts; it goes with `by`"),
];

#[rustfmt::skip]
const COUNTED: &[Key] = &[
    Key::optional("by", Several(&Expression), "The key, such as a customer's id, under which calls count across sessions; several make one key"),
    Key::optional("when", Expression, "Only calls for which this is true count"),
];

#[rustfmt::skip]
const CONSTRAINT: &[Key] = &[
    Key::required("id", Text, "The last part of the rule's id"),
    Key::optional("description", Text, "What it stops, in one line"),
    Key::optional("for_each", Several(&Text), "`NAME in LIST`, to judge each element; several of them nest"),
    Key::optional("when", Expression, "The rule is skipped where this is false"),
    Key::optional("holds", Expression, "The rule objects when this is false"),
    Key::optional("forbids", Expression, "The rule objects when this is true"),
    Key::optional("otherwise", STOP, "The verdict when it objects; BLOCK by default"),
    Key::optional("reason", Text, "What the agent is told; {expressions} are filled in"),
    Key::optional("remedy", Text, "What to do instead; {expressions} are filled in"),
    Key::optional("settled_by", Several(&Word(&["decider", "override"])), "What may let its findings pass, besides a person's approval; by default nothing"),
    Key::optional("approvers", Count, "How many different people must approve its findings; one by default"),
    Key::optional("offer_by_hand", Bool, "Whether the agent is told that the person can run a blocked command by hand; true by default"),
    Key::optional("tier", Word(&["external", "irreversible"]), "The tier that it holds back, under which its staged calls are listed"),
    Key::optional("hits", EXAMPLES, "Calls to which it must object"),
    Key::optional("passes", EXAMPLES, "Calls to which it must not object"),
];

#[rustfmt::skip]
const EXCEPTION: &[Key] = &[
    Key::required("rule", Text, "A rule's id, in which * stands for anything"),
    Key::required("reason", Text, "Why the rule does not apply"),
    Key::optional("id", Text, "How receipts name it; by default its rule and a number"),
    Key::optional("when", Expression, "It applies only where this is true"),
    Key::optional("owner", Text, "Who answers for it"),
    Key::optional("expires", Date, "From this moment it no longer applies; a date means its start in UTC"),
];

#[rustfmt::skip]
const SCENARIO: &[Key] = &[
    Key::required("name", Text, "What it shows"),
    Key::required("step", List(&Table(&[CALL, WORLD, STEP])), "One call; the world that it names stays for the next"),
];

#[rustfmt::skip]
const STEP: &[Key] = &[
    Key::required("expect", VERDICT, "The call's verdict"),
    Key::optional("rule", Text, "A rule that must be among the findings"),
    Key::optional("after", Duration, "The time that passes before the call"),
    Key::optional("approved", Bool, "Whether a person lets an escalated call run"),
    Key::optional("failed", Bool, "Whether the call is reported as failed once it has run; by default nothing is reported"),
];

#[rustfmt::skip]
const EXAMPLE: &[Key] = &[
    Key::optional("policy", Text, "Policy text to lay over the policy for this example"),
];

#[rustfmt::skip]
const CALL: &[Key] = &[
    Key::optional("command", Text, "A shell command"),
    Key::optional("tool", Text, "The tool's name; Bash by default"),
    Key::optional("input", Map(&Any), "The tool's arguments"),
    Key::optional("cwd", Text, "The call's folder; the project by default"),
    Key::optional("platform", Map(&Any), "What the payload's author says"),
    Key::optional("session", Text, "The call's session; those that name none share one"),
    Key::optional("caller", Text, "The name of the key with which it comes to the service"),
    Key::optional("id", Text, "The call's id, which a retry repeats"),
    Key::optional("annotations", Table(&[HINTS]), "What the tool's MCP server says of it"),
    Key::optional("definition", Word(&["none", "pinned", "changed", "unknown"]), "How the tool's definition stands to its pin; none by default"),
    Key::optional("listing", Word(&["none", "current", "outdated"]), "How recently the tool was listed; none by default"),
];

#[rustfmt::skip]
const HINTS: &[Key] = &[
    Key::optional("readOnlyHint", Bool, "That it changes nothing"),
    Key::optional("destructiveHint", Bool, "That it may destroy something"),
    Key::optional("idempotentHint", Bool, "That repeating it changes nothing more"),
    Key::optional("openWorldHint", Bool, "That it deals with the outside world"),
];

#[rustfmt::skip]
const WORLD: &[Key] = &[
    Key::optional("at", Date, "The time"),
    Key::optional("branch", Text, "The branch; main by default"),
    Key::optional("files", List(&Text), "Committed files, and folders with a final slash"),
    Key::optional("scripts", List(&Text), "Committed shell scripts"),
    Key::optional("unsaved", Map(&Word(&["changed", "staged", "untracked", "ignored", "outside-git", "history", "stashed", "unchecked"])), "Files that no commit holds, each with how it stands"),
    Key::optional("links", Map(&Text), "Symbolic links, each with where it leads"),
    Key::optional("totals", Map(&Number), "What each total holds beforehand, in the session or under the call's key"),
    Key::optional("marks", List(&Text), "Marks that the session has"),
    Key::optional("rates", Map(&Count), "How many calls count in each rate beforehand, in the session or under the call's key"),
    Key::optional("facts", Map(&Any), "Answers to other questions, as receipts store them"),
];
