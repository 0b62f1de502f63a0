"""Loading the diff that the state wants, and dressing the rows around the ones on screen. Keys wait for neither."""

import asyncio
import time
from collections.abc import Callable

from diffwalker.config import Settings
from diffwalker.diffs.document import Row
from diffwalker.history.diff_cache import DiffCache, LoadedDiff
from diffwalker.model.changes import Side
from diffwalker.review.diff_cursor import DiffCursor, Layout
from diffwalker.review.state import DiffRequest, ReviewState
from diffwalker.session.session import Session
from diffwalker.tasks import CoalescingTask

_SLICE_SECONDS = 0.003
_ROWS_AHEAD = 150
_FIRST_SCREEN_SECONDS = 0.01
_LAY_OUT_INLINE_LINES = 5000


class DiffLoader:
    def __init__(self, state: ReviewState, books: Session, settings: Settings, redraw: Callable[[], None]) -> None:
        self._state = state
        self._redraw = redraw
        self._shown: DiffRequest | None = None
        self._dressed: tuple[object, int] | None = None
        self.loader = DiffCache(books.journal.blobs, settings.max_render_bytes)
        self.loading = CoalescingTask(self._load)
        self._dressing = CoalescingTask(self._dress)
        self.jobs = (self.loading, self._dressing)

    def catch_up(self) -> None:
        if self._state.wanted is not self._shown:
            self.loading.request()

    def saw_frame(self) -> None:
        if (reading := self._state.reading) and (
            not self._dressed or self._dressed[0] is not reading.rows or self._dressed[1] != reading.top
        ):
            self._dressed = (reading.rows, reading.top)
            self._dressing.request()

    async def _load(self) -> None:
        state, wanted = self._state, self._state.wanted
        if wanted is self._shown:
            return
        reading = None
        if wanted:
            loaded = await self.loader.load(wanted.delta, wanted.expanded)
            layout = state.layout._replace(context=None) if wanted.whole_file else state.layout
            if loaded.document and len(loaded.document.old) + len(loaded.document.new) > _LAY_OUT_INLINE_LINES:
                reading = await asyncio.to_thread(_opened, wanted, loaded, layout)
            else:
                reading = _opened(wanted, loaded, layout)
        if wanted is state.wanted:
            state.reading, self._shown = reading, wanted
            self._redraw()

    async def _dress(self) -> None:
        if (reading := self._state.reading) is None or reading.loaded.words is None:
            return
        nearby = reading.rows[reading.top : reading.top + _ROWS_AHEAD] + reading.rows[: reading.top][-_ROWS_AHEAD:]
        on_screen = reading.bottom - reading.top + 1
        for start, end in ((0, on_screen + 1), (on_screen + 1, len(nearby))):
            rows, found = nearby[start:end], False
            while rows:
                taken, did = _find_words(reading, rows, _SLICE_SECONDS)
                rows, found = rows[taken:], found or did
                await asyncio.sleep(0)
            if found and not start:
                self._redraw()
        await self.loader.start_colouring(reading.delta, reading.loaded)
        for rows in (nearby[: on_screen + 1], nearby):
            if await self._colour(reading, rows) and rows is not nearby:
                self._redraw()

    async def _colour(self, reading: DiffCursor, rows: list[Row]) -> bool:
        """Returns whether it had anything to do."""
        needed: dict[Side, int] = {
            "after": max((row.new or 0 for row in rows), default=0),
            "before": max((row.old or 0 for row in rows if row.kind == "changed"), default=-1),
        }
        worked = False
        for side, colouring in (reading.loaded.colours or {}).items():
            while not colouring.covers(needed[side]) and not self._dressing.is_asked_again:
                colouring.advance(_SLICE_SECONDS)
                worked = True
                await asyncio.sleep(0)
        return worked


def _opened(wanted: DiffRequest, loaded: LoadedDiff, layout: Layout) -> DiffCursor:
    reading = DiffCursor(wanted.delta, loaded, layout, wanted.spot)
    if wanted.exactly and wanted.spot and not reading.shows(wanted.spot.side, wanted.spot.line):
        reading.arrange(layout._replace(context=None), wanted.spot)
    _find_words(reading, reading.rows[reading.top : reading.top + _ROWS_AHEAD], _FIRST_SCREEN_SECONDS)
    return reading


def _find_words(reading: DiffCursor, rows: list[Row], seconds: float) -> tuple[int, bool]:
    """How many rows it got through in the time, and whether any was new."""
    deadline, found = time.monotonic() + seconds, False
    for done, row in enumerate(rows, 1):
        found |= reading.loaded.words is not None and reading.loaded.words.find(row)
        if time.monotonic() > deadline:
            return done, found
    return len(rows), found
