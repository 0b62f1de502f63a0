"""Writing the journal. Only the lease holder does, and each call is one transaction."""

import json
import logging
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from diffwalker.base.database import insert_row, insert_rows, result_code, storable
from diffwalker.base.times import now_iso, to_iso
from diffwalker.model.changes import Attribution, Change, Head, Turn, Version, comparable, is_person
from diffwalker.model.status import RoomState
from diffwalker.store import retention
from diffwalker.store.blobs import BODIES_PATH
from diffwalker.store.connection import Connection, T
from diffwalker.store.directory import Store
from diffwalker.store.schema import NEXT_CHANGE_REVISION

log = logging.getLogger(__name__)

_ATTEMPT_SECONDS = 1.0  # How long one attempt waits for another process's lock.
_HEADS_PER_STEP = 1000  # The records of a whole baseline at once would take much memory.
_TURN_AT = """SELECT turn FROM story_entries WHERE agent = ? AND turn NOT NULL AND happened_at <= ?
    ORDER BY happened_at DESC LIMIT 1"""
# Each line of columns matches a line of values in `_write_batch`.
# A change undoes the latest one that started from the version that it ends at.
_INSERT_CHANGE = """
    INSERT INTO file_changes (
        path, after_version_id, after_mode, after_body, after_permissions,
        before_version_id, before_mode, before_body, before_permissions, before_class,
        batch_id, observed_at, measured,
        kind, class, visible, rename_from,
        lines_added, lines_removed, coarse, similar_to, unsettled, came_into_view, format_only,
        attribution_kind, attributed_to, tool_call_id, turn, possible_turns,
        undoes_seq
    ) VALUES (
        ?, ?, ?, ?, ?,
        ?, ?, ?, ?, ?,
        ?, ?, ?,
        ?, ?, ?, ?,
        ?, ?, ?, ?, ?, ?, ?,
        ?, ?, ?, ?, ?,
        (SELECT max(change_seq) FROM file_changes
         WHERE path = ? AND before_version_id = ? AND before_mode = ? AND visible AND rename_from IS NULL)
    )"""


class Progress(NamedTuple):
    """What every write brings up to date: the heads that moved, the totals, and when all was last seen to match."""

    heads: Mapping[str, Head | None]
    files: int
    skipped: int
    observed_until: float
    observed_room: RoomState


class NewBatch(NamedTuple):
    """A batch to journal. Its rows all carry the same `batch`, whose id, like their `seq`, is given out here."""

    changes: Sequence[Change]
    attribution: Attribution
    room_at_open: RoomState
    room_at_close: RoomState
    unmeasured: Collection[str] = ()  # The paths of the rows whose lines are counted, or layout compared, later.


