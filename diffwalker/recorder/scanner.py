"""Looking at the disk: reading files and their bodies, and finding the files that differ from their heads."""

import asyncio
import errno
import os
import stat
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.scheduler import for_recording
from diffwalker.files.classify import Classifier
from diffwalker.files.discovery import Discovery, within
from diffwalker.files.events import EventSource
from diffwalker.files.ignoring import parent_of
from diffwalker.files.open_files import OpenFiles
from diffwalker.files.reading import FileReader, Snapshot
from diffwalker.model.changes import Head, Version
from diffwalker.recorder.batcher import looks_unfinished
from diffwalker.recorder.heads import Heads
from diffwalker.store.blob_writer import Staging

_STEP_SECONDS = 0.05
_LARGE_BYTES = 1024 * 1024
_SKEW_SECONDS = 1.0

_BASELINE_FILES_PER_STEP = 1000
_BASELINE_PATIENCE_SECONDS = 1.0
_RETRY_SECONDS = 0.05
_RECENT_SECONDS = 5.0


class ScanResult(NamedTuple):
    """What a sweep found, under one `generation` of the ignore rules. Its suspects may differ from their heads."""

    suspects: list[str]
    newly_ignored: list[str]
    generation: int


class Scanner:
    """Runs the recorder's looks at the workspace in threads."""

    def __init__(self, root: Path, classifier: Classifier, discovery: Discovery) -> None:
        self._root = str(root)
        self._classifier = classifier
        self._discovery = discovery

    def open_files(self) -> OpenFiles:
        return OpenFiles(self._root)

    async def read_some(self, paths: Sequence[str], heads: Mapping[str, Head], staging: Staging) -> dict[str, Snapshot]:
        """Read the first of some files, as many as take a moment. Their bodies go to `staging`."""

        def read() -> dict[str, Snapshot]:
            reader, stop_at = FileReader(self._root, self._classifier), time.monotonic() + _STEP_SECONDS
            readings: dict[str, Snapshot] = {}
            for path in paths:
                head = heads.get(path)
                previous = head.version if head else None
                if readings and (time.monotonic() > stop_at or (previous and previous.size > _LARGE_BYTES)):
                    break
                readings[path] = _staged(*reader.read(path), staging, previous)
            return readings

        return await for_recording(read)

    async def read_baseline(self, source: EventSource, staging: Staging, report: Callable[[int, int], None]) -> Heads:
        """Every file's first head. Folders are watched before they are read, so a later edit raises an event."""
        paths = await for_recording(self._discovery.walk, [""], source.watch)
        heads = Heads()
        recent: dict[str, Snapshot] = {}

        def read(some: Collection[str]) -> None:
            reader = FileReader(self._root, self._classifier, check_spelling=False)
            for path in some:
                reading = _staged(*reader.read(path), staging)
                if reading.outcome == "absent":
                    heads.pop(path, None)
                else:
                    heads[path] = reading.head or Head(None, None)
                if reading.torn or abs(reading.age) < _RECENT_SECONDS:
                    recent[path] = reading

        for start in range(0, len(paths), _BASELINE_FILES_PER_STEP):
            report(start, len(paths))
            await for_recording(read, paths[start : start + _BASELINE_FILES_PER_STEP])
        report(len(paths), len(paths))
        give_up_at = time.monotonic() + _BASELINE_PATIENCE_SECONDS
        while recent and time.monotonic() < give_up_at:
            open_files = self.open_files()
            busy = await self.still_being_written(recent, open_files)
            busy.update(path for path, reading in recent.items() if reading.torn)
            if not open_files.available:
                busy.update(
                    path
                    for path, reading in recent.items()
                    if looks_unfinished(reading.version) and reading.age < _BASELINE_PATIENCE_SECONDS
                )
            recent.clear()
            if busy:
                await asyncio.sleep(_RETRY_SECONDS)
                await for_recording(read, busy)
        return heads

    async def still_being_written(self, readings: Mapping[str, Snapshot], open_files: OpenFiles) -> set[str]:
        """Those of some files that are open for writing now, or were written since they were read."""

        def look() -> set[str]:
            held = open_files.for_writing(max(reading.changed_at or 0.0 for reading in readings.values()))
            return {path for path, old in readings.items() if path in held or self._changed_at(path) != old.changed_at}

        return await for_recording(look) if readings else set()

    async def under_changing_rules(
        self, paths: Collection[str], heads: Mapping[str, Head], asked_at: float, patience: float
    ) -> set[str]:
        """Those of some paths that lie below a .gitignore which may have been half written when it was `asked_at`.

        That is one which has changed since, or changed up to `patience` earlier and is not recorded as it stands.
        """
        stamp = FileReader(self._root, self._classifier).stamp

        def is_changing(path: str) -> bool:
            try:
                status = os.lstat(f"{self._root}/{path}")
            except OSError:  # Most folders have none.
                return False
            head = heads.get(path)
            since = asked_at if head and head.stamp == stamp(status) else asked_at - patience
            return since < status.st_ctime < time.time() + _SKEW_SECONDS

        def look() -> set[str]:
            folders: set[str] = {""}
            for path in paths:
                folder = parent_of(path)
                while folder not in folders:
                    folders.add(folder)
                    folder = parent_of(folder)
            return within(paths, {folder for folder in folders if is_changing(f"{folder}.gitignore")})

        return await for_recording(look) if paths else set()

    async def admitted(self, paths: Collection[str], heads: Collection[str]) -> list[str]:
        """Those of some paths that are not ignored, and are files now or have a head."""

        def is_file(path: str) -> bool:
            try:
                return not stat.S_ISDIR(os.lstat(f"{self._root}/{path}").st_mode)
            except OSError as error:
                return error.errno == errno.ENAMETOOLONG  # Such a path is counted as skipped.

        def ask() -> list[str]:
            return self._discovery.admitted([path for path in paths if path in heads or is_file(path)])

        return await for_recording(ask) if paths else []

    async def sweep(self, folders: Collection[str], heads: Heads, source: EventSource) -> ScanResult:
        """Compare folders with the heads by stat alone, and bring their watches up to date."""
        return await for_recording(self._sweep, folders, heads, source)

    def _changed_at(self, path: str) -> float | None:
        try:
            return os.lstat(f"{self._root}/{path}").st_ctime
        except OSError:
            return None

    def _sweep(self, folders: Collection[str], heads: Heads, source: EventSource) -> ScanResult:
        discovery, generation = self._discovery, self._discovery.generation
        listed = discovery.walk(folders, source.watch)
        unlisted, suspects = within(heads, folders), []
        stamp, prefix = FileReader(self._root, self._classifier).stamp, self._root + "/"
        for path in listed:
            unlisted.discard(path)
            try:
                if path not in heads or not heads.has_stamp(path, stamp(os.lstat(prefix + path))):
                    suspects.append(path)
            except OSError:
                suspects.append(path)
        newly_ignored, maybe_gone = [], []
        for path in unlisted:
            if (head := heads.get(path)) is None:
                continue
            if head.ignored:
                if not discovery.is_known_ignored(path):
                    maybe_gone.append(path)
            elif discovery.is_known_ignored(path) and os.path.lexists(prefix + path):
                newly_ignored.append(path)
            else:
                suspects.append(path)
        # A file that vanished while it was ignored counts as deleted once its rule is gone.
        suspects += discovery.admitted(maybe_gone) if maybe_gone else []
        if generation == discovery.generation:
            source.unwatch(discovery.is_known_ignored)
        return ScanResult(suspects, newly_ignored, generation)


def _staged(reading: Snapshot, body: bytes | None, staging: Staging, previous: Version | None = None) -> Snapshot:
    """Put a reading's body in `staging`. A large copy is stored whole, since most of them are dropped again."""
    if body is None or reading.head is None or (version := reading.version) is None:
        return reading
    if version.is_large_copy and not staging.has_room_to_spare(version.size):
        return reading._replace(head=reading.head._replace(version=version.without_body()))
    staging.put(
        version.sha256, body, None if version.is_large_copy or (previous and previous.is_large_copy) else previous
    )
    return reading
