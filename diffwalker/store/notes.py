"""The operator's side of the journal: annotations, replies, drafts, reviewed marks and the review position.

Any pane or command writes these, on a connection of its own.
"""

import json
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, Self

import aiosqlite

from diffwalker.database import restored, storable
from diffwalker.errors import StoreResetError
from diffwalker.locks import FileLock
from diffwalker.model.notes import Draft, Note, Reply, Target, check_body
from diffwalker.store.connection import Connection
from diffwalker.store.directory import Store
from diffwalker.times import from_iso, now_iso, to_iso


def new_note_id() -> str:
    """Short enough for an agent to type back."""
    return os.urandom(6).hex()


class NoteStore:
    def __init__(self, connection: Connection, store: Store, gate: str | None) -> None:
        self.connection = connection
        self._store = store
        self._gate = gate
        self._inode = store.journal.stat().st_ino

    @classmethod
    async def open(cls, store: Store, gate: str | None) -> Self:
        """`gate` names the lock that a reset holds; None is for its holder, and for stores that are never reset."""
        return cls(await Connection.open(store.journal, "rw"), store, gate)

    async def close(self) -> None:
        await self.connection.close()

    @property
    def journal(self) -> Path:
        return self._store.journal

    @property
    def was_reset(self) -> bool:
        """A connection to a store that was renamed away still commits happily, into nowhere."""
        try:
            return os.stat(self._store.journal).st_ino != self._inode
        except OSError:
            return True

    @asynccontextmanager
    async def writing(self, gated: bool = False) -> AsyncIterator[aiosqlite.Connection]:
        """A transaction. The operator's words are `gated`: they cannot slip in between a reset's check and its wipe."""
        async with AsyncExitStack() as stack:
            if gated and self._gate is not None:
                await stack.enter_async_context(FileLock(self._gate).holding())
            if self.was_reset:
                raise StoreResetError
            yield await stack.enter_async_context(self.connection.transaction())

    async def annotate(self, draft: Draft, author: str) -> None:
        """Turn a draft into a pending annotation, durably. Doing so twice makes one annotation."""
        check_body(draft.body)
        target = draft.target
        row = {
            "annotation_id": draft.id,
            "change_seq": target.seq,
            "path": storable(target.path),
            "before_version_id": target.before_id,
            "after_version_id": target.after_id,
            "line_side": target.side,
            "line_start": target.line_start,
            "line_end": target.line_end,
            "selected_text": storable(target.quote),
            "scope": target.scope,
            "body": storable(draft.body),
            "author": author,
            "addressed_to": draft.addressed_to and storable(draft.addressed_to),
            "created_at": now_iso(),
            "delivery_status": "pending",
        }
        async with self.writing(gated=True) as database:
            values = ", ".join(f":{column}" for column in row)
            await database.execute(f"INSERT OR IGNORE INTO annotations ({', '.join(row)}) VALUES ({values})", row)
            await database.execute("DELETE FROM drafts WHERE draft_id = ?", (draft.id,))

    async def annotations(self) -> list[Note]:
        """Oldest first."""
        replies = defaultdict(list)
        for annotation_id, reply_id, author, body, at in await self.connection.rows(
            "SELECT annotation_id, reply_id, author, body, created_at FROM annotation_replies ORDER BY created_at"
        ):
            replies[annotation_id].append(Reply(reply_id, restored(author), restored(body), from_iso(at)))
        return [_annotation(row, tuple(replies[row[0]])) for row in await self._annotation_rows("1")]

    async def pending(self) -> list[Note]:
        """Those that await delivery, oldest first and without their replies."""
        return [_annotation(row, ()) for row in await self._annotation_rows("delivery_status = 'pending'")]

    async def _annotation_rows(self, condition: str) -> list[Any]:
        return await self.connection.rows(
            f"""SELECT annotation_id, change_seq, batch_id, a.path, a.before_version_id, a.after_version_id, line_side,
                      line_start, line_end, selected_text, scope, body, author, created_at, attributed_to, observed_at,
                      addressed_to, delivery_status, delivered_to, route, attempts, delivery_attempted_at,
                      delivery_error, read_at
               FROM annotations a JOIN file_changes USING (change_seq) WHERE {condition} ORDER BY a.rowid"""
        )

    async def record_route(self, annotation_id: str, route: str) -> None:
        async with self.writing() as database:
            await database.execute("UPDATE annotations SET route = ? WHERE annotation_id = ?", (route, annotation_id))

    async def record_delivery(
        self, annotation_id: str, recipient: str | None, event_seq: int | None, note_id: str | None
    ) -> None:
        """With no recipient it was left as a note. A reader quicker than this record keeps its place."""
        status = "sent" if recipient else "noted"
        async with self.writing() as database:
            await database.execute(
                """UPDATE annotations SET delivery_status = ?, delivered_to = coalesce(delivered_to, ?),
                   message_event_seq = ?, note_id = ?, delivery_attempted_at = ?, attempts = attempts + 1,
                   delivery_error = NULL WHERE annotation_id = ?""",
                (status, recipient and storable(recipient), event_seq, note_id, now_iso(), annotation_id),
            )

    async def record_failure(self, annotation_id: str, error: str, final: bool) -> None:
        async with self.writing() as database:
            await database.execute(
                """UPDATE annotations SET delivery_status = ?, delivery_error = ?, delivery_attempted_at = ?,
                   attempts = attempts + 1 WHERE annotation_id = ?""",
                ("failed" if final else "pending", storable(error), now_iso(), annotation_id),
            )

    async def revive_failed(self, addressed_to: str | None = None) -> None:
        """Make failed annotations pending again, for another recipient if one is given."""
        async with self.writing() as database:
            await database.execute(
                """UPDATE annotations SET delivery_status = 'pending', attempts = 0,
                   addressed_to = coalesce(?, addressed_to) WHERE delivery_status = 'failed'""",
                (addressed_to and storable(addressed_to),),
            )

    async def record_response(
        self, annotation_id: str, read_at: float, read_by: str | None, replies: Iterable[Reply]
    ) -> None:
        """The first read mark stands, and a reply is stored once however many panes bring it."""
        async with self.writing() as database:
            await database.execute(
                """UPDATE annotations SET read_at = ?, delivered_to = coalesce(?, delivered_to)
                   WHERE annotation_id = ? AND read_at IS NULL""",
                (to_iso(read_at), read_by and storable(read_by), annotation_id),
            )
            await database.executemany(
                "INSERT OR IGNORE INTO annotation_replies VALUES (?, ?, ?, ?, ?)",
                [(r.id, annotation_id, storable(r.author), storable(r.body), to_iso(r.at)) for r in replies],
            )

    async def save_draft(self, draft: Draft) -> None:
        """An empty draft is removed."""
        async with self.writing(gated=True) as database:
            await database.execute("DELETE FROM drafts WHERE draft_id = ?", (draft.id,))
            if draft.body:
                recipient = draft.addressed_to and storable(draft.addressed_to)
                await database.execute(
                    "INSERT INTO drafts VALUES (?, ?, ?, ?, ?)",
                    (draft.id, json.dumps(draft.target._asdict()), storable(draft.body), recipient, now_iso()),
                )

    async def drafts(self) -> list[Draft]:
        rows = await self.connection.rows("SELECT draft_id, target, body, addressed_to FROM drafts ORDER BY updated_at")
        return [
            Draft(draft_id, Target(**json.loads(target)), restored(body), to and restored(to))
            for draft_id, target, body, to in rows
        ]

    async def mark_reviewed(self, marks: Mapping[str, int]) -> None:
        """Each path is reviewed up to and including its change; 0 takes the mark away."""
        async with self.writing() as database:
            await database.executemany(
                "INSERT OR REPLACE INTO reviewed_marks (path, change_seq) VALUES (?, ?)",
                [(storable(path), seq) for path, seq in marks.items()],
            )

    async def reviewed(self) -> dict[str, int]:
        return {
            restored(path): seq
            for path, seq in await self.connection.rows("SELECT path, change_seq FROM reviewed_marks")
        }

    async def save_position(self, position: Mapping[str, Any]) -> None:
        async with self.writing() as database:
            await database.execute("INSERT OR REPLACE INTO review_position VALUES (1, ?)", (json.dumps(position),))

    async def position(self) -> dict[str, Any]:
        rows = await self.connection.rows("SELECT position FROM review_position")
        return json.loads(rows[0][0]) if rows else {}


def _annotation(row: tuple[Any, ...], replies: tuple[Reply, ...]) -> Note:
    row = tuple(restored(value) if isinstance(value, bytes) else value for value in row)
    body, author, created_at, changed_by, changed_at, addressed_to = row[11:17]
    status, delivered_to, route, attempts, attempted_at, error, read_at = row[17:]
    return Note(
        id=row[0],
        target=Target(*row[1:11]),
        body=body,
        author=author,
        created_at=from_iso(created_at),
        changed_by=changed_by,
        changed_at=from_iso(changed_at),
        addressed_to=addressed_to,
        status=status,
        delivered_to=delivered_to,
        route=route,
        attempts=attempts,
        attempted_at=attempted_at and from_iso(attempted_at),
        error=error,
        read_at=read_at and from_iso(read_at),
        replies=replies,
    )
