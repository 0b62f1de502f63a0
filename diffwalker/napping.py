"""Sleeping until there is something to do. Most of an idle pane's CPU time goes on waking up."""

import asyncio
import time


def until_beat(period: float) -> float:
    """The seconds to the clock's next multiple of `period`, so that loops which poll all wake at once."""
    return period - time.monotonic() % period


async def next_beat(period: float) -> None:
    await asyncio.sleep(until_beat(period))


async def nap(alarm: asyncio.Event, seconds: float | None) -> None:
    """Wait until the event is set, and set it ourselves after so long. Far cheaper than a timeout, which cancels."""
    timer = None if seconds is None else asyncio.get_running_loop().call_later(seconds, alarm.set)
    try:
        await alarm.wait()
    finally:
        if timer:
            timer.cancel()
