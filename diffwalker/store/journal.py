"""Reading the journal. Panes and commands all read through this, over a read-only connection."""

import json
import sys
from collections.abc import AsyncIterator
from typing import Any, Self

from diffwalker.database import restored
from diffwalker.model.changes import NOBODY, Attribution, Batch, Change, Head, Turn, Version
from diffwalker.model.status import RoomState, SessionInfo
from diffwalker.store.blobs import Blobs
from diffwalker.store.connection import Connection
from diffwalker.store.directory import Store
from diffwalker.times import from_iso

_PAGE_ROWS = 1000  # Small enough that turning a page into records does not hold up a key.

CHANGE_COLUMNS = """change_seq, batch_id, opened_at, closed_at, source, head_move, path, kind, class,
    before_version_id, before_mode, before_class, before_body, after_version_id, after_mode, after_body,
    c.attribution_kind, c.attributed_to, tool_call_id, turn, turn_key, agent, title,
    rename_from, lines_added, lines_removed, similar_to, undoes_seq, unsettled"""
_CHANGES = (
    f"SELECT {CHANGE_COLUMNS} FROM file_changes c JOIN change_batches USING (batch_id) LEFT JOIN turns USING (turn)"
)

_SHARED_NUMBERS_BELOW = 65_536  # Modes, and the sizes of most source files.
_numbers: dict[int, int] = {}


class Journal:
    def __init__(self, connection: Connection, store: Store) -> None:
        self.connection = connection
        self.store = store
        self.blobs = Blobs(store.blobs)
        self._decoder = ChangeDecoder(with_call_ids=True)

    @classmethod
    async def open(cls, store: Store) -> Self:
        return cls(await Connection.open(store.journal, "ro"), store)

    def leave_out_call_ids(self) -> None:
        """For a reader that keeps every change and never shows these, which are a tenth of their memory."""
        self._decoder = ChangeDecoder(with_call_ids=False)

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
        rows = self._by_path("version_id, mode, class, body, stamp, ignored FROM path_heads WHERE exists_now AND")
        return {decode_name(row[0]): Head(decode_version(*row[1:5]), row[5], bool(row[6])) async for row in rows}

    async def ignored_paths(self) -> set[str]:
        rows = await self.connection.rows("SELECT path FROM path_heads WHERE ignored = 1")
        return {decode_name(path) for (path,) in rows}

    async def baseline(self) -> dict[str, Version | None]:
        """Each file as the session found it, in order of path; None for one that was skipped."""
        rows = self._by_path("version_id, mode, class, body FROM baseline_files WHERE")
        return {decode_name(row[0]): decode_version(*row[1:]) async for row in rows}

    async def stored_digests(self) -> set[str]:
        return {
            row[0] for row in await self.connection.rows("SELECT sha256 FROM file_versions WHERE blob_path NOT NULL")
        }

    async def last_observed(self) -> tuple[float, RoomState] | None:
        """When the path heads were last known to match the disk, and the room at that time."""
        ((until, room),) = await self.connection.rows("SELECT observed_until, observed_room FROM watch_session")
        return (from_iso(until), RoomState(*json.loads(room))) if until else None

    async def _changes(self, condition: str, *parameters: int) -> list[Change]:
        return list(map(self._decoder.decode, await self.connection.rows(f"{_CHANGES} WHERE {condition}", parameters)))

    async def _by_path(self, query: str) -> AsyncIterator[Any]:
        """A page at a time: all the rows at once would take twice the memory of their records, and keep it."""
        last = ""
        while page := await self.connection.rows(
            f"SELECT path, {query} path > ? ORDER BY 1 LIMIT {_PAGE_ROWS}", (last,)
        ):
            for row in page:
                yield row
            last = page[-1][0]


def decode_name(value: str | bytes) -> str:
    return sys.intern(value if isinstance(value, str) else restored(value))


def decode_version(version_id: str | None, mode: int, file_class: str, body: str) -> Version | None:
    if version_id is None:
        return None
    sha256, _, size = version_id.partition(":")
    return Version(sha256, _number(int(size)), _number(mode), _word(file_class), _word(body))


class ChangeDecoder:
    """For rows of `CHANGE_COLUMNS`, read in order. Without call ids, all the rows of a turn share one attribution."""

    def __init__(self, with_call_ids: bool) -> None:
        self._with_call_ids = with_call_ids
        self._batch: tuple[object, Batch | None] = (None, None)
        self._credit: tuple[object, Attribution] = (None, NOBODY)
        self._turns: dict[object, Turn] = {}
        self._latest: dict[str, Version | None] = {}

    def decode(self, row: tuple[Any, ...]) -> Change:
        if self._batch[0] != (columns := row[1:6]) or self._batch[1] is None:
            self._batch = columns, Batch(row[1], from_iso(row[2]), from_iso(row[3]), _word(row[4]), row[5])
        if self._credit[0] != (columns := (*row[16:18], row[18] if self._with_call_ids else None, *row[19:23])):
            self._credit = columns, self._attribution(*columns)
        path, before = decode_name(row[6]), decode_version(*row[9:13])
        if before == (latest := self._latest.get(path)):
            before = latest
        after = self._latest[path] = decode_version(row[13], row[14], row[8], row[15])
        assert self._batch[1] is not None
        return Change(
            *(row[0], self._batch[1], path, _word(row[7]), _word(row[8]), before, after, self._credit[1]),
            rename_from=row[23] and decode_name(row[23]),
            added=row[24],
            removed=row[25],
            similar_to=row[26] and decode_name(row[26]),
            undoes=row[27],
            unsettled=bool(row[28]),
        )

    def _attribution(self, kind: str, agent: Any, call: Any, *turn: Any) -> Attribution:
        number, key, turn_agent, title = turn
        if number is not None and turn not in self._turns:
            self._turns[turn] = Turn(key, turn_agent and decode_name(turn_agent), restored(title), number)
        found = Attribution(_word(kind), agent and decode_name(agent), call and restored(call), self._turns.get(turn))
        return NOBODY if found == NOBODY else found


def _word(text: Any) -> Any:
    return sys.intern(text)


def _number(number: int) -> int:
    return _numbers.setdefault(number, number) if number < _SHARED_NUMBERS_BELOW else number
