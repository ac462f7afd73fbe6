// Going from a rule to its hits, and from a hit to its session. The address holds the whole state:
// `#rule=…&person=…&project=…&day=…&page=…` lists hits, and `&log=…&seq=…` opens one of them.
//
// Text reaches the page only as text nodes. The content security policy refuses any other way.

const HITS_PER_PAGE = 50;
/** How many calls of a session are drawn on each side of the chosen one. */
const CALLS_PER_SIDE = 100;

const find = (selector) => document.querySelector(selector);
const views = { overview: find("#overview"), hits: find("#hits"), session: find("#session") };

// The data, as src/html/data.rs writes it.

const data = JSON.parse(find("#data").textContent);
const textsAt = (places) => places.map((place) => data.texts[place]);
const filters = data.filters.map((filter) => ({ ...filter, choices: new Map(filter.choices) }));
const filterNamed = (wanted) => filters.find(({ name }) => name === wanted);
const rules = filterNamed("rule").choices;
const census = data.census.map((row) => {
  const [rule, person, project, day] = textsAt(row.slice(0, -1));
  return { rule, person, project, day, hits: row.at(-1) };
});
const calls = data.sessions.flatMap(readSession);
const callsByReceipt = new Map(calls.map((call) => [receiptOf(call), call]));
const hits = calls
  .flatMap((call) => call.findings.filter((it) => it.isListed).map((it) => hitOf(call, it)))
  .sort((a, b) => b.call.second - a.call.second || b.call.seq - a.call.seq);

function readSession(session) {
  const log = data.texts[session.log];
  session.calls = session.calls.map(([place, seq, second, names, story, found]) => {
    const [person, project, tool, verdict, fate] = textsAt(names);
    const [target, answer, outcome] = textsAt(story);
    const findings = found.map(readFinding);
    const call = { session, log, place, seq, second, person, project, findings };
    return Object.assign(call, { tool, target, verdict, fate, answer, outcome });
  });
  return session.calls;
}

function readFinding([texts, isListed]) {
  const [rule, verdict, part, reason] = textsAt(texts);
  return { rule, verdict, part, reason, isListed };
}

function hitOf(call, finding) {
  const { person, project } = call;
  return { call, finding, rule: finding.rule, person, project, day: moment(call).split("T")[0] };
}

function receiptOf({ log, seq }) {
  return `${log}/${seq}`;
}

function moment(call) {
  return new Date(call.second * 1000).toISOString().replace(".000", "");
}

// Counting under the filters.

/** A row of the census that has no project or day may be of any. */
function passes(row, state) {
  return filters.every(({ name }) => !state[name] || !row[name] || row[name] === state[name]);
}

/** The hits that the page lists, and the least and the most that there are in all. */
function tally(state, listed = hits, rows = census) {
  const result = { listed: listed.filter((hit) => passes(hit, state)), least: 0, most: 0 };
  for (const row of rows.filter((row) => passes(row, state))) {
    result.most += row.hits;
    result.least += row.day || !(state.project || state.day) ? row.hits : 0;
  }
  return { ...result, least: Math.max(result.least, result.listed.length) };
}

/** The tally for each value of one filter, under the others. */
function tallies({ name, choices }, state) {
  const [listed, rows] = [hits, census].map((all) => {
    const groups = new Map([undefined, ...choices.keys()].map((value) => [value, []]));
    for (const row of all) groups.get(row[name]).push(row);
    return groups;
  });
  return [...choices.keys()].map((value) => {
    const candidates = rows.get(value).concat(rows.get(undefined));
    return [value, tally({ ...state, [name]: value }, listed.get(value), candidates)];
  });
}

const numbers = new Intl.NumberFormat("en");
const count = (number) => numbers.format(number);
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const range = (least, most) => (least === most ? count(most) : `${count(least)} to ${count(most)}`);
const leftOut = ({ listed, least, most }) => range(least - listed.length, most - listed.length);

function describe(result) {
  const { listed, least, most } = result;
  if (most === listed.length) return most ? `${counted(most, "hit")}, none left out.` : "No hits.";
  const all = least === most ? counted(most, "hit") : `${range(least, most)} hits`;
  return `${all}: ${count(listed.length)} listed, ${leftOut(result)} left out of this page.`;
}

// Pieces of markup.

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

function address(state) {
  const set = Object.entries(state).filter(([, value]) => value !== undefined && value !== "");
  return `#${new URLSearchParams(set).toString() || "page=1"}`;
}

const link = (state, ...children) => element("a", { href: address(state) }, ...children);
const opening = ({ log, seq }, state) => ({ ...state, log, seq });
const ruleLink = (rule) => (rules.has(rule) ? link({ rule }, rule) : rule);
const badge = (verdict) =>
  element("span", { class: `badge ${data.tones[verdict] ?? "plain"}` }, verdict);
const logCommand = (flags) => ["tallygate log STORE", ...flags].filter(Boolean).join(" ");

