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


def age_words(seconds: float) -> str:
    """Such as `40s`, `3m` or `2h`. Seconds go in fives, so that a screen which shows them is seldom drawn."""
    if seconds < 60:
        return f"{max(int(seconds), 0) // 5 * 5}s"
    if seconds < 3600:
        return f"{int(seconds // 60)}m"
    return f"{int(seconds // 3600)}h" if seconds < 48 * 3600 else f"{int(seconds // 86400)}d"
