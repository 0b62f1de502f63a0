"""A limit on the processor time of a piece of work, which interrupts even a regular expression.

A regular expression holds the interpreter's lock, so moving it to a thread would still stop the loop. It does look
for signals, though, so a timer signal can end it. Python delivers signals to the main thread alone: in any other
thread the work runs to its end.
"""

import signal
import threading
import time
from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")

_CHECK_AGAIN_SECONDS = 0.01


class OverBudget(BaseException):
    """The work was interrupted. This is no `Exception`, so that a library's `except Exception` lets it through."""


def within(seconds: float, work: Callable[[], _Result]) -> _Result:
    """The result of `work`, or `OverBudget`. It may be stopped anywhere, so it must not write files or hold locks."""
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
