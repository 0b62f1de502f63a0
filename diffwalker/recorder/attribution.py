"""Attribution: who made a change, going by the room's stick and by the tool calls that hooks reported."""

import asyncio
import logging
import math
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

from diffwalker.base.database import CommitWatcher
from diffwalker.base.errors import WalkError
from diffwalker.model.changes import NOBODY, Attribution, Turn, is_person
from diffwalker.model.status import RoomState
from diffwalker.recorder.batcher import Moment
from diffwalker.rooms.builtin.activity import EDIT, ToolCall, calls_since
from diffwalker.rooms.builtin.database import open_room, room_path
from diffwalker.rooms.current import CurrentRoom

log = logging.getLogger(__name__)

T = TypeVar("T")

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
_REVISED = -1  # Stands for the sequence number of a change whose attribution has been revised, which happens once.


class Sighting(NamedTuple):
    """What is known of when a change was made: after `since`, and last at `written_at`."""

    paths: tuple[str, ...]
    since: float
    written_at: float
    recovered: bool = False


def by_room(opened: RoomState, closed: RoomState, recovered: bool = False) -> Attribution:
    """Who held the stick for a window of time. A claim in between shows in the turn, even if the owner is the same."""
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

    `spent` holds each call and path that already explains a change. Such a call must have a known start,
    and the write must lie within its window.
    """
    if sighting.recovered and sighting.written_at - sighting.since > _BRIEF_GAP_SECONDS:
        return None
    at = sighting.written_at
    ranked = []
    for call in calls:
        if call.kind != EDIT or call.paths.isdisjoint(sighting.paths):
            continue
        start, end = _window(call, SHELL_SECONDS if is_person(call.agent_id) else EDIT_SECONDS)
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


def by_call(call: ToolCall, agent: str, by_stick: Attribution) -> Attribution:
    """The attribution that a tool call gives. `agent` is the caller, under the name that the room knows it by."""
    holds_stick = by_stick.agent == agent
    if call.kind != EDIT and holds_stick:
        return by_stick
    prompt = None if call.turn_id is None else Turn(f"prompt:{call.turn_id}", agent, call.turn_title)
    turn = by_stick.turn if holds_stick and prompt is None else prompt
    return Attribution("hook" if call.kind == EDIT else "inferred", agent, call.call_id, turn)


def earliest_news(known: Sequence[ToolCall], calls: Sequence[ToolCall]) -> float:
    """The earliest write that the calls which began or ended since we last looked could explain."""
    old = {(call.call_id, call.ended_at) for call in known}
    news = (call for call in calls if (call.call_id, call.ended_at) not in old)
    return min((_window(call, SHELL_SECONDS)[0] for call in news), default=math.inf)


def _window(call: ToolCall, longest: float) -> tuple[float, float]:
    """When a call may have written. It may have waited for permission, so a finished one is measured from its end."""
    if call.ended_at is None:
        start = call.started_at or 0.0
        return start - _CLOCK_SLACK, start + longest
    return max(call.started_at or 0.0, call.ended_at - longest) - _CLOCK_SLACK, call.ended_at


class Attributed(NamedTuple):
    """A change's attribution by the stick alone, and the best that we have."""

    sighting: Sighting
    by_stick: Attribution
    best: Attribution


