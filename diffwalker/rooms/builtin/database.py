"""The built-in room's database, and which workspaces have a session in it.

Hooks import this and its two neighbours, `activity` and `mailbox`, on every tool call. They use plain `sqlite3` and
import nothing heavy: no `typing`, `dataclasses`, `pathlib` or `asyncio`.
"""

from __future__ import annotations

import os
import sqlite3

from diffwalker import schema
from diffwalker.database import BUSY_SECONDS, connect, restored, storable
from diffwalker.paths import private_dir, watch_path


def room_path() -> str:
    return watch_path("room.sqlite")


def open_room(timeout: float = BUSY_SECONDS) -> sqlite3.Connection:
    private_dir()
    return connect(room_path(), schema.ROOM, timeout)


def begin_session(room: sqlite3.Connection, workspace: str, session_id: str) -> None:
    room.execute("INSERT OR REPLACE INTO rooms VALUES (?, ?)", (storable(workspace), session_id))


def forget_workspace(room: sqlite3.Connection, workspace: str) -> None:
    """Stop hooks from working in a folder. Its notes stay readable."""
    room.execute("DELETE FROM rooms WHERE workspace = ?", (storable(workspace),))


def workspaces_around(room: sqlite3.Connection, folder: str) -> list[str]:
    """The workspaces with a session that contain `folder`, nearest first."""
    inside = os.path.join(os.path.realpath(folder), "")
    known = [restored(workspace) for (workspace,) in room.execute("SELECT workspace FROM rooms")]
    return sorted((path for path in known if inside.startswith(os.path.join(path, ""))), key=len, reverse=True)
