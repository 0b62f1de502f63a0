"""Which lines differ between two texts, and which texts resemble each other. Blocking.

The answers are git's. Where they can be known without starting it, they are worked out in process.
"""

import hashlib
import io
import logging
import re
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import AnyStr, NamedTuple

from diffwalker.base.text import narrowed
from diffwalker.content.shortest import Alignment
from diffwalker.git.runner import GitError, GitTimeoutError, shadow_git
from diffwalker.model.changes import Side

log = logging.getLogger(__name__)

# Git can need minutes for long texts made of a few lines in another order. So a pair whose differing part has more
# lines than this gets a git process of its own and little time, and cannot hold up the other pairs.
LARGE_LINES = 50_000
LARGE_PAIR_SECONDS = 2.0
COARSE_REMARK = "coarse diff: too hard for git, so unchanged lines may show as changed"

_FILE = re.compile(rb"diff --git a/a/(\d+) b/b/\d+")
_HUNK = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_LIKENESS = re.compile(rb"R(\d+)\0a/(\d+)\0b/(\d+)\0")
_TIMEOUT_SECONDS = 20
_MOST_LINES_IN_PROCESS = 10_000  # Beyond that, git is quicker.

# Digests of the latest pairs that git did not finish, so that showing one does not wait as counting it did.
_too_hard: deque[bytes] = deque(maxlen=64)


