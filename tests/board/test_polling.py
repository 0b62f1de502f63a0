"""The loops of a quiet workspace sleep, and are woken by whatever they would have polled."""

import asyncio
from contextlib import closing

from diffwalker.base import polling
from diffwalker.base.polling import PACE, Pace, next_poll
from diffwalker.base.settings import Settings
from diffwalker.lifecycle.locate import handle_to_start
from diffwalker.session.monitor import ActivityPoller
from tests.agents.players import Agent
from tests.support.waiting import wait_for


def test_a_sleeping_loop_outlasts_its_period_until_it_is_woken(monkeypatch):
    monkeypatch.setattr(polling, "_AWAKE_SECONDS", -1)
    monkeypatch.setattr(polling, "_ASLEEP_SECONDS", 10**12)

    async def main():
        pace = Pace(may_sleep=True)
        PACE.set(pace)
        asleep = asyncio.create_task(next_poll(0.001))
        PACE.set(None)
        for _ in range(5):
            await next_poll(0.001)
        assert not asleep.done()
        pace.wake()
        await asyncio.wait_for(asleep, 30)

    asyncio.run(main())


def test_edits_commits_hooks_and_requests_are_activity_and_heartbeats_are_not(repo):
    repo.watch()
    with closing(handle_to_start(Settings(), repo.path, None, None, True)) as handle:
        lease = handle.registry.find(repo.path).lease
        causes = (
            lambda: repo.edit("a.py", "edited\n"),
            repo.commit,
            lambda: Agent("claude", repo).send("UserPromptSubmit", prompt="Go"),
            lambda: handle.registry.ask(repo.path, "nobody", "sync", {}),
        )
        with closing(ActivityPoller(handle.registry)) as poller:

            def is_quiet_after_a_heartbeat():
                handle.registry.renew_lease(repo.path, lease.holder_id, lease.health, "local")
                return not poller.active([handle])

            for cause in causes:
                wait_for(is_quiet_after_a_heartbeat)
                cause()
                assert poller.active([handle]) == {repo.path}
