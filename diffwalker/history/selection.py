"""What the operator asks to have undone, and the words and the command line that name it."""

import re
import shlex
from collections.abc import Iterable
from typing import NamedTuple, Self

from diffwalker.base.errors import UsageError
from diffwalker.history.filters import Filter
from diffwalker.model.changes import Change

_RANGE = re.compile(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*")


class Selection(NamedTuple):
    """What to undo.

    One of `seqs`, `turn`, `agent` and `since` chooses changes. `path` narrows them, and lines narrow one file.
    Lines count from 0 in the diff of the chosen changes: `lines` on its after side, `old_lines` on its before side.
    """

    seqs: tuple[range, ...] = ()
    turn: int | None = None
    agent: str | None = None
    since: int | None = None
    path: str | None = None
    lines: range | None = None
    old_lines: range | None = None

    @classmethod
    def of_changes(cls, seqs: Iterable[int]) -> Self:
        """The target that is exactly these changes, with consecutive ones joined into ranges."""
        ranges: list[range] = []
        for seq in sorted(set(seqs)):
            start = ranges.pop().start if ranges and ranges[-1].stop == seq else seq
            ranges.append(range(start, seq + 1))
        return cls(tuple(ranges))

    @property
    def has_lines(self) -> bool:
        return self.lines is not None or self.old_lines is not None

    @property
    def starts_after(self) -> int:
        """The number of a change that comes before all the chosen ones."""
        return min(seqs.start for seqs in self.seqs) - 1 if self.seqs else self.since or 0

    def chooses(self, change: Change) -> bool:
        """Whether this is one of the changes meant, whatever its path."""
        if self.seqs:
            return any(change.seq in seqs for seqs in self.seqs)
        if self.turn is not None:
            return change.attribution.turn is not None and change.attribution.turn.number == self.turn
        if self.agent is not None:
            return Filter(agent=self.agent).admits_agent(change.attribution.agent)
        return change.seq > self.starts_after

    @property
    def words(self) -> str:
        """The target in words, such as `turn 3 in src/`."""
        if self.seqs:
            several = len(self.seqs) > 1 or len(self.seqs[0]) > 1
            words = f"{'changes' if several else 'change'} {_typed(self.seqs)}"
        elif self.turn is not None:
            words = f"turn {self.turn}"
        elif self.agent is not None:
            words = f"the work of {self.agent}"
        else:
            words = f"everything since change {self.since}" if self.since else "the whole session"
        if self.lines:
            words = f"{'lines' if len(self.lines) > 1 else 'line'} {_typed_lines(self.lines)} of {words}"
        elif self.has_lines:
            words = f"a removal in {words}"
        return f"{words} in {self.path}" if self.path else words

    @property
    def command(self) -> str:
        options = {
            "--turn": self.turn,
            "--by": self.agent,
            "--since": self.since,
            "--path": self.path,
            "--lines": _typed_lines(self.lines) if self.lines else None,
            "--old-lines": _typed_lines(self.old_lines) if self.old_lines else None,
        }
        words = ["diffwalker", "undo", _typed(self.seqs)] if self.seqs else ["diffwalker", "undo"]
        for option, value in options.items():
            if value is not None:
                words += [option, str(value)]
        return shlex.join(words)


def parse_seqs(text: str) -> tuple[range, ...]:
    """From `12`, `12-20` or `3,12-20`."""
    return tuple(_parse(part, "changes", "12, 12-20 or 3,12-20") for part in text.split(","))


def parse_lines(text: str) -> range:
    """From `5` or `5-9`, which count from 1."""
    numbers = _parse(text, "lines", "5 or 5-9")
    return range(numbers.start - 1, numbers.stop - 1)


def _parse(text: str, what: str, examples: str) -> range:
    found = _RANGE.fullmatch(text)
    numbers = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
    if not numbers or numbers.start < 1:
        raise UsageError(f"{text!r} names no {what}.", f"Give them as {examples}.")
    return numbers


def _typed(ranges: Iterable[range]) -> str:
    return ",".join(f"{numbers[0]}-{numbers[-1]}" if len(numbers) > 1 else str(numbers[0]) for numbers in ranges)


def _typed_lines(lines: range) -> str:
    return _typed([range(lines.start + 1, lines.stop + 1)])
