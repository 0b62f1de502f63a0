"""`diffwalker restore`, with a writer running and without one."""

import os
import stat
import sys
from pathlib import Path

import pytest

from tests.session.crashes import check_store
from tests.session.launched import version_id
from tests.support import bodies

ORIGINAL = b"one\ntwo\nthree\n"
IMAGE = b"\x89PNG\0first"


@pytest.fixture(params=["with a writer", "without one"])
def change(request, repo, monkeypatch):
    """Runs a shell script and returns the row that it gave. Afterwards a writer is running, or is not."""
    monkeypatch.setenv("TALKING_STICK_WATCH_KEEP_BINARY_BYTES", "0")
    repo.write("logo.png", IMAGE)
    live = request.param == "with a writer"
    repo.watch() if live else repo.start()

    def make(script):
        known = len(repo.changes())
        repo.shell(script)
        if not live:
            repo.start("--resume")
        return repo.changes(at_least=known + 1)[-1]["change_seq"]

    yield make
    check_store(repo)
    assert bool(repo.writer_pid()) == live


def last(repo):
    row = repo.changes()[-1]
    assert (row["attributed_to"], row["source"]) == ("human:operator", "fs_watch")
    return row["kind"], row["path"]


def copy_named_in(output):
    return Path(output.partition(" at ")[2].splitlines()[0])


def test_any_stored_version_comes_back_in_one_step_and_is_recorded_as_the_operators(repo, change):
    path = repo.path / "a.py"
    first = change(r"chmod 640 a.py; printf '\xef\xbb\xbfsecond\r\n' > a.py")
    change("echo third > a.py")

    with path.open("rb") as reader:
        repo.run("restore", first)
        assert reader.read() == b"third\n"  # It was replaced, not written over.
    assert path.read_bytes() == ORIGINAL and stat.S_IMODE(path.stat().st_mode) == 0o640
    assert last(repo) == ("modified", "a.py") and repo.changes()[-1]["after_version_id"] == version_id(ORIGINAL)

    repo.run("restore", first, "--after")
    assert path.read_bytes() == b"\xef\xbb\xbfsecond\r\n"
    assert "already" in repo.run("restore", first, "--after").out and len(repo.changes()) == 4
    assert sorted(os.listdir(repo.path)) == [".git", "a.py", "b.py", "logo.png"]


def test_a_deleted_file_comes_back_with_its_folder_and_an_added_one_goes(repo, change):
    added = change("mkdir ../bin; echo '#!/bin/sh' > ../bin/run; chmod +x ../bin/run; mv ../bin bin")
    deleted = change("rm -r bin")

    repo.run("restore", deleted)
    assert (repo.path / "bin/run").read_text() == "#!/bin/sh\n" and os.access(repo.path / "bin/run", os.X_OK)
    assert last(repo) == ("added", "bin/run")
    repo.run("restore", added)
    assert not (repo.path / "bin/run").exists() and last(repo) == ("deleted", "bin/run")


def test_undoing_a_rename_moves_the_file_back_even_with_no_stored_body(repo, change):
    for old, new in (("a.py", "c.py"), ("logo.png", "icon.png")):
        body = (repo.path / old).read_bytes()
        repo.run("restore", change(f"mv {old} {new}"))
        assert (repo.path / old).read_bytes() == body and not (repo.path / new).exists()
        assert last(repo) == ("renamed", old)


def test_a_private_file_comes_back_private_and_a_rename_leaves_one_file(repo, change):
    change("umask 077; echo secret > key.txt")
    repo.run("restore", change("rm key.txt"))
    assert stat.S_IMODE((repo.path / "key.txt").stat().st_mode) == 0o600

    rename = change("mv a.py c.py")
    repo.run("restore", rename)
    repo.run("restore", rename, "--after")
    assert (repo.path / "c.py").read_bytes() == ORIGINAL and not (repo.path / "a.py").exists()


