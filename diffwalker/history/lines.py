"""Line identity: which line of one version of a file is which line of another, and which change wrote it.

Lines count from 0, as in `Document`. A version is named by a sequence number: the file as it stood once that change
had been made. So `change.seq` names the after side of a change, and `change.seq - 1` its before side.
"""

import codecs
import logging
import re
import threading
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from cachetools import LRUCache

from diffwalker.base.errors import WalkError
from diffwalker.base.text import narrowed, split_byte_lines, wide_encoding
from diffwalker.content.bodies import ReadBody
from diffwalker.content.compare import is_notebook
from diffwalker.content.edits import Edit, line_edits, readable
from diffwalker.history.identity import BLANK, EDGE, Identities, Splice, id_at
from diffwalker.history.revisions import Revision, revisions
from diffwalker.model.changes import Change, Version, comparable

# So many histories are kept for later questions, or fewer if they are large, but always the last.
_MOST_KEPT, _KEPT_BYTES = 32, 2 * 1024 * 1024
_BYTES_PER_STEP = 2000  # With its change.
_NOTEBOOK_LAYOUT = re.compile(rb'^\s+|(?:\\n)?"?,?\s*$')

log = logging.getLogger(__name__)


class Followed(NamedTuple):
    """Where some lines stand in another version. For code that is `gone`, `lines` is empty and starts where it was."""

    code: Literal["unchanged", "changed", "gone"]
    lines: range


class ErasedLine(NamedTuple):
    """`line` is on the before side of the change that erased it. A baseline line has no `author`."""

    line: int
    author: Change | None


class _Step(NamedTuple):
    """What leads to one version from the one before. Its splices apply in order."""

    seq: int
    edits: list[Edit]
    splices: list[Splice]
    version: Version | None
    has_lines: bool  # False for a binary version, or one whose body was not kept.
    returned: Collection[int]  # The lines that git had taken away, and that are back with this step.
    may_be_layout: bool

    def reversed(self) -> "_Step":
        return self._replace(
            edits=_reversed(self.edits),
            splices=[Splice(start, new, old) for start, old, new in reversed(self.splices)],
        )

    def apply(self, ids: list[int]) -> None:
        for start, old, new in self.splices:
            ids[start : start + len(old)] = new

    def take_back(self, ids: list[int]) -> None:
        for start, old, new in reversed(self.splices):
            ids[start : start + len(new)] = old


class _Layout(NamedTuple):
    """A step in which some lines were only laid out anew: all its edits, and the old and new ids of each such run."""

    edits: list[Edit]
    runs: list[tuple[list[int], list[int]]]

    def reversed(self) -> "_Layout":
        return _Layout(_reversed(self.edits), [(new, old) for old, new in self.runs])


