"""Where the operator is in one diff: the scroll position, the cursor and the marked lines. Pure."""

from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from diffwalker.diffs.document import Row
from diffwalker.diffs.hunks import CONTEXT_LINES
from diffwalker.history.changeset import Delta
from diffwalker.history.diff_cache import LoadedDiff
from diffwalker.model.changes import Side


class Layout(NamedTuple):
    context: int | None = CONTEXT_LINES  # None is the whole file.
    side_by_side: bool = False


class LinePosition(NamedTuple):
    """A line, and how many rows are above it on screen. It means the same under any layout."""

    side: Side
    line: int
    rows_above: int = 3


class Selection(NamedTuple):
    """Lines count from 1, inclusive."""

    side: Side
    first: int
    last: int
    rows: list[Row]


class DiffCursor:
    def __init__(self, delta: Delta, loaded: LoadedDiff, layout: Layout, spot: LinePosition | None = None) -> None:
        self.delta = delta
        self.loaded = loaded
        self.layout = layout
        self.rows: list[Row] = []
        self.top = 0
        self.bottom = 0  # The last row that was drawn whole.
        self.left = 0
        self.cursor = 0
        self.side: Side | None = None  # The operator's choice, where a row has both.
        self._mark: tuple[int, int | None] | None = None  # An open end follows the cursor.
        self._landing = False
        self._rows_of: dict[tuple[Side, int], int | None] = {}  # Every frame asks where each note goes.
        self.headings: dict[Row, str] = {}
        self.arrange(layout, spot)

    @property
    def is_split(self) -> bool:
        document = self.loaded.document
        return self.layout.side_by_side and bool(document and document.old and document.new and document.edits)

    def arrange(self, layout: Layout, spot: LinePosition | None) -> None:
        self.layout, self._mark, self._rows_of = layout, None, {}
        if document := self.loaded.document:
            unchanged = self.delta.before == self.delta.after and not self.delta.rename_from
            self.rows = document.rows(None if unchanged else layout.context, self.is_split)
        if spot:
            self.go_to(spot)
        else:
            self.cursor = next((index for index, row in enumerate(self.rows) if row.kind == "changed"), 0)
            self.top = self.bottom = max(0, self.cursor - CONTEXT_LINES - 1)
            self._landing = True

    def spot(self) -> LinePosition | None:
        for index in range(self.cursor, min(self.cursor + 2, len(self.rows))):
            row = self.rows[index]
            side: Side = "before" if row.new is None or (self.side == "before" and row.old is not None) else "after"
            if (line := row.line(side)) is not None:
                return LinePosition(side, line, index - self.top)
        return None

    def row_of(self, side: Side, line: int) -> int | None:
        """The row that holds a line, or else the first one after it."""
        if (side, line) not in self._rows_of:
            beyond = (i for i, row in enumerate(self.rows) if (at := row.line(side)) is not None and at >= line)
            self._rows_of[side, line] = next(beyond, None)
        return self._rows_of[side, line]

    def shows(self, side: Side, line: int) -> bool:
        index = self.row_of(side, line)
        return index is not None and self.rows[index].line(side) == line

    def go_to(self, spot: LinePosition) -> None:
        index = self.row_of(spot.side, spot.line)
        self.cursor = max(len(self.rows) - 1, 0) if index is None else index
        self.top = self.bottom = max(0, self.cursor - spot.rows_above)
        self._landing = False

    def move(self, rows: int) -> None:
        self.cursor, self._landing = self._clamped(self.cursor + rows), False

    def scroll(self, rows: int) -> None:
        """The cursor keeps its place on screen."""
        room_below = len(self.rows) - 1 - self.bottom
        self.top = self._clamped(self.top + min(rows, room_below))
        self.move(rows)

    def scroll_to_change(self, margin: int) -> None:
        """Sideways, so that the first changed word from the cursor on is at most `margin` from the left edge."""
        lines = (line for row in self.rows[self.cursor : self.bottom + 1] for line in row.changed_lines())
        spans = (span for line in lines for span in (self.loaded.words.at(*line).spans if self.loaded.words else ()))
        self.left = max(0, next(spans, (0, 0))[0] - margin)

    def jump_to_edit(self, direction: int) -> bool:
        rows = self.rows
        for index in range(self.cursor + direction, len(rows) if direction > 0 else -1, direction):
            if rows[index].kind == "changed" and (index == 0 or rows[index - 1].kind != "changed"):
                self.cursor, self._landing = index, True
                if not self.top <= index <= self.bottom - CONTEXT_LINES:
                    self.top = max(0, index - CONTEXT_LINES - 1)
                return True
        return False

    def settle(self, height_of: Callable[[int], int], room: int, lead_matters: bool) -> None:
        """Scroll as little as it takes to show the cursor and fill the pane. Rows differ in height."""

        def first_that_fits_with(last: int) -> int:
            first, used = last, height_of(last)
            while first > 0 and (used := used + height_of(first - 1)) <= room:
                first -= 1
            return first

        if self.top + room >= len(self.rows):
            self.top = min(self.top, first_that_fits_with(len(self.rows) - 1))
        ahead = (
            range(self.cursor, min(self.cursor + room, len(self.rows))) if self._landing and not lead_matters else ()
        )
        # On landing at an edit, seeing all of it matters more than the context above it, unless that has a note.
        last = max(takewhile(lambda index: self.rows[index].kind == "changed", ahead), default=self.cursor)
        self.top = min(max(self.top, first_that_fits_with(last)), self.cursor)
        self._landing = False

    @property
    def marked(self) -> range:
        if self._mark is None:
            return range(0)
        ends = self._mark[0], self.cursor if self._mark[1] is None else self._mark[1]
        return range(min(ends), max(ends) + 1)

    def press_mark(self) -> None:
        is_open = self._mark is not None and self._mark[1] is None
        self._mark = (self._mark[0], self.cursor) if self._mark and is_open else (self.cursor, None)

    def mark_rows(self, start: int, end: int) -> None:
        self._mark, self.cursor = (start, end), end

    def unmark(self) -> None:
        self._mark = None

    def selection(self) -> Selection | None:
        """The marked lines, or the cursor's. Their side is the new one unless they are only about what was removed."""
        span = self.marked or range(self.cursor, self.cursor + 1)
        rows = self.rows[span.start : span.stop]
        sides = {side for row in rows for side, _ in row.changed_lines()}
        preferred = self.side or ("before" if sides == {"before"} else "after")
        for side in (preferred, "after", "before"):
            if lines := [line for row in rows if (line := row.line(side)) is not None]:
                return Selection(side, lines[0] + 1, lines[-1] + 1, rows)
        return None

    def _clamped(self, index: int) -> int:
        return max(0, min(index, len(self.rows) - 1))
