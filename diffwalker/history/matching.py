"""Recognising lines by their content alone, in a text whose way here is not known. Pure.

A line such as `}` says nothing by itself. It is recognised only among lines that do, so that it never takes the
author of a line that merely looks the same.
"""

import operator
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import compress, count, groupby, pairwise
from typing import Literal, NamedTuple

_NO_WORD = bytes(byte for byte in range(128) if not chr(byte).isalnum())
_DISTINCT_WEIGHT = 40  # Less text than this is often written twice by chance, in different places.
_TELLING_WEIGHT = 16  # And less than this even in the same place.
_ANCHOR_LENGTHS = (1, 3, 8)

_Run = tuple[int, ...]
# What lies between two shared stretches: nothing; a mere insertion, removal or edit of one line; or anything else.
_Seam = Literal["closed", "plain", "open"]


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


class _Pairing:
    """The stretches that a present and a known text share. No line is in two."""

    def __init__(self, present: Sequence[int], known: Sequence[int]) -> None:
        self._present, self._known = present, known
        # The line past each text's end counts as taken.
        self._present_is_taken, self._known_is_taken = (bytearray(len(text)) + b"\1" for text in (present, known))
        self.stretches: list[_Stretch] = []

    def grow(self, anchors: Iterable[tuple[int, int]], is_wanted: Callable[[_Stretch], bool] = bool) -> None:
        """Add the stretches around some pairs of lines, the longest first."""
        around: dict[_Stretch, tuple[int, int]] = {}
        last = _Stretch(0, 0, 0)
        for here, there in anchors:
            if here - there != last.present - last.known or not last.known <= there < last.known + last.length:
                around[last := self._around(here, there)] = here, there
        for longest in sorted(around, key=lambda stretch: -stretch.length):
            present, known, length = stretch = self._around(*around[longest])
            if length and is_wanted(stretch):
                self._present_is_taken[present : present + length] = b"\1" * length
                self._known_is_taken[known : known + length] = b"\1" * length
                self.stretches.append(stretch)

    def fill_gaps(self) -> None:
        """Add the stretches that say too little by themselves, but lie between the same two others in both texts."""
        ends = _Stretch(0, 0, 0), _Stretch(len(self._present), len(self._known), 0)
        for upper, lower in pairwise([ends[0], *sorted(self.stretches), ends[1]]):
            here, there = upper.present + upper.length, upper.known + upper.length
            if here < lower.present and there < lower.known:
                self.grow([(here, there), (lower.present - 1, lower.known - 1)])
                for length in _ANCHOR_LENGTHS:
                    in_present = _single_runs(self._present, range(here, lower.present), length)
                    self.grow(_shared(in_present, _single_runs(self._known, range(there, lower.known), length)))

    def left_over(self) -> tuple[range, range]:
        """In each text, the lines from the first that is in no stretch to the last."""
        here, there = (
            range(max(is_taken.find(0), 0), is_taken.rfind(0) + 1)
            for is_taken in (self._present_is_taken, self._known_is_taken)
        )
        return here, there

    def slide(self, authors: Sequence[Hashable], may_guess: bool) -> None:
        """Put the stretches in order, and settle where lines were put in or taken out among their likes.

        That is between two authors' lines if it can be. Otherwise one who `may_guess` takes the lowest place, as git
        does; and else the lines that could be on either side are left out.
        """
        stretches = self.stretches
        stretches.sort()
        for index in range(len(stretches) - 1):
            upper, lower = stretches[index : index + 2]
            here, there = upper.present + upper.length, upper.known + upper.length
            if min(lower.present - here, lower.known - there) != 0:
                continue
            down = up = 0
            while down < lower.length - 1 and self._present[here + down] == self._known[there + down]:
                down += 1
            while up < upper.length - 1 and self._present[lower.present - up - 1] == self._known[lower.known - up - 1]:
                up += 1
            borders = (by for by in range(-up, down + 1) if authors[there + by - 1] != authors[there + by])
            by = max(borders, default=down if may_guess or lower.known > there else None)
            end, start = (-up, down) if by is None else (by, by)
            stretches[index] = upper._replace(length=upper.length + end)
            stretches[index + 1] = _Stretch(lower.present + start, lower.known + start, lower.length - start)

    def _around(self, here: int, there: int) -> _Stretch:
        """The equal lines around a pair, as far as they are in no stretch yet."""
        sides = (self._present_is_taken, here), (self._known_is_taken, there)
        if min(here, there) < 0 or any(is_taken[at] for is_taken, at in sides):
            return _Stretch(here, there, 0)
        free_below = min(is_taken.find(1, at) - at for is_taken, at in sides)
        free_above = min(at - is_taken.rfind(1, 0, at) - 1 for is_taken, at in sides)
        below = self._equal_lines(here, there, 1, free_below)
        above = self._equal_lines(here - 1, there - 1, -1, free_above) if below else 0
        return _Stretch(here - above, there - above, above + below)

    def _equal_lines(self, here: int, there: int, step: int, most: int) -> int:
        present = map(self._present.__getitem__, range(here, here + step * most, step))
        known = map(self._known.__getitem__, range(there, there + step * most, step))
        return next(compress(count(), map(operator.ne, present, known)), most)


