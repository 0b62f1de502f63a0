"""The operator's side of the journal: notes, their replies and drafts.

Any pane or command writes these, on a connection of its own. The tables call a note an annotation.
"""

import asyncio
import hashlib
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any, Self, TypeVar

from diffwalker.base.database import insert_row, restored, storable
from diffwalker.base.errors import StoreResetError, WalkError
from diffwalker.base.locks import FileLock
from diffwalker.base.tasks import run_to_end
from diffwalker.base.times import from_iso, now_iso, to_iso
from diffwalker.model.notes import DeliveryStatus, Draft, Note, NoteAnchor, Reply, Response, check_body
from diffwalker.store.connection import Connection
from diffwalker.store.directory import Store

_Result = TypeVar("_Result")

# Every write to a note or its replies gives it this revision, so that readers can ask for what has changed.
_NEXT_REVISION = "(SELECT coalesce(max(revision), 0) + 1 FROM annotations)"
_SELECT_NOTES = "SELECT a.*, batch_id FROM annotations a LEFT JOIN file_changes USING (change_seq)"
_SELECT_DRAFTS = "SELECT * FROM drafts WHERE discarded_at IS NULL ORDER BY updated_at, rowid"


def new_note_id() -> str:
    """Short enough for an agent to type back."""
    return os.urandom(6).hex()


