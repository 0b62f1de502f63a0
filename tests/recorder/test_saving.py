"""The ways in which programs write a file, and the one row that each should leave."""

import os
import shutil
import threading

import pytest

from tests.recorder.marks import linux_only
from tests.recorder.running import body, counts
from tests.support import bodies

SAVES = {
    "vim": "touch .a.py.swp .a.py.swx; rm .a.py.swx; touch 4913; rm 4913; mv a.py a.py~; echo 4 | cat a.py~ - > a.py;"
    "rm a.py~ .a.py.swp",
    "sed": "sed -i '$a 4' a.py",
    "jetbrains": "echo 4 | cat a.py - > a.py___jb_tmp___; mv a.py a.py___jb_old___; mv a.py___jb_tmp___ a.py;"
    "rm a.py___jb_old___",
    "emacs": "ln -s me@host.1 .#a.py; echo x > '#a.py#'; mv a.py a.py~; echo 4 | cat a.py~ - > a.py; rm .#a.py",
    "agent": "echo 4 | cat a.py - > a.py.tmp.123.456; mv a.py.tmp.123.456 a.py",
    "append": "echo 4 >> a.py",
}


@pytest.mark.parametrize("script", SAVES.values(), ids=SAVES)
def test_an_editors_save_is_one_modification(repo, watch, script):
    running = watch(repo)
    repo.shell(script)
    (row,) = running.new_rows()
    assert (row["kind"], row["path"], counts(row), row["unsettled"]) == ("modified", "a.py", (1, 0), 0)
    assert body(repo, row["after_version_id"]) == b"one\ntwo\nthree\n4\n"


def test_a_temporary_file_of_any_name_and_a_removal_before_the_write_leave_no_trace(repo, watch):
    running = watch(repo)
    with running.paused():
        repo.shell("echo new > draft; mv draft a.py; rm b.py; echo new > b.py")
    assert running.news() == ["modified a.py", "modified b.py"]


def test_scratch_files_are_left_out_unless_git_tracks_them(repo, watch):
    repo.write("kept~", "1\n")
    repo.commit()
    running = watch(repo)
    repo.shell(
        "echo 2 | tee kept~ a.py~ .a.py.swp 4913 sedAb12Cd a.py.tmp.12.1700000000 sedition.py sediment1 a.tmp.1.py"
    )
    assert running.news() == ["added a.tmp.1.py", "added sediment1", "added sedition.py", "modified kept~"]


@linux_only
def test_a_file_that_sits_truncated_while_its_writer_thinks_is_not_recorded(repo, watch):
    running = watch(repo)
    with open(repo.path / "a.py", "w") as slow, open(repo.path / "new.py", "w") as slow_and_new:
        os.chmod(repo.path / "a.py", 0o600)
        repo.edit("first.txt", "others are not held up\n")
        running.reconcile()
        repo.edit("second.txt", "nor does reconciliation hurry it\n")
        slow.write("one\ntwo\nthree\n# new\n")
        slow_and_new.write("late\n")
    rows = {(row["path"], counts(row), row["unsettled"]) for row in running.new_rows()}
    assert rows == {(path, (1, 0), 0) for path in ("first.txt", "second.txt", "a.py", "new.py")}
    assert len(repo.changes()) == 4

    repo.shell(": > b.py")
    (emptied,) = running.new_rows()
    assert (emptied["kind"], counts(emptied), body(repo, emptied["after_version_id"])) == ("modified", (0, 2), b"")


@linux_only
def test_a_file_opened_in_a_folder_that_had_no_watch_yet_is_awaited(repo, watch):
    running = watch(repo)
    with running.paused():
        (repo.path / "new").mkdir()
        slow = open(repo.path / "new/slow.py", "wb", buffering=0)  # noqa: SIM115
        slow.write(b"half")
        repo.write("new/quick.py", "done\n")
    with slow:
        repo.changes(at_least=1)
        repo.edit("b.py", "later\n")
        slow.write(b" and half\n")
    (row,) = [row for row in running.new_rows() if row["path"] == "new/slow.py"]
    assert body(repo, row["after_version_id"]) == b"half and half\n"


