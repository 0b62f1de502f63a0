"""What becomes of a `walk` pane as writers come and go, and as its session is reset beneath it."""

import os
import shutil
from pathlib import Path

from tests.session.faults import DISK_FULL
from tests.support.stick import CODEX, Stick
from tests.support.waiting import wait_for


def recording(workspace, pane):
    pane.until(lambda: workspace.writer_pid() == pane.process.pid)
    return pane


def test_a_second_pane_attaches_and_follows_and_takes_over_when_the_first_quits(repo, terminal):
    first = recording(repo, terminal(repo))
    session = repo.session_id()
    repo.edit("early.py", "before the second pane\n")

    second = terminal(repo, "walk", program="tt").sees("nothing was reset", "attached", "early.py")
    repo.edit("late.py", "seen by both\n")
    first.sees("seen by both")
    second.sees("seen by both")
    first.quit()

    recording(repo, second)
    repo.write("last.py", "after the takeover\n")
    second.sees("after the takeover", "early.py", without="Taking over")
    assert b"The recorder quit" in second.raw and repo.session_id() == session


def test_one_of_two_panes_takes_over_from_a_killed_writer_without_a_reset(repo, terminal):
    writer = repo.watch()
    session = repo.session_id()
    repo.edit("a.py", "before the kill\n")
    panes = [terminal(repo), terminal(repo)]
    for pane in panes:
        pane.sees("before the kill")

    writer.kill()
    writer.wait()
    repo.write("b.py", "with nobody recording\n")

    for pane in panes:
        pane.sees("with nobody recording", without="Taking over")
    (successor,) = (pane for pane in panes if pane.process.pid == wait_for(repo.writer_pid))
    assert b"The recorder is gone" in successor.raw
    assert repo.session_id() == session and [row["path"] for row in repo.changes()] == ["a.py", "b.py"]


def test_a_pane_waits_out_a_suspended_writer(repo, terminal):
    writer = repo.watch()
    pane = terminal(repo).sees("attached")
    with repo.suspended(writer.pid):
        repo.write("a.py", "while it slept\n")
        assert pane.sees("not responding").cell("not responding").bg != "default"
    pane.sees("while it slept", without="not responding")
    assert repo.writer_pid() == writer.pid


def test_stop_leaves_a_pane_open_and_restart_keeps_it_the_writer(repo, terminal):
    pane = recording(repo, terminal(repo))
    session = repo.session_id()
    assert f"in its pane (pid {pane.process.pid})" in repo.run("watch", "restart").out
    repo.edit("a.py", "after the restart\n")

    repo.run("watch", "stop")
    pane.sees("stopped by `watch stop`", "Press S", "after the restart")
    repo.run("restore", 1)  # It records for a moment, which is no reason for the pane to.
    repo.write("b.py", "while stopped\n")
    pane.sees("2 changes", "stopped by `watch stop`")
    assert repo.status()["state"] == "stopped"

    recording(repo, pane.press("S")).sees("while stopped", without="Press S")
    assert repo.session_id() == session


def test_a_pane_does_not_take_over_from_a_writer_that_ran_out_of_disk(repo, terminal, saboteur, tmp_path):
    writer = repo.watch()
    repo.edit("a.py", "the last good batch\n")
    pane = terminal(repo).sees("the last good batch")
    with saboteur.striking(tmp_path / "data", DISK_FULL, at=1):
        repo.write("b.py", "did not fit\n")
        assert writer.wait() == 1
    pane.sees("disk is full", "Press S", "the last good batch")
    assert b"Taking over" not in pane.raw
    pane.press("S").sees("did not fit", without="disk is full")


def test_a_reset_beneath_panes_loses_neither_a_note_nor_a_draft(repo, terminal, tmp_path):
    writer = recording(repo, terminal(repo))
    repo.edit("old.py", "old session\n")
    reader = terminal(repo).sees("old session")
    writer.sees("old session").press("enter").type("A sent note").sees("A sent note").press("ctrl d").sees("Note saved")
    reader.press("enter").type("A draft in hand").sees("A draft in hand")

    repo.run("watch", "reset")
    repo.write("new.py", "new session\n")

    for pane in (writer, reader):
        pane.sees("new session", without="old.py")
        assert b"was reset" in pane.raw
    assert any("A draft in hand" in Path(saved).read_text() for saved in tmp_path.glob("data/watch/saved/*"))
    assert [note["body"] for note in repo.json("inbox")] == ["A sent note"]
    reader.press("enter").type("In the new one").sees("In the new one").press("ctrl d")
    assert wait_for(repo.notes) == ["In the new one"]


def test_a_stopped_pane_follows_the_next_writer_into_another_store(repo, terminal, tmp_path):
    pane = recording(repo, terminal(repo))
    repo.edit("old.py", "first store\n")
    repo.run("watch", "stop")
    repo.watch("--store", repo.use_store(tmp_path / "second"))
    repo.write("new.py", "second store\n")
    pane.sees("second store", without=("old.py", "Press S"))


def test_resume_opens_read_only_while_the_workspace_is_gone(repo, workspace_at, terminal, tmp_path):
    repo.session()
    repo.path.rename(tmp_path / "moved")

    pane = terminal(workspace_at("elsewhere"), "--resume", repo.path).sees("no longer exists", "a.py", "two")
    assert repo.writer_pid() is None

    (tmp_path / "moved").rename(repo.path)
    repo.write("b.py", "back again\n")
    pane.press("S").sees("back again", without="no longer exists")


def test_resume_opens_read_only_when_the_named_room_is_gone(repo, terminal, tmp_path, monkeypatch):
    stick = Stick(tmp_path, monkeypatch)
    session = repo.session("--room", stick.open_room(repo.path, CODEX))
    stick.delete_room()

    terminal(repo, "--resume").sees("no open Talking Stick room", "a.py", "two").quit()
    assert (repo.session_id(), repo.writer_pid()) == (session, None)


def test_a_resumed_session_that_cannot_catch_up_stays_open_for_review(repo, terminal):
    repo.session()
    repo.write("b.py", "x" * 2000)
    terminal(repo, "--resume", max_store_bytes=1000).sees("max_store_bytes", "a.py", "two").quit()

    fresh = terminal(repo, max_store_bytes=1000)
    assert fresh.ended() == 1 and b"max_store_bytes" in fresh.raw


def test_an_archive_is_reviewed_anywhere_and_takes_no_notes(repo, workspace_at, terminal, tmp_path):
    repo.session()
    repo.note("A remark from before.")
    archive = tmp_path / "session.tar.gz"
    repo.run("watch", "archive", "--to", archive)
    written = archive.read_bytes()
    shutil.rmtree(repo.path)
    shutil.rmtree(tmp_path / "data")

    pane = terminal(workspace_at("elsewhere"), "--open", archive).sees(
        "read-only", "a.py", "two", "A remark from before."
    )
    pane.press("enter").sees("takes no notes").quit()

    assert archive.read_bytes() == written and not os.listdir(tmp_path / "scratch")
    assert not (tmp_path / "data/watch/workspaces").exists()
