"""Looking at the disk: reading dirty files into the blob store, and finding files that differ from their heads."""

import asyncio
import os
import stat
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from diffwalker.model.changes import Head
from diffwalker.store.blobs import Staging
from diffwalker.workspace.classify import Classifier
from diffwalker.workspace.discovery import Discovery, within
from diffwalker.workspace.events import EventSource
from diffwalker.workspace.open_files import open_for_writing
from diffwalker.workspace.reading import FileReader, Snapshot

_FILES_PER_STEP = 200

_PATIENCE_SECONDS = 1.0
_RETRY_SECONDS = 0.05
_RECENT_SECONDS = 5.0


class Findings(NamedTuple):
    suspects: list[str]
    newly_ignored: list[str]
    generation: int


class Scanner:
    def __init__(self, root: Path, classifier: Classifier, discovery: Discovery, staging: Staging) -> None:
        self._root = str(root)
        self._classifier = classifier
        self._discovery = discovery
        self._staging = staging

    async def read(self, paths: Sequence[str], on_progress: Callable[[int], None] | None = None) -> dict[str, Snapshot]:
        """Bodies go to the blob store, not yet durably, and are left out of the readings."""
        readings: dict[str, Snapshot] = {}
        for start in range(0, len(paths), _FILES_PER_STEP):
            readings |= await asyncio.to_thread(self._read, paths[start : start + _FILES_PER_STEP])
            if on_progress:
                on_progress(len(readings))
        return readings

    async def keep_only(self, journaled: Collection[str]) -> None:
        """Drop the other bodies that reading has added to the blob store."""
        await asyncio.to_thread(self._staging.keep_only, journaled)

    def _read(self, paths: Sequence[str]) -> dict[str, Snapshot]:
        reader = FileReader(self._root, self._classifier)
        readings = {}
        for path in paths:
            readings[path], body = reader.read(path)
            if body is not None and (version := readings[path].version):
                self._staging.put(version.sha256, body)
        return readings

    async def still_being_written(self, readings: Mapping[str, Snapshot]) -> set[str]:
        """For files that no event speaks for: those open for writing now, or written since they were read."""

        def changed_at(path: str) -> float | None:
            try:
                return os.lstat(f"{self._root}/{path}").st_ctime
            except OSError:
                return None

        def look() -> set[str]:
            held = open_for_writing(self._root)
            return {path for path, old in readings.items() if path in held or changed_at(path) != old.changed_at}

        return await asyncio.to_thread(look) if readings else set()

    async def admitted(self, paths: Collection[str], heads: Collection[str]) -> list[str]:
        """Those of some paths that are not ignored, and are files now or have a head."""

        def is_file(path: str) -> bool:
            try:
                return not stat.S_ISDIR(os.lstat(f"{self._root}/{path}").st_mode)
            except OSError:
                return False

        def ask() -> list[str]:
            return self._discovery.admitted([path for path in paths if path in heads or is_file(path)])

        return await asyncio.to_thread(ask) if paths else []

    async def list_files(self, source: EventSource) -> list[str]:
        return await asyncio.to_thread(self._discovery.walk, [""], source.watch)

    async def sweep(self, folders: Collection[str], heads: Mapping[str, Head], source: EventSource) -> Findings:
        """Compare folders with the heads by stat alone, and bring their watches up to date."""
        return await asyncio.to_thread(self._sweep, folders, heads, source)

    def _sweep(self, folders: Collection[str], heads: Mapping[str, Head], source: EventSource) -> Findings:
        discovery, generation = self._discovery, self._discovery.generation
        listed = discovery.walk(folders, source.watch)
        # The loop may be changing the heads; copying their keys is one atomic step.
        unlisted, suspects = dict.fromkeys(heads), []
        stamp, prefix = FileReader(self._root, self._classifier).stamp, self._root + "/"
        for path in listed:
            unlisted.pop(path, None)
            head = heads.get(path)
            try:
                if head is None or head.ignored or head.stamp != stamp(os.lstat(prefix + path)):
                    suspects.append(path)
            except OSError:
                suspects.append(path)
        newly_ignored, lost_sight_of = [], []
        for path in within(unlisted, folders):
            if (head := heads.get(path)) is None:
                continue
            if head.ignored:
                if not discovery.is_known_ignored(path):
                    lost_sight_of.append(path)
            elif discovery.is_known_ignored(path) and os.path.lexists(prefix + path):
                newly_ignored.append(path)
            else:
                suspects.append(path)
        # A file that vanished while it was ignored counts as deleted once its rule is gone.
        suspects += discovery.admitted(lost_sight_of) if lost_sight_of else []
        if generation == discovery.generation:
            source.unwatch(discovery.is_known_ignored)
        return Findings(suspects, newly_ignored, generation)


async def read_baseline(scanner: Scanner, source: EventSource, report: Callable[[int, int], None]) -> dict[str, Head]:
    """Folders are watched before they are read, so an edit that misses the baseline is an event for the feed."""
    paths = await scanner.list_files(source)
    total = len(paths)
    report(0, total)
    readings = await scanner.read(paths, lambda done: report(done, total))
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    recent = [path for path, reading in readings.items() if reading.torn or abs(reading.age) < _RECENT_SECONDS]
    while time.monotonic() < give_up_at:
        busy = await scanner.still_being_written({path: readings[path] for path in recent})
        if not (recent := [path for path in recent if path in busy or readings[path].torn]):
            break
        await asyncio.sleep(_RETRY_SECONDS)
        readings |= await scanner.read(recent)
    return {path: reading.head or Head(None, None) for path, reading in readings.items() if reading.outcome != "absent"}
