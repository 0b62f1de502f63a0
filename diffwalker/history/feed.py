"""The entries of the feed: single changes, and groups that stand for a burst of them. Pure."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from diffwalker.model.changes import Attribution, Batch, Change, is_person

FOLD_FROM_CHANGES = 20
_SAME_BURST_SECONDS = 0.3
_SAME_MOVE_SECONDS = 30.0


class BatchSummary(NamedTuple):
    """The totals of those of a batch's changes that pass the filter. `counts` are lines added and removed."""

    batch: Batch
    first: int
    last: int
    changes: int
    counts: tuple[int, int]
    unsettled: bool
    author: Attribution
    turn_title: str = ""

    @property
    def title(self) -> str | None:
        """The name of the one act behind the batch: a commit, the operator's undo, or a move of HEAD."""
        by_operator = is_person(self.author.agent)
        if self.turn_title and (by_operator or self.batch.source == "git"):
            return self.turn_title
        return self.batch.head_move


class Group(NamedTuple):
    """One entry for changes `first` to `last`: a large or titled batch, and any batches that carried on from it."""

    first: int
    last: int
    changes: int
    counts: tuple[int, int]
    last_batch: Batch
    author: Attribution
    title: str | None = None
    is_open: bool = False


class Stretch(NamedTuple):
    """Changes `first` to `last`, which are either one group or all outside any."""

    first: int
    last: int
    changes: int
    group: Group | None = None

    @property
    def entries(self) -> int:
        if self.group is None:
            return self.changes
        return 1 + self.changes if self.group.is_open else 1


class FeedPage(NamedTuple):
    """A part of the feed, newest first, as it was when the journal ended at `last_seq`."""

    entries: list[Change | Group]
    groups: list[Group]  # Also those whose heading lies outside the page.
    has_newer: bool
    has_older: bool
    last_seq: int

    def holds(self, seq: int) -> bool:
        """Whether a change has an entry here. 0 is the baseline, which follows the oldest."""
        ends = (entry.last if isinstance(entry, Group) else entry.seq for entry in self.entries)
        return seq in ends if seq else not self.has_older


def fold(batches: Iterable[BatchSummary], opened: Collection[int] = ()) -> list[Stretch]:
    """Divide batches, oldest first, into stretches. `opened` holds the first change of each group that is open."""
    stretches: list[Stretch] = []
    for each in batches:
        previous = stretches[-1] if stretches else None
        if previous and previous.group and _carries_on(previous.group, each):
            group = _grown(previous.group, each)
            stretches[-1] = Stretch(group.first, group.last, group.changes, group)
        elif _is_burst(each):
            totals = (each.first, each.last, each.changes, each.counts)
            group = Group(*totals, each.batch, each.author, each.title, each.first in opened)
            stretches.append(Stretch(each.first, each.last, each.changes, group))
        elif previous and previous.group is None:
            stretches[-1] = Stretch(previous.first, each.last, previous.changes + each.changes)
        else:
            stretches.append(Stretch(each.first, each.last, each.changes))
    return stretches


def _is_burst(batch: BatchSummary) -> bool:
    if batch.title is None:
        return batch.changes >= FOLD_FROM_CHANGES
    # A single change names its move of HEAD itself.
    return batch.changes > 1 or batch.title != batch.batch.head_move


def _grown(group: Group, batch: BatchSummary) -> Group:
    return group._replace(
        last=batch.last,
        changes=group.changes + batch.changes,
        counts=(group.counts[0] + batch.counts[0], group.counts[1] + batch.counts[1]),
        last_batch=batch.batch,
        author=batch.author,
        title=batch.title or group.title,
    )


def _carries_on(group: Group, each: BatchSummary) -> bool:
    batch, last, is_burst = each.batch, group.last_batch, _is_burst(each)
    if batch.source != last.source and not (group.title and each.title):
        return False
    if group.title and each.title:
        is_soon = batch.opened_at <= last.closed_at + _SAME_MOVE_SECONDS
        return each.title == group.title and is_soon and batch.source != "git"
    # A file that never settles makes its batch seem to have opened long ago.
    if each.unsettled and not is_burst:
        return False
    return batch.opened_at <= last.closed_at + (_SAME_BURST_SECONDS if is_burst and not group.title else 0)
