"""Keeping the git projection up with the journal, in the background. Recording never waits for it."""

import asyncio
import logging
import sqlite3

from diffwalker.diffs.projection import Projection
from diffwalker.errors import WalkError
from diffwalker.process import release_memory
from diffwalker.store.journal import Journal

log = logging.getLogger(__name__)

_GATHER_SECONDS = 1.0
_RETRY_SECONDS = 10.0
_LONGEST_RETRY_SECONDS = 600.0  # With a blob lost every rebuild fails, and each reads the whole baseline.
_TIDY_EVERY_IMPORTS = 500


async def catch_up(projection: Projection, journal: Journal, verify: bool = False) -> None:
    """Bring a projection to the journal's end, from the baseline if it is missing or damaged."""
    position = await asyncio.to_thread(projection.position, verify)
    if position is None:
        await asyncio.to_thread(projection.seed, await journal.baseline(), (await journal.info()).started_at)
    if changes := await journal.changes(after=position or 0):
        await asyncio.to_thread(projection.extend, changes)


class Projector:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._projection = Projection(journal.store.projection, journal.blobs)
        self._behind = asyncio.Event()

    def wake(self) -> None:
        self._behind.set()

    async def run(self) -> None:
        imports, retry_in = 0, _RETRY_SECONDS
        try:
            while True:
                await asyncio.sleep(_GATHER_SECONDS)
                self._behind.clear()
                if not await self._attempt(verify=imports == 0):
                    await asyncio.sleep(retry_in)
                    retry_in = min(2 * retry_in, _LONGEST_RETRY_SECONDS)
                    continue
                if not imports:
                    release_memory()  # The baseline and this first import are the bulk of all our work.
                imports, retry_in = imports + 1, _RETRY_SECONDS
                if imports % _TIDY_EVERY_IMPORTS == 0:
                    await asyncio.gather(asyncio.to_thread(self._projection.tidy), return_exceptions=True)
                await self._behind.wait()
        finally:
            await asyncio.to_thread(self._projection.abandon)

    async def _attempt(self, verify: bool) -> bool:
        for _ in ("as it is", "from nothing"):
            try:
                await catch_up(self._projection, self._journal, verify)
                return True
            except (WalkError, OSError, sqlite3.Error) as error:
                log.warning("The projection will be rebuilt: %s", error)
                await asyncio.to_thread(self._projection.discard)
        return False
