"""Line counts and renames, from the bodies themselves. Blocking."""

import logging
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from diffwalker.base.errors import WalkError
from diffwalker.content.edits import added_and_removed, compare_lines, likenesses, readable
from diffwalker.model.changes import SYMLINK, Version, comparable

log = logging.getLogger(__name__)

RENAME_PERCENT = 85
HINT_PERCENT = 50

Counts = tuple[int, int]


class BodyReader(Protocol):
    """Whatever has the bytes of versions: the store, or the store with versions that were made by merging."""

    def read(self, version: Version | None) -> bytes: ...


class LineCounts(NamedTuple):
    """The lines that a change added and removed."""

    added: int
    removed: int

    @property
    def coarse(self) -> bool:
        return False


class CoarseCounts(LineCounts):
    """Counts of every line from the first difference to the last, since git ran out of time."""

    @property
    def coarse(self) -> bool:
        return True


def line_counts(blobs: BodyReader, pairs: Sequence[tuple[Version | None, Version | None]]) -> list[LineCounts | None]:
    """Lines added and removed between each pair of versions; None where a body is not stored, or is lost."""
    counts: list[LineCounts | None] = [None] * len(pairs)
    compared: list[int] = []

    def texts() -> Iterator[tuple[bytes, bytes]]:
        for index, (before, after) in enumerate(pairs):
            if not comparable(before, after):
                continue
            old, new = _text(blobs, before), _text(blobs, after)
            if old is not None and new is not None:
                compared.append(index)
                yield old, new

    for comparison, index in zip(compare_lines(texts(), to_count=True), compared, strict=True):
        kind = CoarseCounts if comparison.coarse else LineCounts
        counts[index] = kind(*added_and_removed(comparison.edits))
    return counts


def only_formatted(blobs: BodyReader, path: str, before: Version | None, after: Version | None) -> bool:
    """Whether two versions of a file differ only in layout. It reads no body of a language that has no grammar."""
    from diffwalker.content.formatting import is_format_only  # Late, so that start-up does not pay for it.
    from diffwalker.content.grammars import LARGEST_BYTES, may_have_grammar

    if not (before and after and comparable(before, after) and may_have_grammar(path)):
        return False
    if before.mode != after.mode or after.mode == SYMLINK or max(before.size, after.size) > LARGEST_BYTES:
        return False
    try:
        return is_format_only(path, blobs.read(before), blobs.read(after))
    except WalkError as error:
        log.warning("%s is not compared by its tokens: %s", path, error.cause)
        return False


def _text(blobs: BodyReader, version: Version | None) -> bytes | None:
    try:
        return readable(blobs.read(version))
    except WalkError as error:  # One lost body must not stop the recording of its file, let alone of the others.
        log.warning("Lines not counted: %s", error.cause)
        return None


def exact_moves(gone: Mapping[str, Version], new: Mapping[str, Version]) -> dict[str, str]:
    """The old path for each new file that has a vanished file's very bytes. Those that kept their name pair first."""
    moves: dict[str, str] = {}
    for by_name in (True, False):
        taken = set(moves.values())
        candidates = defaultdict(list)
        for path in sorted(gone.keys() - taken, reverse=True):
            candidates[_identity(path, gone[path], by_name)].append(path)
        for path, version in new.items():
            # All empty files are alike, so only their names can tie two together.
            may_pair = by_name or version.size > 0
            old_paths = candidates[_identity(path, version, by_name)]
            if may_pair and old_paths and path not in moves:
                moves[path] = old_paths.pop()
    return moves


def _identity(path: str, version: Version, by_name: bool) -> tuple[str, bool, str]:
    return version.sha256, version.mode == SYMLINK, posixpath.basename(path) if by_name else ""


def resemblances(
    blobs: BodyReader, gone: Mapping[str, Version], new: Mapping[str, Version]
) -> dict[str, tuple[str, int]]:
    """For each new file that resembles a vanished one: its path, and the likeness in percent."""
    old_paths, new_paths = (
        [path for path, version in side.items() if version.has_lines and version.size and version.mode != SYMLINK]
        for side in (gone, new)
    )
    if not old_paths or not new_paths:
        return {}
    found = likenesses(
        (_text(blobs, gone[path]) or b"" for path in old_paths),
        (_text(blobs, new[path]) or b"" for path in new_paths),
        HINT_PERCENT,
    )
    return {new_paths[pair.new]: (old_paths[pair.old], pair.percent) for pair in found}
