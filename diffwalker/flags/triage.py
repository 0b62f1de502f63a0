"""The flags and the noise of a changeset, worked out anew only for the files that have changed. Blocking."""

import threading
from array import array
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from cachetools import LRUCache

from diffwalker.content.bodies import ReadBody
from diffwalker.flags.find import find_flags
from diffwalker.flags.flag import Flag, FlagInput, is_too_large, raises_flags, read_diffs
from diffwalker.flags.noise import (
    LEAST_MOVED_LINES,
    Attributes,
    Fold,
    Move,
    edit_key,
    fold,
    movable_lines,
    moved_code,
    repeated_edits,
)
from diffwalker.flags.settings import FlagSettings
from diffwalker.history.changeset import Delta, in_steps

_KEPT_BYTES = 1024 * 1024
_BYTES_PER_SUMMARY = 800  # Without the hashes of its lines.


class Noise(NamedTuple):
    """What a reader can pass over. No file with a flag is in `folds` or `repeats`."""

    folds: dict[str, Fold]
    repeats: list[list[str]]
    moves: list[Move]


class Triage(NamedTuple):
    """A changeset's flags and its noise."""

    flags: list[Flag]
    unfinished: list[str]  # The paths that were too large or too slow to search to the end.
    noise: Noise


class _Summary(NamedTuple):
    """What one diff shows by itself."""

    flags: list[Flag]
    finished: bool
    has_matches: bool  # If so, its flags depend on the other files, to or from which a match may have moved.
    fold: Fold | None
    edit: int | None
    removed: "array[int]"
    added: "array[int]"

    def estimated_bytes(self) -> int:
        return min(_BYTES_PER_SUMMARY + self.added.itemsize * (len(self.added) + len(self.removed)), _KEPT_BYTES)


class Triager:
    """Remembers what each diff shows by itself, and reads again only those that bear on each other."""

    def __init__(self, read: ReadBody, settings: FlagSettings) -> None:
        self._read = read
        self._settings = settings
        self._kept: LRUCache[tuple[object, ...], _Summary] = LRUCache(_KEPT_BYTES, _Summary.estimated_bytes)
        self._lock = threading.Lock()

    def triage(self, deltas: Sequence[Delta], flagged: Collection[str], attributes: Attributes) -> Triage:
        """The paths in `flagged` are known to have a flag of another kind."""
        with self._lock:
            summaries = self._summaries(deltas, attributes)
        matching = [each for each in deltas if each.path in summaries and summaries[each.path].has_matches]
        flags = {path: summary.flags for path, summary in summaries.items()}
        unfinished = [path for path, summary in summaries.items() if not summary.finished]
        if len(matching) > 1:
            together = find_flags(self._diffs(matching), self._settings)
            flags |= {delta.path: [] for delta in matching}
            for flag in together.flags:
                flags[flag.path].append(flag)
            unfinished += [path for path in together.unfinished if path not in unfinished]
        unfinished += [delta.path for delta in deltas if is_too_large(delta)]
        raising_none = {each.path for each in deltas if each.first_seq == each.last.seq and not raises_flags(each.last)}
        raised = [flag for path, found in flags.items() if path not in raising_none for flag in found]
        to_be_read = {*flagged, *(flag.path for flag in raised), *unfinished}
        return Triage(raised, unfinished, self._noise(deltas, summaries, to_be_read))

    def _noise(self, deltas: Sequence[Delta], summaries: Mapping[str, _Summary], to_be_read: set[str]) -> Noise:
        folds = {path: each.fold for path, each in summaries.items() if each.fold and path not in to_be_read}
        unfolded = {path: each for path, each in summaries.items() if path not in folds}
        repeats = repeated_edits({path: each.edit for path, each in unfolded.items() if path not in to_be_read})
        ends = _may_hold_moves(unfolded)
        return Noise(folds, repeats, moved_code(self._diffs([delta for delta in deltas if delta.path in ends])))

    def _summaries(self, deltas: Sequence[Delta], attributes: Attributes) -> dict[str, _Summary]:
        """By path, in the order of the deltas. A file whose lines cannot be compared has none."""
        keys = {delta.path: _key(delta, attributes) for delta in deltas}
        found = {path: self._kept.get(key) for path, key in keys.items()}
        for some in in_steps(delta for delta in deltas if found[delta.path] is None):
            for diff in self._diffs(some):
                found[diff.path] = self._kept[keys[diff.path]] = self._summary(diff, attributes)
        return {path: summary for path, summary in found.items() if summary}

    def _summary(self, diff: FlagInput, attributes: Attributes) -> _Summary:
        flags, unfinished, has_matches = find_flags([diff], self._settings)
        lines = movable_lines(diff, "before"), movable_lines(diff, "after")
        return _Summary(flags, not unfinished, has_matches, fold(diff, attributes), edit_key(diff), *lines)

    def _diffs(self, deltas: Sequence[Delta]) -> list[FlagInput]:
        return list(filter(None, read_diffs(deltas, self._read)))


def _key(delta: Delta, attributes: Attributes) -> tuple[object, ...]:
    last, path = delta.last, delta.path
    by_operator = delta.first_seq == last.seq and last.attribution.is_operator
    marked = attributes.value("generated", path), attributes.value("vendored", path)
    return path, delta.rename_from, delta.before, delta.after, by_operator, last.format_only, marked


def _may_hold_moves(summaries: Mapping[str, _Summary]) -> set[str]:
    """The paths with enough lines that were both removed somewhere and added somewhere."""
    removed = {line for each in summaries.values() for line in each.removed}
    moved = {line for each in summaries.values() for line in removed.intersection(each.added)}
    return {
        path
        for path, each in summaries.items()
        if any(sum(map(moved.__contains__, lines)) >= LEAST_MOVED_LINES for lines in (each.removed, each.added))
    }