class Recogniser:
    """Finds the lines of known texts in a present one, which is given as a hash and a weight for each line.

    If the lines are `expected` there, all that somebody wrote in one place needs no neighbour to be recognised.
    """

    def __init__(self, hashes: Sequence[int], weights: Sequence[int], expected: bool = False) -> None:
        self._expected = expected
        self._hashes = list(hashes)
        self._weights = weights
        self._anchors: dict[tuple[int, range], dict[_Run, int]] = {}

    def matches(self, known: Sequence[int], authors: Sequence[Hashable], whole: bool = True) -> dict[int, int]:
        """For each present line that is surely one of the known, the index of that.

        `authors` tell the known lines of one author from those of the next, and are false for nobody's. Unless the
        known text is `whole`, it is only an excerpt of a file.
        """
        if whole and list(known) == self._hashes:
            return {index: index for index in range(len(known))}
        pairing = _Pairing(self._hashes, known)
        if whole:
            pairing.grow([(0, 0), (len(self._hashes) - 1, len(known) - 1)], self._is_distinct)
        here, there = pairing.left_over()
        for length in _ANCHOR_LENGTHS:
            if (length, here) not in self._anchors:
                self._anchors[length, here] = _single_runs(self._hashes, here, length)
            pairing.grow(_shared(self._anchors[length, here], _single_runs(known, there, length)), self._is_distinct)
        if whole:
            pairing.fill_gaps()
        pairing.slide(authors, may_guess=self._expected)
        ends = [_Stretch(-1, -1, 1), _Stretch(len(self._hashes), len(known), 1)] if whole else [None, None]
        stretches = [ends[0], *pairing.stretches, ends[1]]
        return {
            stretch.present + offset: stretch.known + offset
            for above, stretch, below in zip(stretches, stretches[1:], stretches[2:], strict=False)
            if stretch
            for offset in self._credible(stretch, authors, _seam(above, stretch), _seam(stretch, below))
        }

    def _is_distinct(self, stretch: _Stretch) -> bool:
        return self._weight(stretch.present, stretch.length) >= _DISTINCT_WEIGHT

    def _credible(self, stretch: _Stretch, authors: Sequence[Hashable], above: _Seam, below: _Seam) -> Iterator[int]:
        """The offsets in a stretch that are no mere likeness. Only its first and last author's lines may be."""
        present, known, length = stretch
        end = 0
        for author, run in groupby(authors[known : known + length]):
            start, end = end, end + len(list(run))
            seams = (above if start == 0 else "closed", below if end == length else "closed")
            if not author:
                # A common line at the edge may as well belong to what somebody wrote next to it.
                telling = [offset for offset in range(start, end) if self._weights[present + offset]]
                first = start if seams[0] == "closed" else min(telling, default=end)
                yield from range(first, end if seams[1] == "closed" else max(telling, default=-1) + 1)
                continue
            weight = self._weight(present + start, end - start)
            is_cut = author in (_at(authors, known + start - 1), _at(authors, known + end))
            is_entire = not is_cut and (seams != ("open", "open") or self._expected)
            if seams == ("closed", "closed") or is_telling(weight) or (weight and (is_entire or "open" not in seams)):
                yield from range(start, end)

    def _weight(self, start: int, length: int) -> int:
        return sum(self._weights[start : start + length])


def _seam(upper: _Stretch | None, lower: _Stretch | None) -> _Seam:
    if upper is None or lower is None:
        return "open"
    gaps = sorted((lower.present - upper.present - upper.length, lower.known - upper.known - upper.length))
    if gaps == [0, 0]:
        return "closed"
    return "plain" if gaps[0] == 0 or gaps == [1, 1] else "open"


def _shared(here: Mapping[_Run, int], there: Mapping[_Run, int]) -> list[tuple[int, int]]:
    return [(here[run], index) for run, index in there.items() if run in here]


def _single_runs(hashes: Sequence[int], lines: range, length: int) -> dict[_Run, int]:
    """Where each run of so many lines begins, for those that are only once among some lines of a text."""
    runs = list(zip(*(hashes[lines.start + offset : lines.stop] for offset in range(length)), strict=False))
    counts = Counter(runs)
    return {run: index for index, run in enumerate(runs, lines.start) if counts[run] == 1}


def _at(authors: Sequence[Hashable], index: int) -> Hashable:
    return authors[index] if 0 <= index < len(authors) else None
