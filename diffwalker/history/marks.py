"""Reviewed marks: how a change or a hunk is named in one, what they cover, and setting and taking them back."""

import hashlib
from collections import Counter, deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple, Self

from diffwalker.base.errors import UsageError
from diffwalker.content.document import Document
from diffwalker.content.edits import Edit
from diffwalker.history.changeset import Delta
from diffwalker.history.timeline import Passing, Timeline
from diffwalker.model.changes import Side
from diffwalker.model.notes import DISMISSED_FLAG, Mark
from diffwalker.store.marks import MarkStore
from diffwalker.store.notes import NoteStore

_MOST_TAKEN_BACK = 100
_LINES_AROUND = 2
_UNMARKED = Mark()


class Shown(NamedTuple):
    """A file's diff as it was on screen, so that a mark covers nothing that came later.

    It has the changes `seqs`, or else all from `first` on, of `turn` if that is given. `names` has each name of the
    file with its last change under that name, the present name last. `edits` are from `edit_names`.
    """

    first: int
    names: tuple[tuple[str, int], ...]
    turn: int | None = None
    seqs: tuple[int, ...] = ()
    edits: tuple[str, ...] = ()

    @classmethod
    def of(cls, delta: Delta, turn: int | None = None, document: Document | None = None) -> Self:
        """Give the `document` if hunks are to be marked."""
        names = {delta.rename_from: delta.last.seq} if delta.rename_from else {}
        earlier = [(name, seq) for name, seq in (names | delta.marks).items() if name != delta.path]
        edits = tuple(edit_names(delta, document).values()) if document else ()
        return cls(delta.first_seq, (*earlier, (delta.path, delta.last.seq)), turn, delta.seqs, edits)

    def has(self, seq: int, turn: int | None) -> bool:
        return seq in self.seqs if self.seqs else self.first <= seq and self.turn in (None, turn)

    @property
    def path(self) -> str:
        return self.names[-1][0]

    def to_json(self) -> dict[str, object]:
        return self._asdict() | {
            "names": list(map(list, self.names)),
            "seqs": list(self.seqs),
            "edits": list(self.edits),
        }

    @classmethod
    def from_json(cls, value: Any) -> Self:
        match value:
            case {
                "first": int(first),
                "names": [*names],
                "turn": int() | None as turn,
                "seqs": [*seqs],
                "edits": [*es],
            }:
                is_typed = all(isinstance(name, list) and list(map(type, name)) == [str, int] for name in names)
                if names and is_typed and set(map(type, seqs)) <= {int} and set(map(type, es)) <= {str}:
                    return cls(first, tuple(map(tuple, names)), turn, tuple(seqs), tuple(es))
        raise UsageError("That is not a diff that was shown.")


def edit_names(delta: Delta, document: Document) -> dict[Edit, str]:
    """A name for each edit of a diff, which stays the same when the file is edited elsewhere.

    It has one word for the edit's place in this very old version. If the lines around it are like no others, it has
    another for those, which still holds once git has brought in other lines.
    """
    base, old = delta.before.sha256 if delta.before else "", [""] * _LINES_AROUND + document.old + [""] * _LINES_AROUND
    places = Counter(zip(*(old[offset:] for offset in range(2 * _LINES_AROUND)), strict=False))
    names = {}
    for edit in document.edits:
        added = "".join(document.new[edit.new_start : edit.new_end])
        names[edit] = _word("e", f"{base} {edit.old_start} {edit.old_end} {added}")
        if places[tuple(old[edit.old_start : edit.old_start + 2 * _LINES_AROUND])] == 1:
            around = "\0".join(old[edit.old_start : edit.old_end + 2 * _LINES_AROUND])
            names[edit] += " " + _word("s", f"{around}\0\0{added}")
    return names


def line_names(name: str, edit: Edit, lines: Collection[tuple[Side, int]]) -> list[str]:
    """The names for those of an edit's lines that are among `lines`, for marking a part of it."""
    return [_line_name(name, number) for number, line in enumerate(_lines_of(edit)) if line in lines]


def is_edit_marked(name: str, mark: Mark | None) -> bool:
    """Whether an edit, or one line of it, has a reviewed mark of its own."""
    return mark is not None and not mark.parts.isdisjoint(name.split())


def marked_lines(names: Mapping[Edit, str], mark: Mark | None) -> set[tuple[Side, int]]:
    """The changed lines of a diff that are marked, with their edit or by themselves."""
    if mark is None or not mark.parts:
        return set()
    partly = Mark(0, frozenset(part.partition("@")[0] for part in mark.parts))
    return {
        line
        for edit, name in names.items()
        if is_edit_marked(name, partly)
        for number, line in enumerate(_lines_of(edit))
        if is_edit_marked(name, mark) or is_edit_marked(_line_name(name, number), mark)
    }


def is_reviewed(delta: Delta, marks: Mapping[str, Mark], alone: bool = False) -> bool:
    """Whether a whole diff is reviewed. A change's or a turn's stands `alone`, and may be marked first."""
    mark, seq = marks.get(delta.path, _UNMARKED), delta.last.seq
    return 0 < seq <= mark.seq or (alone and seq > 0 and mark.has_change(seq))


