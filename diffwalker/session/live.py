"""A running session: writing it or following its writer, and keeping its books open across resets."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

from diffwalker.database import Pulse
from diffwalker.errors import WalkError
from diffwalker.session.books import Books, NoSessionError, open_books
from diffwalker.session.failures import EXPECTED, explained
from diffwalker.session.opening import Opened, StartOptions, obstacle_to_recording, open_behind_gate
from diffwalker.session.site import Site, WriterStatus
from diffwalker.session.writer import Stop, Writer
from diffwalker.store.registry import registry_path

_LOOK_SECONDS = 0.25
_BANNER_SECONDS = 0.6  # Long enough to see that the writer went, before we take its place.


class LiveSession:
    """Without `headless`, it outlives its writer: it follows whoever records next, or takes over itself."""

    def __init__(self, site: Site, opened: Opened, headless: bool) -> None:
        self.site = site
        self.status = WriterStatus(alive=True)
        self.on_change: Callable[[], None] = lambda: None
        self.last_stop: Stop | None = None
        self._headless = headless
        self._writer: Writer | None = None
        self._holder_id = opened.holder_id
        # Set while we know better than the registry why nothing records, and must not try again unasked.
        self._halt = Stop(opened.obstacle[0], WalkError(opened.obstacle[1])) if opened.obstacle else None
        self._stirred = asyncio.Event()
        self._leaving: Stop | None = None
        self._asked_to_record = False
        self.has_recorded = asyncio.Event()

    @property
    def is_writer(self) -> bool:
        return self.site.lease.held

    def leave(self, stop: Stop) -> None:
        self._leaving = stop
        self._stirred.set()
        if self._writer:
            self._writer.stop(stop.reason)

    def record_again(self) -> None:
        self._asked_to_record = True
        self._stirred.set()

    async def run(self, work: Callable[[Books], Awaitable[None]]) -> None:
        """Until `leave`, run `work` on the session's books. A reset cancels it and starts it on the new ones."""
        async with asyncio.TaskGroup() as group:
            helpers = [group.create_task(self._keep_books(work)), group.create_task(self._keep_status())]
            await self._write_or_follow()
            for task in helpers:
                task.cancel()

    async def _write_or_follow(self) -> None:
        while True:
            if self._holder_id:
                await self._write(self._holder_id)
                if self._headless or (self._halt and not self.has_recorded.is_set()):
                    return
            await self._wait_for_vacancy()
            if self._leaving:
                return
            await self._take_over()

    async def _write(self, holder_id: str) -> None:
        writer = self._writer = Writer(self.site, holder_id, self._headless, self._changed)
        if self._leaving:
            writer.stop(self._leaving.reason)

        async def note_ready() -> None:
            await writer.ready.wait()
            self.has_recorded.set()

        noting = asyncio.create_task(note_ready())
        try:
            self.last_stop = await writer.run()
        finally:
            noting.cancel()
            self._writer = self._holder_id = None
        self._halt = self.last_stop if self.last_stop.error else None
        self._read_status()

    async def _wait_for_vacancy(self) -> None:
        vacant_since = None
        while not self._leaving:
            self._stirred.clear()
            asked, self._asked_to_record = self._asked_to_record, False
            self.has_recorded.set()
            if self.status.alive:
                vacant_since = None
            elif asked:
                return
            elif self._halt is None and self.status.reason in ("killed", "quit"):
                vacant_since = vacant_since or time.monotonic()
                if time.monotonic() - vacant_since >= _BANNER_SECONDS:
                    return
            with suppress(TimeoutError):
                async with asyncio.timeout(_BANNER_SECONDS if vacant_since else None):
                    await self._stirred.wait()

    async def _take_over(self) -> None:
        site = self.site
        try:
            async with site.gate():
                site.adopt_registered()
                opened = await open_behind_gate(site, StartOptions(resume=True))
            self._holder_id = opened.holder_id
            self._halt = Stop(opened.obstacle[0], WalkError(opened.obstacle[1])) if opened.obstacle else None
            if opened.role == "writer":
                site.tell("This pane records now; nothing was reset.")
        except EXPECTED as failure:
            self._halt = Stop("failed", explained(failure))
        self._read_status()

    def _changed(self) -> None:
        self._read_status()
        self.on_change()

    def _read_status(self) -> None:
        with suppress(*EXPECTED):
            status = self.site.writer_status()
            if status.alive:
                self._halt = None if not self.is_writer else self._halt
            elif self._halt:
                status = WriterStatus(False, reason=self._halt.reason, detail=self._halt.detail)
            if status != self.status:
                self.status = status
                self._stirred.set()
                self.on_change()

    async def _keep_status(self) -> None:
        while True:
            if not self.is_writer:
                self._read_status()
            await asyncio.sleep(_LOOK_SECONDS)

    async def _keep_books(self, work: Callable[[Books], Awaitable[None]]) -> None:
        site = self.site
        while True:
            with suppress(NoSessionError):  # A reset was cut short. Whoever records next finishes it.
                async with open_books(site, lambda: self.on_change()) as books, asyncio.TaskGroup() as group:
                    assert books.courier is not None
                    tasks = [group.create_task(books.courier.run()), group.create_task(_awaited(work(books)))]
                    await self._until_replaced(books)
                    for task in tasks:
                        task.cancel()
            async with site.gate():
                site.adopt_registered()
            await asyncio.sleep(0.05)

    async def _until_replaced(self, books: Books) -> None:
        site = self.site
        link = site.link
        with closing(Pulse(registry_path())) as registry:
            while not (books.notebook.was_reset and not self._store_went_with_workspace()) and link is site.link:
                if registry.changed() and not self.is_writer and self.status.alive:
                    site.adopt_registered()
                    if site.store != books.journal.store:
                        return
                await asyncio.sleep(_LOOK_SECONDS)

    def _store_went_with_workspace(self) -> bool:
        """Then the connections that we hold are all that is left of it."""
        return obstacle_to_recording(self.site) is not None and not self.site.store.path.exists()


async def _awaited(work: Awaitable[None]) -> None:
    await work
