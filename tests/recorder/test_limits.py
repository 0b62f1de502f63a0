"""Past a limit, or without its workspace, recording stops with a clear message and a whole journal."""

import random
import shutil

import pytest

from diffwalker.base.errors import WalkError
from diffwalker.files.discovery import Discovery
from diffwalker.recorder import batch_writer
from diffwalker.store.blob_writer import Staging
from diffwalker.store.blobs import Blobs
from diffwalker.store.journal import Journal
from tests.recorder.marks import linux_only
from tests.recorder.running import ask_journal
from tests.support import bodies
from tests.support.workspace import Workspace, setting_variables


def assert_whole(workspace):
    assert workspace.rows("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    digests = ask_journal(workspace, Journal.stored_digests)
    assert Blobs(workspace.store.blobs).damaged(digests) == []
    assert set(bodies.digests(workspace.store)) == digests


def test_too_many_files_are_refused_before_any_is_read(folder):
    refusal = folder.run("watch", "start", expect=1, env=setting_variables({"max_files": 1}))
    assert "more than 1 files (`max_files`)" in refusal.err
    assert not bodies.digests(folder.store)


def test_the_refusal_does_not_wait_for_the_rest_to_be_listed(folder):
    for number in range(200):
        folder.write(f"d{number}/f.py", "")
    entered = []
    with pytest.raises(WalkError, match="max_files"):
        Discovery(folder.path, 10, list).walk([""], entered.append)
    assert len(entered) < 20


@pytest.mark.parametrize("place", [".", "new"])
def test_growing_past_max_files_stops_and_a_higher_limit_resumes(repo, watch, place):
    running = watch(repo, max_files=5)
    repo.shell(f"mkdir -p {place}; for n in $(seq 10); do echo $n > {place}/$n.py; done")
    assert "`max_files`" in running.ending().cause
    assert_whole(repo)
    watch(repo, max_files=12).settle()
    assert len(repo.changes()) == 10


def noise(seed, size):
    """Bytes that do not compress."""
    return b"\0" + random.Random(seed).randbytes(size)


@linux_only
def test_a_baseline_past_max_store_bytes_stops_early_and_leaves_no_bodies(repo, watch, monkeypatch):
    for number in range(50):
        repo.write(f"{number}.bin", noise(number, 200_000))
    put, written = Staging.put, []
    monkeypatch.setattr(Staging, "put", lambda *arguments: written.append(arguments) or put(*arguments))
    assert "`max_store_bytes`" in watch(repo, wait=False, max_store_bytes=1_000_000).ending().cause
    assert len(written) < 10
    assert_whole(repo)


@linux_only
def test_only_new_bytes_count_towards_max_store_bytes_and_nothing_is_lost_past_it(repo, watch):
    running = watch(repo, max_store_bytes=4_000_000)
    for seed in (1, 2, 1, 2, 1, 2):
        repo.edit("a.py", noise(seed, 800_000))
    running.stop()
    running = watch(repo, max_store_bytes=repo.store.size() + 500_000)
    repo.write("a.py", noise(3, 1_000_000))
    assert "`max_store_bytes`" in running.ending().cause
    assert len(repo.changes()) == 6
    assert_whole(repo)
    assert watch(repo).news() == ["modified a.py"]


def replace_by_a_new_folder(path):
    path.rename(path.with_name("old"))
    path.mkdir()


@linux_only
@pytest.mark.parametrize("remove", [shutil.rmtree, replace_by_a_new_folder])
def test_a_vanished_workspace_is_not_journaled_as_deletions(repo, watch, remove):
    running = watch(repo)
    repo.edit("a.py", "kept\n")
    running.settle()
    with running.paused():
        remove(repo.path)
    assert "was deleted or moved" in running.ending().cause
    assert [row["kind"] for row in repo.changes()] == ["modified"]
    assert_whole(repo)


@pytest.fixture
def worktree(repo):
    for number in range(150):
        repo.write(f"many/{number}.py", f"{number}\n")
    repo.commit()
    repo.git("worktree", "add", "-q", "../linked")
    return Workspace(repo.path.with_name("linked"))


@linux_only
def test_a_worktree_that_is_removed_slowly_is_not_journaled_as_deletions(worktree, watch, monkeypatch):
    monkeypatch.setattr(batch_writer, "_REMOVAL_PAUSE_SECONDS", 3600)
    running = watch(worktree)
    with running.paused():
        shutil.rmtree(worktree.path / "many")
    running.until(lambda: running.recorder._batch_writer.backlog == 150)
    worktree.edit("later.py", "This batch overtakes the deletions.\n")
    with running.paused():
        shutil.rmtree(worktree.path)
    assert "was deleted or moved" in running.ending().cause
    assert [row["path"] for row in worktree.changes()] == ["later.py"]


@linux_only
def test_many_deletions_in_a_worktree_that_stays_are_recorded(worktree, watch):
    watch(worktree)
    shutil.rmtree(worktree.path / "many")
    assert {row["kind"] for row in worktree.changes(150)} == {"deleted"}


def test_a_writer_whose_workspace_is_moved_says_so_and_exits(repo):
    repo.launcher = None
    writer = repo.watch()
    repo.path.rename(repo.path.with_name("elsewhere"))
    complaint = writer.communicate()[1].decode()
    assert (writer.returncode, "was deleted or moved" in complaint, "Traceback" in complaint) == (1, True, False)
    assert repo.changes() == []
