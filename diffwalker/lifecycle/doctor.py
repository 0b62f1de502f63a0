"""What `doctor` looks at. Each check stands alone, so that one fault does not hide the next."""

import asyncio
import logging
import os
import re
import shutil
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from diffwalker.agents.always_on import why_not_automatic
from diffwalker.agents.setup import installed, worktrees_without_hooks
from diffwalker.base.explain_errors import EXPECTED, in_words
from diffwalker.base.paths import require_writable_data, settings_path
from diffwalker.base.real_tt import find_real_tt, is_ours, replaced_tt
from diffwalker.base.settings import Settings, load_settings
from diffwalker.base.subprocesses import run_program
from diffwalker.base.text import count
from diffwalker.files.discovery import Discovery
from diffwalker.git.runner import GitError, workspace_git
from diffwalker.lifecycle.locate import existing_handle
from diffwalker.lifecycle.status import missed_work
from diffwalker.recorder.projection import Projection
from diffwalker.rooms.builtin.database import open_room
from diffwalker.rooms.current import CurrentRoom
from diffwalker.session.session import open_session
from diffwalker.store.directory import check_journal, check_ownership
from diffwalker.workspace.workspace import Workspace

log = logging.getLogger(__name__)

_TMUX_SECONDS = 5
_OLDEST_GIT = (2, 29)
_SLOWEST_ESCAPE_MS = 50
_WATCH_LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")


class Finding(NamedTuple):
    """What one check found, and how to mend it."""

    level: Literal["ok", "advice", "problem"]
    found: str
    fix: str | None = None
    check: str = ""


async def examine(check_keys: Callable[[Settings], object]) -> list[Finding]:
    """Run every check. `check_keys` raises if the settings remap keys wrongly, which only a front end can tell."""
    findings = [await _run("git", _git), await _run("settings", partial(_settings, check_keys))]
    settings = load_settings() if findings[-1].level == "ok" else Settings()
    of_the_workspace = {
        "watches": _watches,
        "store": _store,
        "writer": _writer,
        "tt": _tt,
        "room": _room,
        "hooks": _hooks,
    }

    async def with_handle(check: Callable[[Workspace], Awaitable[Finding]]) -> Finding:
        with closing(existing_handle(settings)) as handle:
            return await check(handle)

    try:
        require_writable_data()
    except EXPECTED as failure:  # Each of those checks would fail for this one reason.
        error = in_words(failure)
        return [*findings, Finding("problem", f"Nothing can be recorded. {error.cause}", error.remedy, "store")]
    findings += [await _run(name, partial(with_handle, check)) for name, check in of_the_workspace.items()]
    return [*findings, await _run("tmux", _tmux)]


async def _run(name: str, check: Callable[[], Awaitable[Finding]]) -> Finding:
    try:
        return (await check())._replace(check=name)
    except EXPECTED as failure:
        error = in_words(failure)
        return Finding("problem", error.cause, error.remedy, name)


async def _tmux_option(name: str) -> str:
    """The value of a server option, or nothing if tmux does not answer."""
    try:
        return (await run_program(["tmux", "show-options", "-sv", name], _TMUX_SECONDS)).output.strip()
    except OSError as error:
        log.info("Cannot ask tmux: %s", error)
        return ""


async def _git() -> Finding:
    fix = "Install git 2.29 or later."
    try:
        said = os.fsdecode(await asyncio.to_thread(workspace_git, os.sep, "version")).strip()
    except GitError as error:
        return Finding("problem", error.cause, fix)
    version = re.search(r"(\d+)\.(\d+)", said)
    if version and (int(version[1]), int(version[2])) >= _OLDEST_GIT:
        return Finding("ok", said)
    return Finding("problem", f"{said} is too old.", fix)


async def _settings(check_keys: Callable[[Settings], object]) -> Finding:
    check_keys(load_settings())
    path = settings_path()
    return Finding("ok", path if os.path.exists(path) else f"defaults; there is no {path}")


async def _watches(handle: Workspace) -> Finding:
    folders: list[str] = []
    files = Discovery(handle.workspace, handle.settings.max_files, handle.registry.own_paths).walk([""], folders.append)
    return judge_watches(len(files), len(folders), int(_WATCH_LIMIT.read_text()) if _WATCH_LIMIT.exists() else None)


def judge_watches(files: int, folders: int, limit: int | None) -> Finding:
    """Compare the folders to watch with the kernel's limit. Editors share that, so half of it is already tight."""
    found = f"{count(files, 'file')} in {count(folders, 'folder')}"
    if limit:
        found += f"; the limit is {limit:,} watches"
    if limit is None or 2 * folders <= limit:
        return Finding("ok", found)
    fix = f"sudo sysctl fs.inotify.max_user_watches={max(524_288, 4 * folders)}"
    return Finding("problem" if folders > limit else "advice", found, fix)