/** Each part is isolated, so that a name in Arabic or Hebrew cannot reorder its neighbours. */
function dotted(...parts) {
  const isolated = parts.filter(Boolean).map((part) => element("bdi", {}, part));
  return isolated.flatMap((part) => [" · ", part]).slice(1);
}

const note = (...children) => element("p", { class: "note" }, ...children);
const code = (text) => element("code", {}, text);
const whatFollowed = (call) => [call.fate, call.answer, call.outcome].filter(Boolean).join(" → ");
const clock = (call) => moment(call).replace("T", " ").replace("Z", "");
const time = (call) => element("time", { datetime: moment(call) }, clock(call));

function headline(verdict, text) {
  const absent = element("span", { class: "note" }, "Its body is gone or was not shipped.");
  return element("p", {}, badge(verdict), " ", text ? code(text) : absent);
}

function findingLine({ rule, reason }) {
  return element("p", { class: "finding" }, ...dotted(ruleLink(rule), reason));
}

// The list of hits.

function showHits(state) {
  const result = tally(state);
  const isKnown = !state.rule || rules.has(state.rule);
  find("#hits h1").textContent = state.rule && isKnown ? `Hits of ${state.rule}` : "Hits";
  find("#tally").textContent = describe(result);
  for (const filter of filters) showChoices(filter, state);
  showLeftOut(result, state);

  const pages = Math.ceil(result.listed.length / HITS_PER_PAGE);
  const page = Math.max(1, Math.min(Number.parseInt(state.page, 10) || 1, pages));
  const shown = result.listed.slice((page - 1) * HITS_PER_PAGE, page * HITS_PER_PAGE);
  find("#listed").hidden = pages === 0;
  find("#listed ol").replaceChildren(...shown.map((hit) => hitRow(hit, state)));
  find("#pages").replaceChildren(
    page > 1 ? link({ ...state, page: page - 1 }, "← Newer") : "",
    pages > 1 ? element("span", {}, `Page ${page} of ${pages}`) : "",
    page < pages ? link({ ...state, page: page + 1 }, "Older →") : "",
  );
}

function showChoices(filter, state) {
  const chosen = state[filter.name] ?? "";
  const options = tallies(filter, state).map(
    ([value, { least, most }]) => new Option(`${value} (${range(least, most)})`, value),
  );
  if (chosen && !filter.choices.has(chosen)) options.push(new Option("Not in this page", chosen));
  const select = find(`#${filter.name}`);
  select.replaceChildren(new Option("All", ""), ...options);
  select.value = chosen;
}

/** The command is made only of the data's own flags, and never of what the address says. */
function showLeftOut(result, state) {
  find("#left-out").hidden = result.most === result.listed.length;
  const flags = filters.map(({ name, choices, flags }) => choices.get(state[name]) ?? flags);
  find("#left-out .command").textContent = logCommand([
    ...flags,
    ...data.otherFlags,
    "--limit all",
  ]);
  find("#left-out details").hidden = Boolean(state.rule);
  const number = (text) => element("td", { class: "number" }, text);
  const rows = tallies(filterNamed("rule"), state)
    .filter(([, { listed, most }]) => most > listed.length)
    .sort(([, a], [, b]) => b.most - a.most)
    .map(([rule, result]) => {
      const name = element("td", {}, link({ ...state, rule, page: undefined }, rule));
      return element("tr", {}, name, number(count(result.listed.length)), number(leftOut(result)));
    });
  find("#left-out tbody").replaceChildren(...rows);
}

function hitRow({ call, finding }, state) {
  const opener = link(opening(call, state), "Its session");
  opener.setAttribute("aria-label", `Its session: ${call.person}, ${clock(call)}`);
  const what = element(
    "div",
    {},
    headline(finding.verdict, finding.part),
    state.rule ? element("p", { class: "finding" }, finding.reason) : findingLine(finding),
    call.target && call.target !== finding.part && note("In ", code(call.target)),
    note(...dotted(call.tool, call.person, call.project, whatFollowed(call))),
  );
  return element("li", {}, element("div", { class: "when" }, time(call), note(opener)), what);
}

// A hit's session.

function showSession(state, list) {
  const chosen = callsByReceipt.get(receiptOf(state));
  const session = chosen?.session;
  find("#session .up a").href = address(list);
  find("#story").hidden = !chosen;
  find("#whole").hidden = !session?.flags;
  if (!chosen) {
    find("#session h1").textContent = "That call is not in this page";
    find("#about").replaceChildren();
    return;
  }
  const name = data.texts[session.name];
  find("#session h1").textContent = name ? `Session ${name}` : "Calls without a session";
  const held = `${count(session.calls.length)} of its ${counted(session.length, "call")}`;
  const period = filterNamed("day").flags && " in the report's period";
  const extent = `${held}${period}, up to ${data.around} on each side of a listed hit`;
  find("#about").replaceChildren(...dotted(chosen.person, chosen.project, extent));
  find("#whole .command").textContent = logCommand([session.flags]);
  find("#story ol").replaceChildren(...storyRows(chosen, list));
}

