"""Lines that one turn wrote and a later one took out again. A tree looks the same with both turns as with neither.

Blocking, and pure but for reading bodies and earlier commits.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise

from diffwalker.commit.base import Picks
from diffwalker.commit.base_file import BaseFile, Placed
from diffwalker.history.weave import Event, Weave


def never_committed(
    picks: Picks, head: Mapping[Weave, Placed], earlier: Callable[[Weave], Iterable[Placed]]
) -> frozenset[int]:
    """The chosen changes that a later turn took out, where the rest shows that their own turn is not committed.

    `earlier` gives a file as the session's commits had it.
    """
    firsts = {weave: _taken_out_later(events, head[weave]) for weave, events in picks.items()}
    if not any(firsts.values()):
        return frozenset()
    files = {weave: BaseFile(weave, head[weave], events) for weave, events in picks.items()}
    begun = {_turn(event) for file in files.values() for event in file.applied}
    unfinished = {_turn(event) for file in files.values() for event in file.open_events()}
    # A turn with nothing else to go by is as the selection is. `--each-turn` must not dig up what is long over.
    is_all_new = not any(file.has_any(picks[weave]) for weave, file in files.items())
    found = set[int]()
    for weave, events in firsts.items():
        hidden = events - files[weave].open_events()
        hidden = {each for each in hidden if _turn(each) not in begun and (is_all_new or _turn(each) in unfinished)}
        if hidden:
            had = {_turn(event) for placed in earlier(weave) for event in BaseFile(weave, placed).applied}
            found.update(each.hunk.change.seq for each in hidden if each.hunk.change and _turn(each) not in had)
    return frozenset(found)


def _taken_out_later(events: set[Event], placed: Placed) -> set[Event]:
    return {
        first
        for piece in {event.piece for event in events}
        for first, second in pairwise(piece.events)
        if first in events and _turn(first) not in (None, _turn(second))
        if second.hunk.change and second.hunk.change.batch.source != "git" and placed.may_have(second.hunk.change)
    }


def _turn(event: Event) -> int | None:
    turn = event.hunk.change and event.hunk.change.attribution.turn
    return turn.number if turn else None
