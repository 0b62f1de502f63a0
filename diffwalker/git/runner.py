"""Running git through GitPython: in the operator's workspace, or apart from their settings for our own work.

Every call blocks, so callers on the loop use a thread. GitPython is slow to import, so the first call imports it.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from diffwalker.base.errors import WalkError

TIMEOUT_SECONDS = 120

# These would send git to another repository or change what it prints.
_MISLEADING = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_DIFF_OPTS",
    "GIT_EXTERNAL_DIFF",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
)
_READ_ONLY = {"GIT_OPTIONAL_LOCKS": "0", "GIT_FLUSH": "0", "GIT_NO_LAZY_FETCH": "1"}
# Git's defaults for the settings that change what it prints. Those that say what a file is, such as attributes,
# ignore rules and line endings, stay the user's.
_PLAIN_OUTPUT = (
    "blame.ignoreRevsFile=",
    "color.branch=never",
    "color.diff=never",
    "color.grep=never",
    "color.ui=never",
    "column.ui=never",
    "core.abbrev=auto",
    "core.fsmonitor=false",
    "core.quotePath=true",
    "diff.algorithm=default",
    "diff.context=3",
    "diff.ignoreSubmodules=none",
    "diff.interHunkContext=0",
    "diff.mnemonicPrefix=false",
    "diff.noprefix=false",
    f"diff.orderFile={os.devnull}",
    "diff.relative=false",
    "diff.renames=true",
    "diff.suppressBlankEmpty=false",
    "format.pretty=medium",
    "grep.column=false",
    "grep.fullName=false",
    "grep.lineNumber=false",
    "grep.patternType=basic",
    "i18n.logOutputEncoding=UTF-8",
    "log.abbrevCommit=false",
    "log.date=default",
    "log.decorate=false",
    "log.follow=false",
    "log.showRoot=true",
    "log.showSignature=false",
    "submodule.recurse=false",
)
_NO_USER_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ATTR_NOSYSTEM": "1",
    # Git before 2.32 knows no GIT_CONFIG_GLOBAL.
    "HOME": os.devnull,
    "XDG_CONFIG_HOME": os.devnull,
}


class GitError(WalkError):
    """Git is missing, or a command failed."""

    def __init__(self, command: str, detail: str) -> None:
        super().__init__(f"git {command} failed: {detail.strip()}", "`diffwalker doctor` checks your git.")


class GitTimeoutError(GitError):
    """A command was killed at its time limit."""


def forget_inherited_repository() -> None:
    """Drop the variables that would mislead git. GitPython can add to a child's environment but not take from it."""
    for name in _MISLEADING:
        with suppress(KeyError):
            del os.environ[name]


def workspace_git(folder: Path | str, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)) -> bytes:
    """Ask git about a checkout. Pass only commands that take no lock: never `status` or a work-tree `diff`."""
    program = ["git", *(word for setting in _PLAIN_OUTPUT for word in ("-c", setting))]
    return _run(program, folder, arguments, _READ_ONLY, [stdin], accept, TIMEOUT_SECONDS)


def users_git(
    folder: Path, *arguments: str, stdin: bytes = b"", index: Path | None = None, variables: Mapping[str, str] = {}
) -> bytes:
    """Run git as the operator would, with all their settings, to write to their repository or to a private `index`."""
    import subprocess

    environment = {**users_environment(index), **variables}
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=environment, input=stdin, capture_output=True, check=False
        )
    except OSError as error:
        raise GitError(arguments[0], str(error)) from error
    if done.returncode:
        raise GitError(arguments[0], done.stderr.decode(errors="replace"))
    return done.stdout


def users_environment(index: Path | None = None) -> dict[str, str]:
    forget_inherited_repository()
    return {**os.environ, "GIT_INDEX_FILE": os.fspath(index)} if index else dict(os.environ)


def shadow_git(
    folder: Path | str,
    *arguments: str,
    stream: Iterable[bytes] = (),
    accept: tuple[int, ...] = (0,),
    timeout: float | None = TIMEOUT_SECONDS,
    unhurried: bool = False,
    on_start: Callable[[int], None] | None = None,
) -> bytes:
    """Run git in a folder of our own, with `stream` as its input. `unhurried` work runs at a low priority.

    A caller that wants to end git itself passes `on_start`, which is told the id of git's process and process group.
    No `timeout` applies then.
    """
    import shutil

    program = ["git", "-c", f"core.attributesFile={os.devnull}", "-c", "pack.compression=1"]
    if unhurried and shutil.which("nice"):
        program.insert(0, "nice")
    environment = _NO_USER_SETTINGS | {"GIT_CEILING_DIRECTORIES": os.path.dirname(folder)}
    return _run(program, folder, arguments, environment, stream, accept, timeout, on_start)


def _run(
    program: Sequence[str],
    folder: Path | str,
    arguments: Sequence[str],
    environment: Mapping[str, str],
    stream: Iterable[bytes],
    accept: tuple[int, ...],
    timeout: float | None,
    on_start: Callable[[int], None] | None = None,
) -> bytes:
    """What git printed, if its exit status is one to `accept`."""
    from concurrent.futures import ThreadPoolExecutor

    forget_inherited_repository()
    try:
        import git
    except ImportError as error:  # GitPython tries git as it loads.
        raise GitError(arguments[0], "git is not installed") from error

    # Given a folder that it cannot enter, GitPython would silently use the current one. With -C, git fails.
    command = [*program, "-C", os.fspath(folder), *arguments]
    # A session of its own, because Ctrl+C is for us: we still have a last batch to record.
    options: dict[str, Any] = {"env": environment, "start_new_session": True, "umask": 0o077}

    def execute(stdin: BinaryIO) -> tuple[int, bytes, str]:
        with stdin:
            if on_start:
                process = git.Git().execute(command, istream=stdin, as_process=True, **options)
                on_start(process.pid)
                output, complaint = process.communicate()
                return process.returncode, output, os.fsdecode(complaint)
            finished: tuple[int, bytes, str] = git.Git().execute(
                command,
                istream=stdin,
                kill_after_timeout=timeout,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
                **options,
            )
            return finished

    try:
        reading, writing = os.pipe()
        # GitPython reads git's output in a second thread while this one writes its input, so neither pipe fills up.
        with ThreadPoolExecutor(1) as thread:
            running = thread.submit(execute, os.fdopen(reading, "rb"))
            with suppress(BrokenPipeError), os.fdopen(writing, "wb") as pipe:  # Git has ended; its status says why.
                pipe.writelines(stream)
        status, output, complaint = running.result()
    except (git.GitError, OSError) as error:
        raise GitError(arguments[0], str(error)) from error
    if status in accept:
        return output
    if status < 0 and complaint.startswith("Timeout:"):
        raise GitTimeoutError(arguments[0], "it took too long")
    raise GitError(arguments[0], os.fsencode(complaint).decode(errors="replace"))