class Edit(NamedTuple):
    """A run of old lines and the new lines that replace it. Lines count from 0, and ends are exclusive."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int

    @property
    def old_lines(self) -> range:
        return range(self.old_start, self.old_end)

    @property
    def new_lines(self) -> range:
        return range(self.new_start, self.new_end)

    def lines(self, side: Side) -> range:
        return self.old_lines if side == "before" else self.new_lines


class Comparison(NamedTuple):
    """The edits between two texts. If git ran out of time it is `coarse`: one edit that spans every difference."""

    edits: list[Edit]
    coarse: bool = False


class Likeness(NamedTuple):
    """How alike an old and a new text are, by their indexes."""

    old: int
    new: int
    percent: int


def readable(body: bytes) -> bytes:
    """A body as it is compared, with the lines that `text.split_lines` finds, so that git numbers them as we do."""
    text = narrowed(body)
    return text if b"\n" in text else text.replace(b"\r", b"\r\r\n")


def count_lines(text: bytes) -> int:
    endings = text.count(b"\n")
    return endings + 1 if text and not text.endswith(b"\n") else endings


def added_and_removed(edits: Sequence[Edit]) -> tuple[int, int]:
    return sum(edit.new_end - edit.new_start for edit in edits), sum(edit.old_end - edit.old_start for edit in edits)


def line_edits(pairs: Iterable[tuple[bytes, bytes]]) -> list[list[Edit]]:
    """The edits of `compare_lines`, for callers to whom it makes no difference if they are coarse."""
    return [comparison.edits for comparison in compare_lines(pairs)]


def compare_lines(pairs: Iterable[tuple[bytes, bytes]], *, to_count: bool = False) -> list[Comparison]:
    """For each pair of texts, the edits that `git diff` would show. One git process serves all the small pairs.

    Edits that are only `to_count` have as many lines as git's, but may stand elsewhere. Those seldom need git.
    """
    comparisons: list[Comparison] = []
    with _diff_folders() as folders:
        for index, (old, new) in enumerate(pairs):
            if old == new:
                comparisons.append(Comparison([]))
                continue
            span = _differing_span(old, new)
            if _is_only_answer(old, new, span):
                comparisons.append(Comparison([span.edit]))
            # Once git has to be started, it is the quicker for each further pair.
            elif not folders.folder and (edits := _without_git(old, new, span, to_count)) is not None:
                comparisons.append(Comparison(edits))
            elif sum(added_and_removed([span.edit])) > LARGE_LINES:
                comparisons.append(_compare_large(old, new, span.edit))
            else:
                comparisons.append(Comparison([span.edit], coarse=True))  # Until git has answered.
                folders.add("a", index, old)
                folders.add("b", index, new)
        for index, edits in folders.edits(_TIMEOUT_SECONDS).items():
            comparisons[index] = Comparison(edits)
    return comparisons


def plain_edit(old: bytes, new: bytes) -> Edit | None:
    """The one edit whose lines are to be counted, where that takes no comparing of lines. Otherwise None."""
    span = _differing_span(old, new)
    return span.edit if not (span.edit.old_lines and span.edit.new_lines) or _is_only_answer(old, new, span) else None


def _compare_large(old: bytes, new: bytes, whole: Edit) -> Comparison:
    digest = hashlib.sha256(old).digest() + hashlib.sha256(new).digest()
    if digest not in _too_hard:
        with _diff_folders() as folders:
            folders.add("a", 0, old)
            folders.add("b", 0, new)
            if found := folders.edits(LARGE_PAIR_SECONDS):
                return Comparison(found[0])
        _too_hard.append(digest)
    return Comparison([whole], coarse=True)


class _Span(NamedTuple):
    """The lines from the first difference of two texts to their last, as an edit and as byte offsets."""

    edit: Edit
    start: int
    old_end: int
    new_end: int


def _differing_span(old: bytes, new: bytes) -> _Span:
    start = old.rfind(b"\n", 0, shared_start(old, new)) + 1
    tail = shared_end(old[start:], new[start:])
    ends = ((old, len(old) - tail), (new, len(new) - tail))
    if not all(end == start or text[end - 1 : end] == b"\n" for text, end in ends):
        # The shared end begins inside a line, which therefore differs.
        line_end = old.find(b"\n", len(old) - tail)
        tail = len(old) - line_end - 1 if line_end >= 0 else 0
    old_end, new_end = len(old) - tail, len(new) - tail
    first = old.count(b"\n", 0, start)
    edit = Edit(first, first + count_lines(old[start:old_end]), first, first + count_lines(new[start:new_end]))
    return _Span(edit, start, old_end, new_end)


def _without_git(old: bytes, new: bytes, span: _Span, to_count: bool) -> list[Edit] | None:
    if to_count and not (span.edit.old_lines and span.edit.new_lines):
        return [span.edit]
    if old.count(b"\n") + new.count(b"\n") > _MOST_LINES_IN_PROCESS:
        return None
    old_lines, new_lines = io.BytesIO(old).readlines(), io.BytesIO(new).readlines()
    alignment = Alignment(old_lines, new_lines, span.edit.old_lines, span.edit.new_lines)
    if (pairs := alignment.pairs()) is None:
        return None
    ends = [(span.edit.old_start - 1, span.edit.new_start - 1), *pairs, (span.edit.old_end, span.edit.new_end)]
    edits = [
        Edit(old_above + 1, old_below, new_above + 1, new_below)
        for (old_above, new_above), (old_below, new_below) in pairwise(ends)
        if old_below - old_above > 1 or new_below - new_above > 1
    ]
    if to_count:
        return edits
    can_shift = any(_can_shift(old_lines, edit.old_lines) or _can_shift(new_lines, edit.new_lines) for edit in edits)
    return edits if not can_shift and alignment.is_only(pairs) else None


def _can_shift(lines: list[bytes], part: range) -> bool:
    """Whether some lines end like the one before them, or begin like the one after."""
    before, after = lines[max(part.start - 1, 0) : part.start], lines[part.stop : part.stop + 1]
    return bool(part) and (before == [lines[part[-1]]] or after == [lines[part[0]]])


def _is_only_answer(old: bytes, new: bytes, span: _Span) -> bool:
    """Whether git could only show the span as one edit. Most edits replace some lines with wholly different ones."""
    if not old or not new:
        return True
    if sum(added_and_removed([span.edit])) > LARGE_LINES:
        return False
    removed = io.BytesIO(old[span.start : span.old_end]).readlines()
    added = io.BytesIO(new[span.start : span.new_end]).readlines()
    line_before = old[old.rfind(b"\n", 0, max(span.start - 1, 0)) + 1 : span.start]
    line_after = old[span.old_end : old.find(b"\n", span.old_end) + 1 or len(old)]
    # A stretch that ends like the line before it, or begins like the one after, could as well be shown shifted.
    can_shift = any(lines[-1] == line_before or lines[0] == line_after for lines in (removed, added) if lines)
    return not can_shift and set(removed).isdisjoint(added)


def shared_start(one: AnyStr, other: AnyStr) -> int:
    """The length of the beginning that two strings have in common."""
    low, high = 0, min(len(one), len(other))
    while low < high:  # Slices compare far faster than a loop over megabytes.
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low


def shared_end(one: AnyStr, other: AnyStr) -> int:
    """The length of the end that two strings have in common."""
    return shared_start(one[::-1], other[::-1])


def likenesses(gone: Iterable[bytes], new: Iterable[bytes], least_percent: int) -> list[Likeness]:
    """Pairs of a vanished and a new text that are much alike, each text in one at most. Empty if git is too slow."""
    with _diff_folders() as folders:
        # Git takes files of one name for versions of each other, so the old get even numbers and the new odd ones.
        for index, text in enumerate(gone):
            folders.add("a", 2 * index, text)
        for index, text in enumerate(new):
            folders.add("b", 2 * index + 1, text)
        output = folders.diff(_TIMEOUT_SECONDS, "--name-status", "-z", f"-M{least_percent}%", "-l2000")
    return [Likeness(int(old) // 2, int(new) // 2, int(score)) for score, old, new in _LIKENESS.findall(output)]


def parse_edits(patch: bytes) -> dict[int, list[Edit]]:
    """The edits in git's patch of two `_DiffFolders`, by the number of the file."""
    found: dict[int, list[Edit]] = {}
    edits: list[Edit] = []
    old = new = 0
    in_hunk = False
    start: tuple[int, int] | None = None
    for line in chain(io.BytesIO(patch), [b""]):
        sign = line[:1]
        if in_hunk and sign in (b"-", b"+"):
            start = start or (old, new)
            old, new = (old + 1, new) if sign == b"-" else (old, new + 1)
        elif sign != b"\\":
            if start:
                edits.append(Edit(start[0], old, start[1], new))
                start = None
            if sign == b" ":
                old, new = old + 1, new + 1
            elif hunk := _HUNK.match(line):
                # An empty range names the line before it; any other names its first.
                old, new = int(hunk[1]) - (hunk[2] != b"0"), int(hunk[3]) - (hunk[4] != b"0")
                in_hunk = True
            elif file := _FILE.match(line):
                edits, in_hunk = found.setdefault(int(file[1]), []), False
    return found


