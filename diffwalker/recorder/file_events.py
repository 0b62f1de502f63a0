"""Taking in file events: which ones matter, when they happened, and whether they can still be relied on."""

import asyncio
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from diffwalker.config import Settings
from diffwalker.recorder.batcher import Batcher, Moment
from diffwalker.workspace.discovery import Discovery
from diffwalker.workspace.events import EventSource, FileEvent, Listener

_STALL_SECONDS = 2.0
_BATCHES_TO_TRUST_AGAIN = 20


class FileEvents:
    def __init__(self, root: Path, settings: Settings, discovery: Discovery, now: Callable[[], Moment]) -> None:
        self._discovery = discovery
        self.now = now
        self.batcher = Batcher(
            settings.quiet_window_ms / 1000, settings.batch_hard_cap_ms / 1000, settings.unsettled_cap_ms / 1000
        )
        self.wakeup = asyncio.Event()
        self.events_lost = asyncio.Event()
        self._silent_since = time.time()  # By the wall clock, to compare with the times of files.
        self._awake = (time.monotonic(), now())
        self._doubt = 0
        self.source = EventSource("`poll` is set") if settings.poll else open_source(root, self._hear)

    @property
    def polling(self) -> str | None:
        """Why we cannot rely on events, if we cannot."""
        return self.source.trouble or ("an edit raised no file event" if self._doubt else None)

    def events_missed(self, written_at: Iterable[float | None]) -> None:
        """Reconciliation found edits. One made while we listened, with not a sound since, shows the source is deaf."""
        if self.source.trouble:
            self.excuse_silence()  # It has said so itself, and will say when that is over.
        elif any(at is not None and at > self._silent_since for at in written_at) or self._doubt:
            self._doubt = _BATCHES_TO_TRUST_AGAIN

    def excuse_silence(self) -> None:
        """Edits up to now say nothing against the source."""
        self._silent_since = time.time()

    def events_worked(self) -> None:
        self._doubt = max(0, self._doubt - 1)

    def tick(self) -> None:
        """Call this often. It is how we know afterwards that we were suspended."""
        self.source.drain()
        self._moment()

    def _moment(self) -> Moment:
        """When events that we hear now may have happened. After a stall, that is any time since it began."""
        (then, before), now = self._awake, time.monotonic()
        self._awake = (now, self.now())
        if now - then < _STALL_SECONDS:
            return self._awake[1]
        self.batcher.excuse(now - then)
        return before

    def _hear(self, events: list[FileEvent], lost: bool) -> None:
        moment, now, was_open = self._moment(), time.monotonic(), self.batcher.is_open
        self.excuse_silence()
        is_ignored = self._discovery.is_known_ignored
        for event in events:
            folder, slash, name = event.path.rpartition("/")
            # A path that became ignored while it was dirty may still be waiting to hear of its close.
            awaited = event.path in self.batcher
            if "/.git/" in f"/{event.path}" or (not awaited and is_ignored(folder + slash)):
                continue
            if name != ".git" and (awaited or not is_ignored(event.path + "/" * event.is_folder)):
                self.batcher.note(event, now, moment)
            if name in (".git", ".gitignore"):
                self._discovery.rules_changed(folder + slash)
                # The folder waits for the writer too: half-written rules would let in all that they keep out.
                self.batcher.note(FileEvent(folder, event.writer, is_folder=True), now, moment)
        if lost:
            self.batcher.forget_writers()
            self.events_lost.set()
        if not was_open and self.batcher:
            self.wakeup.set()


def open_source(root: Path, listener: Listener) -> EventSource:
    try:
        if sys.platform == "linux":
            with suppress(ImportError):  # The bindings are not part of watchdog's promised interface.
                from diffwalker.workspace.inotify import InotifySource

                return InotifySource(root, listener)
        from diffwalker.workspace.observer import ObserverSource

        return ObserverSource(root, listener)
    except OSError as error:
        return EventSource(trouble=error.strerror or str(error))
