"""What a command asks of a session from outside: of its live writer, or of the store itself when none runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from diffwalker.errors import WalkError
from diffwalker.locks import FileLock
from diffwalker.session.opening import StartOptions, open_behind_gate
from diffwalker.session.site import Site, WriterStatus
from diffwalker.session.writer import Writer

_LOOK_SECONDS = 0.02


def _unresponsive(status: WriterStatus) -> WalkError:
    return WalkError(
        f"The writer (pid {status.pid}) does not answer; it may be suspended.",
        f"Bring it back with `fg` or `kill -CONT {status.pid}`, or end it with `kill -9 {status.pid}`.",
    )


async def settled_status(site: Site) -> WriterStatus:
    """The writer's status, once nobody is in the middle of becoming it."""
    async with site.gate():
        return site.writer_status()


async def ask_writer(site: Site, status: WriterStatus, action: str, **arguments: Any) -> dict[str, Any] | None:
    """The live writer's answer, or None if it went without giving one."""
    assert status.holder_id is not None
    registry = site.registry
    request_id = registry.ask(site.workspace, status.holder_id, action, arguments)
    try:
        while (answer := registry.answer_to(request_id)) is None:
            now = site.writer_status()
            if not now.alive or now.holder_id not in (status.holder_id, None):
                return registry.answer_to(request_id)
            if now.silent and not FileLock(site.gate_name).is_taken():  # Behind the gate, it is busy archiving.
                raise _unresponsive(now)
            await asyncio.sleep(_LOOK_SECONDS)
    finally:
        registry.withdraw(request_id)
    for line in answer.get("news", ()):
        site.tell(line)
    if "refusal" in answer:
        raise WalkError(*answer["refusal"])
    return answer


async def until_watching(site: Site) -> WriterStatus:
    while (status := site.writer_status()).alive and status.health.state != "watching":
        if status.silent:
            raise _unresponsive(status)
        await asyncio.sleep(_LOOK_SECONDS)
    return status


@asynccontextmanager
async def writing_briefly(site: Site, options: StartOptions) -> AsyncIterator[None]:
    """Record for the length of a block, and leave the session stopped. Call this holding the gate, with no writer."""
    before = site.writer_status().reason
    opened = await open_behind_gate(site, options)
    if opened.holder_id is None:
        raise WalkError(opened.obstacle[1] if opened.obstacle else "A writer has just started.", "Try again.")
    writer = Writer(site, opened.holder_id, headless=False, on_change=lambda: None)
    running, ready = asyncio.create_task(writer.run()), asyncio.create_task(writer.ready.wait())
    try:
        await asyncio.wait((running, ready), return_when=asyncio.FIRST_COMPLETED)
        if not running.done():
            yield
    finally:
        ready.cancel()
        writer.stop("quit" if before in ("killed", "quit") else "stopped")
        stop = await running
    if stop.error or not writer.ready.is_set():
        raise stop.error or WalkError("Recording was stopped from elsewhere.", "Try again.")
