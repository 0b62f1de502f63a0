"""From a selection to file versions: which events of each file's weave it means, and the files with or without them.

A `Standing` is any version of a file, to which events can be applied. Here they are taken out of recorded versions, for
a diff or an undo; a commit applies them to HEAD's. Blocking, and pure but for reading bodies.
"""

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple, Self

from diffwalker.base.errors import UsageError, WalkError
from diffwalker.base.text import count
from diffwalker.content.bodies import Bodies
from diffwalker.history.changeset import Delta, by_file, net
from diffwalker.history.filters import Filter
from diffwalker.history.selection import Selection
from diffwalker.history.timeline import Span, Timeline
from diffwalker.history.weave import Aspect, Event, Piece, Weave, weaves
from diffwalker.model.changes import Change, Version, same_state


class Reviewed(NamedTuple):
    """What is reviewed of one file: whole changes, and some lines of the diff from change `first_seq` to its last."""

    seqs: Collection[int] = ()
    first_seq: int = 0
    lines: Collection[int] = ()
    old_lines: Collection[int] = ()


class Selected(NamedTuple):
    """A selection's part in one file. The delta's after side was recorded; its before side may never have existed."""

    delta: Delta
    changes: list[Change]


def names_of(file: Sequence[Change]) -> list[str]:
    """The paths that a file has had, oldest first."""
    return list(dict.fromkeys(name for change in file for name in (change.rename_from, change.path) if name))


def chosen_files(changes: Iterable[Change], selection: Selection) -> list[list[Change]]:
    """All the changes of each file that a selection reaches. A whole path means that file alone."""
    files = [file for file in by_file(changes) if any(map(selection.chooses, file))]
    if pattern := selection.path:
        named = [file for file in files if pattern in names_of(file)]
        files = named or [file for file in files if any(map(Filter(pattern).admits_path, names_of(file)))]
    if selection.has_lines and len(files) > 1:
        raise UsageError(f"Lines belong to one file, and this covers {count(len(files), 'file')}.", "Give --path.")
    return files


def chosen_events(weave: Weave, selection: Selection, reviewed: Mapping[int, Reviewed]) -> set[Event]:
    """What a selection means in one file. `reviewed` has each file under the number of its first change."""
    events = _events_of(weave, selection.chooses)
    whole = events
    if selection.has_lines:
        events = _of_lines(weave, events, selection)
    if selection.definition:
        events = _of_definition(weave, events, selection.definition)
    if selection.reviewed:
        events = events & _reviewed(weave, reviewed.get(weave.changes[0].seq, Reviewed()))
    return events if events is whole else events | _existence(weave, events)


def without(
    changes: Iterable[Change], selection: Selection, bodies: Bodies, reviewed: Mapping[int, Reviewed] | None = None
) -> list[Selected]:
    """A selection's part in each file, in order of path. `changes` are everybody's, from the first chosen one on."""
    found = []
    for weave in weaves(chosen_files(changes, selection), bodies.read):
        if events := chosen_events(weave, selection, reviewed or {}):
            # Lines and definitions are parts of the diff of all the chosen changes, so they keep its after side.
            shown = events if selection.reviewed else _events_of(weave, selection.chooses)
            found.append(Selected(_delta_without(weave, events, bodies, shown), changes_of(events)))
    return sorted((each for each in found if _is_a_change(each.delta)), key=lambda each: each.delta.path)


def own_deltas(
    deltas: Sequence[Delta], changes: Sequence[Change], chooses: Callable[[Change], bool], bodies: Bodies
) -> list[Delta]:
    """Net deltas with the lines of some changes alone. `changes` are everybody's, over the time that they span."""
    files = {change.seq: file for file in by_file(changes) for change in file}
    found, shared = list[Delta](), []
    for delta in deltas:
        between = [each for each in files.get(delta.last.seq, ()) if delta.first_seq <= each.seq <= delta.last.seq]
        own = list(filter(chooses, between))
        if len(own) == len(between):
            found.append(behind(delta, own))
        elif own and len(own) == between.index(own[-1]) + 1 - between.index(own[0]):
            found += [behind(each, own) for each in net(own)]
        elif own:
            shared.append(between[between.index(own[0]) : between.index(own[-1]) + 1])
    found += [_delta_without(weave, _events_of(weave, chooses), bodies) for weave in weaves(shared, bodies.read)]
    return sorted(filter(_is_a_change, found), key=lambda delta: delta.path)


async def own_changeset(timeline: Timeline, span: Span, wanted: Filter, bodies: Bodies) -> list[Delta]:
    """The net change of a span. That of a turn or an agent has their lines alone."""
    deltas = await timeline.net(span, wanted)
    if not deltas or (span.turn is None and not wanted.agent):
        return deltas
    first, last = min(delta.first_seq for delta in deltas), max(delta.last.seq for delta in deltas)
    in_turn = Selection(turn=span.turn)

    def chooses(change: Change) -> bool:
        return in_turn.chooses(change) and wanted.admits_agent(change.attribution.agent)

    return await asyncio.to_thread(own_deltas, deltas, await timeline.changes(first - 1, last), chooses, bodies)


