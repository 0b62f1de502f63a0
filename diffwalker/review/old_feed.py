"""A session's changes in memory, kept up with the journal."""

from bisect import bisect_left
from collections import defaultdict
from operator import attrgetter

from diffwalker.model.changes import Change, Turn
from diffwalker.model.status import SessionInfo
from diffwalker.store.journal import Journal

_SEQ = attrgetter("seq")
_BATCH = attrgetter("batch.id")


class Feed:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._revision: int | None = None
        self._seqs_by_path: defaultdict[str, list[int]] = defaultdict(list)
        self.changes: list[Change] = []  # Oldest first, hidden rows included.
        self.turns: dict[int, Turn] = {}
        self.ignored: set[str] = set()
        self.info: SessionInfo | None = None
        self.edition = 0  # Advances whenever the changes do.

    async def refresh(self) -> tuple[list[Change], list[Change]]:
        """Returns the changes that are new, and those that were revised."""
        known = len(self.changes)
        info, revision = await self._journal.info(), await self._journal.revision()
        revised = []
        if self._revision is not None and revision != self._revision:
            for change in await self._journal.revised(self._revision):
                if (index := self._index(change.seq)) is not None:
                    self.changes[index] = change
                    self._note_turn(change)
                    revised.append(change)
        self._revision = revision
        async for page in self._journal.pages(self.changes[-1].seq if self.changes else 0):
            for change in page:
                self._add(change)
        ignored = self.ignored
        if self.info is None or info.files != self.info.files or ignored:
            self.ignored = await self._journal.ignored_paths()
        self.info = info
        self.edition += bool(revised) or len(self.changes) != known or ignored != self.ignored
        return self.changes[known:], revised

    def find(self, seq: int | None) -> Change | None:
        index = self._index(seq or 0)
        return None if index is None else self.changes[index]

    def neighbour(self, change: Change, newer: bool) -> Change | None:
        """The file's next version or the one before, followed through renames."""
        if newer:
            seqs = self._seqs_by_path.get(change.path, [])
            index = bisect_left(seqs, change.seq + 1)
            return self.find(seqs[index]) if index < len(seqs) else None
        seqs = self._seqs_by_path.get(change.rename_from or change.path, [])
        index = bisect_left(seqs, change.seq)
        return self.find(seqs[index - 1]) if index else None

    def batch_of(self, change: Change) -> list[Change]:
        start, end = (bisect_left(self.changes, change.batch.id + step, key=_BATCH) for step in (0, 1))
        return self.changes[start:end]

    def batch_edge(self, until: int | None, later: bool) -> int | None:
        """The end of the batch after or before the one that ends at `until`. 0 is the baseline and None the present."""
        changes = self.changes
        index = len(changes) if until is None else bisect_left(changes, until + 1, key=_SEQ)
        if later:
            end = bisect_left(changes, changes[index].batch.id + 1, key=_BATCH) if index < len(changes) else index
            return changes[end - 1].seq if end < len(changes) else None
        start = bisect_left(changes, changes[index - 1].batch.id, key=_BATCH) if index else 0
        return changes[start - 1].seq if start else 0

    def version_number(self, change: Change) -> tuple[int, int]:
        """Which of its path's changes this is, and how many there are."""
        seqs = self._seqs_by_path.get(change.path, [])
        return bisect_left(seqs, change.seq) + 1, len(seqs)

    def _add(self, change: Change) -> None:
        seqs = self._seqs_by_path[change.path]
        self.changes.append(change)
        self._note_turn(change)
        if change.visible:
            seqs.append(change.seq)
            if change.rename_from:
                self._seqs_by_path[change.rename_from].append(change.seq)

    def _note_turn(self, change: Change) -> None:
        if (turn := change.attribution.turn) and turn.number is not None:
            self.turns[turn.number] = turn

    def _index(self, seq: int) -> int | None:
        index = bisect_left(self.changes, seq, key=_SEQ)
        return index if index < len(self.changes) and self.changes[index].seq == seq else None
