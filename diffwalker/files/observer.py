"""File events from watchdog's own observer, for systems without inotify. These do not tell when a writer is done."""

import asyncio
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from watchdog import events as reported
from watchdog.observers import Observer

from diffwalker.files.events import EventSource, FileEvent, Listener

_WANTED: list[type[reported.FileSystemEvent]] = [
    reported.FileCreatedEvent,
    reported.FileModifiedEvent,
    reported.FileAttribEvent,
    reported.FileClosedEvent,
    reported.FileDeletedEvent,
    reported.FileMovedEvent,
    reported.DirCreatedEvent,
    reported.DirDeletedEvent,
    reported.DirMovedEvent,
    reported.EventsLostEvent,
]


# FSEvents sets one of these flags when it has merged or dropped events: scan subfolders, user or kernel dropped.
_FSEVENTS_LOST = 0x1 | 0x2 | 0x4


def report_dropped_fsevents(emitter: Any, on_lost: Callable[[], None]) -> None:
    """Have a watchdog emitter that has not started tell of the events that macOS drops, which it does not by itself."""
    deliver = getattr(emitter, "events_callback", None)
    if deliver is None:
        return

    def check_and_deliver(paths: list[bytes], inodes: list[int], flags: list[int], ids: list[int]) -> None:
        if any(flag & _FSEVENTS_LOST for flag in flags):
            on_lost()
        deliver(paths, inodes, flags, ids)

    emitter.events_callback = check_and_deliver


class ObserverSource(EventSource, reported.FileSystemEventHandler):
    """Collects the observer's events in its thread, and hands them over on the loop."""

    def __init__(self, root: Path, listener: Listener) -> None:
        super().__init__()
        self._prefix = os.path.join(root, "")
        self._listener = listener
        self._loop = asyncio.get_running_loop()
        self._lock = threading.Lock()
        self._events: set[FileEvent] = set()
        self._lost = False
        self._observer = Observer()
        self._observer.schedule(self, str(root), recursive=True, event_filter=_WANTED)
        for emitter in self._observer.emitters:
            report_dropped_fsevents(emitter, lambda: self.dispatch(reported.EventsLostEvent(str(root))))
        self._observer.start()

    @property
    def trouble(self) -> str | None:
        # An emitter can end while its observer lives on.
        alive = self._observer.is_alive() and all(emitter.is_alive() for emitter in self._observer.emitters)
        return None if alive else "file events stopped"

    def dispatch(self, event: reported.FileSystemEvent) -> None:
        """Take an event. This runs in the observer's thread, which an exception would end."""
        paths = (os.fsdecode(path) for path in (event.src_path, event.dest_path))
        inside = [path.removeprefix(self._prefix) for path in paths if path.startswith(self._prefix)]
        with self._lock:
            was_idle = not self._events and not self._lost
            self._lost |= isinstance(event, reported.EventsLostEvent)
            self._events.update(FileEvent(path, is_folder=event.is_directory) for path in inside if path)
        if was_idle:
            self._loop.call_soon_threadsafe(self.drain)

    def drain(self) -> None:
        with self._lock:
            events, lost = list(self._events), self._lost
            self._events, self._lost = set(), False
        if events or lost:
            self._listener(events, lost)

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()
