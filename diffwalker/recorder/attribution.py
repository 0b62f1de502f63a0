"""Gathering what says who made a change, and revising recent attributions as more becomes known."""

import asyncio
import logging
import math
import sqlite3
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from diffwalker.agents.events import command_words
from diffwalker.base.database import CommitWatcher
from diffwalker.base.errors import WalkError
from diffwalker.base.scheduler import for_recording
from diffwalker.files.open_files import ancestry, writers
from diffwalker.model.changes import NOBODY, Attribution
from diffwalker.recorder.batcher import Moment
from diffwalker.recorder.evidence import LATE_WRITE_SECONDS, Call, Evidence, Sighting, timed
from diffwalker.rooms.builtin.activity import ToolCall, recent_calls
from diffwalker.rooms.builtin.database import room_path
from diffwalker.rooms.current import CurrentRoom

log = logging.getLogger(__name__)

T = TypeVar("T")

_LATE_HOOK_SECONDS = 120.0
_MOST_REMEMBERED = 5000
_FEW_PAIRS = 500  # Of changes and calls. More are compared in a thread.
_EDITOR_SECONDS = 0.5  # How near to a save an editor touches its own files.


@dataclass(slots=True, eq=False)
class Attributed:
    """A write, its attribution by the stick alone, and the best that we have. Without a `seq` it is not revised."""

    sighting: Sighting
    by_stick: Attribution = NOBODY
    best: Attribution = NOBODY
    came_into_view: bool = False
    seq: int | None = None


