"""The observe trial: calls run while the service is away, and are recorded as a gap later."""

import logging
import os
import threading
import time
import weakref
from collections.abc import Callable
from multiprocessing.util import Finalize

RETRY_SECONDS = 3.0
REMEMBERED_CALLS = 10_000

log = logging.getLogger("tallygate")


class Trial:
    def __init__(self, running: bool, post_gap: Callable[[int, float], object]) -> None:
        self._running = running
        self._post_gap = post_gap
        self._call_ids: dict[str, None] = {}
        self._begin_counting()
        _trials.add(self)

    def _begin_counting(self) -> None:
        self.unrecorded = 0
        self._since = 0.0
        self._is_retrying = False
        self._state = threading.Lock()
        self._delivery = threading.Lock()

    def lets_run(self, call_id: str) -> bool:
        """Counts a call that found the service away, unless the trial is off or has lapsed."""
        with self._state:
            if not self._running:
                return False
            if not self.unrecorded:
                self._since = time.time()
            self.unrecorded += 1
            self._call_ids[call_id] = None
            if len(self._call_ids) > REMEMBERED_CALLS:
                del self._call_ids[next(iter(self._call_ids))]
            if self._is_retrying:
                return True
            self._is_retrying = True
        log.warning("Tallygate cannot be reached. Calls run unjudged, as the observe trial allows.")
        # Unlike `atexit`, this also runs at the end of a worker of `multiprocessing`.
        last_try = Finalize(None, self._at_exit, exitpriority=0)
        threading.Thread(target=self._keep_trying, args=[last_try.cancel], daemon=True).start()
        return True

    def has_let_run(self, call_id: str) -> bool:
        return call_id in self._call_ids

    def hear(self, answer: object, call_id: str) -> None:
        """Takes the 200 answer to a check, which shows that the service is back."""
        self._lapse_unless_observing(answer)
        with self._state:
            self._call_ids.pop(call_id, None)
        self._deliver(wait=False)

    def _lapse_unless_observing(self, answer: object) -> None:
        if not (isinstance(answer, dict) and answer.get("enforcing") is False):
            with self._state:
                self._running = False

    def _deliver(self, *, wait: bool) -> None:
        if not self.unrecorded or not self._delivery.acquire(wait):
            return
        try:
            if calls := self.unrecorded:
                answer = self._post_gap(calls, max(time.time() - self._since, 0))
                self._lapse_unless_observing(answer)
                if isinstance(answer, dict) and answer.get("recorded") is True:
                    with self._state:
                        self.unrecorded -= calls
        except Exception as error:
            log.debug("The gap is not recorded yet: %s", error)
        finally:
            self._delivery.release()

    def _keep_trying(self, cancel_last_try: Callable[[], None]) -> None:
        while True:
            time.sleep(RETRY_SECONDS)
            self._deliver(wait=False)
            with self._state:
                if not self.unrecorded:
                    self._is_retrying = False
                    cancel_last_try()
                    return

    def _at_exit(self) -> None:
        self._deliver(wait=True)
        if self.unrecorded:
            log.warning("Calls that ran with no record in Tallygate: %d", self.unrecorded)


def _leave_counts_to_the_parent() -> None:
    for trial in _trials:
        trial._begin_counting()


_trials = weakref.WeakSet[Trial]()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_counts_to_the_parent)
