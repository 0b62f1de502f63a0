"""Stopping, restarting, resetting, cleaning and archiving a session from a shell."""

import shlex
from pathlib import Path

from diffwalker.cli.launch import Launch, resume_command
from diffwalker.cli.output import emit, say, warn
from diffwalker.errors import WalkError
from diffwalker.session import cleanup
from diffwalker.session.archive import check_destination, write_archive
from diffwalker.session.control import ask_writer, until_gone, until_watching, writing_briefly
from diffwalker.session.locate import real_path
from diffwalker.session.reset import remove_old_stores
from diffwalker.session.session import NoSessionError
from diffwalker.session.start import StartOptions
from diffwalker.session.workspace import WorkspaceHandle
from diffwalker.store.directory import check_ownership
from diffwalker.text import byte_size, count


def _require_store(handle: WorkspaceHandle) -> None:
    """Also keeps a `--store` that names the wrong place from reaching this folder's writer."""
    if not check_ownership(handle.store, handle.workspace):
        raise NoSessionError(handle)
    found = handle.registry.find(handle.workspace)
    if found and found.store != handle.store and handle.writer_status().alive:
        raise WalkError(f"This folder is being recorded into {found.store.path}.", "Leave out --store.")


async def _see_it_watching(handle: WorkspaceHandle, otherwise: str) -> None:
    if not (status := await until_watching(handle)).alive:
        raise WalkError(otherwise, status.detail or f"`{resume_command(handle)}` goes on with the session.")


async def stop(handle: WorkspaceHandle) -> None:
    async with handle.session_lock():
        if not (writer := await handle.settled_status()).alive:
            say(f"Nothing is recording {handle.workspace}.")
            return
        _require_store(handle)
    answer = await ask_writer(handle, writer, "stop") or {}
    if (status := await until_gone(handle, writer, answer.get("exiting", False))).reason == "failed":
        raise WalkError(f"The writer (pid {writer.pid}) stopped, but may have missed the last edits. {status.detail}")
    say(f"Stopped the writer (pid {writer.pid}). `{resume_command(handle)}` reopens the session.")


async def restart(handle: WorkspaceHandle) -> Launch | None:
    """A pane restarts its own writer. Otherwise, returns what to start in the background."""
    async with handle.session_lock():
        writer = await handle.settled_status()
        _require_store(handle)
    answer = await ask_writer(handle, writer, "restart") if writer.alive else None
    if answer is not None and not answer.get("exiting"):
        await _see_it_watching(handle, "The writer stopped while restarting.")
        say(f"Restarted the writer in its pane (pid {writer.pid}); nothing was reset.")
        return None
    if answer is not None:
        await until_gone(handle, writer, exiting=True)
    return Launch(
        handle.folder if handle.folder.is_dir() else handle.workspace, handle.named_room, handle.store.path, resume=True
    )


async def reset(handle: WorkspaceHandle, archive: Path | None, force: bool) -> None:
    archive = archive and real_path(archive)
    if archive:
        check_destination(handle, archive)
    while True:
        async with handle.session_lock():
            _require_store(handle)
            if not (status := await handle.settled_status()).alive:
                async with writing_briefly(handle, StartOptions(False, archive, force)):
                    await remove_old_stores(handle)
                say(f"Captured a new baseline. Nothing is recording; `{resume_command(handle)}` goes on from it.")
                return
        async with handle.reset_lock.holding():
            answer = await ask_writer(handle, status, "reset", archive=archive and str(archive), force=force)
        if answer is not None:
            await _see_it_watching(handle, "The session was reset, but its writer then stopped.")
            say(f"The writer (pid {status.pid}) goes on from a new baseline.")
            return


async def collect_blobs(handle: WorkspaceHandle, as_json: bool) -> None:
    blobs, size = await cleanup.collect_blobs(handle)
    if as_json:
        emit({"blobs": blobs, "bytes": size})
    else:
        say(f"Removed {count(blobs, 'unused blob')} ({byte_size(size)}).")


async def collect_stores(handle: WorkspaceHandle, as_json: bool) -> None:
    removed, rows, kept, stuck = await cleanup.collect_stores(handle)
    if as_json:
        emit({"removed": list(map(str, removed)), "registry_rows": rows, "kept": list(map(str, kept))})
    else:
        say(f"Removed {count(len(removed), 'abandoned store')} and {count(rows, 'stale registry row')}.")
        for path in kept:
            say(f"Kept a store whose folder is gone or whose journal is corrupt. To drop it: {_removal([path])}")
    if stuck:
        raise WalkError(f"Could not remove {count(len(stuck), 'abandoned store')}.", f"`{_removal(stuck)}` shows why.")


def _removal(paths: list[Path]) -> str:
    return shlex.join(["rm", "-r", *map(str, paths)])


async def archive(handle: WorkspaceHandle, to: Path, as_json: bool) -> None:
    if as_json:
        handle.notify = warn
    async with handle.session_lock():
        written = await write_archive(handle, real_path(to))
    if as_json:
        emit({"archive": str(written)})
