"""Starting late, with `--base`."""

import hashlib
import shutil

import pytest

from diffwalker.cli.running import on_session
from diffwalker.lifecycle.merge_base import say_what_is_not_shown
from tests.support.workspace import Workspace

TEN_LINES = "".join(f"line {number}\n" for number in range(10))


def commit(repo, subject, author="Ada Lovelace", **files):
    for name, content in files.items():
        repo.write(name.replace("_", "."), content)
    repo.git("add", "-A")
    repo.git("commit", "-qm", subject, f"--author={author} <author@example.invalid>")


def told(repo):
    """Each row's turn, kind, path and line counts."""
    titles = {turn["turn"]: turn["title"] for turn in repo.rows("SELECT * FROM turns")}
    return [
        (titles.get(row["turn"]), row["kind"], row["path"], row["lines_added"], row["lines_removed"])
        for row in repo.changes()
    ]


@pytest.fixture
def branch(repo):
    commit(repo, "Add ten lines", ten_txt=TEN_LINES)
    repo.git("checkout", "-qb", "work")
    return repo


def test_each_commit_is_a_turn_and_the_uncommitted_work_one_more(branch):
    commit(branch, "Shout", a_py="one\nTWO\nthree\n", c_py="new\n")
    branch.git("mv", "b.py", "moved.py")
    commit(branch, "Move b", author="Grace Hopper")
    branch.write("a.py", "one\nTWO\nthree\nfour\n")
    branch.write("loose.py", "x\n")
    branch.watch("--base", "main")
    assert told(branch) == [
        ("Shout", "modified", "a.py", 1, 1),
        ("Shout", "added", "c.py", 1, 0),
        ("Move b", "renamed", "moved.py", 0, 0),
        ("Uncommitted work", "modified", "a.py", 1, 0),
        ("Uncommitted work", "added", "loose.py", 1, 0),
    ]
    log = branch.json("log")
    assert {row["source"] for row in log} == {"git"}
    assert [row["agent"] for row in log[1:4]] == ["human:Ada Lovelace", "human:Grace Hopper", None]
    assert branch.run("show", 1, "--before").stdout == b"one\ntwo\nthree\n"
    assert branch.edit("c.py", "newer\n")["source"] == "fs_watch"
    assert branch.json("watch", "status")[0]["files"] == 5


def test_a_merge_from_the_base_adds_only_its_resolution(branch):
    commit(branch, "Ours", ten_txt=TEN_LINES.replace("line 1", "ours"), a_py="ours\ntwo\nthree\n")
    branch.git("checkout", "-q", "main")
    commit(branch, "Theirs", ten_txt=TEN_LINES.replace("line 8", "theirs"), a_py="theirs\ntwo\nthree\n", d_py="d\n")
    branch.git("checkout", "-q", "work")
    branch.shell("git -c user.name=T -c user.email=t@example.invalid merge main || true")
    commit(branch, "Merge main", a_py="both\ntwo\nthree\n")
    commit(branch, "After", d_py="d\nmore\n")
    branch.watch("--base", "main")
    assert told(branch) == [
        ("Ours", "modified", "ten.txt", 1, 1),
        ("Merge main", "modified", "a.py", 1, 1),
        ("After", "modified", "d.py", 1, 0),
    ]


def test_the_commits_of_a_merged_side_branch_are_turns_too(branch):
    branch.git("checkout", "-qb", "side")
    commit(branch, "Side", b_py="side\n")
    branch.git("checkout", "-q", "work")
    commit(branch, "Own", a_py="own\n")
    branch.git("merge", "-q", "side")
    branch.watch("--base", "main")
    assert sorted(told(branch)) == [("Own", "modified", "a.py", 1, 3), ("Side", "modified", "b.py", 1, 2)]


@pytest.mark.parametrize(("autocrlf", "ending"), [("true", "\r\n"), ("true", "\n"), ("input", "\r\n")])
def test_converted_line_endings_are_no_change(branch, autocrlf, ending):
    branch.git("config", "core.autocrlf", autocrlf)
    branch.write("b.py", f"alpha{ending}beta{ending}")
    commit(branch, "Edit", ten_txt=TEN_LINES.replace("line 1", "first").replace("\n", ending))
    branch.write("a.py", f"one{ending}2{ending}three{ending}")
    branch.watch("--base", "main")
    assert told(branch) == [("Edit", "modified", "ten.txt", 1, 1), ("Uncommitted work", "modified", "a.py", 1, 1)]


