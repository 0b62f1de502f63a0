"""Reading every file once, to have something to compare with."""

import asyncio
import time
from collections.abc import Callable

from diffwalker.model.changes import Head
from diffwalker.watcher.scanner import Scanner
from diffwalker.workspace.events import EventSource

_PATIENCE_SECONDS = 1.0
_RETRY_SECONDS = 0.05
_RECENT_SECONDS = 5.0


async def capture(scanner: Scanner, source: EventSource, report: Callable[[int, int], None]) -> dict[str, Head]:
    """Folders are watched before they are read, so an edit that misses the baseline is an event for the feed."""
    paths = await scanner.list_files(source)
    total = len(paths)
    report(0, total)
    readings = await scanner.read(paths, lambda done: report(done, total))
    give_up_at = time.monotonic() + _PATIENCE_SECONDS
    recent = [path for path, reading in readings.items() if reading.torn or abs(reading.age) < _RECENT_SECONDS]
    while time.monotonic() < give_up_at:
        busy = await scanner.still_being_written({path: readings[path] for path in recent})
        if not (recent := [path for path in recent if path in busy or readings[path].torn]):
            break
        await asyncio.sleep(_RETRY_SECONDS)
        readings |= await scanner.read(recent)
    return {path: reading.head or Head(None, None) for path, reading in readings.items() if reading.outcome != "absent"}
