"""Asking an idle agent's harness for a turn, in which its hooks can hand over a waiting note."""

import asyncio
import shutil
from collections.abc import Sequence
from contextlib import suppress
from subprocess import DEVNULL

from diffwalker.agents.answer import NUDGE
from diffwalker.rooms.builtin.activity import IDLE
from diffwalker.rooms.room import Member

_PATIENCE_SECONDS = 5


def sleeper_among(takers: Sequence[Member]) -> Member | None:
    """Whom to wake. An agent that is in the middle of a turn will come by for the note anyway."""
    return takers[0] if takers and all(taker.state == IDLE for taker in takers) else None


async def nudge(member: Member) -> None:
    """Failure is no news: the note stays unread, and the screen says so."""
    command = member.harness and member.harness_session and wake_command(member.harness, member.harness_session)
    if not command:
        return
    with suppress(OSError, ValueError):
        process = await asyncio.create_subprocess_exec(*command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
        try:
            await asyncio.wait_for(process.wait(), _PATIENCE_SECONDS)
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()


def wake_command(harness: str, harness_session: str) -> list[str] | None:
    """The command that starts a turn, whose hooks then hand the note over. Its exit code proves nothing."""
    if harness == "codex" and (codex := shutil.which("codex")):
        return [codex, "queue", f"--thread={harness_session}", f"--message={NUDGE}"]
    return None
