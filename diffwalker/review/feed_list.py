"""The part of the feed that is around the selection, newest first, with the baseline at its end. Pure."""

from collections.abc import Sequence
from typing import NamedTuple

from diffwalker.history.feed import FeedPage, Group
from diffwalker.history.turn_feed import PageStory, TurnHeading, turn_of, with_story
from diffwalker.model.changes import Change, Version
from diffwalker.model.story import StoryEntry


class Baseline(NamedTuple):
    """The row that stands for the files as the session found them."""

    is_open: bool = False


class BaselineFile(NamedTuple):
    path: str
    version: Version | None


Item = Change | Group | TurnHeading | StoryEntry | Baseline | BaselineFile

_NO_STORY = PageStory()


class FeedList:
    """One page of the feed as rows, and the selection among them."""

    def __init__(self) -> None:
        self.page = FeedPage([], [], has_newer=False, has_older=False, last_seq=0)
        self.story = _NO_STORY
        self.folded_turns: frozenset[int] = frozenset()
        self.changes = 0  # In the whole feed, of those that pass the filter.
        self.counted_until = 0  # The last change that this count takes in.
        self.open_groups: frozenset[int] = frozenset()  # Each by its first change.
        self.selected = 0
        self.top = 0
        self._baseline_files: Sequence[BaselineFile] | None = None
        self._rows: list[Item] = [Baseline()]
        self._under_heading: set[int] = set()

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, row: int) -> Item:
        return self._rows[row]

    @property
    def current(self) -> Item:
        return self._rows[self.selected]

    @property
    def is_at_newest(self) -> bool:
        return self.selected <= self.newest_change_row and not self.page.has_newer

    @property
    def newest_change_row(self) -> int:
        """The first row that stands for changes, or with none the first of all."""
        return next((row for row, item in enumerate(self._rows) if _last_change(item)), 0)

    @property
    def anchor(self) -> int:
        """The change around which a page has to be read to hold the selected row. 0 is the baseline."""
        if isinstance(self.current, Baseline | BaselineFile):
            return 0
        nearest = [*self._rows[self.selected :], *reversed(self._rows[: self.selected])]
        return next(filter(None, map(_last_change, nearest)), 0)

    def is_under_heading(self, row: int) -> bool:
        """Whether the nearest heading above a row is that of its own turn."""
        return row in self._under_heading

    def rows_to_change(self, older: bool) -> int:
        """How far away the next row is that is neither an open turn's heading nor a command or the like."""
        rows = range(self.selected + 1, len(self)) if older else range(self.selected - 1, -1, -1)
        stops = (row for row in rows if _last_change(self._rows[row]) or self._is_baseline(row))
        return next(stops, self.selected) - self.selected

    def _is_baseline(self, row: int) -> bool:
        return isinstance(self._rows[row], Baseline | BaselineFile)

    def is_near_edge(self, margin: int) -> bool:
        """Whether rows that may come into view lie outside this page."""
        rows_below = len(self) - 1 - self.selected
        return (self.page.has_newer and self.selected < margin) or (self.page.has_older and rows_below < margin)

    def show(self, page: FeedPage, story: PageStory = _NO_STORY) -> None:
        """Take another page. The selection stays on its entry if that is there, and at its height on screen."""
        was, rows_from_end = self.current, len(self) - self.selected
        rows_above, was_at_top = self.selected - self.top, self.top == 0 and not self.page.has_newer
        self.page, self.story = page, story
        rows = with_story(page.entries, story)
        self._rows, self._under_heading, heading = list(rows), set(), None
        for row, item in enumerate(rows):
            if isinstance(item, TurnHeading):
                heading = item.number
            elif heading is not None and turn_of(item) == heading:
                self._under_heading.add(row)
        if not page.has_older:
            self._rows += [Baseline(self._baseline_files is not None), *(self._baseline_files or ())]
        self.selected = 0
        if isinstance(was, Change):
            self.select(was.seq)
        elif isinstance(was, Group):
            self.select(was.first, heading=True)
        elif isinstance(was, TurnHeading):
            self.select_turn(was.number)
        elif isinstance(was, StoryEntry):
            keys = [item.key if isinstance(item, StoryEntry) else None for item in self._rows]
            self.selected = keys.index(was.key) if was.key in keys else 0
        elif not page.has_older:
            self.selected = max(len(self) - rows_from_end, 0)
        # A list that shows its newest row goes on showing the newest.
        self.top = 0 if was_at_top and not page.has_newer else max(self.selected - rows_above, 0)

    def select(self, seq: int, heading: bool = False) -> bool:
        """Go to a change, or to the group that hides it. With `heading`, go to its group even if that is open."""
        group = self.group_of(seq)
        wanted = group if group and (heading or not group.is_open) else None
        for row, item in enumerate(self._rows):
            if item is wanted or (wanted is None and isinstance(item, Change) and item.seq == seq):
                self.selected = row
                return True
        return False

    def select_turn(self, number: int) -> None:
        for row, item in enumerate(self._rows):
            if isinstance(item, TurnHeading) and item.number == number:
                self.selected = row

    def group_of(self, seq: int) -> Group | None:
        return next((group for group in self.page.groups if group.first <= seq <= group.last), None)

    def show_baseline(self, files: Sequence[BaselineFile] | None) -> None:
        """List the baseline's files, or with None fold them away, and select its row."""
        self._baseline_files = files
        self.selected = next(row for row in range(len(self)) if self._is_baseline(row))
        self._rows[self.selected :] = [Baseline(files is not None), *(files or ())]


def _last_change(item: Item) -> int:
    """The newest change that a row stands for, or 0. An open turn's changes have rows of their own."""
    if isinstance(item, Group) or (isinstance(item, TurnHeading) and not item.is_open):
        return item.last
    return item.seq if isinstance(item, Change) else 0
