"""A file's weave: every line that it has had, in one order, each with the changes that added and removed it. Blocking.

Any choice of those additions and removals gives a version of the file, also one that never existed. The file's name,
its mode and content that has no lines are pieces of the weave too, so renames and deletions follow the same rules.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from typing import Literal, NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.text import split_byte_lines, wide_encoding
from diffwalker.content.bodies import ReadBody
from diffwalker.content.edits import Edit, line_edits
from diffwalker.history.revisions import revisions
from diffwalker.model.changes import SYMLINK, Change, Version, same_state

Aspect = Literal["name", "mode", "body"]

_MOST_HELD_BYTES = 32 * 1024 * 1024


@dataclass(eq=False, slots=True)
class Piece:
    """A line with its ending, or one value of an aspect. Its events add and remove it in turn."""

    text: bytes = b""
    initial: bool = False  # The file had it before its first change.
    events: list["Event"] = field(default_factory=list)

    def is_there(self, events: int) -> bool:
        """Whether the file has it after so many of its events."""
        return self.initial != bool(events % 2)

    def is_in(self, version: int) -> bool:
        return self.is_there(sum(event.hunk.version <= version for event in self.events))


@dataclass(eq=False, slots=True)
class Hunk:
    """What one change did in one place, or to the file's aspects. An edit that was not recorded has no change."""

    change: Change | None
    version: int  # The version that it led to. The file began as version 0.
    of_lines: bool
    events: list["Event"] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Event:
    """A piece being added or removed. `line` counts on the change's after side or its before side accordingly."""

    piece: Piece
    adds: bool
    hunk: Hunk
    line: int
    pair: list["Event"]  # A new piece's event and those of the pieces that it replaced, this one among them.


class _State(NamedTuple):
    """A version of a file, and the change that led to it."""

    change: Change | None
    path: str
    version: Version | None


