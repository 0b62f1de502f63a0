"""File events from watchdog's own observer, for systems without inotify. These do not tell when a writer is done."""

import asyncio
import os
import threading
from pathlib import Path

from watchdog import events as reported
from watchdog.observers import Observer

from diffwalker.workspace.events import EventSource, FileEvent, Listener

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


class ObserverSource(EventSource, reported.FileSystemEventHandler):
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
        self._observer.start()

    @property
    def trouble(self) -> str | None:
        # An emitter can end while its observer lives on.
        alive = self._observer.is_alive() and all(emitter.is_alive() for emitter in self._observer.emitters)
        return None if alive else "file events stopped"

    def dispatch(self, event: reported.FileSystemEvent) -> None:
        """Runs in the observer's thread, which an exception would end."""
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
