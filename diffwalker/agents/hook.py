"""`diffwalker hook`: take one event from a harness, record it, and answer with the notes that wait for its agent.

This runs inside every tool call, so it imports almost nothing, waits only briefly, and succeeds whatever happens.
"""

from __future__ import annotations

import json
import os
import sqlite3
import time

from diffwalker.agents import answer, events
from diffwalker.agents.recording import record, record_state
from diffwalker.base.database import Transaction
from diffwalker.rooms.builtin.activity import IDLE, WORKING, end_dead_agents
from diffwalker.rooms.builtin.database import open_room, room_path
from diffwalker.rooms.builtin.mailbox import Mailbox

WAKE = 2  # The exit code with which `--wait` asks its harness for a turn.

_LOCK_SECONDS = 2.0


class _Output:
    """Standard output, which takes exactly one JSON object."""

    def __init__(self) -> None:
        self.begun = False

    def give(self, output: dict[str, object]) -> None:
        self.begun = True
        data = json.dumps(output).encode() + b"\n"
        while data:
            data = data[os.write(1, data) :]


def main(arguments: list[str]) -> int:
    output = _Output()
    try:
        if _run(arguments, output):
            os.write(2, answer.WAKE_PROMPT.encode() + b"\n")
            return WAKE
    except BaseException as error:
        _write_if_possible(2, f"diffwalker hook did nothing more after {error!a}\n")
    if not output.begun:
        _write_if_possible(1, "{}\n")
    return 0


def _run(arguments: list[str], output: _Output) -> bool:
    """Handle the event on standard input, and return whether to wake the agent."""
    if os.isatty(0):
        _write_if_possible(2, "Agents run this command. `diffwalker setup HARNESS` makes yours do so.\n")
        return False
    with open(0, "rb", closefd=False) as stdin:
        payload = stdin.read()  # All of it, even if unused: a harness reports a broken pipe as an error.
    if not arguments or not os.path.isfile(room_path()):
        return False
    event = events.parse(arguments[0], json.loads(payload.decode(errors="surrogateescape")))
    if event is None:
        return False
    room = open_room(_LOCK_SECONDS)
    try:
        # A power cut can then lose the last events and repeat a note, which is better than an fsync per tool call.
        room.execute("PRAGMA synchronous = NORMAL")
        if "--wait" in arguments:
            from diffwalker.agents.waiter import wait_for_note

            return wait_for_note(room, event)
        _serve(room, event, output)
    finally:
        room.close()
    return False


def _serve(room: sqlite3.Connection, event: events.HookEvent, output: _Output) -> None:
    workspaces = record(room, event, time.time())
    for workspace in workspaces:
        end_dead_agents(room, workspace, time.time())
    mailboxes = [Mailbox(room, workspace) for workspace in workspaces]
    if not mailboxes or not answer.takes_notes(event):
        return
    gave_notes = _hand_over(room, mailboxes, event, output)
    if event.kind == events.STOP and not gave_notes:
        record_state(room, event.agent, IDLE, time.time())
        # A note posted since we looked found the agent working, so nobody will wake it for that one.
        if _hand_over(room, mailboxes, event, output):
            record_state(room, event.agent, WORKING, time.time())


def _hand_over(room: sqlite3.Connection, mailboxes: list[Mailbox], event: events.HookEvent, output: _Output) -> bool:
    """Give the agent its waiting notes, and return whether there were any.

    They are claimed, written out and then marked read. If we fail on the way, the claims lapse with this process.
    """
    notices = event.kind != events.STOP
    mailbox_of = {note: box for box in mailboxes for note in box.claim(event.agent, time.time(), notices=notices)}
    # If marking a note read keeps failing, offering it at every stop would keep the agent going for ever.
    # `stop_hook_active` is no guard: Gemini leaves it false.
    notes = [note for note in mailbox_of if not (note.abandoned and event.kind == events.STOP)]
    excerpts = answer.pack(notes, event.agent)
    if not excerpts:
        return False
    output.give(answer.as_output(event, answer.text_of(excerpts)))
    with Transaction(room):
        for excerpt in excerpts:
            if excerpt.is_last:
                mailbox_of[excerpt.note].mark_read(excerpt.note.id, event.agent, time.time())
            else:
                mailbox_of[excerpt.note].mark_shown(excerpt.note.id, event.agent, excerpt.end)
        for note in notes[len(excerpts) :]:
            mailbox_of[note].put_back(note.id)
    return True


def _write_if_possible(descriptor: int, text: str) -> None:
    try:
        os.write(descriptor, text.encode())
    except OSError:
        return
