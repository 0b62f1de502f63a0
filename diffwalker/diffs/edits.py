"""Which lines differ between two texts, and which texts resemble each other. Git does the comparing; both block."""

import operator
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from diffwalker.git import GitError, shadow_git
from diffwalker.text import decode

_FILE = re.compile(rb"diff --git a/a/(\d+) b/b/\d+")
_HUNK = re.compile(rb"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")
_LIKENESS = re.compile(rb"R(\d+)\0a/(\d+)\0b/(\d+)\0")
_TIMEOUT_SECONDS = 20


class Edit(NamedTuple):
    """These old lines gave way to those new ones. Lines count from 0, and ends are exclusive."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


class Likeness(NamedTuple):
    old: int
    new: int
    percent: int


def readable(body: bytes) -> bytes:
    """A body as UTF-8 whose lines are the ones that `text.split_lines` finds, so that git numbers them as we do."""
    text = body if body.isascii() else decode(body).text.encode()
    return text if b"\n" in text else text.replace(b"\r", b"\r\r\n")


def count_lines(text: bytes) -> int:
    return text.count(b"\n") + (not text.endswith(b"\n") and bool(text))


def added_and_removed(edits: Sequence[Edit]) -> tuple[int, int]:
    return sum(edit.new_end - edit.new_start for edit in edits), sum(edit.old_end - edit.old_start for edit in edits)


def line_edits(pairs: Iterable[tuple[bytes, bytes]]) -> list[list[Edit]]:
    """For each pair of texts, the edits that `git diff` would show. One git process serves all that need it."""
    edits: list[list[Edit]] = []
    with _workbench() as bench:
        for index, (old, new) in enumerate(pairs):
            if (plain := _without_git(old, new)) is None:
                bench.lay("a", index, old)
                bench.lay("b", index, new)
            edits.append(plain or [])
        for index, found in parse_edits(bench.diff("--text", "--no-renames")).items():
            edits[index] = found
    return edits


def _without_git(old: bytes, new: bytes) -> list[Edit] | None:
    """Most edits replace one stretch with lines that it did not have. There is only one way to show that."""
    if old == new or not old or not new:
        return [Edit(0, count_lines(old), 0, count_lines(new))] if old != new else []
    old_lines, new_lines = _lines(old), _lines(new)
    start = _shared_length(old_lines, new_lines)
    tail = _shared_length(reversed(old_lines[start:]), reversed(new_lines[start:]))
    removed, added = old_lines[start : len(old_lines) - tail], new_lines[start : len(new_lines) - tail]
    # A stretch that ends like the line before it, or begins like the one after, could as well be shown shifted.
    neighbours = old_lines[start - 1 : start], old_lines[len(old_lines) - tail :][:1]
    can_shift = any(lines and (lines[-1:] == neighbours[0] or lines[:1] == neighbours[1]) for lines in (removed, added))
    if can_shift or not set(removed).isdisjoint(added):
        return None
    return [Edit(start, start + len(removed), start, start + len(added))]


def _lines(text: bytes) -> list[bytes]:
    *lines, unfinished = text.split(b"\n")
    # No other line can hold a newline, so a last line without one equals only its like.
    return [*lines, b"\n" + unfinished] if unfinished else lines


def _shared_length(one: Iterable[bytes], other: Iterable[bytes]) -> int:
    return sum(takewhile(bool, map(operator.eq, one, other)))


def likenesses(gone: Iterable[bytes], new: Iterable[bytes], least_percent: int) -> list[Likeness]:
    """Pairs of a vanished and a new text that are much alike. Each text is in one pair at most."""
    with _workbench() as bench:
        # Git takes files of one name for versions of each other, so the old get even numbers and the new odd ones.
        for index, text in enumerate(gone):
            bench.lay("a", 2 * index, text)
        for index, text in enumerate(new):
            bench.lay("b", 2 * index + 1, text)
        output = bench.diff("--name-status", "-z", f"-M{least_percent}%", "-l2000")
    return [Likeness(int(old) // 2, int(new) // 2, int(score)) for score, old, new in _LIKENESS.findall(output)]


def parse_edits(patch: bytes) -> dict[int, list[Edit]]:
    found: dict[int, list[Edit]] = {}
    edits: list[Edit] = []
    old = new = 0
    in_hunk = False
    start: tuple[int, int] | None = None
    for line in patch.split(b"\n"):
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


class _Workbench:
    """Two folders of numbered texts for `git diff --no-index`, made only if there is anything to compare."""

    def __init__(self) -> None:
        self.folder: tempfile.TemporaryDirectory[str] | None = None

    def lay(self, side: str, number: int, text: bytes) -> None:
        if self.folder is None:
            self.folder = tempfile.TemporaryDirectory(prefix="diffwalker-", ignore_cleanup_errors=True)
            Path(self.folder.name, "a").mkdir()
            Path(self.folder.name, "b").mkdir()
        with open(f"{self.folder.name}/{side}/{number}", "wb") as file:
            file.write(text)

    def diff(self, *options: str) -> bytes:
        if self.folder is None:
            return b""
        output = shadow_git(
            self.folder.name, "diff", "--no-index", *options, "a", "b", accept=(1,), timeout=_TIMEOUT_SECONDS
        )
        if not output:  # The folders do differ, so this exit code came from a failure.
            raise GitError("diff", "it printed nothing")
        return output


@contextmanager
def _workbench() -> Iterator[_Workbench]:
    bench = _Workbench()
    try:
        yield bench
    except OSError as error:
        raise GitError("diff", f"no room for its temporary files: {error}") from error
    finally:
        if bench.folder:
            bench.folder.cleanup()
