"""What the server keeps about one session between requests: what pages have been shown, and what was worked out."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from diffwalker.base.errors import WalkError
from diffwalker.base.explain_errors import logging_failure
from diffwalker.base.tasks import CoalescingTask
from diffwalker.board.rows import BoardRow, RowReader
from diffwalker.content.measure import Counts
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import DiffCache
from diffwalker.history.stats import FileStats, Stats
from diffwalker.model.changes import comparable
from diffwalker.model.status import SessionStatus
from diffwalker.operations.flags import FlagLoader
from diffwalker.review.state import Scope
from diffwalker.session.session import Session
from diffwalker.web.address import digest, number
from diffwalker.web.matches import Matches
from diffwalker.workspace import events

_MOST_SHOWN = 20_000
_MOST_ORDERS = 100
_MOST_PLANS = 4
_MOST_LISTINGS = 4
_DRAWING_SECONDS = 0.3  # The page that shows a new change comes first.


class OutOfDateError(WalkError):
    """A page asks about something that the server no longer has."""


class ListedDiff(NamedTuple):
    """A diff as a page has it. Operations apply to this, even if the file has changed since."""

    delta: Delta
    scope: Scope


class SessionView:
    """One session, and what has been worked out for its pages. It calls `announce` when they may be out of date."""

    def __init__(self, session: Session, status: SessionStatus, announce: Callable[[], None]) -> None:
        self.session = session
        self.status = status
        self.flags = FlagLoader(session, announce)
        self.counting = CoalescingTask(self._count)
        self.progress = ""  # What an operation that takes long is doing.
        self.matches = Matches(session)
        self.row = BoardRow(Path(status.workspace), Path(status.workspace).name)  # Only what tells who needs you.
        self.writing = asyncio.Lock()  # Held while an operation writes, so that a repeated request sees the first.
        self.listed: LRUCache[Scope, Sequence[Delta]] = LRUCache(_MOST_LISTINGS)  # What each view listed last.
        self._announce = announce
        self._paths: dict[str, str] = {}
        self._has_new_changes = True
        self._to_count: Sequence[Delta] = ()
        self._counter = FileStats(session.bodies)
        self._stats = Stats()
        self._shown: LRUCache[str, ListedDiff] = LRUCache(_MOST_SHOWN)
        self._plans: LRUCache[str, tuple[Sequence[Delta], DiffCache]] = LRUCache(_MOST_PLANS)
        self._orders: LRUCache[str, frozenset[str]] = LRUCache(_MOST_ORDERS)
        self._reading_status = CoalescingTask(self._read_status)
        self._reading_ahead = CoalescingTask(self._read_ahead)
        self._reading_need = CoalescingTask(self._read_need)

    def remember(self, delta: Delta, scope: Scope) -> str:
        """Keep a diff that a page shows. Returns the key by which the page can ask for it."""
        key = digest(self.session.id, delta.path, delta.before, delta.after, delta.last.seq, scope.view, scope.turn)
        self._shown[key] = ListedDiff(delta, scope)
        return key

    def remember_plan(self, plan_id: str, deltas: Sequence[Delta], diffs: DiffCache) -> list[str]:
        """Keep the diffs of a plan, whose bodies only `diffs` can read. Returns their keys."""
        name = digest(plan_id, [(delta.path, delta.after) for delta in deltas])
        self._plans[name] = deltas, diffs
        return [f"{name}-{index}" for index in range(len(deltas))]

    def previewed(self, key: str) -> tuple[Delta, DiffCache] | None:
        """The diff with this key, if it is one of a plan."""
        name, _, index = key.partition("-")
        if name not in self._plans:
            return None
        deltas, diffs = self._plans[name]
        return (deltas[place], diffs) if (place := number("key", index)) < len(deltas) else None

    def shown(self, key: str) -> ListedDiff:
        if key not in self._shown:
            raise OutOfDateError("That diff is out of date.", "Reload the page.")
        return self._shown[key]

    async def path_named(self, name: str) -> str:
        """The file of the session whose path has this digest."""
        if name not in self._paths:
            tree = await self.session.timeline.tree_at()
            self._paths = await asyncio.to_thread(lambda: {digest(path): path for path in tree})
        if name not in self._paths:
            raise WalkError("This session has no such file.", "It may have been deleted, or be ignored or too large.")
        return self._paths[name]

    def flagged_first(self, deltas: Sequence[Delta], key: str) -> tuple[str, frozenset[str]]:
        """The paths to list first, and their key. A page that gives its key back keeps the order that it has."""
        if key not in self._orders:
            paths = frozenset(delta.path for delta in self.flags.index.flagged_among(deltas))
            key = digest(sorted(paths))
            self._orders[key] = paths
        return key, self._orders[key]

    async def catch_up(self) -> None:
        """Learn which flags are dismissed, and start looking at new changes. That waits until a page asks."""
        self.flags.index.set_marks(await self.session.marks.all())
        if self._has_new_changes:
            self._has_new_changes = False
            self.flags.reporting.request()
            self._reading_ahead.request()

    def counts(self, delta: Delta) -> Counts | None:
        return self._stats.counts(delta)

    def total(self, deltas: Sequence[Delta]) -> Counts | None:
        """The lines that some diffs add and remove. None until all are counted, which this starts."""
        known = [(delta, self.counts(delta)) for delta in deltas]
        missing = ((delta.before, delta.after) for delta, counts in known if counts is None)
        if any(pair not in self._stats.counted and comparable(*pair) for pair in missing):
            self._to_count = deltas
            self.counting.request()
            return None
        return sum(counts[0] for _, counts in known if counts), sum(counts[1] for _, counts in known if counts)

    async def run(self) -> None:
        """Turn the session's events into news, until cancelled."""
        reading = (self._reading_status, self._reading_need, self._reading_ahead)
        with self.session.events() as happenings:
            async with asyncio.TaskGroup() as group:
                for task in (*reading, self.counting, *self.flags.tasks):
                    group.create_task(task.run(logging_failure))
                self._reading_status.request()
                self._reading_need.request()
                async for event in happenings:
                    if isinstance(event, events.ChangesAdded | events.ChangesRevised):
                        self._has_new_changes = True
                    if isinstance(event, events.StatusChanged):
                        self._reading_status.request()
                    elif isinstance(event, events.Notice):
                        self.progress = event.text if event.progress and self.writing.locked() else ""
                        self._announce()
                    else:
                        self._announce()
                        self._reading_need.request()

    async def _read_ahead(self) -> None:
        await asyncio.sleep(_DRAWING_SECONDS)
        await self.session.timeline.read_ahead()

    async def _count(self) -> None:
        before, self._stats = self._stats, await self._counter.count(self._to_count)
        if self._stats.counted != before.counted:
            self._announce()

    async def _read_status(self) -> None:
        before, self.status = self.status, await self.session.status()
        if before._replace(store_bytes=0) != self.status._replace(store_bytes=0):
            self._announce()

    async def _read_need(self) -> None:
        reader = RowReader(self.session)
        row = self.row._replace(**await reader.agents(), **await reader.threads(), unreviewed=0)
        if row.agents and not row.is_busy:  # Counting is slow, and tells of a need only once the agents have finished.
            row = row._replace(unreviewed=len(await reader.unreviewed_files()))
        before, self.row = self.row, row
        if before.need_words != row.need_words:
            self._announce()
