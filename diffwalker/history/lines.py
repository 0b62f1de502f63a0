"""Line identity: which line of one version of a file is which line of another, and which change wrote it.

Lines count from 0, as in `Document`. A version is named by a sequence number: the file as it stood once that change
had been made. So `change.seq` names the after side of a change, and `change.seq - 1` its before side.
"""

import logging
import threading
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.content.edits import Edit, readable
from diffwalker.history.revisions import Revision, revisions
from diffwalker.model.changes import Change, Version, comparable

ReadBody = Callable[[Version | None], bytes]

_BASELINE = 0  # Stands for the change that wrote a line which was there before any was recorded.
_EDGE = 0  # The id of the imaginary line before the first and after the last.
_BLANK = hash(b"")
_DISTINCT_BYTES = 30  # Less text than this is often written twice by chance.
# So many histories are kept for later questions, or fewer if they are large.
_MOST_KEPT, _LEAST_KEPT, _KEPT_BYTES = 32, 3, 4 * 1024 * 1024
_BYTES_PER_LINE, _BYTES_PER_ERASED_LINE = 100, 400

log = logging.getLogger(__name__)


class Followed(NamedTuple):
    """Where some lines stand in another version. For code that is `gone`, `lines` is empty and starts where it was."""

    code: Literal["unchanged", "changed", "gone"]
    lines: range


class ErasedLine(NamedTuple):
    """`line` is on the before side of the change that erased it. A baseline line has no `author`."""

    line: int
    author: Change | None


class _Splice(NamedTuple):
    """At `start`, the lines with the ids `old` gave way to those with the ids `new`."""

    start: int
    old: list[int]
    new: list[int]


class _Step(NamedTuple):
    """What leads to one version from the one before. Its splices apply in order."""

    seq: int
    edits: list[Edit]
    splices: list[_Splice]
    has_lines: bool  # False for a binary version, or one whose body was not kept.

    def reversed(self) -> "_Step":
        return self._replace(
            edits=[Edit(edit.new_start, edit.new_end, edit.old_start, edit.old_end) for edit in self.edits],
            splices=[_Splice(start, new, old) for start, old, new in reversed(self.splices)],
        )

    def apply(self, ids: list[int]) -> None:
        for start, old, new in self.splices:
            ids[start : start + len(old)] = new


class _Lines:
    """Every line that a file has had, by id. An erased line gets its id back when it returns."""

    def __init__(self) -> None:
        self.authors = [_BASELINE]
        self.hashes = [_BLANK]
        self.erased: set[int] = set()
        # Lines that once stood next to an edit, by their neighbour's id and their own hash.
        self._below: dict[tuple[int, int], int] = {}
        self._above: dict[tuple[int, int], int] = {}
        self._by_text: dict[tuple[int, int], int] = {}  # The same, by their own hash and that of the next line.

    def estimated_bytes(self) -> int:
        return _BYTES_PER_LINE * len(self.hashes) + _BYTES_PER_ERASED_LINE * len(self._by_text)

    def erase(self, ids: list[int], start: int, end: int) -> None:
        self.erased.update(ids[start:end])
        for upper, lower in pairwise([_id_at(ids, start - 1), *ids[start:end], _id_at(ids, end)]):
            self._below[upper, self.hashes[lower]] = lower
            self._above[lower, self.hashes[upper]] = upper
            self._by_text[self.hashes[upper], self.hashes[lower]] = upper

    def add(self, texts: list[bytes], above: int, below: int, author: int) -> list[int]:
        """Ids for lines that appear between two others.

        A line has returned if it stands next to a former neighbour, or if it and the next are an erased pair.
        """
        hashes = list(map(hash, texts))
        found: list[int | None] = [above, *[None] * len(texts), below]
        if self.erased:
            for index, line_hash in enumerate(hashes):
                upper = found[index]
                line = None if upper is None else self._revive(self._below.get((upper, line_hash)))
                if line is None and _is_distinct_pair(texts[index : index + 2]):
                    line = self._revive(self._by_text.get((line_hash, hashes[index + 1])))
                found[index + 1] = line
            for index in reversed(range(len(texts))):
                lower = found[index + 2]
                if found[index + 1] is None and lower is not None:
                    found[index + 1] = self._revive(self._above.get((lower, hashes[index])))
        return [line or self._new(line_hash, author) for line, line_hash in zip(found[1:-1], hashes, strict=True)]

    def _revive(self, line: int | None) -> int | None:
        if line is None or line not in self.erased:
            return None
        self.erased.remove(line)
        return line

    def _new(self, line_hash: int, author: int) -> int:
        self.hashes.append(line_hash)
        self.authors.append(author)
        return len(self.authors) - 1


