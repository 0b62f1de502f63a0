"""The registry: what outlives a reset. Workspaces, leases, why a writer stopped, and requests to a live one."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from diffwalker.base.database import Transaction, connect, insert_row, restored, storable
from diffwalker.base.errors import WalkError
from diffwalker.base.paths import private_dir, watch_path
from diffwalker.base.times import from_iso, now_iso, to_iso
from diffwalker.model.status import Health, StopReason
from diffwalker.store import schema
from diffwalker.store.directory import Store, workspace_key

LEASE_SECONDS = 15

# The registry's format, as migrations. To change a released format, append a script. Never edit one.
REGISTRY = (
    """
    CREATE TABLE watch_workspaces (
        workspace_key TEXT PRIMARY KEY,
        canonical_path TEXT NOT NULL UNIQUE,
        store_path TEXT NOT NULL,
        schema_version INTEGER NOT NULL,
        current_room_id TEXT,
        current_session_id TEXT,
        last_reset_at TEXT,
        stop_reason TEXT,
        stop_detail TEXT,
        named_room TEXT,
        room_folder TEXT
    );
    CREATE TABLE watcher_leases (
        workspace_key TEXT PRIMARY KEY REFERENCES watch_workspaces ON DELETE CASCADE,
        holder_id TEXT NOT NULL,
        host_id TEXT,
        pid INTEGER,
        heartbeat_at TEXT NOT NULL,
        lease_expires_at TEXT NOT NULL,
        health TEXT NOT NULL
    );
    CREATE TABLE writer_requests (
        request_id INTEGER PRIMARY KEY AUTOINCREMENT,
        workspace_key TEXT NOT NULL REFERENCES watch_workspaces ON DELETE CASCADE,
        holder_id TEXT NOT NULL,
        action TEXT NOT NULL,
        arguments TEXT NOT NULL,
        answer TEXT
    );
    CREATE TABLE own_files (path TEXT PRIMARY KEY);
    CREATE TABLE workspace_contexts (
        canonical_path TEXT PRIMARY KEY,
        revision INTEGER NOT NULL,
        record TEXT NOT NULL
    );
    """,
    # Format 2: which checkout a session is of, which writers hooks started, and health as one object.
    """
    ALTER TABLE watch_workspaces ADD COLUMN checkout TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE watcher_leases ADD COLUMN automatic INTEGER NOT NULL DEFAULT 0;
    UPDATE watcher_leases SET health = json_object('state', json_extract(health, '$[0]'));
    """,
)


class LeaseRow(NamedTuple):
    """A writer's lease. Only the OS lock proves the holder alive; a living one whose lease lapses is suspended."""

    holder_id: str
    pid: int
    expires_at: float
    health: Health
    automatic: bool = False  # A hook started it, and it makes way for a pane.


class Registration(NamedTuple):
    """What the registry knows of one workspace."""

    workspace: Path
    store: Store
    room_id: str | None
    session_id: str | None
    stop_reason: StopReason | None
    stop_detail: str | None
    named_room: str | None  # How the session finds its room: by this name, or else from that folder.
    room_folder: Path
    lease: LeaseRow | None
    checkout: Mapping[str, int] = {}  # What tells its git checkout from another one at the same path.


class Request(NamedTuple):
    """Something that another process asks of a live writer."""

    id: int
    action: str
    arguments: dict[str, Any]


def registry_path() -> str:
    return watch_path("registry.sqlite")