class LineHistory:
    """The lines of one file through all its changes. Blocking.

    A line that is laid out anew, as by a formatter, is a new line with the author of the one that it came from.
    """

    def __init__(self, read: ReadBody) -> None:
        self._read = read
        self._lock = threading.RLock()
        self._start_over()

    def _start_over(self) -> None:
        self._changes: dict[int, Change] = {}
        self._lines = Identities()
        self._steps: list[_Step] = []
        self._ids: list[int] = []
        self._version: Version | None = None
        self._text = b""
        self._step_with_content: dict[str, int] = {}
        self._step_of_change: dict[int, int] = {}
        self._layouts: dict[int, _Layout] = {}  # By step. They take parsing, so only those that matter are found.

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
        return self._lines.estimated_bytes() + len(self._text) + _BYTES_PER_STEP * len(self._steps)

    def authors(self, at: int | None = None) -> list[Change | None]:
        """For each line of a version, by default the latest, the change that wrote it; None for a baseline line."""
        with self._lock:
            return self._authors(self._ids_at(self._step_at(at)))

    def identities(self, at: int | None = None) -> list[int]:
        """For each line of a version, a number that it has in every version and that no other line has."""
        with self._lock:
            return self._ids_at(self._step_at(at))

    def sources(self, since: int, at: int | None = None) -> dict[int, int]:
        """For each line of a version that an earlier one had too, in whatever layout, its index in that."""
        with self._lock:
            first, last = self._step_at(since), self._step_at(at)
            places = {line: index for index, line in enumerate(self._ids_at(first))}
            for index in range(first + 1, last + 1):
                for old, new in self._layout(index).runs:
                    if known := [places[line] for line in old if line in places and self._lines.hashes[line] != BLANK]:
                        places.update((line, known[0]) for line in new if line not in places)
            return {index: places[line] for index, line in enumerate(self._ids_at(last)) if line in places}

    def written_by(self, seqs: Collection[int], at: int | None = None) -> list[int]:
        """The lines of a version that any of these changes wrote, or laid out anew."""
        with self._lock:
            return [index for index, line in enumerate(self.identities(at)) if self._lines.authors[line] in seqs]

    def erased_by(self, seq: int, until: int | None = None) -> list[ErasedLine]:
        """The lines that a change removed or rewrote, less any that are back by `until`. Moving is not erasing."""
        with self._lock:
            kept = set(self.identities(seq))
            if until is not None:
                kept.update(self.identities(until))
            before = self.identities(seq - 1)
            erased = {index: line for index, line in enumerate(before) if line not in kept}
            return list(map(ErasedLine, erased, self._authors(list(erased.values()))))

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
            old, noted, wanted = ids.copy(), lines, ids[lines.start : lines.stop]
            for index in range(first + 1, last + 1) if first < last else range(first, last, -1):
                step = self._steps[index] if first < last else self._steps[index].reversed()
                block, was_at = ids[lines.start : lines.stop], lines
                step.apply(ids)
                lines = _carried(lines, step.edits)
                if not block or ids[lines.start : lines.stop] == block:
                    continue
                if moved := _find(block, ids):
                    lines = moved
                elif (layout := self._layout(index)).runs:
                    layout = layout if first < last else layout.reversed()
                    lines = _carried(was_at, layout.edits)
                    if block == wanted and _is_only_laid_out(block, ids[lines.start : lines.stop], layout):
                        wanted = ids[lines.start : lines.stop]
            old_hashes, new_hashes = ([self._lines.hashes[line] for line in side] for side in (old, ids))
            return _told_apart(self._verdict(wanted, ids, lines), noted, old_hashes, new_hashes)

    def without(self, seqs: Collection[int], at: int | None = None) -> bytes:
        """A version, by default the latest, with these changes taken out line by line. Blocking.

        It is for showing, and knows no conflict: where a change's lines are not there any more, nothing happens.
        """
        with self._lock:
            steps, ids = self._steps[: self._step_at(at) + 1], self.identities(at)
            kept, latest = ids.copy(), self._body_of(steps[-1])
            texts = dict(zip(kept, split_byte_lines(narrowed(latest)), strict=True))
            heirs: dict[int, list[int]] = {}  # The lines that a line has become by being laid out anew.
            for index in range(len(steps) - 1, max(self._step_at(min(seqs, default=0) - 1), 0), -1):
                step = steps[index]
                if step.seq in seqs:
                    kept = _taken_out(step, ids, kept, heirs)
                else:
                    for old, new in self._layout(index).runs:
                        heirs |= {each: [heir for line in new for heir in heirs.get(line, [line])] for each in old}
                step.take_back(ids)
                if step.seq in seqs and not all(line in texts for line in kept):
                    earlier = split_byte_lines(narrowed(self._body_of(steps[index - 1])))
                    texts = dict(zip(ids, earlier, strict=True)) | texts
            return _joined([texts[line] for line in kept], like=latest)

    def _body_of(self, step: _Step) -> bytes:
        return self._read(step.version) if step.has_lines else b""

    def _verdict(self, wanted: list[int], ids: list[int], lines: range) -> Followed:
        if whole := _find(wanted, ids):
            return Followed("unchanged", whole)
        written = {line for line in wanted if self._lines.hashes[line] != BLANK}
        if any(self._lines.hashes[line] != BLANK for line in ids[lines.start : lines.stop]):
            return Followed("changed", lines)
        if survivors := [index for index, line in enumerate(ids) if line in written]:
            return Followed("changed", range(survivors[0], survivors[-1] + 1))
        return Followed("gone", range(lines.start, lines.start))

    def _authors(self, ids: list[int]) -> list[Change | None]:
        writers, sources = self._lines.authors, dict[int, list[int]]()
        looked_at, waiting = set[int](), ids
        while seqs := {writers[line] for line in waiting} - looked_at:
            looked_at |= seqs
            waiting = []
            for seq in seqs.intersection(self._step_of_change):
                for old, new in self._layout(self._step_of_change[seq]).runs:
                    written = [line for line in old if self._lines.hashes[line] != BLANK]
                    sources |= {line: written for line in new if written and writers[line] == seq}
                    waiting += written
        first_writers: dict[int, int] = {}
        for line in sorted(sources):  # A line is newer than those that it came from, and so has a higher id.
            first_writers[line] = max(first_writers.get(source, writers[source]) for source in sources[line])
        return [self._changes.get(first_writers.get(line, writers[line])) for line in ids]

    def _layout(self, index: int) -> _Layout:
        step, earlier = self._steps[index], self._steps[index - 1]
        change = self._changes[step.seq] if self._step_of_change.get(step.seq) == index else None
        if change is None or not (step.may_be_layout or change.format_only or is_notebook(change.path)):
            return _Layout(step.edits, [])
        if index not in self._layouts:
            try:
                changed, layout = _split(change.path, *(readable(self._body_of(each)) for each in (earlier, step)))
            except WalkError as error:
                log.warning("A version's layout cannot be compared: %s", error)
                changed, layout = step.edits, []
            old, new = (self._ids_at(index - 1), self._ids_at(index)) if layout else ([], [])
            runs = [(old[edit.old_start : edit.old_end], new[edit.new_start : edit.new_end]) for edit in layout]
            self._layouts[index] = _Layout(sorted([*changed, *layout]), runs)
        return self._layouts[index]

    def _step_at(self, seq: int | None) -> int:
        if seq is None:
            return len(self._steps) - 1
        return max(bisect_right(self._steps, seq, key=lambda step: step.seq) - 1, 0)

    def _ids_at(self, step: int) -> list[int]:
        ids = self._ids.copy()
        for later in reversed(self._steps[step + 1 :]):
            later.take_back(ids)
        return ids

    def _is_continued_by(self, changes: Sequence[Change]) -> bool:
        known = list(map(_deciding_parts, self._changes.values()))
        return known == list(map(_deciding_parts, changes[: len(known)]))

    def _extend(self, changes: Sequence[Change]) -> None:
        versions: list[tuple[int, Change | None, Version | None]] = []
        for change in changes:
            # The first version, or one that came about while the file was not followed, has no known author.
            if not (self._steps or versions) or _content(change.before) != _content(self._version):
                versions.append((change.seq - 1, None, change.before))
            versions.append((change.seq, change, change.after))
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
            self._add_step(seq, author, version, revision, seq not in without_lines)

    def _add_step(
        self, seq: int, author: Change | None, version: Version | None, revision: Revision, has_lines: bool
    ) -> None:
        before = self._steps[-1] if self._steps else None
        if before and before.version and not (before.has_lines or before.version.is_binary):
            author = None  # The text before it is not kept, so which of its lines this change wrote is not known.
        earlier = self._step_with_content.get(_content(version)) if has_lines and revision.edits else None
        # A file that has the very content of an earlier version has that version's lines.
        known = None if earlier is None else self._ids_at(earlier)
        splices, returned = self._lines.advance(self._ids, revision, author, known)
        if has_lines:
            self._step_with_content[_content(version)] = len(self._steps)
        if author:
            self._step_of_change[seq] = len(self._steps)
        self._steps.append(_Step(seq, revision.edits, splices, version, has_lines, returned, revision.may_be_layout))
        self._steps[-1].apply(self._ids)

    def _text_of(self, version: Version | None) -> bytes | None:
        if not comparable(version, None):
            return None
        try:
            return readable(self._read(version))
        except WalkError as error:
            log.warning("A version's lines cannot be followed: %s", error)
            return None


