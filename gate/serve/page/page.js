// Signing in, and keeping the cards up to date. A refresh adds cards at the end and removes none.

import { Card } from "./card.js";
import { parseExactly, text } from "./inert.js";

const REFRESH_MS = 3000;
const TIMEOUT_MS = 30_000;
const PAGE_SIZE = 25;
// Services behind one proxy share an origin, and must not be sent each other's keys.
const STORED_KEY = `tallygate key for ${location.pathname}`;

const byId = (id) => document.getElementById(id);
/** Holds `key` and `name` while someone is signed in. */
let approver = null;
/** What is on show. It is replaced as a whole, so that a late reply finds that it is out of date. */
let view = null;

class Refusal extends Error {
  constructor(status, cause) {
    super(`The service refused: ${cause}.`);
    this.status = status;
  }
}

/** Addresses are relative, since a proxy may put the service under any path. */
async function ask(key, path, body) {
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${key}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    cache: "no-store",
    redirect: "error",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Error("The service did not answer.");
  });
  if (response.ok) return parseExactly(await response.text());
  const said = await response.json().catch(() => null);
  throw new Refusal(response.status, said?.error ?? `status ${response.status}`);
}

function tell(trouble) {
  if (byId("trouble").textContent !== trouble) {
    byId("trouble").replaceChildren(...(trouble ? [text(trouble)] : []));
  }
}

/** A browser may forbid storage. The key then lasts until the page is left. */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

async function signIn(key) {
  try {
    if (!/^[ -~]+$/.test(key)) throw new Error("That is not a key: it has an unusual character.");
    const { name, platform } = await ask(key, "approver");
    const scope = Object.entries(platform).map(([field, value]) => `${field} ${value}`);
    byId("approver").replaceChildren(text(scope.length ? `${name} (${scope.join(", ")})` : name));
    withStorage((storage) => storage.setItem(STORED_KEY, key));
    approver = { key, name };
    showAnew();
  } catch (error) {
    signOut();
    tell(error.message);
  }
}

function signOut() {
  withStorage((storage) => storage.removeItem(STORED_KEY));
  approver = null;
  showAnew();
  byId("key").focus();
}

/** Shows the approval that the address names after its `#`, or else all that are open. */
function showAnew() {
  const linked = location.hash.slice(1);
  view = approver && { ...approver, linked, cards: new Map(), pages: 1 };
  tell("");
  byId("key").value = "";
  byId("cards").replaceChildren();
  byId("count").textContent = "";
  byId("sign-in").hidden = Boolean(approver);
  byId("account").hidden = byId("desk").hidden = !approver;
  byId("everything").hidden = !linked;
  byId("count").hidden = byId("tidy").hidden = Boolean(linked);
  byId("more").hidden = true;
  if (view) keepFresh(view);
}

async function keepFresh(shown) {
  do {
    await refresh(shown);
    do await new Promise((resume) => setTimeout(resume, REFRESH_MS));
    while (document.hidden && shown === view);
  } while (shown === view);
}

async function refresh(shown) {
  try {
    const { approvals, next } = shown.linked
      ? { approvals: [await fetchOne(shown, shown.linked)] }
      : await fetchOpen(shown);
    const listed = new Set(approvals.map((approval) => approval.id));
    for (const [id, card] of shown.cards) {
      if (card.isOpen && !listed.has(id)) approvals.push(await fetchFate(shown, card.approval));
    }
    if (shown !== view) return;
    for (const approval of approvals) place(shown, approval);
    const waiting = approvals.filter((approval) => approval.status === "pending").length;
    const count = waiting || next ? `${waiting}${next ? " or more" : ""} waiting` : "Nothing waits";
    if (byId("count").textContent !== count) byId("count").textContent = count;
    byId("more").hidden = !next;
    tell("");
  } catch (error) {
    if (shown !== view) return;
    if ([401, 403].includes(error.status)) signOut();
    tell(error.message);
  }
}

function fetchOne({ key }, id) {
  return ask(key, `approvals/${encodeURIComponent(id)}`);
}

async function fetchOpen({ key, pages }) {
  const approvals = [];
  let next;
  for (let page = 0; page === 0 || (next && page < pages); page++) {
    const query = new URLSearchParams({ limit: PAGE_SIZE, ...(next && { after: next }) });
    const reply = await ask(key, `approvals?${query}`);
    approvals.push(...reply.approvals);
    next = reply.next;
  }
  return { approvals, next };
}

/** What became of an approval that has left the list. */
function fetchFate(shown, approval) {
  return fetchOne(shown, approval.id).catch((error) => {
    if (error.status !== 404) throw error;
    return { ...approval, status: "gone" };
  });
}

function place({ key, name, cards }, approval) {
  const { id } = approval;
  if (cards.has(id)) return cards.get(id).update(approval);
  const send = (verb, comment) => ask(key, `approvals/${id}/${verb}`, { comment });
  cards.set(id, new Card(approval, name, send));
  byId("cards").append(cards.get(id).node);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(byId("key").value.trim());
});
byId("sign-out").addEventListener("click", signOut);
byId("more").addEventListener("click", () => {
  view.pages++;
  refresh(view);
});
byId("tidy").addEventListener("click", () => {
  for (const [id, card] of view.cards) {
    if (card.isOpen) continue;
    card.node.remove();
    view.cards.delete(id);
  }
});
addEventListener("hashchange", showAnew);

const storedKey = withStorage((storage) => storage.getItem(STORED_KEY));
if (storedKey) signIn(storedKey);
else signOut();
