"""Git's part of a context, which needs no TWS."""

import shutil
import subprocess

import pytest

from diffwalker.base.database import CommitWatcher
from diffwalker.base.errors import WalkError
from diffwalker.store.registry import registry_path


def test_each_worktree_has_its_own_branch(drive, repo, worktree):
    main, linked = drive(repo.path, tws=False).read(), drive(worktree.path, tws=False).read()
    assert (main.worktree, main.branch, main.label) == (str(repo.path), "main", "main")
    assert (linked.worktree, linked.branch, linked.state) == (str(worktree.path), "ana/tax", "off")


@pytest.mark.parametrize("storage", ["files", "symlink", "reftable"])
def test_unborn_and_detached_heads(drive, folder, storage):
    try:
        folder.git("init", "-q", *(["--ref-format=reftable"] if storage == "reftable" else []))
    except subprocess.CalledProcessError:
        pytest.skip("reftable needs git 2.45")
    folder.git("-c", f"core.preferSymlinkRefs={storage == 'symlink'}", "symbolic-ref", "HEAD", "refs/heads/new/start")
    context = drive(folder.path, tws=False)
    assert context.read().branch == "new/start"
    folder.commit()
    assert context.read().branch == "new/start"
    folder.git("switch", "-q", "--detach")
    commit = folder.git("rev-parse", "HEAD").decode()
    assert (context.read().branch, context.read().label) == (None, f"detached at {commit[:7]}")


def test_reading_starts_nothing_and_writes_nothing(context, worktree, monkeypatch):
    context.refresh()
    worktree.git("switch", "-qc", "other")
    pulse = CommitWatcher(registry_path())
    pulse.changed()
    monkeypatch.setattr(subprocess, "Popen", lambda *command, **_: pytest.fail(f"started {command}"))
    assert context.read().label == "other"
    assert not pulse.changed()
    pulse.close()


def test_outside_git_there_is_nothing_to_show_or_choose(drive, folder, tws):
    found = drive(folder.path).refresh()
    assert (found.label, found.worktree, found.branch, found.state) == ("", None, None, "unassociated")
    with pytest.raises(WalkError, match="not a git checkout"):
        drive(folder.path).choose("set", "billing")
    assert tws.calls() == []


def test_a_deleted_workspace_has_an_empty_context(context, worktree):
    assert context.refresh().node == "tax"
    shutil.rmtree(worktree.path)
    assert (context.read().label, context.refresh().node) == ("", None)


def test_a_label_cannot_act_on_the_terminal(drive, repo):
    repo.git("switch", "-qc", "left\u202eright")
    assert drive(repo.path, tws=False).refresh().label == "left<U+202E>right"


def test_off_never_starts_tws_and_keeps_the_choice(drive, context, worktree, tws):
    context.choose("set", "search")
    calls = tws.calls()
    off = drive(worktree.path, tws=False)
    worktree.git("switch", "-qc", "other")
    found = off.refresh()
    assert (found.state, found.workspace, found.feature, found.label) == ("off", None, None, "other")
    for choice in (("set", "billing"), ("clear",), ("auto",)):
        with pytest.raises(WalkError, match="tws = true"):
            off.choose(*choice)
    assert tws.calls() == calls
    assert context.read().feature == "search"