class LineHistories:
    """The line histories of the files last asked about, so that one more edit costs one more comparison."""

    def __init__(self, read: ReadBody) -> None:
        self._read = read
        self._lock = threading.Lock()
        self._kept: LRUCache[tuple[int, str], LineHistory] = LRUCache(_KEPT_BYTES, _share_of_cache)

    def of(self, changes: Sequence[Change]) -> LineHistory:
        """`changes` are all those of one file, oldest first and through its renames; at least one. Blocking."""
        key = changes[0].seq, changes[-1].path
        with self._lock:
            history = self._kept.setdefault(key, LineHistory(self._read))
        history.update(changes)
        with self._lock:
            self._kept[key] = history  # Weighs it again.
        return history


def _share_of_cache(history: LineHistory) -> int:
    return min(max(history.estimated_bytes(), _KEPT_BYTES // _MOST_KEPT), _KEPT_BYTES)


def _deciding_parts(change: Change) -> tuple[object, ...]:
    return change.seq, change.after, change.attribution.is_git, change.batch.head_move


def _content(version: Version | None) -> str:
    return version.sha256 if version else ""


def _split(path: str, before: bytes, after: bytes) -> tuple[list[Edit], list[Edit]]:
    """The edits that change what a file says, and those that only lay it out anew."""
    if not is_notebook(path):
        from diffwalker.content.formatting import split_edits  # Late, since few histories need the parser.

        return split_edits(path, before, after) or ([], [])
    # Each program indents a notebook in its own way, and a line of a cell changes when another comes below it.
    old, new = ([_NOTEBOOK_LAYOUT.sub(b"", line) for line in split_byte_lines(body)] for body in (before, after))
    (edits,) = line_edits([(b"\n".join([*old, b""]), b"\n".join([*new, b""]))])
    gaps = zip([Edit(0, 0, 0, 0), *edits], [*edits, Edit(len(old), 0, len(new), 0)], strict=True)
    same = (
        pair
        for above, below in gaps
        for pair in zip(range(above.old_end, below.old_start), range(above.new_end, below.new_start), strict=True)
    )
    texts = split_byte_lines(before), split_byte_lines(after)
    return edits, [Edit(there, there + 1, here, here + 1) for there, here in same if texts[0][there] != texts[1][here]]


def _reversed(edits: list[Edit]) -> list[Edit]:
    return [Edit(edit.new_start, edit.new_end, edit.old_start, edit.old_end) for edit in edits]


def _is_only_laid_out(old: list[int], new: list[int], layout: _Layout) -> bool:
    gone, come = ({line for run in layout.runs for line in run[side]} for side in (0, 1))
    return bool(new) and [line for line in old if line not in gone] == [line for line in new if line not in come]


def _taken_out(step: _Step, after: list[int], ids: list[int], heirs: Mapping[int, list[int]]) -> list[int]:
    """Some lines without those that a step put in, and with those that it took away. `after` is what it left."""
    present = {EDGE, *ids}

    def now(lines: Iterable[int]) -> list[int]:
        found = ([line] if line in present else heirs.get(line, []) for line in lines)
        return [line for lines in found for line in lines if line in present]

    placed = set(now(line for splice in step.splices for line in splice.new if line not in step.returned))
    # Lines that it only moved go back if they are still there. Others return unless they have already.
    staying = present.union(after) - placed
    above: defaultdict[int, list[int]] = defaultdict(list)
    below: defaultdict[int, list[int]] = defaultdict(list)
    for start, old, new in step.splices:
        erased = [line for line in old if line not in staying]
        if own := [line for line in now(new) if line in placed]:
            above[own[0]] += erased
        elif not new and (upper := now([id_at(after, start - 1)])):
            below[upper[-1]] += erased
        elif not new and (lower := now([id_at(after, start)])):
            above[lower[0]] += erased
    result = list(below[EDGE])
    for line in ids:
        result += (*above.get(line, ()), *(() if line in placed else (line,)), *below.get(line, ()))
    return result + above[EDGE]


def _joined(lines: list[bytes], like: bytes) -> bytes:
    """Lines as a body in the encoding of another. What was once the last line must not run into the next."""
    ended = (line if line.endswith((b"\n", b"\r")) else line + b"\n" for line in lines[:-1])
    text = b"".join([*ended, *lines[-1:]])
    if codec := wide_encoding(like):
        return ("\ufeff" + text.decode(errors="replace")).encode(codec)
    return codecs.BOM_UTF8 + text if like.startswith(codecs.BOM_UTF8) else text


def _told_apart(followed: Followed, lines: range, old: list[int], new: list[int]) -> Followed:
    """Correct where lines were followed to, if others look the same. `old` and `new` are the hashes of all lines.

    A diff takes any of several like lines for the one. The nearest line above that has no like tells which it is.
    """
    block = old[lines.start : lines.stop]
    if not block or (_occurrences(block, old) == 1 and _occurrences(block, new) <= 1):
        return followed
    single_in_new = _single_lines(new)
    landmarks = {at: single_in_new[line] for line, at in _single_lines(old).items() if line in single_in_new}
    there = max((at for at in landmarks if at < lines.start), default=None)
    if there is not None:
        start = landmarks[there] + lines.start - there
        if new[landmarks[there] : start + len(block)] == old[there : lines.stop]:
            return Followed("unchanged", range(start, start + len(block)))
    if followed.code != "unchanged":
        return followed
    found = followed.lines
    above = max((at for at in landmarks if landmarks[at] < found.start), key=landmarks.__getitem__, default=None)
    stretch = [] if above is None else new[landmarks[above] : found.stop]
    if above is not None and old[above : above + len(stretch)] == stretch:  # These are the other like lines.
        if _occurrences(block, new) < _occurrences(block, old):
            return Followed("gone", range(found.stop, found.stop))
    elif above == there:
        return followed
    near = 0 if there is None else landmarks[there]
    return Followed("changed", range(near, near + 1))


def _occurrences(block: list[int], lines: list[int]) -> int:
    return sum(line == block[0] and lines[index : index + len(block)] == block for index, line in enumerate(lines))


def _single_lines(hashes: list[int]) -> Mapping[int, int]:
    """The index of each line that is there only once, by its hash."""
    counts = Counter(hashes)
    return {line: index for index, line in enumerate(hashes) if counts[line] == 1 and line != BLANK}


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
