"""Floods, stalls, jumps and files that fail: none may end the session or cost an edit."""

import hashlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from diffwalker.base.settings import Settings
from diffwalker.files import ignoring
from diffwalker.files.classify import Classifier
from diffwalker.files.ignoring import PlainRules
from diffwalker.files.reading import FileReader
from diffwalker.recorder import file_events
from diffwalker.store.journal import Journal
from tests.recorder.marks import linux_only
from tests.recorder.running import ask_journal, body, counts
from tests.support import bodies
from tests.support.waiting import wait_for

pytestmark = linux_only


def suspend(process):
    process.send_signal(signal.SIGSTOP)
    wait_for(lambda: Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2].startswith("T"))


def test_a_suspended_writer_whose_kernel_queue_overflowed_catches_up_at_once(repo):
    queue_length = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    repo.write("old/f.py", "moves\n")
    writer = repo.watch(reconcile_interval_ms=3_600_000)
    suspend(writer)
    with open(repo.path / "a.py", "w") as straddling:
        # Two files in turn, because the kernel merges an event with an equal one before it.
        flood = [str(repo.path / name) for name in ("a.py", "b.py")]
        for number in range(queue_length + 10):
            os.utime(flood[number % 2])
        straddling.write("its close is lost\n")
    repo.shell("rm b.py; mv old new; mkdir unheard; echo 1 > unheard/g.py")
    writer.send_signal(signal.SIGCONT)
    rows = {row["path"]: row for row in repo.changes(at_least=4)}
    assert {path: (row["kind"], row["unsettled"]) for path, row in rows.items()} == {
        "a.py": ("modified", 0),
        "b.py": ("deleted", 0),
        "new/f.py": ("renamed", 0),
        "unheard/g.py": ("added", 0),
    }
    assert rows["unheard/g.py"]["source"] == "reconcile"
    assert [repo.edit(name, "heard\n")["source"] for name in ("unheard/g.py", "new/f.py")] == ["fs_watch"] * 2
    assert repo.json("watch", "status")[0]["state"] == "watching"


def test_a_stall_opens_the_window_of_an_edit_where_the_stall_began(repo, watch, monkeypatch):
    monkeypatch.setattr(file_events, "STALL_SECONDS", 0.6)
    running = watch(repo)
    with running.paused():
        stalled_at = time.time()
        wait_for(lambda: time.time() > stalled_at + 0.6)
        repo.write("a.py", "by whoever held the stick meanwhile\n")
    running.settle()
    (change,) = ask_journal(repo, Journal.changes)
    assert change.batch.opened_at <= stalled_at and change.batch.after_gap


@pytest.mark.parametrize("jump", [3600, -3600])
def test_a_jump_of_the_clock_neither_stalls_nor_mislabels_a_batch(repo, watch, monkeypatch, jump):
    repo.commit()
    repo.git("checkout", "-q", "HEAD~")
    running = watch(repo)
    wall_clock = time.time
    with open(repo.path / "a.py", "w") as straddling:
        repo.edit("b.py", "before\n")
        monkeypatch.setattr(time, "time", lambda: wall_clock() + jump)
        repo.edit("b.py", "after\n")
        straddling.write("across\n")
    running.reconcile()
    rows = [(row["path"], row["source"], row["unsettled"], row["head_move"]) for row in running.new_rows()]
    assert rows == [(path, "fs_watch", 0, None) for path in ("b.py", "b.py", "a.py")]
    assert repo.rows("SELECT * FROM change_batches WHERE opened_at > closed_at") == []
    assert running.recorder.health.polling is None


def test_a_file_appended_to_without_pause_is_flagged_and_holds_up_nobody(repo, watch):
    running = watch(repo, unsettled_cap_ms=300, batch_hard_cap_ms=100)
    with subprocess.Popen(
        ["bash", "-c", "exec >> log.txt; while :; do echo line; sleep 0.002; done"], cwd=repo.path
    ) as appender:
        try:
            running.until(lambda: len(repo.changes()) >= 2)
            assert {(row["path"], row["unsettled"]) for row in repo.changes()} == {("log.txt", 1)}
            assert repo.edit("a.py", "in between\n")["unsettled"] == 0
        finally:
            appender.kill()
    final = hashlib.sha256((repo.path / "log.txt").read_bytes()).hexdigest()
    running.until(lambda: ask_journal(repo, Journal.heads)["log.txt"].version.sha256 == final)


