"""The net difference between two points of the journal, which serves every scope from a change to the session."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple, Self

from diffwalker.content.measure import exact_moves
from diffwalker.model.changes import Batch, Change, ChangeKind, Version, same_state

LETTERS: dict[ChangeKind, str] = {"added": "A", "modified": "M", "deleted": "D", "renamed": "R"}

_DELTAS_PER_STEP = 200
_BYTES_PER_STEP = 200_000  # A diff takes many times the size of its files, and a process keeps its peak of memory.


class Delta(NamedTuple):
    """Two states of one file. `last` is the latest change behind it, which is what a note on it is filed under."""

    path: str
    rename_from: str | None
    before: Version | None
    after: Version | None
    last: Change
    first_seq: int  # The change that left `before` behind.
    former_names: tuple[tuple[str, int], ...] = ()  # Each with the change that took the file away from it.

    mixed: bool = False  # It is a turn's or an agent's, and also holds lines of others that could not be left out.
    seqs: tuple[int, ...] = ()  # The changes behind it, where those may not be all of the file's from first to last.
    guessed: tuple[int, ...] = ()  # It is a turn's or an agent's, and these of its changes are only probably theirs.

    @classmethod
    def of(cls, change: Change) -> Self:
        return cls(change.path, change.rename_from, change.before, change.after, change, change.seq)

    @classmethod
    def unchanged(cls, path: str, version: Version) -> Self:
        """A file with no change to show. Change 0 stands for the start of the session."""
        return cls.of(Change(0, Batch(0, 0, 0, "fs_watch"), path, "modified", version.file_class, version, version))

    @property
    def kind(self) -> ChangeKind:
        if self.rename_from:
            return "renamed"
        if self.before is None:
            return "added"
        return "deleted" if self.after is None else "modified"

    @property
    def marks(self) -> dict[str, int]:
        """The reviewed marks that cover it."""
        return dict(self.former_names) | {self.path: self.last.seq}


def net(
    changes: Iterable[Change], reviewed: Mapping[str, int] | None = None, without: Collection[str] = ()
) -> list[Delta]:
    """Fold changes, oldest first, into one delta per file, in order of path.

    A path's changes up to its `reviewed` mark do not count, nor do paths in `without`.
    """
    marks = reviewed or {}
    starts: dict[str, tuple[Version | None, int]] = {}
    latest: dict[str, Change] = {}
    lineage: dict[str, tuple[tuple[str, int], ...]] = {}
    for change in changes:
        path, old_path = change.path, change.rename_from
        left = old_path is not None and change.seq > marks.get(old_path, 0)
        names: tuple[tuple[str, int], ...] = ()
        if old_path is not None and left:
            starts.setdefault(old_path, (change.before, change.seq))
            latest[old_path] = change
            names = (*lineage.pop(old_path, ()), (old_path, change.seq))
        if change.seq > marks.get(path, 0):
            starts.setdefault(path, (None if old_path else change.before, change.seq))
            latest[path] = change
            if names:
                lineage[path] = names
    deltas = {}
    for path, last in latest.items():
        (start, first_seq), end = starts[path], last.after if last.path == path else None
        out_of_sight = path in without or (not last.visible and last.kind != "deleted")
        if not out_of_sight and not same_state(start, end):
            deltas[path] = Delta(path, None, start, end, last, first_seq, lineage.get(path, ()))
    _join_renames(deltas)
    return [deltas[path] for path in sorted(deltas)]


def _join_renames(deltas: dict[str, Delta]) -> None:
    gone = {path: delta.before for path, delta in deltas.items() if delta.before and not delta.after}
    new = {path: delta.after for path, delta in deltas.items() if gone and delta.after and not delta.before}
    moves = {}
    for path in list(new):
        names = deltas[path].former_names
        if names and (origin := names[0][0]) in gone:
            moves[path] = origin
            del new[path], gone[origin]
    for path, old_path in (moves | exact_moves(gone, new)).items():
        old = deltas.pop(old_path)
        names = (*deltas[path].former_names, *old.former_names, (old_path, old.last.seq))
        deltas[path] = deltas[path]._replace(
            rename_from=old_path, before=old.before, first_seq=old.first_seq, former_names=names
        )


def by_file(changes: Iterable[Change]) -> list[list[Change]]:
    """Changes, oldest first, sorted into one list for each file. A file keeps its list through renames."""
    files: list[list[Change]] = []
    by_path: dict[str, list[Change]] = {}
    for change in changes:
        file = by_path.pop(change.rename_from or change.path, [])
        if not file:
            files.append(file)
        file.append(change)
        by_path[change.path] = file
    return files


def in_steps(deltas: Iterable[Delta], most_bytes: int = _BYTES_PER_STEP) -> Iterator[list[Delta]]:
    """Some deltas in groups that are each compared quickly, and in little memory."""
    step: list[Delta] = []
    size = 0
    for delta in deltas:
        step.append(delta)
        size += sum(version.size for version in (delta.before, delta.after) if version and version.has_lines)
        if size > most_bytes or len(step) == _DELTAS_PER_STEP:
            yield step
            step, size = [], 0
    if step:
        yield step
