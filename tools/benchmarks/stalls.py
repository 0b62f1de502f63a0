"""Measures of one file's recording while something else tries to stall the recorder."""

import hashlib
import json
import multiprocessing
import os
import pty
import random
import shutil
import subprocess
import termios
import time
from contextlib import contextmanager, suppress

from tests.support.waiting import wait_for
from tests.support.workspace import query
from tools.benchmarks.bench import flush_disk
from tools.benchmarks.repositories import source_name, source_text
from tools.benchmarks.screens import SIZE
from tools.benchmarks.table import Row

MOVED_FILES = 50_000
LARGE_BYTES = 7_900_000
STATE_SECONDS = 0.5
LEAST_STATES = 12

_FILE = "steady.py"
_STATES_BEFORE = 2
_PATIENCE_SECONDS = 300


def stalls(bench):
    """One file takes a new state every 500 ms, from a second before each stall until its rows are all journaled.

    Reported are the share of those states that got no row, and the longest time from a write to its row, for which
    the journal is read every 20 ms. Another process does the moving, reformatting and regenerating.
    """
    for name, stall in (
        ("an unread terminal", _unread_terminal),
        (f"{MOVED_FILES:,} files moved in", _move),
        ("a repository-wide reformat", _reformat),
        ("a regenerated 8 MB file", _regenerate),
    ):
        session = bench.new_session(bench.repository())
        try:
            with stall(bench, session) as (work, rows):
                delays = _delays(session, work, rows)
        finally:
            session.repository.restore()
        recorded = [delay for delay in delays if delay is not None]
        missed = 100 * (1 - len(recorded) / len(delays))
        yield Row(f"States missed of {len(delays)}, during {name}", missed, "%", at_most=0)
        yield Row(f"Longest wait for a row, during {name}", 1000 * max(recorded, default=0), "ms", at_most=1000)


@contextmanager
def _unread_terminal(bench, session):
    """Output is stopped, so that the terminal takes nothing at all, as when an ssh link hangs."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, SIZE[::-1])
    env = os.environ | {"TALKING_STICK_DATA_DIR": str(session.data)}
    walk = subprocess.Popen(["walk"], cwd=session.repository.path, env=env, stdin=theirs, stdout=theirs, stderr=theirs)
    os.set_blocking(ours, False)

    def is_recording():
        with suppress(BlockingIOError):
            os.read(ours, 1 << 20)
        return query(session.store.journal, "SELECT 1 FROM watch_session WHERE baseline_files NOT NULL")

    try:
        wait_for(is_recording, timeout=_PATIENCE_SECONDS)
        flush_disk()
        yield lambda: termios.tcflow(theirs, termios.TCOOFF), 0
    finally:
        walk.kill()
        walk.wait()
        os.close(ours)
        os.close(theirs)


@contextmanager
def _move(bench, session):
    outside = bench.new_folder() / "moved"
    for number in range(100_000, 100_000 + MOVED_FILES):
        path = outside / source_name(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source_text(number))
    inside = session.repository.path / "moved"
    try:
        with session.writer():
            yield lambda: outside.rename(inside), MOVED_FILES
    finally:
        shutil.rmtree(inside, ignore_errors=True)


@contextmanager
def _reformat(bench, session):
    repository = session.repository
    texts = {source_name(number): source_text(number).replace("    ", "\t") for number in range(repository.files - 1)}

    def reformat():
        for name, text in texts.items():
            (repository.path / name).write_text(text)

    with session.writer():
        yield reformat, len(texts)


@contextmanager
def _regenerate(bench, session):
    def numbers(seed):
        chance = random.Random(seed)
        return json.dumps([chance.randrange(1000, 10_000) for _ in range(LARGE_BYTES // 6)], indent=0)

    path, texts = session.repository.path / "numbers.json", [numbers(seed) for seed in range(4)]
    path.write_text(texts.pop())

    def regenerate():
        for text in texts:
            path.write_text(text)
            time.sleep(2)

    with session.writer():
        yield regenerate, len(texts)


def _delays(session, work, rows):
    """For each state written from the start of `work` until that has made its `rows`, the seconds to its own row."""
    worker = multiprocessing.get_context("fork").Process(target=work)
    journal, written, seen = session.store.journal, {}, {}

    def watch_for(seconds):
        until = time.perf_counter() + seconds
        while time.perf_counter() < until:
            for row in query(journal, "SELECT after_version_id AS id FROM file_changes WHERE path = ?", _FILE):
                seen.setdefault(row["id"].partition(":")[0], time.perf_counter())
            time.sleep(0.02)

    def is_over():
        changes = query(journal, "SELECT changes FROM watch_session")[0]["changes"]
        return len(written) >= _STATES_BEFORE + LEAST_STATES and changes - len(seen) >= rows

    while not is_over() and len(written) * STATE_SECONDS < _PATIENCE_SECONDS:
        if len(written) == _STATES_BEFORE:
            worker.start()
        content = source_text(0, f"state_{len(written)}").encode()
        (session.repository.path / _FILE).write_bytes(content)
        written[hashlib.sha256(content).hexdigest()] = time.perf_counter()
        watch_for(STATE_SECONDS)
    watch_for(2)
    worker.join()
    return [seen[state] - at if state in seen else None for state, at in written.items()][_STATES_BEFORE:]
