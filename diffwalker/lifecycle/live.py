"""A workspace that stays open: recording it or following its writer, and reopening its session after each reset."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from typing import TYPE_CHECKING

from diffwalker.base.errors import WalkError
from diffwalker.base.explain_errors import EXPECTED, explained
from diffwalker.base.polling import next_poll
from diffwalker.base.tasks import next_tick, wait_event
from diffwalker.history.filters import Filter
from diffwalker.lifecycle.start import Started, StartOptions, start_holding_lock
from diffwalker.model.changes import Change
from diffwalker.model.status import Stop, WriterStatus
from diffwalker.session.session import NoSessionError, Session, open_session
from diffwalker.workspace.events import ChangesAdded, Event, Reset, StatusChanged
from diffwalker.workspace.workspace import Workspace

if TYPE_CHECKING:
    from diffwalker.lifecycle.writer import Writer

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
_FIRST_FRAME_SECONDS = 0.15
_BANNER_SECONDS = 0.5  # Long enough to see that the writer went, before we take its place.

Work = Callable[[Session], Coroutine[None, None, None]]


class LiveWorkspace:
    """A workspace that this process records, or watches another process record.

    Unless `headless`, it outlives its writer: it follows whoever records next, or if it `takes_over`, records itself.
    """

    def __init__(self, handle: Workspace, started: Started, headless: bool, takes_over: bool = True) -> None:
        self.handle = handle
        self.status = WriterStatus(alive=started.obstacle is None)
        self._session: Session | None = None
        self.last_stop: Stop | None = None
        self._started = started
        self._headless = headless
        self._takes_over = takes_over
        # Why we could not record. Until another does, we do not try again unasked.
        self._stopped_by = _obstacle_of(started)
        self._leaving: Stop | None = None
        self._asked_to_record = False
        self._asked_to_make_way: str | None = None  # A writer that a hook started is asked once.
        self._wakeup = asyncio.Event()
        self._is_leaving = asyncio.Event()
        self._session_is_open = asyncio.Event()
        self._start_on_session: Callable[[Work], asyncio.Task[None]] | None = None

    @property
    def is_writer(self) -> bool:
        return self.handle.lease.held

    def leave(self, stop: Stop) -> None:
        self._leaving = stop
        self._wakeup.set()
        self._is_leaving.set()

    def record_again(self) -> None:
        self._asked_to_record = not self.status.alive
        self._wakeup.set()

    async def run(self, *works: Work, shown: asyncio.Event | None = None) -> None:
        """Until `leave`, run `works` on the session. A reset cancels them, and starts them on the new session.

        A screen sets `shown` at its first frame. Recording waits a moment for that, since both need the interpreter.
        """
        try:
            async with asyncio.TaskGroup() as group:
                keeping = group.create_task(self._keep_session_open(works))
                if shown:
                    await wait_event(shown, _FIRST_FRAME_SECONDS)
                await self._write_or_follow()
                keeping.cancel()
        finally:
            self._session_is_open.set()

    async def on_session(self, work: Work) -> None:
        """Run `work` beside `run` until either ends. A reset cancels it, and starts it on the new session."""
        while True:
            await self._session_is_open.wait()
            if self._start_on_session is None:
                if self._session_is_open.is_set():  # So `run` has ended.
                    return
                continue
            task = self._start_on_session(work)
            try:
                await asyncio.wait([task])
            finally:
                task.cancel()
            if not task.cancelled():
                return

    async def _write_or_follow(self) -> None:
        if self._started.holder_id:
            writer = await self._write(self._started)
            nothing_to_review = self._stopped_by and not self._started.resumed and not writer.has_watched
            if self._headless or nothing_to_review:
                return
        while await self._follow_until_vacant():
            if started := await self._take_over():
                await self._write(started)

    async def _write(self, started: Started) -> "Writer":
        from diffwalker.lifecycle.writer import Writer  # A pane's first frame comes sooner without the recorder's code.

        def report() -> None:
            self._show(WriterStatus(True, os.getpid(), started.holder_id, writer.health))
            if self._session:
                self._session.wake()

        writer = Writer(self.handle, started, self._headless, report)
        leaving = asyncio.create_task(self._stop_on_leaving(writer, started))
        report()
        try:
            stop = self.last_stop = await writer.run()
        finally:
            leaving.cancel()
        self._stopped_by = stop if stop.error else None
        self._show(WriterStatus(False, reason=stop.reason, detail=stop.detail))
        return writer

    async def _stop_on_leaving(self, writer: "Writer", started: Started) -> None:
        await self._is_leaving.wait()
        assert self._leaving is not None
        try:
            if self._leaving.reason == "quit" and writer.has_watched:
                from diffwalker.lifecycle.automatic import hand_back

                await hand_back(self.handle, started)
        finally:
            writer.stop(self._leaving.reason)

    async def _follow_until_vacant(self) -> bool:
        """Follow whoever records. Returns True when it is for us to record, and False when we are leaving."""
        occupied_at = time.monotonic()
        while not self._leaving:
            self._wakeup.clear()
            try:
                vacant = await self._look()
            except EXPECTED as error:
                log.warning("Could not see who is recording: %s", error)
                vacant = False
            if not vacant:
                occupied_at = time.monotonic()
            abandoned = self._takes_over and self._stopped_by is None and self.status.reason in ("killed", "quit")
            is_due = abandoned and time.monotonic() - occupied_at > _BANNER_SECONDS
            makes_way = self._takes_over and self.status.automatic and self.status.holder_id != self._asked_to_make_way
            if makes_way:
                self._asked_to_make_way = self.status.holder_id
            if makes_way or (vacant and (self._asked_to_record or is_due)):
                self._asked_to_record = False
                return True
            await next_poll(_LOOK_SECONDS, self._wakeup)
        return False

    async def _look(self) -> bool:
        """Bring `status` up to date. Returns whether nobody is the writer, or about to be."""
        handle = self.handle
        status, is_locked = await asyncio.to_thread(lambda: (handle.writer_status(), handle.session_is_locked()))
        if not status.alive:
            if stop := self._stopped_by:
                status = status._replace(reason=stop.reason, detail=stop.detail)
            self._show(status)
            return not is_locked
        # A newcomer counts once it has let go of the lock: until then it may fail, or be a command that writes briefly.
        if status.holder_id and (status.holder_id == self.status.holder_id or not is_locked):
            if status.holder_id != self.status.holder_id:
                await asyncio.to_thread(handle.adopt_registered)
                self._stopped_by, self._asked_to_record = None, False
            self._show(status)
        return False

    def _show(self, status: WriterStatus) -> None:
        if status != self.status:
            self.status = status
            self.handle.events.publish(StatusChanged())

    async def _take_over(self) -> Started | None:
        handle = self.handle
        try:
            async with handle.session_lock():
                await asyncio.to_thread(handle.adopt_registered)
                started = await start_holding_lock(handle, StartOptions(resume=True))
        except EXPECTED as failure:
            self._stopped_by = Stop("failed", explained(failure))
            return None
        self._stopped_by = _obstacle_of(started)
        if started.resumed:
            handle.notify("This pane records now; nothing was reset.")
        return started if started.holder_id else None

    async def _keep_session_open(self, works: Sequence[Work]) -> None:
        while True:
            try:
                async with open_session(self.handle, self) as session:
                    await self._run_until_reset(session, works)
            except NoSessionError:  # A reset was cut short. Whoever records next finishes it.
                await next_tick(_LOOK_SECONDS)

    async def _run_until_reset(self, session: Session, works: Sequence[Work]) -> None:
        tasks: set[asyncio.Task[None]] = set()

        def start(work: Work) -> asyncio.Task[None]:
            task = group.create_task(work(session))
            tasks.add(task)
            task.add_done_callback(tasks.discard)
            return task

        async with asyncio.TaskGroup() as group:
            self._session, self._start_on_session = session, start
            self._session_is_open.set()
            try:
                with session.events() as events:
                    for work in (*works, Session.run):
                        start(work)
                    async for event in events:
                        if isinstance(event, Reset):
                            break
            finally:
                self._session_is_open.clear()
                self._start_on_session = None
            for task in list(tasks):
                task.cancel()


async def follow_changes(handle: Workspace, after: int, wanted: Filter) -> AsyncGenerator[Change, None]:
    """The changes after one, oldest first, and then each new one, through any reset."""
    followed = None
    while True:
        async with open_session(handle) as session:
            if followed not in (None, session.id):
                handle.notify("The session was reset; following the new one.")
                after = 0
            followed = session.id
            polling = asyncio.create_task(session.run(send_notes=False))
            try:
                with session.events() as events:
                    event: Event = ChangesAdded(await session.timeline.last_seq())
                    while not isinstance(event, Reset):
                        if isinstance(event, ChangesAdded):
                            async for page in session.timeline.pages(after, event.last_seq, wanted):
                                for change in page:
                                    yield change
                            after = max(after, event.last_seq)
                        event = await anext(events)
            finally:
                polling.cancel()


def _obstacle_of(started: Started) -> Stop | None:
    return Stop(started.obstacle[0], WalkError(started.obstacle[1])) if started.obstacle else None
