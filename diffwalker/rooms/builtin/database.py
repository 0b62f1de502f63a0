"""The built-in room's database, and which workspaces have a session in it.

Hooks import this and its neighbours `activity`, `mailbox` and `reports` on every tool call. They use plain `sqlite3`
and import nothing heavy: no `typing`, `dataclasses`, `pathlib` or `asyncio`.
"""

from __future__ import annotations

import os
import sqlite3

from diffwalker.base.database import BUSY_SECONDS, Transaction, connect, restored, storable
from diffwalker.base.paths import private_dir, watch_path
from diffwalker.rooms.builtin.schema import ROOM

# These are no migration: a hook or a writer of an earlier release may share the room, and refuses a newer format.
_ADDED_TABLES = {
    "reports": """report_id INTEGER PRIMARY KEY AUTOINCREMENT, workspace TEXT NOT NULL, session_id TEXT,
        agent_id TEXT NOT NULL, turn_id INTEGER, kind TEXT NOT NULL, reported_at REAL NOT NULL, fields TEXT NOT NULL""",
    "without_prompts": "workspace TEXT PRIMARY KEY",
    "member_details": """workspace TEXT NOT NULL, agent_id TEXT NOT NULL, state TEXT NOT NULL,
        state_since REAL NOT NULL, waiting_for TEXT, process TEXT, hook_file TEXT, pane TEXT, tmux_socket TEXT,
        command_word TEXT, PRIMARY KEY (workspace, agent_id)""",
}


def room_path() -> str:
    return watch_path("room.sqlite")


def open_room(timeout: float = BUSY_SECONDS) -> sqlite3.Connection:
    private_dir()
    room = connect(room_path(), ROOM, timeout)
    try:
        room.execute("PRAGMA secure_delete = ON")  # A prompt that is deleted must leave the file too.
        _add_missing_tables(room)
    except BaseException:
        room.close()
        raise
    return room


def _add_missing_tables(room: sqlite3.Connection) -> None:
    present = {name for (name,) in room.execute("SELECT name FROM sqlite_master")}
    if not present.issuperset(_ADDED_TABLES):
        with Transaction(room):
            for name, columns in _ADDED_TABLES.items():
                room.execute(f"CREATE TABLE IF NOT EXISTS {name} ({columns})")


def begin_session(room: sqlite3.Connection, workspace: str, session_id: str) -> None:
    """Have hooks work for this session. What they kept of another session's prompts is deleted."""
    current = room.execute("SELECT session_id FROM rooms WHERE workspace = ?", (storable(workspace),)).fetchall()
    if current and current[0][0] != session_id:
        _forget_prompts(room, workspace)
    room.execute("INSERT OR REPLACE INTO rooms VALUES (?, ?)", (storable(workspace), session_id))


def forget_workspace(room: sqlite3.Connection, workspace: str) -> None:
    """Stop hooks from working in a folder. Its notes stay readable."""
    room.execute("DELETE FROM rooms WHERE workspace = ?", (storable(workspace),))
    _forget_prompts(room, workspace)


def _forget_prompts(room: sqlite3.Connection, workspace: str) -> None:
    room.execute("DELETE FROM reports WHERE workspace = ?", (storable(workspace),))
    titles = room.execute("UPDATE turns SET title = '' WHERE workspace = ? AND title != ''", (storable(workspace),))
    if titles.rowcount and not room.in_transaction:
        room.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # The log holds earlier copies of those pages.


def workspaces_around(room: sqlite3.Connection, folder: str) -> list[str]:
    """The workspaces with a session that contain `folder`, nearest first."""
    inside = os.path.join(os.path.realpath(folder), "")
    known = [restored(workspace) for (workspace,) in room.execute("SELECT workspace FROM rooms")]
    return sorted((path for path in known if inside.startswith(os.path.join(path, ""))), key=len, reverse=True)
