"""The built-in room's database, and which folders hooks work in. Blocking.

Hooks import this and its neighbours `activity`, `mailbox`, `pauses` and `reports` on every tool call. They use plain
`sqlite3` and import nothing heavy: no `typing`, `dataclasses`, `pathlib` or `asyncio`. A hook opens the room once and
passes it to them. Other code calls the functions that take no `room`, which open it for themselves.
"""

from __future__ import annotations

import os
import sqlite3

from diffwalker.base.database import BUSY_SECONDS, Transaction, connect, restored, storable
from diffwalker.base.paths import private_dir, watch_path
from diffwalker.rooms.builtin.schema import ROOM

_NO_SESSION_YET = ""  # In place of a session's id, while a recorder that a hook started is on its way.
_KEEP_UNRECORDED_SECONDS = 30 * 24 * 3600


def room_path() -> str:
    return watch_path("room.sqlite")


def open_room(timeout: float = BUSY_SECONDS, flushed: bool = True) -> sqlite3.Connection:
    """Open the room. Unless `flushed`, a power cut can lose the last writes."""
    private_dir()
    room = connect(room_path(), ROOM, timeout)
    try:
        room.execute("PRAGMA secure_delete = ON")  # A prompt that is deleted must leave the file too.
        if not flushed:
            room.execute("PRAGMA synchronous = NORMAL")
    except BaseException:
        room.close()
        raise
    return room


class OpenRoom:
    """The room, open for the length of a `with` block."""

    def __init__(self, timeout: float = BUSY_SECONDS, flushed: bool = True) -> None:
        self._room = open_room(timeout, flushed)

    def __enter__(self) -> sqlite3.Connection:
        return self._room

    def __exit__(self, *_: object) -> None:
        self._room.close()


def lies_in(path: str, folder: str) -> bool:
    """Whether an absolute path is a folder or is below it."""
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


# Workspaces with a session


def known_workspaces(room: sqlite3.Connection) -> list[str]:
    return [restored(workspace) for (workspace,) in room.execute("SELECT workspace FROM rooms")]


def workspaces_around(room: sqlite3.Connection, folder: str) -> list[str]:
    """The workspaces with a session that contain `folder`, nearest first."""
    folder = os.path.realpath(folder)
    return sorted((path for path in known_workspaces(room) if lies_in(folder, path)), key=len, reverse=True)


def expect_session(room: sqlite3.Connection, workspace: str) -> None:
    """Have hooks work in a folder whose recorder is starting. Its session will take over what they report."""
    room.execute("INSERT OR IGNORE INTO rooms VALUES (?, ?)", (storable(workspace), _NO_SESSION_YET))


def begin_session(room: sqlite3.Connection, workspace: str, session_id: str, resuming: bool = False) -> None:
    """Have hooks work for this session. Unless `resuming`, what they kept of another session's prompts is deleted."""
    key = storable(workspace)
    is_new = room.execute("SELECT 1 FROM rooms WHERE workspace = ? AND session_id != ?", (key, session_id)).fetchall()
    if is_new and not resuming:
        _forget_prompts(room, workspace)
    with Transaction(room):
        room.execute("INSERT OR REPLACE INTO rooms VALUES (?, ?)", (key, session_id))
        room.execute("UPDATE reports SET session_id = ?1 WHERE workspace = ?2 AND session_id != ?1", (session_id, key))
        for found in _unrecorded_in(room, workspace):
            room.execute("DELETE FROM unrecorded WHERE folder = ?", (storable(found.folder),))


def move_workspace(old: str, new: str, before: float) -> None:
    """Give a session another path. What hooks have reported since `before` is of the checkout that took its place."""
    times = {"members": "last_seen_at", "turns": "started_at", "tool_calls": "updated_at", "reports": "reported_at"}
    paths = (storable(new), storable(old))
    with OpenRoom() as room, Transaction(room):
        for table, column in times.items():
            room.execute(f"UPDATE {table} SET workspace = ? WHERE workspace = ? AND {column} < ?", (*paths, before))
        for table in ("rooms", "notes", "notes_elsewhere", "replies"):
            room.execute(f"UPDATE {table} SET workspace = ? WHERE workspace = ?", paths)
        room.execute("DELETE FROM pauses WHERE workspace = ? AND paused_at < ?", (storable(old), before))
        expect_session(room, old)


