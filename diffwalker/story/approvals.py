"""Noticing that the operator has allowed a command, which most harnesses report only when it has ended. Blocking.

The sign is a new process below the harness that has the command's longest word. This needs Linux's /proc.
"""

import os
import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from diffwalker.agents.events import command_words, digest
from diffwalker.base.database import Transaction, restored, storable
from diffwalker.base.process import is_below, seconds_running
from diffwalker.rooms.builtin.activity import ASKING, SHELL, WORKING, Activity

_SETTLED_SECONDS = 2.0  # By then a process has become the program that it was started for.


class _Asked(NamedTuple):
    """A command that waits at a permission prompt. `word` is the digest of its longest word."""

    agent_id: str
    harness_pid: int
    word: str
    asked_at: float


class Approvals:
    """The commands that wait for permission in one workspace."""

    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self._asked: list[_Asked] = []
        self._started: list[_Asked] = []
        self._examined: set[int] = set()  # An agent can wait for hours, so each process is looked at only once.

    def look(self) -> bool:
        """Look at the new processes, and return whether one of the waiting commands has started."""
        if not self._asked or not os.path.isdir("/proc"):
            return False
        pids = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        self._examined &= pids
        for pid in pids - self._examined:
            with suppress(OSError):  # It has just ended.
                self._examine(pid)
        return bool(self._started)

    def record(self, room: sqlite3.Connection) -> None:
        """Have those that started count as running, and learn which wait now."""
        started, self._started = self._started, []
        if started:
            with Transaction(room):
                for command in set(started).intersection(self._read(room)):
                    activity = Activity(room, self._workspace, command.agent_id, time.time())
                    activity.seen(WORKING)
                    activity.release_held_calls()
        asked = self._read(room)
        if asked != self._asked:
            self._asked, self._examined = asked, set()

    def _examine(self, pid: int) -> None:
        age = seconds_running(pid)
        for command in self._asked:
            if age < time.time() - command.asked_at and is_below(pid, command.harness_pid):
                words = command_words(os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()))
                if command.word in map(digest, words):
                    self._started.append(command)
        if age > _SETTLED_SECONDS:
            self._examined.add(pid)

    def _read(self, room: sqlite3.Connection) -> list[_Asked]:
        rows = room.execute(
            """SELECT agent_id, process, command_word, state_since
               FROM members m JOIN member_details USING (workspace, agent_id)
               WHERE workspace = ? AND m.state = ? AND length(process) AND command_word NOT NULL AND EXISTS (
                   SELECT 1 FROM tool_calls c WHERE c.workspace = m.workspace AND c.agent_id = m.agent_id
                   AND ended_at IS NULL AND asking AND kind = ?)""",
            (storable(self._workspace), ASKING, SHELL),
        )
        return [_Asked(restored(agent), int(process.split()[0]), word, at) for agent, process, word, at in rows]
