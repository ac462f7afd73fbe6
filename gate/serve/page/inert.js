// Showing what an agent chose, so that it can neither act nor pass for something else.

const UNSEEN = String.raw`(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]`;
const RIGHT_TO_LEFT = String.raw`(?:(?!${UNSEEN})(?=[\p{L}\p{M}])[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc])+`;
const SPECIAL = new RegExp(`(${UNSEEN})|(${RIGHT_TO_LEFT}(?: ${RIGHT_TO_LEFT})*)`, "u");

/** A number with its digits as the service sent them. JavaScript would round a long one. */
class Digits {
  constructor(value, source) {
    const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
    this.source = source ?? (isRounded ? `about ${value} (this browser rounds it)` : `${value}`);
  }

  toString() {
    return this.source;
  }
}

export function parseExactly(json) {
  return JSON.parse(json, (_, value, context) =>
    typeof value === "number" ? new Digits(value, context?.source) : value,
  );
}

/** A child that is a string becomes a text node, and never markup. */
export function element(name, className, ...children) {
  const made = document.createElement(name);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * Names each character that is invisible or reorders others. Words that are written from right to
 * left are set apart, so that they stay readable and cannot swap the numbers around them.
 */
export function text(content) {
  const shown = element("span", "text");
  // Splitting gives plain text, and then each of the two groups, in turn.
  const shapes = [(plain) => plain, codePoint, (words) => element("bdi", "", words)];
  content.split(SPECIAL).forEach((piece, place) => {
    if (piece) shown.append(shapes[place % shapes.length](piece));
  });
  return shown;
}

function codePoint(character) {
  const hex = character.codePointAt(0).toString(16).toUpperCase();
  return element("mark", "", `U+${hex.padStart(4, "0")}`);
}

/** Any JSON value, whole. Each string has a box of its own, so that it cannot pose as more fields. */
export function tree(value) {
  if (typeof value === "string") return element("span", "string", text(value));
  if (value === null || typeof value !== "object" || value instanceof Digits) {
    return element("span", "literal", `${value}`);
  }
  const isList = Array.isArray(value);
  const fields = element("dl", "");
  for (const [name, inner] of Object.entries(value)) {
    const label = element("dt", "", isList ? `[${name}]` : text(name));
    fields.append(element("div", "", label, element("dd", "", tree(inner))));
  }
  return fields.hasChildNodes() ? fields : element("span", "literal", isList ? "[]" : "{}");
}
