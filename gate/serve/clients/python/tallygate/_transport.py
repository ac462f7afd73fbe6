"""One request. Neither a redirect nor a proxy from the environment may answer it."""

import json
import threading
from concurrent.futures import Future, wait
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import urlsplit

MAX_REPLY_BYTES = 10 << 20


def request(url: str, key: str | None, payload: object, timeout: float) -> object:
    """The JSON of a 200 reply. Anything else raises. Without a payload it is a GET."""
    body = None if payload is None else json.dumps(payload, allow_nan=False).encode()
    reply: Future[object] = Future()

    def work() -> None:
        try:
            reply.set_result(_exchange(url, key, body, timeout))
        except Exception as error:
            reply.set_exception(error)

    # A socket's timeout covers neither the name lookup nor a reply that trickles in.
    threading.Thread(target=work, daemon=True).start()
    if not wait([reply], timeout).done:
        raise TimeoutError(f"timed out after {timeout} s")
    return reply.result()


def _exchange(url: str, key: str | None, body: bytes | None, timeout: float) -> object:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        raise ValueError("the address must start with http:// or https://")
    headers = {"Content-Type": "application/json"}
    if key:
        headers["Authorization"] = f"Bearer {key.strip()}"
    connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    with closing(connect(parts.netloc, timeout=timeout)) as connection:
        target = f"{parts.path}?{parts.query}" if parts.query else parts.path
        connection.request("GET" if body is None else "POST", target, body, headers)
        # A reply that ends the connection takes the socket over, so it must be closed too.
        with connection.getresponse() as response:
            text = response.read(MAX_REPLY_BYTES)
    if response.status != 200:
        raise OSError(f"status {response.status}, {_cause(text)}")
    return json.loads(text)


def _cause(text: bytes) -> str:
    try:
        return str(json.loads(text)["error"])
    except (ValueError, LookupError, TypeError):
        return "no cause given"