class Attributor:
    """Follows the room and the hooks' reports, and attributes changes by them.

    It reads both in one thread of its own, so what was asked for first is always there first.
    """

    def __init__(self, workspace: Path, room: CurrentRoom) -> None:
        self._workspace = str(workspace)
        self._room = room
        self._thread = ThreadPoolExecutor(1, "attribution")
        self._hook_commits = CommitWatcher(room_path())
        self._calls: list[ToolCall] = []
        self._review_from = math.inf  # Changes written since then may deserve another attribution by now.
        self._recent: deque[tuple[int, Attributed]] = deque(maxlen=_MOST_REMEMBERED)

    def close(self) -> None:
        """Blocking."""
        self._thread.shutdown()
        self._hook_commits.close()

    def now(self) -> Moment:
        """This moment, with the room as it was last sampled."""
        return Moment(time.time(), self._room.state)

    def sample_room(self, moment: Moment) -> None:
        """Have a moment's room brought up to date. That is done by the time a later `read_hooks` returns."""

        def sample() -> None:
            moment.room = self._room.sample()

        self._thread.submit(sample)

    async def read_hooks(self) -> None:
        """Read the tool calls that hooks have reported since the last time."""
        await self.read_hooks_and(lambda: None)

    async def read_hooks_and(self, check: Callable[[], T]) -> T:
        """The same, along with the room and a blocking check of the caller's, in a single call to the thread."""

        def read() -> tuple[T, list[ToolCall] | None]:
            self._room.sample()
            return check(), self._new_calls()

        result, calls = await asyncio.wrap_future(self._thread.submit(read))
        if calls is not None:
            self._review_from = min(self._review_from, earliest_news(self._calls, calls))
            self._calls = calls
        return result

    def attribute(self, sightings: Sequence[tuple[Sighting, Attribution]]) -> list[Attributed]:
        """Attribute new changes. Each comes with its attribution by the stick, which a tool call can improve on."""
        spent = self._spent() if self._calls else set()
        return [Attributed(seen, by_stick, self._best(seen, by_stick, spent)) for seen, by_stick in sightings]

    def remember(self, first_seq: int, attributed: Sequence[Attributed]) -> None:
        """Keep journaled changes for a while, in case a hook reports late."""
        self._recent.extend(enumerate(attributed, first_seq))
        if self._calls:  # One may have been reported while these were being written.
            self._review_from = min(self._review_from, *(each.sighting.written_at for each in attributed))

    def revised_attributions(self) -> dict[int, Attribution]:
        """Better attributions for recent changes. Each is revised once at most, and one from a hook never."""
        while self._recent and self._recent[0][1].sighting.written_at < time.time() - _LATE_HOOK_SECONDS:
            self._recent.popleft()
        review_from, self._review_from = self._review_from, math.inf
        if review_from == math.inf:
            return {}
        spent, revised = self._spent(), {}
        # Newest first: a call whose start is unknown explains the file's last change, not its first.
        for index, (seq, (sighting, by_stick, old)) in reversed(list(enumerate(self._recent))):
            if old.kind == "hook" or seq == _REVISED or sighting.written_at < review_from:
                continue
            new = self._best(sighting, by_stick, spent)
            if new.tool_call_id and (new.kind == "hook" or old == by_stick):
                revised[seq] = new
                spent.add((new.tool_call_id, sighting.paths[0]))
                self._recent[index] = (_REVISED, Attributed(sighting, by_stick, new))
        return revised

    def _best(self, sighting: Sighting, by_stick: Attribution, spent: set[tuple[str, str]]) -> Attribution:
        call = naming_call(sighting, self._calls, spent) or lone_shell_call(sighting, self._calls)
        return by_call(call, self._room.identity(call.agent_id, call.harness_session), by_stick) if call else by_stick

    def _spent(self) -> set[tuple[str, str]]:
        return {(each.best.tool_call_id, each.sighting.paths[0]) for _, each in self._recent if each.best.tool_call_id}

    def _new_calls(self) -> list[ToolCall] | None:
        """All recent calls, or None if nothing has been reported since the last look."""
        if not self._hook_commits.changed():
            return None
        try:
            with closing(open_room(timeout=0.1)) as database:
                return calls_since(database, self._workspace, time.time() - _LATE_HOOK_SECONDS)
        except (sqlite3.Error, OSError, WalkError) as error:  # Recording needs no hooks.
            log.warning("Cannot read what hooks reported: %s", error)
            self._hook_commits.close()  # The next look starts over.
            return None