@linux_only
def test_an_open_file_that_moves_in_with_its_folder_is_not_taken_for_the_closed_one(repo, watch):
    repo.write("old/f.py", "old\n")
    repo.write("next/f.py", "next\n")
    running = watch(repo)
    with open(repo.path / "next/f.py", "wb", buffering=0) as slow:
        with running.paused():
            slow.write(b"half")
            repo.shell("echo closed > old/f.py; mv old ../away; mv next old")
        running.until(lambda: "next/f.py" in [row["path"] for row in repo.changes()])
        repo.edit("b.py", "later\n")
        slow.write(b" and half\n")
    bodies = [body(repo, row["after_version_id"]) for row in running.new_rows() if row["path"] == "old/f.py"]
    assert bodies == [b"half and half\n"]


@pytest.mark.slow
@linux_only
def test_a_file_caught_at_the_instant_of_truncation_is_never_recorded_as_empty(repo, watch):
    running = watch(repo, quiet_window_ms=1)
    enough = threading.Event()
    number = 0
    while len(repo.changes()) < 60:
        number += 1
        repo.write("a.py", f"{number}\n" * 3000)
        enough.wait(number % 9 / 2000)  # Varies where in a reading the next truncation lands.
    assert all(len(set(body(repo, row["after_version_id"]).split())) == 1 for row in running.new_rows())


def test_rapid_saves_collapse_and_a_save_of_the_same_bytes_is_no_change(repo, watch):
    running = watch(repo)
    with running.paused():
        for number in range(50):
            repo.write("a.py", f"{number}\n")
        repo.write("b.py", "alpha\nbeta\n")
    (row,) = running.new_rows()
    assert body(repo, row["after_version_id"]) == b"49\n"
    assert len(bodies.digests(repo.store)) == 3


def test_a_revert_is_a_row_that_names_what_it_undoes(repo, watch):
    watch(repo)
    first = repo.edit("a.py", "other\n")
    revert = repo.edit("a.py", "one\ntwo\nthree\n")
    assert (revert["before_version_id"], revert["undoes_seq"]) == (first["after_version_id"], first["change_seq"])


def test_the_executable_bit_is_a_change_and_other_permissions_are_not(repo, watch):
    running = watch(repo)
    repo.shell("chmod +x a.py; chmod 600 b.py")
    (row,) = running.new_rows()
    assert (row["path"], row["before_mode"], row["after_mode"], counts(row)) == ("a.py", 0o100644, 0o100755, (0, 0))


def test_folders_made_moved_in_moved_out_and_put_in_place_of_a_file_need_no_reconciliation(repo, watch, tmp_path):
    running = watch(repo)
    repo.shell("mkdir -p x/y/z && echo 1 > x/y/z/f.py")
    assert running.news() == ["added x/y/z/f.py"]
    repo.shell("mkdir -p ../filled/deep; echo 2 > ../filled/g.py; echo 3 > ../filled/deep/h.py; mv ../filled in")
    assert running.news() == ["added in/deep/h.py", "added in/g.py"]
    repo.shell("echo 4 >> in/deep/h.py")
    assert running.news() == ["modified in/deep/h.py"]
    repo.shell("mv in ../out; echo 5 >> ../out/g.py")
    assert running.news() == ["deleted in/deep/h.py", "deleted in/g.py"]
    repo.shell("rm a.py; mkdir a.py; echo 6 > a.py/i.py")
    assert running.news() == ["added a.py/i.py", "deleted a.py"]
    with running.paused():
        shutil.rmtree(repo.path / "x")
        repo.write("x", "7\n")
    assert running.news() == ["added x", "deleted x/y/z/f.py"]
    assert {row["source"] for row in repo.changes()} == {"fs_watch"}


def test_a_folder_replaced_by_a_link_loses_its_files(repo, watch):
    repo.write("lib/f.py", "1\n")
    running = watch(repo)
    with running.paused():
        repo.shell("echo 2 > lib/g.py; mv lib ../lib; ln -s ../lib lib")
    assert running.news() == ["added lib", "deleted lib/f.py"]
    assert running.recorder.health.trouble is None
