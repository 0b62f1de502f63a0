"""The recorder of one workspace: its parts, and the timers that drive them."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Self

from diffwalker.config import Settings
from diffwalker.git import GitError
from diffwalker.model.status import Health
from diffwalker.recorder.attribution import Attributor
from diffwalker.recorder.batch_writer import BatchWriter
from diffwalker.recorder.capture import Capture
from diffwalker.recorder.file_events import FileEvents
from diffwalker.recorder.projection import Projector
from diffwalker.recorder.scanner import Scanner, read_baseline
from diffwalker.rooms.current import CurrentRoom
from diffwalker.store.blobs import Staging
from diffwalker.store.directory import Store
from diffwalker.store.journal import Journal
from diffwalker.store.journal_writer import JournalWriter
from diffwalker.tasks import next_tick, wait_event
from diffwalker.workspace.classify import Classifier
from diffwalker.workspace.discovery import Discovery

_REMEASURE_SECONDS = 3.0
_LAG_WORTH_TELLING = 0.5

_POLL_SECONDS = 0.5
_POLL_SHARE = 0.1  # Of one core, which is what slows polling down in a large workspace.
_COSTLY_SECONDS = 0.1
_RESTING_SECONDS = 20.0


class Recorder:
    def __init__(
        self,
        root: Path,
        settings: Settings,
        journal: Journal,
        batch_writer: BatchWriter,
        attributor: Attributor,
        staging: Staging,
        own_paths: Callable[[], Iterable[Path]],
        on_write: Callable[[], None],
    ) -> None:
        self._settings = settings
        self._journal = journal
        self._batch_writer = batch_writer
        self._notify = on_write
        self._discovery = Discovery(root, settings.max_files, own_paths)
        self._scanner = Scanner(root, Classifier(settings), self._discovery, staging)
        self._events = FileEvents(root, settings, self._discovery, attributor.now)
        self._capture = Capture(self._events, self._scanner, self._discovery, batch_writer, self._on_write)
        self._projector = Projector(journal)
        self._progress: tuple[int, int] | None = (0, 0)
        self._was_polling = False
        self._wrote_at = time.monotonic()

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        root: Path,
        store: Store,
        settings: Settings,
        link: CurrentRoom,
        own_paths: Callable[[], Iterable[Path]],
        on_write: Callable[[], None],
    ) -> AsyncIterator[Self]:
        async with AsyncExitStack() as stack:
            journal_writer = await JournalWriter.open(store)
            stack.push_async_callback(journal_writer.close)
            journal = await Journal.open(store)
            stack.push_async_callback(journal.close)
            attributor = stack.enter_context(closing(Attributor(root, link)))
            batch_writer = stack.enter_context(closing(BatchWriter(root, journal, journal_writer, attributor)))
            staging = Staging(journal.blobs, (await journal.info()).blob_bytes, settings.max_store_bytes)
            watcher = cls(root, settings, journal, batch_writer, attributor, staging, own_paths, on_write)
            stack.callback(watcher._events.source.close)
            yield watcher

    @property
    def is_ready(self) -> bool:
        return self._progress is None

    @property
    def health(self) -> Health:
        if self._progress is not None:
            return Health("baseline", *self._progress)
        since = self._capture.behind_since
        lagging = since is not None and time.time() - since > _LAG_WORTH_TELLING
        return Health(
            "watching",
            backlog=self._capture.backlog if lagging else 0,
            behind_since=since if lagging else None,
            polling=self._events.polling,
            trouble=self._discovery.trouble,
        )

    async def run(self, on_ready: Callable[[], None]) -> None:
        """Capture the baseline, or catch up with the disk, and then record until cancelled."""
        if (await self._journal.info()).baseline_files is None:
            await self._batch_writer.write_baseline(
                await read_baseline(self._scanner, self._events.source, self._report)
            )
            await self._scanner.keep_only(self._batch_writer.stored_digests(self._batch_writer.heads))
        else:
            await self._batch_writer.resume()
            await self._capture.reconcile()
            await self._capture.flush(patiently=True)
        self._progress = None
        self._on_write()
        on_ready()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._capture.run())
            tasks.create_task(self._reconcile_regularly())
            tasks.create_task(self._measure_late())
            tasks.create_task(self._projector.run())

    async def tick(self) -> None:
        """Call a few times a second."""
        self._batch_writer.check_workspace()
        self._events.tick()
        polling, self._was_polling = self._was_polling, self._events.polling is not None
        if self._was_polling and not polling:
            self._events.events_lost.set()
        if self.is_ready and await self._batch_writer.revise():
            self._notify()

    async def catch_up(self, patiently: bool = False) -> None:
        """Record what has happened up to now. Unless `patiently`, that includes files still being written."""
        if self.is_ready:
            if self._events.polling or self._events.events_lost.is_set():
                await self._capture.reconcile()
            await self._capture.flush(patiently)
            await self._batch_writer.revise()
            async with self._capture.busy:
                await self._batch_writer.write_heads({})

    async def collect_garbage(self) -> tuple[int, int]:
        async with self._capture.busy:
            return await asyncio.to_thread(self._journal.blobs.remove_all_but, await self._journal.stored_digests())

    def _report(self, done: int, total: int) -> None:
        self._progress = (done, total)

    def _on_write(self) -> None:
        self._wrote_at = time.monotonic()
        self._projector.wake()
        self._notify()

    async def _reconcile_regularly(self) -> None:
        interval, took = self._settings.reconcile_interval_ms / 1000, 0.0
        while True:
            quiet_for = time.monotonic() - self._wrote_at
            await wait_event(
                self._events.events_lost, sweep_pause(interval, took, quiet_for, bool(self._events.polling))
            )
            self._events.events_lost.clear()
            started = time.monotonic()
            await self._capture.reconcile()
            took = time.monotonic() - started

    async def _measure_late(self) -> None:
        while True:
            if self._batch_writer.has_unmeasured:
                with suppress(GitError):
                    await self._batch_writer.measure_late()
                    self._notify()
            await next_tick(_REMEASURE_SECONDS)


def sweep_pause(interval: float, took: float, quiet_for: float, polling: bool) -> float:
    """`took` is how long the last sweep lasted, and `quiet_for` the time since anything was recorded."""
    if polling:
        return min(interval, max(_POLL_SECONDS, took / _POLL_SHARE))
    return 2 * interval if took > _COSTLY_SECONDS and quiet_for > _RESTING_SECONDS else interval