function storyRows(chosen, list) {
  const { calls, length } = chosen.session;
  const at = calls.indexOf(chosen);
  const [start, end] = [Math.max(0, at - CALLS_PER_SIDE), at + CALLS_PER_SIDE + 1];
  const aside = (content) => element("li", { class: "gap note" }, content);
  const gap = (number) => (number > 0 ? [aside(`${counted(number, "call")} left out`)] : []);
  const onward = (call, words) => [aside(link(opening(call, list), words))];
  const shown = calls.slice(start, end);
  return [
    ...(start > 0 ? onward(calls[start - 1], "Earlier calls") : gap(shown[0].place - 1)),
    ...shown.flatMap((call, index) => [
      ...gap(index > 0 ? call.place - shown[index - 1].place - 1 : 0),
      callRow(call, chosen),
    ]),
    ...(end < calls.length ? onward(calls[end], "Later calls") : gap(length - shown.at(-1).place)),
  ];
}

function callRow(call, chosen) {
  const others = ["person", "project"].map((name) => call[name] !== chosen[name] && call[name]);
  const when = element(
    "div",
    { class: "when" },
    time(call),
    note(`call ${count(call.place)} · receipt ${call.seq}`),
  );
  const what = element(
    "div",
    {},
    headline(call.verdict, call.target),
    ...call.findings.map(findingLine),
    note(...dotted(call.tool, ...others, whatFollowed(call))),
  );
  return element("li", call === chosen ? { "aria-current": true, tabindex: -1 } : {}, when, what);
}

// The overview. Its links are made here, since without a script they would lead nowhere.

function linkRuleNames() {
  const walker = document.createTreeWalker(views.overview, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  for (const node of nodes) {
    // A rule's id has a dot. One with odd characters is found only where it stands alone.
    const parts = rules.has(node.data) ? [node.data] : node.data.split(/([\w-]+(?:\.[\w-]+)+)/);
    const isRule = (part) => rules.has(part);
    if (parts.some(isRule) && !node.parentElement.closest("svg, #examples code")) {
      node.replaceWith(...parts.map(ruleLink));
    }
  }
}

function linkOverview() {
  linkRuleNames();
  for (const example of document.querySelectorAll("#examples li")) {
    const call = callsByReceipt.get(receiptOf(example.dataset));
    if (call) example.lastElementChild.append(" · ", link(opening(call, {}), "Its session"));
  }
  find("#to-hits").hidden = census.length === 0;
  find("#to-hits").append(link({}, "Browse the hits"), ` · ${describe(tally({}))}`);
}

// Moving between the views.

const title = document.title;
/** The link by which the reader left each view, and how far that was scrolled. */
const departures = new Map();
let current;

function readAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const names = [...filters.map(({ name }) => name), "page", "log", "seq"];
  return Object.fromEntries(names.map((name) => [name, parameters.get(name) || undefined]));
}

function draw() {
  const state = readAddress();
  const list = { ...state, log: undefined, seq: undefined };
  let view = views.overview;
  if (state.log) {
    view = views.session;
    showSession(state, list);
  } else if (Object.values(state).some(Boolean)) {
    view = views.hits;
    showHits(list);
  }
  for (const other of Object.values(views)) other.hidden = other !== view;
  const heading = view.querySelector("h1").textContent;
  document.title = view === views.overview ? title : `${heading} · ${title}`;
  current = { view, key: view === views.overview ? "" : address(state) };
}

function moveFocus() {
  const { view, key } = current;
  const departure = departures.get(key);
  const origin = departure && view.querySelectorAll("a")[departure.link];
  const chosen = view.querySelector("#story:not([hidden]) [aria-current]");
  scrollTo(0, origin ? departure.scrolled : 0);
  (origin ?? chosen ?? view.querySelector("h1")).focus({ preventScroll: !origin });
  if (!origin && chosen?.getBoundingClientRect().bottom > innerHeight) {
    chosen.scrollIntoView({ block: "center" });
  }
}

addEventListener("click", ({ target }) => {
  const followed = target.closest("a");
  departures.delete(current.key);
  if (followed && !followed.closest("nav")) {
    const link = [...current.view.querySelectorAll("a")].indexOf(followed);
    departures.set(current.key, { link, scrolled: scrollY });
  }
});

addEventListener("hashchange", () => {
  draw();
  moveFocus();
});

addEventListener("keydown", ({ key }) => {
  if (key === "Escape") current.view.querySelector(".up a")?.click();
});

// An arrow key changes a filter at each step, and those steps would flood the history.
find(".filters").addEventListener("change", ({ target }) => {
  const state = { ...readAddress(), [target.id]: target.value, page: undefined };
  history.replaceState(null, "", address(state));
  draw();
});

history.scrollRestoration = "manual";
linkOverview();
draw();
if (current.view !== views.overview) moveFocus();
