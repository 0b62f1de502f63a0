"""Reading the journal. Panes and commands all read through this, over a read-only connection."""

import json
import sys
from collections.abc import AsyncIterator
from typing import Any, Self

from diffwalker.database import restored
from diffwalker.model import NOBODY, Attribution, Batch, Change, Head, RoomState, SessionInfo, Turn, Version
from diffwalker.moments import from_iso
from diffwalker.store.blobs import Blobs
from diffwalker.store.connection import Connection
from diffwalker.store.layout import Store

_PAGE_ROWS = 1000  # Small enough that turning a page into records does not hold up a key.
_CHANGES = """
    SELECT change_seq, batch_id, opened_at, closed_at, source, head_move, path, kind, class,
           before_version_id, before_mode, before_class, before_body, after_version_id, after_mode, after_body,
           c.attribution_kind, c.attributed_to, tool_call_id, turn, turn_key, agent, title,
           rename_from, lines_added, lines_removed, similar_to, undoes_seq, unsettled
    FROM file_changes c JOIN change_batches USING (batch_id) LEFT JOIN turns USING (turn)"""


class Journal:
    def __init__(self, connection: Connection, store: Store) -> None:
        self.connection = connection
        self.store = store
        self.blobs = Blobs(store.blobs)

    @classmethod
    async def open(cls, store: Store) -> Self:
        return cls(await Connection.open(store.journal, "ro"), store)

    async def close(self) -> None:
        await self.connection.close()

    async def info(self) -> SessionInfo:
        ((session_id, workspace, started_at, *counts),) = await self.connection.rows(
            """SELECT session_id, canonical_path, started_at, baseline_files, files, skipped, blob_bytes, changes
               FROM watch_session"""
        )
        return SessionInfo(session_id, restored(workspace), from_iso(started_at), *counts)

    async def pages(self, after: int = 0) -> AsyncIterator[list[Change]]:
        """The changes after a sequence number, oldest first, bookkeeping rows included."""
        while page := await self._changes(f"change_seq > ? ORDER BY change_seq LIMIT {_PAGE_ROWS}", after):
            yield page
            if len(page) < _PAGE_ROWS:
                return
            after = page[-1].seq

    async def changes(self, after: int = 0) -> list[Change]:
        return [change async for page in self.pages(after) for change in page]

    async def change(self, seq: int) -> Change | None:
        found = await self._changes("change_seq = ? AND visible", seq) if seq < 2**63 else []
        return found[0] if found else None

    async def revision(self) -> int:
        """Advances when a row that was already there gains its line counts or a sharper attribution."""
        rows = await self.connection.rows("SELECT max(revision) FROM file_changes WHERE revision IS NOT NULL")
        return int(rows[0][0] or 0)

    async def revised(self, after_revision: int) -> list[Change]:
        return await self._changes("revision > ?", after_revision)

    async def unmeasured(self) -> list[Change]:
        """The rows of one batch that git failed to measure."""
        return await self._changes(
            "measured = 0 AND batch_id = (SELECT min(batch_id) FROM file_changes WHERE measured = 0) ORDER BY 1"
        )

    async def heads(self) -> dict[str, Head]:
        rows = await self.connection.rows(
            "SELECT path, version_id, mode, class, body, stamp, ignored FROM path_heads WHERE exists_now"
        )
        return {_path(row[0]): Head(_version(*row[1:5]), row[5], bool(row[6])) for row in rows}

    async def ignored_paths(self) -> set[str]:
        return {_path(path) for (path,) in await self.connection.rows("SELECT path FROM path_heads WHERE ignored = 1")}

    async def baseline(self) -> dict[str, Version | None]:
        """Each file as the session found it, in order of path; None for one that was skipped."""
        rows = await self.connection.rows("SELECT path, version_id, mode, class, body FROM baseline_files ORDER BY 1")
        return {_path(row[0]): _version(*row[1:]) for row in rows}

    async def stored_digests(self) -> set[str]:
        return {
            row[0] for row in await self.connection.rows("SELECT sha256 FROM file_versions WHERE blob_path NOT NULL")
        }

    async def last_observed(self) -> tuple[float, RoomState] | None:
        """When the path heads were last known to match the disk, and the room at that time."""
        ((until, room),) = await self.connection.rows("SELECT observed_until, observed_room FROM watch_session")
        return (from_iso(until), RoomState(*json.loads(room))) if until else None

    async def _changes(self, condition: str, *parameters: int) -> list[Change]:
        batches: dict[int, Batch] = {}
        attributions: dict[tuple[Any, ...], Attribution] = {("none", *[None] * 6): NOBODY}
        changes = []
        # Rows share their batch, attribution and words: a long session holds a great many of them in memory.
        for row in await self.connection.rows(f"{_CHANGES} WHERE {condition}", parameters):
            if row[1] not in batches:
                batches[row[1]] = Batch(row[1], from_iso(row[2]), from_iso(row[3]), _word(row[4]), row[5])
            if (credit := row[16:23]) not in attributions:
                attributions[credit] = _attribution(*credit)
            changes.append(
                Change(
                    row[0],
                    batches[row[1]],
                    _path(row[6]),
                    _word(row[7]),
                    _word(row[8]),
                    _version(*row[9:13]),
                    _version(row[13], row[14], row[8], row[15]),
                    attributions[credit],
                    row[23] and _path(row[23]),
                    row[24],
                    row[25],
                    row[26] and _path(row[26]),
                    row[27],
                    bool(row[28]),
                )
            )
        return changes


_MODES: dict[int, int] = {}


def _word(text: Any) -> Any:
    return sys.intern(text)


def _path(value: str | bytes) -> str:
    return sys.intern(restored(value))


def _version(version_id: str | None, mode: int, file_class: str, body: str) -> Version | None:
    if version_id is None:
        return None
    sha256, _, size = version_id.partition(":")
    return Version(sys.intern(sha256), int(size), _MODES.setdefault(mode, mode), _word(file_class), _word(body))


def _attribution(
    kind: str, agent: Any, call: Any, number: int | None, key: str, turn_agent: Any, title: Any
) -> Attribution:
    turn = None if number is None else Turn(_word(key), turn_agent and _path(turn_agent), _path(title), number)
    return Attribution(_word(kind), agent and _path(agent), call and restored(call), turn)