class NoteStore:
    """Reads and writes the notes of one session."""

    def __init__(self, connection: Connection, store: Store, inode: int, session_lock_name: str | None) -> None:
        self._connection = connection
        self._store = store
        self._inode = inode
        self._session_lock_name = session_lock_name
        self._queue = asyncio.Lock()  # An OS lock goes to any waiter, and an older draft must not overwrite a newer.

    @classmethod
    async def open(cls, store: Store, session_lock_name: str | None) -> Self:
        """Give no `session_lock_name` if the caller holds that lock, or if the store is never reset."""
        inode = (await asyncio.to_thread(store.journal.stat)).st_ino
        return cls(await Connection.open(store.journal, "rw"), store, inode, session_lock_name)

    async def close(self) -> None:
        await self._connection.close()

    def was_reset(self) -> bool:
        """Whether the journal that we opened has been moved away or replaced. Blocking."""
        try:
            return os.stat(self._store.journal).st_ino != self._inode
        except OSError:
            return True

    async def rows(self, query: str, parameters: Sequence[object] = ()) -> list[Any]:
        """Run a query for the store of marks, which shares this connection."""
        return await self._connection.rows(query, parameters)

    async def write(
        self, statements: Callable[[sqlite3.Connection], _Result], holding_session_lock: bool = False
    ) -> _Result:
        """Run a function as one transaction, unless the session was reset.

        Notes and drafts are written `holding_session_lock`. A reset holds it too, so none is saved after the reset
        has looked for them and before it clears the store.
        """

        def checked(database: sqlite3.Connection) -> _Result:
            if self.was_reset():  # SQLite would commit to the file that was moved away, where nobody looks.
                raise StoreResetError
            return statements(database)

        async with AsyncExitStack() as stack:
            if holding_session_lock and self._session_lock_name is not None:
                await stack.enter_async_context(self._queue)
                await stack.enter_async_context(FileLock(self._session_lock_name).holding())
            return await run_to_end(self._connection.write(checked))

    async def add(self, draft: Draft, author: str, seen: str | None = None) -> str:
        """Make a draft a pending note, durably, and return its id. Doing so twice makes one note."""
        check_body(draft.body)
        return await self.write(
            lambda database: _insert_note(database, _apart_from_other_edits(database, draft, seen), author),
            holding_session_lock=True,
        )

    async def add_delivered(self, draft: Draft, author: str, recipient: str) -> str:
        """Add a note that goes through no room, because its recipient reads the journal. Returns its id."""
        check_body(draft.body)

        def statements(database: sqlite3.Connection) -> str:
            note_id = _insert_note(database, draft, author)
            _update(database, [note_id], "delivery_status = 'sent', delivered_to = ?", recipient)
            return note_id

        return await self.write(statements, holding_session_lock=True)

    async def add_earlier(self, note: Note) -> None:
        """Add a note of an earlier session as it stood, with its replies, unless it is here already."""

        def statements(database: sqlite3.Connection) -> None:
            if _sent_body(database, note.id) is not None:
                return
            draft = Draft(note.id, note.target, note.body, note.addressed_to, note.reply_to)
            _insert_note(database, draft, note.author, note.review, note.summary)
            changes = "created_at = ?, delivery_status = ?, delivered_to = ?, route = ?, read_at = ?, replies_seen = ?"
            created_at, read_at = to_iso(note.created_at), note.read_at and to_iso(note.read_at)
            values = (created_at, note.status, note.delivered_to, note.route, read_at, note.replies_seen)
            _update(database, [note.id], changes, *values)
            _insert_replies(database, note.id, note.replies)

        await self.write(statements)

    async def add_review(self, author: str, summary: str) -> list[str]:
        """Make all the drafts pending notes of one review, in one transaction. Returns their ids."""
        if summary:
            check_body(summary, "summary")
        review = new_note_id()

        def statements(database: sqlite3.Connection) -> list[str]:
            drafts = [_draft(row) for row in database.execute(_SELECT_DRAFTS).fetchall()]
            written = [draft for draft in drafts if draft.body.strip()]
            if not written:
                raise WalkError("There are no drafts to send.", "Write some with `diffwalker annotate --draft`.")
            for draft in written:
                check_body(draft.body, f"draft on {draft.target.place}")
            database.execute("DELETE FROM drafts WHERE discarded_at IS NULL")
            return [_insert_note(database, draft, author, review, summary) for draft in written]

        return await self.write(statements, holding_session_lock=True)

    async def changed_since(self, revision: int) -> tuple[int, list[Note]]:
        """The latest revision, and the notes written after an earlier one, oldest first. -1 asks for them all."""
        rows = await self._connection.rows(f"{_SELECT_NOTES} WHERE a.revision > ? ORDER BY +a.rowid", (revision,))
        if not rows:
            return revision, []
        replies = defaultdict(list)
        for note_id, reply_id, author, body, at in await self._connection.rows(
            """SELECT annotation_id, reply_id, r.author, r.body, r.created_at
               FROM annotations CROSS JOIN annotation_replies r USING (annotation_id)
               WHERE revision > ? ORDER BY r.created_at, r.rowid""",
            (revision,),
        ):
            replies[note_id].append(Reply(reply_id, restored(author), restored(body), from_iso(at)))
        notes = [_note(row, tuple(replies[row["annotation_id"]])) for row in rows]
        return max(row["revision"] for row in rows), notes

    async def pending(self) -> list[Note]:
        """The notes that await delivery, oldest first and without their replies."""
        return await self._with_status("pending")

    async def undelivered(self) -> list[Note]:
        """The pending and the failed notes, oldest first and without their replies."""
        return sorted([*await self.pending(), *await self._with_status("failed")], key=lambda note: note.created_at)

    async def _with_status(self, status: DeliveryStatus) -> list[Note]:
        # SQLite uses a partial index only if the value is spelt out.
        rows = await self._connection.rows(f"{_SELECT_NOTES} WHERE delivery_status = '{status}' ORDER BY a.rowid")
        return [_note(row, ()) for row in rows]

    async def record_routes(self, routes: Mapping[str, str]) -> None:
        """Save where some notes are about to be sent, by their ids."""

        def statements(database: sqlite3.Connection) -> None:
            for note_id, route in routes.items():
                _update(database, [note_id], "route = ?", route)

        await self.write(statements)

    async def record_delivery(
        self,
        note_ids: Sequence[str],
        recipient: str | None,
        event_seq: int | None,
        id_in_room: str | None,
        warning: str | None = None,
    ) -> None:
        """Mark notes as being in their room. A `warning` is kept in place of an error until they are read."""
        # A note can be read before this is recorded, and its reader then stands.
        changes = """delivery_status = ?, delivered_to = coalesce(delivered_to, ?), message_event_seq = ?, note_id = ?,
            delivery_attempted_at = ?, attempts = attempts + 1, delivery_error = CASE WHEN read_at IS NULL THEN ? END"""
        status = "sent" if recipient else "noted"
        await self._update_notes(note_ids, changes, status, recipient, event_seq, id_in_room, now_iso(), warning)

    async def record_failure(self, note_ids: Sequence[str], error: str, final: bool) -> None:
        """Count an attempt that failed. After a `final` one, only the operator asks for another."""
        changes = "delivery_status = ?, delivery_error = ?, delivery_attempted_at = ?, attempts = attempts + 1"
        await self._update_notes(note_ids, changes, "failed" if final else "pending", error, now_iso())

    async def revive_failed(self, addressed_to: str | None = None) -> None:
        """Make failed notes pending again, for another recipient if one is given."""

        def statements(database: sqlite3.Connection) -> None:
            database.execute(
                f"""UPDATE annotations SET delivery_status = 'pending', attempts = 0, revision = {_NEXT_REVISION},
                    addressed_to = coalesce(?, addressed_to) WHERE delivery_status = 'failed'""",
                (addressed_to and storable(addressed_to),),
            )

        await self.write(statements)

    async def readdress(self, note_ids: Sequence[str], addressed_to: str) -> None:
        """Make delivered notes pending again, for another recipient. Their routes stay."""
        changes = "delivery_status = 'pending', attempts = 0, delivered_to = NULL, addressed_to = ?"
        await self._update_notes(note_ids, changes, addressed_to)

    async def record_responses(self, responses: Mapping[str, Response]) -> None:
        """Save read marks and replies by note id. The first read mark stands, and a reply is stored only once."""
        changes = """delivered_to = CASE WHEN read_at IS NULL THEN coalesce(?, delivered_to) ELSE delivered_to END,
            read_at = coalesce(read_at, ?), delivery_error = NULL"""

        def statements(database: sqlite3.Connection) -> None:
            for note_id, (read_at, read_by, replies) in responses.items():
                _update(database, [note_id], changes, read_by, read_at and to_iso(read_at))
                _insert_replies(database, note_id, replies)

        await self.write(statements)

    async def record_withdrawal(self, note_id: str) -> None:
        """Mark a note withdrawn. Its row stays, so that other processes learn of it as they do of any change."""
        await self._update_notes([note_id], "delivery_status = 'withdrawn'")

    async def set_resolved(self, note_id: str, resolved: bool) -> None:
        await self._update_notes([note_id], "resolved_at = ?", now_iso() if resolved else None)

    async def set_replies_seen(self, note_id: str, seen: int) -> None:
        await self._update_notes([note_id], "replies_seen = ?", seen)

    async def _update_notes(self, note_ids: Sequence[str], changes: str, *values: object) -> None:
        await self.write(lambda database: _update(database, note_ids, changes, *values))

    async def save_draft(self, draft: Draft, seen: str | None = None) -> Draft:
        """Save a draft, or remove it if it is blank or has been sent as it is. Returns it with the id that it got."""

        def statements(database: sqlite3.Connection) -> Draft:
            saved = _apart_from_other_edits(database, draft, seen)
            # An editor that closes after a discard saves a blank draft, which must not erase the discarded one.
            replaced = "DELETE FROM drafts WHERE draft_id = ? AND (discarded_at IS NULL OR ?)"
            database.execute(replaced, (saved.id, bool(saved.body.strip())))
            if saved.body.strip() and _sent_body(database, saved.id) != saved.body:
                row: dict[str, object] = {
                    "draft_id": saved.id,
                    "target": json.dumps(saved.target._asdict()),
                    "body": saved.body,
                    "addressed_to": saved.addressed_to,
                    "reply_to": saved.reply_to,
                    "updated_at": now_iso(),
                }
                insert_row(database, "drafts", row)
            return saved

        return await self.write(statements, holding_session_lock=True)

    async def discard_draft(self, draft_id: str) -> None:
        """Put a draft out of sight. It is kept, so that it can be recalled."""
        statement = "UPDATE drafts SET discarded_at = ?1, updated_at = ?1 WHERE draft_id = ?2"
        await self.write(lambda database: database.execute(statement, (now_iso(), draft_id)).close())

    async def recall_draft(self) -> Draft | None:
        """Bring back the draft that was discarded last, if there is one."""

        def statements(database: sqlite3.Connection) -> Draft | None:
            latest = "SELECT * FROM drafts WHERE discarded_at NOT NULL ORDER BY discarded_at DESC, rowid DESC LIMIT 1"
            for row in database.execute(latest).fetchall():
                recalled = "UPDATE drafts SET discarded_at = NULL, updated_at = ? WHERE draft_id = ?"
                database.execute(recalled, (now_iso(), row["draft_id"]))
                return _draft(row)
            return None

        return await self.write(statements, holding_session_lock=True)

    async def drafts(self) -> list[Draft]:
        """The unsent drafts. The one edited longest ago comes first."""
        return [_draft(row) for row in await self._connection.rows(_SELECT_DRAFTS)]


