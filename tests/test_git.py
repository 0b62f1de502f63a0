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


@pytest.mark.parametrize(
    "question",
    [
        ("reflog", "show", "--format=%h %gs"),
        ("log", "--patch"),
        ("grep", "-e", "."),
        ("rev-list", "--format=%s", "HEAD"),
    ],
)
def test_no_setting_of_the_users_changes_what_git_answers(repo, tmp_path, question):
    signer = tmp_path / "signer"
    signer.write_text(
        '#!/bin/sh\ncat >/dev/null\nprintf "\\n[GNUPG:] SIG_CREATED \\n" >&2\n'
        'echo "-----BEGIN PGP SIGNATURE-----\n\nx\n-----END PGP SIGNATURE-----"\n'
    )
    signer.chmod(0o755)
    repo.git("config", "gpg.program", str(signer))
    repo.write("é.py", "x\n")
    repo.git("add", "-A")
    repo.git("commit", "-S", "-m", "Signé")
    plain = workspace_git(repo.path, *question)
    for setting in (
        "log.showSignature true",
        "color.ui always",
        "color.grep always",
        "core.abbrev 20",
        "core.quotePath false",
        "diff.noprefix true",
        "format.pretty oneline",
        "grep.lineNumber true",
        "grep.patternType fixed",
        "i18n.logOutputEncoding UTF-16",
        "log.decorate full",
    ):
        repo.git("config", *setting.split())
    assert workspace_git(repo.path, *question) == plain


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
