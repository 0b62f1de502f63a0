"""Telling the operator that an agent has begun to wait or has finished."""

import logging
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from diffwalker.model.story import AgentStatus
from diffwalker.programs import run_program
from diffwalker.text import visible

log = logging.getLogger(__name__)

_COMMAND_SECONDS = 30.0


async def run_notify_command(command: str, agent: AgentStatus, workspace: Path) -> None:
    """Run the operator's command with the news as its last argument. No shell reads any of it."""
    variables = {
        "DIFFWALKER_AGENT": visible(agent.name),
        "DIFFWALKER_STATE": agent.state,
        "DIFFWALKER_PROMPT": visible(agent.prompt),
        "DIFFWALKER_WORKSPACE": str(workspace),
    }
    try:
        program, *arguments = shlex.split(command)
        words: Sequence[str] = [os.path.expanduser(program), *arguments, visible(f"{agent.news} in {workspace.name}")]
        finished = await run_program(words, _COMMAND_SECONDS, folder=Path.home(), environment=os.environ | variables)
    except (OSError, ValueError) as error:
        log.warning("notify_command could not be run: %r", error)
    else:
        if finished.status:
            log.warning("notify_command exited with %s", finished.status)
