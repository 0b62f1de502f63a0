"""Which agent runs this process, as a command in its shell or as its MCP server. Blocking."""

import os
import time
from pathlib import Path

from diffwalker.agents.events import agent_id
from diffwalker.base.process import calling_program
from diffwalker.rooms.builtin.agents import agent_in_process
from diffwalker.rooms.builtin.database import OpenRoom
from diffwalker.rooms.builtin.room import members_of

# Where a harness tells the commands it runs which session they belong to.
_SESSION_VARIABLES = (
    ("claude", "CLAUDE_CODE_SESSION_ID"),
    ("codex", "CODEX_THREAD_ID"),
    ("codex", "CODEX_SESSION_ID"),
    ("gemini", "GEMINI_SESSION_ID"),
)
# These tell their commands only which harness runs them.
_HARNESS_VARIABLES = {"gemini": "GEMINI_CLI", "opencode": "OPENCODE", "copilot": "COPILOT_CLI"}


def calling_agent(workspace: Path) -> str | None:
    """The agent that our environment names. A nested agent inherits its parent's, so the one seen last wins."""
    agents = {agent_id(harness, os.environ[name]) for harness, name in _SESSION_VARIABLES if os.environ.get(name)}
    harnesses = {harness for harness, name in _HARNESS_VARIABLES.items() if os.environ.get(name)}
    if not (agents or harnesses):
        return None
    with OpenRoom() as room:
        members = members_of(room, workspace, time.time())
    named = (each for each in members if each.agent_id in agents or (each.active and each.harness in harnesses))
    return next((member.agent_id for member in named), None)


def parent_agent(workspace: Path) -> str | None:
    """The agent whose harness started this process as its MCP server."""
    return agent_in_process(str(workspace), calling_program(" mcp", may_run_ps=True)) or calling_agent(workspace)
