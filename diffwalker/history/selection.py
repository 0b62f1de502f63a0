"""`Selection`: the one way to say "these changes", with its words, its command-line options and its JSON."""

import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from diffwalker.base.errors import UsageError
from diffwalker.history.changeset import Delta
from diffwalker.history.filters import Filter, from_folder
from diffwalker.model.changes import Change

Guessed = Literal["include", "skip"]  # What becomes of the changes whose author is only a guess.

_RANGE = re.compile(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*")
_LARGEST_NUMBER = 2**62
# Each option's name, which is also its key in JSON, and the type of its value.
_OPTIONS = {
    "seqs": str,
    "turn": int,
    "by": str,
    "since": int,
    "until": int,
    "reviewed": bool,
    "path": str,
    "lines": str,
    "old_lines": str,
    "definition": str,
}


class Selection(NamedTuple):
    """Some changes, or a part of them. With no field set it is the whole session.

    A change is chosen if it meets all that are given of `seqs`, `turn`, `agent`, `since` and `until`. The other
    fields narrow that down: to the files that match `path`, to what is `reviewed`, to a function or class by its
    name, or to lines of one file. Lines count from 0 in the diff of the chosen changes: `lines` on its after side,
    `old_lines` on its before side. A hunk is its lines on both sides.
    """

    seqs: tuple[range, ...] = ()
    turn: int | None = None
    agent: str | None = None
    since: int | None = None
    path: str | None = None
    lines: range | None = None
    old_lines: range | None = None
    until: int | None = None
    reviewed: bool = False
    definition: str | None = None

    @classmethod
    def of_changes(cls, seqs: Iterable[int]) -> Self:
        """Exactly these changes, with consecutive ones joined into ranges. Give at least one."""
        ranges: list[range] = []
        for seq in sorted(set(seqs)):
            start = ranges.pop().start if ranges and ranges[-1].stop == seq else seq
            ranges.append(range(start, seq + 1))
        return cls(tuple(ranges))

    @classmethod
    def of_delta(cls, delta: Delta) -> Self:
        """The changes behind one file of a changeset."""
        seqs = cls.of_changes(delta.seqs).seqs or (range(delta.first_seq, delta.last.seq + 1),)
        return cls(seqs, path=None if delta.first_seq == delta.last.seq else delta.path)

    @classmethod
    def from_options(cls, **options: str | int | None) -> Self:
        """From a command's options as they were typed, such as `seqs="3,5-9", lines="4-6"` or `by="codex"`."""
        return cls.from_json(options)

    @classmethod
    def from_json(cls, value: object) -> Self:
        """From what `as_json` gives. Raises `UsageError` for anything else."""
        if not isinstance(value, Mapping):
            raise UsageError("A selection must be an object.", 'Give one such as {"turn": 3, "path": "src/"}.')
        given: dict[str, Any] = {name: each for name, each in value.items() if each is not None}
        for name, each in given.items():
            _check_option(name, each)
        seqs = parse_seqs(given.pop("seqs")) if "seqs" in given else ()
        lines, old_lines = (parse_lines(given.pop(name)) if name in given else None for name in ("lines", "old_lines"))
        selection = cls(seqs, agent=given.pop("by", None), lines=lines, old_lines=old_lines, **given)
        if selection.until is not None and selection.until < (selection.since or 0):
            raise UsageError(f"--until {selection.until} is before --since {selection.since}.", "Swap them.")
        if selection.definition and selection.has_lines:
            raise UsageError("--definition and --lines exclude each other.", "Give one of them.")
        return selection

    def typed_in(self, folder: str, workspace: Path) -> Self:
        """With a `path` such as `.` or `../a.py` made the workspace's."""
        return self._replace(path=from_folder(self.path, folder, str(workspace)))

    def as_json(self) -> dict[str, str | int]:
        """The options that are set, with the values that a command line would have. Lines count from 1 there."""
        options = {
            "seqs": _typed(self.seqs) or None,
            "turn": self.turn,
            "by": self.agent,
            "since": self.since,
            "until": self.until,
            "reviewed": self.reviewed or None,
            "path": self.path,
            "lines": _typed_lines(self.lines) if self.lines else None,
            "old_lines": _typed_lines(self.old_lines) if self.old_lines else None,
            "definition": self.definition,
        }
        return {name: value for name, value in options.items() if value is not None}

    def command_line(self, command: str, *more: str) -> str:
        """What to type to run a command on this selection, such as `diffwalker commit --turn 3`."""
        words = ["diffwalker", command]
        for name, value in (self if self.names_changes else self._replace(since=0)).as_json().items():
            words += [] if name == "seqs" else [_flag(name)]
            words += [] if value is True else [str(value)]
        return shlex.join([*words, *more])

    @property
    def names_changes(self) -> bool:
        """Whether it says which changes it means, as a command that writes demands."""
        return bool(self.seqs) or self.reviewed or (self.turn, self.agent, self.since) != (None, None, None)

    @property
    def has_lines(self) -> bool:
        return self.lines is not None or self.old_lines is not None

    @property
    def starts_after(self) -> int:
        """The number of a change that comes before all the chosen ones."""
        return max(min((seqs.start - 1 for seqs in self.seqs), default=0), self.since or 0)

    def chooses(self, change: Change) -> bool:
        """Whether this is one of the changes meant, before any narrowing.

        A guess counts, also one that may belong to several turns. What git brought in is nobody's work.
        """
        credit = change.attribution
        if change.seq <= (self.since or 0) or (self.until is not None and change.seq > self.until):
            return False
        if self.seqs and not any(change.seq in seqs for seqs in self.seqs):
            return False
        if self.turn is None and self.agent is None:
            return True
        in_turn = self.turn is None or any(
            turn and turn.number == self.turn for turn in (credit.turn, *credit.possible_turns)
        )
        return in_turn and not credit.is_git and Filter(agent=self.agent).admits_agent(credit.agent)

    @property
    def words(self) -> str:
        """The selection in words, such as `turn 3 in src/`."""
        several = len(self.seqs) > 1 or any(len(seqs) > 1 for seqs in self.seqs)
        parts = [
            self.agent and f"the work of {self.agent}",
            self.turn is not None and f"turn {self.turn}",
            self.seqs and f"{'changes' if several else 'change'} {_typed(self.seqs)}",
        ]
        words = " in ".join(part for part in parts if isinstance(part, str))
        if self.reviewed:
            words = f"what is reviewed of {words}" if words else "what is reviewed"
        words = words or ("everything" if self.since or self.until is not None else "the whole session")
        words += f" since change {self.since}" if self.since else ""
        words += f" up to change {self.until}" if self.until is not None else ""
        if self.definition:
            words = f"{self.definition} of {words}"
        elif self.lines:
            words = f"{'lines' if len(self.lines) > 1 else 'line'} {_typed_lines(self.lines)} of {words}"
        elif self.has_lines:
            words = f"a removal in {words}"
        return f"{words} in {self.path}" if self.path else words


def _check_option(name: str, value: object) -> None:
    if name not in _OPTIONS:
        raise UsageError(f"A selection has no {name!r}.", f"It has {', '.join(_OPTIONS)}.")
    kind = _OPTIONS[name]
    if type(value) is not kind or value == "" or (isinstance(value, int) and not 0 <= value <= _LARGEST_NUMBER):
        wanted = {str: "some text", int: "a number from 0 up", bool: "true or false"}[kind]
        raise UsageError(f"{value!r} will not do for {'SEQS' if name == 'seqs' else _flag(name)}.", f"Give {wanted}.")


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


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
