"""Recognising lines by their content alone, in a text whose way here is not known. Pure.

A line such as `}` says nothing by itself. It is recognised only among lines that do, so that it never takes the
author of a line that merely looks the same.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

_NO_WORD = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_DISTINCT_WEIGHT = 40  # Less text than this is often written twice by chance, in different places.
_TELLING_WEIGHT = 16  # And less than this even in the same place.
_ANCHOR_LENGTHS = (1, 2, 4, 8)


class _Stretch(NamedTuple):
    """Lines that two texts share, by the first of them in each."""

    present: int
    known: int
    length: int


def letters_of(text: bytes) -> bytes:
    """Its letters and digits."""
    return text.translate(None, _NO_WORD)


def weight_of(line: bytes) -> int:
    """How much a line says."""
    return len(letters_of(line))


def is_telling(weight: int) -> bool:
    return weight >= _TELLING_WEIGHT


class Recogniser:
    """Finds the lines of known texts in a present one, which is given as a hash and a weight for each line.

    If the lines are `expected` there, all that somebody wrote in one place needs no neighbour to be recognised.
    """

    def __init__(self, hashes: Sequence[int], weights: Sequence[int], expected: bool = False) -> None:
        self._expected = expected
        self._hashes = list(hashes)
        self._weights = weights
        self._anchors: dict[int, dict[tuple[int, ...], int]] = {}

    def matches(self, known: Sequence[int], authors: Sequence[Hashable], whole: bool = True) -> dict[int, int]:
        """For each present line that is surely one of the known, the index of that.

        `authors` tell the known lines of one author from those of the next, and are false for nobody's. Unless the
        known text is `whole`, it is only an excerpt of a file.
        """
        if whole and list(known) == self._hashes:
            return {index: index for index in range(len(known))}
        stretches = sorted(self._stretches(known, whole))
        sure = [stretch for stretch in stretches if self._weight(stretch.present, stretch.length) >= _DISTINCT_WEIGHT]
        if whole:
            sure += [each for each in set(stretches).difference(sure) if _is_in_order(each, sure)]
        return {
            stretch.present + offset: stretch.known + offset
            for stretch in sure
            for offset in self._credible(stretch, authors, whole)
        }

    def _stretches(self, known: Sequence[int], whole: bool) -> Iterator[_Stretch]:
        """The shared stretches, each grown from lines that both texts have only once, or from their ends."""
        present = self._hashes
        known_is_taken, present_is_taken = bytearray(len(known)), bytearray(len(present))

        def is_shared(here: int, there: int) -> bool:
            inside = 0 <= here < len(present) and 0 <= there < len(known)
            return inside and present[here] == known[there] and not (present_is_taken[here] or known_is_taken[there])

        def anchors() -> Iterator[tuple[int, int]]:
            for length in _ANCHOR_LENGTHS:
                if all(known_is_taken):
                    return
                if length not in self._anchors:
                    self._anchors[length] = _single_runs(present, length)
                for run, there in _single_runs(known, length).items():
                    if (here := self._anchors[length].get(run)) is not None:
                        yield here, there
            if whole:
                yield from ((0, 0), (len(present) - 1, len(known) - 1))

        for here, there in anchors():
            if not is_shared(here, there):
                continue
            while is_shared(here - 1, there - 1):
                here, there = here - 1, there - 1
            length = 0
            while is_shared(here + length, there + length):
                length += 1
            present_is_taken[here : here + length] = known_is_taken[there : there + length] = b"\1" * length
            yield _Stretch(here, there, length)

    def _credible(self, stretch: _Stretch, authors: Sequence[Hashable], whole: bool) -> Iterator[int]:
        """The offsets in a stretch that are no mere likeness. Only its first and last author's lines may be."""
        present, known, length = stretch
        opens_file = whole and present == known == 0
        ends_file = whole and present + length == len(self._hashes) and known + length == len(authors)
        end = 0
        for author, run in groupby(authors[known : known + length]):
            start, end = end, end + len(list(run))
            is_open_above, is_open_below = start == 0 and not opens_file, end == length and not ends_file
            if not author:
                # A common line at the edge may as well belong to what somebody wrote next to it.
                telling = [offset for offset in range(start, end) if self._weights[present + offset]]
                first = (telling[0] if telling else end) if is_open_above else start
                last = (telling[-1] + 1 if telling else start) if is_open_below else end
                yield from range(first, last)
                continue
            weight = self._weight(present + start, end - start)
            is_cut = author in (_at(authors, known + start - 1), _at(authors, known + end))
            neighbours = 2 - is_open_above - is_open_below
            if neighbours == 2 or is_telling(weight) or (weight and not is_cut and (neighbours or self._expected)):
                yield from range(start, end)

    def _weight(self, start: int, length: int) -> int:
        return sum(self._weights[start : start + length])


def _single_runs(hashes: Sequence[int], length: int) -> dict[tuple[int, ...], int]:
    """Where each run of so many lines begins, for those that the text has only once."""
    runs = list(zip(*(hashes[offset:] for offset in range(length)), strict=False))
    counts = Counter(runs)
    return {run: index for index, run in enumerate(runs) if counts[run] == 1}


def _is_in_order(stretch: _Stretch, others: Sequence[_Stretch]) -> bool:
    """Whether it lies between the same two of some stretches in both texts."""
    index = bisect_left(others, stretch)
    is_below = index == 0 or others[index - 1].known < stretch.known
    return is_below and (index == len(others) or stretch.known < others[index].known)


def _at(authors: Sequence[Hashable], index: int) -> Hashable:
    return authors[index] if 0 <= index < len(authors) else None
