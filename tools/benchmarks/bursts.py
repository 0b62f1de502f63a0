"""Measures of many files changing at once."""

import multiprocessing
import re
import shutil
import time
from contextlib import contextmanager
from statistics import median

from tools.benchmarks.bench import flush_disk
from tools.benchmarks.kept_sessions import empty_session
from tools.benchmarks.repositories import source_name, source_text
from tools.benchmarks.screens import MeasureError
from tools.benchmarks.table import Row
from tools.benchmarks.usage import resident_megabytes, wait_until_idle

BURST_FILES = 10_000
CHANGESET_FILES = 5_000


def burst(bench):
    """From the last write of a burst that changes a line in 10,000 files, to the feed counting them all; medians.

    It takes turns with git adding and committing the same burst, from its last write too, with `walk` not running.
    """
    repository = bench.repository()
    ours, git, peaks = [], [], []
    git_dir = shutil.copytree(repository.path / ".git", bench.new_folder() / "git")
    for number in range(bench.choose(2, 1)):
        with empty_session(bench, bench.repository()).writer("--resume") as pane:
            written_at = write_burst(repository, BURST_FILES, f"for_walk_{number}")
            ours.append(_all_counted(pane, BURST_FILES) - written_at)
            peaks.append(resident_megabytes(pane.process)[1])
        flush_disk()
        written_at = write_burst(repository, BURST_FILES, f"for_git_{number}")
        repository.commit_all(git_dir)
        git.append(time.perf_counter() - written_at)
    yield Row("A 10,000-file burst, recorded", median(ours), "s", median(git), "`git add -A` and `commit`", times=0.8)
    yield Row("Peak memory in that burst", max(peaks), "MB")


def changeset(bench):
    """From the key `3` to the frame that lists a session of 5,000 changed files, and to the one with a diff in it.

    It is the view's first opening, in a pane that has gone idle and so has read the changes ahead.
    """
    repository = bench.repository()
    with empty_session(bench, repository).writer("--resume") as pane:
        write_burst(repository, CHANGESET_FILES, "in_the_changeset")
        _all_counted(pane, CHANGESET_FILES)
        wait_until_idle(pane.process)
        flush_disk()
        pane.catch_up()
        pressed_at = pane.press("3")
        listed_at = pane.until(lambda text: f" {CHANGESET_FILES} files " in text.replace(",", ""), "the changeset")
        read_at = listed_at if "in_the_changeset" in pane.text else pane.shows("in_the_changeset")
    yield Row("Opening a 5,000-file changeset, its list", (listed_at - pressed_at) * 1000, "ms", at_most=100)
    yield Row("Opening a 5,000-file changeset, its first diff", (read_at - pressed_at) * 1000, "ms")


def changes_counted(text):
    found = re.search(r"([\d,]+) changes", text)
    return int(found[1].replace(",", "")) if found else 0


def write_burst(repository, files, marker):
    """Returns the moment of the last write."""
    _write_all(_burst_texts(repository, files, marker))
    return time.perf_counter()


@contextmanager
def burst_under_way(repository, files, marker):
    """Another process writes it, so that this one is free to time the screen."""
    texts = _burst_texts(repository, files, marker)
    writer = multiprocessing.get_context("fork").Process(target=_write_all, args=(texts,))
    writer.start()
    try:
        yield
    finally:
        writer.join()
    if writer.exitcode:
        raise MeasureError("The burst could not be written.")


def _burst_texts(repository, files, marker):
    return {repository.path / source_name(number): source_text(number, marker) for number in range(files)}


def _write_all(texts):
    for path, text in texts.items():
        path.write_text(text)


def _all_counted(pane, changes):
    return pane.until(lambda text: changes_counted(text) >= changes, f"{changes:,} changes", patience=180)
