"""Blame of a file with a long history, and the undo of a large turn. Both are timed without start-up."""

import asyncio
import os
import random
import subprocess
import time
from contextlib import chdir, closing
from statistics import median
from unittest import mock

from diffwalker.base.settings import load_settings
from diffwalker.history.selection import Selection
from diffwalker.lifecycle.locate import existing_handle
from diffwalker.operations.blame import blame as blame_file
from diffwalker.operations.undo import undo as undo_selection
from diffwalker.rooms.builtin.operator import operator_edit
from diffwalker.session.session import open_session
from tests.support.waiting import wait_for
from tests.support.workspace import Workspace
from tools.benchmarks.bench import SMALL, flush_disk
from tools.benchmarks.repositories import source_name, source_text
from tools.benchmarks.table import Row

LINES, VERSIONS, TURN_FILES = 5000, 1000, 1000


def blame(bench):
    chance = random.Random(0)
    lines = "".join(map(source_text, range(200))).splitlines(keepends=True)[:LINES]

    def edit(workspace):
        start = chance.randrange(LINES - 3)
        lines[start : start + 3] = source_text(chance.randrange(10**6)).splitlines(keepends=True)[:3]
        seq = workspace.rows("SELECT changes FROM watch_session")[0]["changes"]
        workspace.write("long.py", "".join(lines))
        wait_for(lambda: workspace.rows("SELECT 1 FROM watch_session WHERE changes > ?", seq))

    async def measure(session, workspace):
        first, _ = await _timed(blame_file(session, "long.py"))
        edit(workspace)
        return first, (await _timed(blame_file(session, "long.py")))[0]

    with _own_data(bench), Workspace(bench.new_folder()) as workspace:
        workspace.git("init", "-q")  # Or the checkout around the scratch folder would be the workspace.
        workspace.write("long.py", "".join(lines))
        workspace.watch(quiet_window_ms=1)
        for _ in range(VERSIONS):
            edit(workspace)
        runs = [_in_session(workspace, measure) for _ in range(bench.choose(5, 2))]
    name = f"Blame, {LINES:,} lines with {VERSIONS:,} versions"
    yield Row(name, median(first for first, _ in runs), "ms", at_most=1000)
    yield Row("The same after one more edit", median(again for _, again in runs), "ms", at_most=50)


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
