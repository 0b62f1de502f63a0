"""Who gets the credit for a change. Pure."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from diffwalker.model.changes import NOBODY, Attribution, Turn
from diffwalker.model.status import RoomState
from diffwalker.rooms.activity import EDIT, ToolCall

# How long a call counts as running when no hook has reported its other end.
EDIT_SECONDS = 30.0
SHELL_SECONDS = 600.0
# File times come from a coarser clock than the hooks read, and some tools report before their write has landed.
_CLOCK_SLACK = 0.02
_LATE_WRITE_SECONDS = 2.0
# After a longer gap in observation, a call can no longer be assumed to be all that happened to a file.
_BRIEF_GAP_SECONDS = 10.0


class Sighting(NamedTuple):
    """What is known of when a change was made: after `since`, and last at `written_at`."""

    paths: tuple[str, ...]
    since: float
    written_at: float
    recovered: bool = False


def by_room(opened: RoomState, closed: RoomState, recovered: bool = False) -> Attribution:
    """The stick's verdict on a window of time. A claim in between shows in the turn, even if the owner is the same."""
    same_room = opened.room_id == closed.room_id
    claimed_between = same_room and opened.turn_id != closed.turn_id
    if opened.owner is None and closed.owner is None and not claimed_between:
        return NOBODY
    if not same_room or claimed_between or opened.owner != closed.owner:
        return NOBODY if recovered else Attribution("multi_owner")
    turn = Turn(f"{closed.room_id}:{closed.turn_id}", closed.owner, number=closed.turn_id)
    return Attribution("inferred" if closed.shared else "owner", closed.owner, turn=turn)


def naming_call(sighting: Sighting, calls: Sequence[ToolCall], spent: Collection[tuple[str, str]]) -> ToolCall | None:
    """The call that named the file and ran when it was written.

    `spent` holds each call and path that already explains a change. Such a call gets no benefit of the doubt.
    """
    if sighting.recovered and sighting.written_at - sighting.since > _BRIEF_GAP_SECONDS:
        return None
    at = sighting.written_at
    ranked = []
    for call in calls:
        if call.kind != EDIT or call.paths.isdisjoint(sighting.paths):
            continue
        start, end = _window(call, SHELL_SECONDS if call.agent_id.startswith("human:") else EDIT_SECONDS)
        fresh = (call.call_id, sighting.paths[0]) not in spent
        if start <= at <= end and (fresh or call.started_at is not None):
            ranked.append(((0, end - start), call))
        elif fresh and end < at <= end + _LATE_WRITE_SECONDS:
            ranked.append(((1, at - end), call))
    return min(ranked, key=lambda entry: entry[0])[1] if ranked else None


def lone_shell_call(sighting: Sighting, calls: Sequence[ToolCall]) -> ToolCall | None:
    """The shell call that was running when the file was written, if no other agent had one running too."""
    if sighting.recovered and sighting.written_at - sighting.since > _BRIEF_GAP_SECONDS:
        return None
    running = []
    for call in calls:
        # With no known start, a shell call could claim whatever happened before it.
        start, end = _window(call, SHELL_SECONDS if call.started_at is not None else _LATE_WRITE_SECONDS)
        if call.kind != EDIT and start <= sighting.written_at <= end:
            running.append(call)
    return running[-1] if len({call.agent_id for call in running}) == 1 else None


def by_call(call: ToolCall, agent: str, room: Attribution) -> Attribution:
    """`agent` is the caller under the name that the room knows it by; `room` is the stick's verdict."""
    holds_stick = room.agent == agent
    if call.kind != EDIT and holds_stick:
        return room
    prompt = None if call.turn_id is None else Turn(f"prompt:{call.turn_id}", agent, call.turn_title)
    turn = room.turn if holds_stick and prompt is None else prompt
    return Attribution("hook" if call.kind == EDIT else "inferred", agent, call.call_id, turn)


def earliest_news(known: Sequence[ToolCall], calls: Sequence[ToolCall]) -> float:
    """The earliest write that the calls which began or ended since we last looked could explain."""
    old = {(call.call_id, call.ended_at) for call in known}
    news = (call for call in calls if (call.call_id, call.ended_at) not in old)
    return min((_window(call, SHELL_SECONDS)[0] for call in news), default=math.inf)


def _window(call: ToolCall, longest: float) -> tuple[float, float]:
    """A call that waited for permission began long before it wrote, so a finished one is measured from its end."""
    if call.ended_at is None:
        start = call.started_at or 0.0
        return start - _CLOCK_SLACK, start + longest
    return max(call.started_at or 0.0, call.ended_at - longest) - _CLOCK_SLACK, call.ended_at