class Attributor:
    """Follows the room and the hooks' reports, and attributes changes by them.

    It reads both in one thread of its own, so what was asked for first is always there first.
    """

    def __init__(self, workspace: Path, room: CurrentRoom) -> None:
        self._workspace = str(workspace)
        self._room = room
        self._thread = ThreadPoolExecutor(1, "attribution")
        self._hook_commits = CommitWatcher(room_path())
        self._calls: list[Call] = []
        self._reviewed_calls: list[Call] = []  # As they were at the last revision.
        self._review_from = math.inf  # Changes written since then may deserve another attribution by now.
        self._recent: deque[Attributed] = deque()
        self._by_path: defaultdict[str, list[Attributed]] = defaultdict(list)
        self._editor_marks: dict[str, float] = {}
        self._holders: dict[str, tuple[float, str]] = {}  # By path: when a call's process had it open, and the call.

    def close(self) -> None:
        """Blocking."""
        self._thread.shutdown()
        self._hook_commits.close()

    def now(self) -> Moment:
        """This moment, with the room as it was last sampled."""
        return Moment(time.time(), self._room.state)

    @property
    def knows_commands(self) -> bool:
        return any(not call.is_edit for call in self._calls)

    def sample_room(self, moment: Moment) -> None:
        """Have a moment's room brought up to date. That is done by the time a later `read_hooks` returns."""

        def sample() -> None:
            moment.room = self._room.sample()

        self._thread.submit(sample)

    def note_editor(self, path: str, at: float) -> None:
        """An editor has touched its backup, swap or lock file for a path."""
        self._editor_marks = {other: then for other, then in self._editor_marks.items() if then > at - 10} | {path: at}

    def look_for_writers(self, paths: Collection[str]) -> None:
        """Find out whether the processes of a running command have these files open."""
        self._thread.submit(self._find_holders, paths)

    def with_marks(self, seen: Sighting) -> Sighting:
        """A sighting with what editors and processes gave away."""
        path = seen.paths[0]
        marked_at, (held_at, holder) = self._editor_marks.get(path, 0), self._holders.get(path, (0, None))
        return seen._replace(
            by_editor=seen.by_editor or seen.first_at - _EDITOR_SECONDS < marked_at < seen.written_at + _EDITOR_SECONDS,
            held_by=holder if held_at >= seen.first_at else None,
        )

    async def read_hooks(self) -> None:
        """Read the tool calls that hooks have reported since the last time."""
        await self.read_hooks_and(lambda: None)

    async def read_hooks_and(self, check: Callable[[], T]) -> T:
        """The same, along with the room and a blocking check of the caller's, in a single call to the thread."""

        def read() -> T:
            self._room.sample()
            self._read_new_calls()
            return check()

        return await asyncio.wrap_future(self._thread.submit(read))

    async def attribute(self, new: Sequence[Attributed]) -> None:
        """Fill in the best attribution of new changes, and whether they only came into view."""
        calls, sightings = self._calls, [each.sighting for each in new]
        if gaps := [seen.since for seen in sightings if seen.unobserved]:
            in_gap = await for_recording(self._calls_since, min(gaps))
            calls = calls if in_gap is None else in_gap
        first = min((min(seen.since, seen.first_at) for seen in sightings), default=math.inf)
        calls = [call for call in calls if call.end >= first - LATE_WRITE_SECONDS]
        evidence, others = Evidence(self._workspace, calls, time.time()), [self._others(each) for each in new]

        def decide() -> None:
            for each, earlier in zip(new, others, strict=True):
                each.came_into_view = evidence.came_into_view(each.sighting)
                if not each.came_into_view:
                    each.best = evidence.attribution(each.sighting, each.by_stick, earlier)

        # Reading a command for the first time may load the parser.
        is_quick = all(call.is_edit for call in calls) and len(new) * len(calls) <= _FEW_PAIRS
        decide() if is_quick else await for_recording(decide)

    def remember(self, writes: Iterable[Attributed]) -> None:
        """Keep journaled writes for a while: a hook may report late, and another write may put one in doubt."""
        for each in writes:
            if not (each.came_into_view or each.sighting.unobserved):
                same_file = self._by_path[each.sighting.paths[0]]
                if self._calls:  # One may have been reported while this was being written.
                    self._review_from = min(self._review_from, (same_file[-1] if same_file else each).sighting.first_at)
                same_file.append(each)
                self._recent.append(each)
        self._forget_old()

    async def revised_attributions(self) -> dict[int, Attribution]:
        """The recent changes whose attribution is now another."""
        self._forget_old()
        calls, known, self._reviewed_calls = self._calls, self._reviewed_calls, self._calls
        awaited = [call for call in calls if call.is_edit and call.reported.ended_at is None]
        review_from, self._review_from = min(self._review_from, earliest_news(known, calls, awaited)), math.inf
        due = [] if review_from == math.inf else [each for each in self._recent if each.seq is not None]
        due = [each for each in due if each.sighting.written_at >= review_from]
        if not due:
            return {}
        evidence, others = Evidence(self._workspace, calls, time.time()), [self._others(each) for each in due]
        call_ids = {call.reported.call_id for call in calls}

        def revise() -> dict[int, Attribution]:
            revised = {}
            for each, rivals in zip(due, others, strict=True):
                new = evidence.attribution(each.sighting, each.by_stick, rivals)
                # A call that is no longer listed was interrupted or refused, or waits for permission.
                if new == each.by_stick and each.best.tool_call_id and each.best.tool_call_id not in call_ids:
                    new = each.best._replace(kind="inferred")
                if new != each.best and each.seq is not None:
                    revised[each.seq] = each.best = new
            return revised

        return await for_recording(revise)

    def leave_alone(self, seqs: Collection[int]) -> None:
        """These changes have turned out to be git's."""
        for each in self._recent if seqs else ():
            if each.seq in seqs:
                each.seq = None

    def _others(self, write: Attributed) -> list[Sighting]:
        return [each.sighting for each in self._by_path.get(write.sighting.paths[0], ()) if each is not write]

    def _forget_old(self) -> None:
        oldest = time.time() - _LATE_HOOK_SECONDS
        while self._recent and (len(self._recent) > _MOST_REMEMBERED or self._recent[0].sighting.written_at < oldest):
            path = self._recent.popleft().sighting.paths[0]
            del self._by_path[path][0]
            if not self._by_path[path]:
                del self._by_path[path]

    def _find_holders(self, paths: Collection[str]) -> None:
        self._read_new_calls()
        running = [call.reported for call in self._calls if not call.is_edit and call.reported.ended_at is None]
        if not (running := [call for call in running if call.process and call.command]):
            return
        now = time.time()
        holders = {path: held for path, held in self._holders.items() if held[0] > now - _LATE_HOOK_SECONDS}
        for path, pids in writers(self._workspace).items():
            # A process that has ended meanwhile has no parent to show.
            lines = [line for pid in pids if len(line := ancestry(pid)) > 1] if path in paths else []
            for call in running if lines else ():
                if all(_was_started_by(line, call) for line in lines):
                    holders[path] = (now, call.call_id)
        self._holders = holders

    def _read_new_calls(self) -> None:
        if self._hook_commits.changed():
            calls = self._calls_since(time.time() - 2 * _LATE_HOOK_SECONDS)
            if calls is None:
                self._hook_commits.close()  # The next look starts over.
            else:
                self._calls = calls

    def _calls_since(self, since: float) -> list[Call] | None:
        try:
            return [timed(call, self._room.identity) for call in recent_calls(self._workspace, since, 0.1)]
        except (sqlite3.Error, OSError, WalkError) as error:  # Recording needs no hooks.
            log.warning("Cannot read what hooks reported: %s", error)
            return None


def earliest_news(known: Sequence[Call], calls: Sequence[Call], also: Iterable[Call] = ()) -> float:
    """The earliest write that is explained otherwise by the calls that began, ended or went since we last looked."""
    old, new = ({(call.reported.call_id, call.start, call.end): call for call in each} for each in (known, calls))
    begun = (call for key, call in new.items() if key not in old)
    gone = (call for key, call in old.items() if key not in new and call.reported.ended_at is None)
    return min((call.start for call in (*begun, *gone, *also)), default=math.inf)


def _was_started_by(line: dict[int, str], call: ToolCall) -> bool:
    """Whether a line of processes leads up to an agent through its command. An editor can be an agent's child too."""
    agent = int((call.process or "0").split()[0])
    if agent not in line:
        return False
    word = max(command_words(call.command), key=len, default=call.command)
    return any(word in words for words in list(line.values())[: list(line).index(agent)])