class Registry:
    """A connection to the registry. Blocking, and safe to call from any thread."""

    def __init__(self) -> None:
        private_dir()
        try:
            self._database = connect(registry_path(), REGISTRY)
            self._database.execute("PRAGMA synchronous = NORMAL")
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError as error:
            raise WalkError(
                f"The registry {registry_path()} is damaged ({error}).",
                "Stop any running walkers and delete that file; `walk --resume` then finds your session again.",
            ) from error
        self._lock = threading.RLock()

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def rows(self, query: str, parameters: tuple[Any, ...] = ()) -> list[Any]:
        with self._lock:
            return self._database.execute(query, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, Transaction(self._database) as database:
            yield database

    def all(self) -> list[Registration]:
        return self._select("ORDER BY canonical_path")

    def find(self, workspace: Path) -> Registration | None:
        for found in self._select("WHERE workspace_key = ?", workspace_key(workspace)):
            if found.workspace != workspace:
                raise WalkError(
                    f"The registry has {found.workspace} under the key of {workspace}.",
                    f"Stop any running walkers and delete {registry_path()}.",
                )
            return found
        return None

    def _select(self, condition: str, *parameters: str) -> list[Registration]:
        rows = self.rows(
            f"""SELECT canonical_path, store_path, current_room_id, current_session_id, stop_reason, stop_detail,
                       named_room, room_folder, checkout, holder_id, pid, lease_expires_at, health, automatic
                FROM watch_workspaces LEFT JOIN watcher_leases USING (workspace_key) {condition}""",
            parameters,
        )
        return [_registration([restored(item) if isinstance(item, bytes) else item for item in row]) for row in rows]

    def register(self, session: Registration, started_at: str) -> None:
        """Record the session that a workspace has now, and forget why its last writer stopped."""
        row: dict[str, object] = {
            "workspace_key": workspace_key(session.workspace),
            "canonical_path": str(session.workspace),
            "store_path": str(session.store.path),
            "schema_version": len(schema.JOURNAL),
            "current_room_id": session.room_id,
            "current_session_id": session.session_id,
            "last_reset_at": started_at,
            "stop_reason": None,
            "stop_detail": None,
            "named_room": session.named_room,
            "room_folder": str(session.room_folder),
            "checkout": json.dumps(session.checkout),
        }
        updates = ", ".join(f"{name} = excluded.{name}" for name in row)
        with self._lock:
            insert_row(self._database, "watch_workspaces", row, f"(workspace_key) DO UPDATE SET {updates}")

    def set_checkout(self, workspace: Path, mark: Mapping[str, int]) -> None:
        query = "UPDATE watch_workspaces SET checkout = ? WHERE workspace_key = ?"
        self.rows(query, (json.dumps(mark), workspace_key(workspace)))

    def rename(self, workspace: Path, name: Path, store: Store) -> None:
        """Register a session whose folder is gone under another path. It must have no living writer."""
        key = workspace_key(workspace)
        with self.transaction() as database:
            for table in ("watcher_leases", "writer_requests"):
                database.execute(f"DELETE FROM {table} WHERE workspace_key = ?", (key,))
            database.execute(
                """UPDATE watch_workspaces SET workspace_key = ?1, canonical_path = ?2, room_folder = ?2,
                       store_path = ?3, stop_reason = 'workspace gone', stop_detail = NULL WHERE workspace_key = ?4""",
                (workspace_key(name), storable(str(name)), storable(str(store.path)), key),
            )

    def forget(self, workspace: Path) -> None:
        self.rows("DELETE FROM watch_workspaces WHERE workspace_key = ?", (workspace_key(workspace),))

    def begin_lease(self, workspace: Path, holder_id: str, automatic: bool = False) -> None:
        """Record a new writer. Call it only while holding the workspace's OS lock."""
        holder = (holder_id, os.uname().nodename, os.getpid())
        self.rows(
            "INSERT OR REPLACE INTO watcher_leases VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (workspace_key(workspace), *holder, *_heartbeat_columns(Health()), automatic),
        )

    def renew_lease(self, workspace: Path, holder_id: str, health: Health, room_id: str) -> None:
        """Record a heartbeat. One that arrives after the lease has ended does nothing."""
        key = workspace_key(workspace)
        with self.transaction() as database:
            renewed = database.execute(
                """UPDATE watcher_leases SET heartbeat_at = ?, lease_expires_at = ?, health = ?
                   WHERE workspace_key = ? AND holder_id = ?""",
                (*_heartbeat_columns(health), key, holder_id),
            )
            if renewed.rowcount:
                database.execute(
                    "UPDATE watch_workspaces SET current_room_id = ? WHERE workspace_key = ?", (room_id, key)
                )

    def end_lease(self, workspace: Path, reason: StopReason, detail: str | None = None) -> None:
        key = workspace_key(workspace)
        with self.transaction() as database:
            database.execute("DELETE FROM watcher_leases WHERE workspace_key = ?", (key,))
            database.execute("DELETE FROM writer_requests WHERE workspace_key = ? AND answer IS NULL", (key,))
            database.execute(
                "UPDATE watch_workspaces SET stop_reason = ?, stop_detail = ? WHERE workspace_key = ?",
                (reason, detail and storable(detail), key),
            )

    def ask(self, workspace: Path, holder_id: str, action: str, arguments: dict[str, Any]) -> int:
        """Leave a request. It is for one holder, so that a successor never acts on it."""
        with self.transaction() as database:
            added = database.execute(
                "INSERT INTO writer_requests VALUES (NULL, ?, ?, ?, ?, NULL)",
                (workspace_key(workspace), holder_id, action, json.dumps(arguments)),
            )
        return int(added.lastrowid or 0)

    def requests(self, holder_id: str) -> list[Request]:
        query = "SELECT request_id, action, arguments FROM writer_requests WHERE holder_id = ? AND answer IS NULL"
        return [Request(row[0], row[1], json.loads(row[2])) for row in self.rows(query, (holder_id,))]

    def answer(self, request_id: int, answer: dict[str, Any]) -> None:
        self.rows("UPDATE writer_requests SET answer = ? WHERE request_id = ?", (json.dumps(answer), request_id))

    def answer_to(self, request_id: int) -> dict[str, Any] | None:
        rows = self.rows("SELECT answer FROM writer_requests WHERE request_id = ? AND answer NOT NULL", (request_id,))
        return json.loads(rows[0][0]) if rows else None

    def withdraw(self, request_id: int) -> None:
        self.rows("DELETE FROM writer_requests WHERE request_id = ?", (request_id,))

    def news(self) -> list[Any]:
        """A value that changes with all that the registry says, but for the heartbeats."""
        return self.rows(
            """SELECT holder_id || health FROM watcher_leases UNION ALL SELECT request_id FROM writer_requests
               UNION ALL SELECT revision FROM workspace_contexts"""
        )

    def claim_file(self, path: Path) -> None:
        """Note a file or folder that we write inside a workspace, so that it stays out of the feed."""
        self.rows("INSERT OR IGNORE INTO own_files VALUES (?)", (storable(str(path)),))

    def own_paths(self) -> list[Path]:
        """Every store, and every claimed file."""
        rows = self.rows("SELECT store_path FROM watch_workspaces UNION SELECT path FROM own_files")
        return [Path(restored(path)) for (path,) in rows]


def _heartbeat_columns(health: Health) -> tuple[str, str, str]:
    return now_iso(), to_iso(time.time() + LEASE_SECONDS), json.dumps(health._asdict())


def _registration(row: list[Any]) -> Registration:
    workspace, store, *session, folder, checkout, holder, pid, expires_at, health, automatic = row
    lease = None
    if holder:
        values = json.loads(health)
        known = Health(**{name: values[name] for name in Health._fields if name in values})
        lease = LeaseRow(holder, pid, from_iso(expires_at), known, bool(automatic))
    return Registration._make(
        [Path(workspace), Store(Path(store)), *session, Path(folder), lease, json.loads(checkout)]
    )
