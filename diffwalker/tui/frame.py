"""One whole frame: where each part goes at this size, and what lies under each cell for the mouse."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from diffwalker.review.keys import Keymap
from diffwalker.review.state import ReviewState
from diffwalker.tui.cells import Line, fit, plain_frame, rule, sized
from diffwalker.tui.views import bars
from diffwalker.tui.views.diff import DiffView
from diffwalker.tui.views.lists import ListView
from diffwalker.tui.views.summary import summary_lines

# Below this, a list beside the diff would leave it less than the 80 columns that code is written for.
TWO_COLUMNS_FROM = 120
_SMALLEST = (16, 5)


class Region(NamedTuple):
    """The cells of the list or the diff. `rows` has, for each of its lines on screen, the row that it shows."""

    pane: Literal["list", "diff"]
    left: int
    top: int
    columns: int
    rows: list[int | None]


class Frame:
    """The layout of one state at one size. It is the controller's `Viewport`, and changes nothing."""

    def __init__(self, state: ReviewState, keymap: Keymap, message: str, now: float, size: tuple[int, int]) -> None:
        self._state = state
        self._keymap = keymap
        self._now = now
        self.columns, self.lines = columns, lines = size
        self.is_too_small = columns < _SMALLEST[0] or lines < _SMALLEST[1]
        header, self.tabs = bars.header(state, keymap, columns)
        self._above = [header, *bars.banner(state, keymap, columns)][: max(lines // 3, 1)]
        below = [*bars.status_bar(state, message, now, columns), bars.hints(state, keymap, columns)]
        self._below = below[-max(lines // 3, 2) :]
        self.body_top = len(self._above)
        self.body_lines = max(lines - len(self._above) - len(self._below), 0)
        self.regions: list[Region] = []
        self.cover(0)

    def cover(self, lines: int) -> None:
        """Leave so many lines at the bottom of the body to an overlay, and lay the list and the diff out above it."""
        state = self._state
        self._pane_lines = height = max(self.body_lines - lines, 0)
        self._list_columns = self._list_lines = 0
        if self.columns >= TWO_COLUMNS_FROM and not state.zoomed:
            self._list_columns, self._list_lines = min(max(self.columns // 4, 36), 56), height - 1
        elif not state.zoomed and not lines:
            # The list's height is fixed, so that the diff below it never moves while it is being read.
            self._list_lines = height // 4
        is_stacked = self._list_lines > 0 and not self._list_columns
        self.diff_columns = self.columns - self._list_columns - 1 if self._list_columns else self.columns
        self._diff_height = height - self._list_lines - 1 if is_stacked else height
        self._list = ListView(state, self._now, self._list_columns or self.columns, two_rows=bool(self._list_columns))
        self._diff = None
        if state.diff and not self.is_too_small:
            self._diff = DiffView(state, state.diff, self._keymap, self.diff_columns, self._diff_height)

    @property
    def list_rows(self) -> int:
        return max(self._list_lines // self._list.row_height, 1)

    @property
    def diff_lines(self) -> int:
        return self._diff.lines_for_rows if self._diff else 0

    @property
    def summary_overflow(self) -> int:
        return 0 if self._diff else max(len(self._summary) - self._diff_height, 0)

    @cached_property
    def _summary(self) -> list[Line]:
        return summary_lines(self._state, self._keymap, self.diff_columns, self._diff_height)

    def height_of(self, row: int) -> int:
        return self._diff.height_of(row) if self._diff else 1

    def region_at(self, column: int, line: int) -> Region | None:
        """What lies under a cell of the frame as it was drawn."""
        for region in self.regions:
            if 0 <= column - region.left < region.columns and 0 <= line - region.top < len(region.rows):
                return region
        return None

    def draw(self) -> list[Line]:
        if self.is_too_small:
            return plain_frame(f"{self._state.feed.changes} changes", self.columns, self.lines)
        return self._above + sized(self._panes(), self.columns, self.body_lines) + self._below

    def _panes(self) -> list[Line]:
        top, title = self.body_top, bars.list_title(self._state)
        if self._list_columns:
            listed = [(fit(title, self._list_columns), None), *self._list.lines(max(self._list_lines, 0))]
            left = self._place(Region("list", 0, top, self._list_columns, []), listed, self._pane_lines)
            right = self._diff_pane(self._list_columns + 1, top)
            return [[*one, ("rule", "│"), *other] for one, other in zip(left, right, strict=True)]
        if not self._list_lines:
            return self._diff_pane(0, top)
        region = Region("list", 0, top, self.columns, [])
        above = self._place(region, self._list.lines(self._list_lines), self._list_lines)
        return [*above, rule([*title, ("text", " ")], self.columns), *self._diff_pane(0, top + len(above) + 1)]

    def _diff_pane(self, left: int, top: int) -> list[Line]:
        region, height = Region("diff", left, top, self.diff_columns, []), self._diff_height
        if self._diff:
            return self._place(region, self._diff.lines(), height)
        summary = self._summary[self._state.summary_top :]
        return self._place(region, [(line, None) for line in summary], height)

    def _place(self, region: Region, lines: Sequence[tuple[Line, int | None]], height: int) -> list[Line]:
        rows = [row for _, row in lines[:height]]
        self.regions.append(region._replace(rows=rows + [None] * (height - len(rows))))
        return sized([line for line, _ in lines], region.columns, height)
