"""Opening, migrating and watching our SQLite files. Hooks import this, so it imports next to nothing."""

from __future__ import annotations

import os
import sqlite3
import time
from _thread import allocate_lock

from diffwalker.base.errors import NewerFormatError, WalkError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

BUSY_SECONDS = 10.0
_MOST_PARAMETERS = 500

# On macOS a plain fsync leaves the data in the drive's cache. Elsewhere this changes nothing.
_FLUSH_TO_MEDIUM = "PRAGMA fullfsync = ON"


def storable(text: str) -> str | bytes:
    """Text as SQLite can take it. A name that is not UTF-8 has lone surrogates, and goes in as bytes."""
    if text.isascii():
        return text
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")
    return text


def restored(value: str | bytes) -> str:
    """The inverse of `storable`."""
    return value if isinstance(value, str) else value.decode("utf-8", "surrogatepass")


def insert_row(connection: sqlite3.Connection, table: str, row: dict[str, object], on_conflict: str = "") -> int:
    """Insert a row that is given by column name, with its text made `storable`. Returns the last rowid."""
    places = ", ".join("?" * len(row))
    ending = f"ON CONFLICT {on_conflict}" if on_conflict else ""
    values = [storable(value) if isinstance(value, str) else value for value in row.values()]
    statement = f"INSERT INTO {table} ({', '.join(row)}) VALUES ({places}) {ending}"
    return connection.execute(statement, values).lastrowid or 0


def insert_rows(connection: sqlite3.Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    """Like `executemany` for an `INSERT` with `VALUES`, but SQLite gets many rows at a time.

    Each call gives up the interpreter's lock, which a busy process is slow to return.
    """
    row = statement.partition("VALUES")[2].partition("ON CONFLICT")[0]
    at_once = _MOST_PARAMETERS // row.count("?")
    many, whole = statement.replace(row, ",".join([row] * at_once)), len(rows) - len(rows) % at_once
    for first in range(0, whole, at_once):
        connection.execute(many, [value for values in rows[first : first + at_once] for value in values])
    connection.executemany(statement, rows[whole:])


def result_code(error: sqlite3.Error) -> int | None:
    """SQLite's primary code for an error, such as `SQLITE_BUSY`. None if SQLite itself did not raise it."""
    extended: int | None = getattr(error, "sqlite_errorcode", None)
    return None if extended is None else extended & 0xFF


def is_damage(error: sqlite3.Error) -> bool:
    """Whether the content is at fault, as when our own checks raise. A busy, full or unreachable database is not."""
    return result_code(error) in (None, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def uri(path: str, mode: str) -> str:
    """An address that opens `path` as `ro` or `rw` and never creates it."""
    escaped = "".join(
        chr(byte) if 0x40 <= byte < 0x7F or byte == 0x2F else f"%{byte:02X}" for byte in os.fsencode(path)
    )
    return f"file:{escaped}?mode={mode}"


def connect(path: str, migrations: tuple[str, ...], timeout: float = BUSY_SECONDS) -> sqlite3.Connection:
    """Open one of our databases in autocommit mode, creating or migrating it first."""
    if not os.path.exists(path):
        # Not `os.open`: closing a descriptor would drop the locks of this process's other connections.
        _create_private(path)
    connection = sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)
    try:
        if format_of(connection, path, migrations) < len(migrations):
            _migrate(connection, path, migrations, timeout)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute(_FLUSH_TO_MEDIUM)
    except BaseException:
        connection.close()
        raise
    return connection


def open_existing(path: str, mode: str, timeout: float = BUSY_SECONDS) -> sqlite3.Connection:
    """Open a database as `ro` or `rw` in autocommit mode, without creating or migrating it. Any thread may use it."""
    if mode == "rw":
        return _open(uri(path, "rw"), timeout, _FLUSH_TO_MEDIUM)
    try:
        return _open(uri(path, "ro"), timeout, "PRAGMA user_version")
    except sqlite3.OperationalError as error:
        if result_code(error) != sqlite3.SQLITE_CANTOPEN or not os.path.exists(path):
            raise
    # Apple's SQLite does not let a read-only connection create the `-wal` file that it needs.
    return _open(uri(path, "rw"), timeout, "PRAGMA query_only = ON")


def _open(address: str, timeout: float, first_statement: str) -> sqlite3.Connection:
    connection = sqlite3.connect(address, uri=True, timeout=timeout, isolation_level=None, check_same_thread=False)
    try:
        connection.execute(first_statement).fetchall()
    except BaseException:
        connection.close()
        raise
    return connection


def format_of(connection: sqlite3.Connection, path: str, migrations: tuple[str, ...]) -> int:
    """A database's format. Raises if a later release wrote it."""
    version: int = connection.execute("PRAGMA user_version").fetchall()[0][0]
    if version > len(migrations):
        raise NewerFormatError(path, version, len(migrations))
    return version


def quick_check(connection: sqlite3.Connection) -> None:
    """Read every page of a database, and raise if SQLite finds one damaged."""
    connection.execute("PRAGMA cache_size = -500")
    ((verdict,),) = connection.execute("PRAGMA quick_check(1)").fetchall()
    if verdict != "ok":
        raise sqlite3.DatabaseError(" ".join(verdict.split()))


def scrub(database: sqlite3.Connection) -> None:
    """Rewrite a database so that nothing deleted from it is left in its file or its write-ahead log."""
    database.execute("VACUUM")
    ((busy, _, _),) = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    if busy:
        raise WalkError(
            "Another process keeps reading the store, so deleted content is still in its write-ahead log.",
            "Close that program, or resume a suspended `walk`, and run the command again.",
        )


def _create_private(path: str) -> None:
    draft = f"{path}.{os.urandom(4).hex()}"
    os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    try:
        os.link(draft, path)
    except OSError as error:  # Somebody else was first, or the filesystem has no links and SQLite will create it.
        _log_ignored(f"Creating {path}", error)
    finally:
        os.unlink(draft)


def _log_ignored(action: str, error: Exception) -> None:
    import logging  # Too slow to import for a hook that has nothing to log.

    logging.getLogger(__name__).info("%s failed: %s", action, error)


def _migrate(connection: sqlite3.Connection, path: str, migrations: tuple[str, ...], timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # This one statement ignores the busy timeout.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    with Transaction(connection):
        for script in migrations[format_of(connection, path, migrations) :]:
            for statement in script.split(";"):
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(migrations)}")


class Transaction:
    """A write transaction that takes its lock at once."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def __enter__(self) -> sqlite3.Connection:
        self._connection.execute("BEGIN IMMEDIATE")
        return self._connection

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self._connection.commit()
        finally:
            self._connection.rollback()


class CommitWatcher:
    """Tells whether anybody has committed to a database. It reads the disk, but never waits for a lock."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._version: int | None = None
        self._last_error = ""
        # `close` may be called while a cancelled task's thread is still in `changed`.
        self._lock = allocate_lock()

    def changed(self) -> bool:
        """Whether there has been a commit since the last call. Blocking."""
        with self._lock:
            try:
                if self._connection is None:
                    if not os.path.exists(self._path):
                        return False
                    self._connection = open_existing(self._path, "ro", timeout=0)
                version: int = self._connection.execute("PRAGMA data_version").fetchall()[0][0]
            except sqlite3.Error as error:
                if str(error) != self._last_error:
                    self._last_error = str(error)
                    _log_ignored(f"Checking {self._path} for commits", error)
                return False
            previous, self._version = self._version, version
            return version != previous

    def close(self) -> None:
        """Drop the connection. The next `changed` opens it again, and reports a change."""
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = self._version = None
