"""What a source of file events looks like, and the one that has none."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple


class WriteState(Enum):
    """What is known of whoever last wrote a file."""

    OPEN = auto()
    CREATED = auto()  # It may be open and about to be written, or have been made by a link, which nobody closes.
    CLOSED = auto()
    UNKNOWN = auto()


class FileEvent(NamedTuple):
    """Something happened at a path.

    `writes` counts the writers that finished, where the system tells. `origin` says how a file got its name:
    `CREATED`, the path that it was moved from, or `ELSEWHERE` for a place that is not watched.
    """

    path: str
    writer: WriteState = WriteState.UNKNOWN
    is_folder: bool = False
    writes: int = 0
    origin: str | None = None


CREATED = ""
ELSEWHERE = "/"


# Called on the loop, with the events and whether any were lost.
Listener = Callable[[list[FileEvent], bool], None]


class EventSource:
    """A source of file events. This base reports none, which leaves the work to polling.

    `trouble` says why events are incomplete.
    """

    reports_closes = False

    def __init__(self, trouble: str | None = None) -> None:
        self._trouble = trouble

    @property
    def trouble(self) -> str | None:
        return self._trouble

    def watch(self, folder: str) -> None:
        """Report on a folder's own entries from now on. Any thread may call it."""

    def unwatch(self, unwanted: Callable[[str], bool]) -> None:
        """Give up the watches on folders that are `unwanted`. Any thread may call it."""

    def drain(self) -> None:
        """Hand the listener everything that has happened up to now."""

    def close(self) -> None:
        """Stop reporting."""
