"""The recorder of one workspace: its parts, and the timers that drive them."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Self

from diffwalker.base.database import BUSY_SECONDS
from diffwalker.base.scheduler import for_recording
from diffwalker.base.settings import Settings
from diffwalker.base.tasks import wait_event
from diffwalker.files.classify import Classifier
from diffwalker.git.runner import GitError
from diffwalker.model.changes import GIT, Attribution
from diffwalker.model.status import Health
from diffwalker.recorder.batch_writer import BatchWriter
from diffwalker.recorder.capture import Capture
from diffwalker.recorder.file_events import CHECK_SECONDS, FileEvents
from diffwalker.recorder.file_states import stored_digests
from diffwalker.recorder.git_changes import LateNews
from diffwalker.recorder.projection import Projector
from diffwalker.recorder.pruning import Pruner
from diffwalker.recorder.scanner import Scanner
from diffwalker.rooms.current import CurrentRoom
from diffwalker.store.blob_writer import BlobWriter
from diffwalker.store.directory import Store
from diffwalker.store.journal import Journal
from diffwalker.store.journal_writer import JournalWriter

log = logging.getLogger(__name__)

_REMEASURE_SECONDS = 3.0
_LAST_COUNT_SECONDS = 2.0
_LAG_WORTH_TELLING = 0.5
_JOURNAL_LOCKED = "another process has the journal locked; edits are kept until it lets go"

_POLL_SECONDS = 0.5
_POLL_SHARE = 0.1  # Of one core, which is what slows polling down in a large workspace.
_RESTING_SHARE = 0.0005  # The same for a workspace that has been quiet for long.
_RESTING_SECONDS = 20.0
_MOST_INTERVALS = 20


class Recorder:
    """Records one workspace into one store. `on_write` is called whenever the journal has gained or revised rows."""

    def __init__(
        self,
        root: Path,
        settings: Settings,
        journal: Journal,
        journal_writer: JournalWriter,
        blob_writer: BlobWriter,
        events: FileEvents,
        on_write: Callable[[], None],
    ) -> None:
        self._settings = settings
        self._journal = journal
        self._journal_writer = journal_writer
        self._blob_writer = blob_writer
        self._events = events
        self._attributor = attributor = events.attributor
        self._discovery = discovery = events.discovery
        self._notify = on_write
        classifier = Classifier(settings)
        self._batch_writer = BatchWriter(root, journal, journal_writer, attributor, classifier, self._on_write)
        self._scanner = Scanner(root, classifier, discovery)
        self._capture = Capture(self._events, self._scanner, discovery, attributor, blob_writer, self._batch_writer)
        self._projector = Projector(journal, lambda: self._capture.backlog)
        self._pruner = Pruner(settings, journal_writer, blob_writer, self._capture, self._projector, self._on_write)
        self._progress: tuple[int, int] | None = (0, 0)
        self._ready = asyncio.Event()
        self._was_polling = False
        self._sweep_is_put_off = False
        self._active_at = time.monotonic()
        self._ticking = asyncio.Lock()
        self._revising = asyncio.Lock()
        self._revisions = Revisions()

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        root: Path,
        store: Store,
        settings: Settings,
        room: CurrentRoom,
        own_paths: Callable[[], Iterable[Path]],
        on_write: Callable[[], None],
        ahead: FileEvents | None = None,
    ) -> AsyncIterator[Self]:
        """Events from `listen_ahead` are taken over, and closed with the recorder."""
        async with AsyncExitStack() as stack:
            events = ahead or await FileEvents.open(root, settings, room, own_paths)
            stack.push_async_callback(events.close)
            journal_writer = await JournalWriter.open(store)
            stack.push_async_callback(journal_writer.close)
            blob_writer = BlobWriter(store, settings.max_store_bytes)
            stack.push_async_callback(for_recording, blob_writer.close)
            journal = await Journal.open(store)
            stack.push_async_callback(journal.close)
            recorder = cls(root, settings, journal, journal_writer, blob_writer, events, on_write)
            stack.callback(recorder._batch_writer.close)
            await for_recording(recorder._batch_writer.check_workspace)
            yield recorder

    @property
    def is_ready(self) -> bool:
        return self._progress is None

    @property
    def health(self) -> Health:
        locked = None if self._journal_writer.locked_since is None else _JOURNAL_LOCKED
        if self._progress is not None:
            return Health("baseline", *self._progress, trouble=locked)
        since = self._capture.behind_since
        lagging = since is not None and time.time() - since > _LAG_WORTH_TELLING
        return Health(
            "watching",
            backlog=self._capture.backlog if lagging else 0,
            behind_since=since if lagging else None,
            polling=self._events.polling,
            trouble=locked or self._discovery.trouble,
        )

    async def run(self, on_ready: Callable[[], None]) -> None:
        """Capture the baseline, or catch up with the disk, and then record until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            is_resuming = (await self._journal.info()).baseline_files is not None
            if is_resuming:
                self._events.batcher.recorded_until(await self._batch_writer.resume())
            else:
                await self._capture_baseline()
            self._blob_writer.may_overshoot = self._settings.always_on
            tasks.create_task(self._capture.run())
            if is_resuming:
                await self._capture.reconcile(resuming=True)
                await self._capture.flush(patiently=True)
            self._progress = None
            self._scanner.is_safe.set()
            self._ready.set()
            self._on_write()
            on_ready()
            tasks.create_task(self._reconcile_regularly())
            tasks.create_task(self._measure_late())
            tasks.create_task(self._pruner.bound_large_copies(self._batch_writer.has_replaced_large_copy))
            if self._settings.always_on:
                tasks.create_task(self._pruner.drop_old_versions())
            tasks.create_task(self._revise_when_asked())
            tasks.create_task(self._projector.run())

    async def tick(self, also: Callable[[], bool] = lambda: False) -> bool:
        """Check the workspace, the room, the hooks and HEAD. Call it a few times a second; it never waits for a lock.

        `also` is a blocking check of the caller's, whose result is returned. Sharing the call to a thread saves CPU.
        """

        def check() -> tuple[LateNews, bool]:
            self._batch_writer.check_workspace()
            return self._batch_writer.git.late_news(), also()

        async with self._ticking:
            late, result = await self._attributor.read_hooks_and(check)
            self._attributor.leave_alone(late.by_git)
            revised = await self._attributor.revised_attributions()
            self._revisions.add(revised | dict.fromkeys(late.by_git, GIT), late.moves)
        is_polling = self._events.polling is not None
        if is_polling and not self._was_polling:
            self._events.events_lost.set()
        self._was_polling = is_polling
        return result

    async def catch_up(self, patiently: bool = False) -> None:
        """Record what has happened up to now. Unless `patiently`, that includes files still being written.

        It gives up on a journal that stays locked. Whatever is not written then is recovered by a resumed session.
        """
        if not self.is_ready:
            return
        work, started = asyncio.create_task(self._catch_up(patiently)), time.monotonic()
        try:
            while not (await asyncio.wait([work], timeout=CHECK_SECONDS))[0]:
                locked_since = self._journal_writer.locked_since
                if locked_since is not None and time.monotonic() - max(locked_since, started) > BUSY_SECONDS:
                    log.warning("Gave up catching up, because the journal stays locked")
                    return
            work.result()
        finally:
            work.cancel()

    async def record_pending(self) -> None:
        """Return once no write can destroy a finished one up to now. With none pending that costs nothing."""
        if not self.is_ready:
            self._scanner.safety_wanted = True
            await self._scanner.is_safe.wait()
            self._events.drain()
            if not self._capture.backlog and not self._events.polling:
                return
            await self._ready.wait()
        if self._events.polling or self._events.events_lost.is_set():
            await self._capture.reconcile()
        await self._capture.record_closed()
        if self._sweep_is_put_off:
            self._sweep_is_put_off = False
            self._active_at = time.monotonic()
            self._events.events_lost.set()

    async def collect_garbage(self) -> tuple[int, int]:
        """Remove the bodies that the journal does not name. Returns how many, and their bytes."""
        async with self._capture.paused():
            return await for_recording(self._journal.blobs.remove_all_but, await self._journal.stored_digests())

    async def _capture_baseline(self) -> None:
        with closing(self._blob_writer.staging()) as staging:
            heads = await self._scanner.read_baseline(self._events.source, staging, self._report)

            def store_bodies() -> None:
                staging.commit(stored_digests(heads.values()))
                staging.close()

            await self._batch_writer.write_baseline(heads, store_bodies)

    async def _catch_up(self, patiently: bool) -> None:
        if self._events.polling or self._events.events_lost.is_set():
            await self._capture.reconcile()
        await self._capture.flush(patiently)
        await self.tick()
        await self._revise()
        await self._batch_writer.save_progress()
        try:
            await asyncio.wait_for(self._batch_writer.measure_late(), _LAST_COUNT_SECONDS)
        except (GitError, TimeoutError) as error:
            log.info("Some lines are left to be counted later: %r", error)

    def _report(self, done: int, total: int) -> None:
        self._progress = (done, total)

    def _on_write(self) -> None:
        self._active_at = time.monotonic()
        self._projector.wake()
        self._pruner.wake()
        self._notify()

    async def _reconcile_regularly(self) -> None:
        interval, took = self._settings.reconcile_interval_ms / 1000, 0.0
        while True:
            pause = sweep_pause(interval, took, time.monotonic() - self._active_at, bool(self._events.polling))
            self._sweep_is_put_off = pause > 2 * interval
            await wait_event(self._events.events_lost, pause)
            self._events.events_lost.clear()
            started = time.monotonic()
            await self._capture.reconcile()
            took = time.monotonic() - started

    async def _measure_late(self) -> None:
        while True:
            await self._batch_writer.has_unmeasured.wait()
            try:
                await self._batch_writer.measure_late()
            except GitError as error:
                log.warning("Lines still cannot be counted: %s", error)
                await asyncio.sleep(_REMEASURE_SECONDS)

    async def _revise_when_asked(self) -> None:
        while True:
            await self._revisions.waiting.wait()
            await self._revise()

    async def _revise(self) -> None:
        async with self._revising:
            attributions, moves = self._revisions.take()
            if attributions:
                await self._journal_writer.revise_attributions(attributions)
            if moves:
                await self._journal_writer.name_moves(moves)
            if attributions or moves:
                self._on_write()


