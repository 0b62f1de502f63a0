"""Files that two worktrees have both changed since their common base, and whether a merge would conflict. Blocking."""

import logging
import os
from collections.abc import Collection, Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.text import is_binary
from diffwalker.content.compare import compare_files
from diffwalker.content.document import Document
from diffwalker.content.merge import ConflictError, merge_texts
from diffwalker.git import merge_base as git
from diffwalker.git.checkout import Checkout

log = logging.getLogger(__name__)

MOST_MERGED = 200  # Of the files that one pair shares. Each trial merge starts git.
_LARGEST_BYTES = 8 * 1024 * 1024


class Overlap(NamedTuple):
    """A file that a workspace and an `other` have both changed since the commit `base`.

    `conflict` is None where no merge was tried, because the file is too large or there are too many.
    """

    path: str
    other: Path
    base: str
    conflict: bool | None


class Sides(NamedTuple):
    """What each of two worktrees has made of a file. A side with no lines to show has words for what it did."""

    ours: Document | str
    theirs: Document | str


class _Work(NamedTuple):
    head: str
    uncommitted: set[str]


class _TooLargeError(Exception):
    pass


class OverlapFinder:
    """Compares worktrees, and keeps what it has found so that a second look costs only what has changed."""

    def __init__(self) -> None:
        self._work: dict[Path, _Work | None] = {}
        self._bases: dict[tuple[str, str], str | None] = {}
        self._committed: dict[tuple[str, str], set[str]] = {}
        self._verdicts: dict[tuple[object, ...], Overlap | None] = {}

    def find(self, roots: Collection[Path], changed: Collection[Path] = ()) -> dict[Path, list[Overlap]]:
        """The overlaps of each worktree, conflicts first. `changed` are those that have changed since the last call."""
        repositories: dict[Path, list[Path]] = {}
        for checkout in filter(None, map(Checkout.at, sorted(roots))):
            repositories.setdefault(checkout.common_dir, []).append(checkout.root)
        pairs = [pair for members in repositories.values() for pair in combinations(members, 2)]
        known = {root: work for root, work in self._work.items() if root not in changed}
        paired = {root for pair in pairs for root in pair}
        self._work = {root: known[root] if root in known else _read_work(root) for root in paired}
        heads = {work.head for work in self._work.values() if work}
        self._bases = {key: base for key, base in self._bases.items() if heads.issuperset(key)}
        self._committed = {key: paths for key, paths in self._committed.items() if key[1] in heads}
        earlier, self._verdicts = self._verdicts, {}
        found: dict[Path, list[Overlap]] = {root: [] for root in roots}
        for one, other in pairs:
            try:
                for overlap in self._between(one, other, earlier):
                    found[one].append(overlap)
                    found[other].append(overlap._replace(other=one))
            except (WalkError, OSError) as error:
                log.warning("Cannot compare %s with %s: %s", one, other, error)
        return {root: sorted(each, key=lambda o: (not o.conflict, o.path, o.other)) for root, each in found.items()}

    def _between(self, one: Path, other: Path, earlier: dict[tuple[object, ...], Overlap | None]) -> Iterator[Overlap]:
        ours, theirs = self._work[one], self._work[other]
        if ours is None or theirs is None:
            return
        heads = ours.head, theirs.head
        if heads not in self._bases:
            self._bases[heads] = ours.head if ours.head == theirs.head else git.merge_base(one, *heads)
        if (base := self._bases[heads]) is None:
            return
        shared = sorted(self._changed(one, base, ours) & self._changed(other, base, theirs))
        for path in shared[:MOST_MERGED]:
            key = (base, path, one, _stamp(one / path), other, _stamp(other / path))
            self._verdicts[key] = earlier[key] if key in earlier else _try_merge(one, Overlap(path, other, base, None))
            if overlap := self._verdicts[key]:
                yield overlap
        yield from (Overlap(path, other, base, None) for path in shared[MOST_MERGED:])

    def _changed(self, root: Path, base: str, work: _Work) -> set[str]:
        if (base, work.head) not in self._committed:
            files = git.changed_between(root, base, work.head) if base != work.head else {}
            self._committed[base, work.head] = {path for path, sides in files.items() if any(sides)}
        return self._committed[base, work.head] | work.uncommitted


def both_sides(root: Path, overlap: Overlap) -> Sides:
    """The diffs from the common base to the file in `root`, and to the file in the other worktree."""
    try:
        before, *sides = _bodies(root, overlap)
    except _TooLargeError:
        return Sides("Too large to show.", "Too large to show.")

    def shown(after: bytes | None) -> Document | str:
        if after is None:
            return "Deleted."
        if is_binary(after) or is_binary(before or b""):
            return "A binary file, changed."
        return compare_files([(overlap.path, before or b"", after)])[0]

    return Sides(*map(shown, sides))


def _read_work(root: Path) -> _Work | None:
    try:
        head = git.commit_id(root, "HEAD")
        return _Work(head, git.uncommitted_paths(root)) if head else None
    except WalkError as error:
        log.warning("Cannot tell what %s has changed: %s", root, error)
        return None


def _try_merge(root: Path, overlap: Overlap) -> Overlap | None:
    """An overlap with its `conflict` filled in. None if one side has the file as it was after all."""
    try:
        before, ours, theirs = _bodies(root, overlap)
    except _TooLargeError:
        return overlap
    if before in (ours, theirs):
        return None
    if ours == theirs:
        return overlap._replace(conflict=False)
    if before is None or ours is None or theirs is None or any(map(is_binary, (before, ours, theirs))):
        return overlap._replace(conflict=True)
    try:
        merge_texts(before, ours, theirs)
    except ConflictError:
        return overlap._replace(conflict=True)
    return overlap._replace(conflict=False)


def _bodies(root: Path, overlap: Overlap) -> list[bytes | None]:
    """The file at the base and in each worktree, with the line endings that git would commit."""
    before = git.content_at(root, overlap.base, overlap.path)
    sides = [_on_disk(folder / overlap.path) for folder in (root, overlap.other)]
    has_new_endings = b"\r" not in (before or b"") and any(body and b"\r\n" in body for body in sides)
    if has_new_endings and git.conversions(root, [overlap.path])[overlap.path].line_endings:
        sides = [body.replace(b"\r\n", b"\n") if body and not is_binary(body) else body for body in sides]
    return [before, *sides]


def _on_disk(path: Path) -> bytes | None:
    if path.is_symlink():
        return os.fsencode(os.readlink(path))
    if not path.is_file():
        return None
    if path.stat().st_size > _LARGEST_BYTES:
        raise _TooLargeError
    return path.read_bytes()


def _stamp(path: Path) -> tuple[int, int] | None:
    if not os.path.lexists(path):
        return None
    status = path.lstat()
    return status.st_size, status.st_ctime_ns
