"""Notes and replies in the built-in room.

A note travels to an agent in three steps: claimed, written out, marked read. A crash in between repeats it.
"""

from __future__ import annotations

import json
import os
import sqlite3

from diffwalker.base.database import Transaction, restored, scrub, storable
from diffwalker.base.process import is_running
from diffwalker.rooms.builtin.activity import ENDED
from diffwalker.rooms.builtin.database import OpenRoom

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# The id of a notice begins so. It is a fact for one agent, which waits for its next step and never causes one.
NOTICE = "notice-"

_CLAIM_SECONDS = 60

# An unaddressed note goes to any agent of its own session, as does one routed to an agent that has since left.
_FOR_AGENT = f"""(recipient = :agent OR (
    (:older_too OR session_id = (SELECT session_id FROM rooms r WHERE r.workspace = n.workspace))
    AND (recipient IS NULL OR (NOT pinned AND recipient IN
        (SELECT agent_id FROM members m WHERE m.workspace = n.workspace AND state = '{ENDED}')))))"""


class Message:
    """A note, a review or a notice in a mailbox.

    `message` is the text for the agent; `shown` counts the characters of it that hooks have passed on.
    An `abandoned` note was claimed by a process that never finished with it, so it may have been written out already.
    """

    def __init__(
        self,
        note_id: str,
        recipient: str | None,
        message: str,
        fields: dict[str, object],
        shown: int,
        abandoned: bool = False,
    ) -> None:
        self.id = note_id
        self.recipient = recipient
        self.message = message
        self.fields = fields
        self.shown = shown
        self.abandoned = abandoned


class Mailbox:
    """The messages for the agents of one workspace."""

    def __init__(self, room: sqlite3.Connection, workspace: str) -> None:
        self._room = room
        self._workspace = storable(workspace)

    def post(self, note: Message, session_id: str, pinned: bool, now: float) -> None:
        """Add a message, unless its id is there. A `pinned` one is for its recipient alone, even one that has left."""
        recipient = note.recipient and storable(note.recipient)
        self._room.execute(
            """INSERT OR IGNORE
               INTO notes (note_id, workspace, session_id, recipient, pinned, message, fields, created_at)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
            (note.id, self._workspace, session_id, recipient, pinned, note.message, json.dumps(note.fields), now),
        )

    def take_back(self, note_id: str, replacement: Message | None) -> bool:
        """Remove a message, or replace its text. False, and nothing changes, if an agent may have seen any of it."""
        seen = "SELECT 1 FROM notes WHERE note_id = ? AND (read_at NOT NULL OR claimed_by NOT NULL OR shown)"
        with Transaction(self._room):
            if self._room.execute(seen, (note_id,)).fetchall():
                return False
            if replacement is None:
                self._room.execute("DELETE FROM notes WHERE note_id = ?", (note_id,))
            else:
                self._room.execute(
                    "UPDATE notes SET message = ?, fields = ? WHERE note_id = ?",
                    (replacement.message, json.dumps(replacement.fields), note_id),
                )
        return True

    def waiting(
        self, agent_id: str | None, now: float, older_too: bool = False, notices: bool = False
    ) -> list[Message]:
        """Unread, unclaimed notes for an agent, or for anybody, oldest first. `older_too` adds past sessions' notes."""
        rows = self._room.execute(
            f"""SELECT note_id, recipient, message, fields, shown, claimed_by, claimed_at FROM notes n
                WHERE workspace = :workspace AND read_at IS NULL AND (:agent IS NULL OR {_FOR_AGENT})
                AND ({notices:d} OR note_id NOT LIKE '{NOTICE}%') ORDER BY rowid""",
            {"workspace": self._workspace, "agent": agent_id and storable(agent_id), "older_too": older_too},
        ).fetchall()
        return [
            Message(
                note_id, recipient and restored(recipient), message, json.loads(fields), shown, claimant is not None
            )
            for note_id, recipient, message, fields, shown, claimant, claimed_at in rows
            if claimant is None or abs(now - claimed_at) > _CLAIM_SECONDS or not is_running(claimant)
        ]

    def claim(self, agent_id: str | None, now: float, older_too: bool = False, notices: bool = False) -> list[Message]:
        """Take the waiting notes. Follow with `mark_read` or `put_back` for each."""
        if not self.waiting(agent_id, now, older_too, notices):
            return []
        with Transaction(self._room):
            notes = self.waiting(agent_id, now, older_too, notices)
            self._room.executemany(
                "UPDATE notes SET claimed_by = ?, claimed_at = ? WHERE note_id = ?",
                [(os.getpid(), now, note.id) for note in notes],
            )
        return notes

    def mark_read(self, note_id: str, agent_id: str | None, now: float) -> None:
        self._room.execute(
            "UPDATE notes SET read_by = coalesce(?, recipient), read_at = ?, claimed_by = NULL WHERE note_id = ?",
            (agent_id and storable(agent_id), now, note_id),
        )

    def mark_shown(self, note_id: str, agent_id: str, shown: int) -> None:
        """Record that an agent has had the start of a long note. The rest is then for that agent too."""
        self._room.execute(
            "UPDATE notes SET shown = ?, recipient = ?, nudged = 0, claimed_by = NULL WHERE note_id = ?",
            (shown, storable(agent_id), note_id),
        )

    def claim_wake(self, note_id: str) -> bool:
        """Whether a note may wake an agent. True only the first time, so that it wakes one agent, once."""
        due = "WHERE note_id = ? AND NOT nudged"
        # Looking first spares the write lock, for waiters ask again and again.
        if not self._room.execute(f"SELECT 1 FROM notes {due}", (note_id,)).fetchall():
            return False
        return self._room.execute(f"UPDATE notes SET nudged = 1 {due}", (note_id,)).rowcount > 0

    def put_back(self, note_id: str) -> None:
        self._room.execute("UPDATE notes SET claimed_by = NULL, nudged = 0 WHERE note_id = ?", (note_id,))


def all_messages(workspace: str) -> list[Message]:
    """Every message of every session, read or not."""
    with OpenRoom() as room:
        return _all_messages(room, workspace)


def rewrite_messages(workspace: str, edit: Callable[[Message], bool]) -> None:
    """Store each message that `edit` changes and returns True for, and leave no copy of what it was."""
    with OpenRoom() as room:
        with Transaction(room):
            for note in filter(edit, _all_messages(room, workspace)):
                room.execute(
                    "UPDATE notes SET message = ?, fields = ?, shown = 0 WHERE note_id = ?",
                    (note.message, json.dumps(note.fields), note.id),
                )
        scrub(room)


def _all_messages(room: sqlite3.Connection, workspace: str) -> list[Message]:
    query = "SELECT note_id, recipient, message, fields, shown FROM notes WHERE workspace = ?"
    return [
        Message(note_id, recipient and restored(recipient), message, json.loads(fields), shown)
        for note_id, recipient, message, fields, shown in room.execute(query, (storable(workspace),)).fetchall()
    ]


def move_notes(from_session: str, to_session: str) -> None:
    """For sessions that are joined: a note that names no agent is handed only to the agents of its own session."""
    with OpenRoom() as room:
        room.execute("UPDATE notes SET session_id = ? WHERE session_id = ?", (to_session, from_session))
