"""Asking the rooms who made a change, and asking again when a hook reports late."""

import asyncio
import math
import sqlite3
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from diffwalker.database import CommitWatcher
from diffwalker.errors import WalkError
from diffwalker.model.changes import Attribution
from diffwalker.rooms.activity import ToolCall, calls_since
from diffwalker.rooms.link import RoomLink
from diffwalker.rooms.local_db import open_room, room_path
from diffwalker.watcher.attribution import Sighting, by_call, earliest_news, lone_shell_call, naming_call
from diffwalker.watcher.batcher import Moment

_LATE_HOOK_SECONDS = 120.0
_MOST_REMEMBERED = 5000
_SHARPENED = -1  # Stands for the sequence number of a change that has had its one second chance.


class Credited(NamedTuple):
    sighting: Sighting
    by_room: Attribution
    attribution: Attribution


class Witness:
    def __init__(self, workspace: Path, link: RoomLink) -> None:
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

    def second_thoughts(self) -> dict[int, Attribution]:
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