class LineHistory:
    """The lines of one file through all its changes. `update` blocks; the questions only compute."""

    def __init__(self, read: ReadBody) -> None:
        self._read = read
        self._lock = threading.RLock()
        self._start_over()

    def _start_over(self) -> None:
        self._changes: dict[int, Change] = {}
        self._lines = _Lines()
        self._steps: list[_Step] = []
        self._ids: list[int] = []
        self._version: Version | None = None
        self._text = b""
        self._step_with_content: dict[str, int] = {}

    def update(self, changes: Sequence[Change]) -> None:
        """Take all of the file's changes, oldest first. Only those not seen before are compared."""
        with self._lock:
            if not self._is_continued_by(changes):
                self._start_over()
            try:
                self._extend(changes[len(self._changes) :])
            except BaseException:
                self._start_over()
                raise
            # An attribution may have been sharpened since.
            self._changes = {change.seq: change for change in changes}

    def estimated_bytes(self) -> int:
        """Roughly the memory that it takes."""
        return self._lines.estimated_bytes() + len(self._text)

    def authors(self, at: int | None = None) -> list[Change | None]:
        """For each line of a version, by default the latest, the change that wrote it; None for a baseline line."""
        with self._lock:
            seqs = self._lines.authors
            return [self._changes.get(seqs[line]) for line in self._ids_at(self._step_at(at))]

    def identities(self, at: int | None = None) -> list[int]:
        """For each line of a version, a number that it has in every version and that no other line has."""
        with self._lock:
            return self._ids_at(self._step_at(at))

    def written_by(self, seqs: Collection[int], at: int | None = None) -> list[int]:
        """The lines of a version that any of these changes wrote."""
        return [index for index, author in enumerate(self.authors(at)) if author and author.seq in seqs]

    def erased_by(self, seq: int, until: int | None = None) -> list[ErasedLine]:
        """The lines that a change removed or rewrote, less any that are back by `until`. Moving is not erasing."""
        with self._lock:
            kept = set(self.identities(seq))
            if until is not None:
                kept.update(self.identities(until))
            before = self.identities(seq - 1)
            return [ErasedLine(index, self._author(line)) for index, line in enumerate(before) if line not in kept]

    def erasers(self, at: int, until: int) -> list[Change | None]:
        """For each line of a version, the change that erased it, or None if it is still there at `until`."""
        with self._lock:
            first, last = self._step_at(at), self._step_at(until)
            erasers: dict[int, Change | None] = {}
            for step in self._steps[first + 1 : last + 1]:
                for splice in step.splices:
                    erasers.update(dict.fromkeys(splice.old, self._changes.get(step.seq)))
                for splice in step.splices:
                    erasers.update(dict.fromkeys(splice.new))
            return [erasers.get(line) for line in self._ids_at(first)]

    def follow(self, lines: range, at: int, to: int | None = None) -> Followed:
        """Where some lines of the version `at` are in an earlier or later one, by default the latest."""
        with self._lock:
            first, last = self._step_at(at), self._step_at(to)
            if first == last:
                return Followed("unchanged", lines)
            if not (self._steps[first].has_lines and self._steps[last].has_lines):
                return Followed("changed", lines)
            ids = self._ids_at(first)
            wanted = ids[lines.start : lines.stop]
            for step in self._steps_between(first, last):
                block = ids[lines.start : lines.stop]
                step.apply(ids)
                lines = _carried(lines, step.edits)
                if block and ids[lines.start : lines.stop] != block:
                    lines = _find(block, ids) or lines
            return self._verdict(wanted, ids, lines)

    def _verdict(self, wanted: list[int], ids: list[int], lines: range) -> Followed:
        if whole := _find(wanted, ids):
            return Followed("unchanged", whole)
        written = {line for line in wanted if self._lines.hashes[line] != _BLANK}
        if any(self._lines.hashes[line] != _BLANK for line in ids[lines.start : lines.stop]):
            return Followed("changed", lines)
        if survivors := [index for index, line in enumerate(ids) if line in written]:
            return Followed("changed", range(survivors[0], survivors[-1] + 1))
        return Followed("gone", range(lines.start, lines.start))

    def _author(self, line: int) -> Change | None:
        return self._changes.get(self._lines.authors[line])

    def _step_at(self, seq: int | None) -> int:
        if seq is None:
            return len(self._steps) - 1
        return max(bisect_right(self._steps, seq, key=lambda step: step.seq) - 1, 0)

    def _steps_between(self, first: int, last: int) -> Iterator[_Step]:
        yield from self._steps[first + 1 : last + 1]
        for index in range(first, last, -1):
            yield self._steps[index].reversed()

    def _ids_at(self, step: int) -> list[int]:
        ids = self._ids.copy()
        for later in reversed(self._steps[step + 1 :]):
            for start, old, new in reversed(later.splices):
                ids[start : start + len(new)] = old
        return ids

    def _is_continued_by(self, changes: Sequence[Change]) -> bool:
        known = [(change.seq, change.after) for change in self._changes.values()]
        return known == [(change.seq, change.after) for change in changes[: len(known)]]

    def _extend(self, changes: Sequence[Change]) -> None:
        versions: list[tuple[int, int, Version | None]] = []
        for change in changes:
            # The first version, or one that came about while the file was not followed, has no known author.
            if not (self._steps or versions) or _content(change.before) != _content(self._version):
                versions.append((change.seq - 1, _BASELINE, change.before))
            versions.append((change.seq, change.seq, change.after))
            self._version = change.after
        without_lines: set[int] = set()

        def texts() -> Iterator[bytes]:
            yield self._text
            for seq, _, version in versions:
                text = self._text_of(version)
                if text is None:
                    without_lines.add(seq)
                self._text = text or b""
                yield self._text

        for revision, (seq, author, version) in zip(revisions(texts()), versions, strict=True):
            has_lines = seq not in without_lines
            earlier = self._step_with_content.get(_content(version)) if has_lines and revision.edits else None
            splices = self._splice(revision, author) if earlier is None else self._go_back_to(earlier, revision)
            if has_lines:
                self._step_with_content[_content(version)] = len(self._steps)
            self._steps.append(_Step(seq, revision.edits, splices, has_lines))

    def _text_of(self, version: Version | None) -> bytes | None:
        if not comparable(version, None):
            return None
        try:
            return readable(self._read(version))
        except WalkError as error:
            log.warning("A version's lines cannot be followed: %s", error)
            return None

    def _splice(self, revision: Revision, author: int) -> list[_Splice]:
        ids = self._ids
        for edit in revision.edits:
            self._lines.erase(ids, edit.old_start, edit.old_end)
        splices = []
        for edit, texts in zip(revision.edits, revision.added, strict=True):
            new = self._lines.add(texts, _id_at(ids, edit.old_start - 1), _id_at(ids, edit.old_end), author)
            splices.append(_Splice(edit.new_start, ids[edit.old_start : edit.old_end], new))
        for start, old, new in splices:
            ids[start : start + len(old)] = new
        return splices

    def _go_back_to(self, step: int, revision: Revision) -> list[_Splice]:
        """The file has the very content of an earlier version, so it has that version's lines."""
        old, self._ids = self._ids, self._ids_at(step)
        for edit in revision.edits:
            self._lines.erase(old, edit.old_start, edit.old_end)
        self._lines.erased.update(old)
        self._lines.erased.difference_update(self._ids)
        return [_Splice(0, old, self._ids.copy())]


