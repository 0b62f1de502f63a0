"""Finding flags and noise behind the keys. Rows and diffs are shown first, and get their flags when those are known."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from diffwalker.base.errors import WalkError
from diffwalker.base.tasks import CoalescingTask
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import LoadedDiff
from diffwalker.history.filters import Filter
from diffwalker.model.changes import Change
from diffwalker.review.state import ReviewState, Scope
from diffwalker.session.session import Session

if TYPE_CHECKING:
    from diffwalker.flags.service import SessionFlags

MOST_CHANGES = 1000
MOST_FILES = 500
_NEARBY_CHANGES = 25  # In the feed, moved code is looked for this far to each side, within the selected batch.
_PAUSE_SECONDS = 0.1
_LONGEST_REST_SECONDS = 2.0


class FlagLoader:
    """Keeps the state's flags up with the session, and its noise with what is listed."""

    def __init__(self, state: ReviewState, session: Session, found: Callable[[], None]) -> None:
        self._state = state
        self._session = session
        self._found = found
        self._flags: SessionFlags | None = None
        self._loading = asyncio.Lock()
        self._triaged: object = None
        self._known_in: Scope | None = None
        self._rested_at = 0.0
        self.problem: WalkError | None = None  # Why there are no flags: a mistake in their settings.
        self.reporting = CoalescingTask(self._report)
        self.triaging = CoalescingTask(self._triage)

    def catch_up(self) -> None:
        """Look for the noise of what is listed, if that is something else by now."""
        state = self._state
        listed = state.change if state.in_feed else state.tree.outline.deltas
        if listed is not self._triaged:
            self._triaged = listed
            self.triaging.request()

    async def folded(self, delta: Delta, loaded: LoadedDiff) -> LoadedDiff | None:
        """The one line that stands for a diff that is noise."""
        state, document = self._state, loaded.document
        if self._flags is None or document is None or not document.edits:
            return None
        if state.flags_of(delta) or delta.path in state.notes_by_path:
            return None
        fold = await self._flags.fold(delta.path, document)
        if fold is None:
            return None
        added, removed = document.counts
        return LoadedDiff(placeholder=(f"Folded, +{added:,} −{removed:,}: {fold.summary()}.",), collapsed=True)

    async def _report(self) -> None:
        if not (self._state.feed.page.last_seq or await self._session.story.unrecorded_writes()):
            return  # An empty session does not pay for loading the rules.
        async with self._turn() as flags:
            if flags:
                self._state.flags.set_report(await flags.report(MOST_CHANGES))
                self._found()

    async def _triage(self) -> None:
        state = self._state
        if not state.feed.page.last_seq:
            return
        async with self._turn() as flags:
            deltas = await self._wanted()
            # Marking one end of a move as reviewed must not turn the other end into a removal, or into new code.
            if flags is None or (not state.in_feed and self._is_known(deltas)) or not deltas:
                return
            triage = await flags.triage(deltas, state.flags.recorded)
            state.flags.set_triage(deltas, triage, [file.delta for file in state.diff.files] if state.diff else [])
            self._known_in = state.scope
            self._found()

    def _is_known(self, deltas: list[Delta]) -> bool:
        return self._known_in == self._state.scope and all(map(self._state.flags.triage_of, deltas))

    async def _wanted(self) -> list[Delta]:
        state, item = self._state, self._state.item
        if not state.in_feed:
            deltas = sorted(state.tree.outline.deltas, key=lambda delta: delta.last.seq)
            state.flags.files_left_out = max(len(deltas) - MOST_FILES, 0)
            return deltas[-MOST_FILES:]
        if not isinstance(item, Change):
            return []
        first, last = item.seq - _NEARBY_CHANGES, item.seq + _NEARBY_CHANGES
        nearby = await self._session.timeline.between(first, last, Filter(), last - first + 1)
        return [Delta.of(change) for change in nearby if change.batch.id == item.batch.id]

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator["SessionFlags | None"]:
        """Waits until the screen and the recorder have had their time, so that we take at most half of it."""
        await asyncio.sleep(max(self._rested_at - time.monotonic(), _PAUSE_SECONDS))
        if self._state.health.behind_since:
            await asyncio.sleep(_LONGEST_REST_SECONDS)
        started = time.monotonic()
        yield await self._load()
        self._rested_at = time.monotonic() + min(time.monotonic() - started, _LONGEST_REST_SECONDS)

    async def _load(self) -> "SessionFlags | None":
        """The rules are imported in a thread. A mistake in their settings is raised once."""
        async with self._loading:
            if self._flags is None and self.problem is None:
                try:
                    self._flags = await asyncio.to_thread(lambda: self._session.flags)
                except WalkError as error:
                    self.problem = error
                    raise
        return self._flags
