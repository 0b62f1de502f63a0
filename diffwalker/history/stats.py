"""What the files view says of each delta beyond its kind: its line counts, and whether it is committed."""

import asyncio
import hashlib
from collections.abc import Sequence
from pathlib import Path

from diffwalker.diffs.measure import Counts, line_counts
from diffwalker.history.changeset import Delta
from diffwalker.model.changes import Version, comparable
from diffwalker.store.blobs import Blobs
from diffwalker.workspace.checkout import Checkout
from diffwalker.workspace.commits import committed_files, is_object

_FILES_PER_STEP = 250


class FileStats:
    """`count` and `check_commits` do the work. The other methods answer from what those found."""

    def __init__(self, blobs: Blobs, workspace: Path | None) -> None:
        self._blobs = blobs
        self._workspace = workspace
        self._counts: dict[tuple[Version | None, Version | None], Counts | None] = {}
        self._head: tuple[object, dict[str, tuple[int, str]] | None] = (None, None)
        self._is_object: dict[tuple[str, str], bool] = {}
        self.committed: set[str] = set()
        self.total: Counts = (0, 0)

    def counts(self, delta: Delta) -> Counts | None:
        last = delta.last
        if (last.before, last.after) == (delta.before, delta.after) and last.added is not None:
            return last.added, last.removed or 0
        return self._counts.get((delta.before, delta.after))

    def add_up(self, deltas: Sequence[Delta]) -> None:
        known = [counts for delta in deltas if (counts := self.counts(delta))]
        self.total = sum(added for added, _ in known), sum(removed for _, removed in known)

    async def count(self, deltas: Sequence[Delta]) -> bool:
        """Returns whether any were left to count."""
        pairs = [(d.before, d.after) for d in deltas if comparable(d.before, d.after) and self.counts(d) is None]
        if len(self._counts) > 4 * len(deltas) + 1000:
            self._counts = {(d.before, d.after): self.counts(d) for d in deltas}
        for start in range(0, len(pairs), _FILES_PER_STEP):
            some = pairs[start : start + _FILES_PER_STEP]
            self._counts.update(zip(some, await asyncio.to_thread(line_counts, self._blobs, some), strict=True))
        self.add_up(deltas)
        return bool(pairs)

    async def check_commits(self, deltas: Sequence[Delta]) -> None:
        self.committed = await asyncio.to_thread(self._committed, deltas)

    def _committed(self, deltas: Sequence[Delta]) -> set[str]:
        if self._workspace is None or (checkout := Checkout.at(self._workspace)) is None:
            return set()
        if self._head[0] != (mark := checkout.head_mark()):
            self._head, self._is_object = (mark, committed_files(self._workspace)), {}
        if (files := self._head[1]) is None:
            return set()
        return {
            delta.path
            for delta in deltas
            if delta.rename_from not in files
            and self._matches(checkout.root / delta.path, delta.after, files.get(delta.path))
        }

    def _matches(self, path: Path, version: Version | None, entry: tuple[int, str] | None) -> bool:
        if version is None or entry is None:
            return version is None and entry is None
        key = (entry[1], version.sha256)
        if key not in self._is_object:
            try:
                body = self._blobs.read(version) if version.stored else path.read_bytes() if path.is_file() else b""
            except OSError:
                return False
            self._is_object[key] = hashlib.sha256(body).hexdigest() == version.sha256 and is_object(entry[1], body)
        return self._is_object[key] and entry[0] == version.mode
