"""Living beside the operator's git: never in its way, not misled by its settings, and naming what it did."""

import subprocess
from pathlib import Path

import pytest

from tests.recorder.marks import linux_only
from tests.recorder.projected import git
from tests.recorder.running import ask_journal, counts
from tests.support.waiting import wait_for


@pytest.fixture
def gate(tmp_path):
    """A script that stalls git until the test opens it."""

    class Gate:
        script = tmp_path / "gate"
        open = (tmp_path / "open").touch

    Gate.script.write_text(f"#!/bin/sh\ncd '{tmp_path}'; until [ -e open ]; do sleep 0.01; done; cat\n")
    Gate.script.chmod(0o755)
    yield Gate
    Gate.open()


def branch(repo, files):
    repo.git("checkout", "-qb", "other")
    for name in files:
        repo.write(name, f"{name}\n")
    repo.commit()
    repo.git("checkout", "-q", "main")


def moves(rows):
    return {row["head_move"] for row in rows}


@linux_only
def test_the_agents_git_never_meets_our_lock_and_its_index_is_left_alone(repo, watch):
    running = watch(repo, quiet_window_ms=1, reconcile_interval_ms=20)
    repo.shell("for n in $(seq 60); do echo $n >> a.py; touch b.py; git add a.py; done")
    index = (repo.path / ".git/index").stat()
    repo.shell("touch b.py")
    running.reconcile()
    repo.edit("new.py", "asks git about a stranger\n")
    after = (repo.path / ".git/index").stat()
    assert (after.st_ino, after.st_mtime_ns) == (index.st_ino, index.st_mtime_ns)
    assert sum(row["lines_added"] for row in running.new_rows() if row["path"] != "new.py") == 60


@linux_only
def test_a_checkout_and_a_stash_are_named_and_a_commit_changes_no_row(repo, watch):
    branch(repo, [f"pkg{number % 20}/m{number}.py" for number in range(500)])
    running = watch(repo)
    repo.git("checkout", "-q", "other")
    running.settle()
    running.until(lambda: moves(repo.changes()) == {"checkout main → other"})
    assert len(running.new_rows()) == 500

    repo.commit()
    assert repo.edit("a.py", "work in progress\n")["head_move"] is None
    running.new_rows()
    repo.git("stash", "-q")
    running.until(lambda: [row["head_move"] for row in repo.changes()[500:]] == [None, "stash"])
    repo.edit("b.py", "to be committed\n")
    rows = repo.changes()
    repo.commit()
    running.reconcile()
    running.settle()
    assert repo.changes() == rows


def test_a_checkout_and_a_stash_are_named_in_a_reftable_repository(folder, watch):
    if subprocess.run(["git", "init", "-qb", "main", "--ref-format=reftable"], cwd=folder.path).returncode:
        pytest.skip("needs git 2.45")
    folder.commit()
    branch(folder, ["new.py"])
    running = watch(folder)
    folder.git("checkout", "-q", "other")
    running.until(lambda: moves(folder.changes()) == {"checkout main → other"})
    folder.edit("a.py", "work in progress\n")
    folder.git("stash", "-q")
    running.until(lambda: [row["head_move"] for row in folder.changes()[1:]] == [None, "stash"])


def test_an_edit_on_a_branch_just_made_is_not_put_down_to_the_checkout(repo, watch):
    watch(repo)
    repo.git("checkout", "-qb", "topic")
    assert repo.edit("a.py", "the agent's own work\n")["head_move"] is None


def test_a_checkout_that_stalls_midway_names_its_move_on_the_early_batches_too(repo, watch, gate):
    branch(repo, ["early.py", "late.slow"])
    repo.commit()
    repo.write(".git/info/attributes", "*.slow filter=stall\n")
    running = watch(repo)
    with subprocess.Popen(
        ["git", "-c", f"filter.stall.smudge={gate.script}", "checkout", "-q", "other"], cwd=repo.path
    ):
        try:
            assert moves(repo.changes(at_least=1)) == {None}
        finally:
            gate.open()
    running.until(lambda: len(repo.changes()) == 2 and moves(repo.changes()) == {"checkout main → other"})


def test_a_head_that_moves_after_the_last_file_reaches_a_feed_already_open(repo, watch, gate):
    branch(repo, ["new.py"])
    (repo.path / ".git/hooks").mkdir(exist_ok=True)
    (repo.path / ".git/hooks/reference-transaction").symlink_to(gate.script)
    running = watch(repo)

    async def revised_meanwhile(journal):
        (early,), revision = await journal.changes(), await journal.revision()
        assert early.batch.head_move is None
        gate.open()
        running.until(lambda: moves(repo.changes()) != {None})
        return await journal.changes_where("revision > ?", (revision,))

    with subprocess.Popen(["git", "reset", "-q", "--hard", "other"], cwd=repo.path):
        try:
            repo.changes(at_least=1)
            (revised,) = ask_journal(repo, revised_meanwhile)
        finally:
            gate.open()
    assert (revised.path, revised.batch.head_move) == ("new.py", "reset: moving to other")


def test_a_staged_edit_is_not_put_down_to_the_stash_that_follows(repo, watch):
    running = watch(repo)
    with running.paused():
        repo.shell("echo staged >> a.py; git add a.py")
    running.settle()
    repo.git("stash", "-q")
    running.until(lambda: [row["head_move"] for row in repo.changes()] == [None, "stash"])


def test_no_commits_no_identity_and_hostile_git_settings_leave_the_same_journal(folder, tmp_path):
    folder.git("init", "-q")
    other, trace = tmp_path / "other.git", tmp_path / "a-hook-ran"
    folder.git("init", "-q", "--bare", str(other))
    folder.write(other / "info/exclude", "*.py\n")
    meddler = folder.write(tmp_path / "hooks/reference-transaction", f"#!/bin/sh\ntouch '{trace}'\nexit 1\n")
    meddler.chmod(0o755)
    folder.write(Path.home() / ".config/git/attributes", "* binary\n")
    folder.write(
        Path.home() / ".gitconfig",
        f"[diff]\nexternal = {meddler}\nnoprefix = true\nrenames = false\n[color]\nui = always\n"
        f"[core]\nautocrlf = true\nhooksPath = {meddler.parent}\nfsmonitor = {meddler}\n",
    )
    folder.watch(env={"GIT_DIR": str(other), "GIT_EXTERNAL_DIFF": str(meddler), "GIT_DIFF_OPTS": "-u0"})
    assert counts(folder.edit("a.py", "1\ntwo\n3\r\n")) == (2, 2)
    assert counts(folder.edit("new.py", "new\n")) == (1, 0)
    wait_for(lambda: git(folder, "cat-file", "blob", "main:new.py"))
    assert git(folder, "cat-file", "blob", "main:a.py") == b"1\ntwo\n3\r\n"
    assert not trace.exists()
    assert not list((other / "objects").glob("??/*"))
