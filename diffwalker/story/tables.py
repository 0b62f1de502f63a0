"""The story's part of the journal: its entries and its agents' names, and what they say together with the changes."""

import json
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple, Self

from diffwalker.base.database import restored, storable
from diffwalker.base.times import from_iso, to_iso
from diffwalker.history.turn_feed import TurnHeading
from diffwalker.model.changes import Turn, agent_name
from diffwalker.model.story import AgentNames, StoryEntry
from diffwalker.store.connection import Connection
from diffwalker.store.directory import Store
from diffwalker.store.journal_writer import turn_number

_NEXT_REVISION = "(SELECT coalesce(max(revision), 0) + 1 FROM story_entries)"
_OLDEST_FIRST = "ORDER BY happened_at, entry_id"
_NEWEST_IN_SPAN = "happened_at BETWEEN ? AND ? ORDER BY happened_at DESC LIMIT 300"
_IN_LIST = "IN (SELECT value FROM json_each(?))"
# A command that has ended gets no row if it changed nothing and passed, nor with no known result unless it ran tests.
_GETS_A_ROW = """entry_kind IN ('commit', 'write') OR (entry_kind = 'command' AND (
    ok = 0 OR (is_test AND ok IS NULL AND ended_at NOT NULL)
    OR EXISTS (SELECT 1 FROM file_changes WHERE tool_call_id = e.tool_call_id AND visible)))"""
_POSSIBLY_OF_TURN = """FROM file_changes WHERE possible_turns NOT NULL AND visible
    AND t.turn IN (SELECT value FROM json_each(possible_turns))
    AND path NOT IN (SELECT path FROM file_changes WHERE turn = t.turn AND visible)"""
_IS_TOLD = f"""(EXISTS (SELECT 1 FROM story_entries WHERE turn = t.turn)
    OR EXISTS (SELECT 1 FROM file_changes WHERE turn = t.turn AND visible) OR EXISTS (SELECT 1 {_POSSIBLY_OF_TURN}))"""


class NewEntry(NamedTuple):
    """An entry to journal. Its turn gets its number then."""

    entry: StoryEntry
    turn: Turn | None = None
    is_test: bool = False


class TurnFile(NamedTuple):
    """What one turn did to one file."""

    path: str
    added: int
    removed: int
    first_at: float
    is_guess: bool = True