class LineHistories:
    """The line histories of the files last asked about, so that one more edit costs one more comparison."""

    def __init__(self, read: ReadBody) -> None:
        self._read = read
        self._lock = threading.Lock()
        self._kept: OrderedDict[int, LineHistory] = OrderedDict()

    def of(self, changes: Sequence[Change]) -> LineHistory:
        """`changes` are all those of one file, oldest first and through its renames; at least one. Blocking."""
        with self._lock:
            history = self._kept.pop(changes[0].seq, None) or LineHistory(self._read)
            self._kept[changes[0].seq] = history
        history.update(changes)
        with self._lock:
            while self._keeps_too_much():
                self._kept.popitem(last=False)
        return history

    def _keeps_too_much(self) -> bool:
        is_large = sum(history.estimated_bytes() for history in self._kept.values()) > _KEPT_BYTES
        return len(self._kept) > (_LEAST_KEPT if is_large else _MOST_KEPT)


def _content(version: Version | None) -> str:
    return version.sha256 if version else ""


def _id_at(ids: list[int], index: int) -> int:
    return ids[index] if 0 <= index < len(ids) else _EDGE


def _is_distinct_pair(texts: list[bytes]) -> bool:
    return len(texts) == 2 and sum(len(text.strip()) for text in texts) >= _DISTINCT_BYTES


def _find(block: list[int], ids: list[int]) -> range | None:
    if not block or block[0] not in ids:
        return None
    start = ids.index(block[0])
    return range(start, start + len(block)) if ids[start : start + len(block)] == block else None


def _carried(lines: range, edits: Sequence[Edit]) -> range:
    """Where some lines are once the edits are made. Lines that were replaced go to what took their place."""
    start = _carried_line(lines.start, edits).start
    return range(start, _carried_line(lines.stop - 1, edits).stop if lines else start)


def _carried_line(line: int, edits: Sequence[Edit]) -> range:
    found = bisect_right(edits, line, key=lambda edit: edit.old_start)
    if not found:
        return range(line, line + 1)
    edit = edits[found - 1]
    if line < edit.old_end and edit.old_end - edit.old_start != edit.new_end - edit.new_start:
        return range(edit.new_start, edit.new_end)
    moved = line + edit.new_end - edit.old_end
    return range(moved, moved + 1)
