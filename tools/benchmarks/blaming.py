"""Blame of a file with a long history, from its session and from the line history. Timed without start-up."""

import asyncio
import os
import random
import time
from statistics import median
from unittest import mock

from diffwalker.base.settings import Settings
from diffwalker.operations.blame import blame_file
from diffwalker.origins.store import OriginStore
from tests.history.recorded import Recorded, origins_of
from tests.undo.story import KeptStory, by
from tools.benchmarks.repositories import source_text
from tools.benchmarks.table import Row

LINES, VERSIONS, PATH = 5000, 1000, "long.py"


def blame(bench):
    """Each version is a turn of its own. The later session finds the file with a stranger's edit in every 50 lines."""
    scratch = bench.new_folder()
    with mock.patch.dict(os.environ, TALKING_STICK_DATA_DIR=str(scratch / "data")):
        own, again, later = asyncio.run(_measure(scratch, bench.choose(5, 2)))
        size = OriginStore.of(scratch).file.stat().st_size
    yield Row(f"Blame, {LINES:,} lines with {VERSIONS:,} versions", median(own), "ms", at_most=1000)
    yield Row("The same after one more edit", median(again), "ms", at_most=50)
    yield Row("The same in a later session, from the line history", median(later), "ms", at_most=1000)
    yield Row("That line history", size / 1000, "KB")


async def _measure(scratch, runs):
    chance = random.Random(0)
    lines = "".join(map(source_text, range(200))).splitlines(keepends=True)[:LINES]
    recorded = Recorded(scratch / "own", KeptStory(**{PATH: "".join(lines)}))

    def edit():
        start = chance.randrange(LINES - 3)
        lines[start : start + 3] = source_text(chance.randrange(10**6)).splitlines(keepends=True)[:3]
        recorded.story.write(PATH, "".join(lines), by=by("claude:1", len(recorded.story.changes) + 1))

    for _ in range(VERSIONS):
        edit()
    own, again, later = [], [], []
    for _ in range(runs):
        async with recorded.open() as session:
            own.append(await _timed(session))
            edit()
            recorded.record()
            again.append(await _timed(session))
    async with recorded.open() as session:
        await origins_of(session, scratch, Settings()).catch_up()
    lines[::50] = [f"stranger_{number} = {number}\n" for number in range(len(lines[::50]))]
    fresh = Recorded(scratch / "later", KeptStory(**{PATH: "".join(lines)}))
    for _ in range(runs):
        async with fresh.open(scratch) as session:
            later.append(await _timed(session))
    return own, again, later


async def _timed(session):
    started = time.perf_counter()
    found = await blame_file(session, PATH)
    milliseconds = 1000 * (time.perf_counter() - started)
    assert sum(line.origin is not None for line in found.lines) > LINES // 10
    return milliseconds
