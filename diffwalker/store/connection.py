"""A connection to a journal for use on the loop. Its SQL runs in a thread, and cancelling never leaves half of it."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, cast

import aiosqlite

from diffwalker.base.database import BUSY_SECONDS, Transaction, open_existing

log = logging.getLogger(__name__)

T = TypeVar("T")

_SETTINGS = """
    PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF; PRAGMA cache_size = -500;
    PRAGMA journal_size_limit = 524288; PRAGMA wal_autocheckpoint = 100
"""


class _Database(aiosqlite.Connection):
    """An aiosqlite connection that can also run a whole function in its thread."""

    async def call(self, function: Callable[[sqlite3.Connection], T]) -> T:
        return cast(T, await self._execute(function, self._conn))  # type: ignore[no-untyped-call]


class Connection:
    """One connection, which tasks use one after another."""

    def __init__(self, database: _Database) -> None:
        self._database = database
        self._lock = asyncio.Lock()

    @classmethod
    async def open(cls, path: Path, mode: Literal["ro", "rw"], busy_seconds: float = BUSY_SECONDS) -> Self:
        database = _Database(lambda: open_existing(str(path), mode, busy_seconds), iter_chunk_size=64)
        await database
        try:
            database.row_factory = sqlite3.Row
            await database.executescript(_SETTINGS)
        except BaseException:
            await database.close()
            raise
        return cls(database)

    async def rows(self, query: str, parameters: Iterable[Any] | Mapping[str, Any] = ()) -> list[Any]:
        """The rows of a query, as `sqlite3.Row`s."""
        async with self._lock:
            return list(await self._database.execute_fetchall(query, parameters))

    async def define(self, name: str, function: Callable[[Any], Any]) -> None:
        """Let queries call a Python function of one argument."""
        async with self._lock:
            await self._database.create_function(name, 1, function)

    async def write(self, statements: Callable[[sqlite3.Connection], T]) -> T:
        """Run a function as one transaction in the connection's thread. Once begun, it cannot be cancelled."""

        def run(database: sqlite3.Connection) -> T:
            with Transaction(database):
                return statements(database)

        async with self._lock:
            return await self._database.call(run)

    async def close(self) -> None:
        try:
            await self._database.close()
        except sqlite3.Error as error:  # Nothing is left to save, and an error that brought us here matters more.
            log.warning("Closing the journal failed: %s", error)
