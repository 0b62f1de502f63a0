"""A store's directory: its files, and creating, checking and upgrading it. Blocking.

The manifest is written first and makes the directory ours. Nothing without one is ever moved or removed.
"""

import hashlib
import json
import logging
import os
import random
import shlex
import sqlite3
import stat
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from diffwalker.base.database import (
    connect,
    format_of,
    is_damage,
    open_existing,
    quick_check,
    result_code,
    storable,
    uri,
)
from diffwalker.base.disk import flush
from diffwalker.base.errors import CorruptStoreError, NewerFormatError, WalkError
from diffwalker.base.paths import watch_path
from diffwalker.base.times import now_iso
from diffwalker.model.status import RoomState
from diffwalker.store import schema
from diffwalker.store.blobs import BODIES_FILE

log = logging.getLogger(__name__)

_MANIFEST_DRAFT = "manifest.json.new"
_UPGRADE_PATIENCE_SECONDS = 1.5
_QUICK_TO_REWRITE_BYTES = 256 * 1024 * 1024
_QUICK_TO_CHECK_BYTES = 16 * 1024 * 1024


def workspace_key(workspace: Path) -> str:
    return hashlib.sha256(os.fsencode(workspace)).hexdigest()[:32]


class Store(NamedTuple):
    """The directory that holds one session."""

    path: Path

    @property
    def manifest(self) -> Path:
        return self.path / "manifest.json"

    @property
    def journal(self) -> Path:
        return self.path / "watch.sqlite"

    @property
    def blobs(self) -> Path:
        return self.path / "blobs"

    @property
    def projection(self) -> Path:
        return self.path / "projection.git"

    def journal_bytes(self) -> int:
        try:
            return self.journal.stat().st_size
        except FileNotFoundError:
            return 0

    def size(self) -> int:
        """The bytes of all its files: the journal and the bodies with their write-ahead logs, and the projection."""
        return folder_size(str(self.path))


def used_bytes(store: Store) -> int:
    """A store's size less the free pages of its databases, which are filled before a file grows."""
    return store.size() - sum(free for _, _, free in _databases(store))


def compact(store: Store) -> None:
    """Give free pages back to the filesystem, where there are many and rewriting the rest is quick."""
    for database, used, free in _databases(store):
        try:
            if free > used // 4 and used < _QUICK_TO_REWRITE_BYTES:
                database.execute("VACUUM")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        except sqlite3.OperationalError as error:
            log.info("A database of %s was not compacted: %s", store.path, error)


def _databases(store: Store) -> Iterator[tuple[sqlite3.Connection, int, int]]:
    """Each of a store's databases, with its used and its free bytes."""
    for path in filter(Path.exists, (store.journal, store.blobs / BODIES_FILE)):
        with closing(open_existing(str(path), "rw", timeout=1)) as database:
            query = "SELECT * FROM pragma_page_size, pragma_page_count, pragma_freelist_count"
            ((page, pages, free),) = database.execute(query).fetchall()
            yield database, page * (pages - free), page * free


def folder_size(folder: str) -> int:
    """The bytes of all the files below a folder that others may be changing."""
    total = 0
    # What disappears under us, as in a reset or a repack, no longer takes any space.
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                if not stat.S_ISDIR(status.st_mode):
                    total += status.st_size
                elif len(entry.name) == 2:
                    total += _loose_folder_size(entry.path, status.st_mtime_ns)
                else:
                    total += folder_size(entry.path)
    return total


@lru_cache(maxsize=2048)
def _loose_folder_size(folder: str, changed_at: int) -> int:
    """Loose bodies and git objects are many and never change, so their folder is measured once for each mtime."""
    return folder_size(folder)


def default_store(workspace: Path) -> Store:
    return Store(Path(watch_path("workspaces", workspace_key(workspace))))


def read_manifest(store: Store) -> dict[str, Any] | None:
    try:
        manifest = json.loads(store.manifest.read_bytes())
    except (OSError, ValueError) as error:
        log.info("There is no manifest to be read in %s: %s", store.path, error)
        return None
    return manifest if isinstance(manifest, dict) and isinstance(manifest.get("canonical_path"), str) else None


