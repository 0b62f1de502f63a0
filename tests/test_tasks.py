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
