"""`diffwalker hook --wait`: stay beside an agent until it is idle and a note waits for it.

The waiter only asks for a turn. The note is handed over by that turn's hooks, so a wake that the harness ignores
leaves it unread.
"""

from __future__ import annotations

import os
import sqlite3
import time

from diffwalker.agents import events
from diffwalker.agents.recording import record_interruption, record_state
from diffwalker.agents.transcript import Transcript
from diffwalker.database import Transaction
from diffwalker.rooms.activity import ENDED, IDLE, WORKING, Activity, appoint_waiter, memberships, waiter_of
from diffwalker.rooms.local_db import workspaces_around
from diffwalker.rooms.mailbox import Mailbox

LONGEST_WAIT_SECONDS = 24 * 3600

_POLL_SECONDS = 0.25


def wait_for_note(room: sqlite3.Connection, event: events.Event) -> bool:
    """True once there is a note to wake the agent for. False once it has left, or has a newer waiter."""
    harness_process = os.getppid()
    deadline = time.monotonic() + LONGEST_WAIT_SECONDS
    transcript = Transcript(event.transcript)
    if _is_one_shot(event) or not _take_post(room, event):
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
            if _nudge_is_due(room, event):
                return True
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
        time.sleep(_POLL_SECONDS)
    return False


def _is_one_shot(event: events.Event) -> bool:
    """`claude -p` does not exit while a waiter lives, so only Claude Code's own terminal screen gets one."""
    return event.harness == "claude" and os.environ.get("CLAUDE_CODE_ENTRYPOINT") != "cli"


def _take_post(room: sqlite3.Connection, event: events.Event) -> bool:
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


def _nudge_is_due(room: sqlite3.Connection, event: events.Event) -> bool:
    now = time.time()
    due = False
    for workspace in memberships(room, event.agent):
        if Activity(room, workspace, event.agent, now).state() == IDLE:
            mailbox = Mailbox(room, workspace)
            for note in mailbox.waiting(event.agent, now):
                # A session that has had no prompt yet should not start on a note that was meant for nobody.
                if event.kind != events.START or note.recipient == event.agent:
                    due |= mailbox.mark_nudged(note.id)
    return due