def check_ownership(store: Store, workspace: Path) -> bool:
    """Whether this workspace's store is there. Raises if the place holds anything else."""
    elsewhere = "Nothing was touched. Name an empty directory with --store DIR"
    if workspace.is_relative_to(store.path):
        raise WalkError(f"The store {store.path} would contain the workspace.", f"{elsewhere}.")
    if not os.path.lexists(store.path):
        return False
    if store.path.is_dir() and set(os.listdir(store.path)) <= {_MANIFEST_DRAFT}:
        return False
    manifest = read_manifest(store)
    aside = f"{elsewhere}, or move this one away: mv {shlex.quote(str(store.path))} {shlex.quote(f'{store.path}.old')}"
    if manifest is None:
        raise WalkError(f"{store.path} is not empty and has no diffwalker manifest.", aside)
    if manifest["canonical_path"] != str(workspace):
        raise WalkError(f"The manifest in {store.path} is for {manifest['canonical_path']}, not {workspace}.", aside)
    if isinstance(version := manifest.get("schema_version"), int) and version > len(schema.JOURNAL):
        raise NewerFormatError(str(store.path), version, len(schema.JOURNAL))
    return True


class Identity(NamedTuple):
    """Which session a store holds."""

    session_id: str
    started_at: str


def check_journal(store: Store, thorough: bool = False) -> Identity | None:
    """Which session the journal holds, after any migration; None if it never got as far as one."""
    path = str(store.journal)
    with reporting_damage(store):
        version, sessions = _inspect(path, thorough) if store.journal_bytes() else (0, [])
        if not sessions:
            if any(store.blobs.glob("*")):  # Bodies are stored only for a session, so there has been one.
                raise sqlite3.DatabaseError("it is missing or empty")
            return None
        ((session_id, written_as, started_at),) = sessions
        if written_as > len(schema.JOURNAL):
            raise NewerFormatError(path, written_as, len(schema.JOURNAL))
    if version < len(schema.JOURNAL):
        _upgrade(store)
    return Identity(session_id, started_at)


def count_changes(store: Store, after: int = 0) -> int:
    """How many changes a store has after one."""
    query = "SELECT count(*) FROM file_changes WHERE visible AND change_seq > ?"
    with reporting_damage(store), closing(open_existing(str(store.journal), "ro")) as journal:
        return int(journal.execute(query, (after,)).fetchall()[0][0])


def starting_commit(store: Store) -> str | None:
    """The commit that the session's baseline stood on, if it was a git checkout."""
    with closing(open_existing(str(store.journal), "ro")) as journal:
        return next((commit for (commit,) in journal.execute("SELECT baseline_git_head FROM watch_session")), None)


def is_quick_to_check(store: Store) -> bool:
    """Whether a thorough check of the journal, which reads every page, is over before anybody would notice it."""
    return store.journal_bytes() <= _QUICK_TO_CHECK_BYTES


def check_pages(store: Store, is_wanted: Callable[[], bool]) -> None:
    """The thorough part of `check_journal`, for a journal in use. It gives up once it is no longer wanted."""
    with reporting_damage(store), closing(open_existing(str(store.journal), "ro")) as journal:
        journal.set_progress_handler(lambda: not is_wanted(), 100_000)
        quick_check(journal)


def writer_lock_name(workspace: Path) -> str:
    """The lock in the data directory that a workspace's writer holds. Every release takes this one."""
    return f"writer-{workspace_key(workspace)}"


