"""Keeping a store small while it is recorded into: fewer versions of large files, and with always-on no old ones."""

import asyncio
import logging
import time
from collections.abc import Callable

from diffwalker.base.scheduler import for_recording
from diffwalker.base.settings import Settings
from diffwalker.base.tasks import wait_event
from diffwalker.recorder.capture import Capture
from diffwalker.recorder.projection import Projector
from diffwalker.store.blob_writer import BlobWriter
from diffwalker.store.directory import compact
from diffwalker.store.journal_writer import JournalWriter

log = logging.getLogger(__name__)

_DAY_SECONDS = 24 * 3600
_LOOK_SECONDS = 3600.0
_GRACE_SHARE = 1 / 30  # Of `keep_days`. Dropping rebuilds the projection, so it is done seldom and in one piece.
_NEARLY_FULL = 0.8
_ROOMY = 0.6


class Pruner:
    """Drops versions. Reading pauses meanwhile, since a body that is being staged may rely on a stored one."""

    def __init__(
        self,
        settings: Settings,
        journal_writer: JournalWriter,
        blob_writer: BlobWriter,
        capture: Capture,
        projector: Projector,
        on_write: Callable[[], None],
    ) -> None:
        self._settings = settings
        self._journal_writer = journal_writer
        self._blob_writer = blob_writer
        self._capture = capture
        self._projector = projector
        self._on_write = on_write
        self._wakeup = asyncio.Event()
        self._full_at = settings.max_store_bytes * _NEARLY_FULL

    def wake(self) -> None:
        """Say that the store has grown."""
        self._wakeup.set()

    async def bound_large_copies(self, replaced: asyncio.Event) -> None:
        while True:
            await replaced.wait()
            replaced.clear()
            async with self._capture.paused():
                if released := await self._journal_writer.release_large_versions():
                    await for_recording(self._blob_writer.discard, released)
                    self._on_write()

    async def drop_old_versions(self) -> None:
        """Drop what is older than `keep_days`, unless that is 0, and the oldest whenever the store is nearly full."""
        kept_seconds, looked_at = self._settings.keep_days * _DAY_SECONDS, 0.0
        while True:
            self._wakeup.clear()
            if kept_seconds and abs(time.time() - looked_at) >= _LOOK_SECONDS:
                looked_at = time.time()
                async with self._capture.paused():
                    dropped = await self._journal_writer.drop_older_than(
                        looked_at - kept_seconds, kept_seconds * _GRACE_SHARE
                    )
                    await self._discard(dropped)
            if await for_recording(self._blob_writer.measure) > self._full_at:
                async with self._capture.paused():
                    await self._make_room()
            await wait_event(self._wakeup, _LOOK_SECONDS)

    async def _make_room(self) -> None:
        limit, used = self._settings.max_store_bytes, self._blob_writer.used_bytes
        while used > limit * _ROOMY and (dropped := await self._journal_writer.drop_oldest_quarter()) is not None:
            await self._discard(dropped)
            used = await for_recording(self._blob_writer.measure)
        if used > limit:
            raise self._blob_writer.full()
        # Where the files themselves take most of the room, each change must not cost all those before it.
        self._full_at = max(limit * _NEARLY_FULL, (used + limit) / 2)

    async def _discard(self, digests: set[str] | None) -> None:
        if digests is not None:
            log.info("Dropped the oldest changes, and %d versions with them", len(digests))
            await self._projector.start_over()
            await for_recording(self._blob_writer.discard, digests)
            await for_recording(compact, self._blob_writer.store)
            self._on_write()
