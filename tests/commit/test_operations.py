"""What the pane and the browser call: a plan bound to what was seen, and what is committed."""

import asyncio
from contextlib import chdir, closing

import pytest

from diffwalker.base.settings import load_settings
from diffwalker.history.changeset import Delta
from diffwalker.history.selection import Selection
from diffwalker.lifecycle.locate import existing_handle
from diffwalker.operations import commit as operations
from diffwalker.session.session import open_session
from tests.commit.story import text


def in_session(desk, work):
    async def run(handle):
        async with open_session(handle) as session:
            await work(session)

    with chdir(desk.repo.path), closing(existing_handle(load_settings())) as handle:
        asyncio.run(run(handle))


def test_a_commit_is_made_only_as_it_was_shown_and_only_once(desk):
    desk.start()
    desk.repo.edit("a.py", "seen\n")

    async def work(session):
        everything = Selection(since=0)
        shown = await operations.preview_commit(session, everything)
        desk.repo.edit("a.py", "seen\nunseen\n")
        with pytest.raises(operations.PlanChangedError) as changed:
            await operations.commit(session, everything, shown.id, ["First"])
        await operations.commit(session, everything, changed.value.preview.id, ["Second"])
        with pytest.raises(operations.PlanChangedError):
            await operations.commit(session, everything, changed.value.preview.id, ["Again"])

    in_session(desk, work)
    assert desk.subjects()[:2] == ["Second", "Commit"]


def test_hunks_of_one_change_are_committed_one_by_one_from_the_uncommitted_diff(desk):
    desk.start(f=text("1 2 3 4 5 6 7"))
    desk.repo.edit("f", text("3 4 x 6"))
    desk.repo.edit("a.py", "other\n")

    async def work(session):
        async def commit(lines, old_lines):
            _, delta = await operations.uncommitted(session)
            selection = await operations.uncommitted_lines(session, delta, lines, old_lines)
            await operations.commit(session, selection, (await operations.preview_commit(session, selection)).id, ["A"])
            deltas = list(map(Delta.of, await session.timeline.changes()))
            return desk.git("show", "HEAD:f"), await operations.committed_states(session, deltas)

        assert await commit(None, range(2)) == (text("3 4 5 6 7"), ["partly", "uncommitted"])
        assert await commit(range(2, 3), range(2, 3)) == (text("3 4 x 6 7"), ["partly", "uncommitted"])
        assert await commit(None, range(4, 5)) == (text("3 4 x 6"), ["committed", "uncommitted"])
        assert [delta.path for delta in await operations.uncommitted(session)] == ["a.py"]

    in_session(desk, work)


def test_changes_that_cancel_out_are_listed_as_committed_only_if_a_commit_had_them(desk):
    desk.start()
    desk.turn(desk.claude, "Add", kept="x\n", scratch="x\n")
    desk.commit("--turn", 1, "--path", "kept")
    for name in ("kept", "scratch"):
        (desk.repo.path / name).unlink()
    desk.repo.changes(at_least=4)
    desk.repo.commit()

    async def work(session):
        deltas = sorted(map(Delta.of, await session.timeline.changes()), key=lambda delta: delta.path)
        assert await operations.committed_states(session, deltas) == 2 * ["committed"] + 2 * ["uncommitted"]

    in_session(desk, work)
