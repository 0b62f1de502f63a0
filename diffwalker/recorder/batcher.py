"""Deciding when dirty paths have settled enough to be read, and when a batch closes. Pure: it is told the time."""

from collections import OrderedDict
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import chain

from diffwalker.files.discovery import within
from diffwalker.files.events import FileEvent, WriteState
from diffwalker.files.reading import Snapshot
from diffwalker.model.changes import Version
from diffwalker.model.status import RoomState

STALL_SECONDS = 1.25  # A shorter hold-up of the loop goes unnoticed, and its events are dated when they arrive.

# A file's own time is a little ahead of its event's, and may come from another machine's clock.
_QUIET_SHARE = 0.8
_SKEW_SECONDS = 1.0

_SHORTEST_PAUSE_SECONDS = 0.01
_LATE_SECONDS = 0.1  # A file that settled this long ago should have been read by now.
_BUFFER_BYTES = 4096  # Programs flush their output in multiples of this.


@dataclass(slots=True)
class Moment:
    """A time by the wall clock, and the room as it was then. A thread fills in the room just afterwards."""

    at: float
    room: RoomState


@dataclass(slots=True)
class Dirty:
    """What is known of a path that may have changed. `first` and `last` are its events, by the monotonic clock."""

    first: float
    last: float
    since: Moment  # Where its attribution window opens.
    noticed_at: float = 0.0  # Its last event, or its discovery, by the wall clock.
    writer: WriteState = WriteState.UNKNOWN
    is_folder: bool = False
    recovered: bool = False  # No event told of it.
    after_gap: bool = False  # It may have had a state that we did not read.
    overdue: bool = False  # To be recorded now, settled or not.
    first_at: float | None = None  # Its first event by the wall clock, if it had one of its own.
    writes: int = 0  # As in `FileEvent`, like the next.
    origin: str | None = None
    was_followed: bool = False  # Under the name that it was moved from.
    hidden: Collection[str] = ()  # What was ignored until the rules changed that made us look here.


