"""Giving each line of a file an id that it keeps from version to version, and gets back when it returns. Pure."""

from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from diffwalker.content.edits import Edit
from diffwalker.history.matching import Recogniser, is_telling, weight_of
from diffwalker.history.revisions import Revision
from diffwalker.model.changes import Change

BASELINE = 0  # Stands for the change that wrote a line which was there before any was recorded.
EDGE = 0  # The id of the imaginary line before the first and after the last.
BLANK = hash(b"")

_DISTINCT_BYTES = 30  # Less text than this is often written twice by chance.
_MOST_SET_ASIDE = 8
_MOST_ERASED = 2000  # So many erased lines can be told when they return, beyond those of the latest change.
_PACKED_AT_ONCE = 500
_BYTES_PER_LINE, _BYTES_PER_ERASED_LINE = 60, 100


class Splice(NamedTuple):
    """At `start`, the lines with the ids `old` gave way to those with the ids `new`."""

    start: int
    old: Sequence[int]
    new: Sequence[int]

    def packed(self) -> "Splice":
        """The same in a fifth of the memory."""
        return Splice(self.start, array("q", self.old), array("q", self.new))


class _PairIndex:
    """Line ids by a pair of numbers. All but the latest are in sorted arrays, which take a fifth of a dictionary."""

    def __init__(self) -> None:
        self._latest: dict[int, int] = {}
        self._packed: list[tuple[array[int], array[int]]] = []  # Keys and their ids. The newest come first.

    def __len__(self) -> int:
        return len(self._latest) + sum(len(keys) for keys, _ in self._packed)

    def __setitem__(self, pair: tuple[int, int], line: int) -> None:
        self._latest[hash(pair)] = line

    def get(self, *pair: int) -> int | None:
        if (key := hash(pair)) in self._latest:
            return self._latest[key]
        for keys, lines in self._packed:
            if (at := bisect_left(keys, key)) < len(keys) and keys[at] == key:
                return lines[at]
        return None

    def keep_latest(self, least: int) -> None:
        """Pack the latest once they are many, and forget the oldest while so many others are left."""
        if len(self._latest) >= _PACKED_AT_ONCE:
            keys = sorted(self._latest)
            self._packed.insert(0, (array("q", keys), array("q", map(self._latest.__getitem__, keys))))
            self._latest = {}
        while self._packed and len(self) - len(self._packed[-1][0]) >= least:
            self._packed.pop()


class _SetAside(NamedTuple):
    """A version of which git took somebody's work away. `telling` has the hashes of that work's telling lines."""

    ids: list[int]
    work: set[int]
    telling: set[int]