def _apart_from_other_edits(database: sqlite3.Connection, draft: Draft, seen: str | None) -> Draft:
    """The draft, under another id if a second editor has changed or sent it since this one saw the text `seen`."""
    kept = database.execute("SELECT body FROM drafts WHERE draft_id = ?", (draft.id,)).fetchone()
    is_stale = kept and seen is not None and restored(kept[0]) not in (seen, draft.body)
    if not is_stale and _sent_body(database, draft.id) in (None, draft.body):
        return draft
    # The id comes from the text, so that a repeated request makes no further copy.
    digest = hashlib.sha256(f"{draft.id} {draft.body}".encode(errors="surrogatepass"))
    return draft._replace(id=digest.hexdigest()[: len(draft.id)])


def _insert_note(
    database: sqlite3.Connection, draft: Draft, author: str, review: str | None = None, summary: str = ""
) -> str:
    database.execute("DELETE FROM drafts WHERE draft_id = ?", (draft.id,))
    note_id = draft.id
    if (sent_body := _sent_body(database, note_id)) == draft.body:
        return note_id
    if sent_body is not None:  # An earlier release kept such a draft under the id of the note that it had become.
        note_id = new_note_id()
    # A reply to a note that has been withdrawn begins a thread of its own.
    reply_to = draft.reply_to if draft.reply_to and _sent_body(database, draft.reply_to, live=True) else None
    target = draft.target
    row: dict[str, object] = {
        "annotation_id": note_id,
        "change_seq": target.seq or None,
        "path": target.path,
        "before_version_id": target.before_id,
        "after_version_id": target.after_id,
        "line_side": target.side,
        "line_start": target.line_start,
        "line_end": target.line_end,
        "selected_text": target.quote,
        "scope": target.scope,
        "body": draft.body,
        "author": author,
        "addressed_to": draft.addressed_to,
        "created_at": now_iso(),
        "delivery_status": "pending",
        "reply_to": reply_to,
        "review_id": review,
        "review_summary": summary,
    }
    insert_row(database, "annotations", row)
    # This gives the new note its revision, and reopens the thread that it answers.
    _update(database, [note_id, reply_to] if reply_to else [note_id], "resolved_at = NULL")
    return note_id


