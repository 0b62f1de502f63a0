"""An aiosqlite connection to a journal that survives cancellation without half a transaction."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Literal, Self

import aiosqlite

from diffwalker.database import BUSY_SECONDS, uri


class Connection:
    def __init__(self, database: aiosqlite.Connection) -> None:
        self._database = database
        self._turn = asyncio.Lock()

    @classmethod
    async def open(cls, path: Path, mode: Literal["ro", "rw"]) -> Self:
        database = await aiosqlite.connect(uri(str(path), mode), uri=True, timeout=BUSY_SECONDS, isolation_level=None)
        database.row_factory = sqlite3.Row
        try:
            await database.executescript(
                "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF;"
                "PRAGMA journal_size_limit = 8388608; PRAGMA cache_size = -1000"
            )
        except BaseException:
            await database.close()
            raise
        return cls(database)

    async def rows(self, query: str, parameters: Iterable[Any] | Mapping[str, Any] = ()) -> list[Any]:
        """The rows of a query, as `sqlite3.Row`s."""
        async with self._turn:
            return list(await self._database.execute_fetchall(query, parameters))

    async def define(self, name: str, function: Callable[[Any], Any]) -> None:
        """Let queries call a Python function of one argument."""
        async with self._turn:
            await self._database.create_function(name, 1, function)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[aiosqlite.Connection]:
        async with self._turn:
            try:
                await self._database.execute_fetchall("BEGIN IMMEDIATE")
                yield self._database
                await self._database.commit()
            except BaseException:
                # Cancelling an await does not cancel its SQL, and the next commit would save what it left.
                await asyncio.shield(self._database.rollback())
                raise

    async def close(self) -> None:
        with suppress(sqlite3.Error):  # Nothing is left to save, and an error that brought us here matters more.
            await self._database.close()