class Weave:
    """The pieces of one file. It has `lines` if every version is text in one encoding, unless it is taken `whole`."""

    def __init__(self, changes: Sequence[Change], read: ReadBody, lf_only: bool = False, whole: bool = False) -> None:
        self.hunks: list[Hunk] = []
        self.changes = changes
        self.states = list(_states(changes))
        self.lines: list[Piece] = []
        self.aspects: dict[Aspect, dict[object, Piece]] = {"name": {}, "mode": {}, "body": {}}
        self.has_lines = not whole and all(
            each.has_lines and each.mode != SYMLINK for _, _, each in self.states if each
        )
        self._read = read
        self._lf_only = lf_only
        self._codec: str | None = None
        self._current: list[Piece] = []
        self._version_with: dict[bytes, int] = {}

    def __del__(self) -> None:
        """Events refer to each other in circles, and the collector that would find those seldom runs here."""
        for hunk in self.hunks:
            for event in hunk.events:
                event.piece.events.clear()
                event.pair.clear()
            hunk.events.clear()

    @property
    def pieces(self) -> Iterator[Piece]:
        return chain(self.lines, *(values.values() for values in self.aspects.values()))

    @property
    def events(self) -> Iterator[Event]:
        return (event for hunk in self.hunks for event in hunk.events)

    def pieces_in(self, version: int) -> set[Piece]:
        return {piece for piece in self.pieces if (piece.is_in(version) if piece.events else piece.initial)}

    def version_with(self, text: bytes) -> int | None:
        """The latest version that is this text."""
        return self._version_with.get(hashlib.sha256(text).digest())

    def text_of(self, version: Version | None) -> bytes:
        """A version as its lines are kept: UTF-16 as UTF-8, and with LF alone where git would store it so."""
        body = self._read(version)
        if body and wide_encoding(body) != self._codec:
            raise UnicodeError("The file's encoding changed.")
        if self._codec:
            return body.decode(self._codec).encode()
        return body.replace(b"\r\n", b"\n") if self._lf_only and body.count(b"\r") == body.count(b"\r\n") else body

    def body_of(self, lines: Sequence[bytes]) -> bytes:
        """The bytes of a file with these lines. What was once the last line must not run into the next."""
        endings = (b"\r\n", b"\n", b"\r")
        usual = next((end for line in lines for end in endings if line.endswith(end)), b"\n")
        text = b"".join([*(line if line.endswith(endings) else line + usual for line in lines[:-1]), *lines[-1:]])
        return text.decode().encode(self._codec) if self._codec else text

    def texts(self) -> list[bytes]:
        """The text of each version. A file that turns out to have no lines to follow has only empty ones."""
        versions = [version for _, _, version in self.states]
        if self.has_lines:
            try:
                self._codec = wide_encoding(self._read(next((each for each in versions if each and each.size), None)))
                return list(map(self.text_of, versions))
            except (UnicodeError, WalkError):
                self.has_lines = False
        return [b""] * len(versions)

    def extend(self, version: int, text: bytes, edits: Sequence[Edit]) -> None:
        """Take in the next version, with the edits that lead to it."""
        change, digest = self.states[version].change, hashlib.sha256(text).digest()
        if version == 0:
            self._current = [Piece(line, initial=True) for line in split_byte_lines(text)]
            self.lines = self._current.copy()
        elif edits:
            if (earlier := self._version_with.get(digest)) is not None:
                new = [piece for piece in self.lines if piece.is_in(earlier)]
            else:
                may_restore = change is not None and (is_reversal(change) or has_no_agent(change))
                new = self._edited(split_byte_lines(text), edits, may_restore)
            self._record_lines(change, version, new)
        self._version_with[digest] = version
        self._record_aspects(change, version)

    def _edited(self, texts: list[bytes], edits: Sequence[Edit], may_restore: bool) -> list[Piece]:
        """The lines after some edits. New ones get their place in the weave."""
        old, new = self._current, self._current.copy()
        places = [-1, *map({piece: at for at, piece in enumerate(self.lines)}.__getitem__, old), len(self.lines)]
        for edit in reversed(edits):
            gap = slice(places[edit.old_start] + 1, places[edit.old_end + 1])
            replaced = slice(edit.old_start, edit.old_end)
            added = texts[edit.new_start : edit.new_end]
            self.lines[gap], new[replaced] = _filled(self.lines[gap], old[replaced], added, may_restore)
        return new

    def _record_lines(self, change: Change | None, version: int, new: list[Piece]) -> None:
        old_line, new_line = ({piece: line for line, piece in enumerate(side)} for side in (self._current, new))
        either = (piece for piece in self.lines if piece in old_line or piece in new_line)
        for is_kept, group in groupby(either, lambda piece: piece in old_line and piece in new_line):
            if not is_kept:
                pieces = list(group)
                self.hunks.append(hunk := Hunk(change, version, of_lines=True))
                removed = [(piece, old_line[piece]) for piece in pieces if piece in old_line]
                _record(hunk, removed, [(piece, new_line[piece]) for piece in pieces if piece in new_line])
        self._current = new

    def _record_aspects(self, change: Change | None, version: int) -> None:
        hunk = Hunk(change, version, of_lines=False)
        before, after = self._values(self.states[max(version - 1, 0)]), self._values(self.states[version])
        for aspect, pieces in self.aspects.items():
            old, new = (
                [(pieces.setdefault(side[aspect], Piece(initial=version == 0)), 0)] if aspect in side else []
                for side in (before, after)
            )
            if old != new:
                _record(hunk, old, new)
        if hunk.events:
            self.hunks.append(hunk)

    def _values(self, state: _State) -> dict[Aspect, object]:
        if state.version is None:
            return {}
        values: dict[Aspect, object] = {"name": state.path, "mode": state.version.mode}
        return values if self.has_lines else values | {"body": state.version.sha256}


def weaves(
    files: Iterable[Sequence[Change]], read: ReadBody, lf_only: Collection[str] = (), whole: Collection[int] = ()
) -> list[Weave]:
    """A weave for each file's changes.

    In the files named `lf_only`, CRLF counts as LF. Those whose last change is in `whole` are not even read.
    """
    found = [Weave(changes, read, changes[-1].path in lf_only, changes[-1].seq in whole) for changes in files]
    held: list[tuple[Weave, list[bytes]]] = []
    held_bytes = 0
    for weave in found:
        held.append((weave, weave.texts()))
        held_bytes += sum(map(len, held[-1][1]))
        if held_bytes > _MOST_HELD_BYTES or weave is found[-1]:
            _extend_all(held)
            held, held_bytes = [], 0
    return found