def test_lfs_pointers_stand_for_their_files(repo):
    pointer = "printf 'version https://git-lfs.github.com/spec/v1\\noid sha256:%s\\nsize 4\\n'"
    hashing = "python -c 'import hashlib, sys; print(hashlib.sha256(sys.stdin.buffer.read()).hexdigest())'"
    repo.git("config", "filter.lfs.clean", f"{pointer} $({hashing})")
    commit(repo, "Track", _gitattributes="*.bin filter=lfs\n", same_bin=b"\0abc", other_bin=b"\0old")
    repo.git("checkout", "-qb", "work")
    commit(repo, "Replace", other_bin=b"\0new")
    repo.watch("--base", "main")
    (row,) = repo.changes()
    assert (row["path"], row["before_version_id"]) == ("other.bin", hashlib.sha256(b"\0old").hexdigest() + ":4")


def test_submodules_and_sparse_checkouts_are_no_change(repo, tmp_path):
    shutil.copytree(repo.path, tmp_path / "library")
    repo.write("far/away.py", "away\n")
    repo.commit()
    repo.git("checkout", "-qb", "work")
    repo.git("sparse-checkout", "set", "--cone", "lib")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(tmp_path / "library"), "lib")
    commit(repo, "Add the library")
    assert not (repo.path / "far").exists()
    repo.watch("--base", "main")
    assert [row[:3] for row in told(repo)] == [("Add the library", "added", ".gitmodules")]
    assert repo.edit("lib/a.py", "edited\n")["kind"] == "modified"


def test_a_bad_revision_clears_nothing_and_a_live_writer_is_left_alone(branch):
    commit(branch, "Shout", a_py="ONE\n")
    writer = branch.watch()
    branch.edit("b.py", "kept\n")
    assert "watch reset --base main" in branch.run("watch", "start", "--base", "main", expect=1).err
    assert "There is no commit mian" in branch.run("watch", "reset", "--base", "mian", expect=1).err
    assert [row["path"] for row in branch.changes()] == ["b.py"]
    assert "1 commit and 1 uncommitted file" in branch.run("watch", "reset", "--base", "main").out
    assert [row[0] for row in told(branch)] == ["Shout", "Uncommitted work"]
    branch.run("watch", "stop")
    writer.wait()
    assert "as in --base main" in branch.run("watch", "start", "--base=--all", expect=1).err
    assert "Give one of them" in branch.run("watch", "start", "--base", "main", "--resume", expect=2).err
    assert len(branch.changes()) == 2


def test_a_shallow_clone_is_told_to_fetch(branch, tmp_path):
    commit(branch, "First", a_py="1\n")
    commit(branch, "Second", a_py="2\n")
    branch.git("clone", "-q", "--depth=1", "--no-single-branch", f"file://{branch.path}", str(tmp_path / "shallow"))
    with Workspace(tmp_path / "shallow") as clone:
        assert "git fetch --unshallow" in clone.run("watch", "start", "--base", "origin/main", expect=1).err
        assert not clone.store.journal.exists()


def test_the_setting_is_the_default_and_never_stops_a_start(branch):
    commit(branch, "Shout", a_py="ONE\n")
    branch.watch(base="main")
    assert len(branch.changes()) == 1
    branch.run("watch", "reset", "--base", "")
    assert branch.changes() == []
    branch.run("watch", "stop")
    assert "does not apply" in branch.run("watch", "reset", env={"TALKING_STICK_WATCH_BASE": "trunk"}).out


def test_a_plain_start_says_what_it_does_not_show(branch, terminal):
    commit(branch, "Shout", a_py="ONE\n")
    branch.write("b.py", "dirty\n")
    pane = terminal(branch)
    pane.sees("Not shown: 1 commit since main and 1 uncommitted file", "diffwalker watch reset --base main").quit()
    terminal(branch, "--base", "main").sees("Shout", "Uncommitted work", without="Not shown")


def test_edits_since_the_start_are_not_called_earlier_work(repo, monkeypatch):
    repo.write("earlier.py", "dirty\n")
    repo.watch()
    (repo.path / "b.py").unlink()
    repo.edit("a.py", "shown\n")
    monkeypatch.chdir(repo.path)
    said = []
    on_session(say_what_is_not_shown, show=said.append)
    assert [each.partition(".")[0] for each in said] == ["Not shown: 1 uncommitted file"]
