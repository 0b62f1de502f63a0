"""The shadow git history: what its trees hold, and that it can always be built again."""

import shutil

import pytest

from diffwalker.recorder import projection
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
    for path in projection.glob("objects/??/*"):
        path.chmod(0o600)
        path.write_bytes(b"garbage")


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
