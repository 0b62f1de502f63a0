"""Choosing the best source of file events that this system has."""

import sys
from contextlib import suppress
from pathlib import Path

from diffwalker.workspace.events import EventSource, Listener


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
