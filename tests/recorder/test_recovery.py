"""Edits that no event told of: during the baseline, between sessions, and where events fail."""

import asyncio
import ctypes
import errno
import os
import sys
import threading
import time

import pytest

from diffwalker.files.discovery import Discovery
from diffwalker.files.events import EventSource
from diffwalker.files.observer import ObserverSource
from diffwalker.files.reading import FileReader
from diffwalker.recorder import file_events, recorder
from diffwalker.store.journal import Journal
from tests.recorder.marks import linux_only
from tests.recorder.running import ask_journal, body, counts
from tests.support import bodies
from tests.support.waiting import wait_for


@pytest.fixture(autouse=True)
def quick_polling(monkeypatch):
    monkeypatch.setattr(recorder, "_POLL_SECONDS", 0.05)


def test_an_edit_during_the_baseline_is_in_the_baseline_or_in_the_feed(repo, watch, monkeypatch):
    read, seen = FileReader.read, []

    def read_and_meddle(reader, path):
        result = read(reader, path)
        seen.append(path)
        if len(seen) == 1:
            repo.shell("echo edited | tee a.py b.py; mkdir late; echo new > late/c.py")
        return result

    monkeypatch.setattr(FileReader, "read", read_and_meddle)
    running = watch(repo)
    running.until(lambda: "late/c.py" in [row["path"] for row in repo.changes()])
    running.settle()
    versions = ask_journal(repo, Journal.baseline)
    versions |= {change.path: change.after for change in ask_journal(repo, Journal.changes)}
    contents = {path: body(repo, version.id) for path, version in versions.items()}
    assert contents == {"a.py": b"edited\n", "b.py": b"edited\n", "late/c.py": b"new\n"}


@linux_only
def test_the_baseline_waits_for_a_file_that_is_being_written_but_not_for_ever(repo, watch):
    with open(repo.path / "a.py", "wb", buffering=0) as endless:
        endless.write(b"first\n")
        running = watch(repo)
        assert ask_journal(repo, Journal.info).baseline_files == 2
        endless.write(b"second\n")
    assert [counts(row) for row in running.new_rows()] == [(1, 0)]


