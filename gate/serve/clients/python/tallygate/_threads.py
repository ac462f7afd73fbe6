"""Waiting for a request without blocking an event loop."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


def in_thread(work: Callable[[], Result], *, daemon: bool = False) -> Future[Result]:
    """Starts `work` in a thread of its own, where it finishes even if its awaiter is cancelled.

    The loop's executor has few threads, which the tools themselves may all hold.
    """
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=daemon).start()
    return future
