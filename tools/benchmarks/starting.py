"""Measures of starting: the first paint, the baseline, resuming, a hook, and a recorder that one starts."""

import sys
import time
from collections import defaultdict
from contextlib import closing
from statistics import median

from tools.benchmarks import hook as hook_benchmark
from tools.benchmarks.bench import BASELINE_PATIENCE_SECONDS, SMALL, STANDARD, flush_disk
from tools.benchmarks.table import Row
from tools.benchmarks.usage import FileReads, wait_until_idle

_EMPTY_PROGRAM = """
import time
import typer

def main():
    import urwid
    print("painted", flush=True)
    time.sleep(60)

typer.run(main)
"""
_GIT = "`git add -A` and `commit`"


def paint(bench):
    """From releasing the command to its very first frame, and to the first with a status bar; medians.

    Each launch has a new data directory, and takes turns with a typer command that imports urwid and prints a word.
    The first round only warms the caches.
    """
    repository, rounds = bench.repository(), []
    for _ in range(1 + bench.choose(9, 3)):
        flush_disk()
        with bench.screens.launch(repository.path, sys.executable, "-c", _EMPTY_PROGRAM) as pane:
            empty = pane.shows("painted") - pane.launched_at
        with bench.new_session(repository).walk() as pane:
            first = pane.until(lambda text: "opening…" in text or "FOLLOW" in text, "a first frame")
            full = first if "FOLLOW" in pane.text else pane.shows("FOLLOW")
        rounds.append((empty, first - pane.launched_at, full - pane.launched_at))
    empty, first, full = (median(column) * 1000 for column in zip(*rounds[1:], strict=True))
    yield Row("First paint", first, "ms", empty, "typer and urwid", times=1.15)
    yield Row("First full frame", full, "ms", empty, "typer and urwid", times=1.1)


def baseline(bench):
    """From releasing `walk`, with a new data directory, to `session start: N files` on screen; medians.

    It takes turns with git adding and committing the same tree into a new repository. Growth is linear if a file
    costs no more in a larger repository than in the smallest.
    """
    medians = {}
    for files in bench.sizes:
        repository, ours, git = bench.repository(files), [], []
        for _ in range(bench.choose(3, 1) if files <= STANDARD else 1):
            git.append(_git_from_nothing(bench, repository))
            flush_disk()
            with bench.new_session(repository).walk() as pane:
                captured_at = pane.shows(f"session start: {files:,} files", patience=BASELINE_PATIENCE_SECONDS)
            ours.append(captured_at - pane.launched_at)
        medians[files], times = median(ours), None if files == SMALL else 0.5
        yield Row(f"Launch to every file read, {files:,} files", median(ours), "s", median(git), _GIT, times=times)
    for files in bench.sizes[1:]:
        each, smallest = (medians[size] / size * 1e6 for size in (files, SMALL))
        yield Row(f"Baseline per file, {files:,} files", each, "µs", smallest, f"at {SMALL:,} files", times=1)


def resume(bench):
    """From releasing `walk --resume` to its lease saying that it has caught up with the disk; medians.

    The lease is read every 10 ms. It takes turns with the baseline's yardstick. In one more launch, which is not
    timed, inotify counts the source files that are read until `walk` has gone idle.
    """
    repository = bench.repository()
    session, seconds = bench.new_session(repository), defaultdict(list)
    with session.writer():
        pass
    for _ in range(bench.choose(3, 1)):
        seconds["git"].append(_git_from_nothing(bench, repository))
        flush_disk()
        with session.walk("--resume") as pane:
            seconds["ours"].append(session.wait_until_recording(pane) - pane.launched_at)
    yield Row("`--resume`, nothing changed", median(seconds["ours"]), "s", median(seconds["git"]), _GIT, times=1 / 3)
    with closing(FileReads(repository.path.glob("pkg*/mod*"))) as reads, session.walk("--resume") as pane:
        session.wait_until_recording(pane, meanwhile=reads.count)
        wait_until_idle(pane.process)
        yield Row("`--resume`, file bodies read", reads.count(), "files", at_most=0)


def hook(bench):
    """The median wall time of each kind of hook call, taking turns with a Python that imports json and sqlite3."""
    flush_disk()
    medians = hook_benchmark.measure(rounds=bench.choose(30, 10))
    python = medians.pop("python")["wall"]
    for case, clocks in medians.items():
        yield Row(f"Hook, {case}", clocks["wall"], "ms", python, "`import json, sqlite3`", times=hook_benchmark.BUDGET)


def first_write(bench):
    """How long the hook before an agent's first write takes when it has to start the recorder itself; the median.

    That is the worst case: an agent's earlier hooks usually start it while the model is still thinking.
    """
    repository, waits = bench.repository(), []
    for _ in range(bench.choose(5, 1)):
        session = bench.new_session(repository)
        flush_disk()
        waits.append(session.hook("PreToolUse", tool_name="Bash", tool_use_id="first", tool_input={"command": "make"}))
        with session.automatic_recorder():
            pass
    yield Row(f"An always-on agent's first write waits, {STANDARD:,} files", median(waits), "s", at_most=1)


def _git_from_nothing(bench, repository):
    git_dir = bench.new_folder()
    repository.git("init", "-q", git_dir=git_dir)
    flush_disk()
    started = time.perf_counter()
    repository.commit_all(git_dir)
    return time.perf_counter() - started