class Marks(MarkStore):
    """A session's reviewed marks. Each way of setting them returns the marks that it replaced."""

    def __init__(self, notes: NoteStore, timeline: Timeline) -> None:
        super().__init__(notes)
        self._timeline = timeline
        self._replaced: deque[dict[str, Mark]] = deque(maxlen=_MOST_TAKEN_BACK)
        self._given: Mapping[str, Mark] = {}
        self._passing: Mapping[str, Sequence[Passing]] = {}
        self._passed: Mapping[str, Mark] = {}
        self.revision = 0  # Advances whenever `all` has found something new.

    async def all(self) -> Mapping[str, Mark]:
        """Each path's mark. It covers what git brought in too, and the formatting of a file that was reviewed."""
        given, passing = await self.given(), await self._timeline.passing()
        if given is not self._given or passing is not self._passing:
            passed = {path: _passed(given.get(path, _UNMARKED), changes) for path, changes in passing.items()}
            self._given, self._passing, self._passed = given, passing, {**given, **passed}
            self.revision += 1
        return self._passed

    async def given(self) -> Mapping[str, Mark]:
        """Each path's mark as the operator set it."""
        return await super().all()

    async def set_shown(self, shown: Sequence[Shown], reviewed: bool, edits: Iterable[str] = ()) -> dict[str, Mark]:
        """Mark or unmark just the changes behind some diffs. Of those files' edits, only `edits` stay marked."""
        by_path: dict[str, list[tuple[Shown, int]]] = {}
        for each in shown:
            for path, last in each.names:
                by_path.setdefault(path, []).append((each, last))
        old, passing, new = await self.given(), await self._timeline.passing(), {}
        kept = _words(edits)
        for path, changes in (await self._timeline.changes_of_paths(by_path)).items():
            mark = old.get(path, _UNMARKED)
            spans = by_path[path]
            behind = {seq for seq in changes for each, last in spans if seq <= last and each.has(seq, changes[seq])}
            marked = set(filter(mark.has_change, changes))
            marked = marked | behind if reviewed else marked - behind
            newest = max(marked, default=0)
            passed = {each.seq for each in passing.get(path, ()) if each.seq < newest}
            seq, parts = _mark_of(sorted(changes), marked | passed)
            new[path] = Mark(seq, parts | kept | {part for part in mark.parts if part.startswith(DISMISSED_FLAG)})
        return await self._replace(new)

    async def set_edits(self, path: str, names: Iterable[str], reviewed: bool) -> dict[str, Mark]:
        """Mark or unmark single edits of a file whose changes are not all reviewed."""
        mark, words = (await self.given()).get(path, _UNMARKED), _words(names)
        others = {part for part in mark.parts if part not in words and part.partition("@")[0] not in words}
        return await self._replace({path: mark._replace(parts=frozenset(others | words if reviewed else others))})

    async def take_back(self) -> list[str]:
        """Undo this process's last marking. Returns its paths, which are none if there was nothing to take back."""
        if not self._replaced:
            return []
        marks = self._replaced.pop()
        await self.set(marks)
        return list(marks)

    def join_last(self, markings: int) -> None:
        """Let the last few markings be taken back as one."""
        last = [self._replaced.pop() for _ in range(min(markings, len(self._replaced)))]
        if last:
            self._replaced.append({path: mark for replaced in last for path, mark in replaced.items()})

    async def _replace(self, marks: Mapping[str, Mark]) -> dict[str, Mark]:
        old = await self.given()
        replaced = {path: old.get(path, _UNMARKED) for path, mark in marks.items() if mark != old.get(path, _UNMARKED)}
        if replaced:
            await self.set({path: marks[path] for path in replaced})
            self._replaced.append(replaced)
        return replaced


def _mark_of(changes: Sequence[int], reviewed: Collection[int]) -> Mark:
    """The mark of a file that has these changes, oldest first, of which those are reviewed."""
    seq = max(takewhile(reviewed.__contains__, changes), default=0)
    return Mark(seq, frozenset(str(change) for change in reviewed if change > seq))


def _passed(mark: Mark, changes: Sequence[Passing]) -> Mark:
    """A mark that has gone on through the changes which need no review."""
    seq, parts = mark.seq, set(mark.parts)
    for change in changes:
        if change.seq > seq and change.previous <= seq and (change.is_git or mark.seq):
            seq = change.seq
        elif change.seq > seq and change.is_git:
            parts.add(str(change.seq))
    return Mark(seq, frozenset(parts))


def _lines_of(edit: Edit) -> list[tuple[Side, int]]:
    sides: tuple[Side, ...] = ("before", "after")
    return [(side, line) for side in sides for line in edit.lines(side)]


def _line_name(name: str, number: int) -> str:
    return " ".join(f"{word}@{number}" for word in name.split())


def _words(names: Iterable[str]) -> set[str]:
    return {word for name in names for word in name.split()}


def _word(letter: str, identity: str) -> str:
    return letter + hashlib.sha256(identity.encode(errors="backslashreplace")).hexdigest()[:16]
