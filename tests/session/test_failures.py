"""A full disk, a damaged store, and a reset that is cut short."""

import os
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing

import psutil
import pytest

from diffwalker.lifecycle.logs import log_path
from diffwalker.store.blobs import BODIES_PATH
from diffwalker.store.directory import default_store
from diffwalker.store.registry import registry_path
from tests.session.crashes import check_store, heads, on_disk
from tests.session.faults import DISK_FULL
from tests.session.launched import BRIEFLY, contents, execute
from tests.support.waiting import wait_for


def _text_that_packs_to(size):
    return random.Random(size).randbytes(size).hex("\n", 30)


def _check_stop_for_space(workspace, writer):
    assert writer.wait() == 1 and "disk is full" in writer.err and "walk --resume" in writer.err
    status = workspace.status()
    assert (status["stop_reason"], status["changes"]) == ("failed", 1) and "disk is full" in status["problem"]
    check_store(workspace)
    workspace.start("--resume")
    assert heads(workspace) == on_disk(workspace) and workspace.changes()[-1]["source"] == "reconcile"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux sets another process's limits.")
def test_a_body_that_does_not_fit_stops_the_writer_at_the_last_good_batch(repo):
    writer = repo.watch()
    repo.edit("a.py", "fits\n")
    psutil.Process(writer.pid).rlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
    repo.write("b.py", _text_that_packs_to(1_500_000))
    _check_stop_for_space(repo, writer)


def test_a_writer_gives_its_reason_even_when_the_registry_has_no_room(repo, saboteur, tmp_path):
    writer = repo.watch()
    repo.edit("a.py", "fits\n")
    with saboteur.striking(tmp_path / "data", DISK_FULL, at=1):
        repo.write("b.py", "does not\n")
        writer.wait()
    _check_stop_for_space(repo, writer)


