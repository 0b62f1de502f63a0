"""Commands on a session from another process: they ask its writer, or become the writer briefly if it has none."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from diffwalker.base.errors import WalkError
from diffwalker.lifecycle.archive import check_destination
from diffwalker.lifecycle.forget import Forgotten, erase, pattern_for
from diffwalker.lifecycle.locate import Launch, real_path
from diffwalker.lifecycle.requests import (
    EDITS_MAY_BE_MISSING,
    SYNC_SECONDS,
    UnresponsiveError,
    ask_writer,
    until_gone,
    until_watching,
)
from diffwalker.lifecycle.reset import (
    NothingClearedError,
    cleared_stores,
    finish_interrupted_undo_reset,
    remove_old_stores,
)
from diffwalker.lifecycle.start import StartOptions, become_writer
from diffwalker.lifecycle.writer import Writer
from diffwalker.model.status import WriterStatus
from diffwalker.recorder.batch_writer import WorkspaceGoneError
from diffwalker.session.session import NoSessionError
from diffwalker.store.directory import check_ownership
from diffwalker.undo.apply import finish_interrupted_undo
from diffwalker.workspace.workspace import Workspace


@asynccontextmanager
async def writing_briefly(handle: Workspace, options: StartOptions) -> AsyncIterator[None]:
    """Record for the length of a block, and leave the session stopped. It needs the session lock, and no writer."""
    if not await asyncio.to_thread(handle.workspace.is_dir):
        raise WorkspaceGoneError(handle.workspace)
    before = (await asyncio.to_thread(handle.writer_status)).reason
    writer = Writer(handle, await become_writer(handle, options), headless=False, on_change=lambda: None)
    running, ready = asyncio.create_task(writer.run()), asyncio.create_task(writer.ready.wait())
    try:
        with handle.explaining_delay("Reading the workspace's files…"):
            await asyncio.wait((running, ready), return_when=asyncio.FIRST_COMPLETED)
        if running.done():
            raise running.result().error or WalkError("Recording was stopped from elsewhere.", "Try again.")
        yield
    finally:
        ready.cancel()
        writer.stop("quit" if before in ("killed", "quit") else "stopped")
        stop = await running
    if stop.error:
        raise stop.error


@asynccontextmanager
async def recording(handle: Workspace, catch_up_first: bool = True) -> AsyncIterator[None]:
    """Have what a block writes in the journal by the block's end, whether or not a writer is running."""
    await finish_interrupted_undo(handle)
    async with handle.session_lock():
        if not (await handle.settled_status()).alive:
            async with writing_briefly(handle, StartOptions(resume=True)):
                yield
            return
    if catch_up_first:
        await catch_up(handle, EDITS_MAY_BE_MISSING)
    yield
    await catch_up(handle, "That is not recorded yet.")


async def catch_up(handle: Workspace, otherwise: str) -> None:
    """Have the workspace's present state recorded. If the writer does not answer, say `otherwise`."""
    try:
        while True:
            async with handle.session_lock():
                writer = await handle.settled_status()
                if not writer.alive:
                    async with writing_briefly(handle, StartOptions(resume=True)):
                        return
            if await ask_writer(handle, writer, "sync", SYNC_SECONDS) is not None:
                return
    except UnresponsiveError as error:
        handle.notify(f"{otherwise} {error}")


def _require_store(handle: Workspace) -> None:
    """Refuse if there is no store, or if `--store` names another than the writer's. Blocking."""
    if not check_ownership(handle.store, handle.workspace):
        raise NoSessionError(handle)
    found = handle.registry.find(handle.workspace)
    if found and found.store != handle.store and handle.writer_status().alive:
        raise WalkError(f"This folder is being recorded into {found.store.path}.", "Leave out --store.")


async def _require_watching(handle: Workspace, otherwise: str) -> None:
    if not (status := await until_watching(handle)).alive:
        raise WalkError(otherwise, status.detail or f"`{handle.resume_command()}` goes on with the session.")


async def stop(handle: Workspace) -> int | None:
    """Have the writer record what is pending and stop. Returns its pid, or None if nothing was recording."""
    async with handle.session_lock():
        writer = await handle.settled_status()
        if not writer.alive:
            return None
        await asyncio.to_thread(_require_store, handle)
    answer = await ask_writer(handle, writer, "stop") or {}
    status = await until_gone(handle, writer, answer.get("exiting", False))
    if status.reason == "failed":
        raise WalkError(f"The recorder (pid {writer.pid}) stopped, but may have missed the last edits. {status.detail}")
    return writer.pid


