"""Connecting the coding agents that are installed, by adding our hooks to their settings for one workspace."""

from pathlib import Path
from typing import NamedTuple

from diffwalker.agents.events import HARNESSES
from diffwalker.agents.harnesses import APPROVALS
from diffwalker.agents.setup import HookFile, installed, on_this_machine


class Unconnected(NamedTuple):
    """An agent that is installed and has no hooks. `settings` is the file that would get them."""

    harness: str
    title: str
    settings: Path


def unconnected_agents(workspace: Path) -> list[Unconnected]:
    """Blocking."""
    found = on_this_machine()
    connected = installed(workspace) if found else []
    return [
        Unconnected(name, HARNESSES[name], HookFile(name, workspace).path) for name in found if name not in connected
    ]


def connect(workspace: Path, agents: list[Unconnected]) -> str:
    """Install their hooks, and return what each agent needs before it runs them. Blocking."""
    for agent in agents:
        HookFile(agent.harness, workspace).install()
    return " ".join(f"Connected {agent.title}. {APPROVALS[agent.harness]}" for agent in agents)