class _DiffFolders:
    """Two folders of numbered texts for `git diff --no-index`, made only if there is anything to compare."""

    def __init__(self) -> None:
        self.folder: tempfile.TemporaryDirectory[str] | None = None

    def add(self, side: str, number: int, text: bytes) -> None:
        if self.folder is None:
            self.folder = tempfile.TemporaryDirectory(prefix="diffwalker-", ignore_cleanup_errors=True)
            Path(self.folder.name, "a").mkdir()
            Path(self.folder.name, "b").mkdir()
        with open(f"{self.folder.name}/{side}/{number}", "wb") as file:
            file.write(text)

    def edits(self, seconds: float) -> dict[int, list[Edit]]:
        return parse_edits(self.diff(seconds, "--text", "--no-renames"))

    def diff(self, seconds: float, *options: str) -> bytes:
        """What git prints, or nothing if it needs more than so many seconds."""
        if self.folder is None:
            return b""
        try:
            output = shadow_git(
                self.folder.name, "diff", "--no-index", *options, "a", "b", accept=(1,), timeout=seconds
            )
        except GitTimeoutError:
            log.warning("git diff did not finish within %g s", seconds)
            return b""
        if not output:  # The folders do differ, so this exit code came from a failure.
            raise GitError("diff", "it printed nothing")
        return output


@contextmanager
def _diff_folders() -> Iterator[_DiffFolders]:
    folders = _DiffFolders()
    try:
        yield folders
    except OSError as error:
        raise GitError("diff", f"no room for its temporary files: {error}") from error
    finally:
        if folders.folder:
            folders.folder.cleanup()
