"""A selection as a patch for HEAD, which also applies among the patches of the rest. Blocking."""

from collections.abc import Sequence
from typing import NamedTuple

from diffwalker.commit.base import Base, Picks
from diffwalker.commit.base_file import BaseFile, Placed
from diffwalker.commit.plan import Placement, Recorded, files_to_commit
from diffwalker.commit.repository import Repository
from diffwalker.content.bodies import Bodies
from diffwalker.history.changeset import Delta
from diffwalker.history.selection import Selection
from diffwalker.history.versions import changes_of, chosen_events
from diffwalker.history.weave import Event, weaves
from diffwalker.model.changes import Change


class Patch(NamedTuple):
    """Deltas, and for each path the places between its old lines where other work lies. Context ends there."""

    deltas: list[Delta]
    cuts: dict[str, set[int]]
    committed: Sequence[Change] = ()  # Those left out, since HEAD has them.


def selection_patch(selection: Selection, recorded: Recorded, repository: Repository | None, bodies: Bodies) -> Patch:
    """What `commit` would add to HEAD. If that is nothing, what the selection once added to the session's start.

    Work that the selection cannot do without is taken as given, so its patch applies after that work's.
    """
    files = files_to_commit(selection, recorded)
    if repository:
        placement = Placement.of(files, selection, recorded, repository, bodies)
        head, index = (placement.base(tree, bodies) for tree in (placement.head, placement.staged))
        # The patches before this one may have been applied to the index.
        chosen = [
            file if index.files[weave].has_any(placement.picks[weave]) else index.files[weave]
            for weave, file in head.files.items()
        ]
        base = Base(chosen, bodies)
        lacking = base.lacking(placement.picks)
        if lacking and all(obstacle.direct for obstacle in base.obstacles(lacking)):
            committed = (event for file in chosen for event in placement.picks[file.weave] & file.applied)
            return _patch(base, lacking)._replace(committed=changes_of(committed))
    picks = {weave: chosen_events(weave, selection, recorded.reviewed) for weave in weaves(files, bodies.read)}
    start = []
    for weave in picks:
        _, path, version = weave.states[0]
        start.append(BaseFile(weave, Placed(path, version), as_it_was=True))
    base = Base(start, bodies)
    return _patch(base, base.lacking(picks))


def _patch(base: Base, picks: Picks) -> Patch:
    deltas, cuts = [], {}
    for weave, events in picks.items():
        # Where the selection and what it needs build on each other, they cannot be told apart.
        needed = base.with_needed(weave, events) - events
        is_mixed = bool(base.files[weave].blockers(needed))
        if not is_mixed:
            base.take({weave: needed})
        where = _cuts(base.files[weave], events)
        for delta in base.take({weave: events | needed}):
            deltas.append(delta._replace(mixed=is_mixed))
            cuts[delta.path] = where
    return Patch(sorted(deltas, key=lambda delta: delta.path), cuts)


def _cuts(file: BaseFile, events: set[Event]) -> set[int]:
    cuts, line = set(), 0
    for piece in file.lines:
        following = line + (piece in file.present)
        if piece.events and (pending := file.pending[piece]) and events.isdisjoint(pending):
            cuts |= {line, following}
        line = following
    return cuts
