"""The journal's story entries, turns and agent names, as rows."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from diffwalker.base.database import restored, storable
from diffwalker.base.times import from_iso, to_iso
from diffwalker.model.changes import Turn
from diffwalker.model.story import AgentNames, StoryEntry
from diffwalker.store.connection import Connection

_NEXT_REVISION = "(SELECT coalesce(max(revision), 0) + 1 FROM story_entries)"


class NewEntry(NamedTuple):
    """An entry to journal. Its turn gets its number then."""

    entry: StoryEntry
    turn: Turn | None = None
    is_test: bool = False


async def entries_where(connection: Connection, condition: str, parameters: Sequence[Any] = ()) -> list[StoryEntry]:
    """The entries that meet an SQL condition, which may go on with ORDER BY and LIMIT. The table is called `e`."""
    rows = await connection.rows(
        f"""SELECT *, (SELECT count(DISTINCT path) FROM file_changes
                       WHERE tool_call_id = e.tool_call_id AND visible) files
            FROM story_entries e WHERE {condition}""",
        parameters,
    )
    return [
        StoryEntry(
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
        for row in rows
    ]


async def read_names(connection: Connection) -> AgentNames:
    rows = await connection.rows("SELECT agent, name FROM agents")
    return AgentNames({restored(agent): restored(name) for agent, name in rows})


async def write_names(connection: Connection, names: Mapping[str, str]) -> None:
    def statements(database: sqlite3.Connection) -> None:
        rows = [(storable(agent), storable(name)) for agent, name in names.items()]
        database.executemany("INSERT OR REPLACE INTO agents (agent, name) VALUES (?, ?)", rows)

    await connection.write(statements)


async def write_entries(connection: Connection, entries: Iterable[NewEntry], reflog_bytes: int) -> None:
    """Journal entries, and how far git's log has been read. One whose key is known adds its end to that entry."""

    def statements(database: sqlite3.Connection) -> None:
        for new in entries:
            _write_entry(database, new)
        database.execute("UPDATE watch_session SET reflog_bytes = ?", (reflog_bytes,))

    await connection.write(statements)


def turn_number(database: sqlite3.Connection, turn: Turn) -> int:
    """The journal's number for a turn. A new turn gets the one that its room gave it, or if higher, the next."""
    database.execute(
        """INSERT OR IGNORE INTO turns (turn, turn_key, agent, title)
           VALUES ((SELECT max(coalesce(max(turn), 0) + 1, ?) FROM turns), ?, ?, ?)""",
        (turn.number or 0, turn.key, turn.agent and storable(turn.agent), storable(turn.title)),
    )
    ((number,),) = database.execute("SELECT turn FROM turns WHERE turn_key = ?", (turn.key,)).fetchall()
    return int(number)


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
