"""Measures of the board, over ten worktrees of 5,000 files."""

import random
import shutil
import time
from contextlib import contextmanager
from statistics import median

from diffwalker.base.settings import Settings
from tools.benchmarks.bench import BASELINE_PATIENCE_SECONDS, flush_disk
from tools.benchmarks.repositories import source_name, source_text
from tools.benchmarks.table import Row, p95
from tools.benchmarks.usage import cpu_seconds, resident_megabytes, wait_until_idle

_FILES = 5000
_WORKTREES = 10


def board(bench):
    """One `walk --all` from its first start: keys during the baselines, saves, entering, and then rest.

    The yardstick for a save is a plain `walk` of one of the worktrees, taken first.
    """
    repository, repeats = bench.repository(_FILES), bench.choose(20, 8)
    with _worktrees(bench, repository) as folders:
        with bench.new_session(repository).writer() as pane:
            alone = median(_save_to_row(pane, folders[:1], range(100, 100 + repeats)))
        repository.restore()
        flush_disk()
        with bench.new_session(repository).walk("--all") as pane:
            yield Row("Board: first paint", (pane.shows("10 workspaces") - pane.launched_at) * 1000, "ms")
            keys = _keys_during_baselines(pane)
            yield Row("Board: all ten baselines", time.perf_counter() - pane.launched_at, "s")
            yield Row("Board: key to frame during the baselines, p95", p95(keys), "ms", at_most=100)
            wait_until_idle(pane.process)
            flush_disk()
            pane.press("2")
            pane.shows("[2:feed]")
            saves = _save_to_row(pane, folders, range(repeats))
            yield Row("Board: save to feed row, median", median(saves), "ms", alone, "a plain `walk`", times=1.2)
            entries = list(_entering(pane, min(repeats, _WORKTREES)))
            yield Row("Board: entering a workspace, median", median(entries), "ms", at_most=100)
            yield Row("Board: entering a workspace, slowest", max(entries), "ms")
            wait_until_idle(pane.process)
            seconds, before = bench.choose(120, Settings().reconcile_interval_ms // 1000 + 1), cpu_seconds(pane.process)
            time.sleep(seconds)
            percent = (cpu_seconds(pane.process) - before) / seconds * 100
            yield Row(f"Board: idle CPU over {seconds} s", percent, "%", at_most=1)
            now, peak = resident_megabytes(pane.process)
            yield Row("Board: memory", now, "MB", at_most=110)
            yield Row("Board: peak memory", peak, "MB")


@contextmanager
def _worktrees(bench, repository):
    parent = bench.new_folder()
    folders = [parent / f"tree{number}" for number in range(1, _WORKTREES)]
    try:
        for folder in folders:
            repository.git("worktree", "add", "-q", "--detach", folder)
        yield [repository.path, *folders]
    finally:
        shutil.rmtree(parent)
        repository.git("worktree", "prune")


def _keys_during_baselines(pane):
    milliseconds, give_up_at = [], time.perf_counter() + BASELINE_PATIENCE_SECONDS
    while time.perf_counter() < give_up_at:
        for key, sign in (("3", "[3:overlaps]"), ("1", "[1:workspaces]")):
            time.sleep(0.1)
            pane.catch_up()
            pressed_at = pane.press(key)
            milliseconds.append((pane.shows(sign) - pressed_at) * 1000)
        if "starting" not in pane.text and "baseline" not in pane.text:
            break
    return milliseconds


def _save_to_row(pane, folders, numbers):
    milliseconds = []
    for number in numbers:
        time.sleep(random.uniform(0.5, 0.8))
        pane.catch_up()
        path, text = folders[number % len(folders)] / source_name(number), source_text(number, f"marker_{number}_end")
        saved_at = time.perf_counter()
        path.write_text(text)
        milliseconds.append((pane.shows(source_name(number)) - saved_at) * 1000)
    return milliseconds


def _entering(pane, workspaces):
    """From Enter to the frame of the review that has its diff."""
    pane.press("1")
    for _ in range(workspaces):
        pane.shows("BOARD")
        time.sleep(0.3)
        pane.catch_up()
        pressed_at = pane.press("Enter")
        yield (pane.shows("[1:changes]", "marker_") - pressed_at) * 1000
        pane.press("0")
        pane.press("j")
