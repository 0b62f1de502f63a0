"""Looking at the disk: reading files and their bodies, and finding the files that differ from their heads."""

import asyncio
import errno
import logging
import os
import stat
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from diffwalker.base.scheduler import for_recording
from diffwalker.files.classify import Classifier
from diffwalker.files.discovery import Discovery, within
from diffwalker.files.events import EventSource
from diffwalker.files.ignoring import parent_of
from diffwalker.files.open_files import OpenFiles
from diffwalker.files.reading import FileReader, Snapshot
from diffwalker.git.checkout import Checkout
from diffwalker.git.merge_base import content_of, filtered_content_of, read_work_tree
from diffwalker.git.runner import GitError
from diffwalker.model.changes import EXECUTABLE, REGULAR, Head, Version
from diffwalker.recorder.batcher import looks_unfinished
from diffwalker.recorder.heads import Heads
from diffwalker.recorder.rows import Measure, measured_in_hand
from diffwalker.store.blob_writer import NewBody, Staging

log = logging.getLogger(__name__)

_STEP_SECONDS = 0.05
_LARGE_BYTES = 1024 * 1024
_SKEW_SECONDS = 1.0

_BASELINE_FILES_PER_STEP = 1000
_FEW_TO_WAIT_FOR = 2000  # Reading so many files takes less time than asking git about them.
_BASELINE_PATIENCE_SECONDS = 1.0
_RETRY_SECONDS = 0.05
_RECENT_SECONDS = 5.0


class ScanResult(NamedTuple):
    """What a sweep found, under one `generation` of the ignore rules. Its suspects may differ from their heads."""

    suspects: list[str]
    newly_ignored: list[str]
    generation: int


class _CleanFile(NamedTuple):
    """A file that was as git's index has it."""

    object_id: str
    status: os.stat_result


class _Step:
    """Some readings, whose bodies are staged together."""

    def __init__(self, staging: Staging) -> None:
        self.readings: dict[str, Snapshot] = {}
        self.size = 0  # Of the bodies that wait.
        self._staging = staging
        self._bodies: dict[str, NewBody] = {}

    def add(self, path: str, reading: Snapshot, body: bytes | None, previous: Version | None = None) -> Snapshot:
        if body is not None and reading.head and (version := reading.head.version):
            if version.is_large_copy and not self._staging.has_room_to_spare(self.size + version.size):
                reading = reading._replace(head=reading.head._replace(version=version.without_body()))
            else:
                # A large copy is stored whole, and is no base for another, since most of them are dropped again.
                is_base = previous and not (version.is_large_copy or previous.is_large_copy)
                self._bodies[path] = NewBody(version.sha256, body, previous.sha256 if previous and is_base else None)
                self.size += len(body)
        self.readings[path] = reading
        return reading

    def stage(self) -> list[tuple[str, NewBody, bytes | None]]:
        """Returns each path with its body, and the bytes of its previous version if those were read."""
        bodies, self._bodies, self.size = self._bodies, {}, 0
        return list(zip(bodies, bodies.values(), self._staging.put_all(list(bodies.values())), strict=True))


