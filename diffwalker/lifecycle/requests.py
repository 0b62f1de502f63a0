"""Asking a workspace's live writer for something, and waiting for it. No wait is silent or endless."""

import asyncio
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from diffwalker.agents.writer_pipe import WriterPipe
from diffwalker.base.errors import WalkError
from diffwalker.base.process import is_running
from diffwalker.model.status import WriterStatus
from diffwalker.workspace.workspace import Workspace

if TYPE_CHECKING:
    from diffwalker.session.session import Session

SYNC_SECONDS = 20.0
EDITS_MAY_BE_MISSING = "The latest edits may not be recorded yet."

_LOOK_SECONDS = 0.02
_WAKING_SECONDS = 2.0  # A lease also lapses while the whole machine sleeps.
_EXIT_SECONDS = 5.0
_PATIENCE_SECONDS = 600.0  # With no sign of progress. A large archive gives none.


class UnresponsiveError(WalkError):
    """The writer holds its lock, but has stopped renewing its lease or does not get round to a request."""

    def __init__(self, pid: int | None) -> None:
        super().__init__(
            f"The recorder (pid {pid}) does not answer; it may be suspended or very busy.",
            f"Bring it back with `fg` or `kill -CONT {pid}`, or end it with `kill -9 {pid}`.",
        )


async def ask_writer(
    handle: Workspace, writer: WriterStatus, action: str, patience: float = _PATIENCE_SECONDS, **arguments: Any
) -> dict[str, Any] | None:
    """Send the live writer a request, and return its answer. None if it went without giving one."""
    assert writer.holder_id is not None
    registry = handle.registry
    request_id = await asyncio.to_thread(registry.ask, handle.workspace, writer.holder_id, action, arguments)
    try:
        await asyncio.to_thread(WriterPipe(str(handle.workspace)).wake)
        await _until(handle, lambda now: _has_left(writer, now) or registry.answer_to(request_id) is not None, patience)
        answer = await asyncio.to_thread(registry.answer_to, request_id)
    finally:
        await asyncio.to_thread(registry.withdraw, request_id)
    if answer and writer.pid != os.getpid():  # Our own writer has published its notices already.
        for line in answer.get("news", ()):
            handle.notify(line)
    if answer and "refusal" in answer:
        raise WalkError(*answer["refusal"])
    return answer


async def catch_up_if_recording(session: "Session", otherwise: str) -> None:
    """Have a live writer record the workspace's present state. If it does not answer, say `otherwise`."""
    if session.is_archive:
        return
    handle = session.handle
    try:
        while (writer := await asyncio.to_thread(handle.writer_status)).holder_id:
            if await ask_writer(handle, writer, "sync", SYNC_SECONDS) is not None:
                return
    except UnresponsiveError as error:
        handle.notify(f"{otherwise} {error}")


async def until_watching(handle: Workspace) -> WriterStatus:
    """Returns once the writer is past its baseline, or has gone."""
    return await _until(handle, lambda now: not now.alive or now.health.state == "watching")


async def until_gone(handle: Workspace, writer: WriterStatus, exiting: bool) -> WriterStatus:
    """Returns once the writer has let go, and once its process has ended too if it is `exiting`."""
    status = await _until(handle, lambda now: _has_left(writer, now))
    give_up_at = time.monotonic() + _EXIT_SECONDS
    while exiting and writer.pid and is_running(writer.pid) and time.monotonic() < give_up_at:
        await asyncio.sleep(_LOOK_SECONDS)
    return status


async def _until(
    handle: Workspace, reached: Callable[[WriterStatus], bool], patience: float = _PATIENCE_SECONDS
) -> WriterStatus:
    """Wait for the writer's status to be as wanted. `reached` is called in a thread, so it may block."""
    heard_at = moved_at = time.monotonic()
    status = await asyncio.to_thread(handle.writer_status)
    with handle.explaining_delay(f"Waiting for the recorder (pid {status.pid})…"):
        while not await asyncio.to_thread(reached, status):
            # With the session locked, the lapsed lease may be that of a killed writer whose successor is archiving.
            if not status.silent or await asyncio.to_thread(handle.session_is_locked):
                heard_at = time.monotonic()
            if time.monotonic() - heard_at > _WAKING_SECONDS or time.monotonic() - moved_at > patience:
                raise UnresponsiveError(status.pid)
            await asyncio.sleep(_LOOK_SECONDS)
            done, status = status.health.done, await asyncio.to_thread(handle.writer_status)
            if status.health.done != done:
                moved_at = time.monotonic()
    return status


def _has_left(writer: WriterStatus, now: WriterStatus) -> bool:
    return not now.alive or now.holder_id not in (writer.holder_id, None)
