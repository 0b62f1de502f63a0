"""When refreshes happen, and how overlapping ones settle."""

import asyncio
import sqlite3
from contextlib import asynccontextmanager

import psutil
import pytest

from diffwalker.context import tracker as tracker_module
from diffwalker.context.tracker import ContextTracker
from diffwalker.git.checkout import HeadPoller
from tests.support.tws import STATUS, entry
from tests.support.waiting import wait_for


@pytest.fixture(autouse=True)
def quick_checks(monkeypatch):
    monkeypatch.setattr(tracker_module, "HEAD_CHECK_SECONDS", 0.01)
    monkeypatch.setattr(tracker_module, "REGISTRY_RETRY_SECONDS", 0.01)


def until(condition):
    return asyncio.to_thread(wait_for, condition)


def spy_on(monkeypatch, owner, name):
    """A list that grows with each finished call of a blocking method."""
    calls, method = [], getattr(owner, name)

    def spying(*arguments, **options):
        try:
            return method(*arguments, **options)
        finally:
            calls.append(name)

    monkeypatch.setattr(owner, name, spying)
    return calls


@asynccontextmanager
async def running(context):
    task = asyncio.create_task(context.tracker().run())
    yield
    assert task.cancel(), "the tracker had ended"
    await asyncio.wait([task])
    assert task.cancelled()


async def held_refresh(tracker, tws):
    tws.hold_next_status()
    task = asyncio.create_task(tracker.refresh())
    await asyncio.to_thread(tws.wait_until_held)
    return task


def test_it_refreshes_at_start_and_when_head_moves_but_not_on_a_timer(context, worktree, tws, monkeypatch):
    checks = spy_on(monkeypatch, HeadPoller, "mark")

    async def scenario():
        async with running(context):
            await until(lambda: context.read().node == "tax")
            so_far = len(checks)
            await until(lambda: len(checks) > so_far + 20)
            assert tws.calls().count(STATUS) == 1
            first = context.read().confirmed_at
            worktree.commit()
            await until(lambda: context.read().confirmed_at > first)
            worktree.git("switch", "-qc", "other")
            await until(lambda: (found := context.read()).state == "unassociated" and found.confirmed_at)

    asyncio.run(scenario())


def test_a_later_git_init_is_noticed(drive, folder, tws, monkeypatch):
    tws.describe(folder.path, {"billing": [entry("tax", "main")]}, mode="checkout")
    context, checks = drive(folder.path), spy_on(monkeypatch, HeadPoller, "mark")

    async def scenario():
        async with running(context):
            await until(lambda: checks)
            folder.git("init", "-q", "-b", "main")
            await until(lambda: context.read().node == "tax")

    asyncio.run(scenario())


def test_it_outlasts_a_failing_registry(context, registry, monkeypatch):
    attempts = spy_on(monkeypatch, ContextTracker, "_note_branch")
    registry.rows("ALTER TABLE workspace_contexts RENAME TO away")
    assert context.read().label == "ana/tax · TWS? (degraded)"
    with pytest.raises(sqlite3.Error):
        context.refresh()

    async def scenario():
        async with running(context):
            await until(lambda: len(attempts) > 2)
            registry.rows("ALTER TABLE away RENAME TO workspace_contexts")
            await until(lambda: context.read().node == "tax")

    asyncio.run(scenario())


def test_cancelling_kills_tws_and_its_children(context, tws):
    noted = tws.folder / "pids"
    tws.does(STATUS, "sleep 600 & echo $$ $! > pids; wait")

    async def scenario():
        async with running(context):
            pids = await until(lambda: noted.exists() and noted.read_text().split())
            return [psutil.Process(int(pid)) for pid in pids]

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    stand_in, child = asyncio.run(scenario())
    assert not stand_in.is_running()
    wait_for(lambda: has_ended(child))


def test_refreshes_that_overlap_share_one_more_survey(context, repo, worktree, tws, monkeypatch):
    monkeypatch.setattr(tracker_module, "QUEUE_SECONDS", 60)
    noted = spy_on(monkeypatch, ContextTracker, "_note_branch")

    async def scenario():
        tracker = context.tracker()
        first = await held_refresh(tracker, tws)
        tws.describe(repo.path, {"billing": [entry("vat", "ana/tax", worktree.path)]})
        so_far = len(noted)
        later = [asyncio.create_task(one.refresh()) for one in (tracker, tracker, context.tracker(), context.tracker())]
        await until(lambda: len(noted) >= so_far + len(later))
        tws.release()
        await first
        return await asyncio.gather(*later)

    assert [found.node for found in asyncio.run(scenario())] == ["vat"] * 4
    assert tws.calls().count(STATUS) == 2


def finish_after(context, tws, meanwhile):
    """Start a refresh, let `meanwhile` overtake it, and return what the refresh ends with."""

    async def scenario():
        slow = await held_refresh(context.tracker(), tws)
        await asyncio.to_thread(meanwhile)
        tws.release()
        return await slow

    return asyncio.run(scenario())


def test_an_older_refresh_never_overwrites_a_newer_one(context, repo, worktree, tws, monkeypatch):
    monkeypatch.setattr(tracker_module, "QUEUE_SECONDS", 0.01)

    def meanwhile():
        tws.describe(repo.path, {"search": [entry("index", "ana/tax", worktree.path)]})
        assert context.refresh().node == "index"

    assert finish_after(context, tws, meanwhile).node == "index"


@pytest.mark.parametrize(("choice", "state"), [(("set", "brand-new"), "confirmed"), (("clear", None), "cleared")])
def test_an_older_refresh_never_undoes_a_choice(context, repo, tws, choice, state):
    def meanwhile():
        tws.describe(repo.path, {"brand-new": []})
        context.choose(*choice)

    found = finish_after(context, tws, meanwhile)
    assert (found.state, found.feature) == (state, choice[1])


def test_an_answer_about_the_previous_branch_is_dropped(context, worktree, tws):
    found = finish_after(context, tws, lambda: worktree.git("switch", "-qc", "other"))
    assert (found.branch, found.state, found.node) == ("other", "unassociated", None)
    assert tws.calls().count(STATUS) == 2
