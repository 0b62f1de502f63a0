"""Helpers for asyncio tasks: waiting cheaply, letting a thread finish, and doing often-requested work once."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from diffwalker.base.scheduler import Demand

_Result = TypeVar("_Result")


def until_tick(period: float) -> float:
    """The seconds to the clock's next multiple of `period`, so that loops which poll all wake at once."""
    return period - time.monotonic() % period


async def next_tick(period: float) -> None:
    await asyncio.sleep(until_tick(period))


async def wait_event(event: asyncio.Event, seconds: float | None) -> None:
    """Wait until the event is set, and set it ourselves after so long. Far cheaper than a timeout, which cancels."""
    timer = None if seconds is None else asyncio.get_running_loop().call_later(seconds, event.set)
    try:
        await event.wait()
    finally:
        if timer:
            timer.cancel()


async def run_to_end(work: Awaitable[_Result], on_cancel: Callable[[], None] = lambda: None) -> _Result:
    """Await work that runs in a thread. If cancelled, call `on_cancel` and wait for the work before giving way.

    Cancelling does not stop a thread, so without this the caller would free locks that the work still relies on.
    """
    running = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        on_cancel()
        await asyncio.gather(running, return_exceptions=True)
        raise


class CoalescingTask:
    """Background work that is asked for often. Requests that come while it works are served by one more round."""

    def __init__(self, work: Callable[[], Awaitable[None]]) -> None:
        self._work = work
        self._demand = Demand()
        self._asked = asyncio.Event()
        self._idle = asyncio.Event()
        self._idle.set()
        self._this_round_done, self._next_round_done = self._idle, asyncio.Event()

    @property
    def is_asked_again(self) -> bool:
        return self._asked.is_set()

    def request(self) -> None:
        self._idle.clear()
        self._asked.set()

    async def once(self) -> None:
        """Request a round, and wait for it."""
        self.request()
        await self.caught_up()

    async def caught_up(self) -> None:
        """Wait for what has been requested so far, and not for what is requested meanwhile."""
        with self._demand.waiting():
            await (self._next_round_done if self._asked.is_set() else self._this_round_done).wait()

    async def finished(self, patience: float) -> bool:
        """Wait until no request is left, and return whether that came in time. Under a stream of them it never does."""
        with suppress(TimeoutError), self._demand.waiting():
            async with asyncio.timeout(patience):
                await self._idle.wait()
        return self._idle.is_set()

    async def run(self, guard: Callable[[Awaitable[None]], Awaitable[None]]) -> None:
        while True:
            await self._asked.wait()
            self._asked.clear()
            self._this_round_done, self._next_round_done = self._next_round_done, asyncio.Event()
            with self._demand.working():
                await guard(self._work())
            self._this_round_done.set()
            if not self._asked.is_set():
                self._idle.set()
