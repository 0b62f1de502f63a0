"""Running a long search in a thread, so that it neither slows the event loop nor outlives whoever asked for it."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

_Result = TypeVar("_Result")

_SLICE_SECONDS = 0.001


@dataclass
class _Job:
    cancelled: threading.Event = field(default_factory=threading.Event)
    paused_at: float = 0.0


_job: ContextVar[_Job | None] = ContextVar("job", default=None)


async def in_background(work: Callable[[], _Result]) -> _Result:
    """`work` has to call `give_way` often."""
    job = _Job()

    def run() -> _Result:
        _job.set(job)
        return work()

    try:
        return await asyncio.to_thread(run)
    finally:
        job.cancelled.set()


def give_way() -> None:
    """Let other threads run, and stop if the result is no longer wanted. Outside `in_background` it does nothing."""
    job = _job.get()
    if job is None or time.monotonic() - job.paused_at < _SLICE_SECONDS:
        return
    if job.cancelled.is_set():
        raise asyncio.CancelledError
    # Otherwise the loop would wait 5 ms for the interpreter's lock after each of its system calls.
    time.sleep(0)
    job.paused_at = time.monotonic()
