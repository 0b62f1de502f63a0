"""Noticing what any process does to a session, and turning it into events.

Processes meet only in SQLite files and locks, so somebody has to poll. One thread does that for all of a session's
listeners, and wakes the loop only when there is news.
"""

import asyncio
import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from diffwalker.base.database import CommitWatcher
from diffwalker.base.polling import Pace, current_pace
from diffwalker.git.checkout import HeadPoller
from diffwalker.rooms.builtin.database import room_path
from diffwalker.rooms.stick.database import database_path
from diffwalker.store.directory import Store
from diffwalker.store.journal import Counters, read_counters
from diffwalker.store.registry import Registry, registry_path
from diffwalker.workspace.events import (
    ChangesAdded,
    ChangesRevised,
    Event,
    Events,
    HeadMoved,
    MarksChanged,
    NotesChanged,
    Reset,
    RoomChanged,
    StatusChanged,
    StoryChanged,
)
from diffwalker.workspace.workspace import Workspace

log = logging.getLogger(__name__)

_JOURNAL_SECONDS = 0.1
_SURROUNDINGS_EVERY = 5  # Looks at the journal for each look at the rooms, the registry and HEAD.


class Monitor:
    """The poller of one session. An archive has no `handle`, and only its journal is watched."""

    def __init__(self, store: Store, was_reset: Callable[[], bool], handle: Workspace | None, events: Events) -> None:
        self._store = store
        self._handle = handle
        self._events = events
        self._room = handle.room if handle else None
        self._was_reset = was_reset
        self._counters: Counters | None = None
        self._wakeup = threading.Event()
        self._stopping = False

    def wake(self) -> None:
        """Look now. Our own process calls this after a write, so that its screen need not wait for the next look."""
        self._wakeup.set()

    async def run(self) -> None:
        """Publish events until cancelled. The first look reports everything as changed."""
        loop, pace = asyncio.get_running_loop(), current_pace()
        thread = threading.Thread(target=self._poll, args=[loop, pace], name="monitor", daemon=True)
        thread.start()
        try:
            with pace.waking(self.wake):
                await asyncio.Event().wait()
        finally:
            self._stopping = True
            self._wakeup.set()
            await asyncio.to_thread(thread.join)

    def _poll(self, loop: asyncio.AbstractEventLoop, pace: Pace) -> None:
        with ExitStack() as stack:
            journal = stack.enter_context(closing(CommitWatcher(str(self._store.journal))))
            surroundings = self._surroundings(self._handle, stack) if self._handle else None
            looks = 0
            while not self._stopping:
                self._wakeup.clear()
                events = self._journal_events(journal)
                # A writer wakes us for its own changes, so it need not look often.
                is_writer = self._handle is not None and self._handle.lease.held
                if surroundings and (is_writer or pace.is_asleep or looks % _SURROUNDINGS_EVERY == 0):
                    events += next(surroundings)
                if events:
                    loop.call_soon_threadsafe(self._publish, events)
                looks += 1
                self._wakeup.wait(pace.pause(_JOURNAL_SECONDS * (_SURROUNDINGS_EVERY if is_writer else 1)))

    def _publish(self, events: list[Event]) -> None:
        if not self._stopping:
            for event in dict.fromkeys(events):
                self._events.publish(event)

    def _journal_events(self, journal: CommitWatcher) -> list[Event]:
        if not journal.changed() or self._was_reset():
            return []
        try:
            old, new = self._counters, read_counters(self._store)
        except sqlite3.Error as error:
            log.warning("Could not look for news in the journal, and will try again: %s", error)
            journal.close()
            return []
        self._counters = new
        if old and old.baseline is not None and old.baseline != new.baseline:
            return [Reset()]  # The oldest changes were dropped, so all that was worked out from them is stale.
        candidates: dict[str, Event] = {
            "last_seq": ChangesAdded(new.last_seq),
            "revision": ChangesRevised(),
            "ignored": ChangesRevised(),
            "notes": NotesChanged(),
            "drafts": NotesChanged(),
            "marks": MarksChanged(),
            "story": StoryChanged(),
            "names": StoryChanged(),
            "totals": StatusChanged(),
        }
        return [event for name, event in candidates.items() if old is None or getattr(old, name) != getattr(new, name)]

    def _surroundings(self, handle: Workspace, stack: ExitStack) -> Iterator[list[Event]]:
        """Yields what has happened outside the journal since the previous look."""
        registry = stack.enter_context(closing(CommitWatcher(registry_path())))
        builtin_room = stack.enter_context(closing(CommitWatcher(room_path())))
        stick_room = stack.enter_context(closing(CommitWatcher(database_path())))
        head = HeadPoller(handle.workspace)
        last_head = last_room = last_news = None
        assert self._room is not None
        while True:
            events: list[Event] = []
            head_mark, room = head.mark(), self._room.sample()
            if head_mark != last_head:
                events += [HeadMoved(), StatusChanged()]
            # Talking Stick records that a message was read without any event in its room.
            stick_wrote = room.kind == "talking-stick" and stick_room.changed()
            if builtin_room.changed() or stick_wrote or room != last_room:
                events.append(RoomChanged())
            news = handle.registry.news() if registry.changed() else last_news
            if news != last_news or room != last_room:
                events.append(StatusChanged())
            # With no store in its place, the connections that we hold are all that is left of the session.
            moved = handle.store != self._store or handle.room is not self._room
            if moved or (self._was_reset() and os.path.exists(self._store.manifest)):
                events.append(Reset())
            last_head, last_room, last_news = head_mark, room, news
            yield events


class ActivityPoller:
    """Watches all that a workspace's own loops poll: the rooms, the registry, its journal, its HEAD and its folder."""

    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        self._rooms = [CommitWatcher(room_path()), CommitWatcher(database_path())]
        self._registry_commits = CommitWatcher(registry_path())
        self._registered: list[object] = []
        self._heads: dict[Path, HeadPoller] = {}
        self._marks: dict[Path, object] = {}

    def active(self, handles: Iterable[Workspace]) -> set[Path]:
        """The workspaces in which something may have happened since the last call."""
        is_common_news = any([watcher.changed() for watcher in self._rooms])  # noqa: C419  Each has to look.
        if self._registry_commits.changed():
            earlier, self._registered = self._registered, self._registry.news()
            is_common_news |= earlier != self._registered
        marks, self._marks = self._marks, {handle.workspace: self._mark(handle) for handle in handles}
        return {path for path, mark in self._marks.items() if is_common_news or mark != marks.get(path)}

    def close(self) -> None:
        for watcher in (*self._rooms, self._registry_commits):
            watcher.close()

    def _mark(self, handle: Workspace) -> object:
        if handle.workspace not in self._heads:
            self._heads[handle.workspace] = HeadPoller(handle.workspace)
        written = _changed_at(f"{handle.store.path}/{handle.store.journal.name}-wal")
        return written, _changed_at(handle.workspace), self._heads[handle.workspace].mark()


def _changed_at(path: Path | str) -> int | None:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:  # That it is gone is a change like any other.
        return None