class JournalWriter:
    """The writer's connection. While another process keeps the journal locked, it waits for as long as that takes."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.locked_since: float | None = None  # By the monotonic clock.

    @classmethod
    async def open(cls, store: Store) -> Self:
        return cls(await Connection.open(store.journal, "rw", _ATTEMPT_SECONDS))

    async def close(self) -> None:
        await self._connection.close()

    async def note_resumed(self) -> None:
        await self._write(lambda database: database.execute("UPDATE watch_session SET reset_mode = 'resume'").close())

    async def write_baseline(
        self, progress: Progress, git_head: str | None, before_commit: Callable[[], object] = lambda: None
    ) -> None:
        """Journal the first heads. `before_commit` may block until their bodies are stored."""

        def statements(database: sqlite3.Connection) -> None:
            _write_progress(database, progress)
            database.execute(
                """INSERT INTO baseline_files (path, version_id, class, mode, body, permissions)
                   SELECT path, version_id, class, mode, body, permissions FROM path_heads"""
            )
            database.execute(
                "UPDATE watch_session SET baseline_at = ?, baseline_files = files, baseline_git_head = ?",
                (now_iso(), git_head),
            )
            before_commit()

        await self._write(statements)

    async def write(self, progress: Progress, batch: NewBatch | None = None) -> int:
        """Journal some progress, and a batch if any. Returns the batch's last sequence number, or 0."""

        def statements(database: sqlite3.Connection) -> int:
            _write_progress(database, progress)
            return _write_batch(database, batch) if batch else 0

        return await self._write(statements)

    async def revise_attributions(self, attributions: Mapping[int, Attribution]) -> None:
        """Replace the attributions of some changes, given by sequence number. The operator's own word stays."""

        def statements(database: sqlite3.Connection) -> None:
            turns = _turn_numbers(database, attributions.values())
            database.executemany(
                f"""UPDATE file_changes SET attribution_kind = ?, attributed_to = ?, tool_call_id = ?, turn = ?,
                    possible_turns = ?, revision = {NEXT_CHANGE_REVISION} WHERE change_seq = ? AND NOT credited""",
                [(*_attribution_columns(attribution, turns), seq) for seq, attribution in attributions.items()],
            )

        await self._write(statements)

    async def name_moves(self, moves: Mapping[int, str]) -> None:
        """Give batches, each known by one of its changes, the HEAD move that followed them."""
        batch = "batch_id = (SELECT batch_id FROM file_changes WHERE change_seq = ?)"

        def statements(database: sqlite3.Connection) -> None:
            for seq, move in moves.items():
                database.execute(f"UPDATE change_batches SET head_move = ? WHERE {batch}", (move, seq))
                database.execute(f"UPDATE file_changes SET revision = {NEXT_CHANGE_REVISION} WHERE {batch}", (seq,))

        await self._write(statements)

    async def release_large_versions(self) -> set[str]:
        return await self._write(retention.release_large_versions)

    async def drop_older_than(self, moment: float, grace: float) -> set[str] | None:
        """None while nothing is older by more than `grace` seconds."""

        def statements(database: sqlite3.Connection) -> set[str] | None:
            is_due = retention.is_older_than(database, moment - grace)
            return retention.drop_older_than(database, moment) if is_due else None

        return await self._drop(statements)

    async def drop_oldest_quarter(self) -> set[str] | None:
        return await self._drop(retention.drop_oldest_quarter)

    async def _drop(self, statements: Callable[[sqlite3.Connection], T]) -> T:
        # With no index to use, SQLite would check each deleted version against every change.
        await self._connection.rows("PRAGMA foreign_keys = OFF")
        try:
            return await self._write(statements)
        finally:
            await self._connection.rows("PRAGMA foreign_keys = ON")

    async def fill_in(self, changes: Iterable[Change]) -> None:
        """Add the line counts and rename hints of rows that were journaled without them."""

        def statements(database: sqlite3.Connection) -> None:
            database.executemany(
                f"""UPDATE file_changes SET lines_added = ?, lines_removed = ?, coarse = ?, similar_to = ?,
                    format_only = ?, measured = 1, revision = {NEXT_CHANGE_REVISION} WHERE change_seq = ?""",
                [
                    (row.added, row.removed, row.coarse, _optional(row.similar_to), row.format_only, row.seq)
                    for row in changes
                ],
            )

        await self._write(statements)

    async def _write(self, statements: Callable[[sqlite3.Connection], T]) -> T:
        while True:
            try:
                result = await self._connection.write(statements)
            except sqlite3.OperationalError as error:
                if result_code(error) != sqlite3.SQLITE_BUSY:
                    raise
                if self.locked_since is None:
                    self.locked_since = time.monotonic() - _ATTEMPT_SECONDS
                    log.warning("Waiting for the journal: %s", error)
            else:
                self.locked_since = None
                return result


def credit_changes(database: sqlite3.Connection, seqs: Iterable[int], author: str) -> None:
    """Give changes the author that the operator names, within the caller's transaction. Any process may.

    An agent's change keeps its turn, or its choice of turns, and otherwise joins the turn that the agent had then.
    """
    for seq in seqs:
        ((turn, possible, at),) = database.execute(
            "SELECT turn, possible_turns, observed_at FROM file_changes WHERE change_seq = ?", (seq,)
        )
        rows = database.execute("SELECT turn FROM turns WHERE agent = ?", (storable(author),))
        own = {number for (number,) in rows}
        turns = [number for number in (turn, *json.loads(possible or "[]")) if number in own]
        if not turns and not is_person(author):
            turns = [number for (number,) in database.execute(_TURN_AT, (storable(author), at))]
        database.execute(
            f"""UPDATE file_changes SET credited = 1, attribution_kind = 'hook', attributed_to = ?1, turn = ?2,
                possible_turns = ?3, tool_call_id = CASE WHEN attributed_to = ?1 THEN tool_call_id END,
                revision = {NEXT_CHANGE_REVISION} WHERE change_seq = ?4""",
            (storable(author), turns[0] if len(turns) == 1 else None, json.dumps(turns) if turns[1:] else None, seq),
        )


def turn_number(database: sqlite3.Connection, turn: Turn) -> int:
    """The journal's number for a turn. A new turn gets the one that its room gave it, or if higher, the next."""
    database.execute(
        """INSERT OR IGNORE INTO turns (turn, turn_key, agent, title)
           VALUES ((SELECT max(coalesce(max(turn), 0) + 1, ?) FROM turns), ?, ?, ?)""",
        (turn.number or 0, turn.key, turn.agent and storable(turn.agent), storable(turn.title)),
    )
    ((number,),) = database.execute("SELECT turn FROM turns WHERE turn_key = ?", (turn.key,)).fetchall()
    return int(number)