class Identities:
    """Every line that a file has had. By id, `authors` has the change that wrote it, and `hashes` its text's hash."""

    def __init__(self) -> None:
        self.authors = array("q", [BASELINE])
        self.hashes = array("q", [BLANK])
        self._weights = array("I", [0])
        self._is_erased = bytearray(1)
        self._not_work = {BASELINE}  # The changes whose lines nobody wrote in this session.
        self._last_erased = 0
        self._set_aside: list[_SetAside] = []
        # Lines that once stood next to an edit, by their neighbour's id and their own hash.
        self._below, self._above = _PairIndex(), _PairIndex()
        self._by_text = _PairIndex()  # The same, by their own hash and that of the next line.

    def estimated_bytes(self) -> int:
        return _BYTES_PER_LINE * len(self.hashes) + _BYTES_PER_ERASED_LINE * len(self._by_text)

    def advance(
        self, ids: list[int], revision: Revision, change: Change | None, known: list[int] | None
    ) -> tuple[list[Splice], Collection[int]]:
        """The splices that lead from `ids` to the next version, and those of its lines that git had taken away.

        `known` are that version's ids, if the file has had it before.
        """
        is_git = change is not None and change.attribution.is_git
        author, first_new = change.seq if change else BASELINE, len(self.hashes)
        if is_git:
            self._not_work.add(author)
        self._forget_oldest()
        self._last_erased = sum(len(edit.old_lines) + 1 for edit in revision.edits)
        for edit in revision.edits:
            self._erase(ids, edit.old_start, edit.old_end)
        splices = [] if known is not None else self._edited(ids, revision, author)
        if known is None and (is_git or self._may_be_set_aside(first_new)):
            known = ids.copy()
            for start, old, new in splices:
                known[start : start + len(old)] = new
            if is_git:
                self._disown_likenesses(ids, known, author)
            self._bring_back(known, first_new)
        if known is not None:
            self._set_erased(chain(ids, *(splice.new for splice in splices)), True)
            self._set_erased(known, False)
            splices = _splices_between(ids, known, revision.edits)
        returned = {line for aside in self._set_aside for splice in splices for line in aside.work & set(splice.new)}
        self._set_aside = [aside for aside in self._set_aside if any(self._is_erased[line] for line in aside.work)]
        if is_git or (change and change.batch.head_move):
            self._put_aside(ids, splices)
        return [splice.packed() for splice in splices], returned or ()

    def _edited(self, ids: list[int], revision: Revision, author: int) -> list[Splice]:
        splices = []
        for edit, texts in zip(revision.edits, revision.added, strict=True):
            new = self._add(texts, id_at(ids, edit.old_start - 1), id_at(ids, edit.old_end), author)
            splices.append(Splice(edit.new_start, ids[edit.old_start : edit.old_end], new))
        return splices

    def _erase(self, ids: list[int], start: int, end: int) -> None:
        self._set_erased(ids[start:end], True)
        for upper, lower in pairwise([id_at(ids, start - 1), *ids[start:end], id_at(ids, end)]):
            above, below = self.hashes[upper], self.hashes[lower]
            self._below[upper, below] = lower
            self._above[lower, above] = self._by_text[above, below] = upper

    def _set_erased(self, lines: Iterable[int], is_erased: bool) -> None:
        for line in lines:
            self._is_erased[line] = is_erased

    def _forget_oldest(self) -> None:
        for index in (self._below, self._above, self._by_text):
            index.keep_latest(_MOST_ERASED + self._last_erased)

    def _add(self, texts: list[bytes], above: int, below: int, author: int) -> list[int]:
        """Ids for lines that appear between two others.

        A line has returned if it stands next to a former neighbour, or if it and the next are an erased pair.
        """
        hashes = list(map(hash, texts))
        found: list[int | None] = [above, *[None] * len(texts), below]
        if above or below or len(self._below) > 1:  # Not for a file's first lines.
            for index, line_hash in enumerate(hashes):
                upper = found[index]
                line = None if upper is None else self._revive(self._below.get(upper, line_hash))
                if line is None and _is_distinct_pair(texts[index : index + 2]):
                    line = self._revive(self._by_text.get(line_hash, hashes[index + 1]))
                found[index + 1] = line
            for index in reversed(range(len(texts))):
                lower = found[index + 2]
                if found[index + 1] is None and lower is not None:
                    found[index + 1] = self._revive(self._above.get(lower, hashes[index]))
        return [
            line or self._new(line_hash, weight_of(text), author)
            for line, line_hash, text in zip(found[1:-1], hashes, texts, strict=True)
        ]

    def _revive(self, line: int | None) -> int | None:
        if line is None or not self._is_erased[line]:
            return None
        self._is_erased[line] = False
        return line

    def _new(self, line_hash: int, weight: int, author: int) -> int:
        self.hashes.append(line_hash)
        self._weights.append(weight)
        self._is_erased.append(False)
        self.authors.append(author)
        return len(self.authors) - 1

    def _work_of(self, line: int) -> int:
        """The change that wrote a line, or 0 if that was nobody's work in this session."""
        return 0 if self.authors[line] in self._not_work else self.authors[line]

    def _put_aside(self, ids: list[int], splices: Sequence[Splice]) -> None:
        work = {line for splice in splices for line in splice.old if self._is_erased[line] and self._work_of(line)}
        if work:
            telling = {self.hashes[line] for line in work if is_telling(self._weights[line])}
            self._set_aside = [_SetAside(ids.copy(), work, telling), *self._set_aside[: _MOST_SET_ASIDE - 1]]

    def _may_be_set_aside(self, first_new: int) -> bool:
        return any(not aside.telling.isdisjoint(self.hashes[first_new:]) for aside in self._set_aside)

    def _disown_likenesses(self, old: list[int], new: list[int], author: int) -> None:
        """Give git the lines that only look like somebody's, such as the `}` of a function of another branch."""
        kept = set(old).intersection(new)
        taken = {self._work_of(line) for line in old if line not in kept}
        doubtful = [
            index
            for index, line in enumerate(new)
            if self._work_of(line) and not is_telling(self._weights[line])
            if line not in kept or self._work_of(line) in taken
        ]
        if doubtful:
            recognised = self._recognised(old, new)
            for index in doubtful:
                if recognised.get(index) != (line := new[index]):
                    new[index] = self._new(self.hashes[line], self._weights[line], author)

    def _bring_back(self, ids: list[int], first_new: int) -> None:
        """Give their ids back to the lines that git had taken away, whoever their neighbours are now."""
        present = set(ids)
        for aside in self._set_aside:
            for index, line in self._recognised(aside.ids, ids).items():
                is_vacant = ids[index] >= first_new or (line in aside.work and not self._work_of(ids[index]))
                if is_vacant and line not in present:
                    present.add(line)
                    ids[index] = line

    def _recognised(self, known: list[int], ids: list[int]) -> dict[int, int]:
        """By its index, the id among `known` of each line that is surely one of those."""
        hashes, weights = [self.hashes[line] for line in ids], [self._weights[line] for line in ids]
        recogniser = Recogniser(hashes, weights, expected=True)
        matches = recogniser.matches([self.hashes[line] for line in known], list(map(self._work_of, known)))
        return {index: known[there] for index, there in matches.items()}


def id_at(ids: list[int], index: int) -> int:
    return ids[index] if 0 <= index < len(ids) else EDGE


def _is_distinct_pair(texts: list[bytes]) -> bool:
    return len(texts) == 2 and sum(len(text.strip()) for text in texts) >= _DISTINCT_BYTES


def _splices_between(old: list[int], new: list[int], edits: Sequence[Edit]) -> list[Splice]:
    """One for each edit, and one for each run of lines between them that has the same text and other ids."""
    splices = []
    old_at = new_at = 0
    for edit in [*edits, Edit(len(old), len(old), len(new), len(new))]:
        if old[old_at : edit.old_start] != new[new_at : edit.new_start]:
            pairs = zip(old[old_at : edit.old_start], new[new_at : edit.new_start], strict=True)
            for differs, group in groupby(pairs, key=lambda pair: pair[0] != pair[1]):
                gone, come = map(list, zip(*group, strict=True))
                if differs:
                    splices.append(Splice(new_at, gone, come))
                new_at += len(come)
        if edit.old_lines or edit.new_lines:
            splices.append(
                Splice(edit.new_start, old[edit.old_start : edit.old_end], new[edit.new_start : edit.new_end])
            )
        old_at, new_at = edit.old_end, edit.new_end
    return splices
