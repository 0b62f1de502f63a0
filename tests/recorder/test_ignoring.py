"""Which files are followed: ignore rules, nested checkouts, and our own files."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diffwalker.files import ignoring
from diffwalker.files.discovery import Discovery
from tests.recorder.marks import EFFORT, linux_only
from tests.recorder.running import body, counts, followed
from tests.support.workspace import Workspace

TREE = ["a.py", "a.log", "keep.log", "out/x.py", "out/in/y.log", "src/a.py", "src/out", "src/in/a.log", "src/in/out/z"]
PATTERNS = """
    *.log !keep.log !*.log out out/ /out !out/ !out out/* out/** !out/in/ !x.py * !*/ !*.py **/in in/ !in/
    src/*/ src/**/a.* src/**/ !** *** /a.py a.?y [ab].py [ \\ #a.py ! / ** **/
    */ /* !/src src/in/* !src/in/out in/** !**/out/**
""".split()  # noqa: SIM905
rules = st.lists(st.sampled_from(PATTERNS), max_size=4).map("\n".join)


def listed(workspace):
    return sorted(Discovery(workspace.path, 1000, list).walk([""], lambda folder: None))


def git_listing(workspace):
    return sorted(os.fsdecode(workspace.git("ls-files", "-zco", "--exclude-standard")).split("\0")[:-1])


def kernel_watches(running):
    return Path(f"/proc/self/fdinfo/{running.source._descriptor}").read_text().count("inotify wd:")


@settings(max_examples=40 * EFFORT)
@given(top=rules, nested=rules)
def test_the_listing_is_gits_own_in_a_checkout_and_outside_one(tmp_path, top, nested):
    workspace = Workspace(Path(tempfile.mkdtemp(dir=tmp_path)))
    for name in TREE:
        workspace.write(name, "")
    workspace.write(".gitignore", top)
    workspace.write("src/.gitignore", nested)
    outside_git = listed(workspace)
    workspace.git("init", "-q", "--template=")
    assert outside_git == listed(workspace) == git_listing(workspace)


@pytest.mark.parametrize("listing_above", [0, 5000])
def test_tracked_files_and_every_source_of_rules_count_as_in_git(repo, monkeypatch, listing_above):
    monkeypatch.setattr(ignoring, "_LIST_UNTRACKED_ABOVE", listing_above)
    for name in [*TREE, "private.txt", "global.txt"]:
        repo.write(name, "")
    repo.write(".gitignore", "out/\n*.log\n")
    repo.write(".git/info/exclude", "private.txt\n")
    repo.write(Path.home() / ".config/git/ignore", "global.txt\n")
    repo.git("add", "-f", "out/in/y.log")
    assert listed(repo) == git_listing(repo) == [".gitignore", "a.py", "b.py", "out/in/y.log", "src/a.py", "src/out"]


def test_outside_git_the_usual_clutter_is_ignored_unless_asked_for(folder):
    for name in ("node_modules/m/i.js", "pkg/__pycache__/a.pyc", ".tox/t.py"):
        folder.write(name, "")
    folder.write(".gitignore", b"\xef\xbb\xbf!.tox/\r\nb.py\r\n")
    assert listed(folder) == [".gitignore", ".tox/t.py", "a.py"]


@linux_only
def test_ignored_folders_get_no_watches_yet_a_tracked_file_in_one_is_followed(repo, watch):
    for number in range(2000):
        (repo.path / f"node_modules/p{number // 50}/d{number}").mkdir(parents=True)
    repo.write(".gitignore", "node_modules/\n")
    repo.write("node_modules/p0/patched.js", "1\n")
    repo.git("add", "-f", "node_modules/p0/patched.js")
    running = watch(repo)
    assert kernel_watches(running) == 3
    repo.shell("cd node_modules; mkdir fresh; echo 2 | tee p0/patched.js p0/other.js p1/x.js fresh/y.js")
    assert running.news() == ["modified node_modules/p0/patched.js"]
    assert kernel_watches(running) == 3


@linux_only
@pytest.mark.parametrize("kind", ["repo", "folder"])
def test_a_newly_ignored_file_is_not_deleted_and_comes_back_with_its_history(request, watch, kind):
    workspace = request.getfixturevalue(kind)
    workspace.shell("mkdir out; echo 1 > out/same.py; echo 2 > out/edited.py; echo 3 > out/gone.py; : > .gitignore")
    running = watch(workspace)
    workspace.write(".gitignore", "out/\n")
    assert running.news() == ["modified .gitignore"]
    assert (followed(workspace), kernel_watches(running)) == ({".gitignore", "a.py", "b.py"}, 1)
    workspace.shell("echo more >> out/edited.py; rm out/gone.py; echo 4 > out/new.py")
    running.reconcile()
    assert running.news() == []

    workspace.write(".gitignore", "")
    assert running.news() == [
        "added out/new.py",
        "deleted out/gone.py",
        "modified .gitignore",
        "modified out/edited.py",
    ]
    assert [counts(row) for row in workspace.changes() if row["path"] == "out/edited.py"] == [(1, 0)]
    assert counts(workspace.edit("out/same.py", "1\n2\n")) == (1, 0)


@linux_only
def test_a_half_written_gitignore_lets_nothing_in(repo, watch):
    repo.shell("mkdir out; touch out/built.js debug.log; printf 'out/\\n*.log\\n' > .gitignore")
    running = watch(repo)
    with open(repo.path / ".gitignore", "w") as slow:
        repo.edit("a.py", "followed files are not held up\n")
        repo.write("debug.log", "noise\n")
        running.reconcile()
        repo.edit("a.py", "nor are they now\n")
        slow.write("out/\n*.log\n*.tmp\n")
    assert running.news() == ["modified .gitignore", "modified a.py", "modified a.py"]


@linux_only
@pytest.mark.parametrize("rule", ["out/", "*.txt"])
def test_a_file_that_becomes_ignored_while_open_is_not_awaited_after_its_close(repo, watch, rule):
    repo.write("out/f.txt", "1\n")
    running = watch(repo)
    with open(repo.path / "out/f.txt", "w") as slow:
        repo.edit(".gitignore", rule)
        running.reconcile()
        slow.write("2\n")
    assert running.news() == ["added .gitignore"]
    repo.write(".gitignore", "")
    assert {(row["path"], row["unsettled"]) for row in running.new_rows()} == {(".gitignore", 0), ("out/f.txt", 0)}


def test_a_file_may_take_the_name_of_an_ignored_folder(repo, watch):
    repo.write(".gitignore", "build/\n")
    running = watch(repo)
    repo.shell("mkdir build; touch build/x.py")
    assert running.news() == []
    repo.shell("rm -r build; echo '#!/bin/sh' > build")
    assert running.news() == ["added build"]


def test_a_file_added_to_git_by_force_is_found_and_casts_no_doubt_on_events(repo, watch):
    repo.shell("echo out/ > .gitignore; mkdir out")
    running = watch(repo)
    repo.shell("echo 1 > out/f.py; git add -f out/f.py")
    running.reconcile()
    assert running.news() == ["added out/f.py"]
    assert running.recorder.health.polling is None


def test_nested_checkouts_go_by_their_own_rules_and_links_and_pipes_are_not_entered(repo, watch, tmp_path):
    library = Workspace(tmp_path / "library")
    library.shell("git init -q; echo '*.gen' > .gitignore; echo 1 > lib.py")
    library.commit()
    repo.write(".gitignore", "*.txt\nprivate/\n")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.path), "module")
    repo.commit()
    running = watch(repo)
    repo.shell("git init -q sub; git init -q private; git worktree add -q .claude/worktrees/w; mkfifo pipe.py")
    repo.shell("ln -s sub link; ln -s nowhere dangling.py; ln -s . loop")
    links = {
        row["path"]: body(repo, row["after_version_id"]) for row in running.new_rows() if row["after_mode"] == 0o120000
    }
    assert links == {"link": b"sub", "dangling.py": b"nowhere", "loop": b"."}

    repo.shell("for in in sub module private .claude/worktrees/w; do echo $in | tee $in/n.txt $in/n.gen; done")
    repo.shell("echo 2 | tee module/lib.py .claude/worktrees/w/a.py")
    assert running.news() == [
        "added module/n.txt",
        "added sub/n.gen",
        "added sub/n.txt",
        "modified module/lib.py",
    ]
    shutil.rmtree(repo.path / "sub/.git")
    running.reconcile()
    assert running.news() == []
    assert "sub/n.txt" not in followed(repo)


def test_our_data_directory_inside_the_workspace_is_never_recorded(tmp_path, watch, monkeypatch):
    home = tmp_path / "user"
    monkeypatch.setenv("TALKING_STICK_DATA_DIR", str(home / ".local/share/talking-stick"))
    workspace = Workspace(home)
    workspace.write(".local/share/talking-stick/rooms.json", "{}")
    running = watch(workspace)
    workspace.write(".local/share/talking-stick/watch/logs/writer.txt", "a line for each batch\n")
    workspace.edit(".local/share/notes.txt", "ours to follow\n")
    running.reconcile()
    running.settle()
    assert followed(workspace) == {".local/share/notes.txt"}
