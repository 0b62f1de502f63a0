"""`watch start --all` and `board`."""

from tests.agents.players import Agent
from tests.board.conftest import TEN_LINES
from tests.support.waiting import wait_for
from tests.support.workspace import Workspace

FIXED_KEYS = {"workspace", "branch", "state", "agents", "needs_you", "unreviewed", "flags", "open_notes", "overlaps"}


def rows(workspace):
    return {row["name"]: row for row in workspace.json("board")}


def test_one_process_records_the_worktrees_that_have_no_writer_and_resets_none(repo, worktree):
    kept, busy = worktree("kept"), worktree("busy")
    earlier, own_writer = kept.watch(), busy.watch()
    kept.edit("a.py", "kept\n")
    earlier.terminate()
    earlier.wait()
    board = repo.watch("--all")
    wait_for(lambda: kept.writer_pid() == board.pid)
    assert busy.writer_pid() == own_writer.pid
    assert [(row["path"], row["source"]) for row in kept.changes()] == [("a.py", "fs_watch")]
    assert "Stopped recording 3 worktrees" in repo.run("watch", "stop", "--all").out
    assert board.wait() == 0


def test_a_new_worktree_is_recorded_from_its_first_edit_and_outlasts_its_folder(repo, worktree):
    repo.watch("--all")
    nested = worktree("nested", folder=".claude/worktrees")
    nested.write("b.py", "at once\n")
    nested.commit()
    nested.write("a.py", "and more\n")
    assert [row["path"] for row in nested.changes(2)] == ["b.py", "a.py"]
    wait_for(nested.writer_pid)
    repo.git("worktree", "remove", "--force", str(nested.path))
    wait_for(lambda: nested.writer_pid() is None)
    row = rows(repo)["nested"]
    assert (row["state"], row["unreviewed"]) == ("removed", 2)
    assert repo.changes() == []


def test_board_lists_those_in_need_first_and_other_projects_last(repo, worktree, tmp_path):
    nested, other = worktree("nested", folder=".claude/worktrees"), worktree("other")
    for each in (nested, other):
        each.write("ten.txt", TEN_LINES.replace("line 1", each.path.name))
    with Workspace(tmp_path / "unrelated") as unrelated:
        unrelated.spawn("watch", "start")
        repo.spawn("watch", "start", "--all")
        wait_for(lambda: all(each.writer_pid() for each in (repo, nested, other, unrelated)))
        Agent("claude", nested).send("PermissionRequest", tool_name="Bash", tool_input={"command": "make"})
        listed = rows(repo)
    assert list(listed) == ["nested", "main", "other", "unrelated"]
    first = listed["nested"]
    assert first.keys() >= FIXED_KEYS
    assert (first["needs_you"], first["unreviewed"], first["overlaps"]) == (True, 1, ["ten.txt"])
    assert [(agent["name"], agent["state"]) for agent in first["agents"]] == [("claude", "waiting")]
    assert listed["main"]["agents"] == []
    assert "conflicts with other: ten.txt" in repo.run("board").out


def test_a_broken_workspace_and_the_limit_cost_only_their_rows(repo, worktree):
    broken, sound, extra = worktree("a-broken"), worktree("b-sound"), worktree("c-extra")
    writer = broken.watch()
    writer.terminate()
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
