"""The undo of a large turn, with its flushes, timed without start-up."""

import asyncio
import os
import subprocess
import time
from contextlib import chdir, closing
from statistics import median
from unittest import mock

from diffwalker.base.settings import load_settings
from diffwalker.history.selection import Selection
from diffwalker.lifecycle.locate import existing_handle
from diffwalker.operations.undo import undo as undo_selection
from diffwalker.rooms.builtin.operator import operator_edit
from diffwalker.session.session import open_session
from tests.support.workspace import Workspace
from tools.benchmarks.bench import SMALL, flush_disk
from tools.benchmarks.repositories import source_name
from tools.benchmarks.table import Row

TURN_FILES = 1000


def undo(bench):
    """The writer is running for both, and has recorded the turn before either starts."""
    repository = bench.repository(SMALL)
    names = [source_name(number) for number in range(TURN_FILES)]

    def play_turn(workspace):
        known = len(workspace.changes())
        with operator_edit(workspace.path, names, "A large turn"):
            for number in range(TURN_FILES):
                repository.save(number, known + 1)
        turn = workspace.changes(at_least=known + TURN_FILES)[-1]["turn"]
        flush_disk()
        time.sleep(1)  # The writer goes on to measure and to project what it has recorded.
        return turn, known + 2 * TURN_FILES

    async def undo_turn(session, turn):
        outcome = await undo_selection(session, Selection(turn=turn), plan_id=None)
        assert len(outcome.done) == TURN_FILES, outcome.summary

    ours, gits = [], []
    with _own_data(bench), Workspace(repository.path) as workspace:
        workspace.watch()
        for _ in range(bench.choose(5, 3)):
            turn, rows = play_turn(workspace)
            ours.append(_in_session(workspace, lambda session, _, turn=turn: _timed(undo_turn(session, turn)))[0])
            workspace.changes(at_least=rows)
            _, rows = play_turn(workspace)
            started = time.perf_counter()
            subprocess.run(["git", "checkout", "-q", "--", "."], cwd=repository.path, check=True)
            gits.append(1000 * (time.perf_counter() - started))
            workspace.changes(at_least=rows)
    yield Row(f"Undo a turn of {TURN_FILES:,} files", median(ours), "ms", median(gits), "`git checkout`", times=2)


def _own_data(bench):
    return mock.patch.dict(os.environ, TALKING_STICK_DATA_DIR=str(bench.new_folder()))


def _in_session(workspace, work):
    async def run(handle):
        async with open_session(handle) as session:
            return await work(session, workspace)

    with chdir(workspace.path), closing(existing_handle(load_settings(), None, None)) as handle:
        return asyncio.run(run(handle))


async def _timed(work):
    started = time.perf_counter()
    result = await work
    return 1000 * (time.perf_counter() - started), result
