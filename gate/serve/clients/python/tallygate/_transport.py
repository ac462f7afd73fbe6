"""One request. Neither a redirect nor a proxy from the environment may answer it."""

import errno
import json
import socket
import threading
from concurrent.futures import Future, wait
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from urllib.parse import urlsplit

MAX_REPLY_BYTES = 10 << 20
# With these a proxy says that the service behind it is away.
AWAY = (502, 503, 504)
NO_ROUTE = (errno.EHOSTUNREACH, errno.EHOSTDOWN, errno.ENETUNREACH, errno.ENETDOWN)


class Unreachable(OSError):
    """No reply came from the service. A refusal, a bad certificate or a bad address is not this."""


def request(url: str, key: str | None, body: str | None, timeout: float) -> object:
    """The JSON of a 200 reply, or None if it holds none. Any other reply raises.

    Without a body it is a GET.
    """
    reply: Future[object] = Future()
    replying = threading.Event()

    def work() -> None:
        try:
            reply.set_result(_exchange(url, key, body, timeout, replying))
        except Exception as error:
            silent = not replying.is_set() and _is_silence(error)
            reply.set_exception(Unreachable(str(error)) if silent else error)

    # A socket's timeout covers neither the name lookup nor a reply that trickles in.
    try:
        threading.Thread(target=work, daemon=True).start()
    except RuntimeError:  # An interpreter that is shutting down starts no thread.
        work()
    if not wait([reply], timeout).done:
        raise (TimeoutError if replying.is_set() else Unreachable)(f"timed out after {timeout} s")
    return reply.result()


def _exchange(
    url: str, key: str | None, body: str | None, timeout: float, replying: threading.Event
) -> object:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
        raise ValueError("the address must be http:// or https:// and then a host")
    connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    port = parts.port or connect.default_port
    with closing(connect(parts.hostname, port, timeout=timeout)) as connection:
        target = f"{parts.path}?{parts.query}" if parts.query else parts.path
        # A reply that ends the connection takes the socket over, so it must be closed too.
        with _send(connection, target, _headers(key), body) as response:
            replying.set()
            if response.status in AWAY:
                raise Unreachable(f"status {response.status}, {_cause(response)}")
            if response.status != 200:
                raise OSError(f"status {response.status}, {_cause(response)}")
            return _json(response)


def _headers(key: str | None) -> dict[str, str]:
    headers = {"Content-Type": "application/json"}
    if key:
        # The library's own error would quote the key, and the model reads that error.
        if not (key.strip().isascii() and key.strip().isprintable()):
            raise ValueError("the key holds a character that no header can")
        headers["Authorization"] = f"Bearer {key.strip()}"
    return headers


def _send(
    connection: HTTPConnection, target: str, headers: dict[str, str], body: str | None
) -> HTTPResponse:
    connection.connect()
    # The service may refuse a request before it has read all of it. That refusal is its reply.
    with suppress(ConnectionError):
        if body is None:
            connection.request("GET", target, None, headers)
        else:
            connection.request("POST", target, body.encode(), headers)
    return connection.getresponse()


def _is_silence(error: Exception) -> bool:
    lost = isinstance(error, ConnectionError | TimeoutError | socket.gaierror)
    return lost or (isinstance(error, OSError) and error.errno in NO_ROUTE)


def _json(response: HTTPResponse) -> object:
    try:
        return json.loads(response.read(MAX_REPLY_BYTES))
    except ValueError:
        return None


def _cause(response: HTTPResponse) -> str:
    match _json(response):
        case {"error": cause}:
            return str(cause)
    return "no cause given"
