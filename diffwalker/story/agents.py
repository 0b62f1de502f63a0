"""What each agent with hooks is doing now, as the built-in room and the list of processes tell it. Blocking."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from diffwalker.agents.events import command_words, digest
from diffwalker.base.process import has_ended, is_below, seconds_running
from diffwalker.model.story import AgentState, AgentStatus, Pause, distinct_names
from diffwalker.rooms.builtin.activity import ASKING, IDLE, WORKING
from diffwalker.rooms.builtin.agents import AskedCommand, ReportedAgent, reported_agents

_STATES: dict[str, AgentState] = {ASKING: "waiting", WORKING: "working", IDLE: "done"}
_ORDER = ("waiting", "working", "done", "gone")
# Where an agent's process is not known, long silence has to stand for its end.
_SILENCE_SECONDS = 4 * 3600
_SETTLED_SECONDS = 2.0  # By then a process has become the program that it was started for.


def agents_in(workspace: Path, since: float, others: Iterable[str] = ()) -> list[AgentStatus]:
    """A workspace's agents, those that wait first. Any that had gone by `since` are left out.

    `others` are the ids of further agents, from which these have to be told apart by name.
    """
    found = [each for each in reported_agents(str(workspace)) if each.seen_at >= since or _state(each) != "gone"]
    names = distinct_names([*others, *(each.id for each in found)])
    statuses = (_status(each, names[each.id]) for each in found)
    return sorted(statuses, key=lambda agent: (_ORDER.index(agent.state), agent.name))


def _state(agent: ReportedAgent) -> AgentState:
    is_dead = has_ended(agent.process) if agent.process else time.time() - agent.seen_at > _SILENCE_SECONDS
    return "gone" if is_dead else _STATES.get(agent.state, "gone")


def _status(agent: ReportedAgent, name: str) -> AgentStatus:
    state = _state(agent)
    commands = [] if state == "gone" else agent.commands
    shown = [command for command in commands if command.is_asking == (state == "waiting")]
    pause: Pause | None = None
    if agent.pause_reason is not None and state != "gone":
        is_busy = any(not command.in_background for command in commands)
        pause = "paused" if (agent.was_refused or state == "done") and not is_busy else "pausing"
    return AgentStatus(
        id=agent.id,
        name=name,
        state=state,
        since=agent.seen_at if state == "gone" else agent.state_since,
        prompt=agent.prompt,
        waiting_for=agent.waiting_for if state == "waiting" else "",
        pane=agent.pane,
        tmux_socket=agent.tmux_socket,
        prompted_at=agent.prompted_at,
        command=shown[-1].text if shown else "",
        open_calls=tuple((command.call_id, command.is_asking) for command in commands),
        pause=pause,
        pause_reason=agent.pause_reason or "" if pause else "",
    )


class Approvals:
    """Notices that the operator has allowed a command, which most harnesses report only when it has ended.

    The sign is a new process below the harness that has the command's longest word. This needs Linux's /proc.
    """

    def __init__(self) -> None:
        self.asked: list[AskedCommand] = []
        self._examined: set[int] = set()  # An agent can wait for hours, so each process is looked at only once.

    def expect(self, asked: list[AskedCommand]) -> None:
        if asked != self.asked and os.path.isdir("/proc"):
            self.asked, self._examined = asked, set()

    def started(self) -> list[AskedCommand]:
        """Look at the new processes, and return the waiting commands that they run."""
        if not self.asked:
            return []
        pids = {int(name) for name in os.listdir("/proc") if name.isdigit()}
        self._examined &= pids
        found = []
        for pid in pids - self._examined:
            with suppress(OSError):  # It has just ended.
                found += self._run_by(pid)
        return found

    def _run_by(self, pid: int) -> list[AskedCommand]:
        age, found = seconds_running(pid), []
        for command in self.asked:
            if age < time.time() - command.asked_at and is_below(pid, int(command.process.split()[0])):
                words = command_words(os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()))
                if command.word in map(digest, words):
                    found.append(command)
        if age > _SETTLED_SECONDS:
            self._examined.add(pid)
        return found
