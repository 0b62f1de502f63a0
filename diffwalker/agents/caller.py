"""Telling which agent runs this process, from the variables that its harness sets. Blocking."""

import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from diffwalker.agents.events import agent_id
from diffwalker.rooms.builtin.database import open_room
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
    """The member of a workspace's room that runs this process, if one does."""
    if not (_hinted_agents() or _hinted_harnesses()):
        return None
    with closing(open_room()) as room:
        return caller_in(room, workspace)


def _hinted_agents() -> set[str]:
    return {agent_id(harness, os.environ[name]) for harness, name in _SESSION_VARIABLES if os.environ.get(name)}


def _hinted_harnesses() -> set[str]:
    return {harness for harness, name in _HARNESS_VARIABLES.items() if os.environ.get(name)}


def caller_in(room: sqlite3.Connection, workspace: Path) -> str | None:
    """The member that our environment names. A nested agent inherits its parent's, so the one seen last wins."""
    agents, harnesses = _hinted_agents(), _hinted_harnesses()
    for member in members_of(room, workspace, time.time()):
        if member.agent_id in agents or (member.active and member.harness in harnesses):
            return member.agent_id
    return None
