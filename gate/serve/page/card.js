// One approval on the page. It is built once, and a refresh changes only where it stands.

import { element, text, tree } from "./inert.js";

const STATUSES = {
  pending: "Waiting",
  approved: "Approved",
  denied: "Denied",
  spent: "Approved and used",
  expired: "Expired",
  gone: "No longer on record",
};
const CLOCK = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});

export class Card {
  #parts = {};
  #approver;
  #isSending = false;

  /** `send(verb, comment)` answers the approval, and gives it as it then stands. */
  constructor(approval, approver, send) {
    this.#approver = approver;
    this.node = document.getElementById("card").content.firstElementChild.cloneNode(true);
    this.node.setAttribute("aria-label", `Approval ${approval.id}`);
    for (const part of this.node.querySelectorAll("[data-part]")) {
      this.#parts[part.dataset.part] = part;
    }
    const { tool, reason, gaps, input, platform, origin } = this.#parts;
    tool.append(text(approval.tool));
    reason.append(text(approval.reason));
    gaps.append(...gapsIn(approval));
    input.append(tree(approval.input));
    platform.append(tree(approval.platform));
    origin.append(...originOf(approval));
    for (const verb of ["approve", "deny"]) {
      this.#parts[verb].addEventListener("click", () => this.#answer(verb, send));
    }
    this.update(approval);
  }

  get isOpen() {
    return ["pending", "approved"].includes(this.approval.status);
  }

  update(approval) {
    const { status, expires, answers } = this.#parts;
    const known = this.approval?.answers.length ?? -1;
    // A refresh that set out before an answer may come back after it.
    if (approval.answers.length < known) return;
    this.approval = approval;
    if (approval.answers.length > known) {
      const given = approval.answers.map(answerLine);
      answers.replaceChildren(...(given.length ? given : [element("li", "note", "None yet.")]));
    }
    const approved = approval.answers.filter((answer) => answer.approved).length;
    const isCounted = approval.status === "pending" && Number(approval.approvers) > 1;
    const count = isCounted ? `: ${approved} of ${approval.approvers}` : "";
    this.node.dataset.status = approval.status;
    status.textContent = STATUSES[approval.status] + count;
    expires.textContent = this.isOpen ? `until ${when(approval.expires)}` : "";
    this.#offerAnswers();
  }

  #offerAnswers() {
    const { status, answers } = this.approval;
    const hasAnswered = answers.some((answer) => answer.key === this.#approver);
    this.#parts.approve.disabled = this.#isSending || status !== "pending" || hasAnswered;
    this.#parts.deny.disabled = this.#isSending || !this.isOpen;
  }

  async #answer(verb, send) {
    const { comment, result } = this.#parts;
    this.#isSending = true;
    this.#offerAnswers();
    try {
      this.update(await send(verb, comment.value));
      comment.value = "";
      result.textContent = verb === "deny" ? "You denied it." : "You approved it.";
    } catch (error) {
      result.replaceChildren(element("strong", "", text(error.message)));
    }
    this.#isSending = false;
    this.#offerAnswers();
  }
}

/** Says which parts of the input the approver cannot see. */
function gapsIn({ withheld, redacted }) {
  const replaced = redacted.filter((field) => !withheld.includes(field));
  const gaps = [
    [withheld, "left out, in whole or in part"],
    [replaced, "shown with secrets or personal data replaced"],
  ];
  return gaps
    .filter(([fields]) => fields.length)
    .map(([fields, fate]) =>
      element(
        "p",
        "gap",
        element("strong", "", "You do not see the whole input. "),
        text(fields.includes("*") ? "Every field" : fields.join(", ")),
        `: ${fate}. The call would run with all of it.`,
      ),
    );
}

function originOf(approval) {
  const facts = {
    Caller: approval.caller ?? "no named key",
    Session: approval.session,
    Folder: approval.folder,
    Rules: approval.rules.join(", "),
    Tier: approval.tier,
    Asked: when(approval.staged),
    Approval: approval.id,
  };
  return Object.entries(facts)
    .filter(([, value]) => value)
    .flatMap(([name, value]) => [element("dt", "", name), element("dd", "", text(value))]);
}

function answerLine({ approved, by, comment, at }) {
  const said = ` ${approved ? "approved" : "denied"}, ${when(at)}`;
  const remark = element("p", "", text(comment));
  return element("li", "", element("strong", "", text(by)), said, remark);
}

function when(time) {
  return CLOCK.format(new Date(time));
}