async def _store(handle: Workspace) -> Finding:
    if not (check_ownership(handle.store, handle.workspace) and check_journal(handle.store, thorough=True)):
        return Finding("ok", f"{handle.workspace} has no session yet")
    async with open_session(handle) as session:
        digests, changes = await session.journal.stored_digests(), (await session.journal.info()).changes
        undelivered = sum(note.undelivered for note in await session.notes.all())
        blobs = session.journal.blobs
    if damaged := blobs.damaged(digests):
        found = f"{len(damaged):,} of {count(len(digests), 'stored version')} missing or damaged in {handle.store.path}"
        return Finding("problem", found, "`walk --archive FILE` keeps what is left and starts afresh.")
    if undelivered:
        return Finding("advice", f"{count(undelivered, 'note')} not delivered", "`diffwalker annotations --retry`")
    # A session that is new, or was pruned, has none until its recorder has had a moment.
    is_built = (handle.store.projection / "refs/heads/main").exists() and not handle.writer_status().alive
    if is_built and Projection(handle.store.projection, blobs).position(verify=True) is None:
        return Finding("advice", "the git projection is damaged; no history is lost", "`walk --resume` rebuilds it.")
    return Finding("ok", f"{count(changes, 'change')} and {count(len(digests), 'stored version')}, all sound")


async def _writer(handle: Workspace) -> Finding:
    status = handle.writer_status()
    if status.silent:
        return Finding("problem", f"pid {status.pid} is not responding", f"`kill -CONT {status.pid}`, or end it.")
    trouble = status.health.trouble
    if not trouble and not handle.settings.poll:  # Polling is a fault only if the operator did not ask for it.
        trouble = status.health.polling
    if status.alive and trouble:
        return Finding("advice", f"pid {status.pid}: {trouble}", "Mend that, then `diffwalker watch restart`.")
    if status.alive:
        return Finding("ok", f"pid {status.pid} is recording" + (" in the background" if status.automatic else ""))
    if missed := missed_work(handle):
        return Finding("problem" if handle.settings.always_on else "advice", missed.cause, missed.remedy)
    if status.detail:
        return Finding("advice", f"it stopped: {status.detail}", "`walk --resume` records again.")
    if not handle.settings.always_on:
        return Finding("ok", "none is running")
    if reason := why_not_automatic(str(handle.workspace), handle.store.manifest.exists()):
        return Finding("advice", f"nothing records here, though `always_on` is set: {reason}", "`walk` records it.")
    return Finding("ok", "none is running; an agent's first hook starts one")


async def _tt(_: Workspace) -> Finding:
    first, real = shutil.which("tt"), find_real_tt()
    if first and is_ours(first):
        return Finding("ok", f"ours; other commands go to {real}" if real else "ours; Talking Stick is not installed")
    if replaced := replaced_tt():
        found = f"{replaced} was ours and has been replaced, as Talking Stick's installer does at each update"
        fix = "Type `walk` and `diffwalker watch` instead, or install diffwalker in a folder that is earlier on PATH."
        return Finding("advice", found, fix)
    found = f"{first} is not ours, so `tt walk` will not work" if first else "not on PATH"
    return Finding("advice", found, "Type `walk` and `diffwalker watch` instead, or put our `tt` first on PATH.")


async def _room(handle: Workspace) -> Finding:
    named = handle.named_room or os.environ.get("TT_ROOM")
    with closing(CurrentRoom(handle.workspace, handle.folder, named)) as link:
        room = link.sample()
        if link.named_missing:
            return Finding("problem", f"there is no open room {named}", "Unset TT_ROOM, or start without --room.")
    if room.kind == "local":
        open_room().close()
        return Finding("ok", "built-in")
    found = f"Talking Stick {room.room_id}, {room.owner or 'no owner'}"
    if find_real_tt() is None:
        return Finding("problem", f"{found}, but its `tt` is not on PATH to deliver notes", "Put it on PATH.")
    return Finding("ok", found)


async def _hooks(handle: Workspace) -> Finding:
    if harnesses := installed(handle.workspace):
        for name in harnesses:
            if others := worktrees_without_hooks(name, handle.workspace):
                found = f"{', '.join(harnesses)}; {name} has none in {count(others, 'other worktree')}"
                return Finding("advice", found, f"`diffwalker setup {name} --user` covers every worktree.")
        return Finding("ok", ", ".join(harnesses))
    found = "none; edits are recorded, but with no author, and notes reach no agent by themselves"
    return Finding("advice", found, "`diffwalker setup claude` (or codex, copilot, gemini, opencode)")


async def _tmux() -> Finding:
    if "TMUX" not in os.environ:
        return Finding("ok", "not in use")
    delay = await _tmux_option("escape-time")
    if delay.isdigit() and int(delay) > _SLOWEST_ESCAPE_MS:
        fix = "Run `tmux set -s escape-time 10`, and add `set -s escape-time 10` to ~/.tmux.conf."
        return Finding("advice", f"escape-time is {delay} ms, so Esc is slow", fix)
    if await _tmux_option("set-clipboard") in ("off", "external"):
        return Finding("advice", "it does not pass copied text on", "Add `set -s set-clipboard on` to ~/.tmux.conf.")
    return Finding("ok", f"escape-time is {delay} ms" if delay else "its server does not answer")
