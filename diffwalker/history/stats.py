"""The line counts of a changeset's files."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from diffwalker.content.measure import BodyReader, Counts, line_counts
from diffwalker.history.changeset import Delta
from diffwalker.model.changes import Version, comparable

_FILES_PER_STEP = 250
_Pair = tuple[Version | None, Version | None]


class Stats(NamedTuple):
    """What is known so far of a changeset's files. `total` is all their lines added and removed."""

    counted: Mapping[_Pair, Counts | None] = {}
    total: Counts = (0, 0)

    def counts(self, delta: Delta) -> Counts | None:
        last = delta.last
        if (last.before, last.after) == (delta.before, delta.after) and last.added is not None:
            return last.added, last.removed or 0
        return self.counted.get((delta.before, delta.after))


class FileStats:
    """Works out the `Stats` of changesets, and remembers enough to make the next ones quick."""

    def __init__(self, blobs: BodyReader) -> None:
        self._blobs = blobs
        self._stats = Stats()

    def known(self, deltas: Sequence[Delta]) -> Stats:
        """The stats as far as they need no work."""
        known = [counts for delta in deltas if (counts := self._stats.counts(delta))]
        return self._stats._replace(total=(sum(added for added, _ in known), sum(removed for _, removed in known)))

    async def count(self, deltas: Sequence[Delta]) -> Stats:
        """The stats with every file's line counts."""
        counted = {(delta.before, delta.after): self._stats.counts(delta) for delta in deltas}
        missing = [pair for pair, counts in counted.items() if counts is None and comparable(*pair)]
        for start in range(0, len(missing), _FILES_PER_STEP):
            some = missing[start : start + _FILES_PER_STEP]
            counted.update(zip(some, await asyncio.to_thread(line_counts, self._blobs, some), strict=True))
        self._stats = self._stats._replace(counted=counted)
        return self.known(deltas)
