"""The pace of the loops that poll. Where one process holds many workspaces, those of a quiet one sleep."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from diffwalker.base.tasks import until_tick, wait_event

_AWAKE_SECONDS = 3.0
_ASLEEP_SECONDS = 5.0  # Some things leave no trace to be woken by, such as the end of a process.


class Pace:
    """When one workspace's loops poll next. One that `may_sleep` relies on somebody else to watch, and call `wake`."""

    def __init__(self, may_sleep: bool) -> None:
        self._may_sleep = may_sleep
        self._woken_at = time.monotonic()
        self._sleepers: list[Callable[[], None]] = []

    @property
    def is_asleep(self) -> bool:
        return self._may_sleep and time.monotonic() - self._woken_at > _AWAKE_SECONDS

    def pause(self, period: float) -> float:
        """The seconds until a loop with this period is to look again."""
        return until_tick(_ASLEEP_SECONDS if self.is_asleep else period)

    def wake(self) -> None:
        """Have every loop look now, and at its own period for a while."""
        was_asleep = self.is_asleep
        self._woken_at = time.monotonic()
        if was_asleep:
            for wake in self._sleepers:
                wake()

    @contextmanager
    def waking(self, wake: Callable[[], None]) -> Iterator[None]:
        """Call `wake` whenever a sleep is cut short, for the length of a block."""
        self._sleepers.append(wake)
        try:
            yield
        finally:
            self._sleepers.remove(wake)


# Set in the task that runs a workspace, and inherited by all that it starts.
PACE: ContextVar[Pace | None] = ContextVar("pace", default=None)


def current_pace() -> Pace:
    return PACE.get() or Pace(may_sleep=False)


async def next_poll(period: float, wakeup: asyncio.Event | None = None) -> None:
    """Wait until it is time to poll again, or until `wakeup` is set."""
    pace, wakeup = current_pace(), wakeup or asyncio.Event()
    with pace.waking(wakeup.set):
        await wait_event(wakeup, pace.pause(period))