class StoryReader:
    """The story's queries. `rows` runs one on the journal."""

    def __init__(self, rows: Callable[[str, Sequence[Any]], Awaitable[list[Any]]]) -> None:
        self._rows = rows

    async def names(self) -> AgentNames:
        rows = await self._rows("SELECT agent, name FROM agents", ())
        return AgentNames({restored(agent): restored(name) for agent, name in rows})

    async def agents_with_turns(self) -> list[str]:
        rows = await self._rows("SELECT DISTINCT agent FROM turns WHERE agent NOT LIKE 'human:%'", ())
        return [restored(agent) for (agent,) in rows]

    async def turn_of_prompt(self, prompted_at: float) -> int | None:
        """The turn whose prompt came at this very moment."""
        query = "SELECT turn FROM story_entries WHERE happened_at = ? AND entry_kind = 'prompt'"
        return next((turn for (turn,) in await self._rows(query, (to_iso(prompted_at),))), None)

    async def turn(self, number: int) -> Turn | None:
        """A turn, if it has an entry or a change."""
        rows = await self._rows(f"SELECT turn_key, agent, title FROM turns t WHERE turn = ? AND {_IS_TOLD}", (number,))
        return next((Turn(key, agent and restored(agent), restored(title), number) for key, agent, title in rows), None)

    async def turn_beside(self, number: int, later: bool) -> int | None:
        side, order = (">", "ASC") if later else ("<", "DESC")
        query = f"SELECT turn FROM turns t WHERE turn {side} ? AND {_IS_TOLD} ORDER BY turn {order} LIMIT 1"
        return next((turn for (turn,) in await self._rows(query, (number,))), None)

    async def turns_prompted_between(self, start: float, end: float) -> set[int]:
        query = f"SELECT turn FROM story_entries WHERE entry_kind = 'prompt' AND turn NOT NULL AND {_NEWEST_IN_SPAN}"
        return {turn for (turn,) in await self._rows(query, (to_iso(start), to_iso(end)))}

    async def files_of_turn(self, number: int) -> list[TurnFile]:
        rows = await self._rows(
            """SELECT path, total(lines_added), total(lines_removed), min(observed_at),
                   max(attribution_kind = 'inferred')
               FROM file_changes WHERE turn = ? AND visible GROUP BY path ORDER BY path""",
            (number,),
        )
        return [
            TurnFile(restored(path), int(added), int(removed), from_iso(at), bool(is_guess))
            for path, added, removed, at, is_guess in rows
        ]

    async def possible_files_of_turn(self, number: int) -> list[TurnFile]:
        """The other files, changed while nothing was recording, that may be this turn's."""
        query = f"""SELECT path, min(observed_at) FROM (SELECT ? turn) t, {_POSSIBLY_OF_TURN.removeprefix("FROM")}
                    GROUP BY path ORDER BY path"""
        return [TurnFile(restored(path), 0, 0, from_iso(at)) for path, at in await self._rows(query, (number,))]

    async def files_changed_since(self, command: StoryEntry) -> int:
        """An edit that was found late may have been made at any time before, so it counts."""
        ((files,),) = await self._rows(
            """SELECT count(DISTINCT path) FROM change_batches JOIN file_changes USING (batch_id)
               WHERE batch_id > coalesce((SELECT max(batch_id) FROM change_batches WHERE closed_at <= ?1), 0)
               AND (opened_at > ?1 OR source = 'reconcile' OR unsettled) AND visible AND tool_call_id IS NOT ?2""",
            (to_iso(command.at), command.call_id or ""),
        )
        return int(files)

    async def headings(self, numbers: Collection[int]) -> list[TurnHeading]:
        """The headings of those turns that are an agent's prompts. The stick's turns and undos have none."""
        rows = await self._rows(
            f"""SELECT t.turn, t.agent, name, title, min(change_seq), max(change_seq), count(DISTINCT path),
                   total(lines_added), total(lines_removed),
                   count(DISTINCT CASE attribution_kind WHEN 'inferred' THEN path END),
                   (SELECT count(DISTINCT path) {_POSSIBLY_OF_TURN}),
                   coalesce((SELECT opened_at FROM file_changes JOIN change_batches USING (batch_id)
                             WHERE turn = t.turn ORDER BY change_seq DESC LIMIT 1),
                            (SELECT min(happened_at) FROM story_entries WHERE turn = t.turn))
               FROM turns t LEFT JOIN agents USING (agent) LEFT JOIN file_changes c ON c.turn = t.turn AND visible
               WHERE t.turn {_IN_LIST} AND turn_key LIKE 'prompt:%' AND t.agent NOT LIKE 'human:%' GROUP BY t.turn""",
            (json.dumps(list(numbers)),),
        )
        return [
            TurnHeading(
                number=number,
                agent_name=restored(name) if name else agent_name(restored(agent)),
                title=restored(title),
                at=from_iso(at),
                first=first or 0,
                last=last or 0,
                files=files,
                counts=(int(added), int(removed)),
                guessed_files=guessed,
                possible_files=possible,
            )
            for number, agent, name, title, first, last, files, added, removed, guessed, possible, at in rows
            if at
        ]

    async def entries_of_turn(self, number: int) -> list[StoryEntry]:
        return await self._entries(f"turn = ? {_OLDEST_FIRST}", number)

    async def entries_of_kind(self, kind: str) -> list[StoryEntry]:
        return await self._entries(f"entry_kind = '{kind}' {_OLDEST_FIRST}")

    async def entries_with_rows(self, start: float, end: float, open_calls: Collection[str]) -> list[StoryEntry]:
        """The entries that the feed shows between two moments, newest first. A command that is open is one."""
        condition = f"({_GETS_A_ROW} OR (ended_at IS NULL AND tool_call_id {_IN_LIST})) AND {_NEWEST_IN_SPAN}"
        return await self._entries(condition, json.dumps(list(open_calls)), to_iso(start), to_iso(end))

    async def commands(self, call_ids: Collection[str]) -> list[StoryEntry]:
        return await self._entries(f"tool_call_id {_IN_LIST}", json.dumps(list(call_ids)))

    async def last_test(self) -> StoryEntry | None:
        return next(iter(await self._entries("is_test AND ended_at NOT NULL ORDER BY ended_at DESC LIMIT 1")), None)

    async def committing_commands(self, begun_after: float, begun_by: float, ended_after: float) -> list[StoryEntry]:
        return await self._entries(
            """entry_kind = 'command' AND happened_at BETWEEN ? AND ? AND coalesce(ended_at >= ?, 1)
               AND (text LIKE '%git %commit%' OR text LIKE '%git %cherry-pick%' OR text LIKE '%git %revert%')""",
            *map(to_iso, (begun_after, begun_by, ended_after)),
        )

    async def is_followed(self, path: str) -> bool:
        return bool(await self._rows("SELECT 1 FROM path_heads WHERE path = ? AND NOT ignored", (storable(path),)))

    async def _entries(self, condition: str, *parameters: object) -> list[StoryEntry]:
        rows = await self._rows(
            f"""SELECT *, (SELECT count(DISTINCT path) FROM file_changes
                           WHERE tool_call_id = e.tool_call_id AND visible) files
                FROM story_entries e WHERE {condition}""",
            parameters,
        )
        return list(map(_entry, rows))


