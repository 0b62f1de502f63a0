"""Unusual places to record in, and to keep the data in."""

import os
import pwd
import shutil
import subprocess

import pytest

from diffwalker.base.errors import WalkError
from diffwalker.base.paths import data_dir
from tests.recorder.marks import linux_only
from tests.support.workspace import Workspace


def test_a_folder_that_the_repository_around_it_ignores_is_watched_by_itself(repo):
    repo.write(".gitignore", "scratch/\n")
    repo.write("scratch/deep/x.py", "1\n")
    scratch = Workspace(repo.path / "scratch")
    writer = repo.spawn("watch", "start", "scratch")
    assert f"Watching {scratch.path}: 1 file".encode() in writer.stdout.readline()
    scratch.edit("deep/x.py", "2\n")
    assert [row["path"] for row in repo.json("log", cwd=scratch.path / "deep")] == ["deep/x.py"]


def test_watch_start_warns_of_a_repository_that_git_refuses(repo):
    writer = repo.watch(env={"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1"})
    said = writer.stdout.readline() + writer.stdout.readline()
    assert b"Warning" in said and b"dubious ownership" in said


def test_with_no_home_the_data_directory_is_refused_by_name(monkeypatch):
    monkeypatch.delenv("HOME")
    monkeypatch.delenv("TALKING_STICK_DATA_DIR")
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: {}[uid])
    with pytest.raises(WalkError, match=r"~/\.local/share/talking-stick: HOME is not set"):
        data_dir()


@linux_only
@pytest.mark.parametrize("used_before", [False, True])
def test_a_read_only_data_directory_is_named(repo, used_before):
    os.makedirs(data_dir())
    if used_before:
        writer = repo.watch()
        writer.terminate()
        writer.wait()
    subprocess.run(["chmod", "-R", "a-w", data_dir()], check=True)
    # Root writes anywhere, unless it gives up that right.
    humbly = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else ["env"]
    try:
        assert data_dir() in repo.run(*humbly[1:], "diffwalker", "watch", "start", program=humbly[0], expect=1).err
    finally:
        subprocess.run(["chmod", "-R", "u+w", data_dir()], check=True)


def test_a_background_writer_is_a_new_program_and_never_the_workspaces_own_package(repo):
    repo.write("diffwalker/__init__.py", "raise SystemExit('the workspace was imported')\n")
    try:
        repo.run("watch", "start", "--background")
        command = subprocess.run([shutil.which("ps"), "-o", "args=", "-p", str(repo.writer_pid())], capture_output=True)
        assert b"-m diffwalker watch start" in command.stdout
    finally:
        repo.run("watch", "stop")
