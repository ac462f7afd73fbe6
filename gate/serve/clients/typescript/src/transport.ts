/** Requests to the service, and the ways in which they fail. */

/** What a proxy answers for a service that is down. */
const GATEWAY_STATUSES = [502, 503, 504];
/** A bad certificate or a malformed address is no outage, so only these codes count as one. */
const OUTAGE_CODES = [
  ...["ECONNREFUSED", "ECONNRESET", "ECONNABORTED", "EPIPE", "UND_ERR_SOCKET"],
  ...["ENOTFOUND", "EAI_AGAIN", "EHOSTDOWN", "EHOSTUNREACH", "ENETDOWN", "ENETUNREACH"],
  ...["ETIMEDOUT", "UND_ERR_CONNECT_TIMEOUT", "UND_ERR_HEADERS_TIMEOUT"],
];

/** The service gave no reply of its own. */
export class Unreachable extends Error {}

/** The status was 200, but no whole JSON followed. */
export class Garbled extends Error {}

export class Transport {
  readonly timeoutMs: number;
  readonly #url: string;
  readonly #key: string | undefined;

  constructor(url: string, key: string | undefined, timeoutMs: number) {
    this.#url = url.replace(/\/$/, "");
    this.#key = key;
    this.timeoutMs = timeoutMs;
  }

  /** Gives the JSON of a reply with the status 200. Without a body, the request is a GET. */
  async request(
    path: string,
    body: string | null,
    { key = this.#key, timeoutMs = this.timeoutMs } = {},
  ): Promise<unknown> {
    const response = await fetch(address(this.#url + path), {
      method: body === null ? "GET" : "POST",
      headers: headersWith(key),
      body,
      redirect: "manual",
      signal: AbortSignal.timeout(timeoutMs),
    }).catch((error: unknown) => {
      throw explained(error);
    });
    if (response.status === 200) {
      return response.json().catch((error: unknown) => {
        throw new Garbled(`the reply cannot be read (${error})`);
      });
    }
    const said: unknown = await response.json().catch(() => null);
    const cause = isObject(said) && typeof said.error === "string" ? said.error : "no cause given";
    const Failure = GATEWAY_STATUSES.includes(response.status) ? Unreachable : Error;
    throw new Failure(`status ${response.status}, ${cause}`);
  }
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

/** The error of `fetch` would repeat a password to the model. */
function address(text: string): URL {
  const url = new URL(text, (globalThis as { location?: URL }).location?.href);
  if (url.username || url.password) throw new Error("the service's address holds a password");
  return url;
}

function headersWith(key: string | undefined): Headers {
  const headers = new Headers({ "Content-Type": "application/json" });
  try {
    if (key) headers.set("Authorization", `Bearer ${key.trim()}`);
  } catch {
    // The error of `set` would repeat the key to the model.
    throw new Error("the key holds a character that no header can");
  }
  return headers;
}

function explained(error: unknown): unknown {
  // fetch says only "fetch failed", and keeps the reason in `cause`.
  const cause = isObject(error) && isObject(error.cause) ? error.cause : error;
  if (!isObject(cause)) return cause;
  const isOutage = cause.name === "TimeoutError" || OUTAGE_CODES.includes(String(cause.code));
  return isOutage ? new Unreachable(String(cause.message || cause.code), { cause }) : cause;
}
