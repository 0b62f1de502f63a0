import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from diffwalker.base.locks import FileLock


def test_with_no_time_to_wait_a_free_lock_is_taken_and_a_held_one_is_not():
    async def play():
        async with FileLock("x").holding(0):
            with pytest.raises(TimeoutError):
                await FileLock("x").acquire(0)
        assert not FileLock("x").is_taken()

    asyncio.run(play())


def test_a_lock_that_is_won_after_its_waiter_was_cancelled_is_given_back():
    async def play():
        loop, go_on = asyncio.get_running_loop(), threading.Event()
        loop.set_default_executor(ThreadPoolExecutor(1))
        loop.run_in_executor(None, go_on.wait)
        waiter = asyncio.create_task(FileLock("x").acquire())
        await asyncio.sleep(0)  # Its attempt now waits for the only thread.
        waiter.cancel()
        await asyncio.wait([waiter])
        go_on.set()
        await FileLock("x").acquire(10)

    asyncio.run(play())
