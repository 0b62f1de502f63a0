"""`watch start --background`, `stop`, `restart`, `reset`, `status` and `gc`."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

from diffwalker.lifecycle.logs import MAX_LOG_BYTES, log_path
from diffwalker.store.registry import registry_path
from tests.session.launched import has_ended
from tests.support import bodies
from tests.support.stick import CODEX, Stick
from tests.support.stick_program import stamp
from tests.support.waiting import wait_for
from tests.support.workspace import Workspace, query, setting_variables

SLOW_BATCHES = {"quiet_window_ms": 60_000, "batch_hard_cap_ms": 60_000}


def test_a_background_writer_has_its_baseline_on_return_and_is_gone_when_stop_returns(repo):
    # The installed executable, on pipes: a writer that kept one open would hang whoever started it.
    started = Workspace.run(repo, "watch", "start", "--background", program="tt", env=setting_variables(SLOW_BATCHES))
    pid = repo.writer_pid()
    assert f"2 files (pid {pid}, log in {log_path(repo.path)})" in started.out
    assert os.getsid(pid) == pid and psutil.Process(pid).cwd() == "/"
    repo.write("a.py", "in the open batch\n")

    stopped = repo.run("watch", "stop")

    assert has_ended(pid) and f"Stopped the recorder (pid {pid})" in stopped.out
    assert [row["source"] for row in repo.changes()] == ["fs_watch"]
    assert "Watching" in (log := log_path(repo.path).read_text()) and "Stopped" in log
    assert "Nothing is recording" in repo.run("watch", "stop").out


def test_a_background_start_that_fails_says_so_on_the_terminal(repo):
    refusal = repo.refused("watch", "start", "--background", env=setting_variables({"max_files": 1}))
    assert "`max_files`" in refusal
    assert repo.status()["state"] == "stopped" and "max_files" in repo.status()["problem"]


def test_the_log_is_bounded(folder):
    flood = """
import logging, pathlib, sys
from diffwalker.lifecycle.logs import log_to_file
log_to_file(pathlib.Path(sys.argv[1]))
for number in range(500):
    logging.getLogger("diffwalker.test").warning("%d %s", number, "x" * 10_000)