def test_dropping_later_changes_is_said_and_can_be_taken_back(repo, change):
    first = change("echo second > a.py")
    change("echo third > a.py")
    assert "drops 1 later change to a.py: 2" in repo.run("restore", first).out
    repo.run("redo")
    assert (repo.path / "a.py").read_text() == "third\n"


def test_a_version_with_no_sound_body_is_refused(repo, change):
    hashed = change(r"printf 'PNG\0second' > logo.png")
    assert "logo.png needs a version of which only the hash" in repo.refused("restore", hashed, "--force")
    assert "no change 99" in repo.refused("restore", 99)

    stored = change("echo second > a.py")
    bodies.damage(repo.store, version_id(ORIGINAL)[:64])
    assert "is damaged" in repo.refused("restore", stored)
    bodies.keep(repo.store.blobs, ORIGINAL)
    assert (repo.path / "a.py").read_text() == "second\n" and len(repo.changes()) == 2


def test_a_file_whose_body_is_not_stored_is_copied_before_it_is_deleted(repo, change):
    out = repo.run("restore", change("cp logo.png ../x; echo more >> ../x; mv ../x new.png")).out
    assert copy_named_in(out).read_bytes() == IMAGE + b"more\n" and not (repo.path / "new.png").exists()


def test_nothing_is_written_through_a_link(repo, change, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "c.py").write_text("not ours\n")
    inner = change("mkdir ../src; echo ours > ../src/c.py; mv ../src src")
    linked = change("ln -s ../outside/c.py ../link; mv ../link a.py")

    repo.run("restore", linked)
    assert not (repo.path / "a.py").is_symlink() and (repo.path / "a.py").read_bytes() == ORIGINAL
    repo.run("restore", linked, "--after")
    assert os.readlink(repo.path / "a.py") == "../outside/c.py"
    change("rm -r src; ln -s ../outside src")
    for side in ([], ["--after"]):
        assert "through a symlink" in repo.refused("restore", inner, "--force", *side)
    assert (outside / "c.py").read_text() == "not ours\n"


@pytest.mark.parametrize("live", [True, False], ids=["with a writer", "without one"])
def test_unrecorded_work_is_overwritten_only_by_force_and_its_copy_outlives_a_reset(repo, live):
    if live and sys.platform != "linux":
        pytest.skip("Only Linux tells a writer that a file is still open.")
    repo.session()
    if live:
        repo.watch("--resume", unsettled_cap_ms=600_000)
    with (repo.path / "a.py").open("wb", buffering=0) as unfinished:  # A writer waits for it to be closed.
        unfinished.write(b"unrecorded\n")
        refusal = repo.refused("restore", 1)
        assert "not the latest recorded version" in refusal and "--force" in refusal
        assert (repo.path / "a.py").read_text() == "unrecorded\n"
        copy = copy_named_in(repo.run("restore", 1, "--force").out)

    assert repo.changes(at_least=2)[-1]["after_version_id"] == version_id(ORIGINAL)
    repo.run("watch", "reset")
    assert copy.read_text() == "unrecorded\n" and not copy.is_relative_to(repo.path)


def test_undoing_a_rename_does_not_overwrite_an_unrecorded_file_at_the_old_name(repo):
    repo.start()
    repo.shell("mv a.py c.py")
    repo.start("--resume")
    repo.write("a.py", "newcomer\n")

    assert "a.py is not the latest recorded" in repo.refused("restore", 1)
    assert copy_named_in(repo.run("restore", 1, "--force").out).read_text() == "newcomer\n"
    assert (repo.path / "a.py").read_bytes() == ORIGINAL and not (repo.path / "c.py").exists()


def test_a_restore_under_a_suspended_writer_is_recorded_when_that_wakes(repo):
    writer = repo.watch()
    repo.edit("a.py", "second\n")
    with repo.suspended(writer.pid):
        assert "not recorded yet" in repo.run("restore", 1).out
    assert repo.changes(at_least=2)[-1]["after_version_id"] == version_id(ORIGINAL)
