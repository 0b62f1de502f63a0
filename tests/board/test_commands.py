"""`watch start --all` and `board`."""

from tests.agents.players import Agent
from tests.board.conftest import TEN_LINES
from tests.support.waiting import wait_for
from tests.support.workspace import Workspace

FIXED_KEYS = {"workspace", "branch", "state", "agents", "needs_you", "unreviewed", "flags", "open_notes", "overlaps"}


def rows(workspace):
    return {row["name"]: row for row in workspace.json("board")}


def test_one_process_records_every_worktree_and_resets_none(repo, worktree, tmp_path):
    kept, busy = worktree("kept"), worktree("busy")
    earlier = kept.watch()
    kept.edit("ten.txt", TEN_LINES.replace("line 1", "kept"))
    kept.run("watch", "stop")
    earlier.wait()
    own_writer = busy.watch()
    board = repo.watch("--all")
    wait_for(lambda: kept.writer_pid() == board.pid)
    assert busy.writer_pid() == own_writer.pid
    assert [row["path"] for row in kept.changes()] == ["ten.txt"]

    nested = worktree("nested", folder=".claude/worktrees")
    nested.write("ten.txt", TEN_LINES.replace("line 1", "at once"))
    nested.commit()
    nested.write("a.py", "and more\n")
    assert [row["path"] for row in nested.changes(2)] == ["ten.txt", "a.py"]
    wait_for(lambda: nested.writer_pid() == board.pid)
    repo.edit("b.py", "the only change here\n")
    assert [row["path"] for row in repo.changes()] == ["b.py"]

    Agent("claude", nested).send("PermissionRequest", tool_name="Bash", tool_input={"command": "make"})
    with Workspace(tmp_path / "unrelated") as unrelated:
        unrelated.watch()
        listed = rows(repo)
    assert list(listed) == ["nested", "main", "busy", "kept", "unrelated"]
    first = listed["nested"]
    assert first.keys() >= FIXED_KEYS
    assert (first["needs_you"], first["unreviewed"], first["overlaps"]) == (True, 2, ["ten.txt"])
    assert [(agent["name"], agent["state"]) for agent in first["agents"]] == [("claude", "waiting")]
    assert "conflicts with kept: ten.txt" in repo.run("board").out

    repo.git("worktree", "remove", "--force", str(kept.path))
    wait_for(lambda: kept.writer_pid() is None)
    assert (rows(repo)["kept"]["state"], rows(repo)["kept"]["unreviewed"]) == ("removed", 1)
    assert "Stopped recording 3 worktrees" in repo.run("watch", "stop", "--all").out
    assert board.wait() == 0


def test_a_broken_workspace_and_the_limit_cost_only_their_rows(repo, worktree):
    broken, sound, extra = worktree("a-broken"), worktree("b-sound"), worktree("c-extra")
    writer = broken.watch()
    broken.run("watch", "stop")
    writer.wait()
    broken.store.journal.write_bytes(b"not a database" * 100)
    told = repo.run("watch", "start", "--all", "--background", env={"TALKING_STICK_WATCH_MAX_WORKSPACES": "3"}).out
    try:
        assert "a-broken: broken." in told
        assert "1 workspace. A board holds 3; raise `max_workspaces`" in told
        sound.edit("a.py", "recorded\n")
        states = {name: row["state"] for name, row in rows(repo).items()}
        assert states == {"a-broken": "broken", "main": "watching", "b-sound": "watching", "c-extra": "none"}
    finally:
        repo.run("watch", "stop", "--all")
    assert broken.store.journal.read_bytes() == b"not a database" * 100
    assert not extra.store.journal.exists()


def test_all_takes_no_option_that_resets(repo):
    assert "--all resumes" in repo.run("watch", "start", "--all", "--force", expect=2).err