"""
    subprocess.run([sys.executable, "-c", flood, folder.path], check=True)
    logs = list(log_path(folder.path).parent.iterdir())
    assert len(logs) == 2 and all(0 < log.stat().st_size <= MAX_LOG_BYTES for log in logs)
    assert " 499 x" in log_path(folder.path).read_text()


def test_racing_stops_all_succeed(repo):
    writer = repo.watch()
    stops = [repo.spawn("watch", "stop") for _ in range(5)]
    assert [(stop.wait(), stop.err) for stop in stops] == [(0, "")] * 5
    assert writer.wait() == 0 and not query(registry_path(), "SELECT * FROM writer_requests")


def test_a_headless_writer_stops_once_its_rooms_members_have_long_been_silent(repo, tmp_path, monkeypatch):
    stick = Stick(tmp_path, monkeypatch)
    stick.open_room(repo.path, CODEX)

    def last_seen(ago):
        with stick.writing() as database:
            database.execute("UPDATE room_members SET last_seen_at = ?", (stamp(ago),))

    last_seen(-3600)
    writer = repo.watch(idle_watcher_grace_ms=1)
    repo.edit("a.py", "still recording\n")
    last_seen(3600)

    assert writer.wait() == 0 and "idle_watcher_grace_ms" in writer.out
    assert repo.status()["stop_reason"] == "idle"


def test_restart_resumes_in_a_new_process_with_the_new_settings(repo):
    old = repo.watch()
    session = repo.session_id()
    repo.edit("a.py", "before the restart\n")

    repo.run("watch", "restart", env=setting_variables({"poll": "true"}))

    assert old.wait() == 0
    status = repo.status()
    assert (status["state"], status["session_id"]) == ("watching", session) and status["polling"]
    os.kill(status["pid"], 9)
    wait_for(lambda: has_ended(status["pid"]))
    repo.write("b.py", "while it was dead\n")
    repo.run("watch", "restart")
    assert [row["path"] for row in repo.changes()] == ["a.py", "b.py"]


def test_reset_has_a_live_writer_start_afresh(repo, tmp_path):
    writer = repo.watch()
    session = repo.session_id()
    repo.edit("a.py", "old session\n")

    assert "nothing was reset" in repo.refused("watch", "reset", "--archive", tmp_path / ("n" * 300)).lower()
    assert repo.session_id() == session and repo.edit("b.py", "still the old session\n")["change_seq"] == 2
    out = repo.run("watch", "reset", "--archive", tmp_path / "old.tar.gz").out

    assert "Archived" in out and "Cleared the previous session: 2 changes" in out
    assert repo.session_id() != session and repo.writer_pid() == writer.pid
    assert repo.edit("a.py", "new session\n")["change_seq"] == 1
    wait_for(lambda: not repo.retired())


def test_reset_without_a_writer_takes_a_baseline_and_leaves_nothing_running(repo):
    session = repo.session()
    repo.run("watch", "reset")
    status = repo.status()
    assert (status["state"], status["files"], status["changes"]) == ("stopped", 2, 0)
    assert status["session_id"] != session and not repo.retired()


def test_commands_that_read_never_meet_a_reset_half_done(repo, tmp_path):
    repo.watch("--store", repo.use_store(tmp_path / "store"))
    for _ in range(3):
        commands = [repo.spawn(*words.split()) for words in ("watch reset", "log", "watch status", "watch start")]
        assert [(command.wait(), command.err) for command in commands] == [(0, "")] * 4
        assert str(repo.store.path) in commands[2].out


def test_status_reports_each_state_and_every_workspace(repo, workspace_at, tmp_path):
    fixed = ("state", "pid", "session_id", "store", "files", "changes", "room")
    room = {"kind": "local", "id": "local", "owner": None}
    assert repo.status()["state"] == "none"
    for command in ("restart", "reset", "gc"):
        assert "has no session" in repo.refused("watch", command)
    writer = repo.watch()
    repo.edit("c.py", "new\n")
    status = repo.status()
    assert [status[key] for key in fixed] == [
        "watching",
        writer.pid,
        repo.session_id(),
        str(repo.store.path),
        3,
        1,
        room,
    ]
    assert f"watching (pid {writer.pid})" in repo.run("watch", "status").out

    broken = workspace_at("broken")
    broken.start()
    broken.store.journal.write_bytes(b"rubbish" * 1000)
    everywhere = {Path(row["workspace"]): row for row in repo.json("watch", "status", "--all", cwd=tmp_path)}
    assert everywhere[repo.path]["state"] == "watching" and "corrupt" in everywhere[broken.path]["problem"]


def test_commands_find_their_workspace_from_below_it_or_by_its_room(folder, tmp_path, monkeypatch):
    room = Stick(tmp_path, monkeypatch).open_room(folder.path, CODEX)
    (folder.path / "deep/er").mkdir(parents=True)
    writer = folder.watch()

    assert folder.status(cwd=folder.path / "deep/er")["pid"] == writer.pid
    assert "status --all" in folder.refused("watch", "stop", "--room", "unknown")
    folder.run("watch", "stop", "--room", room, cwd=tmp_path)
    assert writer.wait() == 0


def test_gc_removes_only_blobs_that_no_row_names(repo):
    writer = repo.watch()
    repo.edit("a.py", "wanted\n")
    wanted = bodies.digests(repo.store)
    for _ in ("with a writer", "without one"):
        bodies.keep(repo.store.blobs, b"orphan")
        assert repo.json("watch", "gc") == [{"blobs": 1, "bytes": 15}]  # As it was stored, with its frame.
        assert bodies.digests(repo.store) == wanted
        writer.kill()
        writer.wait()


def test_gc_stores_removes_what_was_abandoned_and_nothing_else(repo, workspace_at, tmp_path):
    live = repo.watch()
    killed, vanished = workspace_at("killed"), workspace_at("vanished")
    writer = killed.watch("--store", killed.use_store(tmp_path / "stores/killed"))
    writer.kill()
    writer.wait()
    vanished.start("--store", tmp_path / "stores/vanished")
    (tmp_path / "stores/vanished").rename(tmp_path / "stores/deleting-somebody-elses")
    (abandoned := repo.store.path.with_name("deleting-1700000000")).mkdir()

    (report,) = repo.json("watch", "gc", "--stores", cwd=tmp_path)

    assert (report["removed"], report["registry_rows"]) == ([str(abandoned)], 2)
    assert sorted(path.name for path in (tmp_path / "stores").iterdir()) == ["deleting-somebody-elses", "killed"]
    assert query(registry_path(), "SELECT pid FROM watcher_leases") == [{"pid": live.pid}]
    assert killed.status()["store"] == str(killed.store.path) and repo.edit("a.py", "still recording\n")


def test_changes_that_a_reset_took_from_git_do_not_count_as_recorded_since(repo):
    repo.git("switch", "-qc", "topic")
    repo.write("b.py", "committed\n")
    repo.commit()
    repo.session()
    repo.run("watch", "reset", "--base", "main")

    assert "Brought back the cleared session: 1 change." in repo.run("watch", "undo-reset").out


def test_command_says_that_it_waits_for_a_recorder_and_then_gives_up(repo):
    repo.watch(prelude="from diffwalker.lifecycle import writer as w; w.Writer._serve = lambda *_: w.asyncio.sleep(0)")
    impatient = "from diffwalker.lifecycle import requests; requests.SYNC_SECONDS = 0.5"
    early = "from diffwalker.workspace import workspace; workspace._NOTICE_SECONDS = 0"

    said = repo.run("turns", prelude=f"{impatient}; {early}")

    assert "Waiting for the recorder" in said.out + said.err and "does not answer" in said.out + said.err
