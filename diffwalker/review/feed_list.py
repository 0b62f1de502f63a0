"""The feed as rows, newest first: changes, folded bursts and the baseline. Pure."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from diffwalker.history.filters import Filter
from diffwalker.model.changes import Batch, Change, Version

FOLD_FROM_ROWS = 20
_SAME_BURST_SECONDS = 0.3
_SAME_MOVE_SECONDS = 30.0


@dataclass(eq=False)
class Group:
    """A burst: a large batch or a move of HEAD, with any batches that carried on from it."""

    last_batch: Batch
    seqs: list[int] = field(default_factory=list)
    added: int = 0
    removed: int = 0
    head_move: str | None = None
    is_open: bool = False


@dataclass(eq=False)
class Baseline:
    is_open: bool = False


class BaselineFile(NamedTuple):
    path: str
    version: Version | None


Item = int | Group | Baseline | BaselineFile  # A number is a change.


class FeedList:
    def __init__(self) -> None:
        self.baseline = Baseline()
        self.filter = Filter()
        self.selected = 0
        self.top = 0
        self.changes = 0
        self._items: list[Item] = [self.baseline]  # Bottom row first, so that new rows are appended.
        self._groups: list[Group] = []

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, row: int) -> Item:
        return self._items[-1 - row]

    def add(self, changes: Iterable[Change]) -> int:
        """Returns how many passed the filter. The selection stays on its row."""
        shown = [change for change in changes if change.visible and (not self.filter or self.filter.admits(change))]
        length, selected = len(self), self[self.selected]
        for _, rows in groupby(shown, attrgetter("batch.id")):
            self._add_batch(list(rows))
        grown = len(self) - length
        self.selected += grown
        if self[self.selected] != selected:  # The heading of an open group moves up with its new rows.
            self.selected = len(self) - 1 - self._items.index(selected)
        self.top += grown if self.top else 0
        self.changes += len(shown)
        return len(shown)

    def refilter(self, wanted: Filter, changes: Iterable[Change]) -> None:
        selected = self[self.selected]
        self.filter, self.selected, self.top, self.changes = wanted, 0, 0, 0
        self.baseline.is_open = False
        self._items, self._groups = [self.baseline], []
        self.add(changes)
        self.selected = 0
        if isinstance(selected, int | Group):
            self.select(selected if isinstance(selected, int) else selected.seqs[0], opening=isinstance(selected, int))

    def select(self, seq: int, opening: bool = True) -> bool:
        """Go to a change, opening its group if need be, or else to the group."""
        wanted: Item = seq
        if (group := self.group_of(seq)) and not opening:
            wanted = group
        elif group and not group.is_open:
            self.toggle(group)
        try:
            self.selected = len(self) - 1 - self._items.index(wanted)
        except ValueError:
            return False
        return True

    def group_of(self, seq: int) -> Group | None:
        index = bisect_right(self._groups, seq, key=lambda group: group.seqs[0])
        return self._groups[index - 1] if index and seq <= self._groups[index - 1].seqs[-1] else None

    def toggle(self, folded: Group | Baseline, files: Sequence[BaselineFile] = ()) -> None:
        at = self._items.index(folded)
        rows: Sequence[Item] = folded.seqs if isinstance(folded, Group) else files[::-1]
        start = 0 if isinstance(folded, Baseline) else at - len(rows) * folded.is_open
        self.selected = len(self) - 1 - at
        self._items[start:at] = () if folded.is_open else rows
        folded.is_open = not folded.is_open

    def is_outdated_by(self, revised: Iterable[Change]) -> bool:
        """A move of HEAD can be learnt after its rows, which then fold differently."""
        moves = ((change.batch.head_move, self.group_of(change.seq)) for change in revised)
        return any(move and (group is None or group.head_move != move) for move, group in moves)

    def _add_batch(self, rows: list[Change]) -> None:
        batch, group = rows[0].batch, self._items[-1]
        large = len(rows) >= FOLD_FROM_ROWS or (batch.head_move is not None and len(rows) > 1)
        seqs = [row.seq for row in rows]
        if isinstance(group, Group) and _carries_on(group, rows, large):
            self._items[-1:-1] = seqs if group.is_open else ()
        elif large:
            group = Group(batch)
            self._items.append(group)
            self._groups.append(group)
        else:
            self._items += seqs
            return
        group.last_batch = batch
        group.seqs += seqs
        group.added += sum(row.added or 0 for row in rows)
        group.removed += sum(row.removed or 0 for row in rows)
        group.head_move = batch.head_move or group.head_move


def _carries_on(group: Group, rows: list[Change], large: bool) -> bool:
    batch, last = rows[0].batch, group.last_batch
    if group.head_move and batch.head_move:
        return batch.head_move == group.head_move and batch.opened_at <= last.closed_at + _SAME_MOVE_SECONDS
    # A file that never settles makes its batch seem to have opened long ago.
    if batch.source != last.source or (not large and any(row.unsettled for row in rows)):
        return False
    return batch.opened_at <= last.closed_at + (_SAME_BURST_SECONDS if large and not group.head_move else 0)
