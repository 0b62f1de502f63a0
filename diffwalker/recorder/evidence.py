"""The rules for who made a change: evidence, then a guess, then nothing. Pure.

A change is a fact when calls of one turn say that they write its file, and the file was written no more often than
they account for. Anything else that happens while a call runs may be the operator's save, and is a guess at most.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from diffwalker.model.changes import NOBODY, Attribution, Turn, is_person
from diffwalker.model.status import RoomState
from diffwalker.rooms.builtin.activity import EDIT, ToolCall

if TYPE_CHECKING:
    from diffwalker.recorder.shell import Command, Write

# How long a call counts as running when no hook has reported its other end.
EDIT_SECONDS = 30.0
SHELL_SECONDS = 600.0
# An edit can fail with no word, so one whose end has not been reported by then proves nothing.
CONFIRM_SECONDS = 3.0
# File times come from a coarser clock than the hooks read, and some tools report before their write has landed.
_CLOCK_SLACK = 0.02
LATE_WRITE_SECONDS = 2.0
_QUICK_SECONDS = 3.0  # How near to a command's start or end its quick parts write.
_EVENT_LAG_SECONDS = 1.5  # The longest that an event waits unread, short of a stall.


class Sighting(NamedTuple):
    """What is known of how a change was made: after `since`, first at `first_at` and last at `written_at`."""

    paths: tuple[str, ...]  # The file, and its old name if it was renamed.
    since: float
    first_at: float
    written_at: float
    action: Literal["create", "edit", "remove", "move"] = "edit"
    writes: int = 0  # How often a writer finished with it, or 0 where the system does not tell.
    unobserved: bool = False  # It was found after time in which we were not looking.
    adds_nothing: bool = False  # It is empty, or has the bytes that it had.
    is_reverted: bool = False  # It is as HEAD has it.
    by_sed: bool = False
    by_editor: bool = False
    held_by: str | None = None  # The call one of whose processes had it open for writing.
    born_at: float | None = None  # When the file came to exist, if that may have been elsewhere or out of view.


class Call(NamedTuple):
    """A tool call, the agent under the name that the room knows it by, and when it may have written."""

    reported: ToolCall
    agent: str
    start: float
    end: float

    @property
    def is_edit(self) -> bool:
        return self.reported.kind == EDIT

    @property
    def turn(self) -> Turn | None:
        turn_id = self.reported.turn_id
        return None if turn_id is None else Turn(f"prompt:{turn_id}", self.agent, self.reported.turn_title)

    @property
    def command(self) -> "Command":
        from diffwalker.recorder.shell import read_command  # The parser is loaded only once a command writes.

        return read_command(self.reported.command, self.reported.folder)

    def overlaps(self, first: float, last: float) -> bool:
        return self.start <= last and first <= self.end


def timed(call: ToolCall, identity: Callable[[str, str | None], str]) -> Call:
    """A call with its window. It may have waited for permission, so a finished one is measured from its end."""
    if call.kind == EDIT:
        longest = SHELL_SECONDS if is_person(call.agent_id) else EDIT_SECONDS
    else:  # With no known start, a shell call could claim whatever happened before it.
        longest = SHELL_SECONDS if call.started_at is not None else LATE_WRITE_SECONDS
    start = call.started_at or 0.0
    start, end = (
        (start, start + longest) if call.ended_at is None else (max(start, call.ended_at - longest), call.ended_at)
    )
    return Call(call, identity(call.agent_id, call.harness_session), start - _CLOCK_SLACK, end)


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


class Evidence:
    """The tool calls of a workspace, as they are known `now`."""

    def __init__(self, workspace: str, calls: Sequence[Call], now: float) -> None:
        self._prefix = workspace.rstrip("/") + "/"
        self._calls = calls
        self._now = now

    def attribution(self, seen: Sighting, by_stick: Attribution, others: Sequence[Sighting] = ()) -> Attribution:
        """Who made a change. `others` are the same file's other recent writes."""
        if not self._calls:
            return NOBODY if seen.by_editor else by_stick
        if seen.unobserved:
            return self._after_gap(seen, by_stick)
        running = self._running(seen)
        if claims := self._claims(seen, running):
            last = min(claims, key=lambda call: (call.end < seen.written_at, call.end - call.start))
            if self._is_proven(seen, claims, others):
                return _credit(last, by_stick, is_fact=True)
            return _one_of(list(claims), last, by_stick)
        if late := self._loosely_timed_edit(seen, others):
            return _credit(late, by_stick, is_fact=seen.writes <= 1)
        if seen.by_editor:
            return NOBODY
        shells = [call for call in running if not call.is_edit]
        naming = [call for call in shells if self._names(call, seen)]
        likeliest = naming or [call for call in shells if call.command.may_write_more] or shells
        if len({call.agent for call in likeliest}) != 1 or by_stick.agent == likeliest[-1].agent:
            return by_stick
        return _credit(likeliest[-1], by_stick, is_fact=False)

    def came_into_view(self, seen: Sighting) -> bool:
        """Whether a file is older than anything that can have brought it here."""
        if seen.born_at is None:
            return False
        running = [] if seen.unobserved else self._running(seen)
        if any(is_person(call.agent) and self._names(call, seen) for call in running):
            return False
        earliest = seen.since if seen.unobserved else seen.since - _EVENT_LAG_SECONDS
        return seen.born_at < min((call.start for call in running), default=earliest) - _CLOCK_SLACK

    def _running(self, seen: Sighting) -> list[Call]:
        first = seen.written_at if seen.writes == 1 else seen.first_at  # The file's own time is the exact one.
        return [call for call in self._calls if call.overlaps(first, seen.written_at)]

    def _names(self, call: Call, seen: Sighting) -> bool:
        if call.is_edit:
            return not call.reported.paths.isdisjoint(seen.paths)
        command, paths = call.command, [self._prefix + path for path in seen.paths]
        return any(command.names(path) or any(write.covers(path) for write in command.writes) for path in paths)

    def _claims(self, seen: Sighting, running: Sequence[Call]) -> dict[Call, int]:
        """The calls that say they wrote the file, each with how often."""
        claims = {call: count for call in running if (count := self._writes_by(call, seen))}
        # An editor that the operator has open, or an edit that came to nothing, gives way to a call that did write.
        sure = {
            call: count
            for call, count in claims.items()
            if self._is_confirmed(call) and not (is_person(call.agent) and call.turn is None)
        }
        return sure or claims

    def _writes_by(self, call: Call, seen: Sighting) -> int:
        if call.is_edit:
            return int(call.reported.started_at is not None and self._names(call, seen))
        fitting = [write for write in call.command.writes if self._fits(write, seen) and _is_in_time(write, call, seen)]
        counted = sum(write.action != "touch" for write in fitting)
        return max(counted, bool(fitting), seen.held_by == call.reported.call_id)

    def _fits(self, write: "Write", seen: Sighting) -> bool:
        is_such_a_change = {
            "write": seen.action in ("create", "edit"),
            "edit": seen.action == "edit",
            "touch": seen.adds_nothing,
            "remove": seen.action == "remove",
            "move": seen.action in ("move", "remove"),
            "revert": seen.is_reverted,
            "sed": seen.by_sed,
        }
        return is_such_a_change[write.action] and write.covers(self._prefix + seen.paths[-1])

    def _is_confirmed(self, call: Call) -> bool:
        if call.reported.unconfirmed:
            return False
        is_awaited = call.is_edit and call.reported.ended_at is None and not is_person(call.agent)
        return not is_awaited or self._now < call.start + CONFIRM_SECONDS

    def _is_proven(self, seen: Sighting, claims: dict[Call, int], others: Sequence[Sighting]) -> bool:
        if len({(call.agent, call.turn) for call in claims}) > 1 or not all(map(self._is_confirmed, claims)):
            return False
        start, end = min(call.start for call in claims), max(call.end for call in claims)
        if seen.written_at > end or (seen.writes != 1 and seen.first_at < start - _EVENT_LAG_SECONDS * seen.writes):
            return False
        if all(is_person(call.agent) for call in claims):
            return True
        if seen.by_editor and not all(call.is_edit for call in claims):
            return False
        writes, allowed = max(seen.writes, 1), dict(claims)
        for other in () if seen.held_by else others:  # A writer that was seen is known, whoever wrote at other times.
            theirs = self._claims(other, self._running(other))
            if theirs.keys() & claims.keys():
                writes += max(other.writes, 1)
                allowed = theirs | allowed
        return writes <= sum(allowed.values())

    def _loosely_timed_edit(self, seen: Sighting, others: Sequence[Sighting]) -> Call | None:
        """The edit that named the file and explains no other write, though its start is unknown or it had ended."""
        at, fitting = seen.written_at, []
        for call in self._calls:
            if call.is_edit and call.start <= at <= call.end + LATE_WRITE_SECONDS and self._names(call, seen):
                # A call whose start is unknown explains the file's last write before its end.
                first, last = (at, call.end) if at <= call.end else (call.start, at)
                if not call.reported.unconfirmed and not any(first <= other.written_at <= last for other in others):
                    fitting.append(call)
        return min(fitting, key=lambda call: abs(call.end - at), default=None)

    def _after_gap(self, seen: Sighting, by_stick: Attribution) -> Attribution:
        """Whoever could have written in that time may have, and so may the operator."""
        possible = [
            call
            for call in self._calls
            if call.overlaps(seen.since, seen.written_at)
            and ((not call.is_edit and call.command.may_write_more) or self._names(call, seen))
        ]
        if not possible:
            return by_stick
        if all(is_person(call.agent) for call in possible):
            return _credit(possible[-1], by_stick, is_fact=possible[-1].end >= seen.written_at)
        return _one_of(possible, possible[-1], by_stick)


def _is_in_time(write: "Write", call: Call, seen: Sighting) -> bool:
    is_at_start = write.first and seen.first_at <= call.start + _QUICK_SECONDS
    has_ended = call.reported.ended_at is not None
    return is_at_start or (write.last and has_ended and seen.written_at >= call.end - _QUICK_SECONDS)


def _credit(call: Call, by_stick: Attribution, is_fact: bool) -> Attribution:
    turn = call.turn or (by_stick.turn if by_stick.agent == call.agent else None)
    return Attribution("hook" if is_fact else "inferred", call.agent, call.reported.call_id, turn)


def _one_of(calls: Sequence[Call], likeliest: Call, by_stick: Attribution) -> Attribution:
    """The guess that any of some calls made a change."""
    turns = tuple(dict.fromkeys(call.turn for call in calls if call.turn))
    agent = likeliest.agent if all(call.agent == likeliest.agent for call in calls) else None
    if len(turns) > 1:
        return Attribution("inferred", agent, possible_turns=turns)
    return _credit(likeliest, by_stick, is_fact=False)