def forget_workspace(workspace: str) -> None:
    """Stop hooks from working in a folder. Its notes stay readable."""
    with OpenRoom() as room:
        room.execute("DELETE FROM rooms WHERE workspace = ?", (storable(workspace),))
        _forget_prompts(room, workspace)


def _forget_prompts(room: sqlite3.Connection, workspace: str) -> None:
    statements = (
        "DELETE FROM reports WHERE workspace = ?",
        "DELETE FROM held_prompts WHERE agent_id IN (SELECT agent_id FROM members WHERE workspace = ?)",
        "UPDATE turns SET title = '' WHERE workspace = ? AND title != ''",
        "UPDATE tool_calls SET command = '' WHERE workspace = ? AND command != ''",
    )
    if sum(room.execute(statement, (storable(workspace),)).rowcount for statement in statements):
        room.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # The log holds earlier copies of those pages.


# Folders where agents work and nothing records


class Unrecorded:
    """A folder where a hook last ran with no recorder. `failure` says why the one that it started gave up."""

    def __init__(self, folder: str, harness: str, seen_at: float, failure: str, failed_at: float) -> None:
        self.folder = folder
        self.harness = harness
        self.seen_at = seen_at
        self.failure = failure
        self.failed_at = failed_at


def note_unrecorded(room: sqlite3.Connection, folder: str, harness: str, now: float) -> None:
    query = "SELECT 1 FROM unrecorded WHERE folder = ? AND harness = ? AND seen_at > ?"
    if room.execute(query, (storable(folder), harness, now - 60)).fetchall():
        return  # A write at every step would slow down the hooks of a folder that the operator never records.
    with Transaction(room):
        room.execute(
            """INSERT INTO unrecorded (folder, harness, seen_at) VALUES (?, ?, ?)
               ON CONFLICT (folder) DO UPDATE SET harness = excluded.harness, seen_at = excluded.seen_at""",
            (storable(folder), harness, now),
        )
        room.execute("DELETE FROM unrecorded WHERE seen_at < ?", (now - _KEEP_UNRECORDED_SECONDS,))


def note_failure(workspace: str, failure: str, now: float) -> None:
    """Keep why a recorder that a hook started gave up. If it never had a session, hooks stop working there."""
    with OpenRoom() as room:
        room.execute(
            """INSERT INTO unrecorded VALUES (?1, '', ?2, ?3, ?2)
               ON CONFLICT (folder) DO UPDATE SET failure = excluded.failure, failed_at = excluded.failed_at""",
            (storable(workspace), now, storable(failure)),
        )
        query = "DELETE FROM rooms WHERE workspace = ? AND session_id = ?"
        if room.execute(query, (storable(workspace), _NO_SESSION_YET)).rowcount:
            _forget_prompts(room, workspace)


def last_failure(room: sqlite3.Connection, workspace: str) -> float:
    """When a recorder that a hook started here last gave up, or 0 if one has run since."""
    rows = room.execute("SELECT failed_at FROM unrecorded WHERE folder = ?", (storable(workspace),)).fetchall()
    return float(rows[0][0]) if rows else 0.0


def unrecorded_in(workspace: str) -> Unrecorded | None:
    """The latest sign that an agent has worked in a workspace since it was last recorded."""
    if not os.path.exists(room_path()):
        return None
    with OpenRoom() as room:
        return max(_unrecorded_in(room, workspace), key=lambda found: found.seen_at, default=None)


def _unrecorded_in(room: sqlite3.Connection, workspace: str) -> list[Unrecorded]:
    """Hooks name the top level of a checkout, so one that lies inside the workspace is a workspace of its own."""
    rows = room.execute("SELECT folder, harness, seen_at, failure, failed_at FROM unrecorded").fetchall()
    found = [Unrecorded(restored(row[0]), row[1], row[2], restored(row[3]), row[4]) for row in rows]
    inside = [each for each in found if lies_in(each.folder, workspace)]
    return [each for each in inside if each.folder == workspace or not os.path.lexists(f"{each.folder}/.git")]
