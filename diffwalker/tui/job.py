"""Background work that is asked for often and needs doing once."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress


class Job:
    """Requests that come while it works are served by one more round."""

    def __init__(self, work: Callable[[], Awaitable[None]]) -> None:
        self._work = work
        self._asked = asyncio.Event()
        self._idle = asyncio.Event()
        self._idle.set()

    @property
    def is_asked_again(self) -> bool:
        return self._asked.is_set()

    def request(self) -> None:
        self._idle.clear()
        self._asked.set()

    async def finished(self, patience: float = 2.0) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self._idle.wait()

    async def run(self, guard: Callable[[Awaitable[None]], Awaitable[None]]) -> None:
        while True:
            await self._asked.wait()
            self._asked.clear()
            await guard(self._work())
            if not self._asked.is_set():
                self._idle.set()
