"""Calling the operator when an agent begins to wait or has finished."""

import time
from collections.abc import Sequence
from typing import Protocol

from diffwalker.model.story import AgentStatus, newly_stopped


class Alerting(Protocol):
    """The ways in which a front end reaches an operator who is looking elsewhere."""

    def alert(self, text: str) -> None:
        """Call the operator once, as the settings ask."""

    def set_title(self, text: str) -> None:
        """Say in the window's title who needs the operator. An empty text brings back the title that it had."""


class Alerts:
    """Follows some agents' states. What they were already doing when it was made is no news."""

    def __init__(self, frontend: Alerting) -> None:
        self._frontend = frontend
        self._made_at = time.time()
        self._agents: Sequence[AgentStatus] = ()
        self._announced: set[str] = set()

    def update(self, agents: Sequence[AgentStatus]) -> None:
        stopped = [agent for agent in newly_stopped(self._agents, agents) if agent.since > self._made_at]
        self._agents = agents
        self._announced.update(agent.id for agent in stopped)
        if stopped:
            self._frontend.alert("; ".join(agent.news for agent in stopped))
        self._frontend.set_title("; ".join(agent.news for agent in agents if self._needs_operator(agent)))

    def _needs_operator(self, agent: AgentStatus) -> bool:
        return agent.state == "waiting" or (agent.state == "done" and agent.id in self._announced)
