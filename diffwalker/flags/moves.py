"""Code that moved, within a file or between files, and the lines in it that changed on the way."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from diffwalker.base.scheduler import give_way
from diffwalker.flags.flag import FlagInput
from diffwalker.model.changes import Side

_LEAST_LINES = 3
_LEAST_LETTERS = 40
_DISTINCTIVE_LETTERS = 4  # A line with fewer, such as a brace, is found everywhere.
_MOST_CANDIDATES = 8
_LONGEST_GAP = 3
# How many lines to pass over on each side when looking for the next pair, fewest first.
_GAPS = sorted(product(range(_LONGEST_GAP + 1), repeat=2), key=sum)


class MoveEnd(NamedTuple):
    """One end of a move. Lines count from 0. Those in `changed` have no equal at the other end."""

    path: str
    lines: range
    changed: frozenset[int]


class Move(NamedTuple):
    """Code that was removed in one place and added in another."""

    old: MoveEnd
    new: MoveEnd


class _Lines:
    """One side of a file, without its indentation. `free` has the edited lines that are in no move yet."""

    def __init__(self, diff: FlagInput, side: Side) -> None:
        self.path = diff.path
        self.text = [line.strip() for line in diff.document.lines(side)]
        self.free = {line: edit for edit in diff.document.edits for line in edit.lines(side)}

    def is_distinctive(self, line: int) -> bool:
        return sum(map(str.isalnum, self.text[line][:200])) >= _DISTINCTIVE_LETTERS

    def can_move(self, line: int) -> bool:
        """Whether a line can be part of a move. A diff often keeps a blank line or a brace inside one."""
        return line in self.free or (line < len(self.text) and not self.is_distinctive(line))

    def take(self, paired: list[int]) -> MoveEnd:
        """One end of a move, from the lines that were paired. Its lines are then no longer free."""
        lines = range(paired[0], paired[-1] + 1)
        changed = frozenset(line for line in lines if line in self.free).difference(paired)
        for line in lines:
            self.free.pop(line, None)
        return MoveEnd(self.path, lines, changed)


def moved_code(diffs: Sequence[FlagInput]) -> list[Move]:
    """The moves in some diffs, in the order of their new places.

    No line is in two moves, and code that was only indented where it stood is in none.
    """
    removed: dict[str, list[tuple[_Lines, int]]] = defaultdict(list)
    for diff in diffs:
        old = _Lines(diff, "before")
        for line in filter(old.is_distinctive, old.free):
            removed[old.text[line]].append((old, line))
    moves = []
    for diff in diffs:
        new = _Lines(diff, "after")
        for line in list(new.free):
            give_way()
            if line in new.free and (move := _longest_move(removed.get(new.text[line], []), new, line)):
                moves.append(move)
    return moves


def _longest_move(origins: list[tuple[_Lines, int]], new: _Lines, line: int) -> Move | None:
    runs = [
        (old, _pairs(old, start, new, line))
        for old, start in origins[:_MOST_CANDIDATES]
        if start in old.free and (old.path, old.free[start]) != (new.path, new.free[line])
    ]
    if not runs:
        return None
    old, pairs = max(runs, key=lambda run: len(run[1]))
    distinctive = [new.text[new_line] for _, new_line in pairs if new.is_distinctive(new_line)]
    if len(distinctive) < _LEAST_LINES or sum(map(str.isalnum, "".join(distinctive))) < _LEAST_LETTERS:
        return None
    return Move(old.take([pair[0] for pair in pairs]), new.take([pair[1] for pair in pairs]))


def _pairs(old: _Lines, old_line: int, new: _Lines, new_line: int) -> list[tuple[int, int]]:
    """The equal lines from these two on, across short gaps of lines that differ."""
    pairs = [(old_line, new_line)]
    while following := _next_pair(old, new, *pairs[-1]):
        pairs.append(following)
    while pairs[-1][0] not in old.free or pairs[-1][1] not in new.free:
        pairs.pop()
    return pairs


def _next_pair(old: _Lines, new: _Lines, old_line: int, new_line: int) -> tuple[int, int] | None:
    for old_gap, new_gap in _GAPS:
        old_lines, new_lines = range(old_line + 1, old_line + old_gap + 2), range(new_line + 1, new_line + new_gap + 2)
        if all(map(old.can_move, old_lines)) and all(map(new.can_move, new_lines)):
            is_equal = old.text[old_lines[-1]] == new.text[new_lines[-1]]
            if is_equal and (old_gap == new_gap == 0 or new.is_distinctive(new_lines[-1])):
                return old_lines[-1], new_lines[-1]
    return None
