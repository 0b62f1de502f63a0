"""The background task that delivers pending annotations and brings back read marks and replies."""

import asyncio
import sqlite3
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

from diffwalker.config import Settings
from diffwalker.database import CommitWatcher
from diffwalker.errors import WalkError
from diffwalker.locks import FileLock
from diffwalker.model.notes import Note, Recipients
from diffwalker.notes.dispatch import Dispatcher, parcel_of
from diffwalker.notes.wake import nudge, sleeper_among
from diffwalker.rooms.builtin.database import room_path
from diffwalker.rooms.current import CurrentRoom
from diffwalker.rooms.room import LOCAL, StalledError
from diffwalker.rooms.stick.room import rooms_joined
from diffwalker.store.directory import workspace_key
from diffwalker.store.notes import NoteStore
from diffwalker.tasks import next_tick, until_tick, wait_event

TICK_SECONDS = 0.5
FLUSH_WAIT_SECONDS = 20.0

_LONGEST_BACKOFF_SECONDS = 60
_LONGEST_STRETCH = 4
_LEAVE_RETRY_SECONDS = 3.0

# What a room, `tt`, the disk or a reset can do to us. None of it may end the session.
_TROUBLE = (WalkError, OSError, sqlite3.Error)


def is_due(annotation: Note, now: float) -> bool:
    """The pause doubles with each failed attempt. A clock that was set back ends it."""
    if annotation.attempted_at is None or not annotation.attempts:
        return True
    pause = min(1 << min(annotation.attempts - 1, 10), _LONGEST_BACKOFF_SECONDS)
    return abs(now - annotation.attempted_at) >= pause


class NoteSender:
    def __init__(
        self,
        link: CurrentRoom,
        notebook: NoteStore,
        settings: Settings,
        workspace: Path,
        session_id: str,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self._link = link
        self._notebook = notebook
        self._on_change = on_change
        self._dispatcher = Dispatcher(link, notebook, settings, workspace, session_id)
        self._lock_name = f"delivery-{workspace_key(workspace)}"
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        # Separate tasks, so that a hung `tt` holds up no reply.
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._keep_delivering())
            tasks.create_task(self._keep_collecting())

    async def flush(self, retry: bool = False) -> list[Note]:
        """Try each pending annotation now, with `retry` the failed ones too. Returns those still undelivered."""
        if retry:
            await self._notebook.revive_failed()
        if await self._notebook.pending():
            await _survives(self._deliver(wait=FLUSH_WAIT_SECONDS, everything=True))
        else:
            await _survives(self._finish_leaving())
        return [annotation for annotation in await self._notebook.annotations() if annotation.undelivered]

    async def collect(self) -> None:
        await _survives(self._collect())

    async def recipients(self, changed_by: str | None, changed_at: float) -> Recipients:
        try:
            audience = await self._dispatcher.audience()
        except _TROUBLE:
            return Recipients(None, [], listening=False)
        return audience.recipients(changed_by, changed_at, self._dispatcher.recent_since())

    async def wait_reasons(self, annotations: Iterable[Note]) -> dict[str, str]:
        """For each note that lies unread in the built-in room, by its id, a few words on why."""
        unread = (note for note in annotations if not note.undelivered and note.read_at is None)
        parcels = [parcel for note in unread if (parcel := parcel_of(note)) and parcel.route.room_id == LOCAL]
        try:
            audience = await self._dispatcher.audience() if parcels else None
        except _TROUBLE:
            return {}
        return {parcel.id: audience.wait_reason(parcel.route) for parcel in parcels if audience}

    async def _keep_delivering(self) -> None:
        pending: list[Note] = []
        starting, stale, leave_at, leave_pause = True, True, 0.0, _LEAVE_RETRY_SECONDS
        with closing(CommitWatcher(str(self._notebook.journal))) as journal:
            while True:
                self._woken.clear()
                with suppress(*_TROUBLE):
                    if journal.changed() or stale:
                        stale = True
                        pending, stale = await self._notebook.pending(), False
                    if not self._notebook.was_reset and any(starting or is_due(note, time.time()) for note in pending):
                        await self._deliver(wait=0, everything=starting)
                if (starting or self._link.joined) and time.monotonic() >= leave_at:
                    left = await _survives(self._finish_leaving())
                    leave_pause = _LEAVE_RETRY_SECONDS if left else min(leave_pause * 2, _LONGEST_BACKOFF_SECONDS)
                    leave_at = time.monotonic() + leave_pause
                starting = False
                await wait_event(self._woken, until_tick(TICK_SECONDS))

    async def _keep_collecting(self) -> None:
        collected = None
        with closing(CommitWatcher(room_path())) as local:
            while True:
                state = self._link.sample()
                if local.changed() or state != collected:
                    collected = state if await _survives(self._collect()) else None
                await next_tick(TICK_SECONDS)

    async def _deliver(self, wait: float, everything: bool) -> None:
        lock, stalled, routes = FileLock(self._lock_name), None, []
        async with lock.holding(wait):
            assert lock.descriptor is not None
            for annotation in await self._notebook.pending():
                if not (everything or is_due(annotation, time.time())):
                    continue
                # In the background a slow `tt` gets ever more time. Somebody is waiting for a flush.
                stretch = 1 if everything else min(1 + annotation.attempts, _LONGEST_STRETCH)
                try:
                    routes.append(await self._dispatcher.attempt(annotation, lock.descriptor, stretch, stalled))
                except StalledError as error:
                    stalled = error
                except _TROUBLE:
                    pass  # The annotation now says what went wrong.
                self._on_change()
        if posted := [route for route in routes if route.room_id == LOCAL]:
            audience = await self._dispatcher.audience()
            for sleeper in filter(None, {sleeper_among(audience.takers(route)) for route in posted}):
                await nudge(sleeper)

    async def _finish_leaving(self) -> None:
        for room_id in await rooms_joined():
            await self._dispatcher.stick(room_id).finish_leaving()

    async def _collect(self) -> None:
        annotations = {annotation.id: annotation for annotation in await self._notebook.annotations()}
        parcels = [parcel for annotation in annotations.values() if (parcel := parcel_of(annotation))]
        by_room = defaultdict(list, {LOCAL: parcels} if parcels else {})  # `reply` answers a note from either room.
        for parcel in parcels:
            if parcel.route.room_id != LOCAL:
                by_room[parcel.route.room_id].append(parcel)
        for room_id, sent in by_room.items():
            room = self._dispatcher.local if room_id == LOCAL else self._dispatcher.stick(room_id)
            for annotation_id, (read_at, read_by, replies) in (await room.responses(sent)).items():
                annotation = annotations[annotation_id]
                if read_at is None and replies:
                    read_at, read_by = replies[0].at, annotation.delivered_to or replies[0].author
                known = {reply.id for reply in annotation.replies}
                fresh = [reply for reply in replies if reply.id not in known]
                if read_at is not None and (fresh or annotation.read_at is None):
                    await self._notebook.record_response(annotation_id, read_at, read_by, fresh)
                    self._on_change()


async def _survives(work: Awaitable[None]) -> bool:
    try:
        await work
    except _TROUBLE:
        return False
    return True
