"""The shadow git history: what its trees hold, and that it can always be built again."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from diffwalker.recorder import projection
from diffwalker.store.directory import folder_size
from tests.recorder.projected import git, history, project, tree_of


@pytest.fixture(autouse=True)
def prompt_projector(monkeypatch):
    monkeypatch.setattr(projection, "_GATHER_SECONDS", 0.01)
    monkeypatch.setattr(projection, "_RETRY_SECONDS", 0.05)


def test_each_batch_is_a_commit_of_the_stored_source_and_a_rebuild_is_the_same(repo, watch):
    for name in ("binary.py", "large.py", "huge.py", '"q" 파일.py', "dir/f.py"):
        repo.write(name, f"{name}\n")
    repo.write("logo.png", b"\0")
    baseline = {
        path: (repo.path / path).read_bytes()
        for path in ("a.py", "b.py", "binary.py", "large.py", "huge.py", '"q" 파일.py', "dir/f.py")
    }
    running = watch(repo, max_blob_bytes=100, max_track_bytes=1000)
    steps = [
        "echo new > new.py; echo changed > a.py; rm b.py",
        "mv new.py moved.py; chmod +x a.py; ln -s a.py link; rm -r dir; echo '#!/bin/sh' > dir",
        "printf '\\0' > binary.py; seq 100 > large.py; seq 1000 > huge.py",
    ]
    for script in steps:
        with running.paused():
            repo.shell(script)
        running.settle()
        last_batch = repo.changes()[-1]["batch_id"]
        running.until(lambda: "".join(history(repo)).endswith(f" batch:{last_batch}"))  # noqa: B023
    running.stop()

    grown = history(repo)
    assert tree_of(repo, grown[0].split()[0]) == baseline
    assert tree_of(repo) == {
        '"q" 파일.py': baseline['"q" 파일.py'],
        "a.py": b"changed\n",
        "dir": b"#!/bin/sh\n",
        "link": b"a.py",
        "moved.py": b"new\n",
    }
    assert git(repo, "ls-tree", "main", "a.py", "link").split()[::4] == [b"100755", b"120000"]
    assert b"R100\tnew.py\tmoved.py" in git(repo, "log", "-M", "--name-status", "main")
    shutil.rmtree(repo.store.projection)
    project(repo)
    assert history(repo) == grown


def damage_an_object(projection):
    path = max(projection.glob("objects/pack/*.pack"), key=lambda pack: pack.stat().st_size)
    content = bytearray(path.read_bytes())
    content[20] ^= 0xFF  # Inside its first object, which is a file's content.
    path.chmod(0o600)
    path.write_bytes(content)


DAMAGE = {
    "missing": shutil.rmtree,
    "objects": damage_an_object,
    "branch": lambda projection: (projection / "refs/heads/main").write_text("garbage"),
    "lock left by a crash": lambda projection: (projection / "refs/heads/main.lock").touch(),
    "a file": lambda projection: (shutil.rmtree(projection), projection.touch()),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_projection_is_rebuilt_while_recording_goes_on(repo, watch, damage):
    running = watch(repo)
    repo.edit("a.py", "first\n")
    running.until(lambda: len(history(repo)) == 2)
    running.stop()
    before = history(repo)
    damage(repo.store.projection)
    running = watch(repo)
    repo.edit("b.py", "second\n")
    running.until(lambda: len(history(repo)) == 3)
    assert history(repo)[:2] == before
    assert tree_of(repo) == {"a.py": b"first\n", "b.py": b"second\n"}


def test_the_projection_catches_up_after_git_has_been_failing(folder, watch, broken_git):
    broken_git.touch()
    running = watch(folder)
    folder.edit("a.py", "recorded all the same\n")
    broken_git.unlink()
    running.until(lambda: len(history(folder)) == 2)
    assert tree_of(folder)["a.py"] == b"recorded all the same\n"


def test_an_author_who_is_named_late_gets_the_commit(repo, watch):
    running = watch(repo)
    for number in range(3):
        repo.edit("a.py", f"edit {number}\n")
    running.stop()
    project(repo)
    trees = history(repo)
    with closing(sqlite3.connect(repo.store.journal)) as journal, journal:
        journal.execute("UPDATE file_changes SET revision = 1000 + change_seq")
        journal.execute("UPDATE file_changes SET attributed_to = 'codex:1a2b' WHERE change_seq = 2")

    project(repo)

    assert git(repo, "log", "--format=%an", "main").split() == [b"watcher", b"codex:1a2b", b"watcher", b"watcher"]
    assert history(repo) == trees
    mended = git(repo, "rev-parse", "main")
    shutil.rmtree(repo.store.projection)
    project(repo)
    assert git(repo, "rev-parse", "main") == mended


def test_many_versions_of_a_large_file_stay_packed(repo, watch, monkeypatch):
    monkeypatch.setattr(projection, "_IMPORT_BYTES", 1)  # A pack for each batch, as when edits come slowly.
    text = random.Random(0).randbytes(200_000).hex("\n", 30)
    repo.write("large.txt", text)
    running = watch(repo)
    for number in range(8):
        repo.edit("large.txt", f"{text}\n{number}\n")
    running.stop()
    project(repo)
    assert len(history(repo)) == 9
    assert folder_size(str(repo.store.projection)) < len(text)
