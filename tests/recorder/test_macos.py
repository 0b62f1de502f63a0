"""What only macOS needs: names that ignore case, writers that cannot be seen, dropped events and its own SQLite."""

import os
import sqlite3
import threading
import unicodedata
from contextlib import closing
from types import SimpleNamespace

import pytest

from diffwalker.base import database
from diffwalker.files.observer import report_dropped_fsevents
from diffwalker.lifecycle.locate import real_path
from diffwalker.recorder import capture
from tests.recorder.macos import ignore_case_in
from tests.recorder.marks import macos_only
from tests.recorder.running import counts

COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "café.py") for form in ("NFC", "NFD"))


@macos_only
@pytest.mark.parametrize(
    ("old", "new"), [("button.py", "Button.py"), (COMPOSED, DECOMPOSED), ("ui/a.py", "UI/a.py")], ids=ascii
)
def test_a_name_that_changes_only_in_spelling_is_a_rename(repo, watch, old, new):
    repo.write(old, "1\n")
    running = watch(repo)
    os.rename(*(repo.path / name.partition("/")[0] for name in (old, new)))
    assert (repo.path / old).exists()
    assert running.news() == [f"renamed {old} {new}"]
    repo.write(new, "2\n")
    running.reconcile()
    assert running.news() == [f"modified {new}"]


def test_a_workspace_has_one_name_however_it_is_typed(folder, tmp_path, monkeypatch):
    (folder.path / DECOMPOSED).mkdir()
    ignore_case_in(monkeypatch, tmp_path)
    assert real_path(folder.path.with_name("WORK") / COMPOSED.upper() / "New") == folder.path / DECOMPOSED / "New"


@macos_only
@pytest.mark.parametrize("written", [b"", b"x" * 8192], ids=len)
def test_a_file_that_looks_unfinished_is_waited_for(repo, watch, monkeypatch, written):
    monkeypatch.setattr(capture, "_DOUBT_WINDOWS", 1000)
    running = watch(repo)
    with open(repo.path / "a.py", "wb", buffering=0) as slow:
        slow.write(written)
        repo.edit("b.py", "1\n")
        repo.edit("b.py", "2\n")
        slow.write(b"one\ntwo\nthree\n# new\n")
    assert [row["unsettled"] for row in running.new_rows() if row["path"] == "a.py"] == [0]


@macos_only
def test_a_file_that_stays_emptied_is_recorded_and_flagged_but_a_new_empty_one_is_not(repo, watch):
    running = watch(repo)
    repo.shell(": > b.py; touch __init__.py")
    rows = {row["path"]: (counts(row), row["unsettled"]) for row in running.new_rows()}
    assert rows == {"b.py": ((0, 2), 1), "__init__.py": ((0, 0), 0)}


@macos_only
def test_a_gitignore_that_may_be_half_written_lets_nothing_in(repo, watch, monkeypatch):
    monkeypatch.setattr(capture, "_DOUBT_WINDOWS", 60)
    repo.shell("mkdir out; echo 1 | tee out/built.js debug.log; printf 'out/\\n*.log\\n' > .gitignore")
    running = watch(repo)
    with open(repo.path / ".gitignore", "w") as slow:
        repo.write("debug.log", "noise\n")
        running.source.catch_up()
        running.call(running.recorder.catch_up(patiently=True))
        running.reconcile()
        running.call(running.recorder.catch_up(patiently=True))
        slow.write("out/\n*.log\n*.tmp\n")
    assert running.news() == ["modified .gitignore"]


@pytest.mark.parametrize(("flags", "lost"), [(0x1000, False), (0x1, True), (0x3, True), (0x5, True)])
def test_dropped_fsevents_count_as_lost(flags, lost):
    delivered, reported = [], threading.Event()
    emitter = SimpleNamespace(events_callback=lambda *events: delivered.append(events))
    report_dropped_fsevents(emitter, reported.set)
    emitter.events_callback([b"/work"], [1], [flags], [7])
    assert (reported.is_set(), delivered) == (lost, [([b"/work"], [1], [flags], [7])])


def test_a_database_without_its_log_file_opens_where_read_only_connections_cannot_make_one(tmp_path, monkeypatch):
    path, connect = str(tmp_path / "a.sqlite"), sqlite3.connect
    database.connect(path, ("CREATE TABLE t (x)",)).close()

    def as_apple_does(address, **options):
        refused = address.endswith("mode=ro") and not os.path.exists(f"{path}-wal")
        return connect(database.uri(f"{path}-nowhere", "ro") if refused else address, **options)

    monkeypatch.setattr(sqlite3, "connect", as_apple_does)
    with closing(database.open_existing(path, "ro")) as connection:
        assert connection.execute("SELECT count(*) FROM t").fetchall() == [(0,)]
        with pytest.raises(sqlite3.OperationalError, match="readonly"):
            connection.execute("INSERT INTO t VALUES (1)")


def test_commits_ask_for_a_full_flush(tmp_path):
    path = str(tmp_path / "a.sqlite")
    for connection in (database.connect(path, ("CREATE TABLE t (x)",)), database.open_existing(path, "rw")):
        with closing(connection):
            assert connection.execute("PRAGMA fullfsync").fetchall() == [(1,)]
