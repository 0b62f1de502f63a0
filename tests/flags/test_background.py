import asyncio
import threading
import time

import pytest

from diffwalker.flags.background import give_way, in_background
from tests.support.waiting import wait_for


def test_a_search_pauses_when_another_thread_has_worked():
    def search():
        give_way()
        other = threading.Thread(target=lambda: sum(range(1_000_000)))
        other.start()
        other.join()
        started = time.monotonic()
        give_way()
        return time.monotonic() - started

    assert asyncio.run(in_background(search)) >= 0.002


def test_a_search_ends_once_nobody_waits_for_it():
    steps = []

    def search():
        while True:
            steps.append(give_way())

    async def play():
        searching = asyncio.create_task(in_background(search))
        await asyncio.to_thread(wait_for, lambda: steps)
        searching.cancel()
        with pytest.raises(asyncio.CancelledError):
            await searching

    asyncio.run(play())  # This waits for the thread.
