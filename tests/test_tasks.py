"""Background work that is asked for often."""

import asyncio

from diffwalker.base.tasks import CoalescingTask


def test_one_round_can_be_awaited_while_requests_keep_coming():
    begun = []

    async def main():
        async def work():
            begun.append(len(begun))
            task.request()
            await asyncio.sleep(0)

        task = CoalescingTask(work)
        running = asyncio.create_task(task.run(lambda each: each))
        task.request()
        await asyncio.sleep(0)
        earlier = len(begun)
        await asyncio.wait_for(task.once(), 10)
        running.cancel()
        return earlier

    assert 0 < asyncio.run(main()) < len(begun)


def test_catching_up_waits_for_the_round_under_way_and_for_no_later_one():
    async def main():
        gates, ended = asyncio.Queue(), []

        async def work():
            ended.append(await gates.get())

        task = CoalescingTask(work)
        running = asyncio.create_task(task.run(lambda each: each))
        await asyncio.wait_for(task.caught_up(), 10)
        task.request()
        await asyncio.sleep(0)
        waiting = asyncio.create_task(task.caught_up())
        await asyncio.sleep(0)
        task.request()
        assert not waiting.done()
        gates.put_nowait("first")
        await asyncio.wait_for(waiting, 10)
        running.cancel()
        return ended

    assert asyncio.run(main()) == ["first"]