async def restart(handle: Workspace) -> WriterStatus | Launch:
    """Restart the writer with the current settings.

    A pane restarts its own writer, whose status is returned. Otherwise, returns what to start in the background.
    """
    async with handle.session_lock():
        writer = await handle.settled_status()
        await asyncio.to_thread(_require_store, handle)
    answer = await ask_writer(handle, writer, "restart") if writer.alive else None
    if answer is not None and not answer.get("exiting"):
        await _require_watching(handle, "The recorder stopped while restarting.")
        return writer
    if answer is not None:
        await until_gone(handle, writer, exiting=True)
    folder = handle.folder if await asyncio.to_thread(handle.folder.is_dir) else handle.workspace
    return Launch(folder, handle.named_room, handle.store.path, resume=True)


async def reset(handle: Workspace, archive: Path | None, force: bool, base: str | None = None) -> int | None:
    """Clear the session and take a new baseline. Returns the pid of the writer that goes on from it, if any."""
    if archive:
        archive = await asyncio.to_thread(real_path, archive)
        await asyncio.to_thread(check_destination, handle, archive)

    alone = partial(_start_alone, handle, StartOptions(archive=archive, force=force, base=base))
    arguments = {"archive": archive and str(archive), "force": force, "base": base}
    pid, _ = await _change_store(handle, _require_store, alone, "reset", **arguments)
    if pid is not None:
        await _require_watching(handle, "The recorder stopped before the new session had begun.")
    return pid


async def _start_alone(handle: Workspace, options: StartOptions) -> dict[str, Any]:
    """Do what a writer would for a reset, or for taking one back, when none is running. Returns its empty answer."""
    async with writing_briefly(handle, options):
        await remove_old_stores(handle)
    return {}


async def can_undo_reset(handle: Workspace) -> bool:
    """Whether there is a cleared session to bring back."""
    return bool(await asyncio.to_thread(cleared_stores, handle))


async def undo_reset(handle: Workspace) -> int | None:
    """Bring back the session that a reset cleared, with all that has happened since. Any pane or command may call it.

    Returns the pid of the writer that goes on with it, if any. A notice says what came back.
    """
    if not await can_undo_reset(handle):
        await remove_old_stores(handle)
        raise NothingClearedError(handle)

    alone = partial(_start_alone, handle, StartOptions(resume=True, undo_reset=True))
    pid, _ = await _change_store(handle, lambda _: None, alone, "undo-reset")
    if pid is not None:
        await _require_watching(handle, "The session is back, but its recorder then stopped.")
    return pid


async def forget(handle: Workspace, typed: Sequence[str]) -> Forgotten:
    """Erase the content of the files that some paths or globs name. They count from the current folder."""
    patterns = await asyncio.to_thread(lambda: [pattern_for(handle.workspace, real_path("."), each) for each in typed])

    async def alone() -> dict[str, Any]:
        async with holding_store(handle):
            return {"report": await asyncio.to_thread(erase, handle, patterns)}

    pid, answer = await _change_store(handle, _require_store, alone, "forget", patterns=patterns)
    if pid is not None:
        await _require_watching(handle, "The files were forgotten, but the recorder then stopped.")
    return Forgotten(*answer["report"])


@asynccontextmanager
async def holding_store(handle: Workspace) -> AsyncIterator[None]:
    """Keep out the writers of other data directories for a block. It needs the session lock, and no writer."""
    try:
        await asyncio.to_thread(handle.lock_store)
        await asyncio.to_thread(finish_interrupted_undo_reset, handle)
        yield
    finally:
        handle.unlock_store()


async def _change_store(
    handle: Workspace,
    require: Callable[[Workspace], None],
    alone: Callable[[], Awaitable[dict[str, Any]]],
    action: str,
    **arguments: Any,
) -> tuple[int | None, dict[str, Any]]:
    """Have the live writer do something, or do it `alone` if there is none. Returns its pid, and the answer."""
    while True:
        async with handle.session_lock():
            await asyncio.to_thread(require, handle)
            writer = await handle.settled_status()
            if not writer.alive:
                return None, await alone()
        async with handle.holding(handle.reset_lock, "resetting this session"):
            answer = await ask_writer(handle, writer, action, **arguments)
        if answer is not None:
            return writer.pid, answer
