"""The edits from each version of a text to the next, found quickly enough for thousands of versions. Blocking.

Successive versions share nearly everything. So the stretches that differ are first found by comparing bytes, and only
those, with some lines around them, are compared line by line.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from diffwalker.content.edits import Edit, line_edits
from diffwalker.history.matching import letters_of

_CONTEXT_BYTES = 400  # Git looks at the lines around an edit to choose between equally short ways to show it.
_ANCHOR_BYTES = 4 * _CONTEXT_BYTES
_MOST_HELD_BYTES = 32 * 1024 * 1024


class Revision(NamedTuple):
    """`added` holds the new lines of each edit, without their endings."""

    edits: list[Edit]
    added: list[list[bytes]]
    may_be_layout: bool  # Some edit has the same letters and digits as before.


class _Window(NamedTuple):
    """Whole lines of two texts, with the number of the first on each side. Around the windows the texts agree."""

    old_line: int
    new_line: int
    old: bytes
    new: bytes


def revisions(texts: Iterable[bytes]) -> Iterator[Revision]:
    """One for each text but the first. The texts are as `readable` gives them."""
    held: list[list[_Window]] = []
    held_bytes = 0
    for old, new in pairwise(texts):
        held.append(_windows(old, new))
        held_bytes += sum(len(window.old) + len(window.new) for window in held[-1])
        if held_bytes > _MOST_HELD_BYTES:
            yield from _compared(held)
            held, held_bytes = [], 0
    yield from _compared(held)


def _compared(versions: list[list[_Window]]) -> Iterator[Revision]:
    found = iter(line_edits((window.old, window.new) for windows in versions for window in windows))
    for windows in versions:
        edits, added, may_be_layout = [], [], False
        for old_line, new_line, old_text, new_text in windows:
            old, new = old_text.split(b"\n"), new_text.split(b"\n")
            for old_start, old_end, new_start, new_end in next(found):
                edits.append(Edit(old_line + old_start, old_line + old_end, new_line + new_start, new_line + new_end))
                added.append([line.rstrip(b"\r") for line in new[new_start:new_end]])
                if not may_be_layout and (letters := letters_of(b"".join(old[old_start:old_end]))):
                    may_be_layout = letters == letters_of(b"".join(added[-1]))
        yield Revision(edits, added, may_be_layout)


def _windows(old: bytes, new: bytes) -> list[_Window]:
    windows = []
    old_line = new_line = counted_to = 0
    for old_start, old_end, new_start, new_end in _differing(old, new, 0, len(old), 0, len(new)):
        shared = old.count(b"\n", counted_to, old_start)
        window = _Window(old_line + shared, new_line + shared, old[old_start:old_end], new[new_start:new_end])
        windows.append(window)
        old_line, new_line = window.old_line + window.old.count(b"\n"), window.new_line + window.new.count(b"\n")
        counted_to = old_end
    return windows


def _differing(
    old: bytes, new: bytes, old_start: int, old_end: int, new_start: int, new_end: int
) -> Iterator[tuple[int, int, int, int]]:
    """The byte ranges that differ within these ranges. All of them begin and end between lines."""
    shortest = min(old_end - old_start, new_end - new_start)
    head = _shared_head(old, new, old_start, new_start, shortest)
    if head == old_end - old_start == new_end - new_start:
        return
    tail = _shared_tail(old, new, old_end, new_end, shortest - head)
    if head > _CONTEXT_BYTES and (cut := old.rfind(b"\n", old_start, old_start + head - _CONTEXT_BYTES)) >= 0:
        old_start, new_start = cut + 1, new_start + cut + 1 - old_start
    if tail > _CONTEXT_BYTES and (cut := old.find(b"\n", old_end - tail + _CONTEXT_BYTES, old_end)) >= 0:
        old_end, new_end = cut + 1, new_end + cut + 1 - old_end
    if middle := _shared_middle(old, new, old_start, old_end, new_start, new_end):
        yield from _differing(old, new, old_start, middle[0], new_start, middle[1])
        yield from _differing(old, new, middle[0], old_end, middle[1], new_end)
    else:
        yield old_start, old_end, new_start, new_end


def _shared_middle(
    old: bytes, new: bytes, old_start: int, old_end: int, new_start: int, new_end: int
) -> tuple[int, int] | None:
    """The start of a line on each side, in the midst of a long stretch that both have at about the same place."""
    length = old_end - old_start
    if length < 3 * _ANCHOR_BYTES:
        return None
    half = _ANCHOR_BYTES // 2
    slack = abs(new_end - new_start - length) + _ANCHOR_BYTES
    for offset in (length // 2, length // 3, 2 * length // 3):
        line = old.find(b"\n", old_start + offset, old_end - half) + 1
        if not line:
            continue
        anchor = old[line - half : line + half]
        expected = new_start + line - old_start
        low, high = max(expected - half - slack, new_start), min(expected + half + slack, new_end)
        found = new.find(anchor, low, high)
        if found >= 0 and new.find(anchor, found + 1, high) < 0:
            return line, found + half
    return None


def _shared_head(old: bytes, new: bytes, old_start: int, new_start: int, limit: int) -> int:
    view, low, high = memoryview(old), 0, limit
    while low < high:
        middle = (low + high + 1) // 2
        if new.startswith(view[old_start + low : old_start + middle], new_start + low):
            low = middle
        else:
            high = middle - 1
    return low


def _shared_tail(old: bytes, new: bytes, old_end: int, new_end: int, limit: int) -> int:
    view, low, high = memoryview(old), 0, limit
    while low < high:
        middle = (low + high + 1) // 2
        if new.startswith(view[old_end - middle : old_end - low], new_end - middle):
            low = middle
        else:
            high = middle - 1
    return low
