"""`diffwalker hook --wait`: stay beside an agent until it is idle and a note waits for it.

The waiter only asks for a turn. The note is handed over by that turn's hooks, so a wake that the harness ignores
leaves it unread.
"""

from __future__ import annotations

import json
import os
import sqlite3
import time
from datetime import datetime

from diffwalker.agents import events
from diffwalker.agents.recording import record_interruption, record_state
from diffwalker.agents.writer_pipe import WriterPipe
from diffwalker.base.database import Transaction
from diffwalker.rooms.builtin.activity import ENDED, IDLE, WORKING, Activity, appoint_waiter, memberships, waiter_of
from diffwalker.rooms.builtin.database import workspaces_around
from diffwalker.rooms.builtin.mailbox import Mailbox

LONGEST_WAIT_SECONDS = 24 * 3600

_POLL_SECONDS = 0.25

_MARK = "[Request interrupted by user"


def wait_for_note(room: sqlite3.Connection, event: events.HookEvent) -> bool:
    """True once there is a note to wake the agent for. False once it has left, or has a newer waiter."""
    harness_process = os.getppid()
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    transcript = Transcript(event.transcript)
    if not _can_be_woken(event) or not _become_waiter(room, event):
        return False
    while time.monotonic() < deadline:
        if os.getppid() != harness_process:
            # No event tells of a harness that was killed, and its notes should pass to another agent.
            if waiter_of(room, event.agent) == os.getpid():
                record_state(room, event.agent, ENDED, time.time())
            return False
        try:
            if waiter_of(room, event.agent) != os.getpid():
                return False
            if moment := transcript.interrupted_at():
                record_interruption(room, event.agent, moment)
                for workspace in memberships(room, event.agent):
                    WriterPipe(workspace).wake()
            if _should_wake(room, event):
                return True
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
        time.sleep(_POLL_SECONDS)
    return False


def _can_be_woken(event: events.HookEvent) -> bool:
    """Whether a harness can have a waiter. `claude -p` cannot, since it does not exit while one lives."""
    if event.harness == "claude":
        return os.environ.get("CLAUDE_CODE_ENTRYPOINT") == "cli"
    return event.harness != "copilot"  # It runs Claude Code's hooks, but would wait for this one to end.


def _become_waiter(room: sqlite3.Connection, event: events.HookEvent) -> bool:
    # The event's ordinary hook runs at the same time, and may not have made the agent a member yet.
    workspaces = {*workspaces_around(room, event.cwd), *memberships(room, event.agent)}
    if not workspaces:
        return False
    with Transaction(room):
        # A prompt needs a waiter only to notice an interruption, which the one from the last stop does as well.
        if event.kind == events.PROMPT and waiter_of(room, event.agent):
            return False
        for workspace in workspaces:
            activity = Activity(room, workspace, event.agent, time.time())
            if activity.state() is None or (activity.state() == ENDED and event.kind == events.START):
                activity.seen(WORKING if event.kind == events.PROMPT else IDLE, event.harness, event.session)
        appoint_waiter(room, event.agent, os.getpid())
    return True


def _should_wake(room: sqlite3.Connection, event: events.HookEvent) -> bool:
    now = time.time()
    due = False
    for workspace in memberships(room, event.agent):
        if Activity(room, workspace, event.agent, now).state() == IDLE:
            mailbox = Mailbox(room, workspace)
            for note in mailbox.waiting(event.agent, now):
                # A session that has had no prompt yet should not start on a note that was meant for nobody.
                if event.kind != events.START or note.recipient == event.agent:
                    due |= mailbox.claim_wake(note.id)
    return due


class Transcript:
    """Follows what is appended to a transcript from now on."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._offset = os.path.getsize(path) if os.path.isfile(path) else 0

    def interrupted_at(self) -> float | None:
        """The time of the latest interruption since the previous call."""
        moments = (_interruption(line) for line in self._new_lines() if _MARK.encode() in line)
        return max((moment for moment in moments if moment is not None), default=None)

    def _new_lines(self) -> list[bytes]:
        try:
            with open(self._path, "rb") as file:
                file.seek(self._offset)
                whole, ending, _ = file.read().rpartition(b"\n")
        except OSError:
            return []
        self._offset += len(whole + ending)
        return whole.split(b"\n")


def _interruption(line: bytes) -> float | None:
    """The time of the interruption that a line of the transcript records, if it records one.

    A file that the agent read can hold the same words, so they count only as a message of their own.
    """
    try:
        entry = json.loads(line)
        from_operator = entry["type"] == "user" and not entry.get("isSidechain")
        if from_operator and entry["message"]["content"][0]["text"].startswith(_MARK):
            return datetime.fromisoformat(entry["timestamp"]).timestamp()
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    return None
