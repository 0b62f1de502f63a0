"""Measures of one save: how soon it is on screen, and whether watching it gets in the agent's way."""

import os
import random
import time
from collections import defaultdict
from contextlib import ExitStack
from itertools import count
from statistics import median

from diffwalker.base.settings import Settings
from tools.benchmarks.bench import HUGE, LAZYGIT, SMALL, STANDARD, WATCH, flush_disk
from tools.benchmarks.kept_sessions import empty_session
from tools.benchmarks.repositories import source_name
from tools.benchmarks.screens import MeasureError
from tools.benchmarks.table import Row, p95

_LAZYGIT_POLL_SECONDS = 10


def row(bench):
    """From just before a write to the frame that lists the file, with the default settings.

    Each size of repository has a pane, and they take turns. Every save is of another file, after a random pause.
    """
    quiet, milliseconds = Settings().quiet_window_ms, defaultdict(list)
    with ExitStack() as stack:
        repositories = [bench.repository(files) for files in bench.sizes]
        panes = [stack.enter_context(empty_session(bench, each).writer("--resume")) for each in repositories]
        for number in _file_numbers(bench.choose(40, 10)):
            for repository, pane in zip(repositories, panes, strict=True):
                _pause(pane)
                saved_at = repository.save(number, "saved")
                milliseconds[repository.files].append((pane.shows(source_name(number)) - saved_at) * 1000)
    standard, small = milliseconds[STANDARD], median(milliseconds[SMALL])
    yield Row("Save to feed row, median", median(standard), "ms", quiet, "the quiet window", at_most=quiet + 60)
    yield Row("Save to feed row, p95", p95(standard), "ms", quiet, "the quiet window", at_most=quiet + 120)
    for files in bench.sizes[1:]:
        ours, times = median(milliseconds[files]), 1.3 if files == HUGE else None
        yield Row(f"Save to feed row, median, {files:,} files", ours, "ms", small, f"at {SMALL:,} files", times=times)


def attached(bench):
    """From the frame that lists a saved file in the writer's pane to the one that does in an attached pane."""
    repository, lags = bench.repository(), []
    session = empty_session(bench, repository)
    with session.writer("--resume") as first, session.attached() as second:
        for number in _file_numbers(bench.choose(20, 8)):
            _pause(first, second)
            repository.save(number, "saved")
            second_at, first_at = (pane.shows(source_name(number)) for pane in (second, first))
            lags.append((second_at - first_at) * 1000)
    yield Row("Attached pane behind the first, median", median(lags), "ms", at_most=150)
    yield Row("Attached pane behind the first, p95", p95(lags), "ms", at_most=150)


def diff(bench):
    """From just before a write to the frame that shows the new line; medians.

    `walk --eager` has a quiet window of 20 ms, and each save follows the lull that `--eager` asks for. It takes turns
    with `watch` in blocks, since `watch` would load the machine. Lazygit's saves are spread evenly over its poll.
    """
    repository, milliseconds = bench.repository(), defaultdict(list)
    session, lull = empty_session(bench, repository), Settings().follow_settle_delay_ms / 1000
    markers = (f"marker_{number}_end" for number in count())

    def sample(name, pane, pause):
        time.sleep(pause)
        pane.catch_up()
        saved_at = repository.save(0, marker := next(markers))
        milliseconds[name].append((pane.shows(marker) - saved_at) * 1000)

    for _ in range(bench.choose(2, 1)):
        with session.writer("--eager", "--resume", quiet_window_ms=20) as pane:
            for _ in range(6):
                sample("ours", pane, lull + random.uniform(0.1, 0.2))
        if WATCH not in bench.peers:
            raise MeasureError("`watch` is not on PATH.")
        flush_disk()
        with bench.peer(WATCH, repository) as pane:
            for _ in range(12):
                sample(WATCH, pane, random.uniform(0.1, 0.3))
    ours, measure = median(milliseconds["ours"]), "Save to diff on screen, `--eager`"
    yield Row(measure, ours, "ms", median(milliseconds[WATCH]), WATCH, times=0.6)
    if LAZYGIT in bench.peers and (saves := bench.choose(2, 0)):
        with bench.peer(LAZYGIT, repository) as pane:
            for number in range(saves):
                sample(LAZYGIT, pane, (number + 0.5) / saves * _LAZYGIT_POLL_SECONDS)
        yield Row(measure, ours, "ms", median(milliseconds[LAZYGIT]), LAZYGIT)


def git_add(bench):
    """An agent edits one file, touches another and runs `git add`, again and again, beside `walk` and then `watch`.

    The pauses are random, so that the calls meet every stage of recording, and `walk` reconciles twice a second.
    """
    repository, calls = bench.repository(), bench.choose(60, 20)
    session = empty_session(bench, repository)
    with session.walk("--resume", reconcile_interval_ms=500) as pane:
        session.wait_until_recording(pane)
        ours = _failed_adds(repository, calls)
        pane.shows(source_name(calls - 1))
    theirs = None
    if WATCH in bench.peers:
        with bench.peer(WATCH, bench.repository()):
            theirs = _failed_adds(repository, calls)
    yield Row(f"The agent's `git add` failures, of {calls}", ours, "calls", theirs, WATCH, at_most=0)


def _failed_adds(repository, calls):
    failures = 0
    for number in range(calls):
        repository.save(number, "added")
        os.utime(repository.path / source_name(calls + number))
        time.sleep(random.uniform(0, 0.2))
        failures += repository.git("add", source_name(number), check=False).returncode != 0
    return failures


def _file_numbers(saves):
    """Spread over the folders that every size of repository has."""
    return [number * (SMALL // saves) for number in range(saves)]


def _pause(*panes):
    """At random, so that saves do not fall in step with any timer."""
    for pane in panes:
        pane.catch_up()
    time.sleep(random.uniform(0.02, 0.12))
