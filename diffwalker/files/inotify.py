"""File events on Linux, read on the loop through watchdog's inotify bindings.

Watchdog's observer cannot leave out ignored folders, and its threads cannot tell us that we have seen every event
up to now. Without that, a file could be truncated just before we read it and pass for stable.
"""

import asyncio
import ctypes
import errno
import os
import struct
import threading
from collections.abc import Callable
from pathlib import Path

from watchdog.observers.inotify_c import InotifyConstants as Flags
from watchdog.observers.inotify_c import WatchDescriptor, inotify_add_watch, inotify_init, inotify_rm_watch

from diffwalker.files.discovery import is_within
from diffwalker.files.events import CREATED, ELSEWHERE, EventSource, FileEvent, Listener, WriteState
from diffwalker.files.ignoring import parent_of

# No opens or reads: our own would come back to us.
_WANTED = (
    Flags.IN_CREATE
    | Flags.IN_MODIFY
    | Flags.IN_ATTRIB
    | Flags.IN_CLOSE_WRITE
    | Flags.IN_MOVE
    | Flags.IN_DELETE
    | Flags.IN_ONLYDIR
    | Flags.IN_DONT_FOLLOW
    | Flags.IN_EXCL_UNLINK
)
_HEADER = struct.Struct("iIII")
_READ_BYTES = 256 * 1024
# A pause after each read lets the kernel merge the events of a file that is written without end.
_REST_SECONDS = 0.005
_OUT_OF_WATCHES = "out of inotify watches; raise fs.inotify.max_user_watches"


class InotifySource(EventSource):
    """Watches each followed folder, and reports when writers open and close its files."""

    reports_closes = True

    def __init__(self, root: Path, listener: Listener) -> None:
        super().__init__()
        self._prefix = os.path.join(root, "")
        self._listener = listener
        self._descriptor: int = inotify_init()
        if self._descriptor < 0:
            raise OSError(ctypes.get_errno(), "no inotify instance; raise fs.inotify.max_user_instances")
        os.set_blocking(self._descriptor, False)
        os.set_inheritable(self._descriptor, False)
        self._folders: dict[int, str] = {}
        self._folders_lock = threading.Lock()
        self._ran_out = False
        self._open: set[str] = set()
        self._abandoned: list[FileEvent] = []  # For open files whose folder lost its watch: no close will come.
        self._leaving = (0, WriteState.UNKNOWN, "")  # The first half of a rename: its cookie, writer and path.
        self._loop = asyncio.get_running_loop()
        self._listen()

    def watch(self, folder: str) -> None:
        with self._folders_lock:
            if self._descriptor < 0:
                return
            if not folder:
                # Each walk from the root tries every watch again. The trouble is over once a whole one has got them.
                self._trouble = _OUT_OF_WATCHES if self._ran_out else None
                self._ran_out = False
            watch = inotify_add_watch(self._descriptor, os.fsencode(self._prefix + folder.removesuffix("/")), _WANTED)
            if watch >= 0:
                self._folders[watch] = folder
            elif ctypes.get_errno() in (errno.ENOSPC, errno.ENOMEM):
                self._trouble, self._ran_out = _OUT_OF_WATCHES, True

    def unwatch(self, unwanted: Callable[[str], bool]) -> None:
        with self._folders_lock:
            for watch in [watch for watch, folder in self._folders.items() if unwanted(folder)]:
                del self._folders[watch]
                inotify_rm_watch(self._descriptor, WatchDescriptor(watch))
            for path in [path for path in self._open if unwanted(parent_of(path))]:
                self._open.remove(path)
                self._abandoned.append(FileEvent(path, WriteState.CLOSED))

    def drain(self) -> None:
        self._report_abandoned()
        while self._descriptor >= 0:
            try:
                data = os.read(self._descriptor, _READ_BYTES)
            except BlockingIOError:
                return
            except OSError as error:
                self._trouble = f"file events stopped: {error.strerror}"
                self.close()
                return
            self._listener(*self._parse(data))
            self._report_abandoned()
            if len(data) < _READ_BYTES // 2:
                return

    def close(self) -> None:
        with self._folders_lock:
            if self._descriptor >= 0:
                self._loop.remove_reader(self._descriptor)
                os.close(self._descriptor)
                self._descriptor = -1
                self._folders.clear()

    def _report_abandoned(self) -> None:
        with self._folders_lock:
            events, self._abandoned = self._abandoned, []
        if events:
            self._listener(events, False)

    def _listen(self) -> None:
        if self._descriptor >= 0:
            self._loop.add_reader(self._descriptor, self._on_readable)

    def _on_readable(self) -> None:
        self._loop.remove_reader(self._descriptor)
        self._loop.call_later(_REST_SECONDS, self._listen)
        self.drain()

    def _parse(self, data: bytes) -> tuple[list[FileEvent], bool]:
        events: dict[tuple[str, bool], FileEvent] = {}
        moved_away = set()
        lost, offset = False, 0
        with self._folders_lock:
            while offset < len(data):
                watch, mask, cookie, length = _HEADER.unpack_from(data, offset)
                offset += _HEADER.size + length
                if mask & Flags.IN_Q_OVERFLOW:
                    lost = True
                    self._open.clear()
                elif mask & Flags.IN_IGNORED:
                    self._folders.pop(watch, None)
                elif length and (folder := self._folders.get(watch)) is not None:
                    path = folder + os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
                    if mask & Flags.IN_ISDIR:
                        events[path, True] = FileEvent(path, is_folder=True)
                        if mask & Flags.IN_MOVED_FROM:
                            moved_away.add(path + "/")
                    elif not mask & Flags.IN_ATTRIB:
                        earlier = events.pop((path, False), None)  # Its place is that of its latest event.
                        events[path, False] = self._file_event(path, mask, cookie, earlier)
                    else:
                        events.setdefault((path, False), FileEvent(path))
        if moved_away:
            # A watch follows its folder, and would go on reporting under the old name.
            self.unwatch(lambda folder: is_within(folder, moved_away))
        return list(events.values()), lost

    def _file_event(self, path: str, mask: int, cookie: int, earlier: FileEvent | None) -> FileEvent:
        writes, origin = (earlier.writes, earlier.origin) if earlier else (0, None)
        writer = WriteState.CLOSED
        if mask & Flags.IN_MODIFY:
            writer = WriteState.OPEN
        elif mask & Flags.IN_CLOSE_WRITE:
            writes += (
                path in self._open or writes > 0
            )  # Of two writers at once, the second closes with no event before.
        elif mask & Flags.IN_CREATE:
            writer, origin = WriteState.CREATED, CREATED
        elif mask & Flags.IN_MOVED_FROM:
            self._leaving = (cookie, WriteState.OPEN if path in self._open else WriteState.CLOSED, path)
        elif mask & Flags.IN_MOVED_TO:
            writer, origin = self._leaving[1:] if self._leaving[0] == cookie else (writer, ELSEWHERE)
            writes += (writer is WriteState.CLOSED) + (path in self._open)  # A replaced file's close is never told.
        if writer is WriteState.OPEN:
            self._open.add(path)
        else:
            self._open.discard(path)
        return FileEvent(path, writer, False, writes, origin)
