"""Whether what we read is a state that its writer meant the file to have. Pure."""

from diffwalker.watcher.batcher import Dirty
from diffwalker.workspace.events import Writer
from diffwalker.workspace.reading import Reading

# A file's own time is a little ahead of its event's, and may come from another machine's clock.
_QUIET_SHARE = 0.8
_SKEW_SECONDS = 1.0


def is_complete(dirty: Dirty, reading: Reading, held_open: bool) -> bool:
    """`held_open` is what the process table says. Events, where we have them, know better."""
    if reading.torn:
        return False
    if reading.outcome != "present":
        return True
    if dirty.writer is Writer.CREATED:
        return reading.version is None or reading.version.size > 0
    return dirty.writer is Writer.CLOSED or (dirty.writer is Writer.UNKNOWN and not held_open)


def is_quiet(reading: Reading, quiet: float) -> bool:
    """By the file's own time, which also covers writes that raised no event."""
    return not -_SKEW_SECONDS < reading.age < quiet * _QUIET_SHARE
