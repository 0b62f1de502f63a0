"""Following what the agents are doing, and calling the operator when one waits or has finished."""

from collections.abc import Callable

from diffwalker.model.story import AgentStatus, newly_stopped
from diffwalker.review.frontend import Frontend
from diffwalker.review.state import ReviewState
from diffwalker.session.session import Session
from diffwalker.tasks import CoalescingTask


class AgentLoader:
    """Keeps the state's agents current. What they were doing before the review began is no news."""

    def __init__(self, state: ReviewState, session: Session, frontend: Frontend, changed: Callable[[], None]) -> None:
        self._state = state
        self._story = session.story
        self._frontend = frontend
        self._changed = changed
        self._has_read = False
        self._announced: set[str] = set()
        self.reading = CoalescingTask(self._read)

    async def _read(self) -> None:
        agents = await self._story.agents()
        stopped = newly_stopped(self._state.agents, agents) if self._has_read else []
        self._has_read = True
        if agents == self._state.agents:
            return
        self._state.agents = agents
        self._announced.update(agent.id for agent in stopped)
        if stopped:
            self._frontend.alert("; ".join(agent.news for agent in stopped))
        self._frontend.set_title("; ".join(agent.news for agent in agents if self._needs_operator(agent)))
        self._changed()

    def _needs_operator(self, agent: AgentStatus) -> bool:
        return agent.state == "waiting" or (agent.state == "done" and agent.id in self._announced)