def changes_of(events: Iterable[Event]) -> list[Change]:
    """The changes behind some events, oldest first."""
    by_seq = {change.seq: change for event in events if (change := event.hunk.change)}
    return [by_seq[seq] for seq in sorted(by_seq)]


class Standing:
    """A version of a file as pieces of its weave, with each piece's events that can still be applied to it, in order.

    Going `backward`, to apply an event is to take it out.
    """

    def __init__(
        self, weave: Weave, present: set[Piece], pending: dict[Piece, list[Event]], backward: bool = False
    ) -> None:
        self.weave = weave
        self.lines = weave.lines
        self.present = present
        self.pending = pending
        self._backward = backward

    @classmethod
    def looking_back(cls, weave: Weave, version: int) -> Self:
        """A recorded version, from which the events that led to it can be taken out."""
        pending = {
            piece: [event for event in reversed(piece.events) if event.hunk.version <= version]
            for piece in weave.pieces
            if piece.events
        }
        return cls(weave, weave.pieces_in(version), pending, backward=True)

    def effective(self, events: Collection[Event]) -> list[Event]:
        """Those of some events that are still to be applied, less each two that cancel out."""
        found: list[Event] = []
        for piece in {event.piece for event in events}:
            kept: list[Event | None] = []
            for event in self.pending.get(piece, ()):
                if event in events and kept and kept[-1]:
                    kept.pop()
                else:
                    kept.append(event if event in events else None)
            found += filter(None, kept)
        return found

    def blockers(self, events: Collection[Event]) -> set[Event]:
        """The other events without which these cannot be applied: they bring about the lines that these change."""
        found: set[Event] = set()
        state: dict[Piece, bool] = {}
        for event in self.effective(events):
            piece, adds = event.piece, event.adds != self._backward
            if state.get(piece, piece in self.present) == adds:
                found.update(self.pending[piece][: self.pending[piece].index(event)])
            state[piece] = adds
        return found.difference(events)

    def apply(self, events: Collection[Event]) -> None:
        """Events that are blocked only leave their pieces as they would have."""
        for event in self.effective(events):
            piece = event.piece
            (self.present.add if event.adds != self._backward else self.present.discard)(piece)
            self.pending[piece] = self.pending[piece][self.pending[piece].index(event) + 1 :]

    def value(self, aspect: Aspect) -> object:
        """The file's name, mode or body, if it has one that the weave knows."""
        pieces = self.weave.aspects[aspect]
        return next((value for value, piece in reversed(pieces.items()) if piece in self.present), None)

    def version(self, like: Version, bodies: Bodies) -> Version:
        """What the file holds. What the weave does not say is as in `like`."""
        mode, sha256 = self.value("mode"), self.value("body")
        recorded = [version for _, _, version in self.weave.states if version]
        if self.weave.has_lines:
            body = self.weave.body_of([piece.text for piece in self.lines if piece in self.present])
            content = bodies.new_version(body, recorded[-1])
        else:
            content = next((version for version in recorded if version.sha256 == sha256), like)
        like = next((version for version in recorded if version.mode == mode != like.mode), like)
        return content._replace(mode=like.mode, permissions=like.permissions)


def _events_of(weave: Weave, chooses: Callable[[Change], bool]) -> set[Event]:
    chosen = {change.seq for change in weave.changes if chooses(change)}
    return {event for hunk in weave.hunks if hunk.change and hunk.change.seq in chosen for event in hunk.events}


def behind(delta: Delta, changes: Sequence[Change]) -> Delta:
    """A delta that says which changes it is made of."""
    guessed = tuple(change.seq for change in changes if change.attribution.is_guess)
    return delta._replace(seqs=tuple(change.seq for change in changes), guessed=guessed)


def _is_a_change(delta: Delta) -> bool:
    return bool(delta.rename_from) or not same_state(delta.before, delta.after)


def _delta_without(weave: Weave, events: set[Event], bodies: Bodies, shown: set[Event] | None = None) -> Delta:
    """From the file without some events to the file as the last of them, or of those `shown`, left it.

    Where others have rewritten those lines in between, their edits are taken out too, and the delta is `mixed`.
    """
    own = changes_of(events)
    standing, mixed = _taken_out(weave, events, shown)
    last, name = changes_of(shown or events)[-1], standing.value("name")
    like = last.after or last.before
    has_content = any(piece in standing.present for piece in weave.lines)
    before = standing.version(like, bodies) if like and (name or has_content) else None
    old_path = str(name or last.path)
    path = last.path if last.after else old_path
    former = tuple((change.rename_from, change.seq) for change in own if change.rename_from)
    delta = Delta(path, old_path if old_path != path else None, before, last.after, last, own[0].seq, former, mixed)
    return behind(delta, own)


def _taken_out(weave: Weave, events: set[Event], shown: set[Event] | None = None) -> tuple[Standing, bool]:
    """The before side of `_delta_without`, and whether other events had to be taken out too."""
    standing, taken = Standing.looking_back(weave, max(event.hunk.version for event in shown or events)), set(events)
    while blockers := standing.blockers(taken):
        taken.update(each for event in blockers for each in event.pair)
    standing.apply(taken)
    return standing, len(taken) > len(events)