def test_a_store_that_has_filled_its_disk_can_be_reset(repo, tmp_path):
    (small := tmp_path / "small").mkdir()
    mounting = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = f"mount -t tmpfs -o size=20m none {small}"
    if not shutil.which("unshare") or subprocess.run([*mounting, mount], capture_output=True).returncode:
        pytest.skip("This needs a small filesystem, and none can be mounted here.")
    repo.write("big.py", _text_that_packs_to(3_800_000))
    (tmp_path / "next.py").write_text(_text_that_packs_to(1_200_000))
    script = f"""{mount}
        diffwalker watch start --store {small}/store
        cat /dev/zero > {small}/filler 2> /dev/null || truncate -s -1M {small}/filler
        cp {tmp_path}/next.py big.py
        diffwalker watch start --resume || echo stopped
        diffwalker watch start"""
    done = subprocess.run([*mounting, script], cwd=repo.path, env=os.environ | BRIEFLY, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "disk is full" in done.stderr and "Cleared the previous session" in done.stdout.partition("stopped\n")[2]
    assert "cannot be taken back" in done.stdout


def test_a_store_past_its_limit_stops_the_writer_and_loses_nothing(repo):
    writer = repo.watch(max_store_bytes=1_500_000)
    repo.write("a.py", _text_that_packs_to(1_500_000))
    assert writer.wait() == 1 and "`max_store_bytes`" in writer.err
    repo.start("--resume")
    assert heads(repo) == on_disk(repo) and len(repo.changes()) == 1


def _overwrite(journal, at):
    with journal.open("r+b") as file:
        file.seek(at)
        file.write(b"\xff" * 4096)


DAMAGE = {
    "header": lambda journal: _overwrite(journal, 0),
    "one page": lambda journal: _overwrite(journal, 4096 * 3),
    "cut short": lambda journal: os.truncate(journal, 10_000),
    "emptied": lambda journal: os.truncate(journal, 0),
    "deleted": lambda journal: journal.unlink(),
}


def _corrupted(workspace, damage):
    workspace.session()
    execute(workspace.store.journal, "PRAGMA wal_checkpoint(TRUNCATE)")
    damage(workspace.store.journal)
    return contents(workspace.store.path)


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_corrupt_journal_is_never_resumed_and_a_fresh_start_sets_it_aside(repo, damage):
    before = _corrupted(repo, damage)

    refusal = repo.refused("watch", "start", "--resume")
    assert "is corrupt" in refusal and "walk --archive" in refusal
    assert contents(repo.store.path) == before

    out = repo.start().out
    (aside,) = repo.retired("corrupt")
    assert f"moved to {aside}" in out and contents(aside) == before and heads(repo) == on_disk(repo)


def test_damage_in_a_large_journal_is_found_after_recording_has_begun(repo):
    def spoil_a_table_that_nothing_reads(journal):
        execute(journal, "CREATE TABLE unread (word)")
        execute(journal, "PRAGMA wal_checkpoint(TRUNCATE)")
        (table,) = repo.rows("SELECT rootpage FROM sqlite_master WHERE name = 'unread'")
        _overwrite(journal, 4096 * (table["rootpage"] - 1))

    _corrupted(repo, spoil_a_table_that_nothing_reads)
    all_are_large = "import diffwalker.store.directory as d; d._QUICK_TO_CHECK_BYTES = 0"
    writer = repo.spawn("watch", "start", "--resume", prelude=all_are_large)
    assert writer.wait() == 1 and "is corrupt" in writer.err and "walk --archive" in writer.err
    assert repo.status()["stop_reason"] == "failed"


def test_a_journal_whose_pages_are_sound_but_hold_nonsense_does_not_block_a_fresh_start(repo):
    _corrupted(repo, lambda journal: execute(journal, "UPDATE watch_session SET started_at = 'noise'"))
    assert "is corrupt" in repo.start().out
    assert repo.json("watch", "gc", "--stores")[0]["kept"] == [str(path) for path in repo.retired("corrupt")] != []


@pytest.mark.parametrize("way_out", ["--force", "--archive"])
def test_resume_gives_up_a_corrupt_journal_once_it_is_forced_or_archived(repo, tmp_path, way_out):
    before = _corrupted(repo, DAMAGE["one page"])
    archive = tmp_path / "raw.tar.gz"
    out = repo.start("--resume", *([way_out] if way_out == "--force" else [way_out, archive])).out

    assert heads(repo) == on_disk(repo) and repo.changes() == []
    if way_out == "--archive":
        with tarfile.open(archive) as tar:
            assert "raw copy" in out and b'"raw": true' in tar.extractfile("archive.json").read()
            assert all(tar.extractfile(name).read() == body for name, body in before.items())


def test_bodies_that_cannot_be_opened_just_now_are_not_archived_as_damaged(repo, tmp_path):
    writer = repo.watch()
    repo.edit("a.py", "whole\n")
    writer.terminate()
    writer.wait()
    session, archive = repo.session_id(), tmp_path / "kept.tar.gz"
    obstacle = repo.store.path / f"{BODIES_PATH}-wal"
    execute(repo.store.path / BODIES_PATH, "PRAGMA wal_checkpoint")
    obstacle.mkdir()

    refused = repo.run("watch", "start", "--archive", archive, expect=1)
    assert "nothing was reset" in refused.err and not archive.exists() and repo.session_id() == session

    obstacle.rmdir()
    assert "raw copy" not in repo.run("watch", "archive", "--to", archive).out


@pytest.mark.parametrize("damage", ["missing", "corrupt"])
def test_a_lost_projection_is_rebuilt_to_the_same_commit(repo, damage):
    def tip():
        command = ["git", "--git-dir", repo.store.projection, "log", "--format=%H %s", "-p", "main"]
        return subprocess.run(command, capture_output=True).stdout

    writer = repo.watch()
    repo.edit("a.py", "projected\n")
    history = wait_for(lambda: b"+projected" in (log := tip()) and log)
    writer.terminate()
    writer.wait()
    if damage == "missing":
        shutil.rmtree(repo.store.projection)
    for path in repo.store.projection.glob("objects/*/*"):
        path.unlink()
        path.write_text("rubbish")

    repo.watch("--resume")
    wait_for(lambda: tip() == history)


def test_a_writer_whose_store_is_deleted_says_so_instead_of_writing_into_nowhere(repo):
    writer = repo.watch("--store", repo.use_store(repo.path / ".walk"))
    repo.store.path.rename(repo.path.with_name("trash"))
    assert writer.wait() == 1 and "deleted or moved while in use" in writer.err


def test_a_damaged_registry_names_its_way_out_and_the_session_is_found_again(repo):
    session = repo.session()
    execute(registry_path(), "PRAGMA wal_checkpoint(TRUNCATE)")
    with open(registry_path(), "r+b") as file:
        file.write(b"rubbish" * 100)
    assert "delete that file" in repo.refused("watch", "start")
    os.unlink(registry_path())
    repo.start("--resume")
    assert repo.session_id() == session


def test_recording_outlasts_a_registry_that_is_locked(repo):
    impatient = "import diffwalker.base.database as d, diffwalker.lifecycle.writer as w; w._HEARTBEAT_SECONDS = 0.05\n"
    writer = repo.watch(prelude=impatient + "d.connect.__defaults__ = (0.05,)")
    log = log_path(repo.path)
    with closing(sqlite3.connect(registry_path(), timeout=30)) as registry:
        registry.execute("BEGIN IMMEDIATE")
        wait_for(lambda: log.exists() and "The heartbeat failed" in log.read_text())
        repo.edit("a.py", "recorded all the same\n")
    repo.run("watch", "stop")
    assert writer.wait() == 0


# Each names the function before which the resetting process is killed, and whether the old session is still there.
RESET_STEPS = {
    "lifecycle.archive.write_archive": True,
    "lifecycle.archive._put_in_place": True,
    "store.retired.retire": True,
    "store.directory.create": False,
    "store.directory.flush": False,
    "store.directory.connect": False,
    "store.directory.storable": False,
    "store.registry.Registry.register": False,
    "store.registry.Registry.begin_lease": False,
    "store.journal_writer.JournalWriter.write_baseline": False,
    "store.retired.remove": False,
}


@pytest.mark.slow
@pytest.mark.parametrize("step", RESET_STEPS)
def test_a_reset_that_is_killed_leaves_the_old_session_whole_or_a_new_one_within_reach(
    repo, tmp_path, monkeypatch, step
):
    monkeypatch.setenv("TALKING_STICK_WATCH_RESET_GRACE_MS", "0")
    (archives := tmp_path / "archives").mkdir()
    old = repo.session("--store", repo.use_store(tmp_path / "stores/mine"))
    dying = f"import os, diffwalker; diffwalker.{step} = lambda *_, **__: os.kill(os.getpid(), 9)"
    repo.run("watch", "start", "--archive", archives / "old.tar.gz", prelude=dying, expect=-9)
    assert RESET_STEPS[step] or (repo.retired("*") and (archives / "old.tar.gz").exists())

    repo.start("--resume", "--archive", archives / "next.tar.gz")
    repo.run("watch", "gc", "--stores")

    assert (repo.session_id() == old, len(repo.changes())) == (RESET_STEPS[step], RESET_STEPS[step])
    assert heads(repo) == on_disk(repo) and not default_store(repo.path).path.exists()
    assert os.listdir(tmp_path / "stores") == ["mine"] and not os.listdir(tmp_path / "scratch")
    assert set(os.listdir(archives)) <= {"old.tar.gz", "next.tar.gz"}
