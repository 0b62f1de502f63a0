"""Asking an idle agent's harness for a turn, in which its hooks can hand over a waiting note."""

import asyncio
import logging
import shutil
from collections.abc import Sequence

from diffwalker.agents.answer import WAKE_PROMPT
from diffwalker.base.subprocesses import run_program
from diffwalker.rooms.builtin.activity import IDLE
from diffwalker.rooms.room import Member

log = logging.getLogger(__name__)

_WAKE_SECONDS = 5


def agent_to_wake(readers: Sequence[Member]) -> Member | None:
    """One of the agents that could read a note, if all are idle. One that is in a turn gets the note anyway."""
    return readers[0] if readers and all(reader.state == IDLE for reader in readers) else None


async def wake(member: Member) -> None:
    """Start a turn if the harness has a command for that. If it fails, the note stays unread and says so."""
    if not member.harness or not member.harness_session:
        return
    command = await asyncio.to_thread(wake_command, member.harness, member.harness_session)
    if command is None:
        return
    try:
        finished = await run_program(command, _WAKE_SECONDS)
    except (OSError, ValueError) as error:
        log.warning("Could not wake %s: %s", member.agent_id, error)
        return
    if finished.status:
        log.warning("Waking %s ended with status %d: %s", member.agent_id, finished.status, finished.errors.strip())


def wake_command(harness: str, harness_session: str) -> list[str] | None:
    """The command that starts a turn, whose hooks then hand the note over. Blocking."""
    codex = shutil.which("codex") if harness == "codex" else None
    return [codex, "queue", f"--thread={harness_session}", f"--message={WAKE_PROMPT}"] if codex else None
