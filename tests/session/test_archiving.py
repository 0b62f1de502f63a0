"""Writing archives: what is in one, where it goes, and what becomes of a reset when it fails."""

import asyncio
import json
import os
import random
import shutil
import signal
import subprocess
import tarfile
import threading

import pytest

from diffwalker.base.errors import WalkError
from diffwalker.base.settings import Settings
from diffwalker.lifecycle.archive import open_archive
from diffwalker.store.directory import Store
from tests.session.crashes import check_store, notes_in
from tests.session.launched import LaunchedWorkspace
from tests.support import bodies
from tests.support.waiting import wait_for
from tests.support.workspace import setting_variables


def unpacked(archive):
    (folder := archive.with_name(f"{archive.name}.d")).mkdir()
    subprocess.run(["tar", "-xzf", archive, "-C", folder], check=True)
    return Store(folder)


def projected(store, *arguments):
    return subprocess.run(["git", "--git-dir", store.projection, *arguments], check=True, capture_output=True).stdout


def test_an_archive_stands_alone(repo, tmp_path):
    session, archive = repo.session(), tmp_path / "session.tar.gz"
    note, edited = repo.note("Read me later."), (repo.path / "a.py").read_bytes()
    out = repo.start("--archive", archive).out
    assert out.index("Archiving") < out.index(f"Archived the session to {archive}") < out.index("Cleared")
    shutil.rmtree(repo.path)
    shutil.rmtree(tmp_path / "data")

    async def review():
        async with open_archive(archive, Settings()) as opened:
            (change,) = await opened.timeline.changes()
            status = await opened.status()
            return opened.id, status.workspace, await opened.read(change.after), status.writer

    assert asyncio.run(review()) == (session, str(repo.path), edited, None)
    assert notes_in(archive) == {note} and not (tmp_path / "data").exists()
    assert projected(unpacked(archive), "show", "main:a.py") == edited


def test_archives_of_a_busy_writer_are_each_one_consistent_moment(repo, tmp_path, launcher):
    writer, done = repo.watch(quiet_window_ms=1, batch_hard_cap_ms=20), threading.Event()

    def edit():
        choice = random.Random(1)
        while not done.wait(0.01):
            repo.write(f"busy/{choice.randrange(20)}.py", f"{choice.random()}\n")

    editor = threading.Thread(target=edit)
    editor.start()
    try:
        commands = (["archive", "--to"], ["start", "--archive"], ["start", "--resume", "--archive"])
        for number, command in enumerate(commands):
            repo.changes(at_least=len(repo.changes()) + 1)
            repo.run("watch", *command, tmp_path / f"{number}.tar.gz")
    finally:
        done.set()
        editor.join()

    sizes = []
    for number in range(len(commands)):
        copy = LaunchedWorkspace(repo.path, launcher)
        copy.store = unpacked(tmp_path / f"{number}.tar.gz")
        check_store(copy)
        assert f"Through-change: {len(copy.changes())}\n".encode() in projected(copy.store, "log", "-1", "main")
        sizes.append(len(copy.changes()))
    assert 0 < sizes[0] < sizes[1] < sizes[2] and repo.writer_pid() == writer.pid


def test_an_archive_never_overwrites(repo, tmp_path):
    session = repo.session()
    (tmp_path / "a.tar.gz").write_text("precious")

    assert "a-1.tar.gz (a.tar.gz already exists)" in repo.start("--resume", "--archive", tmp_path / "a.tar.gz").out
    no_links = "import os\ndef link(*_): raise PermissionError\nos.link = link"
    (report,) = repo.json("watch", "archive", "--to", tmp_path / "a.tar.gz", prelude=no_links)
    repo.run("watch", "archive", "--to", tmp_path)

    assert report == {"archive": str(tmp_path / "a-2.tar.gz")} and notes_in(tmp_path / "a-2.tar.gz") == set()
    assert (tmp_path / "a.tar.gz").read_text() == "precious" and repo.session_id() == session
    assert len(list(tmp_path.glob("work-*.tar.gz"))) == 1


