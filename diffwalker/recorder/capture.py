"""Capturing changes: reading the files that have settled, and passing them on to be journaled."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from diffwalker.recorder.batch_writer import BatchWriter
from diffwalker.recorder.batcher import Dirty, is_complete, is_quiet
from diffwalker.recorder.file_events import FileEvents
from diffwalker.recorder.scanner import Findings, Scanner
from diffwalker.tasks import wait_event
from diffwalker.workspace.discovery import Discovery, is_within
from diffwalker.workspace.events import WriteState
from diffwalker.workspace.ignoring import parent_of
from diffwalker.workspace.reading import Snapshot

_LAST_WAIT_SECONDS = 0.2


class Capture:
    def __init__(
        self,
        events: FileEvents,
        scanner: Scanner,
        discovery: Discovery,
        batch_writer: BatchWriter,
        on_write: Callable[[], None],
    ) -> None:
        self._events = events
        self._batcher = events.batcher
        self._scanner = scanner
        self._discovery = discovery
        self._batch_writer = batch_writer
        self._on_write = on_write
        self._in_hand = 0
        self.busy = asyncio.Lock()  # Held from a file's reading to its row, while its blob is still an orphan.
        self.behind_since: float | None = None

    @property
    def backlog(self) -> int:
        return len(self._batcher) + self._in_hand

    async def run(self) -> None:
        while True:
            self._events.wakeup.clear()
            due_at = self._batcher.due_at()
            if due_at is not None and due_at <= time.monotonic():
                self._events.tick()
                if (self._batcher.due_at() or 0) <= time.monotonic():
                    await self._close_batch()
                continue
            await wait_event(self._events.wakeup, due_at and due_at - time.monotonic())

    async def flush(self, patiently: bool = False) -> None:
        """Record what is dirty now. Unless `patiently`, that includes what has not settled."""
        self._events.tick()
        if due_at := self._batcher.due_at():
            await asyncio.sleep(
                min(due_at - time.monotonic(), self._batcher.quiet if patiently else _LAST_WAIT_SECONDS)
            )
            self._events.tick()
        await self._close_batch(everything=not patiently)

    async def reconcile(self) -> None:
        """Find what events did not tell us. The suspects then settle like any other path."""
        started, since = self._events.now(), self._batch_writer.swept
        unheeded = self._discovery.known_ignored()
        findings = await self._scanner.sweep([""], self._batch_writer.heads, self._events.source)
        self._events.tick()
        if findings.generation != self._discovery.generation:
            return  # The ignore rules changed meanwhile, and that has its own sweep.
        now, noticed_at = time.monotonic(), time.time()
        for path in findings.suspects:
            self._batcher.suspect(path, now, since, noticed_at)
        if any(is_within(path, unheeded) for path in findings.suspects):
            self._events.excuse_silence()  # We were not listening there, until something like `git add -f`.
        self._events.wakeup.set()
        if findings.newly_ignored:
            async with self.busy:
                await self._set_aside(findings)
        self._batch_writer.observe(started, caught_up=not findings.suspects)

    async def _close_batch(self, everything: bool = False) -> None:
        async with self.busy:
            taken = self._batcher.take(time.monotonic(), everything)
            self._in_hand, self.behind_since = len(taken), time.time()
            totals = self._batch_writer.totals
            try:
                files = await self._files_among(taken)
                recorded = await self._record(files, hurried=everything)
                if recorded or totals != self._batch_writer.totals:
                    self._on_write()
                await self._scanner.keep_only(self._batch_writer.stored_digests(files))
                self._discovery.check_count(self._batch_writer.files)
            finally:
                self._in_hand, self.behind_since = 0, None

    async def _files_among(self, taken: dict[str, Dirty]) -> dict[str, Dirty]:
        """The files to read: those taken, less any that are ignored, and those that differ in the folders taken."""
        files = await self._suspects_in_folders(taken)
        others = {path: dirty for path, dirty in taken.items() if path and path not in files}
        strangers = {path for path in others if not self._batch_writer.follows(path)}
        unwanted = strangers.difference(await self._scanner.admitted(strangers, self._batch_writer.heads))
        files |= {path: dirty for path, dirty in others.items() if path not in unwanted}
        for path in taken.keys() - files.keys():
            self._batcher.settled(path)
        return files

    async def _suspects_in_folders(self, taken: dict[str, Dirty]) -> dict[str, Dirty]:
        folders = {path + "/" if path else "": dirty for path, dirty in taken.items() if dirty.is_folder}
        if not folders:
            return {}
        findings = await self._scanner.sweep(folders, self._batch_writer.heads, self._events.source)
        await self._set_aside(findings)
        if findings.generation != self._discovery.generation:
            for folder, dirty in folders.items():
                self._batcher.put_back(folder.removesuffix("/"), dirty, time.monotonic())
            return {}
        suspects = {}
        for path in findings.suspects:
            folder = parent_of(path)
            while folder not in folders:
                folder = parent_of(folder)
            if path in taken or not self._batcher.disturbed(path):
                # Even a path with events of its own may be another file now, moved in with the folder.
                dirty = taken.get(path) or replace(folders[folder], is_folder=False)
                suspects[path] = dirty if dirty.overdue and path in taken else replace(dirty, writer=WriteState.UNKNOWN)
        return suspects

    async def _set_aside(self, findings: Findings) -> None:
        """A file that became ignored is not deleted. Its head waits, in case the rule goes away again."""
        heads = self._batch_writer.heads
        if findings.newly_ignored and findings.generation == self._discovery.generation:
            ignored = {path: heads[path]._replace(ignored=True) for path in findings.newly_ignored if path in heads}
            await self._batch_writer.write_heads(ignored)
            self._on_write()

    async def _record(self, files: dict[str, Dirty], hurried: bool) -> bool:
        """Journal the files that have settled and put back the rest. Returns whether that made any rows."""
        readings = await self._scanner.read(list(files))
        unvouched = {
            path: reading
            for path, reading in readings.items()
            if files[path].writer is WriteState.UNKNOWN
            and reading.head
            and reading.version != self._batch_writer.version(path)
        }
        held_open = await self._scanner.still_being_written(unvouched)
        self._events.tick()  # Whatever touched a file before we had finished reading it has now been heard.
        live: dict[str, tuple[Dirty, Snapshot]] = {}
        recovered: dict[str, tuple[Dirty, Snapshot]] = {}
        unsettled = set()
        for path, reading in readings.items():
            dirty = files[path]
            disturbed = self._batcher.disturbed(path, self._batch_writer.follows(path))
            complete = is_complete(dirty, reading, path in held_open) and not disturbed
            if complete and (hurried or is_quiet(reading, self._batcher.quiet)):
                self._batcher.settled(path)
            elif dirty.overdue:
                unsettled.add(path)
            else:
                self._batcher.put_back(path, dirty, time.monotonic() - (max(reading.age, 0) if complete else 0))
                continue
            (recovered if dirty.recovered else live)[path] = dirty, reading
        if missed := await self._batch_writer.record(recovered, unsettled):
            self._events.events_missed([readings[row.path].changed_at for row in missed])
        if heard := await self._batch_writer.record(live, unsettled):
            self._events.events_worked()
        return bool(missed or heard)
