"""`commit` among hooks, locks, merges and kills, and in repositories of every shape."""

import os
import signal

import pytest

from tests.commit.conftest import Desk
from tests.commit.story import text
from tests.session.launched import has_ended
from tests.support.waiting import wait_for
from tests.support.workspace import Workspace

BOTH = text("a 2 3 4 5 6 7 8 b")


@pytest.fixture
def edited(desk):
    """Change 1 is to be committed, and change 2 to stay, in the same file."""
    desk.start(f=text("1 2 3 4 5 6 7 8 9"))
    desk.repo.edit("f", text("a 2 3 4 5 6 7 8 9"))
    desk.repo.edit("f", BOTH)
    return desk


def assert_committed(desk):
    assert (desk.git("show", "HEAD:f"), desk.status()) == (text("a 2 3 4 5 6 7 8 9"), [" M f"])
    assert (desk.repo.path / "f").read_text() == BOTH


@pytest.mark.parametrize("hook", ["pre-commit", "commit-msg"])
def test_a_hook_that_fails_is_heard_and_nothing_is_committed_or_staged(edited, hook):
    edited.hook(hook, "echo formatted >> a.py; echo 'files were reformatted'; exit 1")
    assert "files were reformatted" in edited.refused(1)
    assert (edited.repo.path / "f").read_text() == BOTH


def test_a_hook_that_stashes_the_rest_sees_the_selection_alone(edited):
    edited.hook("pre-commit", "git stash -q --keep-index; cp f .git/seen; git stash pop -q")
    edited.commit(1)
    assert (edited.repo.path / ".git/seen").read_text() == text("a 2 3 4 5 6 7 8 9")
    assert_committed(edited)


def test_a_hook_that_cannot_get_its_stash_back_leaves_no_conflict_markers(desk):
    desk.start(f=text("1 2"))
    desk.repo.edit("f", text("a 2"))
    desk.repo.edit("f", text("a b"))
    desk.hook("pre-commit", "git stash -q --keep-index; git stash pop -q")
    assert "as before it ran" in desk.commit(1, expect=1).err
    assert ((desk.repo.path / "f").read_text(), desk.status()) == (text("a b"), [" M f"])


def test_a_hook_may_rewrite_whole_files_but_not_sweep_in_other_work(edited):
    edited.hook("pre-commit", "echo tidied >> f; git add f")
    assert "A hook added other work in f" in edited.refused(1)
    edited.hook("pre-commit", "echo again >> f; echo 2 > version; git add f version")
    edited.commit("--since", 0)
    assert (edited.git("show", "HEAD:f"), edited.status()) == (BOTH + "tidied\nagain\n", [])


def test_the_commit_is_signed_as_the_operators_are(edited, tmp_path):
    signer = tmp_path / "signer"
    signer.write_text('#!/bin/sh\ncat >/dev/null\nprintf "\\n[GNUPG:] SIG_CREATED \\n" >&2\necho signature\n')
    edited.git("config", "commit.gpgSign", "true")
    edited.git("config", "gpg.program", str(signer))
    assert "failed" in edited.refused(1)
    signer.chmod(0o755)
    edited.commit(1)
    assert "gpgsig signature" in edited.git("cat-file", "commit", "HEAD")


def test_a_held_lock_and_a_merge_or_rebase_are_refused(edited):
    git_dir = edited.repo.path / ".git"
    for name, words in (("index.lock", "index.lock"), ("MERGE_HEAD", "git merge"), ("rebase-merge", "git rebase")):
        (git_dir / name).touch()
        assert words in edited.refused(1)
        (git_dir / name).unlink()
    edited.git("checkout", "-q", "--detach")
    assert "detached" in edited.commit(1).err
    assert_committed(edited)


def test_a_commit_that_lands_meanwhile_is_not_undone(edited):
    other = f"cd {edited.repo.path} && echo 1 > other && git add other && git commit -qm Other"
    assert "HEAD has moved" in edited.commit(1, "--check", other, expect=1).err
    assert (edited.subjects()[0], edited.status()) == ("Other", [" M f"])


@pytest.mark.parametrize(
    ("hook", "verdict"), [("pre-commit", 0), ("commit-msg", 0), ("commit-msg", 1), ("post-commit", 0)]
)
def test_a_kill_leaves_the_repository_as_before_or_as_after(edited, hook, verdict):
    git_dir = edited.repo.path / ".git"
    edited.hook(hook, f"ps -o ppid= -p $PPID > .git/shell; until test -e .git/go; do sleep 0.02; done; exit {verdict}")
    process = edited.repo.spawn("commit", 1, "-m", "Work")
    shell = int(wait_for(lambda: (git_dir / "shell").exists() and (git_dir / "shell").read_text()))
    os.kill(process.pid, signal.SIGKILL)
    process.wait()
    (git_dir / "go").touch()
    wait_for(lambda: has_ended(shell))
    assert not list(git_dir.glob("*.lock"))
    if hook == "pre-commit" or verdict:
        assert (edited.subjects()[0], edited.status()) == ("Commit", [" M f"])
    else:
        assert_committed(edited)


def test_git_being_killed_leaves_the_repository_as_before_or_as_after(edited):
    edited.hook("commit-msg", "kill -KILL 0")
    edited.refused(1)
    edited.hook("commit-msg", "exit 0")
    edited.hook("post-commit", "kill -KILL 0")
    edited.commit(1)
    assert_committed(edited)


def test_the_first_commit_of_a_repository(folder):
    folder.git("init", "-q")
    folder.shell("git config user.name Operator; git config user.email operator@example.invalid")
    folder.watch(quiet_window_ms=20)
    folder.edit("new", "1\n")
    desk = Desk(folder)
    desk.commit(1)
    assert (desk.git("ls-tree", "--name-only", "HEAD"), desk.status()) == ("new\n", ["?? a.py", "?? b.py"])


def test_a_linked_worktree_commits_to_its_own_branch(desk, tmp_path, launcher):
    desk.git("worktree", "add", "-q", "-b", "side", str(tmp_path / "side"))
    with Workspace(tmp_path / "side", launcher) as side:
        side.watch(quiet_window_ms=20)
        side.edit("a.py", "changed\n")
        assert "on side" in Desk(side).commit(1).out
        assert (Desk(side).status(), desk.status(), desk.subjects()) == ([], [], ["Commit"])


def test_a_submodules_files_and_those_outside_a_sparse_checkout_stay_as_they_are(desk):
    desk.repo.shell("git init -q sub; cd sub; echo 1 > s; git add s; git -c user.name=S -c user.email=s@s commit -qm S")
    desk.start(**{"in/f": "1\n", "out/g": "1\n"})
    desk.git("sparse-checkout", "set", "--cone", "in")
    desk.repo.edit("in/f", "2\n")
    desk.repo.edit("sub/s", "2\n")
    said = desk.commit("--since", 0, "--check", "test -e out/g && test -e sub/s").err
    assert "the repository in sub/" in said and "out/g" in said
    assert (desk.git("show", "--name-only", "--format="), desk.status()) == ("in/f\n", [" M sub"])
