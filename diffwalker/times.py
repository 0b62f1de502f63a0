"""Times: seconds since the epoch in memory, sortable UTC text in stores and JSON."""

import time
from datetime import UTC, datetime


def to_iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def from_iso(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def now_iso() -> str:
    return to_iso(time.time())


def clock_time(seconds: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(seconds))


def file_stamp() -> str:
    """The present, as part of a file name."""
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%f")
