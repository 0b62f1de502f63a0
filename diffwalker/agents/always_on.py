"""A hook's dealings with recorders: starting one where `always_on` asks for it, and waiting for one before a write."""

from __future__ import annotations

import os
import sqlite3
import sys
import time

from diffwalker.agents import events
from diffwalker.agents.writer_pipe import WriterPipe
from diffwalker.base.paths import settings_path
from diffwalker.rooms.builtin.database import (
    expect_session,
    last_failure,
    lies_in,
    note_unrecorded,
    workspaces_around,
)
from diffwalker.rooms.builtin.reports import set_keeps_prompts

START_LOCK_DESCRIPTOR = 3  # Where a recorder that is started here finds the lock that keeps a second from starting.

# Every harness gives our hooks ten seconds, of which a busy room may take two.
_ALWAYS_ON_WAIT_SECONDS = 5.0
_WAIT_SECONDS = 1.0
_RETRY_SECONDS = 3600  # After a failure. A new session of an agent tries again at once.


def is_set(name: str, default: bool) -> bool:
    """A setting that is true or false. Loading the settings would take longer than all the rest of a hook."""
    if chosen := os.environ.get(f"TALKING_STICK_WATCH_{name.upper()}", "").strip().lower():
        return chosen in ("1", "true", "yes", "on")
    try:
        with open(settings_path(), "rb") as file:
            content = file.read().replace(b"\0", b"")  # What is left of UTF-16 is ASCII, after its byte order mark.
    except OSError:
        return default
    for line in content.splitlines():
        key, _, value = line.partition(b"=")
        if key.strip(b" \t\"'\xef\xbb\xbf\xfe\xff") == name.encode():
            return value.lstrip().startswith(b"true")
    return default


def why_not_automatic(folder: str, has_session: bool) -> str | None:
    """Why no hook may start a recorder in a folder, if none may."""
    if lies_in(os.path.realpath(os.path.expanduser("~")), folder):
        return "a home folder is never recorded unasked"
    if not (has_session or os.path.lexists(os.path.join(folder, ".git"))):
        return "it is no git checkout, and has never been recorded"
    return None


def start_recorder(workspace: str, *arguments: str) -> None:
    """Start a recorder that outlives us and holds none of our pipes, unless one that was started so still runs."""
    lock = _take_start_lock(workspace)
    if lock is None:
        return
    # Late, since few hooks get here. The quicker `os.posix_spawn` cannot start a session in every build of Python.
    import subprocess

    try:
        WriterPipe(workspace).forget_overdue()
        # -P keeps a `diffwalker` folder in the workspace from being run in place of ours.
        recorder = [sys.executable, "-P", "-m", "diffwalker.lifecycle.automatic", workspace, *arguments]
        # The shell ends at once, so that the recorder is no longer below a harness that ends its children.
        script = f'exec {START_LOCK_DESCRIPTOR}<&0; exec "$@" </dev/null >/dev/null 2>&1 &'
        subprocess.run(["/bin/sh", "-c", script, "sh", *recorder], stdin=lock, cwd="/", start_new_session=True)
    finally:
        os.close(lock)


def is_started(workspace: str) -> bool:
    """Whether a recorder from `start_recorder` is running, or on its way."""
    lock = _take_start_lock(workspace)
    if lock is not None:
        os.close(lock)
    return lock is None


class Recorders:
    """The recorders of the folders that one event concerns."""

    def __init__(self, room: sqlite3.Connection, event: events.HookEvent) -> None:
        self._room = room
        self._event = event
        self._is_always_on = is_set("always_on", False)
        self._coming: set[str] = set()

    def start_missing(self) -> bool:
        """Note each folder that nothing records, and with `always_on` start a recorder. True if one may come."""
        event, call = self._event, self._event.call
        folders = [event.cwd]
        if call and self._is_always_on:
            folders += [call.folder, *call.entered, *map(os.path.dirname, call.files)]
        places = dict(map(self._workspace_for, dict.fromkeys(folders)))
        for workspace, has_session in places.items():
            if WriterPipe(workspace).has_writer():
                continue
            note_unrecorded(self._room, workspace, event.harness, time.time())
            if self._is_always_on and not why_not_automatic(workspace, has_session):
                failed_ago = time.time() - last_failure(self._room, workspace)
                if event.kind == events.START or failed_ago > _RETRY_SECONDS:
                    expect_session(self._room, workspace)
                    if not is_set("keep_prompts", True):
                        set_keeps_prompts(workspace, False)
                    start_recorder(workspace)
                self._coming.add(workspace)
        return bool(self._coming)

    def wait_until_recorded(self, workspaces: list[str]) -> None:
        """Wait, for a bounded time, until what these workspaces hold is safe from the call that is about to run."""
        deadline = time.time() + (_ALWAYS_ON_WAIT_SECONDS if self._is_always_on else _WAIT_SECONDS)
        for workspace in workspaces:
            self._wait_for(workspace, deadline)

    def _wait_for(self, workspace: str, deadline: float) -> None:
        pipe = WriterPipe(workspace)
        if pipe.has_writer() or (workspace in self._coming and is_started(workspace)):
            pipe.wait_until_recorded(deadline, lambda: self._is_always_on and is_started(workspace))

    def _workspace_for(self, folder: str) -> tuple[str, bool]:
        """The nearest checkout or workspace around a folder, or else the folder. And whether it has a session."""
        folder = os.path.realpath(folder)
        recorded, checkout = workspaces_around(self._room, folder), _checkout_around(folder)
        if recorded and len(recorded[0]) >= len(checkout):
            return recorded[0], True
        return checkout or folder, False


def _checkout_around(folder: str) -> str:
    """The top level of the innermost checkout that is no submodule, or nothing."""
    while folder != os.sep:
        git = os.path.join(folder, ".git")
        if os.path.lexists(os.path.join(git, "HEAD")):
            return folder
        if os.path.isfile(git):
            with open(git, "rb") as pointer:
                git_dir = os.path.join(folder, os.fsdecode(pointer.readline(8192).strip()).removeprefix("gitdir: "))
            if "/modules/" not in git_dir or os.path.exists(os.path.join(git_dir, "commondir")):
                return folder
        folder = os.path.dirname(folder)
    return ""


def _take_start_lock(workspace: str) -> int | None:
    import fcntl

    lock = os.open(WriterPipe(workspace).path("started"), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        return None
    return lock
