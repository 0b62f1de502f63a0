"""The recording side as one thing: its parts, and the timers that drive them."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Self

from diffwalker.config import Settings
from diffwalker.git import GitError
from diffwalker.model.status import Health
from diffwalker.rooms.link import RoomLink
from diffwalker.store.journal import Journal
from diffwalker.store.layout import Store
from diffwalker.store.recording import Recording
from diffwalker.tasks import next_tick, wait_event
from diffwalker.watcher.baseline import capture
from diffwalker.watcher.intake import Intake
from diffwalker.watcher.ledger import Ledger
from diffwalker.watcher.pacing import sweep_pause
from diffwalker.watcher.projector import Projector
from diffwalker.watcher.recorder import Recorder
from diffwalker.watcher.scanner import Scanner
from diffwalker.watcher.staging import Staging
from diffwalker.watcher.witness import Witness
from diffwalker.workspace.classify import Classifier
from diffwalker.workspace.discovery import Discovery

_REMEASURE_SECONDS = 3.0
_LAG_WORTH_TELLING = 0.5


class Watcher:
    def __init__(
        self,
        root: Path,
        settings: Settings,
        journal: Journal,
        ledger: Ledger,
        witness: Witness,
        staging: Staging,
        own_paths: Callable[[], Iterable[Path]],
        on_write: Callable[[], None],
    ) -> None:
        self._settings = settings
        self._journal = journal
        self._ledger = ledger
        self._notify = on_write
        self._discovery = Discovery(root, settings.max_files, own_paths)
        self._scanner = Scanner(root, Classifier(settings), self._discovery, staging)
        self._intake = Intake(root, settings, self._discovery, witness.now)
        self._recorder = Recorder(self._intake, self._scanner, self._discovery, ledger, self._on_write)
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
        link: RoomLink,
        own_paths: Callable[[], Iterable[Path]],
        on_write: Callable[[], None],
    ) -> AsyncIterator[Self]:
        async with AsyncExitStack() as stack:
            recording = await Recording.open(store)
            stack.push_async_callback(recording.close)
            journal = await Journal.open(store)
            stack.push_async_callback(journal.close)
            witness = stack.enter_context(closing(Witness(root, link)))
            ledger = stack.enter_context(closing(Ledger(root, journal, recording, witness)))
            staging = Staging(journal.blobs, (await journal.info()).blob_bytes, settings.max_store_bytes)
            watcher = cls(root, settings, journal, ledger, witness, staging, own_paths, on_write)
            stack.callback(watcher._intake.source.close)
            yield watcher

    @property
    def is_ready(self) -> bool:
        return self._progress is None

    @property
    def health(self) -> Health:
        if self._progress is not None:
            return Health("baseline", *self._progress)
        since = self._recorder.behind_since
        lagging = since is not None and time.time() - since > _LAG_WORTH_TELLING
        return Health(
            "watching",
            backlog=self._recorder.backlog if lagging else 0,
            behind_since=since if lagging else None,
            polling=self._intake.polling,
            trouble=self._discovery.trouble,
        )

    async def run(self, on_ready: Callable[[], None]) -> None:
        """Capture the baseline, or catch up with the disk, and then record until cancelled."""
        if (await self._journal.info()).baseline_files is None:
            await self._ledger.write_baseline(await capture(self._scanner, self._intake.source, self._report))
            await self._scanner.keep_only(self._ledger.stored_digests(self._ledger.heads))
        else:
            await self._ledger.resume()
            await self._recorder.reconcile()
            await self._recorder.flush(patiently=True)
        self._progress = None
        self._on_write()
        on_ready()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._recorder.run())
            tasks.create_task(self._reconcile_regularly())
            tasks.create_task(self._measure_late())
            tasks.create_task(self._projector.run())

    async def tick(self) -> None:
        """Call a few times a second."""
        self._ledger.check_workspace()
        self._intake.tick()
        polling, self._was_polling = self._was_polling, self._intake.polling is not None
        if self._was_polling and not polling:
            self._intake.events_lost.set()
        if self.is_ready and await self._ledger.revise():
            self._notify()

    async def catch_up(self, patiently: bool = False) -> None:
        """Record what has happened up to now. Unless `patiently`, that includes files still being written."""
        if self.is_ready:
            if self._intake.polling or self._intake.events_lost.is_set():
                await self._recorder.reconcile()
            await self._recorder.flush(patiently)
            await self._ledger.revise()
            async with self._recorder.busy:
                await self._ledger.write_heads({})

    async def collect_garbage(self) -> tuple[int, int]:
        async with self._recorder.busy:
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
                self._intake.events_lost, sweep_pause(interval, took, quiet_for, bool(self._intake.polling))
            )
            self._intake.events_lost.clear()
            started = time.monotonic()
            await self._recorder.reconcile()
            took = time.monotonic() - started

    async def _measure_late(self) -> None:
        while True:
            if self._ledger.has_unmeasured:
                with suppress(GitError):
                    await self._ledger.measure_late()
                    self._notify()
            await next_tick(_REMEASURE_SECONDS)
