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
from typing import TypeVar

from diffwalker.database import restored, storable
from diffwalker.locks import FileLock
from diffwalker.model.notes import Reply
from diffwalker.rooms.activity import ENDED
from diffwalker.rooms.local_db import open_room
from diffwalker.rooms.mailbox import Mailbox, Message
from diffwalker.rooms.processes import process_exists
from diffwalker.rooms.room import LOCAL, Member, Parcel, Receipt, Response, Roster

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
            state != ENDED and (now - seen_at <= _PRESENCE_SECONDS or bool(waiter and process_exists(waiter))),
            seen_at,
            harness,
            session and restored(session),
            state=state,
        )
        for agent_id, seen_at, harness, session, state, waiter in rows
    )


class LocalRoom:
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
