"""Line counts and renames, from the bodies themselves. Blocking."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from diffwalker.diffs.edits import added_and_removed, likenesses, line_edits, readable
from diffwalker.errors import WalkError
from diffwalker.model.changes import SYMLINK, Version, comparable
from diffwalker.store.blobs import Blobs

RENAME_PERCENT = 85
HINT_PERCENT = 50

Counts = tuple[int, int]


def line_counts(blobs: Blobs, pairs: Sequence[tuple[Version | None, Version | None]]) -> list[Counts | None]:
    """Lines added and removed between each pair of versions; None where a body is not stored, or is lost."""
    counts: list[Counts | None] = [None] * len(pairs)
    compared: list[int] = []

    def texts() -> Iterator[tuple[bytes, bytes]]:
        for index, (before, after) in enumerate(pairs):
            old, new = (_text(blobs, before), _text(blobs, after)) if comparable(before, after) else (None, None)
            if old is not None and new is not None:
                compared.append(index)
                yield old, new

    for edits, index in zip(line_edits(texts()), compared, strict=True):
        counts[index] = added_and_removed(edits)
    return counts


def _text(blobs: Blobs, version: Version | None) -> bytes | None:
    try:
        return readable(blobs.read(version))
    except WalkError:  # One lost blob must not stop the recording of its file, let alone of the others.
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
            if (
                path not in moves
                and (by_name or version.size)
                and (found := candidates[_identity(path, version, by_name)])
            ):
                moves[path] = found.pop()
    return moves


def _identity(path: str, version: Version, by_name: bool) -> tuple[str, bool, str]:
    return version.sha256, version.mode == SYMLINK, posixpath.basename(path) if by_name else ""


def resemblances(blobs: Blobs, gone: Mapping[str, Version], new: Mapping[str, Version]) -> dict[str, tuple[str, int]]:
    """For each new file that resembles a vanished one: its path, and the likeness in percent."""
    old_paths, new_paths = (
        [path for path, version in side.items() if version.stored and version.size and version.mode != SYMLINK]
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
