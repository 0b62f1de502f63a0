"""Formatting is nobody's work, so in a commit it goes with the lines that it lays out. Blocking."""

from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

from diffwalker.commit.base_file import BaseFile
from diffwalker.history.weave import Event, Piece, has_no_agent


class Layouts:
    """The events of one file that only lay its code out anew."""

    def __init__(self, file: BaseFile) -> None:
        self._file = file
        self._weave = file.weave
        self._groups: dict[int, dict[Event, set[Event]]] = {}  # By version.

    def around(self, events: set[Event]) -> set[Event]:
        """A selection with the formatting that it edited further, and that which tidied its lines afterwards.

        Its own formatting of lines that the base lacks is left out.
        """
        if blockers := self._file.blockers(events):
            found = self._unblocked(events)
            if found is None:
                contested = {event.piece for event in blockers}
                own = self._layout_of(event for event in events if event.piece in contested)
                found = self._unblocked(events - own) if own else None
            events = events if found is None else found
        versions = {event.hunk.version for event in events}
        first = min(versions, default=len(self._weave.states))
        for version, (change, _, _) in enumerate(self._weave.states[first:], first):
            if change and version not in versions and (change.format_only or has_no_agent(change)):
                events = self._tidied(events, version)
        return events

    def _unblocked(self, events: set[Event]) -> set[Event] | None:
        """Some events with all that blocks them, if that is only formatting."""
        while blockers := self._file.blockers(events):
            layout = self._layout_of(blockers)
            changes = {event.hunk.version: event.hunk.change for event in blockers - layout}
            if not all(change and change.format_only for change in changes.values()):
                return None
            # A new indentation, say, is right only for the whole file.
            events = events.union(layout, (event for event in self._weave.events if event.hunk.version in changes))
        return events

    def _tidied(self, events: set[Event], version: int) -> set[Event]:
        """A selection with what one change did to its lines alone."""
        added = {event.piece for event in self._file.effective(events) if event.adds}
        if not added:
            return events
        touching = (event for piece in added for event in piece.events if event.hunk.version == version)
        own = [
            event
            for event in touching
            if not event.adds
            and all(each.adds or each.piece in added or each.piece.text.isspace() for each in self._group(event))
        ]
        layout = self._layout_of([*own, *self._blank_lines_beside(added, version)], may_widen=False)
        return events if self._file.blockers(events | layout) else events | layout

    def _blank_lines_beside(self, pieces: set[Piece], version: int) -> Iterator[Event]:
        """The events with which one change put blank lines right above or below some pieces."""
        hunks = [hunk for hunk in self._weave.hunks if hunk.version == version and hunk.of_lines]
        blank = {each.piece: each for hunk in hunks for each in hunk.events if each.adds and each.piece.text.isspace()}
        lines = (each for each in self._weave.lines if blank and (each in blank or each.is_in(version - 1)))
        runs = [list(run) for _, run in groupby(lines, blank.__contains__)]
        for above, below in pairwise(runs):
            if above[-1] in pieces or below[0] in pieces:
                yield from (blank[piece] for piece in (*above, *below) if piece in blank)

    def _layout_of(self, events: Iterable[Event], may_widen: bool = True) -> set[Event]:
        """As few events as can be, with those of these that are formatting, which alone only lay code out anew."""
        by_version: dict[int, set[Event]] = {}
        for event in events:
            by_version.setdefault(event.hunk.version, set()).update(self._group(event))
        found: set[Event] = set()
        for version, fewest in by_version.items():
            hunks = {event for hunk in {each.hunk for each in fewest} for event in hunk.events}
            choices = (fewest, hunks) if may_widen else (fewest,)
            found.update(next((each for each in choices if each and self._is_layout(each, version)), ()))
        return found

    def _group(self, event: Event) -> set[Event]:
        """The events that laid out the same piece of code as this one. None did if it changed the code."""
        version = event.hunk.version
        if version not in self._groups:
            self._groups[version] = self._find_groups(version) if self._weave.has_lines else {}
        return self._groups[version].get(event, set())

    def _find_groups(self, version: int) -> dict[Event, set[Event]]:
        from diffwalker.content.formatting import split_edits

        split = split_edits(self._weave.states[version].path, self._text(version - 1), self._text(version))
        hunks = (hunk for hunk in self._weave.hunks if hunk.version == version and hunk.of_lines)
        at = {(event.adds, event.line): event for hunk in hunks for event in hunk.events}
        groups: dict[Event, set[Event]] = {}
        for edit in split.layout if split else ():
            places = [*((False, line) for line in edit.old_lines), *((True, line) for line in edit.new_lines)]
            group = {at[place] for place in places if place in at}
            groups |= dict.fromkeys(group, group)
        return groups

    def _is_layout(self, events: set[Event], version: int) -> bool:
        from diffwalker.content.formatting import is_format_only

        before = self._weave.pieces_in(version - 1)
        old, new = (
            b"".join(piece.text for piece in self._weave.lines if piece in pieces)
            for pieces in (before, before.symmetric_difference(event.piece for event in events))
        )
        return is_format_only(self._weave.states[version].path, old, new)

    def _text(self, version: int) -> bytes:
        return self._weave.text_of(self._weave.states[version].version)
