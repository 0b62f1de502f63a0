"""The two ways we run git: gently in the operator's workspace, and sealed off from their settings for our own work.

Both block, so callers on the loop use a thread.
"""

import os
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from diffwalker.errors import WalkError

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
_SEALED = {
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
    def __init__(self, command: str, detail: str) -> None:
        super().__init__(f"git {command} failed: {detail.strip()}", "`diffwalker doctor` checks your git.")


def forget_inherited_repository() -> None:
    """Call once at start-up. GitPython can add variables to a child's environment but not remove them."""
    for name in _MISLEADING:
        os.environ.pop(name, None)


def workspace_git(folder: Path | str, *arguments: str, stdin: bytes = b"", accept: tuple[int, ...] = (0,)) -> bytes:
    """Ask git about a checkout. Pass only commands that take no lock: never `status` or a work-tree `diff`."""
    environment = {name: value for name, value in os.environ.items() if name not in _MISLEADING}
    try:
        done = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", *arguments],
            cwd=folder,
            input=stdin,
            capture_output=True,
            env=environment | {"GIT_OPTIONAL_LOCKS": "0", "GIT_FLUSH": "0", "GIT_NO_LAZY_FETCH": "1"},
            timeout=TIMEOUT_SECONDS,
            start_new_session=True,  # Ctrl+C is for us; we still have a last batch to record.
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise GitError(arguments[0], str(error)) from error
    if done.returncode not in accept:
        raise GitError(arguments[0], done.stderr.decode(errors="replace"))
    return done.stdout


def shadow_git(
    folder: Path | str,
    *arguments: str,
    stream: Iterable[bytes] = (),
    accept: tuple[int, ...] = (0,),
    timeout: float | None = TIMEOUT_SECONDS,
    unhurried: bool = False,
) -> bytes:
    """Run git in a folder of our own, feeding it `stream`. `unhurried` work gives way to everything else."""
    try:
        from git import Git  # Slow to import, and it fails where git is missing.
        from git import GitError as LibraryError
    except ImportError as error:
        raise GitError(arguments[0], "git is not installed") from error
    try:
        running = Git(folder).execute(
            ["git", "-c", f"core.attributesFile={os.devnull}", "-c", "pack.compression=1", *arguments],
            istream=subprocess.PIPE,
            as_process=True,
            env=_SEALED | {"GIT_CEILING_DIRECTORIES": os.path.dirname(folder)},
            start_new_session=True,
            umask=0o077,
        )
    except (LibraryError, OSError) as error:
        raise GitError(arguments[0], str(error)) from error
    process = running.proc
    assert process is not None and process.stdin is not None
    try:
        if unhurried:
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, process.pid, 10)
        with suppress(BrokenPipeError):  # Git gave up; its own message says why.
            process.stdin.writelines(stream)
        output, complaint = process.communicate(timeout=timeout)
    except BaseException as error:
        process.kill()
        process.communicate()
        if isinstance(error, subprocess.TimeoutExpired):
            raise GitError(arguments[0], "it took too long") from error
        raise
    if process.returncode not in accept:
        raise GitError(arguments[0], complaint.decode(errors="replace"))
    return bytes(output)
