"""Slow work on one batch, or a locked journal, must cost no other file a state."""

import sqlite3
import threading
from contextlib import closing, contextmanager

import pytest

from diffwalker.content import edits
from diffwalker.files.reading import FileReader
from diffwalker.recorder import batch_writer, recorder, rows
from diffwalker.store.journal import Journal
from tests.recorder.marks import linux_only
from tests.recorder.running import ask_journal, body, counts
from tests.support.waiting import PATIENCE_SECONDS

pytestmark = linux_only


@pytest.fixture
def stall(monkeypatch):
    """In `with stall(owner, name, when) as reached`, calls of a function for which `when` holds wait for the end."""

    @contextmanager
    def stalling(owner, name, when):
        function, reached, released = getattr(owner, name), threading.Event(), threading.Event()

        def slow(*arguments):
            if when(*arguments):
                reached.set()
                released.wait(PATIENCE_SECONDS * 2)
            return function(*arguments)

        monkeypatch.setattr(owner, name, slow)
        try:
            yield lambda: reached.wait(PATIENCE_SECONDS)
        finally:
            released.set()

    return stalling


def states_of(repo, path):
    """Its contents in the order of its rows, which must form a chain."""
    changes = [row for row in repo.changes() if row["path"] == path]
    assert [row["before_version_id"] for row in changes[1:]] == [row["after_version_id"] for row in changes[:-1]]
    return [body(repo, row["after_version_id"]) for row in changes]


@contextmanager
def locked(repo):
    with closing(sqlite3.connect(repo.store.journal, isolation_level=None)) as journal:
        journal.execute("BEGIN IMMEDIATE")
        yield


SLOW_STEPS = {
    "reading": (FileReader, "read", lambda _, path: path.startswith("many/")),
    "rename search": (rows, "resemblances", lambda _, gone, new: gone),
    "counting": (rows, "line_counts", lambda _, pairs: len(pairs) > 1),
}


@pytest.mark.parametrize("step", SLOW_STEPS)
def test_a_file_is_recorded_while_another_batch_is_stuck(repo, watch, stall, step, monkeypatch):
    monkeypatch.setattr(rows, "plain_edit", lambda *_: None)  # Or these files would be counted as they are read.
    running = watch(repo)
    with stall(*SLOW_STEPS[step]) as reached:
        with running.paused():
            repo.shell("rm b.py; mkdir many; for n in $(seq 200); do echo $n > many/$n.py; done")
        assert reached()
        for content in "123":
            repo.edit("a.py", content)
        assert len(repo.changes()) == 3
    assert len(running.new_rows()) == 204


def test_a_state_in_a_stuck_batch_is_journaled_ahead_of_the_next_one_and_only_once(repo, watch, stall):
    running = watch(repo)
    with stall(rows, "resemblances", lambda _, gone, new: gone) as reached:
        with running.paused():
            repo.shell("echo 1 > a.py; mv b.py c.py; echo gamma >> c.py")
        assert reached()
        repo.shell("echo 2 | tee a.py c.py")
        repo.changes(at_least=4)
    running.settle()
    assert states_of(repo, "a.py") == [b"1\n", b"2\n"]
    assert states_of(repo, "c.py") == [b"alpha\nbeta\ngamma\n", b"2\n"]
    assert [row["kind"] for row in repo.changes() if row["path"] == "b.py"] == ["deleted"]


def test_a_slow_reader_never_reports_an_old_state_after_a_newer_one(repo, watch, stall):
    running = watch(repo)
    with stall(FileReader, "read", lambda _, path: path == "z.py") as reached:
        with running.paused():
            repo.shell(": > b.py; echo old > 0.py; echo 1 > z.py")
        assert reached()
        repo.edit("0.py", "new\n")
    running.settle()
    assert states_of(repo, "0.py")[-1] == b"new\n"


def test_every_state_is_recorded_while_other_events_keep_the_batch_open(repo, watch):
    running = watch(repo, quiet_window_ms=200, batch_hard_cap_ms=60_000)
    repo.edit("a.py", "0")
    enough = threading.Event()

    def keep_busy():
        while not enough.wait(0.005):
            repo.write("b.py", "busy")

    busy = threading.Thread(target=keep_busy)
    busy.start()
    try:
        for content in "123":
            repo.edit("a.py", content)
    finally:
        enough.set()
        busy.join()
    running.settle()
    assert states_of(repo, "a.py") == [b"0", b"1", b"2", b"3"]


def test_a_large_file_has_its_row_first_and_a_coarse_count_afterwards(repo, watch, stall, monkeypatch):
    monkeypatch.setattr(edits, "LARGE_PAIR_SECONDS", 0.001)
    lines = [f"line {number}\n" for number in range(80_000)]
    repo.write("big.json", "".join(lines))
    running = watch(repo)
    with stall(rows, "line_counts", lambda _, pairs: pairs):
        assert counts(repo.edit("big.json", "".join(lines[::2] + lines[1::2]))) == (None, None)
    running.until(lambda: repo.changes()[0]["measured"])
    (change,) = ask_journal(repo, Journal.changes)
    assert (change.coarse, change.added, change.removed) == (True, 79_998, 79_998)


def test_a_large_batch_is_journaled_in_parts_with_its_renames_whole(repo, watch, monkeypatch):
    monkeypatch.setattr(batch_writer, "_ROWS_PER_BATCH", 10)
    repo.shell("mkdir old; for n in $(seq 25); do echo $n > old/$n.py; done")
    running = watch(repo)
    repo.shell("mv old new")
    moved = running.new_rows()
    assert ([row["kind"] for row in moved], len({row["batch_id"] for row in moved})) == (["renamed"] * 25, 3)


def test_a_locked_journal_is_waited_for_and_no_state_is_lost_meanwhile(repo, watch):
    running = watch(repo)
    with locked(repo):
        for content in ("1", "22", "333"):
            repo.write("a.py", content)
            running.until(lambda content=content: running.recorder._batch_writer.size("a.py") == len(content))
        running.until(lambda: "locked" in (running.recorder.health.trouble or ""))
    running.settle()
    assert states_of(repo, "a.py") == [b"1", b"22", b"333"]
    assert running.recorder.health.trouble is None


def test_stopping_gives_up_on_a_journal_that_stays_locked(repo, watch, monkeypatch):
    monkeypatch.setattr(recorder, "BUSY_SECONDS", 0.1)
    running = watch(repo)
    with locked(repo):
        repo.write("a.py", "1")
        running.call(running.recorder.catch_up())
        running.stop()
    watch(repo)
    assert states_of(repo, "a.py") == [b"1"]


def test_only_rows_that_follow_a_gap_say_so(repo, watch):
    running = watch(repo)
    repo.edit("a.py", "heard")
    running.stop()
    repo.write("a.py", "while nobody looked")
    watch(repo, poll=True)
    repo.edit("a.py", "polled")
    assert [change.batch.after_gap for change in ask_journal(repo, Journal.changes)] == [False, True, False]
