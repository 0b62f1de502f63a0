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
_PAUSE_SECONDS = 0.002
_MOST_PAUSES = 50  # So that a search still ends in a process that is never idle.
_WORK_SECONDS = 0.00003  # A thread that has used less processor time than this has only been woken.


@dataclass
class _Job:
    cancelled: threading.Event = field(default_factory=threading.Event)
    paused_at: float = 0.0
    others_seconds: float = 0.0

    def have_others_worked(self) -> bool:
        """Whether another thread has used the processor since this was last asked."""
        before, self.others_seconds = self.others_seconds, time.process_time() - time.thread_time()
        return self.others_seconds - before > _WORK_SECONDS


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
    """Within `in_background`, wait while other threads work, and stop if the result is no longer wanted.

    A regular expression keeps the interpreter's lock until it ends. If the search merely took turns, the recorder and
    the screen would wait for one after each of their system calls.
    """
    job = _job.get()
    if job is None or time.monotonic() - job.paused_at < _SLICE_SECONDS:
        return
    if job.cancelled.is_set():
        raise asyncio.CancelledError
    time.sleep(0)
    for _ in range(_MOST_PAUSES):
        if not job.have_others_worked():
            break
        time.sleep(_PAUSE_SECONDS)
    job.paused_at = time.monotonic()
