"""Putting a selection into a base tree: the file versions that result, or the changes that it cannot do without.

Blocking, and pure but for reading bodies.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from diffwalker.commit.base_file import BaseFile, Placed
from diffwalker.commit.layouts import Layouts
from diffwalker.content.bodies import Bodies
from diffwalker.history.changeset import Delta
from diffwalker.history.versions import behind, changes_of, names_of
from diffwalker.history.weave import Event, Weave
from diffwalker.model.changes import Change, Version, same_state

Picks = Mapping[Weave, set[Event]]  # A selection, as the events that it means in each file.


class Obstacle(NamedTuple):
    """Why a file's part of a selection cannot stand alone.

    `direct` wrote what it edits, and `needed` are those with all that they need in turn. With none, the base lacks
    something that was never recorded.
    """

    path: str
    direct: Sequence[Change] = ()
    needed: Sequence[Change] = ()


class Base:
    """The files of a tree that a selection reaches. It takes in one part of the selection after another."""

    def __init__(self, files: Iterable[BaseFile], bodies: Bodies) -> None:
        self.files = {file.weave: file for file in files}
        self._layouts = {weave: Layouts(file) for weave, file in self.files.items()}
        self._bodies = bodies
        self._now = {weave: (file.base.path, file.base.version) for weave, file in self.files.items()}

    def lacking(self, picks: Picks) -> dict[Weave, set[Event]]:
        """What of a selection would change something here, with the formatting that it needs."""
        found = {weave: self._layouts[weave].around(picks[weave]) for weave in self.files if weave in picks}
        return {weave: events for weave, events in found.items() if self.files[weave].effective(events)}

    def obstacles(self, picks: Picks) -> list[Obstacle]:
        found = []
        for weave, events in picks.items():
            file, path = self.files[weave], weave.changes[-1].path
            needed = self.with_needed(weave, events, whole_changes=True)
            if file.rests_on_unrecorded(needed):
                found.append(Obstacle(path))
            elif direct := file.blockers(events):
                found.append(Obstacle(path, changes_of(direct), changes_of(needed - events)))
        return found

    def with_needed(self, weave: Weave, events: set[Event], whole_changes: bool = False) -> set[Event]:
        """Some events and all that block them, with the rest of their hunks or of their changes."""
        while blockers := self.files[weave].blockers(events):
            versions, hunks = {each.hunk.version for each in blockers}, {each.hunk for each in blockers}
            if whole_changes:
                hunks = {hunk for hunk in weave.hunks if hunk.version in versions}
            events = events.union(*(hunk.events for hunk in hunks))
        return events

    def take(self, picks: Picks) -> list[Delta]:
        """Apply a selection that has no obstacle, and return what that did to each file."""
        deltas = []
        for weave, events in picks.items():
            file, (old_path, before) = self.files[weave], self._now[weave]
            changes = changes_of(file.effective(events))
            if not changes:
                continue
            file.apply(events)
            name = file.value("name")
            like = before or next(version for _, _, version in reversed(weave.states) if version)
            path, after = self._now[weave] = (str(name), file.version(like, self._bodies)) if name else (old_path, None)
            rename_from = old_path if before and path != old_path else None
            if rename_from or not same_state(before, after):
                deltas.append(behind(Delta(path, rename_from, before, after, changes[-1], changes[0].seq), changes))
        return sorted(deltas, key=lambda delta: delta.path)


def places(
    files: Sequence[Sequence[Change]], tree: Mapping[str, Version], may_have: Callable[[Change], bool]
) -> dict[int, Placed]:
    """Where each file is in a tree, by the number of its first change. Several may have had one name in turn."""
    holders: dict[str, list[tuple[int, Sequence[Change]]]] = {}
    for file in files:
        for name in names_of(file):
            since = next(change for change in file if name in (change.rename_from, change.path))
            holders.setdefault(name, []).append((since.seq if since.path == name else 0, file))

    def owner(name: str) -> Sequence[Change]:
        rivals = [file for _, file in sorted(holders[name], key=lambda holder: holder[0])]
        for file in reversed(rivals):
            sides = [
                side
                for each in file
                for side in ((each.rename_from or each.path, each.before), (each.path, each.after))
            ]
            if any(path == name and same_state(version, tree[name]) for path, version in sides):
                return file
        # By its content it could be any of them. Each keeps the name until the tree has it under a later one.
        return next((file for file in rivals if not tree.keys() & _names_after(file, name)), rivals[-1])

    found = {}
    for file in files:
        names = names_of(file)
        owned = [name for name in names if name in tree and (len(holders[name]) == 1 or owner(name) is file)]
        found[file[0].seq] = Placed(owned[-1], tree[owned[-1]], may_have) if owned else Placed(names[0], None, may_have)
    return found


def _names_after(file: Sequence[Change], name: str) -> list[str]:
    names = names_of(file)
    return names[names.index(name) + 1 :]
