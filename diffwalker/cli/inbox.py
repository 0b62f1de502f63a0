"""An agent's side of the built-in room from a shell: reading notes and answering them."""

import os
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

from diffwalker.agents.events import agent_id
from diffwalker.cli.output import emit, say, warn
from diffwalker.errors import WalkError
from diffwalker.model.notes import MAX_NOTE_BYTES
from diffwalker.rooms.builtin.activity import ENDED, IDLE, Activity
from diffwalker.rooms.builtin.database import open_room
from diffwalker.rooms.builtin.mailbox import Mailbox, Message
from diffwalker.rooms.builtin.room import find_note, inbox_lock, members_of, post_reply
from diffwalker.session.locate import find_workspace
from diffwalker.store.registry import Registry
from diffwalker.times import to_iso

_POLL_SECONDS = 0.2
_PRESENCE_SECONDS = 60

# Where a harness tells the commands it runs which session they belong to.
_SESSION_VARIABLES = (
    ("claude", "CLAUDE_CODE_SESSION_ID"),
    ("codex", "CODEX_THREAD_ID"),
    ("codex", "CODEX_SESSION_ID"),
    ("gemini", "GEMINI_SESSION_ID"),
)


def print_inbox(agent: str | None, wait: bool, as_json: bool) -> None:
    if sys.stdout is None:  # `print` would succeed, and the notes would count as read.
        raise WalkError("Standard output is closed, so no note was taken.")
    with closing(Registry()) as registry:
        workspace = find_workspace(registry)
        has_session = registry.find(workspace) is not None
    with closing(open_room()) as room:
        agent = agent or _caller(room, workspace)
        mailbox = Mailbox(room, str(workspace))
        notes = _claim(room, workspace, agent, wait)
        if not notes and not as_json:
            warn("No unread notes." if has_session else f"No unread notes: {workspace} has no session.")
        try:
            while notes:
                _write_out(notes[0], agent, as_json)
                mailbox.mark_read(notes.pop(0).id, agent, time.time())
        finally:
            for note in notes:
                mailbox.put_back(note.id)


def send_reply(prefix: str, text: str, agent: str | None, as_json: bool) -> None:
    if (size := len(text.encode(errors="replace"))) > MAX_NOTE_BYTES:
        raise WalkError(f"The reply has {size:,} bytes, and the limit is {MAX_NOTE_BYTES:,}.", "Shorten it.")
    with closing(open_room()) as room:
        note = find_note(room, prefix)
        author = agent or _caller(room, note.workspace) or note.holder or "agent"
        post_reply(room, note, author, text, time.time())
    if as_json:
        emit({"id": note.id, "author": author, "body": text})
    else:
        say(f"Replied to note {note.id} as {author}.")
    if note.cleared:
        warn("That note's session has been reset since, so the operator's screen no longer shows it or your reply.")


def _caller(room: sqlite3.Connection, workspace: Path) -> str | None:
    """The member whose shell we run in. A nested agent inherits its parent's variables, and was seen later."""
    hinted = {agent_id(harness, os.environ[name]) for harness, name in _SESSION_VARIABLES if os.environ.get(name)}
    members = members_of(room, workspace, time.time())
    return next((member.agent_id for member in members if member.agent_id in hinted), None)


def _claim(room: sqlite3.Connection, workspace: Path, agent: str | None, wait: bool) -> list[Message]:
    mailbox, listening, seen_at = Mailbox(room, str(workspace)), inbox_lock(workspace), 0.0
    try:
        while True:
            now = time.time()
            if agent and abs(now - seen_at) > _PRESENCE_SECONDS:
                activity, seen_at = Activity(room, str(workspace), agent, now), now
                state = activity.state()
                activity.seen(IDLE if state is None or state == ENDED else state)
            if (notes := mailbox.claim(agent, now, older_too=True, notices=bool(agent) and not wait)) or not wait:
                return notes
            if not listening.held:
                listening.try_acquire()
            time.sleep(_POLL_SECONDS)
    finally:
        listening.release()


def _write_out(note: Message, agent: str | None, as_json: bool) -> None:
    """Returns only once the text has left this process."""
    if as_json:
        reading = {"status": "read", "delivered_to": agent or note.recipient, "read_at": to_iso(time.time())}
        emit(note.fields | reading | {"message": note.message})
    else:
        say(note.message + "\n")
