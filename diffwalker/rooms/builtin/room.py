"""The built-in room, as the sender and the `reply` command use it."""

import asyncio
import hashlib
import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

from diffwalker.base.database import Transaction, restored, storable
from diffwalker.base.errors import WalkError
from diffwalker.base.locks import FileLock
from diffwalker.base.process import is_running
from diffwalker.base.text import count
from diffwalker.model.notes import Reply, Response
from diffwalker.rooms.builtin.activity import ENDED
from diffwalker.rooms.builtin.database import open_room
from diffwalker.rooms.builtin.mailbox import Mailbox, Message
from diffwalker.rooms.room import LOCAL, Member, Outgoing, Receipt, Roster

# An agent that was killed reports no end, so long silence has to stand for one, unless its waiter lives.
_PRESENCE_SECONDS = 4 * 3600

_Result = TypeVar("_Result")


def inbox_lock(workspace: Path) -> FileLock:
    """Held by a running `inbox --wait`, to show that somebody is listening."""
    return FileLock(f"inbox-{hashlib.sha256(os.fsencode(workspace)).hexdigest()[:32]}")


def members_of(room: sqlite3.Connection, workspace: Path, now: float) -> tuple[Member, ...]:
    """The members of a workspace's room, the most recently seen first."""
    rows = room.execute(
        """SELECT agent_id, last_seen_at, harness, harness_session, state, waiter FROM members
           WHERE workspace = ? ORDER BY last_seen_at DESC""",
        (storable(str(workspace)),),
    )
    return tuple(
        Member(
            restored(agent_id),
            state != ENDED and (now - seen_at <= _PRESENCE_SECONDS or bool(waiter and is_running(waiter))),
            seen_at,
            harness,
            session and restored(session),
            state=state,
        )
        for agent_id, seen_at, harness, session, state, waiter in rows
    )


class BuiltinRoom:
    """The built-in room of one session. Every call runs in a thread."""

    def __init__(self, workspace: Path, session_id: str) -> None:
        self._workspace = workspace
        self._session_id = session_id
        self._key = storable(str(workspace))

    async def roster(self) -> Roster:
        def read(room: sqlite3.Connection) -> Roster:
            members = members_of(room, self._workspace, time.time())
            return Roster(LOCAL, members, watched=inbox_lock(self._workspace).is_taken())

        return await _use(read)

    async def receipt(self, message: Outgoing) -> Receipt:
        query = "SELECT 1 FROM notes WHERE note_id = ?"
        found = await _use(lambda room: room.execute(query, (message.id,)).fetchall())
        return Receipt(1, note_id=message.id) if found else Receipt()

    async def send(self, message: Outgoing) -> Receipt:
        def post(room: sqlite3.Connection) -> None:
            mailbox = Mailbox(room, str(self._workspace))
            mailbox.post(_for_mailbox(message), self._session_id, message.route.pinned, time.time())

        await _use(post)
        return Receipt(1, note_id=message.id)

    async def take_back(self, message_id: str, rest: Outgoing | None) -> bool:
        """Remove a message, or put `rest` in its place. False if an agent may have seen any of it."""
        replacement = _for_mailbox(rest) if rest else None
        return await _use(lambda room: Mailbox(room, str(self._workspace)).take_back(message_id, replacement))

    async def expect_replies(self, message: Outgoing) -> None:
        """Let `diffwalker reply` find the notes of a message that goes through Talking Stick."""
        recipient = message.route.recipient and storable(message.route.recipient)
        rows = [(note_id, self._key, recipient) for note_id in message.note_ids]

        def write(room: sqlite3.Connection) -> None:
            with Transaction(room):
                room.executemany("INSERT OR REPLACE INTO notes_elsewhere VALUES (?, ?, ?)", rows)

        await _use(write)

    async def read_marks(self, message_ids: Collection[str]) -> dict[str, Response]:
        """When and by whom each of these messages was read, for those that were."""
        query = """SELECT note_id, read_at, read_by FROM notes
                   WHERE note_id IN (SELECT value FROM json_each(?)) AND read_at NOT NULL"""
        ids = json.dumps(list(message_ids))
        rows = await _use(lambda room: room.execute(query, (ids,)).fetchall())
        return {message_id: Response(at, reader and restored(reader)) for message_id, at, reader in rows}

    async def replies(self, after: int) -> tuple[int, dict[str, list[Reply]]]:
        """The number of the room's last reply, and this workspace's replies after an earlier one, by note id."""

        def read(room: sqlite3.Connection) -> tuple[int, dict[str, list[Reply]]]:
            ((last,),) = room.execute("SELECT coalesce(max(reply_id), 0) FROM replies")
            start = after if after <= last else 0  # The numbers begin again if the database was deleted.
            found = defaultdict(list)
            for number, note_id, author, body, at in room.execute(
                """SELECT reply_id, note_id, author, body, created_at FROM replies
                   WHERE reply_id > ? AND workspace = ? ORDER BY reply_id""",
                (start, self._key),
            ):
                found[note_id].append(Reply(f"{LOCAL}:{number}:{note_id}", restored(author), restored(body), at))
            return last, found

        return await _use(read)


def _for_mailbox(message: Outgoing) -> Message:
    return Message(message.id, message.route.recipient, "\n".join(message.route.parts), dict(message.fields), 0)


async def _use(work: Callable[[sqlite3.Connection], _Result]) -> _Result:
    def run() -> _Result:
        with closing(open_room()) as room:
            return work(room)

    return await asyncio.to_thread(run)


class KnownNote(NamedTuple):
    """A note that an agent can answer."""

    id: str
    workspace: Path
    holder: str | None  # Who read it, or else who it was for.
    cleared: bool  # Its session is known to be over.


def find_note(room: sqlite3.Connection, prefix: str) -> KnownNote:
    """The note with this id, or the only one whose id starts so. It may be one of a review's."""
    rows = room.execute(
        """SELECT * FROM (
               SELECT note_id AS id, workspace, recipient, 0 FROM notes_elsewhere
               UNION ALL
               SELECT coalesce(json_extract(listed.value, '$.id'), note_id), workspace, coalesce(read_by, recipient),
                      n.session_id IS NOT r.session_id
               FROM notes n LEFT JOIN rooms r USING (workspace) LEFT JOIN json_each(n.fields, '$.notes') listed
           ) WHERE substr(id, 1, length(?1)) = ?1""",
        (storable(prefix),),
    )
    # A note that fell back to this room is in both tables, and its second row is the true one.
    found = {
        note_id: KnownNote(note_id, Path(restored(workspace)), holder and restored(holder), bool(cleared))
        for note_id, workspace, holder, cleared in rows
    }
    if not prefix or not found:
        raise WalkError(f"There is no note {prefix}.", "Its id is in the message that you were sent.")
    if prefix not in found and len(found) > 1:
        raise WalkError(f"{count(len(found), 'note')} have an id that starts with {prefix}.", "Give more of the id.")
    return found.get(prefix) or found.popitem()[1]


def post_reply(room: sqlite3.Connection, note: KnownNote, author: str, body: str, now: float) -> None:
    """Save a reply. A note that was sent by itself then counts as read, and is handed to nobody else."""
    with Transaction(room):
        room.execute(
            "INSERT INTO replies (workspace, note_id, author, body, created_at) VALUES (?, ?, ?, ?, ?)",
            (storable(str(note.workspace)), note.id, storable(author), storable(body), now),
        )
        room.execute(
            "UPDATE notes SET read_by = ?, read_at = ? WHERE note_id = ? AND read_at IS NULL",
            (storable(author), now, note.id),
        )
