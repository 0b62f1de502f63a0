"""What the controllers need from whatever shows them, and calling an operator who is looking elsewhere."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from diffwalker.model.story import AgentStatus, newly_stopped


class Visit(NamedTuple):
    """A workspace to review: at a change, or else where it was left. `then` names an action to run there."""

    workspace: Path
    seq: int | None = None
    then: str | None = None


class Alerting(Protocol):
    """The ways in which a front end reaches an operator who is looking elsewhere."""

    def alert(self, text: str) -> None:
        """Call the operator once, as the settings ask."""

    def set_title(self, text: str) -> None:
        """Say in the window's title who needs the operator. An empty text brings back the title that it had."""


class Viewport(Protocol):
    """How much of the list and the diff there is room for, as the state stands now."""

    @property
    def list_rows(self) -> int:
        """The entries that the list can show at once."""

    @property
    def diff_lines(self) -> int: ...

    @property
    def diff_columns(self) -> int: ...

    @property
    def summary_overflow(self) -> int:
        """The lines that do not fit of what the pane shows in place of a diff."""

    def height_of(self, row: int) -> int:
        """The lines that a row of the diff takes, with its wrapping and its notes."""


class Frontend(Alerting, Protocol):
    web_address: str | None  # Where this process also serves the review to a browser.

    def viewport(self) -> Viewport: ...

    def invalidate(self) -> None:
        """The state has changed, and should be drawn again."""

    def notify(self, text: str) -> None:
        """Show a message for a while. An empty one takes the last away."""

    def copy(self, text: str) -> None: ...

    async def run_editor(self, command: list[str], folder: str) -> None:
        """Hand the terminal to a program until it ends."""

    def repaint(self) -> None:
        """Draw everything afresh, in case something else wrote to the screen."""

    def show_board(self, then_next: bool) -> None:
        """Leave this review for the board, and with `then_next` select the workspace that needs the operator next."""

    def quit(self) -> None: ...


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
