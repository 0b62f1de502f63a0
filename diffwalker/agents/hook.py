"""`diffwalker hook`: take one event from a harness, record it, and answer with the notes that wait for its agent.

This runs inside every tool call, so it imports almost nothing, waits only briefly, and succeeds whatever happens.
Only the operator's pause keeps a call from running.
"""

from __future__ import annotations

import json
import os
import sqlite3
import time

from diffwalker.agents import answer, events
from diffwalker.agents.always_on import Recorders, is_set
from diffwalker.agents.recording import Concerned, find_root_session, record, record_state
from diffwalker.agents.writer_pipe import WriterPipe
from diffwalker.base.database import Transaction
from diffwalker.base.truncate import byte_length
from diffwalker.rooms.builtin.activity import IDLE, WORKING, end_dead_agents
from diffwalker.rooms.builtin.database import OpenRoom, room_path
from diffwalker.rooms.builtin.mailbox import Mailbox
from diffwalker.rooms.builtin.pauses import note_refusal, reason_for_pause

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
        _write_if_possible(2, "Agents run this command. `diffwalker setup AGENT` makes yours do so.\n")
        return False
    with open(0, "rb", closefd=False) as stdin:
        payload = stdin.read()  # All of it, even if unused: a harness reports a broken pipe as an error.
    if not arguments or not (os.path.isfile(room_path()) or is_set("always_on", False)):
        return False
    event = events.parse(arguments[0], json.loads(payload.decode(errors="surrogateescape")))
    if event is None:
        return False
    # A power cut can lose the last events and repeat a note, which is better than an fsync for each tool call.
    with OpenRoom(_LOCK_SECONDS, flushed=False) as room:
        if "--wait" in arguments:
            from diffwalker.agents.waiter import wait_for_note

            return wait_for_note(room, event)
        _serve(room, event, output)
    return False


def _serve(room: sqlite3.Connection, event: events.HookEvent, output: _Output) -> None:
    def pause() -> str | None:
        return reason_for_pause(room, event.agent) if event.kind == events.BEFORE_TOOL else None

    find_root_session(room, event)
    concerned = Concerned(room, event)
    try:
        if event.kind != events.END and pause() is None:
            concerned = _await_recorders(room, event, concerned)
        is_recorded = record(room, event, concerned, time.time())
        mailboxes = [Mailbox(room, workspace) for workspace in concerned.workspaces]
        if (reason := pause()) is not None:
            _refuse(room, mailboxes, event, reason, output)
        elif is_recorded:
            for workspace in concerned.workspaces:
                end_dead_agents(room, workspace, time.time())
            if answer.takes_notes(event):
                _give_notes(room, mailboxes, event, output)
    finally:
        # A pause holds even where the room can be read and not written.
        if not output.begun and (reason := pause()) is not None:
            output.give(answer.as_refusal(event, answer.pause_text(reason), answer.can_end_turn(event)))
        for workspace in concerned.workspaces:
            WriterPipe(workspace).wake()


def _await_recorders(room: sqlite3.Connection, event: events.HookEvent, concerned: Concerned) -> Concerned:
    """Start the recorders that are missing, and let them catch up before a call. Returns all that is then concerned."""
    recorders = Recorders(room, event)
    try:
        if recorders.start_missing():
            concerned = Concerned(room, event)
        if event.kind == events.BEFORE_TOOL:
            recorders.wait_until_recorded(list(concerned.written))
    except OSError as error:  # The event is still worth recording, and notes still wait.
        _write_if_possible(2, f"diffwalker hook could not reach a recorder: {error!a}\n")
    return concerned


def _refuse(
    room: sqlite3.Connection, mailboxes: list[Mailbox], event: events.HookEvent, reason: str, output: _Output
) -> None:
    """Refuse a paused agent's call. Its notes go with the refusal, and its turn then goes on so that it reads them."""
    text = answer.pause_text(reason)
    gave_notes = not event.from_subagent and _hand_over(room, mailboxes, event, output, refusal=text)
    ends_turn = answer.can_end_turn(event) and not gave_notes
    if not gave_notes:
        output.give(answer.as_refusal(event, text, ends_turn))
    note_refusal(room, event.agent, time.time())
    if ends_turn and not event.from_subagent:
        record_state(room, event.agent, IDLE, time.time())


def _give_notes(room: sqlite3.Connection, mailboxes: list[Mailbox], event: events.HookEvent, output: _Output) -> None:
    gave_notes = _hand_over(room, mailboxes, event, output)
    if event.kind == events.STOP and not gave_notes:
        record_state(room, event.agent, IDLE, time.time())
        # A note posted since we looked found the agent working, so nobody will wake it for that one.
        if _hand_over(room, mailboxes, event, output):
            record_state(room, event.agent, WORKING, time.time())


def _hand_over(
    room: sqlite3.Connection, mailboxes: list[Mailbox], event: events.HookEvent, output: _Output, refusal: str = ""
) -> bool:
    """Give the agent its waiting notes, after the text of a `refusal` if there is one. Returns whether there were any.

    They are claimed, written out and then marked read. If we fail on the way, the claims lapse with this process.
    """
    notices = event.kind != events.STOP
    mailbox_of = {note: box for box in mailboxes for note in box.claim(event.agent, time.time(), notices=notices)}
    # If marking a note read keeps failing, offering it at every stop would keep the agent going for ever.
    # `stop_hook_active` is no guard: Gemini leaves it false.
    notes = [note for note in mailbox_of if not (note.abandoned and event.kind == events.STOP)]
    excerpts = answer.pack(notes, event.agent, answer.LIMIT_BYTES - byte_length(refusal))
    if not excerpts:
        return False
    text = answer.text_of(excerpts)
    output.give(answer.as_refusal(event, f"{refusal}\n\n{text}", False) if refusal else answer.as_output(event, text))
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
