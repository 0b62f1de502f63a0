"""The writer's main job: from dirty paths to journaled batches."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from diffwalker.watcher.batcher import Dirty
from diffwalker.watcher.intake import Intake
from diffwalker.watcher.ledger import Ledger
from diffwalker.watcher.scanner import Findings, Scanner
from diffwalker.watcher.settling import is_complete, is_quiet
from diffwalker.workspace.discovery import Discovery
from diffwalker.workspace.events import Writer
from diffwalker.workspace.ignoring import parent_of
from diffwalker.workspace.reading import Reading

_LAST_WAIT_SECONDS = 0.2


class Recorder:
    def __init__(
        self, intake: Intake, scanner: Scanner, discovery: Discovery, ledger: Ledger, on_write: Callable[[], None]
    ) -> None:
        self._intake = intake
        self._batcher = intake.batcher
        self._scanner = scanner
        self._discovery = discovery
        self._ledger = ledger
        self._on_write = on_write
        self._in_hand = 0
        self.busy = asyncio.Lock()  # Held from a file's reading to its row, while its blob is still an orphan.
        self.behind_since: float | None = None

    @property
    def backlog(self) -> int:
        return len(self._batcher) + self._in_hand

    async def run(self) -> None:
        while True:
            self._intake.stirred.clear()
            due_at = self._batcher.due_at()
            if due_at is not None and due_at <= time.monotonic():
                self._intake.tick()
                if (self._batcher.due_at() or 0) <= time.monotonic():
                    await self._close_batch()
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(due_at and due_at - time.monotonic()):
                    await self._intake.stirred.wait()

    async def flush(self, patiently: bool = False) -> None:
        """Record what is dirty now. Unless `patiently`, that includes what has not settled."""
        self._intake.tick()
        if due_at := self._batcher.due_at():
            await asyncio.sleep(
                min(due_at - time.monotonic(), self._batcher.quiet if patiently else _LAST_WAIT_SECONDS)
            )
            self._intake.tick()
        await self._close_batch(everything=not patiently)

    async def reconcile(self) -> None:
        """Find what events did not tell us. The suspects then settle like any other path."""
        started, since = self._intake.now(), self._ledger.swept
        findings = await self._scanner.sweep([""], self._ledger.heads, self._intake.source)
        self._intake.tick()
        if findings.generation != self._discovery.generation:
            return  # The ignore rules changed meanwhile, and that has its own sweep.
        now = time.monotonic()
        for path in findings.suspects:
            self._batcher.suspect(path, now, since)
        self._intake.stirred.set()
        if findings.newly_ignored:
            async with self.busy:
                await self._set_aside(findings)
        self._ledger.observe(started, caught_up=not findings.suspects)

    async def _close_batch(self, everything: bool = False) -> None:
        async with self.busy:
            taken = self._batcher.take(time.monotonic(), everything)
            self._in_hand, self.behind_since = len(taken), time.time()
            try:
                await self._record(await self._files_among(taken), hurried=everything)
            finally:
                self._in_hand, self.behind_since = 0, None

    async def _files_among(self, taken: dict[str, Dirty]) -> dict[str, Dirty]:
        """The files to read: those inside dirty folders that differ from their heads, less any that are ignored."""
        heads = self._ledger.heads
        folders = {path + "/" if path else "": dirty for path, dirty in taken.items() if dirty.is_folder}
        files: dict[str, Dirty] = {}
        if folders:
            findings = await self._scanner.sweep(folders, heads, self._intake.source)
            await self._set_aside(findings)
            for path in findings.suspects:
                folder = parent_of(path)
                while folder not in folders:
                    folder = parent_of(folder)
                if findings.generation == self._discovery.generation and not self._batcher.disturbed(path):
                    files[path] = replace(folders[folder], writer=Writer.UNKNOWN, is_folder=False)
            if findings.generation != self._discovery.generation:
                for folder, dirty in folders.items():
                    self._batcher.put_back(folder.removesuffix("/"), dirty, time.monotonic())
        strangers = {path for path in taken if path and (path not in heads or heads[path].ignored)}
        vouched = {path for path in strangers if path in files or taken[path].recovered}
        unwanted = strangers - vouched - set(await self._scanner.admitted(strangers - vouched))
        files |= {path: dirty for path, dirty in taken.items() if path and path not in unwanted}
        for path in taken.keys() - files.keys():
            self._batcher.settled(path)
        return files

    async def _set_aside(self, findings: Findings) -> None:
        """A file that became ignored is not deleted. Its head waits, in case the rule goes away again."""
        heads = self._ledger.heads
        if findings.newly_ignored and findings.generation == self._discovery.generation:
            ignored = {path: heads[path]._replace(ignored=True) for path in findings.newly_ignored if path in heads}
            await self._ledger.write_heads(ignored)
            self._on_write()

    async def _record(self, files: dict[str, Dirty], hurried: bool) -> None:
        readings = await self._scanner.read(list(files))
        unvouched = {
            path: reading
            for path, reading in readings.items()
            if files[path].writer is Writer.UNKNOWN and reading.head and reading.version != self._ledger.version(path)
        }
        held_open = await self._scanner.still_being_written(unvouched)
        self._intake.tick()  # Whatever touched a file before we had finished reading it has now been heard.
        live: dict[str, tuple[Dirty, Reading]] = {}
        recovered: dict[str, tuple[Dirty, Reading]] = {}
        unsettled = set()
        for path, reading in readings.items():
            dirty = files[path]
            complete = is_complete(dirty, reading, path in held_open) and not self._batcher.disturbed(path)
            if complete and (hurried or is_quiet(reading, self._batcher.quiet)):
                self._batcher.settled(path)
            elif dirty.overdue:
                unsettled.add(path)
            else:
                self._batcher.put_back(path, dirty, time.monotonic() - (max(reading.age, 0) if complete else 0))
                continue
            (recovered if dirty.recovered else live)[path] = dirty, reading
        for found in (recovered, live):
            if found and (rows := await self._ledger.record(found, unsettled)):
                self._on_write()
                if found is live:
                    self._intake.events_worked()
                else:
                    self._intake.events_missed([found[row.path][1].changed_at for row in rows])
        self._discovery.check_count(self._ledger.files)