class Batcher:
    """The paths that wait to be read, and those that are being read.

    A batch closes after `quiet` seconds without an event, or `hard_cap` after it opened. While other events keep it
    open, the files that have settled are handed over early, so that none of their states is overwritten unread.

    A path that has not settled when its batch closes is *restless*. It moves on to later batches, which its events
    neither open nor prolong, until it settles or `unsettled_cap` has passed.

    A path that is handed over is *taken* until it is `finished` or `put_back`. Only its latest taker `holds` it, which
    keeps a slow reader from reporting an old state after a newer one.
    """

    def __init__(self, quiet: float, hard_cap: float, unsettled_cap: float) -> None:
        self.quiet = quiet
        self._hard_cap = hard_cap
        self._unsettled_cap = max(unsettled_cap, 2 * quiet)
        self._dirty: dict[str, Dirty] = {}
        self._taken: dict[str, Dirty] = {}
        self._by_last_event: OrderedDict[str, None] = OrderedDict()  # The dirty paths that may be taken early.
        self._restless: set[str] = set()
        self._opened: tuple[float, Moment] | None = None
        self._last_event = 0.0
        self._taken_early_at = 0.0
        self.losses = 0  # How often events were lost.

    def __len__(self) -> int:
        return len(self._dirty) + len(self._taken)

    def __contains__(self, path: str) -> bool:
        return path in self._dirty or path in self._taken

    @property
    def is_open(self) -> bool:
        return self._opened is not None

    def note(self, event: FileEvent, now: float, moment: Moment, after_gap: bool = False) -> Dirty:
        """Take in an event. A reader that holds its path loses it."""
        path = event.path
        if path not in self._restless:
            self._opened = self._opened or (now, moment)
            self._last_event = now
        dirty = self._dirty.get(path)
        if dirty is None:
            taken = self._taken.pop(path, None)
            since = self._opened[1] if self._opened else moment
            dirty = self._dirty[path] = replace(taken, overdue=False) if taken else Dirty(now, now, since)
        if dirty.writer in (WriteState.CLOSED, WriteState.UNKNOWN) and now > dirty.last + self.quiet + _LATE_SECONDS:
            # It had settled long ago, so the wait was ours and does not count against its writer.
            dirty.first = now
            dirty.after_gap |= not dirty.is_folder
        dirty.last, dirty.noticed_at = now, moment.at
        dirty.first_at = dirty.first_at or moment.at
        dirty.writes += event.writes
        if event.origin is not None:
            dirty.origin = event.origin
        dirty.recovered = False
        dirty.after_gap |= after_gap
        dirty.is_folder |= event.is_folder
        if event.writer is not WriteState.UNKNOWN:
            dirty.writer = event.writer
        self._by_last_event[path] = None
        self._by_last_event.move_to_end(path)
        return dirty

    def was_followed(self, path: str) -> bool:
        """Whether a path that is not read yet got its file from one that was followed."""
        dirty = self._dirty.get(path) or self._taken.get(path)
        return dirty is not None and dirty.was_followed

    def is_open_for_writing(self, path: str) -> bool:
        return path in self._dirty and self._dirty[path].writer in (WriteState.OPEN, WriteState.CREATED)

    def suspect(
        self,
        path: str,
        now: float,
        since: Moment,
        noticed_at: float,
        after_gap: bool = False,
        hidden: Collection[str] = (),
    ) -> None:
        """Take in a path that differs from its head although no event said so."""
        if path not in self:
            self._dirty[path] = Dirty(now, now, since, noticed_at, recovered=True, after_gap=after_gap, hidden=hidden)

    def due_at(self) -> float | None:
        """When to `take`."""
        if self._opened is not None:
            return min(self._last_event + self.quiet, self._opened[0] + self._hard_cap)
        return min(map(self._ready_at, self._dirty.values()), default=None)

    def early_at(self) -> float | None:
        """When to `take_early`."""
        if self._opened is None:
            return None
        return max(self._opened[0] + self.quiet, self._taken_early_at) + max(self.quiet / 3, _SHORTEST_PAUSE_SECONDS)

    def take(self, now: float, everything: bool = False, unquiet: bool = False) -> dict[str, Dirty]:
        """Close the batch, and hand over the paths that are ready to be read. `unquiet` ones need only be closed."""
        self._opened = None
        ready = [
            path
            for path, dirty in self._dirty.items()
            if everything or self._ready_at(dirty) <= now or (unquiet and dirty.writer is not WriteState.OPEN)
        ]
        taken = self._hand_over(ready, now, everything)
        self._restless.update(self._dirty)
        self._dirty = dict(self._dirty)  # A dictionary never gives back the memory of a burst by itself.
        self._by_last_event = OrderedDict.fromkeys(path for path in self._by_last_event if path in self._dirty)
        # What others are still reading in these folders may have been replaced along with its folder.
        if folders := folders_among(taken):
            for path in within(self._taken, folders).difference(taken):
                taken[path] = replace(self._taken[path], writer=WriteState.UNKNOWN)
        self._taken |= taken
        return taken

    def take_early(self, now: float) -> dict[str, Dirty]:
        """Hand over the files that have settled, and leave the batch open."""
        self._taken_early_at = now
        ready = []
        for path in list(self._by_last_event):
            dirty = self._dirty.get(path)
            if dirty and now < dirty.last + self.quiet:
                break
            del self._by_last_event[path]
            if dirty and not dirty.is_folder and self._ready_at(dirty) <= now and not self.in_dirty_folder(path):
                ready.append(path)
        taken = self._hand_over(ready, now)
        self._taken |= taken
        return taken

    def claim(self, path: str, dirty: Dirty) -> bool:
        """Take a file that was found in a taken folder, unless it has had an event of its own."""
        known = self._dirty.get(path) or self._taken.get(path)
        if known and not known.recovered:
            return False
        self._dirty.pop(path, None)
        self._taken[path] = dirty
        return True

    def holds(self, path: str, dirty: Dirty) -> bool:
        """Whether the reader that was handed `dirty` still has the path."""
        return self._taken.get(path) is dirty

    def put_back(self, path: str, last_change: float) -> None:
        """Return a taken path that had not settled. It keeps its first time and its attribution window."""
        self._dirty[path] = replace(self._taken.pop(path), last=last_change, overdue=False)
        self._by_last_event[path] = None
        self._restless.add(path)

    def finished(self, path: str, settled: bool = True) -> None:
        """Let go of a taken path. One that was recorded without having `settled` stays restless."""
        del self._taken[path]
        if not self._taken:
            self._taken = {}
        if settled:
            self._restless.discard(path)

    def in_dirty_folder(self, path: str, followed: bool = False) -> bool:
        """Whether one of a path's folders waits to be looked at again.

        A folder is open while its ignore rules are being written, which a `followed` file need not wait for.
        """
        while path:
            path = path.rpartition("/")[0]
            dirty = self._dirty.get(path)
            if dirty and dirty.is_folder and not (followed and dirty.writer is WriteState.OPEN):
                return True
        return False

    def forget_writers(self) -> None:
        """Events were lost, so a close or a whole state may have been among them."""
        self.losses += 1
        for dirty in chain(self._dirty.values(), self._taken.values()):
            dirty.writer = WriteState.UNKNOWN
            dirty.after_gap = True

    def recorded_until(self, moment: Moment) -> None:
        """Another process has recorded what happened up to a moment, so earlier events explain no later change."""
        if self._opened and self._opened[1].at < moment.at:
            self._opened = (self._opened[0], moment)
        for dirty in self._dirty.values():
            if dirty.since.at < moment.at:
                dirty.since = moment
            if dirty.first_at is not None and dirty.first_at < moment.at:
                dirty.first_at, dirty.after_gap, dirty.writes = None, False, int(dirty.noticed_at > moment.at)

    def allow_for_stall(self, seconds: float) -> None:
        """We were not running for so long, which must not count against any path."""
        for dirty in self._dirty.values():
            dirty.first += seconds

    def _hand_over(self, paths: list[str], now: float, everything: bool = False) -> dict[str, Dirty]:
        taken = {path: self._dirty.pop(path) for path in paths}
        for path, dirty in taken.items():
            dirty.overdue = everything or now >= dirty.first + self._unsettled_cap
            if not dirty.overdue:
                self._restless.discard(path)
        return taken

    def _ready_at(self, dirty: Dirty) -> float:
        give_up_at = dirty.first + self._unsettled_cap
        return give_up_at if dirty.writer is WriteState.OPEN else min(dirty.last + self.quiet, give_up_at)


def folders_among(taken: dict[str, Dirty]) -> dict[str, Dirty]:
    """The folders, each ending in a slash. The root is the empty string."""
    return {f"{path}/" if path else "": dirty for path, dirty in taken.items() if dirty.is_folder}


def is_complete(dirty: Dirty, reading: Snapshot, held_open: bool) -> bool:
    """Whether a file's writer was done with it. `held_open` is from the process table, and counts without events."""
    if reading.torn:
        return False
    if reading.outcome != "present":
        return True
    if dirty.writer is WriteState.CREATED:
        return reading.version is None or reading.version.size > 0
    return dirty.writer is WriteState.CLOSED or (dirty.writer is WriteState.UNKNOWN and not held_open)


def is_quiet(reading: Snapshot, quiet: float) -> bool:
    """Whether a file had been left alone by its own time, which also covers writes that raised no event."""
    return not -_SKEW_SECONDS < reading.age < quiet * _QUIET_SHARE


def looks_unfinished(version: Version | None) -> bool:
    """Whether a file is as a writer that pauses would leave it: empty, or text that ends where a buffer does."""
    return version is not None and not version.is_binary and version.size % _BUFFER_BYTES == 0
