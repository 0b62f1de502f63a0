"""Starting a session: resetting, resuming, attaching and racing to be its writer."""

import shutil
import signal

from diffwalker.store.marks import MarkStore
from diffwalker.store.registry import registry_path
from tests.session.launched import execute
from tests.support import bodies
from tests.support.stick import CODEX, Stick
from tests.support.waiting import wait_for
from tests.support.workspace import query


def test_a_plain_start_scrubs_the_previous_session_and_says_what_went(repo):
    old = repo.session()
    repo.note("Delivered before the wipe.")
    draft = repo.draft("Half a thought\nand more")
    repo.with_notebook(lambda notebook: notebook.save_draft(draft))
    old_body = repo.changes()[0]["before_version_id"][:64]
    (repo.store.projection / "stale").mkdir(parents=True)

    writer = repo.watch(reset_grace_ms=0)

    assert repo.session_id() != old
    assert (repo.changes(), repo.notes(), repo.rows("SELECT * FROM drafts")) == ([], [], [])
    assert old_body not in bodies.digests(repo.store) and not (repo.store.projection / "stale").exists()
    wait_for(lambda: not repo.retired("*"))
    assert "Cleared the previous session: 1 change, 1 note. That includes 1 open thread." in writer.out
    saved = writer.out.partition("Saved 1 unsent draft to ")[2].splitlines()[0]
    assert "Half a thought\nand more" in (repo.path / saved).read_text()
    assert [note["body"] for note in repo.json("inbox")] == ["Delivered before the wipe."]
    assert [row["current_session_id"] for row in query(registry_path(), "SELECT * FROM watch_workspaces")] == [
        repo.session_id()
    ]


def test_resume_keeps_notes_and_position_and_labels_what_it_missed_as_recovered(repo):
    session = repo.session()
    repo.note("Still here.")
    repo.with_notebook(lambda notebook: MarkStore(notebook).save_position({"seq": 1}))
    repo.write("c.py", "new\n")
    (repo.path / "b.py").unlink()

    repo.start("--resume")

    assert repo.session_id() == session and repo.notes() == ["Still here."]
    assert repo.with_notebook(lambda notebook: MarkStore(notebook).position()) == {"seq": 1}
    assert [(row["path"], row["kind"], row["source"]) for row in repo.changes()] == [
        ("a.py", "modified", "fs_watch"),
        ("b.py", "deleted", "reconcile"),
        ("c.py", "added", "reconcile"),
    ]


def test_resume_with_nothing_to_resume_says_so(folder, tmp_path):
    out = folder.start("--resume", "--archive", tmp_path / "none.tar.gz").out
    assert "no session to resume" in out and "no session to archive" in out
    assert folder.status()["files"] == 2


def test_a_second_start_attaches_from_anywhere_in_the_workspace(repo, tmp_path):
    writer = repo.watch()
    session = repo.session_id()
    repo.edit("src/c.py", "new\n")
    (tmp_path / "link").symlink_to(repo.path)

    for arguments, cwd in ((["--force"], repo.path), ([], repo.path / "src"), ([tmp_path / "link"], tmp_path)):
        out = repo.run("watch", "start", *arguments, cwd=cwd).out
        assert f"Attached to the running recorder (pid {writer.pid}); nothing was reset." in out

    assert (repo.session_id(), len(repo.changes()), repo.writer_pid()) == (session, 1, writer.pid)


def test_ten_racing_starters_yield_one_writer_and_one_reset(repo):
    repo.session()
    starters = [repo.spawn("watch", "start") for _ in range(10)]
    wait_for(lambda: sum(starter.poll() is None for starter in starters) <= 1)

    (writer,) = (starter for starter in starters if starter.poll() is None)
    assert repo.writer_pid() == writer.pid and "Cleared" in writer.out
    for reader in set(starters) - {writer}:
        assert reader.returncode == 0, reader.err
        assert f"(pid {writer.pid}); nothing was reset" in reader.out and "Cleared" not in reader.out
    assert repo.edit("b.py", "after the race\n")["change_seq"] == 1


