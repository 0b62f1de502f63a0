import asyncio
import threading
import time

import pytest

from diffwalker.base import scheduler
from diffwalker.base.scheduler import Turns, awaited, give_way, in_background, start_for_recording
from diffwalker.base.tasks import CoalescingTask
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
    return taken


def search_briefly():
    work_for(0.002)
    give_way()


def test_in_a_process_that_is_never_idle_only_the_search_that_a_person_waits_for_goes_on(pauses):
    async def play():
        inner = CoalescingTask(lambda: in_background(search_briefly))
        outer = CoalescingTask(inner.once)
        running = [asyncio.create_task(task.run(lambda work: work)) for task in (inner, outer)]
        with awaited():
            await in_background(search_briefly)
            await outer.once()
        assert not pauses
        unrelated = asyncio.create_task(outer.once())
        with awaited():
            await unrelated
        assert len(pauses) == 50
        for task in running:
            task.cancel()

    asyncio.run(play())


@pytest.mark.parametrize("is_urgent", [False, True])
def test_what_a_person_waits_for_still_pauses_for_the_recorder(pauses, is_urgent):
    done = threading.Event()
    reading = start_for_recording(done.wait)
    try:
        with awaited():
            asyncio.run(in_background(search_briefly, is_urgent))
    finally:
        done.set()
    reading.result()
    assert len(pauses) == 50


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
