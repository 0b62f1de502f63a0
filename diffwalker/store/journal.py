"""Reading the journal. Panes and commands all read through this, over a read-only connection."""

import json
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import closing
from operator import itemgetter
from sqlite3 import Row
from typing import Any, NamedTuple, Self

from diffwalker.base.database import open_existing, restored
from diffwalker.base.times import from_iso
from diffwalker.model.changes import NOBODY, Attribution, Batch, Change, Head, Turn, Version, is_person
from diffwalker.model.status import RoomState, SessionInfo
from diffwalker.store.blobs import Blobs
from diffwalker.store.connection import Connection
from diffwalker.store.directory import Store

_PAGE_ROWS = 1000  # Small enough that turning a page into records does not hold up a key.
CHANGE_ROWS = 250  # The row of a change takes several times the memory of its record.

# Add a WHERE clause, and give the rows to `Journal.decode`. The table `file_changes` is also called `c`.
SELECT_CHANGES = """
    SELECT change_seq, batch_id, opened_at, closed_at, source, head_move, after_gap, path, kind, class,
        before_version_id, before_mode, before_class, before_body, before_permissions,
        after_version_id, after_mode, after_body, after_permissions,
        c.attribution_kind, c.attributed_to, tool_call_id, turn, turn_key, agent, title,
        rename_from, lines_added, lines_removed, similar_to, undoes_seq, unsettled, coarse, came_into_view, credited,
        format_only,
        CASE WHEN possible_turns NOT NULL THEN (
            SELECT json_group_array(json_array(t.turn, t.turn_key, CAST(t.agent AS TEXT)))
            FROM json_each(possible_turns) JOIN turns t ON t.turn = value
        ) END possible,
        (SELECT name FROM agents a WHERE a.agent = c.attributed_to AND instr(name, ':')) distinct_name
    FROM file_changes c JOIN change_batches USING (batch_id) LEFT JOIN turns USING (turn)"""

SELECT_STORED_DIGESTS = "SELECT sha256 FROM file_versions WHERE blob_path NOT NULL"

# Each picks, by name, the columns that make one record.
_VERSION = itemgetter("version_id", "mode", "class", "body", "permissions")
_BEFORE = itemgetter("before_version_id", "before_mode", "before_class", "before_body", "before_permissions")
_AFTER = itemgetter("after_version_id", "after_mode", "class", "after_body", "after_permissions")

# Format 1 stored the room as a list, in this order.
_FORMAT_1_ROOM_FIELDS = ("kind", "room_id", "owner", "turn_id", "event_seq", "shared")

_COUNTERS = {
    "last_seq": "SELECT coalesce(max(change_seq), 0) FROM file_changes",
    "revision": "SELECT max(revision) FROM file_changes WHERE revision NOT NULL",
    "ignored": "SELECT count(*) || ' ' || coalesce(max(updated_at), '') FROM path_heads WHERE ignored = 1",
    "notes": "SELECT max(revision) FROM annotations",
    "drafts": "SELECT count(*) || ' ' || coalesce(max(updated_at), '') || total(length(body)) FROM drafts",
    "marks": """SELECT coalesce((SELECT max(revision) FROM reviewed_marks), 0) || ' ' || count(*) FROM file_changes
                WHERE attribution_kind = 'git' OR format_only""",
    "story": "SELECT max(revision) FROM story_entries",
    "names": "SELECT count(*) FROM agents",
    "baseline": "SELECT baseline_at FROM watch_session",
    "totals": "SELECT json_array(baseline_files, files, skipped, changes) FROM watch_session",
}


class Counters(NamedTuple):
    """A value for each part of the journal. Apart from `last_seq`, they tell only whether that part has changed."""

    last_seq: int
    revision: object
    ignored: object
    notes: object
    drafts: object
    marks: object
    story: object
    names: object
    totals: object
    baseline: object  # Once there, it changes only when the oldest changes are dropped.


def read_counters(store: Store) -> Counters:
    """Blocking."""
    columns = ", ".join(f"({_COUNTERS[name]})" for name in Counters._fields)
    with closing(open_existing(str(store.journal), "ro")) as journal:
        return Counters(*journal.execute(f"SELECT {columns}").fetchall()[0])


