"""Deciding when dirty paths have settled enough to be read. Pure: it is told the time."""

from dataclasses import dataclass
from typing import NamedTuple

from diffwalker.model.status import RoomState
from diffwalker.workspace.events import FileEvent, WriteState
from diffwalker.workspace.reading import Snapshot

# A file's own time is a little ahead of its event's, and may come from another machine's clock.
_QUIET_SHARE = 0.8
_SKEW_SECONDS = 1.0


class Moment(NamedTuple):
    """A time by the wall clock, and the room as it was then."""

    at: float
    room: RoomState


@dataclass(slots=True)
class Dirty:
    first: float
    last: float
    since: Moment  # Where its attribution window opens.
    noticed_at: float = 0.0  # Its last event, or its discovery, by the wall clock.
    writer: WriteState = WriteState.UNKNOWN
    is_folder: bool = False
    recovered: bool = False  # No event told of it.
    overdue: bool = False  # To be recorded now, settled or not.


class Batcher:
    """A batch closes after `quiet` seconds without an event, or `hard_cap` after it opened.

    A path that has not settled by then is *restless*. It moves on to later batches, which its events neither open nor
    prolong, until it settles or `unsettled_cap` has passed.
    """

    def __init__(self, quiet: float, hard_cap: float, unsettled_cap: float) -> None:
        self.quiet = quiet
        self._hard_cap = hard_cap
        self._unsettled_cap = max(unsettled_cap, 2 * quiet)
        self._dirty: dict[str, Dirty] = {}
        self._restless: set[str] = set()
        self._opened: tuple[float, Moment] | None = None
        self._last_event = 0.0
        self._lost_since_take = False

    def __len__(self) -> int:
        return len(self._dirty)

    def __contains__(self, path: str) -> bool:
        return path in self._dirty

    @property
    def is_open(self) -> bool:
        return self._opened is not None

    def note(self, event: FileEvent, now: float, moment: Moment) -> None:
        since = moment
        if event.path not in self._restless:
            self._opened = self._opened or (now, moment)
            self._last_event = now
            since = self._opened[1]
        dirty = self._dirty.get(event.path)
        if dirty is None:
            dirty = self._dirty[event.path] = Dirty(now, now, since)
        dirty.last, dirty.noticed_at = now, moment.at
        dirty.recovered = False
        dirty.is_folder |= event.is_folder
        if event.writer is not WriteState.UNKNOWN:
            dirty.writer = event.writer

    def suspect(self, path: str, now: float, since: Moment, noticed_at: float) -> None:
        """A path that differs from its head although no event said so."""
        if path not in self._dirty:
            self._dirty[path] = Dirty(now, now, since, noticed_at, recovered=True)

    def due_at(self) -> float | None:
        if self._opened is not None:
            return min(self._last_event + self.quiet, self._opened[0] + self._hard_cap)
        return min(map(self._ready_at, self._dirty.values()), default=None)

    def take(self, now: float, everything: bool = False) -> dict[str, Dirty]:
        """Close the batch, and hand over the paths that are ready to be read."""
        self._opened, self._lost_since_take = None, False
        taken = {path: dirty for path, dirty in self._dirty.items() if everything or self._ready_at(dirty) <= now}
        self._dirty = {path: dirty for path, dirty in self._dirty.items() if path not in taken}
        self._restless.update(self._dirty)
        for path, dirty in taken.items():
            dirty.overdue = everything or now >= dirty.first + self._unsettled_cap
            if not dirty.overdue:
                self._restless.discard(path)
        return taken

    def put_back(self, path: str, dirty: Dirty, last_change: float) -> None:
        """A taken path turned out not to have settled. It keeps its place in time and its attribution window."""
        if self._lost_since_take:
            dirty.writer = WriteState.UNKNOWN
        if (newer := self._dirty.get(path)) and not newer.recovered:
            newer.first, newer.since = dirty.first, dirty.since
            newer.is_folder |= dirty.is_folder
            if newer.writer is WriteState.UNKNOWN:
                newer.writer = dirty.writer
        else:
            dirty.last = last_change
            self._dirty[path] = dirty
        self._restless.add(path)

    def settled(self, path: str) -> None:
        self._restless.discard(path)

    def disturbed(self, path: str, followed: bool = False) -> bool:
        """Whether a taken path has had an event since, or awaits a new look at one of its folders.

        A folder is open while its ignore rules are being written, which a `followed` file need not wait for.
        """
        if self._lost_since_take or ((dirty := self._dirty.get(path)) and not dirty.recovered):
            return True
        while path:
            path = path.rpartition("/")[0]
            if (
                (dirty := self._dirty.get(path))
                and dirty.is_folder
                and not (followed and dirty.writer is WriteState.OPEN)
            ):
                return True
        return False

    def forget_writers(self) -> None:
        """Events were lost, so a close may have been among them."""
        self._lost_since_take = True
        for dirty in self._dirty.values():
            dirty.writer = WriteState.UNKNOWN

    def excuse(self, seconds: float) -> None:
        """We were not running for so long, which must not count against any path."""
        for dirty in self._dirty.values():
            dirty.first += seconds

    def _ready_at(self, dirty: Dirty) -> float:
        give_up_at = dirty.first + self._unsettled_cap
        return give_up_at if dirty.writer is WriteState.OPEN else min(dirty.last + self.quiet, give_up_at)


def is_complete(dirty: Dirty, reading: Snapshot, held_open: bool) -> bool:
    """`held_open` is what the process table says. Events, where we have them, know better."""
    if reading.torn:
        return False
    if reading.outcome != "present":
        return True
    if dirty.writer is WriteState.CREATED:
        return reading.version is None or reading.version.size > 0
    return dirty.writer is WriteState.CLOSED or (dirty.writer is WriteState.UNKNOWN and not held_open)


def is_quiet(reading: Snapshot, quiet: float) -> bool:
    """By the file's own time, which also covers writes that raised no event."""
    return not -_SKEW_SECONDS < reading.age < quiet * _QUIET_SHARE
