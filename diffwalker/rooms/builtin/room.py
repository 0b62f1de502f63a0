"""The built-in room, as delivery sees it."""

import asyncio
import hashlib
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, TypeVar

from diffwalker.database import Transaction, restored, storable
from diffwalker.errors import WalkError
from diffwalker.locks import FileLock
from diffwalker.model.notes import Reply
from diffwalker.process import is_running
from diffwalker.rooms.builtin.activity import ENDED
from diffwalker.rooms.builtin.database import open_room
from diffwalker.rooms.builtin.mailbox import Mailbox, Message
from diffwalker.rooms.room import LOCAL, Member, Parcel, Receipt, Response, Roster
from diffwalker.text import count

# An agent that was killed reports no end, so long silence has to stand for one, unless its waiter lives.
_PRESENCE_SECONDS = 4 * 3600

_Result = TypeVar("_Result")


def inbox_lock(workspace: Path) -> FileLock:
    """Held by a running `inbox --wait`, to show that somebody is listening."""
    return FileLock(f"inbox-{hashlib.sha256(os.fsencode(workspace)).hexdigest()[:32]}")


def members_of(room: sqlite3.Connection, workspace: Path, now: float) -> tuple[Member, ...]:
    """The most recently seen comes first."""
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
    def __init__(self, workspace: Path, session_id: str) -> None:
        self._workspace = workspace
        self._session_id = session_id
        self._key = storable(str(workspace))

    async def roster(self) -> Roster:
        members = await _use(lambda room: members_of(room, self._workspace, time.time()))
        return Roster(LOCAL, members, watched=inbox_lock(self._workspace).is_taken())

    async def receipt(self, parcel: Parcel) -> Receipt:
        query = "SELECT 1 FROM notes WHERE note_id = ?"
        found = await _use(lambda room: room.execute(query, (parcel.id,)).fetchall())
        return Receipt(1, note_id=parcel.id) if found else Receipt()

    async def send(self, parcel: Parcel) -> Receipt:
        route = parcel.route
        note = Message(parcel.id, route.recipient, "\n".join(route.parts), dict(parcel.fields), 0)
        await _use(
            lambda room: Mailbox(room, str(self._workspace)).post(note, self._session_id, route.pinned, time.time())
        )
        return Receipt(1, note_id=parcel.id)

    async def expect_replies(self, parcel: Parcel) -> None:
        """Let `diffwalker reply` find an annotation that travels through Talking Stick."""
        row = (parcel.id, self._key, parcel.route.recipient and storable(parcel.route.recipient))
        await _use(lambda room: room.execute("INSERT OR REPLACE INTO notes_elsewhere VALUES (?, ?, ?)", row).rowcount)

    async def responses(self, parcels: Sequence[Parcel]) -> dict[str, Response]:
        def read(room: sqlite3.Connection) -> dict[str, Response]:
            replies = defaultdict(list)
            for reply_id, note_id, author, body, at in room.execute(
                "SELECT reply_id, note_id, author, body, created_at FROM replies WHERE workspace = ? ORDER BY reply_id",
                (self._key,),
            ):
                replies[note_id].append(Reply(f"{LOCAL}:{reply_id}:{note_id}", restored(author), restored(body), at))
            reads = {
                note_id: Response(at, reader and restored(reader))
                for note_id, at, reader in room.execute(
                    "SELECT note_id, read_at, read_by FROM notes WHERE workspace = ? AND session_id = ?",
                    (self._key, self._session_id),
                )
            }
            return {p.id: reads.get(p.id, Response())._replace(replies=tuple(replies[p.id])) for p in parcels}

        return await _use(read)


async def _use(work: Callable[[sqlite3.Connection], _Result]) -> _Result:
    def run() -> _Result:
        with closing(open_room()) as room:
            return work(room)

    return await asyncio.to_thread(run)


class KnownNote(NamedTuple):
    id: str
    workspace: Path
    holder: str | None  # Who read it, or else who it was for.
    cleared: bool  # Its session is known to be over.


def find_note(room: sqlite3.Connection, prefix: str) -> KnownNote:
    """The note with this id, or the only one whose id starts so."""
    rows = room.execute(
        """SELECT note_id, workspace, recipient, 0 FROM notes_elsewhere WHERE substr(note_id, 1, length(?1)) = ?1
           UNION ALL SELECT note_id, workspace, coalesce(read_by, recipient), n.session_id IS NOT r.session_id
           FROM notes n LEFT JOIN rooms r USING (workspace) WHERE substr(note_id, 1, length(?1)) = ?1""",
        (storable(prefix),),
    )
    # A note that fell back to this room is in both tables, and its second row is the true one.
    found = {
        note_id: KnownNote(note_id, Path(restored(workspace)), holder and restored(holder), bool(cleared))
        for note_id, workspace, holder, cleared in rows
    }
    if not prefix or not found:
        raise WalkError(f"There is no note {prefix}.", "Its id is in the last line of the note you were sent.")
    if prefix not in found and len(found) > 1:
        raise WalkError(f"{count(len(found), 'note')} have an id that starts with {prefix}.", "Give more of the id.")
    return found.get(prefix) or found.popitem()[1]


def post_reply(room: sqlite3.Connection, note: KnownNote, author: str, body: str, now: float) -> None:
    """Whoever answers a note has read it, so it is pushed to nobody afterwards."""
    with Transaction(room):
        room.execute(
            "INSERT INTO replies (workspace, note_id, author, body, created_at) VALUES (?, ?, ?, ?, ?)",
            (storable(str(note.workspace)), note.id, storable(author), storable(body), now),
        )
        room.execute(
            "UPDATE notes SET read_by = ?, read_at = ? WHERE note_id = ? AND read_at IS NULL",
            (storable(author), now, note.id),
        )
