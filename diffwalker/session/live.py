"""A running session: writing it or following its writer, and keeping its books open across resets."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable

from diffwalker.errors import WalkError
from diffwalker.model.status import WriterStatus
from diffwalker.session.failures import EXPECTED, explained
from diffwalker.session.session import NoSessionError, Session, open_session
from diffwalker.session.start import Started, StartOptions, start_holding_lock
from diffwalker.session.workspace import WorkspaceHandle
from diffwalker.session.writer import Stop, Writer
from diffwalker.tasks import next_tick, until_tick, wait_event

_LOOK_SECONDS = 0.5
_BANNER_SECONDS = 0.5  # Long enough to see that the writer went, before we take its place.


class LiveWorkspace:
    """Without `headless`, it outlives its writer: it follows whoever records next, or takes over itself."""

    def __init__(self, handle: WorkspaceHandle, started: Started, headless: bool) -> None:
        self.handle = handle
        self.status = WriterStatus(alive=started.obstacle is None)
        self.on_change: Callable[[], None] = lambda: None
        self.last_stop: Stop | None = None
        self._started = started
        self._headless = headless
        self._writer: Writer | None = None
        self._halt = _halt_for(started)  # Why we could not record. Until another does, we do not try again unasked.
        self._leaving: Stop | None = None
        self._asked_to_record = False
        self._wakeup = asyncio.Event()

    @property
    def is_writer(self) -> bool:
        return self.handle.lease.held

    def leave(self, stop: Stop) -> None:
        self._leaving = stop
        self._wakeup.set()
        if self._writer:
            self._writer.stop(stop.reason)

    def record_again(self) -> None:
        self._asked_to_record = not self.status.alive
        self._wakeup.set()

    async def run(self, work: Callable[[Session], Awaitable[None]]) -> None:
        """Until `leave`, run `work` on the session's books. A reset cancels it and starts it on the new ones."""
        async with asyncio.TaskGroup() as group:
            keeping = group.create_task(self._keep_books(work))
            await self._write_or_follow()
            keeping.cancel()

    async def _write_or_follow(self) -> None:
        if holder_id := self._started.holder_id:
            writer = await self._write(holder_id)
            nothing_to_review = self._halt and not self._started.resumed and not writer.has_watched
            if self._headless or nothing_to_review:
                return
        while await self._follow_until_vacant():
            if holder_id := await self._take_over():
                await self._write(holder_id)

    async def _write(self, holder_id: str) -> Writer:
        def report() -> None:
            self.status = WriterStatus(True, os.getpid(), holder_id, writer.health)
            self.on_change()

        writer = self._writer = Writer(self.handle, holder_id, self._headless, report)
        if self._leaving:
            writer.stop(self._leaving.reason)
        report()
        try:
            stop = self.last_stop = await writer.run()
        finally:
            self._writer = None
        self._halt = stop if stop.error else None
        self._show(WriterStatus(False, reason=stop.reason, detail=stop.detail))
        return writer

    async def _follow_until_vacant(self) -> bool:
        """True when it is for us to record, and False when we are leaving."""
        occupied_at = time.monotonic()
        while not self._leaving:
            self._wakeup.clear()
            try:
                vacant = self._look()
            except EXPECTED:
                vacant = False
            if not vacant:
                occupied_at = time.monotonic()
            abandoned = self._halt is None and self.status.reason in ("killed", "quit")
            if vacant and (self._asked_to_record or (abandoned and time.monotonic() - occupied_at > _BANNER_SECONDS)):
                self._asked_to_record = False
                return True
            await wait_event(self._wakeup, until_tick(_LOOK_SECONDS))
        return False

    def _look(self) -> bool:
        """Bring `status` up to date. Returns whether nobody is the writer, or about to be."""
        handle = self.handle
        status = handle.writer_status()
        if not status.alive:
            self._show(status._replace(reason=self._halt.reason, detail=self._halt.detail) if self._halt else status)
            return not handle.session_is_locked
        # A newcomer counts once it has left the session lock: until then it may fail, or be a command that writes briefly.
        if status.holder_id and (status.holder_id == self.status.holder_id or not handle.session_is_locked):
            if status.holder_id != self.status.holder_id:
                handle.adopt_registered()
                self._halt, self._asked_to_record = None, False
            self._show(status)
        return False

    def _show(self, status: WriterStatus) -> None:
        if status != self.status:
            self.status = status
            self.on_change()

    async def _take_over(self) -> str | None:
        handle = self.handle
        try:
            async with handle.session_lock():
                handle.adopt_registered()
                started = await start_holding_lock(handle, StartOptions(resume=True))
        except EXPECTED as failure:
            self._halt = Stop("failed", explained(failure))
            return None
        self._halt = _halt_for(started)
        if started.resumed:
            handle.notify("This pane records now; nothing was reset.")
        return started.holder_id

    async def _keep_books(self, work: Callable[[Session], Awaitable[None]]) -> None:
        async def working(books: Session) -> None:
            await work(books)

        while True:
            try:
                async with open_session(self.handle, lambda: self.on_change()) as books, asyncio.TaskGroup() as group:
                    assert books.sender is not None
                    tasks = [group.create_task(books.sender.run()), group.create_task(working(books))]
                    await self._until_replaced(books)
                    for task in tasks:
                        task.cancel()
            except NoSessionError:  # A reset was cut short. Whoever records next finishes it.
                await next_tick(_LOOK_SECONDS)

    async def _until_replaced(self, books: Session) -> None:
        handle = self.handle
        link = handle.room
        while link is handle.room and books.journal.store == handle.store:
            # With no store in its place, the connections that we hold are all that is left of the session.
            if books.note_store.was_reset and handle.store.manifest.exists():
                return
            await next_tick(_LOOK_SECONDS)


def _halt_for(started: Started) -> Stop | None:
    return Stop(started.obstacle[0], WalkError(started.obstacle[1])) if started.obstacle else None