def _insert_replies(database: sqlite3.Connection, note_id: str, replies: Sequence[Reply]) -> None:
    database.executemany(
        """INSERT OR IGNORE INTO annotation_replies (reply_id, annotation_id, author, body, created_at)
           VALUES (?, ?, ?, ?, ?)""",
        [(each.id, note_id, storable(each.author), storable(each.body), to_iso(each.at)) for each in replies],
    )


def _sent_body(database: sqlite3.Connection, note_id: str, live: bool = False) -> str | None:
    """The text of the note with this id, if there is one. With `live`, a withdrawn note does not count."""
    query = "SELECT body, delivery_status FROM annotations WHERE annotation_id = ?"
    for body, status in database.execute(query, (note_id,)).fetchall():
        if not (live and status == "withdrawn"):
            return restored(body)
    return None


def _update(database: sqlite3.Connection, note_ids: Sequence[str], changes: str, *values: object) -> None:
    stored = [storable(value) if isinstance(value, str) else value for value in values]
    database.executemany(
        f"UPDATE annotations SET {changes}, revision = {_NEXT_REVISION} WHERE annotation_id = ?",
        [(*stored, storable(note_id)) for note_id in note_ids],
    )


def _restored(row: sqlite3.Row) -> dict[str, Any]:
    return {name: restored(value) if isinstance(value, bytes) else value for name, value in dict(row).items()}


def _draft(stored: sqlite3.Row) -> Draft:
    row = _restored(stored)
    return Draft(
        row["draft_id"], NoteAnchor(**json.loads(row["target"])), row["body"], row["addressed_to"], row["reply_to"]
    )


def _note(stored: sqlite3.Row, replies: tuple[Reply, ...]) -> Note:
    row = _restored(stored)
    target = NoteAnchor(
        seq=row["change_seq"] or 0,
        batch=row["batch_id"] or 0,
        path=row["path"],
        before_id=row["before_version_id"],
        after_id=row["after_version_id"],
        side=row["line_side"],
        line_start=row["line_start"],
        line_end=row["line_end"],
        quote=row["selected_text"] or "",
        scope=row["scope"],
    )
    is_delivered = row["delivery_status"] in ("sent", "noted")
    return Note(
        id=row["annotation_id"],
        target=target,
        body=row["body"],
        author=row["author"],
        created_at=from_iso(row["created_at"]),
        addressed_to=row["addressed_to"],
        status=row["delivery_status"],
        delivered_to=row["delivered_to"],
        route=row["route"],
        attempts=row["attempts"],
        attempted_at=row["delivery_attempted_at"] and from_iso(row["delivery_attempted_at"]),
        error=None if is_delivered else row["delivery_error"],
        warning=row["delivery_error"] if is_delivered else None,
        read_at=row["read_at"] and from_iso(row["read_at"]),
        replies=replies,
        reply_to=row["reply_to"],
        review=row["review_id"],
        summary=row["review_summary"] or "",
        replies_seen=row["replies_seen"],
        resolved_at=row["resolved_at"] and from_iso(row["resolved_at"]),
    )