def test_an_unreadable_file_or_folder_is_neither_changed_nor_deleted(repo):
    repo.write("locked/f.py", "1\n")
    repo.write("secret.py", "1\n").chmod(0)
    # Root reads anything, unless it gives up that right.
    humbly = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else ["env"]
    writer = repo.spawn(*humbly[1:], "diffwalker", "watch", "start", program=humbly[0])
    wait_for(lambda: repo.writer_pid() == writer.pid)
    assert ask_journal(repo, Journal.info).skipped == 1

    suspend(writer)
    repo.shell("echo 2 | tee -a a.py locked/f.py; chmod 0 a.py locked; echo 2 >> b.py")
    writer.send_signal(signal.SIGCONT)
    assert [row["path"] for row in repo.changes(at_least=1)] == ["b.py"]
    repo.shell("chmod 644 a.py secret.py; chmod 755 locked")
    assert sorted((row["path"], row["kind"], counts(row)) for row in repo.changes(at_least=4)[1:]) == [
        ("a.py", "modified", (1, 0)),
        ("locked/f.py", "modified", (1, 0)),
        ("secret.py", "added", (1, 0)),
    ]


def test_a_lost_blob_costs_only_its_line_counts(repo, watch):
    running = watch(repo)
    for sha256 in bodies.digests(repo.store):
        bodies.lose(repo.store, sha256)
    with running.paused():
        repo.shell("echo 1 > a.py; rm b.py; echo 2 > c.py")
    rows = {row["path"]: counts(row) for row in running.new_rows()}
    assert rows == {"a.py": (None, None), "b.py": (None, None), "c.py": (1, 0)}
    assert counts(repo.edit("a.py", "1\n2\n")) == (1, 0)


def test_a_damaged_body_is_stored_again_when_its_content_comes_back(repo, watch):
    watch(repo)
    repo.edit("a.py", "whole\n")
    bodies.damage(repo.store, hashlib.sha256(b"whole\n").hexdigest())
    assert body(repo, repo.edit("b.py", "whole\n")["after_version_id"]) == b"whole\n"


def test_folders_that_go_deeper_than_a_path_can_reach_end_nothing(repo, watch):
    running = watch(repo)
    with running.paused():
        repo.shell(f"for level in $(seq 20); do mkdir {'n' * 250}; cd {'n' * 250}; echo $level > f.py; done")
    assert len(running.new_rows()) >= 10
    assert ask_journal(repo, Journal.info).skipped >= 1
    assert running.recorder.health.trouble is None
    assert counts(repo.edit("a.py", "still recording\n")) == (1, 3)
    repo.shell(f"rm -r {'n' * 250}")
    running.settle()
    assert ask_journal(repo, Journal.info).skipped == 0


def test_a_very_deep_tree_takes_few_calls_of_git_and_keeps_to_its_rules(repo, watch, monkeypatch):
    deep, calls, git = "d/" * 1100, [], ignoring.workspace_git
    monkeypatch.setattr(ignoring, "workspace_git", lambda *words, **more: calls.append(words) or git(*words, **more))
    repo.write(".gitignore", "out/\n")
    running = watch(repo)
    try:
        with running.paused():
            repo.shell(f"mkdir -p {deep}out; echo 1 | tee {deep}f.py {deep}out/built.py")
        assert running.news() == [f"added {deep}f.py"]
        assert len(calls) < 50
    finally:
        repo.shell("rm -rf d")  # Too deep for pytest's own clearing up.


def test_a_file_deeper_than_python_recurses_is_judged_and_read(folder):
    deep = "d/" * 1100
    try:
        folder.shell(f"mkdir -p {deep}; echo 1 > {deep}f.py")
        assert PlainRules(folder.path, "").rejected([deep + "f.py"]) == set()
        assert FileReader(str(folder.path), Classifier(Settings())).read(deep + "f.py")[1] == b"1\n"
    finally:
        folder.shell("rm -rf d")  # Too deep for pytest's own clearing up.


@pytest.mark.slow
def test_a_burst_of_files_arrives_whole(repo, watch):
    running = watch(repo, batch_hard_cap_ms=100)
    contents = {f"p{number // 100}/f{number}.py": b"%d\n" % number for number in range(2000)}
    for name, content in contents.items():
        repo.write(name, content)
    rows = running.new_rows()
    assert len(rows) == len(contents)
    assert {row["path"]: body(repo, row["after_version_id"]) for row in rows} == contents
