"""What a command asks of a session from outside: of its live writer, or of the store itself when none runs."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from diffwalker.errors import WalkError
from diffwalker.model.status import WriterStatus
from diffwalker.process import is_running
from diffwalker.recorder.batch_writer import WorkspaceGoneError
from diffwalker.session.start import StartOptions, become_writer
from diffwalker.session.workspace import WorkspaceHandle
from diffwalker.session.writer import Writer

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
        # Behind the session lock, the lapsed lease may be that of a killed writer whose successor is still archiving.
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
    """Record for the length of a block, and leave the session stopped. Call this holding the session lock, with no writer."""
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
