"""Attribution: who made a change, going by the room's stick and by the tool calls that hooks reported."""

import asyncio
import math
import sqlite3
import time
from collections import deque
from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from diffwalker.database import CommitWatcher
from diffwalker.errors import WalkError
from diffwalker.model.changes import NOBODY, Attribution, Turn
from diffwalker.model.status import RoomState
from diffwalker.recorder.batcher import Moment
from diffwalker.rooms.builtin.activity import EDIT, ToolCall, calls_since
from diffwalker.rooms.builtin.database import open_room, room_path
from diffwalker.rooms.current import CurrentRoom

# How long a call counts as running when no hook has reported its other end.
EDIT_SECONDS = 30.0
SHELL_SECONDS = 600.0
# File times come from a coarser clock than the hooks read, and some tools report before their write has landed.
_CLOCK_SLACK = 0.02
_LATE_WRITE_SECONDS = 2.0
# After a longer gap in observation, a call can no longer be assumed to be all that happened to a file.
_BRIEF_GAP_SECONDS = 10.0

_LATE_HOOK_SECONDS = 120.0
_MOST_REMEMBERED = 5000
_SHARPENED = -1  # Stands for the sequence number of a change that has had its one second chance.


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


class Credited(NamedTuple):
    sighting: Sighting
    by_room: Attribution
    attribution: Attribution


class Attributor:
    def __init__(self, workspace: Path, link: CurrentRoom) -> None:
        self._workspace = str(workspace)
        self._link = link
        self._pulse = CommitWatcher(room_path())
        self._calls: list[ToolCall] = []
        self._review_from = math.inf  # Changes written since then may deserve other credit by now.
        self._recent: deque[tuple[int, Credited]] = deque(maxlen=_MOST_REMEMBERED)

    def close(self) -> None:
        self._pulse.close()

    def now(self) -> Moment:
        return Moment(time.time(), self._link.sample())

    async def hear_hooks(self) -> None:
        if self._pulse.changed():
            try:
                calls = await asyncio.to_thread(self._read_calls)
                self._review_from = min(self._review_from, earliest_news(self._calls, calls))
                self._calls = calls
            except (sqlite3.Error, OSError, WalkError):
                self._pulse.close()  # Recording needs no hooks. The next look starts over.

    def credit(self, sightings: Sequence[tuple[Sighting, Attribution]]) -> list[Credited]:
        """Each sighting comes with the stick's verdict, which a tool call can improve on."""
        spent = self._spent() if self._calls else set()
        return [Credited(sighting, room, self._best(sighting, room, spent)) for sighting, room in sightings]

    def remember(self, first_seq: int, credited: Sequence[Credited]) -> None:
        self._recent.extend(enumerate(credited, first_seq))
        if self._calls:  # One may have been reported while these were being written.
            self._review_from = min(self._review_from, *(each.sighting.written_at for each in credited))

    def revised_attributions(self) -> dict[int, Attribution]:
        """Sharper attributions for recent changes. None is sharpened twice, and a hook's word is final."""
        while self._recent and self._recent[0][1].sighting.written_at < time.time() - _LATE_HOOK_SECONDS:
            self._recent.popleft()
        review_from, self._review_from = self._review_from, math.inf
        if review_from == math.inf:
            return {}
        spent, sharper = self._spent(), {}
        # Newest first: a call whose start is unknown explains the file's last change, not its first.
        for index, (seq, (sighting, room, old)) in reversed(list(enumerate(self._recent))):
            if old.kind == "hook" or seq == _SHARPENED or sighting.written_at < review_from:
                continue
            new = self._best(sighting, room, spent)
            if new.tool_call_id and (new.kind == "hook" or old == room):
                sharper[seq] = new
                spent.add((new.tool_call_id, sighting.paths[0]))
                self._recent[index] = (_SHARPENED, Credited(sighting, room, new))
        return sharper

    def _best(self, sighting: Sighting, room: Attribution, spent: set[tuple[str, str]]) -> Attribution:
        call = naming_call(sighting, self._calls, spent) or lone_shell_call(sighting, self._calls)
        return by_call(call, self._link.identity(call.agent_id, call.harness_session), room) if call else room

    def _spent(self) -> set[tuple[str, str]]:
        return {
            (credited.attribution.tool_call_id, credited.sighting.paths[0])
            for _, credited in self._recent
            if credited.attribution.tool_call_id
        }

    def _read_calls(self) -> list[ToolCall]:
        with closing(open_room(timeout=0.1)) as room:
            return calls_since(room, self._workspace, time.time() - _LATE_HOOK_SECONDS)
