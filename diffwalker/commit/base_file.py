"""One file of a base tree, such as HEAD's, in the weave of its changes: what it has already, and what it can take.

Blocking, and pure but for reading bodies.
"""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

from diffwalker.base.errors import WalkError
from diffwalker.base.text import split_byte_lines
from diffwalker.commit.locating import locate
from diffwalker.history.versions import Standing
from diffwalker.history.weave import Event, Hunk, Piece, Weave, has_no_agent, is_reversal
from diffwalker.model.changes import Change, Version


class Placed(NamedTuple):
    """A file of a base, and whether a change to it may be there already. One that came after the base cannot be."""

    path: str
    version: Version | None
    may_have: Callable[[Change], bool] = lambda change: False
    lacks: frozenset[int] = frozenset()  # Changes that it is known to lack, though its lines cannot show that.


class BaseFile(Standing):
    """A file of a base tree, such as HEAD's, in the weave of its recorded changes.

    Nothing says which of those it holds, so that is worked out from its lines. It may also have lines that no recorded
    version has, and lack some that all have: the session began with edits that were not committed.
    """

    def __init__(self, weave: Weave, base: Placed, chosen: Collection[Event] = (), as_it_was: bool = False) -> None:
        """`as_it_was` keeps work that has been taken back since, as a record of the past does."""
        super().__init__(weave, set(), {})
        self.base = base
        self._strangers: set[Piece] = set()  # Its lines that no recorded version has.
        self._is_unrelated = False
        if base.version:
            values = {"name": base.path, "mode": base.version.mode, "body": base.version.sha256}
            self.present = {piece for name, known in weave.aspects.items() if (piece := known.get(values[name]))}
            if weave.has_lines:
                self._place_lines(base.version, chosen)
        else:
            self._place_half_renamed()
        self.pending = self._still_to_apply()
        self.applied = set(weave.events) - self.open_events()
        if not as_it_was:
            self._cancel_what_was_taken_back()
            self._drop_round_trips()

    def open_events(self) -> set[Event]:
        """The events that the base lacks."""
        return {event for events in self.pending.values() for event in events}

    def is_up_to_date(self) -> bool:
        """Whether it is now the file's latest recorded version."""
        return self.present == self.weave.pieces_in(len(self.weave.states))

    def has_any(self, events: Collection[Event]) -> bool:
        return not self.applied.isdisjoint(events)

    def blockers(self, events: Collection[Event]) -> set[Event]:
        found = super().blockers(events)
        names = [event for piece in self.weave.aspects["name"].values() for event in self.pending.get(piece, ())]
        effective = set(self.effective(events))
        if effective and self.value("name") is None and not any(event.adds for event in names if event in effective):
            first = min(event.hunk.version for event in effective)
            found.update(event for event in names if event.hunk.version <= first and event not in events)
        return found

    def rests_on_unrecorded(self, events: Collection[Event]) -> bool:
        """Whether some events change lines, or a file, that the base lacks and that no recorded change made."""
        effective = self.effective(events)
        if any(event.hunk.change is None or (event.hunk.of_lines and self._is_unrelated) for event in effective):
            return True
        is_named = any(event.adds and event.piece in self.weave.aspects["name"].values() for event in effective)
        if effective and self.value("name") is None and not is_named:
            return True
        return any(map(self._is_in_doubt, {event.hunk for event in effective}))

    def _is_in_doubt(self, hunk: Hunk) -> bool:
        """Whether a part of a hunk only looks applied, because the base never had what it removed."""
        assert hunk.change
        if hunk.change.before is None:
            return bool(self._strangers)
        missing = [event for event in hunk.events if not event.adds and event in self.applied]
        if not hunk.of_lines:
            modes = self.weave.aspects["mode"].values()
            is_half_renamed = self.base.version is None and self.base.may_have(hunk.change)
            return not is_half_renamed and any(len(each.pair) > 1 and each.piece not in modes for each in missing)
        if not missing or not self.base.may_have(hunk.change):
            return bool(missing)
        own = {event.piece for event in hunk.events}
        around = [piece for piece in self.lines if piece in self.present or piece in own]
        return any(own & set(pair) and self._strangers & set(pair) for pair in pairwise(around))

    def _place_lines(self, version: Version, chosen: Collection[Event]) -> None:
        weave = self.weave
        try:
            text = weave.text_of(version)
        except (UnicodeError, WalkError):
            self._is_unrelated = True
            return
        if (recorded := weave.version_with(text)) is not None:
            self.present |= weave.pieces_in(recorded).intersection(weave.lines)
            return
        texts = split_byte_lines(text)
        possible = {hunk.version for hunk in weave.hunks if hunk.change is None or self.base.may_have(hunk.change)}
        place_of = locate(weave, texts, possible, {event.hunk.version for event in chosen})
        place, below = -1, dict[int, list[Piece]]()
        for line, text in enumerate(texts):
            if line in place_of:
                place = place_of[line]
                self.present.add(weave.lines[place])
            else:
                below.setdefault(place, []).append(Piece(text))
        self._strangers = {piece for pieces in below.values() for piece in pieces}
        self._is_unrelated = bool(texts) and not place_of and any(piece.initial for piece in weave.lines)
        self.present |= self._strangers
        self.lines = below.get(-1, []) + [
            each for at, old in enumerate(weave.lines) for each in (old, *below.get(at, ()))
        ]

    def _place_half_renamed(self) -> None:
        """`git commit -a` after `mv` commits only the deletion. The rest of the rename then adds the whole file."""
        first = next((change for change in self.weave.changes if change.rename_from or not change.before), None)
        if first and first.rename_from and self.base.may_have(first):
            version = next(hunk.version for hunk in self.weave.hunks if hunk.change is first)
            self.present = self.weave.pieces_in(version - 1).difference(self.weave.aspects["name"].values())

    def _still_to_apply(self) -> dict[Piece, list[Event]]:
        """All events but those that the base shows to be applied. With a new line, what it replaced is applied too."""
        pieces = [piece for piece in self.weave.pieces if piece.events]
        applied = {piece: int(piece.initial != (piece in self.present)) for piece in pieces}
        waiting = [piece.events[0] for piece in pieces if applied[piece]]
        while waiting:
            for event in waiting.pop().pair:
                piece = event.piece
                needed = piece.events.index(event) + 1
                needed += piece.is_there(needed) != (piece in self.present)
                if applied[piece] < needed <= len(piece.events):
                    waiting += piece.events[applied[piece] : needed]
                    applied[piece] = needed
        return {piece: piece.events[applied[piece] :] for piece in pieces}

    def _cancel_what_was_taken_back(self) -> None:
        """Work that an undo, git or the operator's own hand has taken back is no longer anybody's to apply."""
        not_only_back = {event.hunk.version for event in self.weave.events if event is event.piece.events[0]}

        def takes_back(event: Event) -> bool:
            change = event.hunk.change
            only_back = event.hunk.version not in not_only_back
            return change is not None and (is_reversal(change) or (has_no_agent(change) and only_back))

        def redoes(earlier: Event, event: Event) -> bool:
            """A hook that stashes work may bring it back in one change with its own edits."""
            change = event.hunk.change
            return takes_back(earlier) and change is not None and (is_reversal(change) or has_no_agent(change))

        for piece, events in self.pending.items():
            self.pending[piece] = _cancelled(_cancelled(events, redoes), lambda _, event: takes_back(event))

    def _drop_round_trips(self) -> None:
        """Changes that together lead back to the base count as applied, if they are old enough to be."""
        spent = {hunk.version for hunk in self.weave.hunks if hunk.change is None or self.base.may_have(hunk.change)}
        spent -= {hunk.version for hunk in self.weave.hunks if hunk.change and hunk.change.seq in self.base.lacks}
        of_pieces = [({event.hunk.version for event in events}, len(events) % 2) for events in self.pending.values()]
        while open_ := {each for versions, odd in of_pieces if odd or versions - spent for each in versions} & spent:
            spent -= open_
        for piece, events in self.pending.items():
            self.pending[piece] = [event for event in events if event.hunk.version not in spent]


def _cancelled(events: Sequence[Event], cancels: Callable[[Event, Event], bool]) -> list[Event]:
    """A piece's events without each two in a row of which the second cancels the first."""
    kept: list[Event] = []
    for event in events:
        if kept and cancels(kept[-1], event):
            kept.pop()
        else:
            kept.append(event)
    return kept
