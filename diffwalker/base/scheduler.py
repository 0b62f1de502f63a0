"""How work shares the process with recording, which must never wait for it.

| Work | Runs through | Which ensures |
|---|---|---|
| The recorder's blocking calls | `for_recording` | They never queue, and all computing pauses for them |
| Long computing, such as flags or outlines | `in_background` | It pauses while another thread works |
| Whatever a person waits for | `awaited` | The computing that it needs pauses only for the recorder |
| A pattern on the loop's own thread | `within` | It is interrupted when its time is up |
| Work that is asked for again and again | `Turns` | It leaves time over between two turns |
| Any other blocking call | `asyncio.to_thread` | After `use_more_threads`, a long wait holds up no other |
"""

import asyncio
import signal
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ParamSpec, TypeVar

from diffwalker.base.tuning import trim_heap

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_MOST_THREADS = 64  # A pool starts a thread only when all its others are busy.
_SLICE_SECONDS = 0.001
_PAUSE_SECONDS = 0.002
_MOST_PAUSES = 50  # So that work still ends in a process that is never idle.
_WORK_SECONDS = 0.00003  # A thread that has used less processor time than this has only been woken.
_TRIM_EVERY_SECONDS = 0.25
_CHECK_AGAIN_SECONDS = 0.01
_LONGEST_REST_SECONDS = 2.0

_recording_threads = ThreadPoolExecutor(_MOST_THREADS, "recorder")
_recording: set[Future[Any]] = set()  # The recorder's calls that have not ended.


def start_for_recording(function: Callable[[], _Result]) -> Future[_Result]:
    """Start a call of the recorder's whose result another thread will wait for."""
    call = _recording_threads.submit(function)
    _recording.add(call)
    call.add_done_callback(_recording.remove)
    return call


async def for_recording(
    function: Callable[_Arguments, _Result], *arguments: _Arguments.args, **options: _Arguments.kwargs
) -> _Result:
    """Make a blocking call of the recorder's, in a thread that is kept for those."""
    return await asyncio.wrap_future(start_for_recording(partial(function, *arguments, **options)))


def use_more_threads(workspaces: int = 1) -> None:
    """Replace the running loop's pool, which has as few as five threads."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_MOST_THREADS + 4 * workspaces, "worker"))


class Demand:
    """Whether a person waits for some work, directly or through other work that waits for it."""

    def __init__(self, by_person: bool = False) -> None:
        self.by_person = by_person
        self._waiting: list[Demand] = []

    @property
    def is_awaited(self) -> bool:
        return self.by_person or any(each.is_awaited for each in self._waiting.copy())

    @contextmanager
    def working(self) -> Iterator[None]:
        """For a block that does the work."""
        token = _demand.set(self)
        try:
            yield
        finally:
            _demand.reset(token)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """For a block of other work, which waits for this."""
        other = _demand.get() or Demand()
        self._waiting.append(other)
        try:
            yield
        finally:
            self._waiting.remove(other)


@dataclass
class _Job:
    demand: Demand
    cancelled: threading.Event = field(default_factory=threading.Event)
    paused_at: float = 0.0
    others_seconds: float = 0.0

    @property
    def may_go_first(self) -> bool:
        return self.demand.is_awaited and not _recording

    def have_others_worked(self) -> bool:
        """Whether another thread has used the processor since this was last asked."""
        before, self.others_seconds = self.others_seconds, time.process_time() - time.thread_time()
        return self.others_seconds - before > _WORK_SECONDS


_demand: ContextVar[Demand | None] = ContextVar("demand", default=None)
_job: ContextVar[_Job | None] = ContextVar("job", default=None)
_trimmed_at = time.monotonic()


async def in_background(work: Callable[[], _Result], is_urgent: bool = False) -> _Result:
    """Compute in a thread that gives way to all others. `work` has to call `give_way` often.

    If it `is_urgent`, and while a person waits for it, it gives way to the recorder's alone.
    """
    job = _Job(Demand(by_person=True) if is_urgent else _demand.get() or Demand())

    def run() -> _Result:
        _job.set(job)
        job.paused_at = time.monotonic()
        return work()

    try:
        return await asyncio.to_thread(run)
    finally:
        job.cancelled.set()


@contextmanager
def awaited() -> Iterator[None]:
    """For a block that a person waits for. Under steady load, background work that it needs would take minutes."""
    demand = Demand(by_person=True)
    try:
        with demand.working():
            yield
    finally:
        demand.by_person = False  # A task that the block has started may go on.


def give_way() -> None:
    """Within `in_background`, wait while other threads work, and stop if the result is no longer wanted.

    A pattern or a parser keeps the interpreter's lock until it ends. If the work merely took turns, the recorder and
    the screen would wait for one after each of their system calls.
    """
    job = _job.get()
    if job is None or time.monotonic() - job.paused_at < _SLICE_SECONDS:
        return
    if job.cancelled.is_set():
        raise asyncio.CancelledError
    _trim_now_and_then()
    time.sleep(0)
    for _ in range(_MOST_PAUSES):
        if job.may_go_first or not job.have_others_worked():
            break
        time.sleep(_PAUSE_SECONDS)
    job.paused_at = time.monotonic()


def _trim_now_and_then() -> None:
    """Parsers leave holes all over the heap, so a process that is busy for hours would keep growing."""
    global _trimmed_at
    if time.monotonic() - _trimmed_at > _TRIM_EVERY_SECONDS:
        _trimmed_at = time.monotonic()
        trim_heap()


class OverBudget(BaseException):
    """The work was interrupted. This is no `Exception`, so that a library's `except Exception` lets it through."""


def within(seconds: float, work: Callable[[], _Result]) -> _Result:
    """The result of `work`, or `OverBudget`. It may be stopped anywhere, so it must not write files or hold locks.

    A regular expression holds the interpreter's lock, so moving it to a thread would still stop the loop. It does look
    for signals, so a timer can end it. Python delivers those to the main thread alone: elsewhere there is no limit.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    # Processor time, so that a busy machine or a suspended process does not count against the work.
    deadline = time.thread_time() + seconds
    working = False

    def check(*_: object) -> None:
        nonlocal working
        if working and time.thread_time() >= deadline:
            working = False
            raise OverBudget

    earlier_handler = signal.signal(signal.SIGALRM, check)
    earlier_timer = signal.setitimer(signal.ITIMER_REAL, seconds, _CHECK_AGAIN_SECONDS)
    try:
        working = True
        return work()
    finally:
        working = False
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier_handler)
        signal.setitimer(signal.ITIMER_REAL, *earlier_timer)


class Turns:
    """Lets so many pieces of work run `at_once`, and has each rest first once more than `unrested` are wanted.

    A rest lasts as long as the last turn did, and at least `least_rest` seconds.
    """

    def __init__(self, at_once: int, unrested: int, least_rest: float) -> None:
        self._places = asyncio.Semaphore(at_once)
        self._unrested = unrested
        self._least_rest = least_rest
        self._wanted = 0
        self._rested_at = 0.0

    @asynccontextmanager
    async def take(self, is_urgent: bool = False) -> AsyncIterator[None]:
        self._wanted += 1
        try:
            async with self._places:
                if self._wanted > self._unrested and not is_urgent:
                    await asyncio.sleep(max(self._rested_at - time.monotonic(), self._least_rest))
                started = time.monotonic()
                yield
                self._rested_at = time.monotonic() + min(time.monotonic() - started, _LONGEST_REST_SECONDS)
        finally:
            self._wanted -= 1
