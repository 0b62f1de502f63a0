"""A session belongs to one checkout, and not to whatever later stands at its path."""

import pytest

from tests.agents.players import Agent
from tests.support.waiting import wait_for
from tests.support.workspace import Workspace


@pytest.fixture
def worktree(repo, tmp_path):
    repo.git("worktree", "add", "-q", "-b", "first", tmp_path / "tree")
    with Workspace(tmp_path / "tree", repo.launcher) as worktree:
        yield worktree


def work_in(worktree):
    claude = Agent("claude", worktree)
    claude.send("UserPromptSubmit", prompt="The old prompt")
    claude.writes("a.py", "the old work\n")


def replace(repo, worktree):
    repo.git("worktree", "remove", "--force", worktree.path)
    repo.git("worktree", "add", "-q", "-b", "second", worktree.path)


def sessions(repo):
    """Each session's count of changes, by its folder's name without the date."""
    found = repo.json("watch", "status", "--all")
    return {each["workspace"].rpartition("/")[2].partition(" 2")[0]: each["changes"] for each in found}


def test_command_in_a_new_checkout_does_not_reach_the_old_session(repo, worktree):
    writer = worktree.watch()
    work_in(worktree)
    writer.terminate()
    writer.wait()
    replace(repo, worktree)

    assert "has no session" in worktree.run("undo", "1", expect=1).err
    worktree.watch("--resume")
    assert sessions(repo) == {"tree": 0, "tree (removed": 1} and worktree.json("turns") == []


def test_board_gives_a_new_checkout_a_clean_row_and_keeps_the_removed_one(repo, worktree):
    repo.watch("--all")
    wait_for(worktree.writer_pid)
    work_in(worktree)

    replace(repo, worktree)

    wait_for(lambda: "tree (removed" in sessions(repo) and worktree.writer_pid(), timeout=30)
    assert sessions(repo)["tree"] == 0 and sessions(repo)["tree (removed"] >= 1
    rows = {row["workspace"]: row for row in repo.json("board")}
    assert rows[str(worktree.path)]["agents"] == [] and rows[str(worktree.path)]["branch"] == "second"


def test_ordinary_git_work_and_a_new_git_folder_under_a_writer_keep_the_session(repo):
    writer = repo.watch()
    repo.edit("a.py", "changed\n")
    repo.shell("rm -rf .git; git init -q")
    writer.terminate()
    writer.wait()
    repo.commit()
    repo.shell("git tag v1; git gc -q; git init -q; echo x >> .git/info/exclude; echo mine > .git/description")

    repo.watch("--resume")

    assert sessions(repo) == {"work": 1}