@pytest.mark.parametrize("kind", ["repo", "folder"])
def test_an_archive_inside_the_workspace_stays_out_of_git_status_and_the_feed(request, kind):
    workspace = request.getfixturevalue(kind)
    workspace.watch()
    for _ in range(2):
        workspace.run("watch", "archive", "--to", "kept.tar.gz")
    workspace.run("watch", "stop")
    workspace.start("--resume")

    assert workspace.changes() == [] and {row["path"] for row in workspace.rows("SELECT * FROM path_heads")} == {
        "a.py",
        "b.py",
    }
    assert set(os.listdir(workspace.path)) - {".git"} == {"a.py", "b.py", "kept.tar.gz", "kept-1.tar.gz"}
    assert kind == "folder" or workspace.git("status", "--porcelain") == b""


# The archive is damaged between its writing and its reading back.
BAD_DISK = """
from diffwalker.store import archive
reading = archive._reading
def damaging(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)
    return reading(path)
archive._reading = damaging
"""


def test_nothing_is_reset_unless_the_archive_was_written_and_read_back(repo, tmp_path):
    session = repo.session()
    (shelf := tmp_path / "shelf").mkdir()
    (tmp_path / "link").symlink_to(repo.store.path)

    for inside in (repo.store.path, repo.store.blobs / "a.tar.gz", tmp_path / "link/a.tar.gz"):
        assert "inside the store" in repo.refused("watch", "start", "--force", "--archive", inside)
    assert "no folder" in repo.refused("watch", "start", "--force", "--archive", tmp_path / "absent/a.tar.gz")
    refusal = repo.refused("watch", "start", "--force", "--archive", shelf / "a.tar.gz", prelude=BAD_DISK)

    assert "nothing was reset" in refusal and "not a sound" in refusal
    assert (repo.session_id(), len(repo.changes()), os.listdir(shelf)) == (session, 1, [])


SLOW_DISK = """
import tarfile, time
adding = tarfile.TarFile.addfile
tarfile.TarFile.addfile = lambda *arguments: time.sleep(0.3) or adding(*arguments)
"""


def test_a_slow_archive_shows_progress_and_ctrl_c_abandons_it(repo, tmp_path):
    for number in range(250):
        repo.write(f"many/{number}.py", f"{number}\n")
    session = repo.session()
    (shelf := tmp_path / "shelf").mkdir()
    starting = repo.spawn("watch", "start", "--archive", shelf / "a.tar.gz", prelude=SLOW_DISK)
    wait_for(lambda: "%" in starting.out)
    assert repo.status()["session_id"] == session  # Reading does not wait for it.
    starting.send_signal(signal.SIGINT)

    assert (starting.wait(), starting.err) == (130, "")
    assert (repo.session_id(), os.listdir(shelf), os.listdir(tmp_path / "scratch")) == (session, [], [])


def test_keep_archives_keeps_the_latest_sessions_that_had_anything_in_them(repo, tmp_path, monkeypatch):
    for name, value in setting_variables({"keep_archives": 2}).items():
        monkeypatch.setenv(name, value)
    sessions = [repo.session() for _ in range(3)]
    repo.start()
    repo.start()

    kept = []
    for archive in sorted(tmp_path.glob("data/watch/archives/*/*")):
        with tarfile.open(archive) as tar:
            kept.append(json.load(tar.extractfile("archive.json"))["session_id"])
    assert kept == sessions[1:]


def test_a_store_that_has_lost_a_body_is_archived_raw_and_labelled_so(repo, tmp_path):
    repo.session()
    lost, *left = sorted(bodies.digests(repo.store))
    bodies.lose(repo.store, lost)

    assert "raw copy" in repo.run("watch", "archive", "--to", tmp_path / "raw.tar.gz").out

    copy = unpacked(tmp_path / "raw.tar.gz")
    assert sorted(bodies.digests(copy)) == left
    with pytest.raises(WalkError, match=r"raw copy.*Unpack it with tar"):
        notes_in(tmp_path / "raw.tar.gz")