async def listen_ahead(
    root: Path, settings: Settings, room: CurrentRoom, own_paths: Callable[[], Iterable[Path]]
) -> FileEvents:
    """Gather a workspace's events while another process still records it, so that taking over leaves no gap.

    It touches no store. Hand the result to `Recorder.open`, or else close it.
    """
    events = await FileEvents.open(root, settings, room, own_paths)
    try:
        await for_recording(events.discovery.walk, [""], events.source.watch)
    except BaseException:
        await events.close()
        raise
    return events


class Revisions:
    """Attributions and HEAD moves that became known after their rows were journaled, until they are written too."""

    def __init__(self) -> None:
        self._attributions: dict[int, Attribution] = {}
        self._moves: dict[int, str] = {}
        self.waiting = asyncio.Event()

    def add(self, attributions: Mapping[int, Attribution], moves: Mapping[int, str]) -> None:
        self._attributions |= attributions
        self._moves |= moves
        if attributions or moves:
            self.waiting.set()

    def take(self) -> tuple[dict[int, Attribution], dict[int, str]]:
        taken = self._attributions, self._moves
        self._attributions, self._moves = {}, {}
        self.waiting.clear()
        return taken


def sweep_pause(interval: float, took: float, quiet_for: float, polling: bool) -> float:
    """The wait before the next sweep. The last one `took` so long, and nothing was recorded for `quiet_for`."""
    if polling:
        return min(interval, max(_POLL_SECONDS, took / _POLL_SHARE))
    if quiet_for < _RESTING_SECONDS:
        return interval
    return max(interval, min(took / _RESTING_SHARE, 4 * quiet_for, _MOST_INTERVALS * interval))
