"""The operator's progress through a review, as the journal keeps it: reviewed marks, and the position on screen."""

import json
import sqlite3
from collections.abc import Mapping
from typing import Any

from diffwalker.base.database import restored, storable
from diffwalker.model.notes import Mark
from diffwalker.store.notes import NoteStore


class MarkStore:
    """Reads and writes a session's marks, on the note store's connection and with its check for a reset."""

    def __init__(self, notes: NoteStore) -> None:
        self._notes = notes
        self._marks: dict[str, Mark] = {}
        self._revision = -1

    async def all(self) -> Mapping[str, Mark]:
        """Each path's mark. Only those that changed since the last call are read, and if none did it is the same."""
        rows = await self._notes.rows(
            "SELECT path, change_seq, parts, revision FROM reviewed_marks WHERE revision > ?", (self._revision,)
        )
        if rows := [row for row in rows if row["revision"] > self._revision]:  # Another task may have read them.
            read = {restored(path): Mark(seq, frozenset(restored(parts).split())) for path, seq, parts, _ in rows}
            self._marks, self._revision = self._marks | read, max(row["revision"] for row in rows)
        return self._marks

    async def set_since(self, revision: int) -> tuple[int, list[str]]:
        """The latest revision, and the paths whose marks were set after an earlier one."""
        rows = await self._notes.rows("SELECT revision, path FROM reviewed_marks WHERE revision > ?", (revision,))
        return max((row["revision"] for row in rows), default=revision), [restored(row["path"]) for row in rows]

    async def set(self, marks: Mapping[str, Mark]) -> None:
        def statements(database: sqlite3.Connection) -> None:
            ((latest,),) = database.execute("SELECT coalesce(max(revision), 0) FROM reviewed_marks").fetchall()
            database.executemany(
                "INSERT OR REPLACE INTO reviewed_marks (path, change_seq, parts, revision) VALUES (?, ?, ?, ?)",
                [(storable(path), mark.seq, " ".join(sorted(mark.parts)), latest + 1) for path, mark in marks.items()],
            )

        await self._notes.write(statements)

    async def position(self) -> dict[str, Any]:
        rows = await self._notes.rows("SELECT position FROM review_position")
        return json.loads(rows[0][0]) if rows else {}

    async def save_position(self, position: Mapping[str, Any]) -> None:
        def statements(database: sqlite3.Connection) -> None:
            database.execute("INSERT OR REPLACE INTO review_position VALUES (1, ?)", (json.dumps(position),))

        await self._notes.write(statements)
