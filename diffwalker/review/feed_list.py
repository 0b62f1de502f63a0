"""The part of the feed that is around the selection, newest first, with the baseline at its end. Pure."""

from collections.abc import Sequence
from typing import NamedTuple

from diffwalker.history.feed import FeedPage, Group
from diffwalker.model.changes import Change, Version


class Baseline(NamedTuple):
    """The row that stands for the files as the session found them."""

    is_open: bool = False


class BaselineFile(NamedTuple):
    path: str
    version: Version | None


Item = Change | Group | Baseline | BaselineFile


class FeedList:
    """One page of the feed as rows, and the selection among them."""

    def __init__(self) -> None:
        self.page = FeedPage([], [], has_newer=False, has_older=False, last_seq=0)
        self.changes = 0  # In the whole feed, of those that pass the filter.
        self.counted_until = 0  # The last change that this count takes in.
        self.open_groups: frozenset[int] = frozenset()  # Each by its first change.
        self.selected = 0
        self.top = 0
        self._baseline_files: Sequence[BaselineFile] | None = None
        self._rows: list[Item] = [Baseline()]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, row: int) -> Item:
        return self._rows[row]

    @property
    def current(self) -> Item:
        return self._rows[self.selected]

    @property
    def is_at_newest(self) -> bool:
        return self.selected == 0 and not self.page.has_newer

    @property
    def anchor(self) -> int:
        """The change around which a page has to be read to hold the selected row. 0 is the baseline."""
        item = self.current
        if isinstance(item, Group):
            return item.last
        return item.seq if isinstance(item, Change) else 0

    def is_near_edge(self, margin: int) -> bool:
        """Whether rows that may come into view lie outside this page."""
        rows_below = len(self) - 1 - self.selected
        return (self.page.has_newer and self.selected < margin) or (self.page.has_older and rows_below < margin)

    def show(self, page: FeedPage) -> None:
        """Take another page. The selection stays on its entry if that is there, and at its height on screen."""
        was, rows_from_end = self.current, len(self) - self.selected
        rows_above, was_at_top = self.selected - self.top, self.top == 0 and not self.page.has_newer
        self.page, self._rows = page, list(page.entries)
        if not page.has_older:
            self._rows += [Baseline(self._baseline_files is not None), *(self._baseline_files or ())]
        self.selected = 0
        if isinstance(was, Change):
            self.select(was.seq)
        elif isinstance(was, Group):
            self.select(was.first, heading=True)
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

    def group_of(self, seq: int) -> Group | None:
        return next((group for group in self.page.groups if group.first <= seq <= group.last), None)

    def show_baseline(self, files: Sequence[BaselineFile] | None) -> None:
        """List the baseline's files, or with None fold them away, and select its row."""
        self._baseline_files = files
        self.selected = len(self.page.entries)
        self._rows[self.selected :] = [Baseline(files is not None), *(files or ())]
