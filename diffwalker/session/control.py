"""Controlling a session from another process: asking its writer, and stopping, restarting and resetting it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from diffwalker.errors import WalkError
from diffwalker.model.status import WriterStatus
from diffwalker.process import is_running
from diffwalker.recorder.batch_writer import WorkspaceGoneError
from diffwalker.session.archive import check_destination
from diffwalker.session.locate import Launch, real_path
from diffwalker.session.reset import remove_old_stores
from diffwalker.session.session import NoSessionError
from diffwalker.session.start import StartOptions, become_writer
from diffwalker.session.workspace import WorkspaceHandle
from diffwalker.session.writer import Writer
from diffwalker.store.directory import check_ownership

_LOOK_SECONDS = 0.02
_WAKING_SECONDS = 2.0  # A lease also lapses while the whole machine sleeps.
_EXIT_SECONDS = 5.0


class UnresponsiveError(WalkError):
    def __init__(self, pid: int | None) -> None:
        super().__init__(
            f"The writer (pid {pid}) does not answer; it may be suspended.",
            f"Bring it back with `fg` or `kill -CONT {pid}`, or end it with `kill -9 {pid}`.",
        )


async def _until(handle: WorkspaceHandle, reached: Callable[[WriterStatus], bool]) -> WriterStatus:
    heard_at = time.monotonic()
    while not reached(status := handle.writer_status()):
        # With the session locked, the lapsed lease may be that of a killed writer whose successor is still archiving.
        if not status.silent or handle.session_is_locked:
            heard_at = time.monotonic()
        elif time.monotonic() - heard_at > _WAKING_SECONDS:
            raise UnresponsiveError(status.pid)
        await asyncio.sleep(_LOOK_SECONDS)
    return status


def _has_left(writer: WriterStatus, now: WriterStatus) -> bool:
    return not now.alive or now.holder_id not in (writer.holder_id, None)


async def ask_writer(
    handle: WorkspaceHandle, writer: WriterStatus, action: str, **arguments: Any
) -> dict[str, Any] | None:
    """The live writer's answer, or None if it went without giving one."""
    assert writer.holder_id is not None
    registry = handle.registry
    request_id = registry.ask(handle.workspace, writer.holder_id, action, arguments)
    try:
        await _until(handle, lambda now: _has_left(writer, now) or registry.answer_to(request_id) is not None)
        answer = registry.answer_to(request_id)
    finally:
        registry.withdraw(request_id)
    for line in answer.get("news", ()) if answer else ():
        handle.notify(line)
    if answer and "refusal" in answer:
        raise WalkError(*answer["refusal"])
    return answer


async def until_watching(handle: WorkspaceHandle) -> WriterStatus:
    """Returns once the writer is past its baseline, or has gone."""
    return await _until(handle, lambda now: not now.alive or now.health.state == "watching")


async def until_gone(handle: WorkspaceHandle, writer: WriterStatus, exiting: bool) -> WriterStatus:
    """Returns once the writer has let go, and once its process has ended too if it is `exiting`."""
    status = await _until(handle, lambda now: _has_left(writer, now))
    give_up_at = time.monotonic() + _EXIT_SECONDS
    while exiting and writer.pid and is_running(writer.pid) and time.monotonic() < give_up_at:
        await asyncio.sleep(_LOOK_SECONDS)
    return status


@asynccontextmanager
async def writing_briefly(handle: WorkspaceHandle, options: StartOptions) -> AsyncIterator[None]:
    """Record for the length of a block, and leave the session stopped. It needs the session lock, and no writer."""
    if not handle.workspace.is_dir():
        raise WorkspaceGoneError(handle.workspace)
    before = handle.writer_status().reason
    holder_id = (await become_writer(handle, options)).holder_id
    assert holder_id is not None
    writer = Writer(handle, holder_id, headless=False, on_change=lambda: None)
    running, ready = asyncio.create_task(writer.run()), asyncio.create_task(writer.ready.wait())
    try:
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


def _require_store(handle: WorkspaceHandle) -> None:
    """Also keeps a `--store` that names the wrong place from reaching this folder's writer."""
    if not check_ownership(handle.store, handle.workspace):
        raise NoSessionError(handle)
    found = handle.registry.find(handle.workspace)
    if found and found.store != handle.store and handle.writer_status().alive:
        raise WalkError(f"This folder is being recorded into {found.store.path}.", "Leave out --store.")


async def _see_it_watching(handle: WorkspaceHandle, otherwise: str) -> None:
    if not (status := await until_watching(handle)).alive:
        raise WalkError(otherwise, status.detail or f"`{handle.resume_command()}` goes on with the session.")


async def stop(handle: WorkspaceHandle) -> int | None:
    """Have the writer record what is pending and stop. Returns its pid, or None if nothing was recording."""
    async with handle.session_lock():
        writer = await handle.settled_status()
        if not writer.alive:
            return None
        _require_store(handle)
    answer = await ask_writer(handle, writer, "stop") or {}
    status = await until_gone(handle, writer, answer.get("exiting", False))
    if status.reason == "failed":
        raise WalkError(f"The writer (pid {writer.pid}) stopped, but may have missed the last edits. {status.detail}")
    return writer.pid


async def restart(handle: WorkspaceHandle) -> WriterStatus | Launch:
    """A pane restarts its own writer, which is returned. Otherwise, returns what to start in the background."""
    async with handle.session_lock():
        writer = await handle.settled_status()
        _require_store(handle)
    answer = await ask_writer(handle, writer, "restart") if writer.alive else None
    if answer is not None and not answer.get("exiting"):
        await _see_it_watching(handle, "The writer stopped while restarting.")
        return writer
    if answer is not None:
        await until_gone(handle, writer, exiting=True)
    folder = handle.folder if handle.folder.is_dir() else handle.workspace
    return Launch(folder, handle.named_room, handle.store.path, resume=True)


async def reset(handle: WorkspaceHandle, archive: Path | None, force: bool) -> int | None:
    """Clear the session and take a new baseline. Returns the pid of the writer that goes on from it, if any."""
    archive = archive and real_path(archive)
    if archive:
        check_destination(handle, archive)
    while True:
        async with handle.session_lock():
            _require_store(handle)
            writer = await handle.settled_status()
            if not writer.alive:
                async with writing_briefly(handle, StartOptions(False, archive, force)):
                    await remove_old_stores(handle)
                return None
        async with handle.reset_lock.holding():
            answer = await ask_writer(handle, writer, "reset", archive=archive and str(archive), force=force)
        if answer is not None:
            await _see_it_watching(handle, "The session was reset, but its writer then stopped.")
            return writer.pid