def test_a_killed_writer_is_replaced_while_its_lease_row_is_still_fresh(repo):
    killed = repo.watch()
    repo.edit("a.py", "first\n")
    killed.kill()
    killed.wait()
    execute(registry_path(), "UPDATE watcher_leases SET lease_expires_at = '2999-01-01T00:00:00.000Z'")
    status = repo.status()
    assert (status["state"], status["pid"], status["stop_reason"]) == ("stopped", None, "killed")

    repo.watch("--resume")

    assert repo.edit("a.py", "second\n")["change_seq"] == 2


def test_a_suspended_writer_is_not_replaced_and_misses_nothing(repo):
    writer = repo.watch()
    session = repo.session_id()
    with repo.suspended(writer.pid):
        repo.write("a.py", "while it slept\n")
        assert "may be suspended" in repo.run("watch", "start").out
        assert repo.status()["suspended"]
        impatient = repo.spawn("watch", "reset")
        wait_for(lambda: query(registry_path(), "SELECT * FROM writer_requests"))
        impatient.kill()  # Its request stays behind, and must not wipe the session later.
        assert f"kill -CONT {writer.pid}" in repo.refused("watch", "stop")
        impatient.wait()

    assert repo.changes(at_least=1)[0]["path"] == "a.py"
    repo.run("watch", "gc")  # Requests are served in order, so the others have had their turn.
    assert (repo.session_id(), repo.writer_pid()) == (session, writer.pid)


def test_only_a_named_room_conflicts_with_the_live_writers(repo, tmp_path, monkeypatch):
    stick = Stick(tmp_path, monkeypatch)
    other, ours = stick.open_room(tmp_path / "other", CODEX), stick.open_room(repo.path, CODEX)
    writer = repo.watch()
    repo.edit("a.py", "kept\n")

    for arguments, env in ((["--room", other], {}), ([], {"TT_ROOM": other}), (["--room", "unknown"], {})):
        refusal = repo.refused("watch", "start", *arguments, env=env)
        assert "Active-watcher conflict" in refusal and "watch stop" in refusal
    assert "Attached" in repo.run("watch", "start", "--room", ours).out
    assert (len(repo.changes()), repo.writer_pid()) == (1, writer.pid)


def test_a_named_room_that_vanishes_stops_a_headless_writer_and_costs_no_session(repo, tmp_path, monkeypatch):
    stick = Stick(tmp_path, monkeypatch)
    room = stick.open_room(repo.path, CODEX)
    writer = repo.watch("--room", room)
    session = repo.session_id()
    repo.write("a.py", "last words\n")
    stick.delete_room()

    assert writer.wait() == 0 and "room was closed" in writer.out
    assert repo.status()["stop_reason"] == "room gone" and len(repo.changes()) == 1
    assert "--room local" in repo.refused("watch", "start", "--room", room)
    assert "`walk --resume` opens it read-only" in repo.refused("watch", "start", "--resume")
    repo.run("restore", 1)
    repo.start("--resume", "--room", "local")
    assert (repo.session_id(), len(repo.changes())) == (session, 2)


def test_the_built_in_rooms_name_never_selects_another_workspace_to_reset(folder, workspace_at):
    session = folder.session()
    other = workspace_at("other")
    other.start("--room", "local")
    assert folder.session_id() == session and other.session_id()


def test_a_workspace_that_is_moved_away_stops_its_writer_and_keeps_its_journal(repo, tmp_path):
    writer = repo.watch()
    repo.edit("a.py", "kept\n")
    repo.path.rename(tmp_path / "moved")

    assert writer.wait() == 1 and "was deleted or moved" in writer.err
    assert "no folder" in repo.refused("watch", "start", repo.path, cwd=tmp_path)
    assert "opens it read-only" in repo.refused("watch", "start", "--resume", repo.path, cwd=tmp_path)
    shutil.move(tmp_path / "moved", repo.path)
    repo.start("--resume")
    assert len(repo.changes()) == 1


def test_each_signal_records_the_open_batch_before_the_writer_leaves(repo):
    for number in (signal.SIGINT, signal.SIGTERM):
        writer = repo.watch("--resume", quiet_window_ms=60_000, batch_hard_cap_ms=60_000)
        repo.write(f"{number.name}.py", "open batch\n")
        writer.send_signal(number)
        assert writer.wait() == 0 and "`walk --resume` reopens" in writer.out
        assert (repo.changes()[-1]["path"], repo.changes()[-1]["source"]) == (f"{number.name}.py", "fs_watch")