def _upgrade(store: Store) -> None:
    """Migrate the journal, unless an earlier release still uses it and would go on writing the old format."""
    path, give_up_at = str(store.journal), time.monotonic() + _UPGRADE_PATIENCE_SECONDS
    while _is_in_use(store):
        if _inspect(path, thorough=False)[0] == len(schema.JOURNAL):
            return  # It was a process like us, upgrading it.
        if time.monotonic() > give_up_at:
            raise WalkError(
                f"An earlier release of diffwalker, or another program, still has {path} open. It was left untouched.",
                "Run `diffwalker watch stop` and quit any older `walk`. `walk --resume` then upgrades the session.",
            )
        time.sleep(random.uniform(0.01, 0.05))  # Or two of us could keep finding each other.
    connect(path, schema.JOURNAL).close()


def _is_in_use(store: Store) -> bool:
    """Whether any other connection has the journal open."""
    with closing(sqlite3.connect(uri(str(store.journal), "rw"), uri=True, timeout=0, isolation_level=None)) as journal:
        try:
            journal.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
        except sqlite3.OperationalError as error:
            if result_code(error) == sqlite3.SQLITE_BUSY:
                return True
            raise
    return False


def _inspect(path: str, thorough: bool) -> tuple[int, list[Any]]:
    # A kill in a journal's first moments, before it is in WAL mode, leaves a write that has to be rolled back.
    mode = "rw" if os.path.exists(f"{path}-journal") else "ro"
    with closing(open_existing(path, mode)) as journal:
        if (version := format_of(journal, path, schema.JOURNAL)) == 0:
            return 0, []
        if thorough:
            quick_check(journal)
        return version, journal.execute("SELECT session_id, schema_version, started_at FROM watch_session").fetchall()


@contextmanager
def reporting_damage(store: Store) -> Iterator[None]:
    """Around reading a journal. SQLite vouches for its pages only, so damage can also show as a senseless value."""
    try:
        yield
    except (sqlite3.DatabaseError, ValueError, TypeError) as error:
        if isinstance(error, sqlite3.DatabaseError) and not is_damage(error):
            raise
        raise CorruptStoreError(
            f"The journal {store.journal} is corrupt ({error}).",
            "`walk --archive FILE` keeps a raw copy and starts afresh; plain `walk` sets it aside.",
        ) from error


def create(store: Store, workspace: Path, room: RoomState) -> Identity:
    """Start a session in a directory that is missing or empty."""
    session_id, started_at, version = str(uuid.uuid4()), now_iso(), len(schema.JOURNAL)
    store.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    store.path.chmod(0o700)
    manifest = {
        "schema_version": version,
        "canonical_path": str(workspace),
        "workspace_key": workspace_key(workspace),
        "room_id": room.room_id,
        "session_id": session_id,
        "last_reset_at": started_at,
    }
    _write_manifest(store, manifest)
    _write_private(store.path / ".gitignore", "*\n")  # Hides it from git under any name, as while it is being deleted.
    store.blobs.mkdir(mode=0o700)
    with closing(connect(str(store.journal), schema.JOURNAL)) as journal:
        journal.execute(
            """INSERT INTO watch_session (singleton, session_id, canonical_path, room_id, started_at, schema_version,
               reset_mode, baseline_event_seq) VALUES (1, ?, ?, ?, ?, ?, 'fresh', ?)""",
            (session_id, storable(str(workspace)), room.room_id, started_at, version, room.event_seq),
        )
    flush(store.path)
    flush(store.path.parent)
    return Identity(session_id, started_at)


def rename_workspace(store: Store, workspace: Path) -> None:
    """Make a store that nobody records into the session of another path."""
    if check_journal(store):
        with closing(open_existing(str(store.journal), "rw")) as journal:
            journal.execute("UPDATE watch_session SET canonical_path = ?", (storable(str(workspace)),))
    names = {"canonical_path": str(workspace), "workspace_key": workspace_key(workspace)}
    _write_manifest(store, (read_manifest(store) or {}) | names)


def _write_manifest(store: Store, manifest: dict[str, Any]) -> None:
    _write_private(store.path / _MANIFEST_DRAFT, json.dumps(manifest, indent=2) + "\n")
    flush(store.path / _MANIFEST_DRAFT)
    os.replace(store.path / _MANIFEST_DRAFT, store.manifest)


def _write_private(path: Path, text: str) -> None:
    with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
