import asyncio
import threading
import time

import pytest

from diffwalker.base import scheduler
from diffwalker.base.scheduler import Turns, awaited, give_way, in_background
from tests.support.waiting import wait_for


def work_for(seconds):
    started = time.thread_time()
    while time.thread_time() - started < seconds:
        pass


def test_a_search_pauses_when_another_thread_has_worked():
    def search():
        work_for(0.002)
        give_way()
        other = threading.Thread(target=lambda: sum(range(1_000_000)))
        other.start()
        other.join()
        started = time.monotonic()
        give_way()
        return time.monotonic() - started

    assert asyncio.run(in_background(search)) >= 0.002


@pytest.fixture
def pauses(monkeypatch):
    """Makes the process one that is never idle, and gets an item for each pause."""
    taken = []
    monkeypatch.setattr(scheduler._Job, "have_others_worked", lambda _: taken.append(1) or True)
    monkeypatch.setattr(scheduler, "_PATIENCE_SECONDS", 0)
    return taken


def test_in_a_process_that_is_never_idle_a_search_pauses_only_briefly_while_a_person_waits(pauses):
    def search():
        work_for(0.002)
        give_way()

    with awaited():
        asyncio.run(in_background(search))
    assert 1 <= len(pauses) < 10
    asyncio.run(in_background(search))
    assert len(pauses) > 50


def test_several_searches_together_leave_half_of_the_time_to_what_a_person_waits_for(pauses):
    together = threading.Barrier(3)

    def search():
        together.wait()
        work_for(0.01)
        started = time.monotonic()
        give_way()
        paused = time.monotonic() - started
        together.wait()
        return paused

    async def play():
        return await asyncio.gather(*(in_background(search) for _ in range(3)))

    with awaited():
        assert min(asyncio.run(play())) >= 0.05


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


def test_only_a_flood_of_work_has_to_rest():
    async def rests(requests):
        turns, started = Turns(at_once=1, unrested=2, least_rest=0.02), time.monotonic()

        async def work():
            async with turns.take():
                await asyncio.sleep(0)

        flood = asyncio.gather(*(work() for _ in range(requests)))
        for _ in range(20):
            await asyncio.sleep(0)
        is_resting = not flood.done()
        await flood
        return is_resting and time.monotonic() - started >= 0.02

    assert not asyncio.run(rests(2))
    assert asyncio.run(rests(5))
