"""One run of a tool, from its check to its outcome."""

import asyncio
import uuid
from dataclasses import replace
from functools import partial

from ._ruling import Ruling, Stopped
from ._service import Call, Service
from ._threads import in_thread

Errors = type[BaseException] | tuple[type[BaseException], ...]


class Admission:
    """A call that has been checked. Run its tool only if `ruling.proceed`.

    `with admission:` and `async with admission:` raise `Stopped` unless it may run, and report
    how the block ended. Where a tool runs between two hooks, call `report` instead. Only the
    first outcome is sent, and none for a call that was stopped.
    """

    def __init__(self, service: Service, call: Call, declined: Errors) -> None:
        """Has the call judged, which blocks."""
        self.ruling: Ruling = service.judge(call)
        if self.ruling.retry and self.ruling.proceed:
            # The service charged nothing for what it took as a retry, but this is a further run.
            call = replace(call, id=unique_id(call.id))
            self.ruling = service.judge(call)
        self._service = service
        self._declined = declined
        # The outcome of a run that the service does not know could close another under its id.
        self._unreported = [call] if self.ruling.proceed and self.was_judged else []

    @property
    def was_judged(self) -> bool:
        """False if the service gave no ruling, or could record none."""
        return self.ruling.verdict != "BLOCK" or self.ruling.receipt is not None

    @classmethod
    async def start(cls, service: Service, call: Call, declined: Errors) -> "Admission":
        """Has the call judged without blocking the loop."""
        check = in_thread(lambda: cls(service, call, declined))
        try:
            return await asyncio.wrap_future(check)
        except asyncio.CancelledError:
            # The check may pass all the same, and its tool will never run.
            in_thread(lambda: check.result().report(succeeded=False, interrupted=False))
            raise

    def report(self, *, succeeded: bool, interrupted: bool = True, output: object = None) -> None:
        """Sends the outcome. A failure is `interrupted` unless it is known to have done nothing.

        The default packs learn from `output` what the agent has read and looked up.
        """
        try:
            call = self._unreported.pop()
        except IndexError:
            return
        interrupted = interrupted and not succeeded
        self._service.report(call, succeeded=succeeded, interrupted=interrupted, output=output)

    async def report_async(
        self, *, succeeded: bool, interrupted: bool = True, output: object = None
    ) -> None:
        send = partial(self.report, succeeded=succeeded, interrupted=interrupted, output=output)
        await asyncio.wrap_future(in_thread(send))

    def finish(self, error: BaseException | None) -> None:
        """Reports a run that returned, or that raised `error`, which may be a declined one."""
        self.report(succeeded=error is None, interrupted=not isinstance(error, self._declined))

    async def finish_async(self, error: BaseException | None) -> None:
        await asyncio.wrap_future(in_thread(lambda: self.finish(error)))

    def raise_if_stopped(self) -> None:
        if not self.ruling.proceed:
            raise Stopped(self.ruling)

    def __enter__(self) -> None:
        self.raise_if_stopped()

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        self.finish(error)

    async def __aenter__(self) -> None:
        self.raise_if_stopped()

    async def __aexit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        await self.finish_async(error)


def unique_id(given: str | None = None) -> str:
    """An id that no other check has. It starts with `given`, so that a receipt leads back to it."""
    return f"{given}.{uuid.uuid4().hex[:16]}" if given else uuid.uuid4().hex
