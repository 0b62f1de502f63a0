"""The diff of a turn, without the lines that others wrote in the same files meanwhile."""

import asyncio
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from diffwalker.content.bodies import Bodies, UnavailableError
from diffwalker.content.merge import ConflictError
from diffwalker.history.changeset import Delta, by_file
from diffwalker.history.selection import Selection
from diffwalker.history.timeline import Timeline
from diffwalker.model.changes import Change, same_state
from diffwalker.undo.reversal import FileState, Transition, reverse


class OwnDelta(NamedTuple):
    """A turn's change to one file. If it is `mixed`, it also holds lines of others that could not be left out."""

    delta: Delta
    mixed: bool = False


async def own_deltas(timeline: Timeline, deltas: Sequence[Delta], turn: int, bodies: Bodies) -> list[OwnDelta]:
    """A turn's net deltas with only its own lines.

    The after side stays the recorded one, so its lines can be annotated. The before side may be one that never
    existed, and only `bodies` can read it.
    """
    if not deltas:
        return []
    first, last = min(delta.first_seq for delta in deltas), max(delta.last.seq for delta in deltas)
    changes = await timeline.changes(first - 1, last)
    return await asyncio.to_thread(separate, deltas, changes, Selection(turn=turn), bodies)


def separate(deltas: Sequence[Delta], changes: Sequence[Change], own: Selection, bodies: Bodies) -> list[OwnDelta]:
    """The deltas with only `own`'s lines. `changes` are everybody's, over the time that the deltas span. Blocking."""
    files = {change.seq: file for file in by_file(changes) for change in file}
    found = []
    for delta in deltas:
        between = [
            change for change in files.get(delta.last.seq, ()) if delta.first_seq <= change.seq <= delta.last.seq
        ]
        found.append(_own_delta(delta, between, own, bodies))
    return [each for each in found if each.delta.rename_from or not same_state(each.delta.before, each.delta.after)]


def _own_delta(delta: Delta, changes: Sequence[Change], own: Selection, bodies: Bodies) -> OwnDelta:
    if delta.after is None or all(map(own.chooses, changes)):
        return OwnDelta(delta)
    scratch = Bodies(bodies.read)  # `bodies` lives long, so it keeps the result alone.
    empty = scratch.new_version(b"", delta.after)
    runs = [
        [Transition(FileState("", change.before or empty), FileState("", change.after or empty)) for change in group]
        for is_own, group in groupby(changes, key=own.chooses)
        if is_own
    ]
    try:
        before = reverse(runs, FileState("", delta.after), scratch, adjacent=True).version
        assert before is not None
        if delta.before is None and before.size == 0:
            return OwnDelta(delta)
        bodies.hold(before, scratch.checked(before))
    except (ConflictError, UnavailableError):
        return OwnDelta(delta, mixed=True)
    return OwnDelta(delta._replace(before=before))
