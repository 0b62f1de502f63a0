"""A shortest diff of two lists of lines, found in process. Starting git costs many times more. Pure.

It is offered only where git would find one just as short, so that our counts are always git's.
"""

from collections import Counter
from collections.abc import Sequence
from math import isqrt

# The work grows with the product of the two lengths, whatever the lines are, so no text makes it slow.
_MOST_LINES = 4000
_MOST_EDITED = 200  # With many more lines to place, git settles for a longer diff.
_SHORT_RUN = 6

Pairs = list[tuple[int, int]]


class Alignment:
    """Pairs the equal lines of two stretches that differ, within two whole texts."""

    def __init__(self, old: Sequence[bytes], new: Sequence[bytes], old_part: range, new_part: range) -> None:
        in_old, in_new = Counter(old), Counter(new)
        self._has_shortcut = _may_pass_over(old, old_part, in_new) or _may_pass_over(new, new_part, in_old)
        self._old_indexes = [index for index in old_part if old[index] in in_new]
        self._new_indexes = [index for index in new_part if new[index] in in_old]
        self._old = [old[index] for index in self._old_indexes]
        self._new = [new[index] for index in self._new_indexes]

    def pairs(self) -> Pairs | None:
        """As many pairs of an old and a new line as there can be. None where git may find fewer."""
        if self._has_shortcut or max(len(self._old), len(self._new)) > _MOST_LINES:
            return None
        pairs = _earliest_pairs(self._old, self._new)
        if len(self._old) + len(self._new) - 2 * len(pairs) > _MOST_EDITED:
            return None
        return [(self._old_indexes[old], self._new_indexes[new]) for old, new in pairs]

    def is_only(self, pairs: Pairs) -> bool:
        """Whether there is no other way to pair as many lines."""
        latest = reversed(_earliest_pairs(self._old[::-1], self._new[::-1]))
        return pairs == [(self._old_indexes[-1 - old], self._new_indexes[-1 - new]) for old, new in latest]


def _may_pass_over(lines: Sequence[bytes], part: range, in_other: Counter[bytes]) -> bool:
    """Git does not try to pair a common line, such as a blank one, that stands among many new ones."""
    common = min(isqrt(len(lines)), 1024)
    counts = [in_other.get(line, 0) for line in lines[part.start : part.stop]]
    sorts = "".join(["n" if not count else "c" if count >= common else " " for count in counts])
    return any(run.count("n") >= _SHORT_RUN and "c" in run.strip("c") for run in sorts.split())


def _earliest_pairs(old: Sequence[bytes], new: Sequence[bytes]) -> Pairs:
    """A longest common subsequence, by Hyyrö's bit-parallel method.

    Each row of the usual table is one integer, with a bit for each old line: set where that line adds nothing.
    """
    places: dict[bytes, int] = {}
    for index, line in enumerate(old):
        places[line] = places.get(line, 0) | 1 << index
    row = everything = (1 << len(old)) - 1
    rows = [row]
    for line in new:
        matched = row & places.get(line, 0)
        row = ((row + matched) | (row - matched)) & everything
        rows.append(row)
    pairs = []
    old_end, new_end = len(old), len(new)
    while old_end and new_end:
        if rows[new_end] >> (old_end - 1) & 1:
            old_end -= 1
            continue
        new_end -= 1
        if rows[new_end] >> (old_end - 1) & 1:
            old_end -= 1
            pairs.append((old_end, new_end))
    return pairs[::-1]