class StoryWriter(StoryReader):
    """The writer's own connection to the story's tables."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection.rows)
        self._connection = connection

    @classmethod
    @asynccontextmanager
    async def open(cls, store: Store) -> AsyncIterator[Self]:
        connection = await Connection.open(store.journal, "rw")
        try:
            # Without a flush at each commit, the recorder of files never has long to wait for the journal.
            await connection.rows("PRAGMA synchronous = NORMAL")
            yield cls(connection)
        finally:
            await connection.close()

    async def position(self) -> tuple[str, float, int | None]:
        """The session's id, when it began, and how far git's log has been read."""
        query = "SELECT session_id, started_at, reflog_bytes FROM watch_session"
        ((session_id, started_at, reflog_bytes),) = await self._connection.rows(query)
        return session_id, from_iso(started_at), reflog_bytes

    async def write_names(self, names: Mapping[str, str]) -> None:
        def statements(database: sqlite3.Connection) -> None:
            rows = [(storable(agent), storable(name)) for agent, name in names.items()]
            database.executemany("INSERT OR REPLACE INTO agents (agent, name) VALUES (?, ?)", rows)

        await self._connection.write(statements)

    async def write_entries(self, entries: Iterable[NewEntry], reflog_bytes: int) -> None:
        """Journal entries, and how far git's log has been read. One whose key is known adds its end to that entry."""

        def statements(database: sqlite3.Connection) -> None:
            for new in entries:
                _write_entry(database, new)
            database.execute("UPDATE watch_session SET reflog_bytes = ?", (reflog_bytes,))

        await self._connection.write(statements)


def _entry(row: sqlite3.Row) -> StoryEntry:
    return StoryEntry(
        key=restored(row["entry_key"]),
        kind=row["entry_kind"],
        at=from_iso(row["happened_at"]),
        text=restored(row["text"]),
        agent=row["agent"] and restored(row["agent"]),
        turn=row["turn"],
        call_id=row["tool_call_id"] and restored(row["tool_call_id"]),
        ended_at=row["ended_at"] and from_iso(row["ended_at"]),
        ok=None if row["ok"] is None else bool(row["ok"]),
        exit_code=row["exit_code"],
        output=restored(row["output"]),
        files=row["files"],
    )


def _write_entry(database: sqlite3.Connection, new: NewEntry) -> None:
    entry = new.entry
    row = {
        "entry_key": storable(entry.key),
        "entry_kind": entry.kind,
        "happened_at": to_iso(entry.at),
        "text": storable(entry.text),
        "agent": entry.agent and storable(entry.agent),
        "turn": turn_number(database, new.turn) if new.turn else entry.turn,
        "tool_call_id": entry.call_id and storable(entry.call_id),
        "ended_at": entry.ended_at and to_iso(entry.ended_at),
        "ok": entry.ok,
        "exit_code": entry.exit_code,
        "output": storable(entry.output),
        "is_test": new.is_test,
    }
    # The end of a background command does not repeat its text, and is of no use without its start.
    if not entry.text and entry.kind == "command":
        known = database.execute("SELECT 1 FROM story_entries WHERE entry_key = ?", (row["entry_key"],)).fetchall()
        if not known:
            return
    database.execute(
        f"""INSERT INTO story_entries ({", ".join(row)}, revision)
            VALUES ({", ".join("?" * len(row))}, {_NEXT_REVISION})
            ON CONFLICT (entry_key) DO UPDATE SET ended_at = excluded.ended_at, ok = excluded.ok,
                exit_code = excluded.exit_code, output = excluded.output, revision = excluded.revision
            WHERE excluded.ended_at NOT NULL""",
        tuple(row.values()),
    )