class Scanner:
    """Runs the recorder's looks at the workspace in threads."""

    def __init__(self, root: Path, classifier: Classifier, discovery: Discovery) -> None:
        self._root = str(root)
        self._classifier = classifier
        self._discovery = discovery
        # Once the baseline is safe, no write can change it. Git's index makes it so long before all is read.
        self.is_safe = asyncio.Event()
        self.safety_wanted = False

    def open_files(self) -> OpenFiles:
        return OpenFiles(self._root)

    async def read_some(
        self, paths: Sequence[str], heads: Mapping[str, Head], staging: Staging
    ) -> tuple[dict[str, Snapshot], dict[str, Measure]]:
        """Read the first of some files, as many as take a moment. Their bodies go to `staging`.

        Edits that are quick to measure are measured too, while both sides are in hand.
        """

        def read() -> tuple[dict[str, Snapshot], dict[str, Measure]]:
            reader, stop_at = FileReader(self._root, self._classifier), time.monotonic() + _STEP_SECONDS
            step = _Step(staging)
            for path in paths:
                head = heads.get(path)
                previous = head.version if head else None
                is_large = step.size > _LARGE_BYTES or (previous and previous.size > _LARGE_BYTES)
                if step.readings and (is_large or time.monotonic() > stop_at):
                    break
                step.add(path, *reader.read(path), previous)
            measures = {
                path: measure
                for path, new, before in step.stage()
                if (measure := measured_in_hand(new, before)) is not None
            }
            return step.readings, measures

        return await for_recording(read)

    async def read_baseline(self, source: EventSource, staging: Staging, report: Callable[[int, int], None]) -> Heads:
        """Every file's first head. Folders are watched before they are read, so a later edit raises an event."""
        paths = await for_recording(self._discovery.walk, [""], source.watch)
        heads = Heads()
        recent: dict[str, Snapshot] = {}
        in_git: dict[str, _CleanFile] = {}

        def read(some: Collection[str]) -> None:
            reader, step = FileReader(self._root, self._classifier, check_spelling=False), _Step(staging)
            for path in some:
                reading, body = reader.read(path)
                if (clean := in_git.get(path)) and (reading.torn or reading.changed_at != clean.status.st_ctime):
                    reading, body = self._from_git(path, clean) or (reading, body)
                reading = step.add(path, reading, body)
                if reading.outcome == "absent":
                    heads.pop(path, None)
                else:
                    heads[path] = reading.head or Head(None, None)
                if reading.torn or abs(reading.age) < _RECENT_SECONDS:
                    recent[path] = reading
                if step.size > _LARGE_BYTES:
                    step.stage()
            step.stage()

        async def read_again_once_written() -> None:
            give_up_at = time.monotonic() + _BASELINE_PATIENCE_SECONDS
            while recent and time.monotonic() < give_up_at:
                busy = await self._busy_among(recent)
                recent.clear()
                if busy:
                    await asyncio.sleep(_RETRY_SECONDS)
                    await for_recording(read, busy)
            recent.clear()

        total, done = len(paths), 0
        while done < len(paths):
            report(total - len(paths) + done, total)
            if self.safety_wanted and not self.is_safe.is_set() and len(paths) - done > _FEW_TO_WAIT_FOR:
                in_git = await for_recording(self._clean_files, paths[done:])
                await for_recording(read, [path for path in paths[done:] if path not in in_git])
                await read_again_once_written()
                paths, done = list(in_git), 0
                self.is_safe.set()
            await for_recording(read, paths[done : done + _BASELINE_FILES_PER_STEP])
            done += _BASELINE_FILES_PER_STEP
            if self.is_safe.is_set():
                recent.clear()  # What is written from now on is a change, and no part of the baseline.
        report(total, total)
        await read_again_once_written()
        self.is_safe.set()
        return heads

    async def _busy_among(self, recent: Mapping[str, Snapshot]) -> set[str]:
        open_files = self.open_files()
        busy = await self.still_being_written(recent, open_files)
        busy.update(path for path, reading in recent.items() if reading.torn)
        if not open_files.available:
            busy.update(
                path
                for path, reading in recent.items()
                if looks_unfinished(reading.version) and reading.age < _BASELINE_PATIENCE_SECONDS
            )
        return busy

    def _clean_files(self, paths: Iterable[str]) -> dict[str, _CleanFile]:
        """Those of some files whose content git holds, as its index says."""
        asked_at = time.time() - _RETRY_SECONDS  # File times come from a coarser clock.
        try:
            unchanged = read_work_tree(Path(self._root)).unchanged if Checkout.at(Path(self._root)) else {}
        except GitError as error:
            log.info("The baseline does without git's index: %s", error.cause)
            return {}
        clean = {}
        for path in paths:
            with suppress(OSError):
                status = os.lstat(f"{self._root}/{path}")
                is_settled = status.st_ctime < asked_at  # Or it may have changed since git looked.
                if path in unchanged and stat.S_ISREG(status.st_mode) and is_settled:
                    clean[path] = _CleanFile(unchanged[path].object_id, status)
        return clean

    def _from_git(self, path: str, clean: _CleanFile) -> tuple[Snapshot, bytes | None] | None:
        """A file as it was before somebody wrote to it, if git's copy has the size that it had."""
        root, size, mode = Path(self._root), clean.status.st_size, clean.status.st_mode
        if size > self._classifier.max_track_bytes:
            return Snapshot("present", Head(None, None)), None
        try:
            body = content_of(root, clean.object_id)
            body = body if len(body) == size else filtered_content_of(root, clean.object_id, path)
        except GitError as error:
            log.warning("Cannot get %r from git: %s", path, error.cause)
            return None
        if len(body) != size:
            return None
        version = self._classifier.version(
            path, body, EXECUTABLE if mode & stat.S_IXUSR else REGULAR, stat.S_IMODE(mode)
        )
        return Snapshot("present", Head(version, None)), body if version.stored else None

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
