"""What a list of files says of each delta beyond its kind: its line counts, and whether it is committed."""

import asyncio
import hashlib
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.content.measure import BodyReader, Counts, line_counts
from diffwalker.git.checkout import Checkout
from diffwalker.git.head import committed_files, is_object
from diffwalker.history.changeset import Delta
from diffwalker.model.changes import Version, comparable

log = logging.getLogger(__name__)

_FILES_PER_STEP = 250
_Pair = tuple[Version | None, Version | None]


class Stats(NamedTuple):
    """What is known so far of a changeset's files. `total` is all their lines added and removed."""

    counted: Mapping[_Pair, Counts | None] = {}
    total: Counts = (0, 0)
    committed: frozenset[str] = frozenset()

    def counts(self, delta: Delta) -> Counts | None:
        last = delta.last
        if (last.before, last.after) == (delta.before, delta.after) and last.added is not None:
            return last.added, last.removed or 0
        return self.counted.get((delta.before, delta.after))


class FileStats:
    """Works out the `Stats` of changesets, and remembers enough to make the next ones quick."""

    def __init__(self, blobs: BodyReader, workspace: Path | None) -> None:
        self._blobs = blobs
        self._workspace = workspace
        self._stats = Stats()
        self._head: tuple[object, dict[str, tuple[int, str]] | None] = (None, None)
        self._is_object: dict[tuple[str, str], bool] = {}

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

    async def check_commits(self, deltas: Sequence[Delta]) -> Stats:
        """The stats with the files that are as HEAD has them."""
        committed = await asyncio.to_thread(self._committed, deltas)
        self._stats = self._stats._replace(committed=committed)
        return self.known(deltas)

    def _committed(self, deltas: Sequence[Delta]) -> frozenset[str]:
        checkout = Checkout.at(self._workspace) if self._workspace else None
        if checkout is None:
            return frozenset()
        mark = checkout.head_mark()
        if self._head[0] != mark:
            self._head, self._is_object = (mark, committed_files(checkout.root)), {}
        files = self._head[1]
        if files is None:
            return frozenset()
        return frozenset(
            delta.path
            for delta in deltas
            if delta.rename_from not in files
            and self._matches(checkout.root / delta.path, delta.after, files.get(delta.path))
        )

    def _matches(self, path: Path, version: Version | None, entry: tuple[int, str] | None) -> bool:
        if version is None or entry is None:
            return version is None and entry is None
        key = (entry[1], version.sha256)
        if key not in self._is_object:
            try:
                body = self._blobs.read(version) if version.stored else path.read_bytes() if path.is_file() else b""
            except (OSError, WalkError) as error:
                log.info("Cannot tell whether %r is committed: %s", str(path), error)
                return False
            self._is_object[key] = hashlib.sha256(body).hexdigest() == version.sha256 and is_object(entry[1], body)
        return self._is_object[key] and entry[0] == version.mode