def test_resuming_recovers_what_happened_meanwhile_even_in_disguise(repo, watch):
    repo.write("old.py", "moves\n")
    watch(repo).stop()
    before = (repo.path / "a.py").stat()
    repo.write("a.py", "ONE\ntwo\nthree\n")
    os.utime(repo.path / "a.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    repo.shell("rm b.py; mkdir new; mv old.py new/; echo 1 > new/c.py")
    running = watch(repo)
    assert running.news() == ["added new/c.py", "deleted b.py", "modified a.py", "renamed old.py new/old.py"]
    assert {row["source"] for row in repo.changes()} == {"reconcile"}
    assert running.recorder.health.polling is None


@linux_only
def test_a_silent_source_is_found_out_and_polling_takes_over(repo, watch, monkeypatch):
    monkeypatch.setattr(file_events, "open_source", lambda root, listener: EventSource())
    running = watch(repo)
    repo.write("a.py", "unheard\n")
    assert running.recorder.health.polling is None
    running.reconcile()
    assert [row["source"] for row in running.new_rows()] == ["reconcile"]
    assert running.recorder.health.polling == "an edit raised no file event"
    assert repo.edit("b.py", "found by polling\n")["source"] == "reconcile"


@linux_only
def test_a_dropped_event_is_recovered_on_the_timer_and_events_earn_trust_again(repo, watch, monkeypatch):
    monkeypatch.setattr(file_events, "_BATCHES_TO_TRUST_AGAIN", 2)
    running = watch(repo, reconcile_interval_ms=100)
    with running.paused():
        repo.write("a.py", "unheard\n")
        running.drop_events()
    assert repo.changes(at_least=1)[0]["source"] == "reconcile"
    running.until(lambda: running.recorder.health.polling)
    assert [repo.edit("b.py", content)["source"] for content in "12"] == ["fs_watch"] * 2
    running.until(lambda: not running.recorder.health.polling)


def test_a_setting_forces_polling(repo, watch):
    running = watch(repo, poll=True)
    assert running.recorder.health.polling == "`poll` is set"
    assert repo.edit("deep/new.py", "1\n")["source"] == "reconcile"


@linux_only
def test_polling_too_waits_for_a_writer_and_keeps_nothing_that_it_read_early(repo, watch):
    running = watch(repo, poll=True)
    with open(repo.path / "a.py", "wb", buffering=0) as slow:
        for number in range(3):
            slow.write(b"%d\n" % number)
            repo.edit("b.py", f"{number}")
    running.until(lambda: "a.py" in [row["path"] for row in repo.changes()])
    assert [body(repo, row["after_version_id"]) for row in running.new_rows() if row["path"] == "a.py"] == [
        b"0\n1\n2\n"
    ]
    assert set(bodies.digests(repo.store)) == ask_journal(repo, Journal.stored_digests)


def failing_with(code):
    ctypes.set_errno(code)
    return -1


@linux_only
def test_running_out_of_watches_means_polling_until_there_are_enough(repo, watch, monkeypatch):
    from diffwalker.files import inotify

    add_watch = inotify.inotify_add_watch
    running = watch(repo)
    troubles = []

    def none_for_new_folders(descriptor, path, mask):
        troubles.append(running.source.trouble)
        return failing_with(errno.ENOSPC) if path.endswith(b"/new") else add_watch(descriptor, path, mask)

    monkeypatch.setattr(inotify, "inotify_add_watch", none_for_new_folders)
    repo.edit("new/f.py", "1\n")
    assert repo.edit("new/f.py", "2\n")["source"] == "reconcile"
    assert "max_user_watches" in running.recorder.health.polling
    assert None not in troubles[1:]

    monkeypatch.setattr(inotify, "inotify_add_watch", add_watch)
    running.until(lambda: not running.recorder.health.polling)
    assert repo.edit("new/f.py", "3\n")["source"] == "fs_watch"


@linux_only
def test_having_no_inotify_instance_means_polling(repo, watch, monkeypatch):
    monkeypatch.setattr("diffwalker.files.inotify.inotify_init", lambda: failing_with(errno.EMFILE))
    running = watch(repo)
    assert "max_user_instances" in running.recorder.health.polling
    assert repo.edit("a.py", "1\n")["source"] == "reconcile"


@linux_only
def test_the_stock_observer_serves_where_there_is_no_inotify_and_polling_when_it_dies(repo, watch, monkeypatch):
    monkeypatch.setitem(sys.modules, "diffwalker.files.inotify", None)
    repo.shell("echo out/ > .gitignore; mkdir out")
    running = watch(repo, quiet_window_ms=150)
    assert isinstance(running.source, ObserverSource)

    def after(script, rows):
        known = len(repo.changes())
        with running.paused():
            repo.shell(script)
        repo.changes(at_least=known + rows)
        return running.news()

    assert after("echo 1 > out/x.py; sed -i 1d a.py; git add a.py; chmod +x b.py", 2) == [
        "modified a.py",
        "modified b.py",
    ]
    assert after("mkdir -p x/y; echo 2 > x/y/f.py", 1) == ["added x/y/f.py"]
    assert after("mv x z", 1) == ["renamed x/y/f.py z/y/f.py"]
    assert after("mv z ../away; rm b.py", 2) == ["deleted b.py", "deleted z/y/f.py"]
    assert after("rm .gitignore", 2) == ["added out/x.py", "deleted .gitignore"]
    assert {row["source"] for row in repo.changes()} == {"fs_watch"}

    for emitter in running.source._observer.emitters:
        emitter.stop()
    running.until(lambda: running.recorder.health.polling == "file events stopped")
    assert repo.edit("a.py", "found by polling\n")["source"] == "reconcile"


def test_an_agent_may_write_before_the_baseline_is_read_since_git_holds_the_rest(repo, watch, monkeypatch):
    repo.write("c.py", "gone soon\n").chmod(0o600)
    repo.commit()
    repo.write("b.py", "not committed\n")
    wait_for(lambda: time.time() - (repo.path / "b.py").stat().st_ctime > 0.1)
    read, may_go_on = FileReader.read, threading.Event()

    def slow_read(reader, path):
        assert path == "b.py" or may_go_on.wait(20)
        return read(reader, path)

    walk, asked = Discovery.walk, threading.Event()
    monkeypatch.setattr(Discovery, "walk", lambda *arguments: asked.wait(20) and walk(*arguments))
    monkeypatch.setattr(FileReader, "read", slow_read)
    monkeypatch.setattr("diffwalker.recorder.scanner._FEW_TO_WAIT_FOR", 0)
    running = watch(repo, wait=False)
    wait_for(lambda: running.recorder)

    async def ask():
        waiting = asyncio.create_task(running.recorder.record_pending())
        await asyncio.sleep(0)
        asked.set()
        await waiting

    running.call(ask())
    repo.shell("echo new | tee a.py b.py; rm c.py")
    may_go_on.set()
    rows = running.ready().new_rows()
    assert {row["path"]: body(repo, row["before_version_id"]) for row in rows} == {
        "a.py": b"one\ntwo\nthree\n",
        "b.py": b"not committed\n",
        "c.py": b"gone soon\n",
    }
    assert [row["before_permissions"] for row in rows if row["path"] == "c.py"] == [0o600]
