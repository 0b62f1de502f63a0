"""Sleeping until there is something to do, which is how an idle pane spends nearly all its CPU time."""

import asyncio


async def nap(alarm: asyncio.Event, seconds: float | None) -> None:
    """Wait until the event is set, and set it ourselves after so long. Far cheaper than a timeout, which cancels."""
    timer = None if seconds is None else asyncio.get_running_loop().call_later(seconds, alarm.set)
    try:
        await alarm.wait()
    finally:
        if timer:
            timer.cancel()