def _extend_all(files: list[tuple[Weave, list[bytes]]]) -> None:
    """All the files' versions are compared as one series, so that git starts once at most."""
    compared = revisions(chain.from_iterable([b"", *map(_with_lf, texts)] for _, texts in files))
    for weave, texts in files:
        for version, text in enumerate(texts):
            weave.extend(version, text, next(compared).edits)
        next(compared, None)


def is_reversal(change: Change) -> bool:
    """Whether it is of a kind that brings earlier lines back: an undo, a redo or git's."""
    credit = change.attribution
    return credit.is_git or (credit.turn is not None and credit.turn.is_by_operator)


def has_no_agent(change: Change) -> bool:
    """Whether it was made by hand or by some program, such as a formatter or one of git's hooks."""
    credit = change.attribution
    return credit.is_operator or not (credit.agent or credit.is_guess)


def matches(one: Sequence[bytes], other: Sequence[bytes]) -> list[tuple[int, int]]:
    """The lines that a diff of two lists of lines would keep, by their index in each."""
    if set(one).isdisjoint(other):
        return []
    numbers: dict[bytes, int] = {}
    old, new = (b"".join(b"%d\n" % numbers.setdefault(line, len(numbers)) for line in side) for side in (one, other))
    (edits,) = line_edits([(old, new)])
    kept, done = list[tuple[int, int]](), Edit(0, 0, 0, 0)
    for edit in (*edits, Edit(len(one), len(one), len(other), len(other))):
        kept += zip(range(done.old_end, edit.old_start), range(done.new_end, edit.new_start), strict=True)
        done = edit
    return kept


def _with_lf(text: bytes) -> bytes:
    return text if b"\n" in text else text.replace(b"\r", b"\r\r\n")


def _states(changes: Sequence[Change]) -> Iterator[_State]:
    for index, change in enumerate(changes):
        if index == 0 or not same_state(changes[index - 1].after, change.before):
            yield _State(None, change.rename_from or change.path, change.before)
        yield _State(change, change.path, change.after)


def _filled(
    gap: list[Piece], removed: list[Piece], texts: list[bytes], may_restore: bool
) -> tuple[list[Piece], list[Piece]]:
    """A stretch of the weave once `texts` have replaced `removed` in it, and the pieces for those texts.

    Lines that stood here before are the same pieces again, unless so few return that it may be chance.
    """
    going = set(removed)
    earlier = [piece for piece in gap if piece not in going]
    known = {piece.text for piece in earlier}
    returning: dict[int, Piece] = {}
    if may_restore or 2 * sum(text in known for text in texts) > len(texts):
        returning = {line: earlier[index] for index, line in matches([piece.text for piece in earlier], texts)}
    added = [returning.get(line) or Piece(text) for line, text in enumerate(texts)]
    below: dict[Piece | None, list[Piece]] = {}
    above: Piece | None = None
    for line, piece in enumerate(added):
        if line in returning:
            above = piece
            continue
        if not returning and line < len(removed):  # Each new line stands right below those that it replaces.
            above = removed[line if line < len(added) - 1 else -1]
        below.setdefault(above, []).append(piece)
    return [*below.get(None, ()), *(each for piece in gap for each in (piece, *below.get(piece, ())))], added


def _record(hunk: Hunk, removed: Sequence[tuple[Piece, int]], added: Sequence[tuple[Piece, int]]) -> None:
    """Old and new pieces pair up from the top, as they do side by side. The last new one takes any left over."""
    pairs: list[list[Event]] = [[] for _ in added or removed]
    for adds, side in ((False, removed), (True, added)):
        for index, (piece, line) in enumerate(side):
            event = Event(piece, adds, hunk, line, pairs[min(index, len(pairs) - 1)])
            for events in (event.pair, piece.events, hunk.events):
                events.append(event)