def _sides(weave: Weave, events: set[Event]) -> tuple[list[Piece], list[Piece]]:
    """The lines on each side of the diff that shows some events."""
    before, after = _taken_out(weave, events)[0].present, weave.pieces_in(max(each.hunk.version for each in events))
    return [piece for piece in weave.lines if piece in before], [piece for piece in weave.lines if piece in after]


def _of_lines(weave: Weave, events: set[Event], selection: Selection) -> set[Event]:
    """The events on some lines of their diff. Unless old lines are given, a new line means those it replaced too."""
    path = weave.changes[-1].path
    if not weave.has_lines:
        raise UsageError(f"{path} has no lines to choose from.", "Leave out --lines.")
    before, after = _sides(weave, events) if events else ([], [])
    lines, gone = selection.lines or range(0), set(before).difference(after)
    pieces = set(after[lines.start : lines.stop]).difference(before)
    if selection.old_lines is not None:
        pieces |= gone.intersection(before[selection.old_lines.start : selection.old_lines.stop])
    elif lines.start < max(len(after), 1):
        # Removed lines have no number on the after side: those among the lines count, or else those next to them.
        places = {piece: place for place, piece in enumerate(weave.lines)}
        edges, stop = [-1, *map(places.__getitem__, after), len(places)], min(lines.stop, len(after))
        removed = gone - {each.piece for each in _leading_to(set(after).difference(before), events, set(after))}
        pieces |= removed.intersection(weave.lines[edges[lines.start + 1] : edges[stop]])
        pieces = pieces or removed.intersection(weave.lines[edges[lines.start] + 1 : edges[stop + 1]])
    if not (found := _leading_to(pieces, events, set() if selection.old_lines is None else gone, set(after))):
        raise WalkError(
            f"None of those lines of {path} was changed there; it then had {count(len(after), 'line')}.",
            "--lines counts on the after side of the diff, and --old-lines on its before side.",
        )
    return found


def _of_definition(weave: Weave, events: set[Event], name: str) -> set[Event]:
    """The events within a function or class, on either side of their diff, and under the name that it had before."""
    from diffwalker.content.outline import outline_of

    if not (events and weave.has_lines):
        return set()
    sides = _sides(weave, events)
    changed = set(sides[0]).symmetric_difference(sides[1])
    old, new = (outline_of(weave.changes[-1].path, b"".join(piece.text for piece in side)) for side in sides)
    named = [outline.named(name) if outline else [] for outline in (old, new)]
    if old and new and not named[0]:
        headings = {sides[1][each.line] for each in named[1]}
        replaced = {event.piece for event in _leading_to(headings, events, set(sides[1]))}
        named[0] = [
            each for each in old.definitions if sides[0][each.line] in replaced and not new.named(each.qualified)
        ]
    pieces: set[Piece] = set()
    for side, definitions in zip(sides, named, strict=True):
        for definition in definitions:
            start, stop = definition.lines.start, definition.lines.stop
            pieces.update(side[start:stop])
            if not all(named):  # The blank lines that set it apart came or went with it.
                above, below = (
                    list(takewhile(lambda piece: piece in changed and piece.text.isspace(), lines))
                    for lines in (reversed(side[:start]), side[stop:])
                )
                pieces.update(above or below)
    return _leading_to(pieces & changed, events, *map(set, sides))


def _leading_to(pieces: set[Piece], events: set[Event], *named: set[Piece]) -> set[Event]:
    """The events on some pieces, and on all that came before or after those in their place, but for `named` ones."""
    found: set[Event] = set()
    waiting = list(pieces)
    while waiting:
        for event in events.intersection(waiting.pop().events) - found:
            found.add(event)
            others = (each.piece for each in event.pair if each.adds != event.adds)
            waiting += [piece for piece in others if not any(piece in side for side in named)]
    return found


def _reviewed(weave: Weave, reviewed: Reviewed) -> set[Event]:
    events = _events_of(weave, lambda change: change.seq in reviewed.seqs and not change.attribution.is_git)
    if weave.has_lines and (reviewed.lines or reviewed.old_lines):
        later = _events_of(weave, lambda change: change.seq >= reviewed.first_seq)
        if later:
            before, after = _sides(weave, later)
            pieces = {piece for line, piece in enumerate(after) if line in reviewed.lines}
            pieces |= {piece for line, piece in enumerate(before) if line in reviewed.old_lines}
            events |= _leading_to(pieces, later, set(before), set(after))
    return events


def _existence(weave: Weave, events: set[Event]) -> set[Event]:
    """The creation of a file goes with any of the lines that it was made with, and its deletion with all of them."""
    found: set[Event] = set()
    for aspects in (hunk for hunk in weave.hunks if hunk.change and not hunk.of_lines):
        assert aspects.change
        lines = [event for event in weave.events if event.hunk.version == aspects.version and event.hunk.of_lines]
        is_made = aspects.change.before is None and not events.isdisjoint(lines)
        if is_made or (aspects.change.after is None and lines and events.issuperset(lines)):
            found.update(aspects.events)
    return found
