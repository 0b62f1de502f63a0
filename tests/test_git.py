"""The git runner."""

import os
import signal
import subprocess
import sys

import pytest

from diffwalker.git.runner import GitError, GitTimeoutError, shadow_git, workspace_git


def test_much_input_and_much_output_do_not_block_each_other(repo):
    names = b"".join(b"folder/%d.log\0" % number for number in range(30_000))
    repo.write(".gitignore", "*.log\n")
    assert workspace_git(repo.path, "check-ignore", "-z", "--stdin", stdin=names) == names


def test_a_missing_folder_is_an_error_and_not_the_current_one(repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    with pytest.raises(GitError, match="gone"):
        workspace_git(repo.path / "gone", "ls-files")


def test_an_inherited_repository_is_ignored(repo, monkeypatch):
    monkeypatch.setenv("GIT_DIR", "/nowhere")
    assert workspace_git(repo.path, "ls-files") == b"a.py\nb.py\n"


def test_the_time_limit_ends_a_git_that_reads_none_of_its_input(tmp_path):
    with pytest.raises(GitTimeoutError):
        shadow_git(tmp_path, "-c", "alias.hang=!sleep 600", "hang", stream=[bytes(1_000_000)], timeout=0.3)


def test_a_caller_can_end_git_by_its_process_group(tmp_path):
    def end(pid):
        os.killpg(pid, signal.SIGKILL)

    with pytest.raises(GitError):
        shadow_git(tmp_path, "-c", "alias.hang=!sleep 600", "hang", unhurried=True, on_start=end)


def test_importing_the_screen_loads_no_slow_library_that_it_may_never_need():
    slow = {"git", "chardet", "pathspec", "importlib.metadata"}
    script = f"import sys, diffwalker.cli.pane, diffwalker.tui.app; print({slow} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
