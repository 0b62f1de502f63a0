"""Opening, migrating and watching our SQLite files. Hooks import this, so it imports next to nothing."""

from __future__ import annotations

import os
import sqlite3
import time

from diffwalker.errors import NewerFormatError

BUSY_SECONDS = 10.0


def storable(text: str) -> str | bytes:
    """SQLite refuses lone surrogates, which is how Python holds a name that is not UTF-8. Those go in as bytes."""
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
    except BaseException:
        connection.close()
        raise
    return connection


def format_of(connection: sqlite3.Connection, path: str, migrations: tuple[str, ...]) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchall()[0][0]
    if version > len(migrations):
        raise NewerFormatError(path, version, len(migrations))
    return version


def _create_private(path: str) -> None:
    draft = f"{path}.{os.urandom(4).hex()}"
    os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    try:
        os.link(draft, path)
    except OSError:
        pass  # Somebody else was first, or the filesystem has no links and SQLite will create the file.
    finally:
        os.unlink(draft)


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
    """Tells whether anybody has committed to a database. It takes microseconds and never waits, so the loop may ask."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._version: int | None = None

    def changed(self) -> bool:
        try:
            if self._connection is None:
                self._connection = sqlite3.connect(uri(self._path, "ro"), uri=True, timeout=0, check_same_thread=False)
            version = self._connection.execute("PRAGMA data_version").fetchall()[0][0]
        except sqlite3.Error:
            return False
        changed, self._version = version != self._version, version
        return bool(changed)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = self._version = None
