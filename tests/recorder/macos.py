"""macOS, imitated: watchdog's observer with no close events, no /proc, and names that ignore case and Unicode form."""

import os
import threading
import unicodedata
from contextlib import suppress

from watchdog import events as reported

from diffwalker.files import open_files
from diffwalker.files.classify import PARTIAL_SUFFIX
from diffwalker.files.observer import ObserverSource
from diffwalker.recorder import file_events
from tests.support.waiting import PATIENCE_SECONDS

_MARKER = f"marker{PARTIAL_SUFFIX}"
_listdir = os.listdir


class SourceWithoutCloses(ObserverSource):
    def __init__(self, root, listener):
        # The time of a folder dates the deletions in it, so the marker stays out of the workspace's own if it can.
        self._markers = [folder / _MARKER for folder in (root / ".git" / "refs", root) if folder.is_dir()]
        self._marker_seen = threading.Event()
        super().__init__(root, listener)

    def dispatch(self, event):
        if event.src_path in map(str, self._markers):
            if isinstance(event, reported.FileDeletedEvent):
                self._marker_seen.set()
        elif not isinstance(event, reported.FileClosedEvent):
            super().dispatch(event)

    def catch_up(self):
        """Wait until the observer's threads have passed on all that has happened so far."""
        self._marker_seen.clear()
        for marker in self._markers:
            with suppress(FileNotFoundError):  # Its folder has gone.
                marker.touch()
                marker.unlink()
                assert self._marker_seen.wait(PATIENCE_SECONDS)
                return

    def drop_events(self):
        self.catch_up()
        self._events.clear()


def imitate_macos(monkeypatch, folder):
    monkeypatch.setattr(file_events, "open_source", SourceWithoutCloses)
    monkeypatch.setattr(open_files, "_PROCESSES", str(folder / "no-proc"))
    ignore_case_in(monkeypatch, folder)


def ignore_case_in(monkeypatch, folder):
    """Have this process find each file below `folder` under any letter case and Unicode form of its name."""
    prefix = f"{os.path.realpath(folder)}/"

    def blind(call):
        def under_any_name(path=".", *arguments, **options):
            try:
                return call(path, *arguments, **options)
            except FileNotFoundError:
                if not str(path).startswith(prefix) or (found := _spelled(prefix, str(path))) is None:
                    raise
            return call(found, *arguments, **options)

        return under_any_name

    for name in ("stat", "lstat", "open", "readlink", "listdir", "scandir"):
        monkeypatch.setattr(os, name, blind(getattr(os, name)))


def _spelled(prefix, path):
    found = prefix.rstrip("/")
    for name in filter(None, path.removeprefix(prefix).split("/")):
        try:
            found += "/" + next(other for other in _listdir(found) if _folded(other) == _folded(name))
        except (StopIteration, OSError):
            return None
    return found


def _folded(name):
    return unicodedata.normalize("NFD", name).casefold()