class Journal:
    """A session's changes, path heads and bodies, for reading."""

    def __init__(self, connection: Connection, store: Store) -> None:
        self._connection = connection
        self.store = store
        self.blobs = Blobs(store.blobs)

    @classmethod
    async def open(cls, store: Store) -> Self:
        return cls(await Connection.open(store.journal, "ro"), store)

    async def close(self) -> None:
        await self._connection.close()

    async def rows(self, query: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        """The rows of a query, for a module that owns the reading of a table. Nothing can be written this way."""
        return await self._connection.rows(query, parameters)

    async def define(self, name: str, function: Callable[[Any], Any]) -> None:
        """Let queries call a Python function of one argument."""
        await self._connection.define(name, function)

    async def baseline_head(self) -> str | None:
        """The commit that the baseline stood on, if the workspace was a git checkout."""
        ((commit,),) = await self.rows("SELECT baseline_git_head FROM watch_session")
        return str(commit) if commit else None

    async def agents(self) -> list[str]:
        """The ids of the agents that the session has seen."""
        rows = await self.rows(
            "SELECT agent FROM agents UNION SELECT agent FROM turns UNION SELECT attributed_to FROM file_changes"
        )
        return [name for (agent,) in rows if agent and not is_person(name := restored(agent))]

    async def first_of_turn(self, number: int) -> int | None:
        """The first change that belongs to a turn, or may belong to it. Bookkeeping rows count too."""
        ((seq,),) = await self.rows(
            """SELECT min(change_seq) FROM (
                   SELECT change_seq FROM file_changes WHERE turn = ?1
                   UNION ALL SELECT change_seq FROM file_changes, json_each(possible_turns)
                   WHERE possible_turns IS NOT NULL AND value = ?1)""",
            (min(number, 2**63 - 1),),
        )
        return None if seq is None else int(seq)

    async def shrunk(self, after: int) -> set[int]:
        """The changes after a sequence number that read as added because their file had been too large to record."""
        rows = await self.rows(
            """SELECT change_seq FROM file_changes c WHERE change_seq > ? AND kind = 'added' AND coalesce(
                   (SELECT NOT visible AND kind != 'deleted' FROM file_changes
                    WHERE path = c.path AND +change_seq < c.change_seq ORDER BY +change_seq DESC LIMIT 1),
                   (SELECT version_id IS NULL FROM baseline_files WHERE path = c.path))""",
            (after,),
        )
        return {seq for (seq,) in rows}

    async def info(self) -> SessionInfo:
        ((session_id, workspace, started_at, *counts),) = await self.rows(
            "SELECT session_id, canonical_path, started_at, baseline_files, files, skipped, changes FROM watch_session"
        )
        return SessionInfo(session_id, restored(workspace), from_iso(started_at), *counts)

    async def changes_where(self, condition: str, parameters: Sequence[Any] = ()) -> list[Change]:
        """The changes that meet an SQL condition, which may go on with ORDER BY and LIMIT."""
        return self.decode(await self.rows(f"{SELECT_CHANGES} WHERE {condition}", parameters))

    def decode(self, rows: Iterable[Row]) -> list[Change]:
        """Rows of `SELECT_CHANGES` as records."""
        return list(map(_ChangeDecoder().decode, rows))

    async def pages(self, after: int = 0) -> AsyncIterator[list[Change]]:
        """The changes after a sequence number, oldest first, bookkeeping rows included."""
        while page := await self.changes_where(f"change_seq > ? ORDER BY change_seq LIMIT {CHANGE_ROWS}", (after,)):
            yield page
            if len(page) < CHANGE_ROWS:
                return
            after = page[-1].seq

    async def changes(self, after: int = 0) -> list[Change]:
        return [change async for page in self.pages(after) for change in page]

    async def numbered(self, seqs: Sequence[int]) -> list[Change]:
        """The changes with these numbers, which are sorted. Bookkeeping rows count too."""
        condition, changes = "change_seq IN (SELECT value FROM json_each(?)) ORDER BY change_seq", []
        for start in range(0, len(seqs), CHANGE_ROWS):
            changes += await self.changes_where(condition, [json.dumps(list(seqs[start : start + CHANGE_ROWS]))])
        return changes

    async def change(self, seq: int) -> Change | None:
        found = await self.changes_where("change_seq = ? AND visible", (seq,)) if seq < 2**63 else []
        return found[0] if found else None

    async def revision(self) -> int:
        """Advances when a row that was already there gains its line counts or a sharper attribution."""
        rows = await self.rows("SELECT max(revision) FROM file_changes WHERE revision IS NOT NULL")
        return int(rows[0][0] or 0)

    async def unmeasured(self) -> list[Change]:
        """The rows of one batch whose lines are still to be counted."""
        return await self.changes_where(
            "measured = 0 AND batch_id = (SELECT min(batch_id) FROM file_changes WHERE measured = 0) ORDER BY 1"
        )

    async def heads(self) -> dict[str, Head]:
        return {path: head async for path, head in self.each_head()}

    async def each_head(self) -> AsyncIterator[tuple[str, Head]]:
        """The files that exist, in order of path."""
        async for row in self._by_path("path_heads", "exists_now"):
            yield decode_name(row["path"]), Head(decode_version(*_VERSION(row)), row["stamp"], bool(row["ignored"]))

    async def ignored_paths(self) -> set[str]:
        rows = await self.rows("SELECT path FROM path_heads WHERE ignored = 1")
        return {decode_name(path) for (path,) in rows}

    async def baseline(self) -> dict[str, Version | None]:
        """Each file as the session found it, in order of path; None for one that was skipped."""
        rows = self._by_path("baseline_files")
        return {decode_name(row["path"]): decode_version(*_VERSION(row)) async for row in rows}

    async def stored_digests(self) -> set[str]:
        """The hashes of the bodies that the store should have."""
        return {sha256 for (sha256,) in await self.rows(SELECT_STORED_DIGESTS)}

    async def last_observed(self) -> tuple[float, RoomState] | None:
        """When the path heads were last known to match the disk, and the room at that time."""
        ((until, room),) = await self.rows("SELECT observed_until, observed_room FROM watch_session")
        if not until:
            return None
        fields = json.loads(room)
        if isinstance(fields, list):
            fields = dict(zip(_FORMAT_1_ROOM_FIELDS, fields, strict=False))
        return from_iso(until), RoomState(**fields)

    async def _by_path(self, table: str, condition: str = "TRUE") -> AsyncIterator[Row]:
        """A page at a time: all the rows at once would take twice the memory of their records, and keep it."""
        last = ""
        while page := await self.rows(
            f"SELECT * FROM {table} WHERE {condition} AND path > ? ORDER BY path LIMIT {_PAGE_ROWS}", (last,)
        ):
            for row in page:
                yield row
            last = page[-1]["path"]


def decode_name(value: str | bytes) -> str:
    return sys.intern(restored(value))


def decode_version(
    version_id: str | None, mode: int, file_class: str, body: str, permissions: int | None
) -> Version | None:
    if version_id is None:
        return None
    sha256, _, size = version_id.partition(":")
    return Version(sha256, int(size), mode, _interned(file_class), _interned(body), permissions)


class _ChangeDecoder:
    """Makes the changes of one query. They share their equal batches, versions and attributions, to save memory."""

    def __init__(self) -> None:
        self._batches: dict[int, Batch] = {}
        self._versions: dict[tuple[Any, ...], Version | None] = {}
        self._attributions: dict[tuple[Any, ...], Attribution] = {}

    def decode(self, row: Row) -> Change:
        return Change(
            seq=row["change_seq"],
            batch=self._batch(row),
            path=decode_name(row["path"]),
            kind=_interned(row["kind"]),
            file_class=_interned(row["class"]),
            before=self._version(_BEFORE(row)),
            after=self._version(_AFTER(row)),
            attribution=self._attribution(row),
            rename_from=_optional_name(row["rename_from"]),
            added=row["lines_added"],
            removed=row["lines_removed"],
            similar_to=_optional_name(row["similar_to"]),
            undoes=row["undoes_seq"],
            unsettled=bool(row["unsettled"]),
            coarse=bool(row["coarse"]),
            came_into_view=bool(row["came_into_view"]),
            format_only=bool(row["format_only"]),
        )

    def _batch(self, row: Row) -> Batch:
        batch_id = row["batch_id"]
        if batch_id not in self._batches:
            opened_at, closed_at = from_iso(row["opened_at"]), from_iso(row["closed_at"])
            self._batches[batch_id] = Batch(
                batch_id, opened_at, closed_at, _interned(row["source"]), row["head_move"], bool(row["after_gap"])
            )
        return self._batches[batch_id]

    def _version(self, columns: tuple[Any, ...]) -> Version | None:
        if columns not in self._versions:
            self._versions[columns] = decode_version(*columns)
        return self._versions[columns]

    def _attribution(self, row: Row) -> Attribution:
        kind, agent, number = row["attribution_kind"], row["attributed_to"], row["turn"]
        call_id, possible, credited = row["tool_call_id"], row["possible"], bool(row["credited"])
        key = (kind, agent, call_id, number, possible, credited)
        if key not in self._attributions:
            turn = None
            if number is not None:
                turn = Turn(row["turn_key"], _optional_name(row["agent"]), restored(row["title"]), number)
            name = _optional_name(row["distinct_name"])
            turns = tuple(Turn(key, whose, "", at) for at, key, whose in sorted(json.loads(possible or "[]")))
            call_id = call_id and restored(call_id)
            found = Attribution(_interned(kind), _optional_name(agent), call_id, turn, name, turns, credited)
            self._attributions[key] = NOBODY if found == NOBODY else found
        return self._attributions[key]


def _optional_name(value: str | bytes | None) -> str | None:
    return None if value is None else decode_name(value)


def _interned(text: Any) -> Any:
    return sys.intern(text)
