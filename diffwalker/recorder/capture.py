"""Capturing changes: reading the files that have settled, and passing their states on to be journaled.

Each set of paths that the batcher hands over is read by a task of its own, and each batch is journaled by another. So
nothing waits for an earlier batch. Large sets are read in short steps, one at a time, to leave room for small ones.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import replace
from typing import Literal, NamedTuple

from diffwalker.base.tasks import wait_event
from diffwalker.files.discovery import Discovery, is_within, within
from diffwalker.files.events import WriteState
from diffwalker.files.ignoring import parent_of
from diffwalker.files.open_files import OpenFiles
from diffwalker.files.reading import Snapshot
from diffwalker.model.changes import Head
from diffwalker.recorder.attribution import Attributor
from diffwalker.recorder.batch_writer import BatchWriter
from diffwalker.recorder.batcher import Dirty, Moment, folders_among, is_complete, is_quiet, looks_unfinished
from diffwalker.recorder.file_events import FileEvents
from diffwalker.recorder.file_states import BatchBodies, FileState
from diffwalker.recorder.scanner import Scanner, ScanResult
from diffwalker.store.blob_writer import BlobWriter

_FEW_FILES = 50
_FILES_PER_STEP = 500
_PATHS_PER_PAUSE = 2000  # The loop is given back after so many, to keep keys and events flowing.
_ACTIVE_SECONDS = 10.0  # A file that changed this recently is likely to change again, and is read first.
_HURRY_SECONDS = 0.15  # How long an active file's edit waits for the rest of its batch.
_LAST_WAIT_SECONDS = 0.2
_LONGEST_POLL_SECONDS = 2.0  # Polling that looks less often than this leaves gaps worth a label.
# Where nothing tells whether a writer is done, a file that looks unfinished waits for so many quiet windows.
_DOUBT_WINDOWS = 10


# Which paths a batch takes when it is closed on request: those that have settled, those whose writer is done, or all.
_Reach = Literal["settled", "closed", "all"]


class _Take(NamedTuple):
    """When some paths were handed over, and for which batch. At the `last` take, files need not be quiet."""

    moment: Moment
    last: bool
    open_files: OpenFiles
    bodies: BatchBodies


class Capture:
    """Turns dirty paths into file states, and gathers those into batches for the `BatchWriter`."""

    def __init__(
        self,
        events: FileEvents,
        scanner: Scanner,
        discovery: Discovery,
        attributor: Attributor,
        blob_writer: BlobWriter,
        batch_writer: BatchWriter,
    ) -> None:
        self._events = events
        self._batcher = events.batcher
        events.is_followed = batch_writer.follows
        self._scanner = scanner
        self._discovery = discovery
        self._attributor = attributor
        self._blob_writer = blob_writer
        self._batch_writer = batch_writer
        self._doubt_seconds = _DOUBT_WINDOWS * self._batcher.quiet
        self._tasks = asyncio.TaskGroup()
        self._readers: list[asyncio.Task[list[FileState]]] = []  # Those of the open batch.
        self._open_bodies: list[BatchBodies] = []  # Of each batch that is not journaled yet, oldest first.
        self._closed_batches: dict[asyncio.Task[None], float] = {}  # Those not yet journaled, and when they closed.
        self._active_until: dict[str, float] = {}
        self._large_step = asyncio.Lock()
        self._taking = asyncio.Lock()
        self._close_requests: list[tuple[_Reach, asyncio.Event]] = []

    @property
    def backlog(self) -> int:
        return len(self._batcher) + self._batch_writer.backlog

    @property
    def behind_since(self) -> float | None:
        return min(self._closed_batches.values(), default=None)

    async def run(self) -> None:
        try:
            async with self._tasks:
                while True:
                    self._events.wakeup.clear()
                    async with self._taking:
                        self._take_what_is_due()
                    times = [at for at in (self._batcher.due_at(), self._batcher.early_at()) if at is not None]
                    await wait_event(self._events.wakeup, min(times) - time.monotonic() if times else None)
        finally:
            for bodies in self._open_bodies:
                bodies.staging.close()

    async def flush(self, patiently: bool = False) -> None:
        """Record what is dirty now. Unless `patiently`, that includes what has not settled."""
        await self._finish_closed_batches()
        self._events.drain()
        if due_at := self._batcher.due_at():
            longest = self._batcher.quiet if patiently else _LAST_WAIT_SECONDS
            await asyncio.sleep(min(due_at - time.monotonic(), longest))
        await self._close_now("settled" if patiently else "all")

    async def record_closed(self) -> None:
        """Record every file whose writer is done, without waiting for it to be quiet where the system tells that."""
        self._events.drain()
        if self.backlog:
            await (self._close_now("closed") if self._events.reports_closes else self.flush(patiently=True))

    async def _close_now(self, reach: _Reach) -> None:
        closed = asyncio.Event()
        self._close_requests.append((reach, closed))
        self._events.wakeup.set()
        await closed.wait()
        await self._finish_closed_batches()

    @asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        """Read nothing meanwhile. Every body that was stored before is named by the journal."""
        async with self._taking:
            self._close_batch()
            await self._finish_closed_batches()
            yield

    async def reconcile(self, resuming: bool = False) -> None:
        """Find what events did not tell us. The suspects then settle like any other path."""
        started, since = self._attributor.now(), self._batch_writer.swept
        self._attributor.sample_room(started)
        unwatched = self._discovery.known_ignored()
        findings = await self._scanner.sweep([""], self._batch_writer.heads, self._events.source)
        self._events.drain()
        if findings.generation != self._discovery.generation:
            return  # The ignore rules changed meanwhile, and that has its own sweep.
        now, noticed_at = time.monotonic(), time.time()
        after_gap = resuming or not self._events.polling or noticed_at - since.at > _LONGEST_POLL_SECONDS
        for path in findings.suspects:
            self._batcher.suspect(path, now, since, noticed_at, after_gap, unwatched)
        if any(is_within(path, unwatched) for path in findings.suspects):
            self._events.reset_silence()  # We were not listening there, until something like `git add -f`.
        self._events.wakeup.set()
        await self._batch_writer.record(self._set_aside(findings))
        self._batch_writer.observe(started, caught_up=not findings.suspects and not self.backlog)

    def _take_what_is_due(self) -> None:
        self._events.drain()
        now, due_at, early_at = time.monotonic(), self._batcher.due_at(), self._batcher.early_at()
        requests, self._close_requests = self._close_requests, []
        if requests or (due_at is not None and due_at <= now):
            reaches = {reach for reach, _ in requests}
            everything, unquiet = "all" in reaches, "closed" in reaches
            self._start_reading(self._batcher.take(now, everything, unquiet), everything or unquiet)
            self._close_batch()
        elif early_at is not None and early_at <= now:
            self._start_reading(self._batcher.take_early(now))
        for _, closed in requests:
            closed.set()

    def _start_reading(self, taken: dict[str, Dirty], last: bool = False) -> None:
        if not taken:
            return
        if not self._readers:
            self._open_bodies.append(BatchBodies(self._blob_writer.staging()))
        take = _Take(self._attributor.now(), last, self._scanner.open_files(), self._open_bodies[-1])
        self._attributor.sample_room(take.moment)
        if folders := folders_among(taken):
            inside = within(taken, folders).union(folder.removesuffix("/") for folder in folders)
            together = {path: taken.pop(path) for path in inside}
            self._readers.append(self._tasks.create_task(self._read_folders(together, take)))
        groups = [taken]
        if len(taken) > _FEW_FILES:
            groups.insert(0, {path: taken.pop(path) for path in self._active_among(taken)})
        self._readers += [self._tasks.create_task(self._read_files(files, take)) for files in groups if files]

    def _close_batch(self) -> None:
        if self._readers:
            task = self._tasks.create_task(self._journal(self._readers, self._open_bodies[-1]))
            self._readers, self._closed_batches[task] = [], time.time()
            task.add_done_callback(self._closed_batches.pop)

    async def _finish_closed_batches(self) -> None:
        if self._closed_batches:
            await asyncio.wait(list(self._closed_batches))

    async def _journal(self, readers: Iterable[asyncio.Task[list[FileState]]], bodies: BatchBodies) -> None:
        states = [state for reader in readers for state in await reader]
        recovered = [state for state in states if state.dirty.recovered]
        heard = [state for state in states if not state.dirty.recovered]
        if missed := [state.changed_at for state in recovered if state.is_change]:
            self._events.events_missed(missed)
        if any(state.is_change for state in heard):
            self._events.events_worked()
        await asyncio.gather(self._batch_writer.record(recovered), self._batch_writer.record(heard))
        await bodies.close()
        self._open_bodies.remove(bodies)
        self._discovery.check_count(self._batch_writer.files)

    async def _read_folders(self, taken: dict[str, Dirty], take: _Take) -> list[FileState]:
        """Read the files that differ in some folders, and those that were taken with them."""
        folders = folders_among(taken)
        rule_files = {f"{folder}.gitignore": dirty for folder, dirty in folders.items()}
        if await self._under_unfinished_rules(rule_files, take):
            self._put_back(taken)
            return []
        findings = await self._scanner.sweep(folders, self._batch_writer.heads, self._events.source)
        if findings.generation != self._discovery.generation:
            self._put_back(taken)
            return []
        set_aside = self._set_aside(findings)
        # Files that were found this way share one record, since nothing is known of any but its folder's events.
        found_in = {
            folder: replace(dirty, is_folder=False, writer=WriteState.UNKNOWN, first_at=None, writes=0, origin=None)
            for folder, dirty in folders.items()
        }
        for count, path in enumerate(findings.suspects, 1):
            if own := taken.get(path):
                if not own.overdue:
                    own.writer = WriteState.UNKNOWN  # It may be another file now, moved in with the folder.
                continue
            folder = parent_of(path)
            while folder not in folders:
                folder = parent_of(folder)
            if self._batcher.claim(path, found_in[folder]):
                taken[path] = found_in[folder]
            if count % _PATHS_PER_PAUSE == 0:
                await asyncio.sleep(0)
        return set_aside + await self._read_files(taken, take, admitted=set(findings.suspects))

    def _set_aside(self, findings: ScanResult) -> list[FileState]:
        """Mark the files that became ignored. They are not deleted: their heads wait, in case the rule goes away."""
        heads, moment = self._batch_writer.heads, self._attributor.now()
        dirty = Dirty(0, 0, moment)
        return [
            self._batch_writer.add(FileState(path, heads[path]._replace(ignored=True), dirty, moment))
            for path in findings.newly_ignored
            if path in heads
        ]

    async def _read_files(
        self, files: dict[str, Dirty], take: _Take, admitted: Collection[str] = ()
    ) -> list[FileState]:
        """Read those of some paths that are followed, or are to be. Those already `admitted` need no asking."""
        few = len(files) <= _FEW_FILES
        lane: AbstractAsyncContextManager[None] = nullcontext() if few else self._large_step
        paths = await self._wanted(files, take, admitted)
        active = self._active_among(paths)
        if few:
            paths.sort(key=lambda path: (path not in active, self._batch_writer.size(path)))
            self._mark_active(paths)
        states: list[FileState] = []
        done = 0
        while done < len(paths):
            step = {path: files[path] for path in paths[done : done + _FILES_PER_STEP]}
            async with lane:
                read, new = await self._read_step(step, take)
            if edits := [state for state in new if state.path in active and state.is_edit]:
                self._tasks.create_task(self._hurry(edits))
            states += new
            done += read
        return states

    async def _wanted(self, files: dict[str, Dirty], take: _Take, admitted: Collection[str]) -> list[str]:
        """The paths to read. The others are handed back to the batcher."""
        unfollowed = {path: dirty for path, dirty in files.items() if not self._batch_writer.follows(path)}
        unknown = {path for path in unfollowed if path not in admitted}
        unwanted = unknown.difference(await self._scanner.admitted(unknown - {""}, self._batch_writer.heads))
        for path in unwanted:
            del unfollowed[path]
            if self._batcher.holds(path, files[path]):
                self._batcher.finished(path)
        waiting = await self._under_unfinished_rules(unfollowed, take)
        self._put_back({path: files[path] for path in waiting})
        return [path for path in files if path not in unwanted and path not in waiting]

    async def _under_unfinished_rules(self, files: Mapping[str, Dirty], take: _Take) -> set[str]:
        """The paths below a .gitignore that changed so lately that its writer may not be done."""
        if self._events.reports_closes:
            return set()
        patient = [path for path, dirty in files.items() if not dirty.overdue]
        return await self._scanner.under_changing_rules(
            patient, self._batch_writer.heads, take.moment.at, self._doubt_seconds
        )

    async def _read_step(self, files: dict[str, Dirty], take: _Take) -> tuple[int, list[FileState]]:
        """Read the first of some files. Returns how many were read, and the new states of those that had settled."""
        losses = self._batcher.losses
        readings, measures = await self._scanner.read_some(list(files), self._batch_writer.heads, take.bodies.staging)
        unvouched = {
            path: reading
            for path, reading in readings.items()
            if files[path].writer is WriteState.UNKNOWN
            and reading.head
            and reading.version != self._batch_writer.version(path)
        }
        held_open = await self._scanner.still_being_written(unvouched, take.open_files)
        self._events.drain()  # Whatever touched a file before we had finished reading it is now known.
        states = []
        for path, reading in readings.items():
            dirty = files[path]
            if not self._batcher.holds(path, dirty):
                continue
            in_doubt = path in unvouched and not take.open_files.available and looks_unfinished(reading.version)
            complete = is_complete(dirty, reading, path in held_open) and losses == self._batcher.losses
            complete = complete and not self._batcher.in_dirty_folder(path, self._batch_writer.follows(path))
            complete = complete and (not in_doubt or is_quiet(reading, self._doubt_seconds))
            settled = complete and (take.last or is_quiet(reading, self._batcher.quiet))
            if not settled and not dirty.overdue:
                self._batcher.put_back(path, time.monotonic() - (max(reading.age, 0) if complete else 0))
                self._events.wakeup.set()
                continue
            self._batcher.finished(path, settled)
            old = self._batch_writer.heads.get(path)
            head = self._head_after(path, old, reading)
            if head != old:
                # A new empty file is far more often meant to be empty than not.
                doubtful = in_doubt and bool(
                    self._batch_writer.size(path) or (reading.version and reading.version.size)
                )
                state = FileState(
                    path, head, dirty, take.moment, reading.changed_at, not settled or doubtful, take.bodies
                )
                state.measure = measures.get(path)
                states.append(self._batch_writer.add(state))
        return len(readings), states

    def _head_after(self, path: str, old: Head | None, reading: Snapshot) -> Head | None:
        if old and reading.outcome != "absent" and self._discovery.is_known_ignored(path):
            return old._replace(ignored=True)  # A rule came to cover it while it was being read.
        if reading.outcome == "unreadable":
            # It has not thereby changed. With no stamp, every reconciliation tries it again.
            return Head(old.version if old else None, None)
        was, now = old and old.version, reading.version
        if reading.head and was and now and was.body == "forgotten" and was.sha256 == now.sha256:
            return reading.head._replace(version=now._replace(body="forgotten"))  # A touch must not bring it back.
        return reading.head

    def _put_back(self, taken: Mapping[str, Dirty]) -> None:
        for path, dirty in taken.items():
            if self._batcher.holds(path, dirty):
                self._batcher.put_back(path, time.monotonic())
                self._events.wakeup.set()

    def _active_among(self, paths: Iterable[str]) -> set[str]:
        now = time.monotonic()
        return {path for path in self._active_until.keys() & paths if self._active_until[path] > now}

    def _mark_active(self, paths: Iterable[str]) -> None:
        now = time.monotonic()
        self._active_until = {path: until for path, until in self._active_until.items() if until > now}
        self._active_until |= dict.fromkeys(paths, now + _ACTIVE_SECONDS)

    async def _hurry(self, states: list[FileState]) -> None:
        """Journal some states by themselves if their batch turns out to be slow."""
        await asyncio.sleep(_HURRY_SECONDS)
        await self._batch_writer.record(states)