def _write_progress(database: sqlite3.Connection, progress: Progress) -> None:
    paths = sorted(progress.heads)
    for start in range(0, len(paths), _HEADS_PER_STEP):
        _write_heads(database, {path: progress.heads[path] for path in paths[start : start + _HEADS_PER_STEP]})
    database.execute(
        "UPDATE watch_session SET files = ?, skipped = ?, observed_until = ?, observed_room = ?",
        (
            progress.files,
            progress.skipped,
            to_iso(progress.observed_until),
            json.dumps(progress.observed_room._asdict()),
        ),
    )


def _write_heads(database: sqlite3.Connection, heads: Mapping[str, Head | None]) -> None:
    now = now_iso()
    versions = {head.version for head in heads.values() if head and head.version}
    insert_rows(
        database,
        """INSERT INTO file_versions (version_id, sha256, size_bytes, blob_path, first_seen_at) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (version_id) DO UPDATE SET blob_path = coalesce(excluded.blob_path, blob_path)""",
        [
            (version.id, version.sha256, version.size, BODIES_PATH if version.stored else None, now)
            for version in sorted(versions, key=lambda version: version.sha256)
        ],
    )
    insert_rows(
        database,
        """INSERT OR REPLACE INTO path_heads
               (path, exists_now, updated_at, class, version_id, mode, body, permissions, stamp, ignored)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        [_head_row(path, head, now) for path, head in heads.items()],
    )


def _head_row(path: str, head: Head | None, now: str) -> tuple[Any, ...]:
    if head is None:
        return storable(path), False, now, None, *_version_columns(None), None, False
    file_class = head.version.file_class if head.version else "skipped"
    return storable(path), True, now, file_class, *_version_columns(head.version), head.stamp, head.ignored


def _write_batch(database: sqlite3.Connection, new: NewBatch) -> int:
    """Journal a batch and its changes. Returns the last change's sequence number."""
    batch, opened, closed = new.changes[0].batch, new.room_at_open, new.room_at_close
    closed_at = to_iso(batch.closed_at)
    batch_row: dict[str, object] = {
        "opened_at": to_iso(batch.opened_at),
        "closed_at": closed_at,
        "attributed_to": new.attribution.agent,
        "attribution_kind": new.attribution.kind,
        "room_event_seq_lo": opened.event_seq,
        "room_event_seq_hi": closed.event_seq,
        "source": batch.source,
        "room_id": closed.room_id,
        "turn_id": opened.turn_id,
        "head_move": batch.head_move,
        "after_gap": batch.after_gap,
    }
    batch_id = insert_row(database, "change_batches", batch_row)
    turns = _turn_numbers(database, (change.attribution for change in new.changes))
    insert_rows(
        database,
        _INSERT_CHANGE,
        [
            (
                *(storable(change.path), *_version_columns(change.after)),
                *(*_version_columns(change.before), change.before and change.before.file_class),
                *(
                    batch_id,
                    closed_at,
                    change.path not in new.unmeasured or not comparable(change.before, change.after),
                ),
                *(change.kind, change.file_class, change.visible, _optional(change.rename_from)),
                *(change.added, change.removed, change.coarse, _optional(change.similar_to), change.unsettled),
                *(change.came_into_view, change.format_only),
                *_attribution_columns(change.attribution, turns),
                *(storable(change.path), *_version_columns(change.after)[:2]),
            )
            for change in new.changes
        ],
    )
    shown = sum(change.visible for change in new.changes)
    database.execute("UPDATE watch_session SET changes = changes + ?, room_id = ?", (shown, closed.room_id))
    ((last_seq,),) = database.execute("SELECT max(change_seq) FROM file_changes")
    return int(last_seq)


def _turn_numbers(database: sqlite3.Connection, attributions: Iterable[Attribution]) -> dict[Turn | None, int]:
    turns = dict.fromkeys(turn for each in attributions for turn in (each.turn, *each.possible_turns) if turn)
    return {turn: turn_number(database, turn) for turn in turns}


def _version_columns(version: Version | None) -> tuple[str | None, int | None, str | None, int | None]:
    return (version.id, version.mode, version.body, version.permissions) if version else (None, None, None, None)


def _attribution_columns(attribution: Attribution, turns: Mapping[Turn | None, int]) -> tuple[Any, ...]:
    agent, call = _optional(attribution.agent), _optional(attribution.tool_call_id)
    possible = json.dumps([turns[turn] for turn in attribution.possible_turns]) if attribution.possible_turns else None
    return attribution.kind, agent, call, turns.get(attribution.turn), possible


def _optional(text: str | None) -> str | bytes | None:
    return text and storable(text)
