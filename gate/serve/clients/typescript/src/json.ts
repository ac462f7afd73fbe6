/**
 * A tool's arguments as JSON. `JSON.stringify` throws on some of them, and silently drops what is in
 * others, so that the gate would judge another call than the one that runs.
 */

/** These keep a call within what the service reads. */
const [MAX_DEPTH, MAX_VALUES] = [90, 240_000];
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;

export interface Written {
  json: string;
  /** The first value that a mark stands in for, and where it is. */
  unread: string | undefined;
}

/** `name` is what `unread` calls the whole value. */
export function write(value: unknown, name: string): Written {
  const writer = new Writer();
  return { json: writer.value(value, name) ?? "null", unread: writer.unread };
}

/** The input of a call with these arguments. A record after the first argument is context. */
export function writeInput([first = {}, ...later]: unknown[]): Written {
  const written = write(first, "input");
  if (written.json.startsWith("{")) return written;
  const isContext = (it: unknown) => typeof it === "object" && write(it, "").json.startsWith("{");
  const values = later.filter((it) => !isContext(it));
  return write({ arguments: [first, ...values] }, "input");
}

class Writer {
  unread: string | undefined;
  #room = MAX_VALUES;
  readonly #ancestors: object[] = [];
  /** Whether the value at hand is within one that a getter of its own class gave. */
  #derived = false;

  /** Gives nothing for a value that is left out. */
  value(value: unknown, at: string): string | undefined {
    this.#room -= 1;
    switch (typeof value) {
      case "undefined":
      case "function":
        return undefined;
      case "number":
      case "bigint":
        return this.#number(String(value), at);
      case "symbol":
        return this.#mark("a symbol", at);
      case "object":
        return value === null ? "null" : this.#nested(value, at);
      default:
        return JSON.stringify(value);
    }
  }

  #number(text: string, at: string): string {
    if (!NUMBER.test(text)) return this.#mark(text, at);
    return Number.isFinite(Number(text)) ? text : this.#mark("too large a number", at);
  }

  #nested(value: object, at: string): string | undefined {
    if (this.#ancestors.includes(value)) return this.#mark("a cycle", at);
    if (this.#ancestors.length >= MAX_DEPTH) return this.#mark("nested too deeply", at);
    this.#ancestors.push(value);
    try {
      return this.#object(value, at);
    } catch {
      return this.#mark("an object that throws when it is read", at);
    } finally {
      this.#ancestors.pop();
    }
  }

  #object(value: object, at: string): string | undefined {
    // Unlike `instanceof`, the tag also knows the objects of another realm.
    const tag = Object.prototype.toString.call(value).slice("[object ".length, -1);
    if (tag === "AbortSignal") return undefined;
    if (tag === "String" || tag === "Boolean") return this.value(value.valueOf(), at);
    if (tag === "Date" && Number.isNaN(Number(value))) return this.#mark("an invalid date", at);
    // The decimal libraries have this method in common, and their `toJSON` gives text.
    if (tag === "BigInt" || has(value, "toFixed")) return this.#number(String(value), at);
    const bytes = bytesOf(value, tag);
    if (bytes) return this.value(textOf(bytes), at);
    if (has(value, "toJSON")) return this.value(value.toJSON(), at);
    if (tag === "RegExp" || tag === "URLSearchParams") return this.value(String(value), at);
    // To read these would take time, or use them up.
    if (has(value, "then") || has(value, "next") || has(value, Symbol.asyncIterator)) {
      return this.#mark("a promise, iterator or stream", at);
    }
    if (tag === "Map" || tag === "Headers") return this.#map(value as Map<unknown, unknown>, at);
    if (has(value, Symbol.iterator)) return this.#list(value as Iterable<unknown>, at);
    return this.#instance(value, at);
  }

  #list(items: Iterable<unknown>, at: string): string {
    const written: string[] = [];
    for (const item of items) {
      if (this.#room <= 0) return this.#mark("too large", at);
      written.push(this.value(item, `${at}[${written.length}]`) ?? "null");
    }
    return `[${written.join(",")}]`;
  }

  #map(map: Map<unknown, unknown>, at: string): string {
    const pairs = [...map];
    const named = pairs.filter(([key]) => ["string", "number", "bigint"].includes(typeof key));
    const fields = new Map(named.map(([key, value]) => [String(key), value]));
    if (fields.size < pairs.length) return this.#list(pairs, at);
    return this.#fields(fields.keys(), (key) => this.value(fields.get(key), `${at}.${key}`), at);
  }

  /** Its fields and its getters, which are how a class shows private fields. */
  #instance(value: object, at: string): string | undefined {
    const classes = classesOf(value);
    const own = new Set(Object.keys(value));
    if (value instanceof Error) own.add("name").add("message");
    const inherited = classes.flatMap(inheritedFields);
    if (classes.length > 0 && own.size + inherited.length === 0) {
      const isPrintable = classes.some((it) => Object.hasOwn(it, "toString"));
      if (isPrintable) return this.value(String(value), at);
      return this.#mark(`an opaque ${value.constructor?.name || "object"}`, at);
    }
    const field = (key: string) => {
      const got: unknown = Reflect.get(value, key);
      // A getter such as `negated` would make new instances without end.
      const isDerived = !own.has(key) && got instanceof value.constructor;
      if (isDerived && this.#derived) return undefined;
      this.#derived ||= isDerived;
      const json = this.value(got, `${at}.${key}`);
      if (isDerived) this.#derived = false;
      return json;
    };
    return this.#fields(new Set([...own, ...inherited]), field, at);
  }

  #fields(keys: Iterable<string>, field: (key: string) => string | undefined, at: string): string {
    const written: string[] = [];
    for (const key of keys) {
      if (this.#room <= 0) return this.#mark("too large", at);
      const json = field(key);
      if (json !== undefined) written.push(`${JSON.stringify(key)}:${json}`);
    }
    return `{${written.join(",")}}`;
  }

  #mark(what: string, at: string): string {
    this.unread ??= `${JSON.stringify(at.slice(0, 100))} is ${what}`;
    return JSON.stringify({ unreadable: what });
  }
}

function has<Key extends PropertyKey>(
  value: object,
  method: Key,
): value is Record<Key, () => unknown> {
  return typeof Reflect.get(value, method) === "function";
}

/** Its prototypes, without that of all objects. */
function classesOf(value: object): object[] {
  const parent: object | null = Object.getPrototypeOf(value);
  return parent === null || Object.hasOwn(parent, "isPrototypeOf")
    ? []
    : [parent, ...classesOf(parent)];
}

function inheritedFields(prototype: object): string[] {
  const members = Object.entries(Object.getOwnPropertyDescriptors(prototype));
  return members.filter(([, member]) => member.get || member.enumerable).map(([name]) => name);
}

function bytesOf(value: object, tag: string): Uint8Array | undefined {
  if (tag.endsWith("ArrayBuffer")) return new Uint8Array(value as ArrayBuffer);
  if (ArrayBuffer.isView(value) && ["Uint8Array", "Uint8ClampedArray", "DataView"].includes(tag)) {
    return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  }
  return undefined;
}

/** Node takes bytes for a path or a file's content, and rules can read those only as text. */
function textOf(bytes: Uint8Array): string | { base64: string } {
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  if (!text.includes("\0") && !text.includes("\uFFFD")) return text;
  return { base64: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) };
}
